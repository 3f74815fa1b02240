//! Routing by host name, for the origins that share the main address.

use axum::{Router, extract::Request, http::header};
use tower::ServiceExt;

/// Sends the requests for the hosts that `is_others` names to `other`, past all of `main`'s layers.
pub fn divert(
    main: Router,
    other: Router,
    is_others: impl Fn(&str) -> bool + Clone + Send + Sync + 'static,
) -> Router {
    let (main, other): (Router, Router) = (main.with_state(()), other.with_state(()));
    Router::new().fallback(async move |request: Request| {
        let chosen = if host(&request).is_some_and(is_others) { other } else { main };
        chosen.oneshot(request).await
    })
}

/// With its port, if it has one.
pub fn host(request: &Request) -> Option<&str> {
    let host = request.headers().get(header::HOST).and_then(|host| host.to_str().ok());
    host.or(request.uri().authority().map(|authority| authority.as_str()))
}
