//! The test's own Docker engine as a remote one: behind TLS with client certificates, on a network
//! that the test can break.

use std::{
    env, fs, io,
    ops::Deref,
    path::Path,
    sync::{Arc, OnceLock},
};

use futures::{FutureExt, future::BoxFuture};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tempfile::TempDir;
use tokio::{
    io::{AsyncRead, AsyncWrite, copy_bidirectional},
    net::{TcpStream, UnixStream},
};
use tokio_rustls::{
    TlsAcceptor,
    rustls::{
        RootCertStore, ServerConfig, crypto::aws_lc_rs, pki_types::PrivatePkcs8KeyDer,
        server::WebPkiClientVerifier,
    },
};

use super::cable::{Cable, FarEnd};

/// It is broken and mended as its cable is.
pub struct RemoteEngine {
    cable: Cable,
    /// `None` without TLS.
    folder: Option<TempDir>,
}

struct Engine(Option<TlsAcceptor>);

impl RemoteEngine {
    pub async fn start() -> Self {
        let folder = tempfile::tempdir().expect("a temporary folder");
        let tls = Arc::new(certify(folder.path()).expect("certificates"));
        Self { cable: Cable::to(Engine(Some(tls.into()))).await, folder: Some(folder) }
    }

    pub async fn start_without_tls() -> Self {
        Self { cable: Cable::to(Engine(None)).await, folder: None }
    }

    /// The folder with a client's `ca.pem`, `cert.pem` and `key.pem`.
    pub fn certificates(&self) -> &Path {
        self.folder.as_ref().expect("an engine with TLS").path()
    }

    /// The keys of a region that is this engine, for an inline table.
    pub fn settings(&self) -> String {
        let tls = self.folder.as_ref().map(|it| format!(", docker_certificates = {:?}", it.path()));
        format!("docker_host = 'tcp://{}'{}", self.address, tls.unwrap_or_default())
    }
}

impl Deref for RemoteEngine {
    type Target = Cable;

    fn deref(&self) -> &Cable {
        &self.cable
    }
}

impl FarEnd for Engine {
    fn carry<'a>(
        &'a self,
        near: &'a mut TcpStream,
        _: &'a OnceLock<u16>,
    ) -> BoxFuture<'a, io::Result<()>> {
        async move {
            match &self.0 {
                Some(tls) => relay(tls.accept(near).await?).await,
                None => relay(near).await,
            }
        }
        .boxed()
    }
}

async fn relay(mut client: impl AsyncRead + AsyncWrite + Unpin) -> io::Result<()> {
    let host = env::var("DOCKER_HOST").unwrap_or("unix:///var/run/docker.sock".to_owned());
    let socket = host.strip_prefix("unix://").expect("a local engine in DOCKER_HOST");
    copy_bidirectional(&mut client, &mut UnixStream::connect(socket).await?).await.map(drop)
}

/// Writes a client's files, and gives the configuration of a server that lets only that client in.
fn certify(folder: &Path) -> anyhow::Result<ServerConfig> {
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority.distinguished_name.push(DnType::CommonName, "Engine CA");
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?;
    let issue = |name: &str| {
        let key = KeyPair::generate()?;
        anyhow::Ok((CertificateParams::new([name.to_owned()])?.signed_by(&key, &authority)?, key))
    };
    let (client, key) = issue("client")?;
    fs::write(folder.join("ca.pem"), authority.pem())?;
    fs::write(folder.join("cert.pem"), client.pem())?;
    fs::write(folder.join("key.pem"), key.serialize_pem())?;

    let (provider, mut roots) = (Arc::new(aws_lc_rs::default_provider()), RootCertStore::empty());
    roots.add(authority.der().clone())?;
    let clients = WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone());
    let (server, key) = issue("127.0.0.1")?;
    let key = PrivatePkcs8KeyDer::from(key.serialize_der());
    Ok(ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        .with_client_cert_verifier(clients.build()?)
        .with_single_cert(vec![server.der().clone()], key.into())?)
}
