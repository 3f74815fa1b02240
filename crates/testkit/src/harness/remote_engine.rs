//! The test's own Docker engine as a remote one: behind TLS with client certificates, on a network
//! that the test can break.

use std::{env, fs, io, net::SocketAddr, path::Path, sync::Arc};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tempfile::TempDir;
use tokio::{
    io::{AsyncRead, AsyncWrite, copy, copy_bidirectional, sink},
    net::{TcpListener, TcpStream, UnixStream},
    sync::watch,
    task::JoinSet,
};
use tokio_rustls::{
    TlsAcceptor,
    rustls::{
        RootCertStore, ServerConfig, crypto::aws_lc_rs, pki_types::PrivatePkcs8KeyDer,
        server::WebPkiClientVerifier,
    },
};

pub struct RemoteEngine {
    pub address: SocketAddr,
    /// `None` without TLS.
    folder: Option<TempDir>,
    network: watch::Sender<Network>,
    _accepting: JoinSet<()>,
}

#[derive(Clone, Copy, PartialEq)]
enum Network {
    Working,
    Cut,
    Hung,
}

impl RemoteEngine {
    pub async fn start() -> Self {
        let folder = tempfile::tempdir().expect("a temporary folder");
        let tls = certify(folder.path()).expect("certificates");
        Self { folder: Some(folder), ..Self::listen(Some(Arc::new(tls).into())).await }
    }

    pub async fn start_without_tls() -> Self {
        Self::listen(None).await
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

    /// Closes every connection, and each new one.
    pub fn cut(&self) {
        self.network.send_replace(Network::Cut);
    }

    /// Swallows all that is sent. A connection that has met this never works again, and never closes.
    pub fn hang(&self) {
        self.network.send_replace(Network::Hung);
    }

    pub fn mend(&self) {
        self.network.send_replace(Network::Working);
    }

    async fn listen(tls: Option<TlsAcceptor>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.expect("a free loopback port");
        let address = listener.local_addr().expect("an address");
        let (network, state) = watch::channel(Network::Working);
        let mut accepting = JoinSet::new();
        accepting.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                while connections.try_join_next().is_some() {}
                connections.spawn(serve(client, tls.clone(), state.clone()));
            }
        });
        Self { address, folder: None, network, _accepting: accepting }
    }
}

async fn serve(
    mut client: TcpStream,
    tls: Option<TlsAcceptor>,
    mut network: watch::Receiver<Network>,
) -> io::Result<()> {
    client.set_nodelay(true)?;
    let relayed = async {
        match tls {
            Some(tls) => relay(tls.accept(&mut client).await?).await,
            None => relay(&mut client).await,
        }
    };
    let broken = async { network.wait_for(|it| *it != Network::Working).await.map(|it| *it) };
    let fault = tokio::select! {
        biased;
        fault = broken => fault.ok(),
        _ = relayed => None,
    };
    if fault == Some(Network::Hung) {
        copy(&mut client, &mut sink()).await?;
    }
    Ok(())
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
