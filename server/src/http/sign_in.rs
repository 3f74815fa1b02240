//! The addresses at which a browser is signed in: one-time links, and the way to and from a provider.

use axum::{Extension, Router, http::request::Parts, response::Redirect, routing::get};
use ongoing_app::api::rest::server::Who;
use ongoing_control::{
    Control,
    accounts::{
        Visitor, sign_in,
        single_sign_on::{self, CALLBACK_PATH, START_PATH},
    },
};

use super::{identity::Refusal, target::Target};

pub const SIGN_IN_LINK_PATH: &str = "/sign-in/link";

pub fn router() -> Router {
    Router::new()
        // A scanner that only looks at the link must not use it up.
        .route(SIGN_IN_LINK_PATH, get(with_link).head(()))
        .route(&format!("{START_PATH}/{{provider}}"), get(to_provider))
        .route(CALLBACK_PATH, get(from_provider))
}

async fn with_link(
    Extension(control): Extension<Control>,
    target: Target,
    request: Parts,
) -> Result<Redirect, Refusal> {
    let token = target.field("token").unwrap_or_default();
    let signed_in = sign_in::with_link(&control, &Visitor::of(&request)?, &token).await;
    Ok(Redirect::to(if signed_in.is_ok() { "/" } else { "/sign-in?link=expired" }))
}

async fn to_provider(
    Extension(control): Extension<Control>,
    target: Target,
    request: Parts,
) -> Result<Redirect, Refusal> {
    let provider = target.param(0);
    let start = target.query().unwrap_or_default();
    Ok(Redirect::to(
        &single_sign_on::start(&control, &Visitor::of(&request)?, provider, start).await,
    ))
}

async fn from_provider(
    Extension(control): Extension<Control>,
    target: Target,
    request: Parts,
) -> Result<Redirect, Refusal> {
    let callback = target.query().unwrap_or_default();
    Ok(Redirect::to(&single_sign_on::finish(&control, &Visitor::of(&request)?, callback).await))
}
