//! Starting an installation for a test.

use std::{process::Command, time::Duration};

use figment::{
    Figment,
    providers::{Format, Toml},
};
use ongoing::Server;
use ongoing_control::Clock;
pub use ongoing_testkit::harness::*;
pub use serde_json::{Value, json};

pub const BINARY: &str = env!("CARGO_BIN_EXE_ongoing");
pub const MINUTE: Duration = Duration::from_secs(60);
pub const DAY: Duration = Duration::from_secs(24 * 60 * 60);

/// Declares tests that each run twice, so that both agents and both databases are covered.
macro_rules! scenarios {
    ($($(#[$meta:meta])* async fn $name:ident($setup:ident) $body:block)*) => {$(
        $(#[$meta])*
        mod $name {
            use super::*;

            async fn run($setup: Setup) $body

            #[tokio::test(flavor = "multi_thread")]
            async fn claude_sqlite() {
                run(Setup { agent: "claude", database: Database::Sqlite }).await;
            }

            #[tokio::test(flavor = "multi_thread")]
            async fn codex_postgres() {
                run(Setup { agent: "codex", database: Database::Postgres }).await;
            }
        }
    )*};
}

#[derive(Clone, Copy)]
pub struct Setup {
    pub agent: &'static str,
    pub database: Database,
}

impl Setup {
    pub async fn prepare(self) -> Installation {
        Installation::new(BINARY, self.database).await
    }

    /// A running installation, and an admin who has providers.
    pub async fn start(self) -> (Installation, Client) {
        self.start_with("").await
    }

    pub async fn start_with(self, settings: &str) -> (Installation, Client) {
        let mut installation = self.prepare().await;
        installation.settings += settings;
        installation.start().await;
        let admin = installation.admin("first").await;
        (installation, admin)
    }

    /// The same with an engine that is not there, for tests that need no sandbox.
    pub async fn start_without_docker(self) -> (Installation, Client) {
        self.start_with(NO_DOCKER).await
    }

    /// The same with the server inside the test, which holds its clock.
    pub async fn start_with_clock(self) -> (Timed, Client) {
        self.start_with_clock_and("").await
    }

    pub async fn start_with_clock_and(self, settings: &str) -> (Timed, Client) {
        let mut timed =
            Timed { server: None, installation: self.prepare().await, clock: Clock::default() };
        timed.installation.settings += settings;
        timed.restart_after(Duration::ZERO).await;
        let admin = timed.installation.admin("first").await;
        (timed, admin)
    }

    /// A thread of this agent that works without asking.
    pub async fn thread(self, client: &Client) -> Chat {
        self.thread_with(client, json!({})).await
    }

    pub async fn thread_with(self, client: &Client, settings: Value) -> Chat {
        let mut all = json!({ "agent": self.agent, "permissionMode": "skip" });
        all.as_object_mut().unwrap().extend(settings.as_object().unwrap().clone());
        client.new_thread(all).await
    }

    /// The provider that serves this agent.
    pub async fn provider(self, client: &Client) -> Value {
        let kind = if self.agent == "claude" { "anthropic" } else { "openai" };
        client
            .list("gateway/providers")
            .await
            .into_iter()
            .find(|provider| provider["kind"] == kind)
            .unwrap()
    }
}

pub const NO_DOCKER: &str =
    "regions = [{ id = 'local', docker_host = 'unix:///nonexistent/docker.sock' }]\n";

pub struct Timed {
    server: Option<Server>,
    pub installation: Installation,
    pub clock: Clock,
}

impl Timed {
    /// Another server of the installation, on the same clock.
    pub async fn start_peer(&self) -> Self {
        let installation = self.installation.peer().await;
        let mut peer = Self { server: None, installation, clock: self.clock.clone() };
        peer.restart_after(Duration::ZERO).await;
        peer
    }

    pub async fn stop(&mut self) {
        if let Some(server) = self.server.take() {
            server.stop().await;
        }
    }

    /// Stops the server if it runs, lets time pass, and starts it.
    pub async fn restart_after(&mut self, downtime: Duration) {
        self.stop().await;
        self.clock.advance(downtime);
        let Installation { settings, address, .. } = &self.installation;
        let config = Figment::from(Toml::string(&format!("listen = '{address}'\n{settings}")))
            .extract()
            .unwrap();
        let server = self.server.insert(Server::start(config, self.clock.clone()).await.unwrap());
        self.installation.serves_at(&server.address.to_string()).await;
    }
}

impl Drop for Timed {
    fn drop(&mut self) {
        self.server.iter().for_each(|server| server.control.stopping.cancel());
    }
}

/// Python with the packages of `tests/python/requirements.txt`, in that folder.
pub fn python() -> tokio::process::Command {
    let python = std::env::var_os("OG_PYTHON").expect("OG_PYTHON, which `scripts/env` sets");
    let mut command = tokio::process::Command::new(python);
    command.current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/python"));
    command.env_clear().kill_on_drop(true);
    command
}

/// Runs the test of this name again, after `script`, in a mount namespace and those that `flags` add.
/// Only there does this give a folder, the one that the script knows as `$CONFINED`.
#[cfg(target_os = "linux")]
pub async fn confine(test: &str, flags: &[&str], script: &str) -> Option<std::path::PathBuf> {
    if let Some(folder) = std::env::var_os("CONFINED") {
        return Some(folder.into());
    }
    let (folder, mut again) =
        (tempfile::tempdir().unwrap(), tokio::process::Command::new("unshare"));
    again.args(["--map-root-user", "--mount"]).args(flags).env("CONFINED", folder.path());
    again.args(["sh", "-ec", &format!("{script}\nexec \"$@\""), "sh"]);
    again.arg(std::env::current_exe().unwrap()).args(["--exact", test, "--nocapture"]);
    let printed = Ran::fed(&mut again, "").await.expect(0);
    println!("{printed}");
    assert_has(printed, "1 passed");
    None
}

/// A loopback port that this test holds, and that refuses connections.
pub fn closed_port() -> (tokio::net::TcpSocket, String) {
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let url = format!("http://{}", socket.local_addr().unwrap());
    (socket, url)
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not text"))
}

#[track_caller]
pub fn assert_has(text: impl AsRef<str>, part: &str) {
    assert!(text.as_ref().contains(part), "{part:?} is not in {:?}", text.as_ref());
}

/// Gives all that it printed.
#[track_caller]
pub fn assert_succeeds(command: &mut Command) -> String {
    let (succeeded, printed) = run(command);
    assert!(succeeded, "{printed}");
    printed
}

#[track_caller]
pub fn assert_fails(command: &mut Command, words: &str) {
    let (succeeded, printed) = run(command);
    assert!(!succeeded, "{printed}");
    assert_has(printed, words);
}

/// Whether it succeeded, and all that it printed.
fn run(command: &mut Command) -> (bool, String) {
    let output = command.output().unwrap();
    (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

/// Everything in the database's tables, as text.
pub async fn dump(installation: &Installation, tables: &[&str]) -> String {
    use sqlx::Row;
    let (mut connection, mut dump) = (installation.scratch.connect().await, String::new());
    for table in tables {
        let query = sqlx::query(sqlx::AssertSqlSafe(format!("SELECT * FROM {table}")));
        for row in query.fetch_all(&mut connection).await.unwrap() {
            dump.extend((0..row.len()).filter_map(|column| row.try_get::<String, _>(column).ok()));
        }
    }
    dump
}

/// A program that has run to its end.
#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    pub async fn fed(command: &mut tokio::process::Command, input: impl ToString) -> Self {
        use std::process::Stdio;
        let command = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let (mut stdin, input) = (child.stdin.take().unwrap(), input.to_string());
        tokio::spawn(async move { tokio::io::copy(&mut input.as_bytes(), &mut stdin).await });
        Self::of(child).await
    }

    pub async fn of(child: tokio::process::Child) -> Self {
        let output = child.wait_with_output().await.unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
        Self { code: output.status.code(), stdout, stderr }
    }

    /// Its standard output.
    #[track_caller]
    pub fn expect(&self, code: i32) -> String {
        assert_eq!(self.code, Some(code), "\n{}\n{}", self.stdout, self.stderr);
        self.stdout.clone()
    }

    /// The standard output of one that succeeded.
    #[track_caller]
    pub fn json_lines(&self) -> Vec<Value> {
        self.expect(0).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}
