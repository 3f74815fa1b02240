//! The pages that an admin's browser passes on its way to and from GitHub.

use axum::{
    Router,
    extract::RawQuery,
    http::header,
    response::{Html, IntoResponse, Redirect, Response},
    routing::get,
};
use ongoing_app::api::rest::server::parse_query;
use ongoing_control::{
    Caller, Control, Result,
    audit::{Call, Recording},
    github::{self, Callback, SETTINGS_PATH, installations, manifest},
};
use url::form_urlencoded::byte_serialize;

use super::identity::SignedIn;

pub fn router() -> Router {
    Router::new()
        .route(github::CREATE_PATH, get(|who, query| step(who, query, create)))
        .route(github::CREATED_PATH, get(|who, query| step(who, query, created)))
        .route(github::INSTALLED_PATH, get(|who, query| step(who, query, installed)))
        .route(github::AUTHORIZED_PATH, get(|who, query| step(who, query, authorized)))
}

async fn create(control: Control, caller: Caller, callback: Callback) -> Result<Response> {
    let manifest::Form { html, nonce } = manifest::form(&control, &caller, callback)?;
    let policy = format!("default-src 'none'; script-src 'nonce-{nonce}'; frame-ancestors 'none'");
    Ok(([(header::CONTENT_SECURITY_POLICY, policy)], Html(html)).into_response())
}

async fn created(control: Control, caller: Caller, callback: Callback) -> Result<Response> {
    finish(&control, &caller, "connect_github_app", manifest::finish(&control, &caller, callback))
        .await
}

async fn installed(control: Control, caller: Caller, callback: Callback) -> Result<Response> {
    installations::installed(&control, &caller, callback).await.map(|url| go_to(&url))
}

async fn authorized(control: Control, caller: Caller, callback: Callback) -> Result<Response> {
    let connect = installations::authorized(&control, &caller, callback);
    finish(&control, &caller, "connect_github_installation", connect).await
}

/// The last step of a way, which is the one that changes something.
async fn finish(
    control: &Control,
    caller: &Caller,
    operation: &str,
    work: impl Future<Output = Result<()>>,
) -> Result<Response> {
    let call = Call { area: "GitHub", operation, params: Vec::new(), body: &[] };
    Recording::around(control, caller, call, work).await.map(|()| go_to(SETTINGS_PATH))
}

/// A person is looking, so a failure leads to the settings page rather than to JSON.
async fn step<F: Future<Output = Result<Response>>>(
    SignedIn { control, caller }: SignedIn,
    RawQuery(query): RawQuery,
    take: fn(Control, Caller, Callback) -> F,
) -> Response {
    let taken = async { take(control, caller, parse_query(&query.unwrap_or_default())?).await };
    taken.await.unwrap_or_else(|error| {
        let message = String::from_iter(byte_serialize(error.0.message.as_bytes()));
        go_to(&format!("{SETTINGS_PATH}?error={message}"))
    })
}

fn go_to(url: &str) -> Response {
    Redirect::to(url).into_response()
}
