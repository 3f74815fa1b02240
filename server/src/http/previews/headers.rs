//! What changes between a browser and a dev server. To the server, the browser is on its own
//! machine. To the browser, the server has no say beyond its own host name.

use axum::{
    extract::Request,
    http::{HeaderMap, HeaderName, HeaderValue, StatusCode, Version, header},
    response::Response,
};
use url::{Position, Url};

use crate::http::{cookies, identity::bearer};

/// The session's cookie and the admission's start with this, or with `__Host-` and this.
const OWN_COOKIES: &str = "ongoing_";
const ADMISSION: &str = "ongoing_preview";

const HOP_BY_HOP: [&str; 7] = [
    "connection",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authorization",
    "te",
    "transfer-encoding",
    "upgrade",
];
/// By the starts of their names. They would make a server doubt its `Host`.
const NOT_INWARD: [&str; 3] = ["forwarded", "x-forwarded-", "x-real-ip"];
/// They reach the whole domain, command a proxy in front, or keep the page out of the Preview tab.
const NOT_OUTWARD: [&str; 6] = [
    "alt-svc",
    "clear-site-data",
    "strict-transport-security",
    "x-accel-",
    "x-frame-options",
    "x-sendfile",
];

/// A preview's two names.
pub struct Names {
    pub origin: String,
    pub port: u16,
}

impl Names {
    /// The first works in a frame too. A browser may refuse it over HTTP, even from `localhost`.
    pub fn admission_cookies(&self, secret: &str) -> Vec<String> {
        let cookie = format!("{ADMISSION}={secret}; Path=/; HttpOnly");
        let plain = self.origin.starts_with("http:").then(|| format!("{cookie}; SameSite=Lax"));
        let secure = format!("__Host-{cookie}; Secure; SameSite=None; Partitioned");
        [secure].into_iter().chain(plain).collect()
    }

    /// The values of a request's admission cookies. Under HTTPS, only those that no other preview's
    /// script can have set.
    pub fn secrets<'a>(&self, headers: &'a HeaderMap) -> Vec<&'a str> {
        let takes_plain = self.origin.starts_with("http:");
        let own = cookies::all(headers)
            .filter_map(|it| it.strip_prefix("__Host-").or(takes_plain.then_some(it)));
        own.filter_map(|cookie| cookie.strip_prefix(ADMISSION)?.strip_prefix('=')).collect()
    }

    pub fn turn_inward(&self, request: &mut Request) {
        *request.uri_mut() = path(request).parse().unwrap_or_default();
        *request.version_mut() = Version::HTTP_11;
        let headers = request.headers_mut();
        let upgrade = headers.get(header::UPGRADE).cloned();
        let upgrade = upgrade.filter(|to| to.as_bytes().eq_ignore_ascii_case(b"websocket"));
        remove(headers, &NOT_INWARD);
        if bearer(headers).is_some_and(|key| key.starts_with("ogk_")) {
            headers.remove(header::AUTHORIZATION);
        }
        cookies::retain(headers, |cookie| !is_own(cookie));

        let host = format!("localhost:{}", self.port);
        for name in [header::ORIGIN, header::REFERER] {
            rewrite(headers, name, |url| {
                let rest = url.strip_prefix(&self.origin);
                rest.map(|rest| format!("http://{host}{rest}")).or(Some(url.to_owned()))
            });
        }
        headers.insert(header::HOST, HeaderValue::try_from(host).expect("a port is digits"));
        headers.insert(header::CONNECTION, HeaderValue::from_static("close"));
        announce_upgrade(headers, upgrade);
    }

    pub fn turn_outward(&self, response: &mut Response) {
        *response.version_mut() = Version::HTTP_11;
        let is_switching = response.status() == StatusCode::SWITCHING_PROTOCOLS;
        let headers = response.headers_mut();
        let upgrade = headers.get(header::UPGRADE).cloned().filter(|_| is_switching);
        if headers.contains_key(header::TRANSFER_ENCODING) {
            headers.remove(header::CONTENT_LENGTH);
        }
        remove(headers, &NOT_OUTWARD);
        announce_upgrade(headers, upgrade);
        rewrite(headers, header::SET_COOKIE, host_only);
        rewrite(headers, header::LOCATION, |to| self.as_public(to).or(Some(to.to_owned())));
        // No cache on the way may answer for it.
        headers.append(header::CACHE_CONTROL, HeaderValue::from_static("private"));
    }

    /// For a URL by which the server names itself.
    fn as_public(&self, url: &str) -> Option<String> {
        let url = Url::parse(url).ok()?;
        let is_own = ["localhost", "127.0.0.1", "0.0.0.0", "[::1]"].contains(&url.host_str()?)
            && url.port_or_known_default() == Some(self.port);
        is_own.then(|| format!("{}{}", self.origin, &url[Position::BeforePath..]))
    }
}

/// With its query.
pub fn path(request: &Request) -> &str {
    let path = request.uri().path_and_query().map(|path| path.as_str());
    path.filter(|path| path.starts_with('/')).unwrap_or("/")
}

/// A cookie without a name is sent as its value, so that may not look like one of ours either.
fn is_own(cookie: &str) -> bool {
    cookie
        .trim_start_matches(['=', ' ', '\t'])
        .trim_start_matches("__Host-")
        .starts_with(OWN_COOKIES)
}

fn host_only(cookie: &str) -> Option<String> {
    let is_domain = |part: &str| {
        part.split('=').next().is_some_and(|it| it.trim().eq_ignore_ascii_case("domain"))
    };
    let kept =
        cookie.split(';').enumerate().filter(|&(index, part)| index == 0 || !is_domain(part));
    (!is_own(cookie)).then(|| Vec::from_iter(kept.map(|(_, part)| part)).join(";"))
}

/// Those of one hop, and those that start with one of these.
fn remove(headers: &mut HeaderMap, starts: &[&str]) {
    let is_unwanted = |name: &&HeaderName| {
        HOP_BY_HOP.contains(&name.as_str()) || starts.iter().any(|it| name.as_str().starts_with(it))
    };
    for name in Vec::from_iter(headers.keys().filter(is_unwanted).cloned()) {
        headers.remove(name);
    }
}

fn announce_upgrade(headers: &mut HeaderMap, to: Option<HeaderValue>) {
    if let Some(to) = to {
        headers.insert(header::CONNECTION, HeaderValue::from_static("Upgrade"));
        headers.insert(header::UPGRADE, to);
    }
}

/// A line goes if `change` gives nothing for it, or if it is not text.
fn rewrite(headers: &mut HeaderMap, name: HeaderName, change: impl Fn(&str) -> Option<String>) {
    let lines = headers.get_all(&name).into_iter();
    let lines = lines.filter_map(|line| change(str::from_utf8(line.as_bytes()).ok()?));
    let lines =
        Vec::from_iter(lines.filter_map(|line| HeaderValue::try_from(line.into_bytes()).ok()));
    headers.remove(&name);
    for line in lines {
        headers.append(&name, line);
    }
}
