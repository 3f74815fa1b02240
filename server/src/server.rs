//! Puts an installation together from its settings, and serves it.

use std::{fs::File, net::SocketAddr, path::Path, time::Duration};

use anyhow::{Context, anyhow};
use ongoing_control::{
    Clock, Control, Options,
    providers::KEY_VARIABLES,
    store::{Store, make_data_dir},
};
use ongoing_gateway::{Gateway, Settings};
use tokio::{net::TcpListener, task::JoinSet};

use crate::{
    Config,
    config::Network,
    engines,
    http::{self, connections::Site, previews, published},
};

pub struct Server {
    pub control: Control,
    pub address: SocketAddr,
    /// The origin that links name.
    pub origin: String,
    listeners: JoinSet<()>,
    grace: Duration,
    _data_lock: File,
}

impl Server {
    pub async fn start(config: Config, clock: Clock) -> anyhow::Result<Self> {
        make_data_dir(&config.data_dir)?;
        // First, or a newer release would migrate the database under a server that still runs.
        let data_lock = lock_data_dir(&config.data_dir)?;
        let store = config.open_store().await?;

        let listener = bind(config.listen, "--listen").await?;
        let address = listener.local_addr()?;
        let origin = config.origin(address);
        store.set_public_url(&origin).await?;
        // Before the apps origin, which may otherwise choose this port.
        let metrics_listener = match config.metrics_listen {
            Some(address) => Some(bind(address, "`metrics_listen`").await?),
            None => None,
        };
        let apps_listener = match config.apps_listen {
            Some(address) => bind(address, "--apps-listen").await?,
            None => bind_beside(address, &store).await?,
        };
        let apps_origin = config.apps_origin(apps_listener.local_addr()?);

        let options = options(&config, &store, clock, &origin, apps_origin, address).await?;
        options.blobs.require_own(&store).await?;
        let control = Control::start(store, options).await?;
        let mut listeners = JoinSet::new();
        let mut serve = |listener, router| {
            let site = Site::new(router, &config.trusted_proxies, control.draining.clone());
            listeners.spawn(site.serve(listener));
        };
        if let Some(listener) = metrics_listener {
            serve(listener, http::metrics_router(&control)?);
        }
        let (mut main, apps) = (http::router(&control, &origin), published::router(&control));
        if let Some(url) = &config.apps_url {
            main = published::divert(main, apps.clone(), url);
        }
        serve(listener, previews::divert(main, &control));
        serve(apps_listener, apps);
        let grace = Duration::from_secs(config.shutdown_seconds.into());
        Ok(Self { control, address, origin, listeners, grace, _data_lock: data_lock })
    }

    /// Requests under way finish first, with the links that they need. Sandboxes keep running, and
    /// their turns go on when the next server starts.
    pub async fn stop(self) {
        self.control.draining.cancel();
        let requests = async {
            self.listeners.join_all().await;
            self.control.finish_forwarded().await;
        };
        if tokio::time::timeout(self.grace, requests).await.is_err() {
            tracing::warn!("Some requests outlasted `shutdown_seconds`, and were cut off");
        }
        self.control.stopping.cancel();
        let _ =
            tokio::time::timeout(self.grace, ongoing_control::audit::flush(&self.control)).await;
        let _ = tokio::time::timeout(self.grace, self.control.leave()).await;
        let _ =
            tokio::time::timeout(self.grace, ongoing_control::usage::flush(&self.control)).await;
    }
}

/// Keeps other servers out of a data folder, until it is dropped.
pub(crate) fn lock_data_dir(data_dir: &Path) -> anyhow::Result<File> {
    let folder = data_dir.display();
    let lock = File::create(data_dir.join("server.lock"))
        .with_context(|| format!("cannot write to {folder}; check --data-dir"))?;
    lock.try_lock().map_err(|_| {
        anyhow!("another server is using {folder}; stop it, or choose another --data-dir")
    })?;
    Ok(lock)
}

pub(crate) fn gateway(config: &Config) -> anyhow::Result<Gateway> {
    let Network { allow_private, proxy, no_proxy, ca_certificates } = config.network.clone();
    let settings = Settings { allow_private, proxy, no_proxy, ca_certificates };
    Gateway::new(settings).map_err(anyhow::Error::msg)
}

async fn options(
    config: &Config,
    store: &Store,
    clock: Clock,
    origin: &str,
    apps_origin: String,
    listening: SocketAddr,
) -> anyhow::Result<Options> {
    let offered = |(kind, variable)| {
        let key = std::env::var(variable).ok().filter(|key| !key.is_empty())?;
        Some((kind, key.into()))
    };
    Ok(Options {
        origin: origin.to_owned(),
        apps_origin,
        preview_url: config.preview_url(listening),
        peer_address: crate::peers::address(config, listening),
        limits: config.limits.clone(),
        blobs: config.open_blobs(&config.data_dir)?,
        clock,
        gateway: gateway(config)?,
        regions: engines::serving(config, &store.installation_id).await?,
        subscriptions: config.subscriptions,
        banner: config.banner.clone(),
        max_file_bytes: u64::from(config.max_file_mib) << 20,
        offered_keys: KEY_VARIABLES.into_iter().filter_map(offered).collect(),
    })
}

async fn bind(address: SocketAddr, flag: &str) -> anyhow::Result<TcpListener> {
    let listener = TcpListener::bind(address).await;
    listener
        .with_context(|| format!("cannot listen on {address}; choose another address with {flag}"))
}

/// The apps origin's address when none is set. It keeps its port from one start to the next, because
/// published addresses have it in them. At first it is the next port, or else any that is free.
async fn bind_beside(main: SocketAddr, store: &Store) -> anyhow::Result<TcpListener> {
    let kept = store.apps_port().await?;
    let ports = [kept.unwrap_or(main.port().wrapping_add(1)), 0];
    let listener = TcpListener::bind(&ports.map(|port| SocketAddr::new(main.ip(), port))[..]).await;
    let listener = listener.context("cannot listen for published pages; set --apps-listen")?;
    let port = listener.local_addr()?.port();
    match kept {
        None => store.set_apps_port(port).await?,
        Some(kept) if kept == port => {}
        Some(kept) => {
            tracing::warn!("Port {kept} is taken, so published pages are on {port} for now")
        }
    }
    Ok(listener)
}
