//! The security headers of the main origin.

use axum::{
    Router,
    http::{HeaderValue, Uri},
    middleware::map_response,
    response::Response,
};

/// A response that sets none of its own is inert, cannot be embedded, and is not cached.
const ALWAYS: [(&str, &str); 7] = [
    ("cache-control", "no-store"),
    ("content-security-policy", "default-src 'none'; frame-ancestors 'none'"),
    ("cross-origin-resource-policy", "same-origin"),
    ("permissions-policy", "camera=(), geolocation=(), microphone=()"),
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
    ("x-frame-options", "DENY"),
];

/// Browsers refuse these over plain HTTP. Subdomains are not the server's to bind to HTTPS.
const OVER_HTTPS: [(&str, &str); 2] = [
    ("cross-origin-opener-policy", "same-origin"),
    ("strict-transport-security", "max-age=31536000"),
];

/// A worker's own header binds it, and a notification has an icon.
const SERVICE_WORKER: (&str, &str) =
    ("content-security-policy", "default-src 'none'; img-src 'self'; frame-ancestors 'none'");

pub fn layer(router: Router, origin: &str) -> Router {
    let more: &[_] = if origin.starts_with("https:") { &OVER_HTTPS } else { &[] };
    router.layer(map_response(move |uri: Uri, mut response: Response| async move {
        let own = (uri.path() == "/service-worker.js").then_some(&SERVICE_WORKER);
        for &(name, value) in own.into_iter().chain(&ALWAYS).chain(more) {
            response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
        }
        response
    }))
}
