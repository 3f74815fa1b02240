//! A server, and the work that its metrics and the kernel say it has done.

use ongoing_testkit::harness::{Client, Installation};

use crate::measure::cpu_seconds;

pub struct Server {
    pub installation: Installation,
    metrics: String,
}

/// What a server has done since it started.
pub struct Work {
    pub events: f64,
    pub commits: f64,
    pub lock_seconds: f64,
    pub cpu_seconds: f64,
}

impl Server {
    pub async fn start(mut installation: Installation) -> Self {
        let free = std::net::TcpListener::bind("127.0.0.1:0").and_then(|it| it.local_addr());
        let metrics = free.expect("a free port").to_string();
        installation.start_with(&[("ONGOING_METRICS_LISTEN", &metrics)]).await;
        Self { installation, metrics }
    }

    pub async fn work(&self) -> Work {
        Work::of(&[self]).await
    }
}

impl Work {
    pub async fn of(servers: &[&Server]) -> Self {
        let mut pages = String::new();
        for server in servers {
            let page = Client::new(&server.metrics, None).get("/metrics").await;
            pages += page.as_str().expect("text");
        }
        let sum = |name: &str| -> f64 {
            pages.lines().filter_map(|it| it.strip_prefix(name)?.trim().parse::<f64>().ok()).sum()
        };
        Self {
            events: sum("ongoing_events_total"),
            commits: sum("ongoing_database_lock_seconds_count"),
            lock_seconds: sum("ongoing_database_lock_seconds_sum"),
            cpu_seconds: servers.iter().map(|it| cpu_seconds(it.installation.process_id())).sum(),
        }
    }

    pub fn since(&self, earlier: &Self) -> Self {
        Self {
            events: self.events - earlier.events,
            commits: self.commits - earlier.commits,
            lock_seconds: self.lock_seconds - earlier.lock_seconds,
            cpu_seconds: self.cpu_seconds - earlier.cpu_seconds,
        }
    }
}
