//! Carries one operation's HTTP from git in the sandbox to its remote, and adds the credentials on
//! the way. So a token never enters a sandbox, where the agent could read it from any process, and
//! the operation opens the network to nothing but one repository.

use std::{collections::HashMap, convert::Infallible, io, sync::Arc};

use axum::{
    body::Body,
    extract::Request,
    http::{HeaderMap, HeaderName, Method, StatusCode, header},
    response::{IntoResponse, Response},
};
use hyper::{body::Incoming, client, server, service::service_fn};
use hyper_util::rt::TokioIo;
use ongoing_gateway::root_cause;
use ongoing_link::git::{Direction, TUNNEL_PATH};
use ongoing_types::{ApiError, ErrorCode, ThreadId};
use parking_lot::Mutex;
use secrecy::ExposeSecret;
use url::Url;

use super::remote::{Credentials, Remote};
use crate::{
    Control, Error, Result, network,
    servers::calls::{self, Call, Purpose},
    tokens,
};

const GREETING: &str = "/info/refs";
const MAX_REDIRECTS: usize = 5;
const PASSED_ON: [&str; 6] =
    ["accept", "content-encoding", "content-length", "content-type", "git-protocol", "user-agent"];

#[derive(Default)]
pub struct Tunnels(Mutex<HashMap<String, Arc<Passage>>>);

/// Dropping it closes the tunnel.
pub struct Tunnel<'a> {
    /// It starts with the id of this server, which need not be the one that drives the thread.
    pub key: String,
    control: &'a Control,
    passage: Arc<Passage>,
}

struct Passage {
    thread: ThreadId,
    remote: Remote,
    direction: Direction,
    /// The remote's address, or where it has moved.
    base: Mutex<Url>,
    /// Why the latest request failed, if it did.
    fault: Mutex<Option<Error>>,
}

impl<'a> Tunnel<'a> {
    pub fn open(
        control: &'a Control,
        thread: &ThreadId,
        remote: Remote,
        direction: Direction,
    ) -> Self {
        let (thread, base) = (thread.clone(), Mutex::new(remote.url.clone()));
        let passage =
            Arc::new(Passage { thread, remote, direction, base, fault: Mutex::default() });
        let key = format!("{}-{}", control.server_id(), tokens::new_secret());
        control.tunnels.0.lock().insert(key.clone(), passage.clone());
        Self { key, control, passage }
    }

    /// Git's error, or the better one that the tunnel knows.
    pub fn explain(&self, Error(error): Error) -> Error {
        let Passage { remote, fault, .. } = &*self.passage;
        if let Some(fault) = fault.lock().take().filter(|_| error.code == ErrorCode::GitFailed) {
            return fault;
        }
        let words = error.message.split(' ').map(|word| match word.split_once(&self.key) {
            Some((_, rest)) => format!("{}{}", remote.url, rest.trim_start_matches(['/', '\''])),
            None => word.to_owned(),
        });
        let mut message = Vec::from_iter(words).join(" ");
        // Git repeats what the remote says, and the remote has seen the token.
        if let Credentials::Given { token, .. } = &remote.credentials {
            message = message.replace(token.expose_secret(), "[hidden: token]");
        }
        Error(ApiError { message, ..error })
    }
}

impl Drop for Tunnel<'_> {
    fn drop(&mut self) {
        self.control.tunnels.0.lock().remove(&self.key);
    }
}

/// Never answers 401, which would send git looking for credentials.
pub async fn serve(control: &Control, thread: &ThreadId, request: Request) -> Response {
    let rest = request.uri().path().strip_prefix(TUNNEL_PATH).unwrap_or_default();
    match rest.trim_start_matches('/').split_once('-') {
        Some((opener, _)) if opener != control.server_id() => {
            let passed = pass_on(control, opener.to_owned(), thread, request).await;
            passed.unwrap_or_else(|| StatusCode::NOT_FOUND.into_response())
        }
        _ => serve_own(control, thread, request).await,
    }
}

/// For a request that the thread's driving server passes on.
pub async fn serve_call(control: &Control, thread: &ThreadId, call: Call) -> io::Result<()> {
    let service = service_fn(|request: Request<Incoming>| async move {
        Ok::<_, Infallible>(serve_own(control, thread, request.map(Body::new)).await)
    });
    let connection =
        server::conn::http1::Builder::new().serve_connection(TokioIo::new(call), service);
    connection.await.map_err(io::Error::other)
}

/// The credentials stay with the server that opened the tunnel.
async fn pass_on(
    control: &Control,
    opener: String,
    thread: &ThreadId,
    request: Request,
) -> Option<Response> {
    let opener = control.member(&opener).await.ok()??;
    let call = control.call(&opener, Purpose::Git(thread.clone())).await;
    let call = call.map_err(|cause| calls::out_of_reach(&opener, &cause)).ok()??;
    let (mut sender, connection) = client::conn::http1::handshake(TokioIo::new(call)).await.ok()?;
    let caller = control.clone();
    control.spawn(async move { drop(caller.while_member(&opener, connection).await) });
    Some(sender.send_request(request).await.ok()?.map(Body::new))
}

async fn serve_own(control: &Control, thread: &ThreadId, request: Request) -> Response {
    let target = request.uri().path_and_query().map_or("", |target| target.as_str()).to_owned();
    let found = target.strip_prefix(TUNNEL_PATH).and_then(|rest| {
        let (key, rest) = rest.strip_prefix('/')?.split_once('/')?;
        let passage = control.tunnels.0.lock().get(key).cloned()?;
        (passage.thread == *thread && passage.admits(request.method(), rest))
            .then_some((passage, rest))
    });
    let Some((passage, rest)) = found else { return StatusCode::NOT_FOUND.into_response() };
    let outcome = passage.forward(control, rest, request).await;
    *passage.fault.lock() = outcome.as_ref().err().cloned();
    outcome.unwrap_or_else(|_| StatusCode::NOT_FOUND.into_response())
}

impl Passage {
    /// Only git's own requests for this direction, since the token may be good for much more.
    fn admits(&self, method: &Method, rest: &str) -> bool {
        let service = match self.direction {
            Direction::Pull => "git-upload-pack",
            Direction::Push => "git-receive-pack",
        };
        // A server of static files offers a repository's objects one by one.
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"/-.".contains(&byte);
        let is_object =
            rest.starts_with("objects/") && rest.bytes().all(is_plain) && !rest.contains("..");
        match *method {
            Method::POST => rest == service,
            Method::GET => {
                rest == format!("info/refs?service={service}") || rest == "HEAD" || is_object
            }
            _ => false,
        }
    }

    async fn forward(&self, control: &Control, rest: &str, request: Request) -> Result<Response> {
        let (request, body) = request.into_parts();
        let mut body = (request.method == Method::POST).then_some(body);
        for _ in 0..=MAX_REDIRECTS {
            let base = self.base.lock().clone();
            let url = format!("{}/{rest}", base.as_str().trim_end_matches('/'));
            let client = control.options.gateway.client_for_uploads(&base).await;
            let client = client.map_err(|why| self.unreachable(&why))?;
            let mut outgoing =
                client.request(request.method.clone(), url).headers(passed_on(&request.headers));
            if let Some((username, token)) = self.remote.login(control, self.direction).await? {
                outgoing = outgoing.basic_auth(username, Some(token.expose_secret()));
            }
            if let Some(body) = body.take() {
                outgoing = outgoing.body(reqwest::Body::wrap_stream(body.into_data_stream()));
            }
            let answer = outgoing.send().await.map_err(|why| self.unreachable(&why))?;
            network::record_contact(control, &self.thread, self.host());

            if answer.status().is_success() {
                let headers = passed_on(answer.headers());
                return Ok((headers, Body::from_stream(answer.bytes_stream())).into_response());
            }
            if !answer.status().is_redirection() || !rest.starts_with(&GREETING[1..]) {
                return Err(self.refusal(control, answer.status()).into());
            }
            *self.base.lock() = moved(&base, answer.headers())?;
        }
        Err(ErrorCode::RemoteUnreachable
            .because("The address redirects in a circle. Check it.")
            .into())
    }

    fn host(&self) -> &str {
        self.remote.url.host_str().unwrap_or_default()
    }

    fn unreachable(&self, why: &(dyn std::error::Error + 'static)) -> ApiError {
        let (host, cause) = (self.host(), root_cause(why));
        ErrorCode::RemoteUnreachable
            .because(format!("{host} cannot be reached: {cause}. Check the address."))
    }

    fn refusal(&self, control: &Control, status: StatusCode) -> ApiError {
        let (url, host) = (&self.remote.url, self.host());
        let act = if self.direction == Direction::Push { "write to" } else { "read" };
        match (status.as_u16(), &self.remote.credentials) {
            (401 | 403, Credentials::None) => ErrorCode::CredentialsRefused
                .because(format!("{host} wants credentials. Give a `token` that may {act} {url}."))
                .at("token"),
            (401 | 403, Credentials::Given { .. }) => ErrorCode::CredentialsRefused
                .because(format!(
                    "{host} refused the token. Check that it has not expired and may {act} {url}."
                ))
                .at("token"),
            (401 | 403, Credentials::App(covered)) => {
                covered.forget_tokens(control);
                ErrorCode::CredentialsRefused.because(format!(
                    "GitHub refused the app's token. Try again, and check that the app may {act} {url}."
                ))
            }
            (404, _) => ErrorCode::RemoteUnreachable.because(format!(
                "{host} shows no repository at {url}. Check the address, and that the token may see it."
            )),
            _ => ErrorCode::RemoteUnreachable.because(format!("{host} answered {status}. Try again later.")),
        }
    }
}

fn passed_on(headers: &HeaderMap) -> HeaderMap {
    let copy = |name| Some((HeaderName::from_static(name), headers.get(name)?.clone()));
    PASSED_ON.into_iter().filter_map(copy).collect()
}

/// A repository may move within its origin, or from `http` to `https`. Credentials follow no further.
fn moved(from: &Url, headers: &HeaderMap) -> Result<Url, ApiError> {
    let location = headers.get(header::LOCATION).and_then(|location| location.to_str().ok());
    let location = location.and_then(|location| from.join(location).ok());
    let base = location.and_then(|mut to| {
        let path = to.path().strip_suffix(GREETING)?.to_owned();
        to.set_path(&path);
        to.set_query(None);
        Some(to)
    });
    let is_upgrade = |to: &Url| {
        to.scheme() == "https"
            && to.host() == from.host()
            && (to.port(), from.port()) == (None, None)
    };
    match base {
        Some(to) if to.origin() == from.origin() || is_upgrade(&to) => Ok(to),
        Some(to) => Err(ErrorCode::RemoteUnreachable.because(format!(
            "The repository has moved to {to}. Use that address if you trust it."
        ))),
        None => Err(ErrorCode::RemoteUnreachable.because(
            "The address leads to a page rather than a repository. Check it, and the token.",
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_follow_a_redirect_only_on_their_own_host() {
        for (location, expected) in [
            ("/b.git/info/refs?service=git-upload-pack", Some("http://example.com/b.git")),
            ("https://example.com/a/info/refs", Some("https://example.com/a")),
            ("http://example.com:81/a/info/refs", None),
            ("https://example.org/a/info/refs", None),
            ("/sign-in", None),
        ] {
            let headers = HeaderMap::from_iter([(header::LOCATION, location.parse().unwrap())]);
            let to = moved(&"http://example.com/a".parse().unwrap(), &headers).ok();
            assert_eq!(to.as_ref().map(Url::as_str), expected);
        }
    }

    #[test]
    fn a_tunnel_admits_only_the_requests_of_its_operation() {
        let remote = Remote::parse("url", "https://example.com/a", None, None).unwrap();
        let (thread, base) = ("thr_0".parse().unwrap(), Mutex::new(remote.url.clone()));
        let pull =
            Passage { thread, remote, direction: Direction::Pull, base, fault: Mutex::default() };
        assert!(pull.admits(&Method::POST, "git-upload-pack"));
        assert!(pull.admits(&Method::GET, "objects/pack/pack-0a.idx"));
        assert!(!pull.admits(&Method::POST, "git-receive-pack"));
        for rest in [
            "settings",
            "objects/../../b",
            "objects/%2e%2e/b",
            "info/refs?service=git-receive-pack",
        ] {
            assert!(!pull.admits(&Method::GET, rest), "{rest}");
        }
    }
}
