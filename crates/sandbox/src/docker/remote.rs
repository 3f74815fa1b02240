//! The way to an engine across a network. Bollard's own has no keep-alive, and without one the link
//! to a host that has vanished would stay open for good.

use std::{fmt::Display, path::Path, sync::Arc, time::Duration};

use bollard::{API_DEFAULT_VERSION, BollardRequest, errors::Error};
use futures::TryFutureExt;
use hyper_rustls::HttpsConnector;
use hyper_util::{
    client::legacy::{
        Client,
        connect::{Connect, HttpConnector},
    },
    rt::TokioExecutor,
};
use rustls::{
    ClientConfig, RootCertStore,
    crypto::aws_lc_rs,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};

const REQUEST_TIMEOUT_SECONDS: u64 = 120;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(8);
const KEEP_ALIVE_EVERY: Duration = Duration::from_secs(10);
const KEEP_ALIVE_RETRIES: u32 = 3;

/// The client's certificate, and the only authority that is trusted for the engine's.
#[derive(Clone)]
pub struct DockerTls(Arc<ClientConfig>);

impl DockerTls {
    /// From `ca.pem`, `cert.pem` and `key.pem`, as Docker's own client has them.
    pub fn load(folder: &Path) -> Result<Self, String> {
        let unusable = |file: &str, cause: &dyn Display| {
            format!("{} cannot be used: {cause}", folder.join(file).display())
        };
        let certificates = |file: &str| {
            let all = CertificateDer::pem_file_iter(folder.join(file))
                .and_then(Iterator::collect::<Result<Vec<_>, _>>);
            match all.map_err(|error| unusable(file, &error))? {
                all if all.is_empty() => Err(unusable(file, &"it holds no certificate")),
                all => Ok(all),
            }
        };
        let mut authorities = RootCertStore::empty();
        for authority in certificates("ca.pem")? {
            authorities.add(authority).map_err(|error| unusable("ca.pem", &error))?;
        }
        let chain = certificates("cert.pem")?;
        let key = PrivateKeyDer::from_pem_file(folder.join("key.pem"))
            .map_err(|error| unusable("key.pem", &error))?;
        let config = ClientConfig::builder_with_provider(aws_lc_rs::default_provider().into())
            .with_safe_default_protocol_versions()
            .and_then(|it| it.with_root_certificates(authorities).with_client_auth_cert(chain, key))
            .map_err(|error| unusable("key.pem", &error))?;
        Ok(Self(Arc::new(config)))
    }
}

/// `address` is a host and a port.
pub fn connect(address: &str, tls: Option<&DockerTls>) -> Result<bollard::Docker, Error> {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    // Tokens are tiny writes, which Nagle's algorithm would hold back.
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
    tcp.set_keepalive(Some(KEEP_ALIVE_EVERY));
    tcp.set_keepalive_interval(Some(KEEP_ALIVE_EVERY));
    tcp.set_keepalive_retries(Some(KEEP_ALIVE_RETRIES));
    match tls {
        Some(tls) => {
            through(HttpsConnector::from((tcp, tls.0.clone())), format!("https://{address}"))
        }
        None => through(tcp, format!("http://{address}")),
    }
}

fn through(
    connector: impl Connect + Clone + Send + Sync + 'static,
    origin: String,
) -> Result<bollard::Docker, Error> {
    // A kept connection may have died in an outage.
    let client = Client::builder(TokioExecutor::new()).pool_max_idle_per_host(0).build(connector);
    let send = move |request: BollardRequest| client.request(request).map_err(Error::from);
    bollard::Docker::connect_with_custom_transport(
        send,
        Some(origin),
        REQUEST_TIMEOUT_SECONDS,
        API_DEFAULT_VERSION,
    )
}
