//! Answers 503 while the database is out of reach, also to the requests that were waiting for it.

use axum::{
    Extension,
    extract::Request,
    http::StatusCode,
    middleware::Next,
    response::{IntoResponse, Response},
};
use ongoing_app::api::rest::{PREFIX, server::refuse};
use ongoing_control::Control;

pub async fn guard(
    Extension(control): Extension<Control>,
    request: Request,
    next: Next,
) -> Response {
    let is_for_program = request.uri().path().starts_with(PREFIX);
    match control.store.while_in_reach(next.run(request)).await {
        Ok(response) => response,
        Err(error) if is_for_program => refuse(error.into()),
        Err(error) => (StatusCode::SERVICE_UNAVAILABLE, format!("{error}\n")).into_response(),
    }
}
