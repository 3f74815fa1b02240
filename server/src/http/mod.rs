//! The router: the API's server functions, the endpoints that carry streams or bytes, and the pages.

pub mod connections;
mod cookies;
mod detours;
mod files;
pub mod forwarded;
mod gateway;
mod headers;
mod hosts;
mod identity;
mod observe;
mod outage;
mod pages;
pub mod previews;
pub mod published;
mod reference;
mod sign_in;
mod socket;
mod streams;
mod target;
mod terminals;
mod triggers;
mod unread;

use axum::{
    Extension, Router,
    extract::Request,
    http::{Method, Uri},
    middleware::{from_fn, map_request},
    response::Response,
    routing::{any, get},
};
use ongoing_app::api::rest::{PREFIX, server as api};
use ongoing_control::{Control, servers};
use ongoing_types::ErrorCode;
use tower_http::compression::{
    CompressionLayer, CompressionLevel,
    predicate::{DefaultPredicate, NotForContentType, Predicate, SizeAbove},
};

pub use observe::metrics_router;
pub use sign_in::SIGN_IN_LINK_PATH;

use crate::embedded;

pub fn router(control: &Control, origin: &str) -> Router {
    let with_identity = api::router()
        .merge(streams::router())
        .merge(detours::router())
        .merge(files::router())
        .merge(terminals::router())
        .route(&format!("{PREFIX}/stream"), get(socket::upgrade))
        .merge(sign_in::router())
        .method_not_allowed_fallback(wrong_method)
        .fallback_service(pages::router(control));

    let router = identity::layer(with_identity, control, origin)
        .merge(triggers::router().method_not_allowed_fallback(wrong_method))
        .merge(reference::router())
        .route("/api/{*rest}", any(no_endpoint))
        .route("/healthz", get("ok\n"))
        .layer(from_fn(outage::guard))
        .layer(compression())
        .merge(gateway::router())
        .merge(embedded::site_router())
        .route(servers::CALL_PATH, get(answer_server))
        .layer(from_fn(observe::request));
    let router = as_one(router)
        .layer(Extension(control.clone()))
        .layer(map_request(unread::drain_when_dropped));
    headers::layer(router, origin)
}

/// For the layers that need not know the route. A layer is otherwise added to each route, and for
/// each request it clones all the layers inside it.
fn as_one(router: Router) -> Router {
    Router::new().fallback_service(router.with_state::<()>(()))
}

/// With gzip, since a brotli encoder takes several megabytes for each response.
fn compression() -> CompressionLayer<impl Predicate> {
    // Compressing a file would slow it down, and hide its length.
    let not_a_file = NotForContentType::const_new(files::BYTES);
    CompressionLayer::new()
        .quality(CompressionLevel::Precise(3))
        .compress_when(DefaultPredicate::new().and(SizeAbove::new(1024)).and(not_a_file))
}

async fn answer_server(Extension(control): Extension<Control>, request: Request) -> Response {
    servers::answer(&control, request)
}

async fn no_endpoint(uri: Uri) -> Response {
    let message = format!("There is no endpoint at {}. They are listed at /api/docs.", uri.path());
    api::refuse(ErrorCode::NotFound.because(message))
}

async fn wrong_method(method: Method) -> Response {
    let message =
        format!("This endpoint does not take {method}. Its methods are listed at /api/docs.");
    api::refuse(ErrorCode::MethodNotAllowed.because(message))
}
