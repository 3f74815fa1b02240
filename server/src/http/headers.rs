//! The security headers of the main origin.

use axum::{Router, http::HeaderValue, middleware::map_response, response::Response};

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

pub fn layer(router: Router, origin: &str) -> Router {
    let more: &[_] = if origin.starts_with("https:") { &OVER_HTTPS } else { &[] };
    router.layer(map_response(move |mut response: Response| async move {
        for &(name, value) in ALWAYS.iter().chain(more) {
            response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
        }
        response
    }))
}
