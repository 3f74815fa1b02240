//! The settings. A flag wins over an `ONGOING_*` variable, and that over the file.

mod kubernetes;
mod regions;
mod values;

use std::{
    fs,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    num::NonZeroU16,
    path::{Path, PathBuf},
};

use anyhow::{Context, ensure};
use figment::{
    Figment,
    providers::{Env, Format, Serialized, Toml},
};
use ongoing_control::{apps::limits::Limits, store::blobs};
use ongoing_gateway::PrivateRange;
use ongoing_sandbox::image;
use serde::{Deserialize, Serialize};
use url::Url;

pub use regions::Region;
use values::{address, expand_home, explain, list, optional_address, origin};

use crate::{http::forwarded::TrustedProxy, logs};

#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub data_dir: PathBuf,
    #[serde(deserialize_with = "address")]
    pub listen: SocketAddr,
    /// How others reach the server, for links and cookies. By default, the address it listens on.
    #[serde(deserialize_with = "origin")]
    pub public_url: Option<Url>,
    /// The second origin, on which nothing but agents' published pages is ever served.
    #[serde(deserialize_with = "optional_address")]
    pub apps_listen: Option<SocketAddr>,
    /// How others reach that origin. Requests for its host name may also come to `listen`.
    #[serde(deserialize_with = "origin")]
    pub apps_url: Option<Url>,
    /// Each preview gets a host name below this one's. Requests for those come to `listen`.
    #[serde(deserialize_with = "origin")]
    pub preview_url: Option<Url>,
    /// Where `/metrics` is served, to anyone who can reach it. By default, nowhere.
    #[serde(deserialize_with = "optional_address")]
    pub metrics_listen: Option<SocketAddr>,
    /// Where the runners of Kubernetes regions dial in.
    #[serde(deserialize_with = "optional_address")]
    link_listen: Option<SocketAddr>,
    #[serde(deserialize_with = "list")]
    pub trusted_proxies: Vec<TrustedProxy>,
    /// How long requests under way get to finish when the server stops.
    pub shutdown_seconds: u16,
    pub log_format: logs::Format,
    pub log_level: logs::Level,
    /// PostgreSQL, in place of the SQLite file in `data_dir`.
    pub database_url: Option<String>,
    /// The installation's key in base64, or a file with it, in place of the one in `data_dir`.
    pub secret_key: Option<String>,
    pub secret_key_file: Option<PathBuf>,
    pub blobs: blobs::Settings,
    /// The host and port at which other servers on that database reach `listen`.
    pub peer_address: Option<String>,
    pub banner: Option<String>,
    /// Whether people may connect their own Claude and ChatGPT subscriptions.
    pub subscriptions: bool,
    /// The largest file that can be uploaded.
    pub max_file_mib: u32,
    pub limits: Limits,
    pub network: Network,
    pub sandbox: Sandbox,
    /// The first is the default.
    pub regions: Vec<Region>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Network {
    #[serde(deserialize_with = "list")]
    pub allow_private: Vec<PrivateRange>,
    /// An HTTP proxy for all that leaves the server, perhaps with `user:password@`.
    pub proxy: Option<String>,
    /// Domains and ranges that are reached without it.
    #[serde(deserialize_with = "list")]
    pub no_proxy: Vec<String>,
    /// PEM files, trusted besides the system's.
    #[serde(deserialize_with = "list")]
    pub ca_certificates: Vec<PathBuf>,
}

#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Sandbox {
    pub base_image: String,
    pub memory_mib: u64,
    pub cpus: f64,
    pub processes: u32,
    /// How many may run at once in a region that does not say.
    pub capacity: u16,
}

/// The settings that are also flags.
#[derive(clap::Args, Default, Serialize)]
pub struct Flags {
    /// A TOML file of settings
    #[arg(long, global = true, value_name = "FILE", env = "ONGOING_CONFIG")]
    #[serde(skip)]
    pub config: Option<PathBuf>,
    /// Where the database and its key are kept [default: ~/.local/share/ongoing]
    #[arg(long, global = true, value_name = "DIR")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data_dir: Option<PathBuf>,
    #[arg(skip)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub listen: Option<String>,
    #[arg(skip)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub apps_listen: Option<String>,
}

impl Config {
    pub(crate) fn load(flags: &Flags) -> anyhow::Result<Self> {
        let file = flags.config.as_deref().map(read).transpose()?.unwrap_or_default();
        let variables = Env::prefixed("ONGOING_")
            .ignore(&["config"])
            .ignore(&crate::client::VARIABLES)
            .map(|key| {
                let key = key.as_str().to_lowercase().replace("__", "_");
                match key.split_once('_') {
                    Some((table @ ("blobs" | "limits" | "network" | "sandbox"), rest)) => {
                        format!("{table}.{rest}").into()
                    }
                    _ => key.into(),
                }
            });
        let mut config: Self = Figment::from(Toml::string(&file))
            .merge(variables)
            .merge(Serialized::defaults(flags))
            .extract_lossy()
            .map_err(|error| explain(&error, flags.config.as_deref()))?;
        config.check()?;
        config.paths().for_each(expand_home);
        Ok(config)
    }

    /// The origin that links name, without a slash at its end.
    pub(crate) fn origin(&self, listening: SocketAddr) -> String {
        origin_of(self.public_url.as_ref(), listening)
    }

    /// By default, published pages are on their own port of the host that people know.
    pub(crate) fn apps_origin(&self, listening: SocketAddr) -> String {
        let host = self.public_url.as_ref().and_then(Url::host_str);
        match host.filter(|_| self.apps_url.is_none() && !listening.ip().is_loopback()) {
            Some(host) => format!("http://{host}:{}", listening.port()),
            None => origin_of(self.apps_url.as_ref(), listening),
        }
    }

    /// By default, previews are below `localhost`, where browsers resolve every name by themselves.
    pub(crate) fn preview_url(&self, listening: SocketAddr) -> Url {
        self.preview_url.clone().unwrap_or_else(|| {
            let is_local = |url: &&Url| matches!(url.host_str(), Some("localhost" | "127.0.0.1"));
            let port = self.public_url.as_ref().filter(is_local).and_then(Url::port);
            let url = format!("http://localhost:{}", port.unwrap_or(listening.port()));
            url.parse().expect("any port fits")
        })
    }

    /// `None` without a Kubernetes region. By default it is the port that the first one's pods dial.
    pub(crate) fn link_listen(&self) -> Option<SocketAddr> {
        let dialled = &self.regions.iter().find_map(|it| it.kubernetes.as_ref())?.link_address;
        let any: IpAddr = if dialled.starts_with('[') {
            Ipv6Addr::UNSPECIFIED.into()
        } else {
            Ipv4Addr::UNSPECIFIED.into()
        };
        self.link_listen.or(port_of(dialled).map(|port| SocketAddr::new(any, port)))
    }

    fn paths(&mut self) -> impl Iterator<Item = &mut PathBuf> {
        let of_regions = self.regions.iter_mut().flat_map(|region| {
            let kubeconfig = region.kubernetes.iter_mut().flat_map(|it| &mut it.kubeconfig);
            kubeconfig.chain(&mut region.docker_certificates)
        });
        of_regions
            .chain([&mut self.data_dir])
            .chain(&mut self.secret_key_file)
            .chain(&mut self.blobs.folder)
            .chain(&mut self.network.ca_certificates)
    }

    fn check(&self) -> anyhow::Result<()> {
        ensure!(!self.data_dir.as_os_str().is_empty(), "`data_dir` must name a folder");
        let authority = |url: &Url| (url.host_str().map(str::to_owned), url.port());
        let main = Url::parse(&self.origin(self.listen))?;
        ensure!(
            self.apps_url.as_ref().is_none_or(|apps| authority(apps) != authority(&main)),
            "`apps_url` must have another host name or port than the server's own address"
        );
        if let Some(previews) = &self.preview_url {
            let domain = previews.domain().filter(|domain| !domain.contains('*'));
            let domain = domain.context(
                "`preview_url` must name the domain that previews are below, like \
                 https://preview.example.net",
            )?;
            // Only HTTPS keeps a page from setting the cookies of another host in its domain.
            let is_shared = main.domain().is_some_and(|main| {
                domain.contains('.') && main.rsplit('.').take(2).eq(domain.rsplit('.').take(2))
            });
            ensure!(
                main.scheme() == "https" || !is_shared,
                "`preview_url` must be in another domain than `public_url`, unless that is https://"
            );
        }
        ensure!(
            self.peer_address.as_ref().is_none_or(|address| port_of(address).is_some()),
            "`peer_address` must be a host and a port, like 10.0.0.5:7800"
        );
        ensure!(
            self.secret_key.is_none() || self.secret_key_file.is_none(),
            "set either `secret_key` or `secret_key_file`, not both"
        );
        self.blobs.check()?;
        ensure!(self.limits.run_minutes > 0, "`limits.run_minutes` must be at least 1");
        ensure!(self.max_file_mib > 0, "`max_file_mib` must be at least 1");
        let Sandbox { memory_mib, cpus, processes, capacity, .. } = self.sandbox;
        ensure!(
            memory_mib >= 128,
            "`sandbox.memory_mib` must be at least 128, or no agent can start"
        );
        ensure!(
            !self.sandbox.base_image.trim().is_empty(),
            "`sandbox.base_image` must name an image"
        );
        ensure!(cpus >= 0.01, "`sandbox.cpus` must be at least 0.01");
        ensure!(processes >= 64, "`sandbox.processes` must be at least 64, or no agent can start");
        ensure!(capacity > 0, "`sandbox.capacity` must be at least 1");
        ensure!(
            self.link_listen.is_none() || self.link_listen().is_some(),
            "`link_listen` is only for regions on Kubernetes, and there is none"
        );
        regions::check(&self.regions)
    }
}

impl Default for Config {
    fn default() -> Self {
        Self {
            data_dir: std::env::home_dir().unwrap_or_default().join(".local/share/ongoing"),
            listen: SocketAddr::from(([127, 0, 0, 1], 7800)),
            public_url: None,
            apps_listen: None,
            apps_url: None,
            preview_url: None,
            metrics_listen: None,
            link_listen: None,
            trusted_proxies: Vec::new(),
            shutdown_seconds: 10,
            log_format: logs::Format::default(),
            log_level: logs::Level::default(),
            database_url: None,
            secret_key: None,
            secret_key_file: None,
            blobs: blobs::Settings::default(),
            peer_address: None,
            banner: None,
            subscriptions: true,
            max_file_mib: 1024,
            limits: Limits::default(),
            network: Network::default(),
            sandbox: Sandbox::default(),
            regions: vec![Region::local()],
        }
    }
}

impl Default for Sandbox {
    fn default() -> Self {
        Self {
            base_image: image::DEFAULT_BASE.to_owned(),
            memory_mib: 4096,
            cpus: 2.0,
            processes: 1024,
            capacity: 128,
        }
    }
}

fn origin_of(url: Option<&Url>, listening: SocketAddr) -> String {
    match url {
        Some(url) => url.origin().ascii_serialization(),
        None if listening.ip().is_unspecified() => format!("http://localhost:{}", listening.port()),
        None => format!("http://{listening}"),
    }
}

/// `None` unless the address is a host and a port.
fn port_of(address: &str) -> Option<u16> {
    let (host, port) = address.rsplit_once(':')?;
    url::Host::parse(host).ok()?;
    port.parse().ok().map(NonZeroU16::get)
}

fn read(file: &Path) -> anyhow::Result<String> {
    fs::read_to_string(file)
        .with_context(|| format!("cannot read the settings in {}", file.display()))
}
