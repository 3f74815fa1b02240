//! Where the vendors' SDKs reach the gateway. It takes API keys alone, so it needs no session.

use axum::{
    Extension, Router,
    extract::{Path, Request},
    response::Response,
    routing::any,
};
use ongoing_control::{Control, traffic::direct};

use super::identity;

pub fn router() -> Router {
    Router::new().nest_service("/gateway/{provider}", any(serve))
}

async fn serve(
    Extension(control): Extension<Control>,
    Path(provider): Path<String>,
    request: Request,
) -> Response {
    let headers = request.headers();
    // A bearer token beside an `x-api-key` may be meant for a proxy in front of the server.
    let key = headers.get("x-api-key").and_then(|key| key.to_str().ok());
    let key = key.filter(|key| !key.is_empty()).or(identity::bearer(headers)).map(str::to_owned);
    direct::serve(&control, key.as_deref(), &provider, request).await
}
