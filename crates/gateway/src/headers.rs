//! The headers that do not cross the gateway, in either direction.

use axum::http::HeaderMap;

/// Those that belong to one hop or one origin, or that would carry a credential or a cookie across.
/// Without `accept-encoding`, answers arrive readable and nothing waits for a compressor.
const OF_ONE_SIDE: &[&str] = &[
    "accept-encoding",
    "alt-svc",
    "api-key",
    "authorization",
    "connection",
    "content-length",
    "cookie",
    "expect",
    "host",
    "keep-alive",
    "proxy-authorization",
    "set-cookie",
    "strict-transport-security",
    "te",
    "transfer-encoding",
    "upgrade",
    "x-api-key",
];

/// The prefixes of those in which a proxy in front of the server says who and where a client is.
const OF_PROXIES: &[&str] = &[
    "cdn-loop",
    "cf-access-",
    "cf-connecting-",
    "cf-ip",
    "forwarded",
    "remote-",
    "tailscale-",
    "true-client-ip",
    "x-amzn-oidc-",
    "x-auth-request-",
    "x-forwarded-",
    "x-goog-authenticated-",
    "x-goog-iap-",
    "x-original-",
    "x-real-ip",
];

pub fn passed_on(mut headers: HeaderMap) -> HeaderMap {
    let stays_behind = |name: &str| {
        OF_ONE_SIDE.contains(&name) || OF_PROXIES.iter().any(|prefix| name.starts_with(prefix))
    };
    for name in Vec::from_iter(headers.keys().filter(|it| stays_behind(it.as_str())).cloned()) {
        headers.remove(name);
    }
    headers
}
