//! What stands for the outside, all on loopback: a site with a repository and two packages, over
//! HTTP and HTTPS, and an operator's proxy.

use std::{
    fs, io,
    net::SocketAddr,
    path::{Path, PathBuf},
    process::Command,
    sync::{Arc, Mutex},
};

use axum::{
    Router,
    body::{Body, Bytes},
    extract::DefaultBodyLimit,
    http::{HeaderMap, StatusCode, Uri, header},
    response::IntoResponse,
    routing::{get, post},
    serve::Listener,
};
use futures::{StreamExt, stream};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
    sync::watch,
};
use tokio_rustls::{
    TlsAcceptor,
    rustls::{
        ServerConfig,
        crypto::aws_lc_rs,
        pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    },
    server::TlsStream,
};

use crate::support::json;

/// One repository holds both packages, and git archives them.
const MAKE_FILES: &str = r#"
    key='-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes'
    openssl req -x509 $key -subj /CN=authority -keyout ca.key -out ca.pem -addext keyUsage=keyCertSign
    openssl req $key -subj /CN=site -keyout site.key -out site.csr
    echo subjectAltName=IP:127.0.0.1 > site.ext
    openssl x509 -req -in site.csr -CA ca.pem -CAkey ca.key -set_serial 1 -extfile site.ext -out site.pem

    echo greetings > hello
    mkdir -p source/tiny-1.0.dist-info simple/tiny && cd source
    echo from-git > README
    echo '{"name": "tiny", "version": "1.0.0"}' > package.json
    echo 'console.log("from-npm")' > index.js
    echo 'print("from-pip")' > tiny.py
    printf 'Metadata-Version: 2.1\nName: tiny\nVersion: 1.0\n' > tiny-1.0.dist-info/METADATA
    printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' > tiny-1.0.dist-info/WHEEL
    touch tiny-1.0.dist-info/RECORD
    git init && git add . && git -c user.name=Owner -c user.email=owner@example.com commit -m First
    git update-server-info
    git archive --prefix=package/ -o ../tiny.tgz HEAD
    git archive --format=zip -o ../tiny-1.0-py3-none-any.whl HEAD
    echo '<!DOCTYPE html><a href="/tiny-1.0-py3-none-any.whl">tiny</a>' > ../simple/tiny/index.html
"#;

pub struct Site {
    pub http: SocketAddr,
    pub https: SocketAddr,
    pub authority: PathBuf,
    /// How many requests for `/endless` have come.
    pub endless: watch::Sender<usize>,
}

impl Site {
    pub async fn start(folder: &Path) -> Self {
        fs::create_dir(folder).unwrap();
        let mut shell = Command::new("sh");
        shell.args(["-ec", MAKE_FILES]).current_dir(folder).env("GIT_CONFIG_GLOBAL", "/dev/null");
        let made = shell.output().unwrap();
        assert!(made.status.success(), "{}", String::from_utf8_lossy(&made.stderr));

        let (plain, secure) = (listen().await, listen().await);
        let site = Self {
            http: plain.local_addr().unwrap(),
            https: secure.local_addr().unwrap(),
            authority: folder.join("ca.pem"),
            endless: watch::Sender::default(),
        };
        let dist = json!({ "tarball": format!("https://{}/tiny.tgz", site.https) });
        let versions = json!({ "1.0.0": { "name": "tiny", "version": "1.0.0", "dist": dist } });
        let package = json!({ "dist-tags": { "latest": "1.0.0" }, "versions": versions });
        fs::write(folder.join("tiny"), package.to_string()).unwrap();

        let router = site.router(folder.to_owned());
        tokio::spawn(axum::serve(plain, router.clone()).into_future());
        tokio::spawn(axum::serve(Tls::new(secure, folder), router).into_future());
        site
    }

    fn router(&self, folder: PathBuf) -> Router {
        let count = self.endless.clone();
        let endless = async move || {
            count.send_modify(|count| *count += 1);
            Body::from_stream(stream::iter([io::Result::Ok("begun\n")]).chain(stream::pending()))
        };
        let file = async move |uri: Uri| {
            let index = if uri.path().ends_with('/') { "index.html" } else { "" };
            let kind = if index.is_empty() { "application/octet-stream" } else { "text/html" };
            match fs::read(format!("{}{}{index}", folder.display(), uri.path())) {
                Ok(bytes) => ([(header::CONTENT_TYPE, kind)], bytes).into_response(),
                Err(_) => StatusCode::NOT_FOUND.into_response(),
            }
        };
        Router::new()
            .route("/endless", get(endless))
            .route("/echo", post(async |body: Bytes| body).layer(DefaultBodyLimit::disable()))
            .route("/headers", get(async |headers: HeaderMap| format!("{headers:?}")))
            .fallback(file)
    }
}

/// An HTTP proxy that reaches only loopback, and keeps the first request head of each connection.
pub struct OperatorsProxy {
    pub address: SocketAddr,
    pub heads: Arc<Mutex<Vec<String>>>,
}

impl OperatorsProxy {
    pub async fn start() -> Self {
        let listener = listen().await;
        let proxy = Self { address: listener.local_addr().unwrap(), heads: Arc::default() };
        let heads = proxy.heads.clone();
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(Self::serve(BufReader::new(client), heads.clone()));
            }
        });
        proxy
    }

    async fn serve(
        mut client: BufReader<TcpStream>,
        heads: Arc<Mutex<Vec<String>>>,
    ) -> io::Result<()> {
        let mut head = String::new();
        while client.read_line(&mut head).await? > "\r\n".len() {}
        heads.lock().unwrap().push(head.clone());
        let (_, port) = head.split_once("127.0.0.1:").ok_or(io::ErrorKind::InvalidInput)?;
        let port: u16 = port.split([' ', '/']).next().unwrap().parse().unwrap();
        let mut server = TcpStream::connect(("127.0.0.1", port)).await?;
        match head.starts_with("CONNECT") {
            true => client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?,
            false => server.write_all(head.as_bytes()).await?,
        }
        tokio::io::copy_bidirectional(&mut client, &mut server).await.map(drop)
    }
}

pub async fn listen() -> TcpListener {
    TcpListener::bind("127.0.0.1:0").await.unwrap()
}

struct Tls(TcpListener, TlsAcceptor);

impl Tls {
    fn new(listener: TcpListener, folder: &Path) -> Self {
        let certificate = CertificateDer::from_pem_file(folder.join("site.pem")).unwrap();
        let key = PrivateKeyDer::from_pem_file(folder.join("site.key")).unwrap();
        let config = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(vec![certificate], key);
        Self(listener, Arc::new(config.unwrap()).into())
    }
}

impl Listener for Tls {
    type Io = TlsStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, SocketAddr) {
        loop {
            let (stream, address) = Listener::accept(&mut self.0).await;
            if let Ok(stream) = self.1.accept(stream).await {
                return (stream, address);
            }
        }
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.0.local_addr()
    }
}
