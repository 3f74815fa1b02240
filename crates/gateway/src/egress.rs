//! The egress proxy: tunnels for `CONNECT`, and plain requests for `http://` URLs.

use std::{io, time::Duration};

use axum::{
    body::Body,
    extract::Request,
    http::{HeaderMap, HeaderValue, Method, StatusCode, Version, header},
    response::{IntoResponse, Response},
};
use futures::future::BoxFuture;
use hyper::{
    body::Incoming,
    client::conn::http1,
    ext::ReasonPhrase,
    upgrade::{self, OnUpgrade},
};
use hyper_util::rt::TokioIo;
use tokio::{
    io::{AsyncRead, AsyncWrite, AsyncWriteExt, BufReader, copy_buf, split},
    net::TcpStream,
    time,
};

use crate::{
    Gateway, Target,
    dial::{DialError, Dialled},
};

const CHUNK_BYTES: usize = 64 * 1024;
/// How long a host may go on sending after the sandbox has closed its half of a tunnel.
const LINGER: Duration = Duration::from_secs(60);
const PROXY_TIMEOUT: Duration = Duration::from_secs(30);
const HOP_BY_HOP: [&str; 7] = [
    "connection",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "upgrade",
];

/// Decides, for one sandbox, which hosts it may reach.
pub trait Gatekeeper: Sync {
    /// Whether the CLI itself needs this host, which the platform has chosen. It is let through
    /// without `admit`.
    fn vouches_for(&self, target: &Target) -> bool;

    /// May take a while. The error is the reason, in words for the agent.
    fn admit(&self, host: &str) -> impl Future<Output = Result<Revocation, String>> + Send;

    /// Hears of every connection that `admit` has not itself refused: whether the address rules
    /// let it go, or why not.
    fn record(&self, host: &str, refusal: Option<&str>);
}

/// Completes when a connection that was admitted must be cut.
pub type Revocation = BoxFuture<'static, ()>;

/// A request to a proxy names a host; one to a server names only a path.
pub fn is_for_proxy<B>(request: &Request<B>) -> bool {
    request.uri().authority().is_some()
}

impl Gateway {
    /// Serves one request, on a connection that allows upgrades. That connection then ends unless
    /// it became a tunnel, so each request is judged anew and no idle one holds a stream.
    pub async fn proxy(&self, gatekeeper: &impl Gatekeeper, request: Request) -> Response {
        let is_tunnel = request.method() == Method::CONNECT;
        let mut response = self.pass_on(gatekeeper, request).await.unwrap_or_else(explain);
        if !(is_tunnel && response.status().is_success()) {
            response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
        }
        response
    }

    async fn pass_on(
        &self,
        gatekeeper: &impl Gatekeeper,
        request: Request,
    ) -> Result<Response, (StatusCode, String)> {
        let target = Target::of_request(request.method(), request.uri()).ok_or_else(|| {
            let reason = "This proxy takes CONNECT with a host and a port, and http:// URLs.";
            (StatusCode::BAD_REQUEST, reason.to_owned())
        })?;
        let host = target.host.to_string();
        let private = || {
            let reason = format!(
                "{target} is a private or loopback address. A sandbox reaches one only if the \
                 operator lists it in `network.allow_private`."
            );
            gatekeeper.record(&host, Some(&reason));
            (StatusCode::FORBIDDEN, reason)
        };
        let unreachable =
            |error| (StatusCode::BAD_GATEWAY, format!("{target} could not be reached: {error}."));

        // Nobody is asked about an address that no answer would open.
        if target.literal().is_some_and(|ip| !self.rules.allow((ip, target.port).into())) {
            return Err(private());
        }
        // A lookup would carry the name out, so it comes only after this.
        let vouched_for = gatekeeper.vouches_for(&target);
        let revoked: Revocation = match vouched_for {
            true => Box::pin(std::future::pending()),
            false => gatekeeper.admit(&host).await.map_err(|why| (StatusCode::FORBIDDEN, why))?,
        };
        let dialled = match self.dial(&target, vouched_for).await {
            Err(DialError::Private(_)) => return Err(private()),
            Err(DialError::Io(error)) => Err(error),
            Ok(dialled) => Ok(dialled),
        };
        gatekeeper.record(&host, None);
        let dialled = dialled.map_err(unreachable)?;
        let response = match request.method() == Method::CONNECT {
            true => tunnel(dialled, &target, request, revoked).await,
            false => relay(dialled, &target, request, revoked).await,
        };
        response.map_err(unreachable)
    }
}

async fn tunnel(
    dialled: Dialled,
    target: &Target,
    request: Request,
    revoked: Revocation,
) -> io::Result<Response> {
    let sandbox = upgrade::on(request);
    match dialled {
        Dialled::Target(stream) => spawn_until(revoked, splice(sandbox, stream)),
        Dialled::Proxy(stream, credentials) => {
            let mut request = (Request::connect(target.to_string()))
                .header(header::HOST, target.to_string())
                .body(Body::empty())
                .map_err(io::Error::other)?;
            authorize(request.headers_mut(), credentials);
            let given_up = Box::pin(time::sleep(PROXY_TIMEOUT));
            let response = send(stream, request, given_up).await?;
            if !response.status().is_success() {
                return Err(refused_by_proxy(response.status()));
            }
            let stream = upgrade::on(response).await.map_err(io::Error::other)?;
            spawn_until(revoked, splice(sandbox, TokioIo::new(stream)));
        }
    }
    Ok(StatusCode::OK.into_response())
}

async fn splice(sandbox: OnUpgrade, host: impl AsyncRead + AsyncWrite) {
    let Ok(sandbox) = sandbox.await else { return };
    let ((from_sandbox, to_sandbox), (from_host, to_host)) =
        (split(TokioIo::new(sandbox)), split(host));
    let upload = async {
        pour(from_sandbox, to_host).await;
        time::sleep(LINGER).await;
    };
    tokio::select! {
        () = upload => {}
        () = pour(from_host, to_sandbox) => {}
    }
}

async fn pour(from: impl AsyncRead + Unpin, mut to: impl AsyncWrite + Unpin) {
    _ = copy_buf(&mut BufReader::with_capacity(CHUNK_BYTES, from), &mut to).await;
    _ = to.shutdown().await;
}

async fn relay(
    dialled: Dialled,
    target: &Target,
    mut request: Request,
    revoked: Revocation,
) -> io::Result<Response> {
    // Whatever the sandbox wrote, the request names the host that was judged.
    let authority = if target.port == 80 { target.host.to_string() } else { target.to_string() };
    let path = request.uri().path();
    let path = request.uri().query().map_or(path.to_owned(), |query| format!("{path}?{query}"));
    let headers = request.headers_mut();
    strip_hop_by_hop(headers);
    headers.insert(header::HOST, authority.parse().map_err(io::Error::other)?);
    let (stream, uri) = match dialled {
        Dialled::Target(stream) => (stream, path),
        Dialled::Proxy(stream, credentials) => {
            authorize(headers, credentials);
            (stream, format!("http://{authority}{path}"))
        }
    };
    *request.uri_mut() = uri.parse().map_err(io::Error::other)?;

    let mut response = send(stream, request, revoked).await?;
    if response.status() == StatusCode::PROXY_AUTHENTICATION_REQUIRED {
        return Err(refused_by_proxy(response.status()));
    }
    strip_hop_by_hop(response.headers_mut());
    *response.version_mut() = Version::HTTP_11;
    Ok(response.map(Body::new))
}

/// Makes one request on a connection of its own, which `cut` ends unless it became a tunnel.
async fn send(
    stream: TcpStream,
    request: Request,
    cut: Revocation,
) -> io::Result<Response<Incoming>> {
    let mut builder = http1::Builder::new();
    let handshake = builder.preserve_header_case(true).handshake(TokioIo::new(stream));
    let (mut sender, connection) = handshake.await.map_err(io::Error::other)?;
    spawn_until(cut, async { drop(connection.with_upgrades().await) });
    sender.send_request(request).await.map_err(io::Error::other)
}

fn spawn_until(cut: Revocation, work: impl Future<Output = ()> + Send + 'static) {
    tokio::spawn(async {
        tokio::select! {
            () = work => {}
            () = cut => {}
        }
    });
}

fn authorize(headers: &mut HeaderMap, credentials: Option<HeaderValue>) {
    headers.extend(credentials.map(|value| (header::PROXY_AUTHORIZATION, value)));
}

fn refused_by_proxy(status: StatusCode) -> io::Error {
    io::Error::other(format!("the operator's proxy answered {status}"))
}

fn strip_hop_by_hop(headers: &mut HeaderMap) {
    let named = headers.get(header::CONNECTION).and_then(|names| names.to_str().ok());
    let named = named.unwrap_or_default().to_owned();
    for name in named.split(',').map(str::trim).chain(HOP_BY_HOP) {
        headers.remove(name);
    }
}

/// Clients drop the body of a failed `CONNECT`, but many show its status line.
fn explain((status, reason): (StatusCode, String)) -> Response {
    let phrase: String = reason.chars().filter(|c| matches!(c, ' '..='~')).collect();
    let mut response = (status, reason + "\n").into_response();
    if let Ok(phrase) = ReasonPhrase::try_from(phrase) {
        response.extensions_mut().insert(phrase);
    }
    response
}
