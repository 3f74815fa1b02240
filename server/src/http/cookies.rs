//! Reads cookies exactly as a browser sent them. A page can set cookies for its whole domain, except
//! those whose names start with `__Host-`. So no other spelling may pass for such a name, as it would
//! after decoding `%5F` or trimming a Unicode space.

use std::sync::Arc;

use axum::{
    extract::{Request, State},
    http::{HeaderMap, HeaderValue, header},
};

/// Each as `name=value`.
pub fn all(headers: &HeaderMap) -> impl Iterator<Item = &str> {
    let lines = headers.get_all(header::COOKIE).into_iter();
    let cookies = lines.flat_map(|line| line.as_bytes().split(|&byte| byte == b';'));
    cookies.filter_map(|cookie| str::from_utf8(cookie.trim_ascii()).ok())
}

pub fn retain(headers: &mut HeaderMap, keep: impl Fn(&str) -> bool) {
    let kept = Vec::from_iter(all(headers).filter(|cookie| keep(cookie))).join("; ");
    headers.remove(header::COOKIE);
    let kept = HeaderValue::try_from(kept.into_bytes()).ok().filter(|kept| !kept.is_empty());
    headers.extend(kept.map(|kept| (header::COOKIE, kept)));
}

/// A layer for the sessions' library, which is more lenient.
pub async fn only(State(name): State<Arc<str>>, mut request: Request) -> Request {
    retain(request.headers_mut(), |cookie| cookie.split('=').next() == Some(&*name));
    request
}
