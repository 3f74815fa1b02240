//! The pages that an admin's browser passes on its way to and from another site.

use axum::{
    Router,
    http::header,
    response::{Html, IntoResponse, Redirect, Response},
    routing::{MethodRouter, get},
};
use ongoing_control::{
    Caller, Control, Result,
    audit::{Call, Recording},
    github::{self, Callback, installations, manifest},
    providers::oauth::consent,
};
use ongoing_types::OAUTH_CALLBACK_PATH;
use serde::de::DeserializeOwned;
use url::form_urlencoded::byte_serialize;

use super::{identity::SignedIn, target::Target};

/// Where a detour begins and ends.
#[derive(Clone, Copy)]
struct Settings {
    area: &'static str,
    path: &'static str,
}

const GITHUB: Settings = Settings { area: "GitHub", path: github::SETTINGS_PATH };
const PROVIDERS: Settings = Settings { area: "Providers", path: "/settings/providers" };

pub fn router() -> Router {
    Router::new()
        .route(github::CREATE_PATH, GITHUB.step(create))
        .route(github::CREATED_PATH, GITHUB.step(created))
        .route(github::INSTALLED_PATH, GITHUB.step(installed))
        .route(github::AUTHORIZED_PATH, GITHUB.step(authorized))
        .route(OAUTH_CALLBACK_PATH, PROVIDERS.step(consented))
}

async fn create(control: Control, caller: Caller, callback: Callback) -> Result<Response> {
    let manifest::Form { html, nonce } = manifest::form(&control, &caller, callback)?;
    let policy = format!("default-src 'none'; script-src 'nonce-{nonce}'; frame-ancestors 'none'");
    Ok(([(header::CONTENT_SECURITY_POLICY, policy)], Html(html)).into_response())
}

async fn created(control: Control, caller: Caller, callback: Callback) -> Result<Response> {
    let connect = manifest::finish(&control, &caller, callback);
    GITHUB.finish(&control, &caller, "connect_github_app", connect).await
}

async fn installed(control: Control, caller: Caller, callback: Callback) -> Result<Response> {
    installations::installed(&control, &caller, callback).await.map(|url| go_to(&url))
}

async fn authorized(control: Control, caller: Caller, callback: Callback) -> Result<Response> {
    let connect = installations::authorized(&control, &caller, callback);
    GITHUB.finish(&control, &caller, "connect_github_installation", connect).await
}

async fn consented(
    control: Control,
    caller: Caller,
    callback: consent::Callback,
) -> Result<Response> {
    let connect = consent::finish(&control, &caller, callback);
    PROVIDERS.finish(&control, &caller, "consent_to_provider", connect).await
}

impl Settings {
    /// A person is looking, so a failure leads to the settings page rather than to JSON.
    fn step<Query, Taken>(self, take: fn(Control, Caller, Query) -> Taken) -> MethodRouter
    where
        Query: DeserializeOwned + Send + 'static,
        Taken: Future<Output = Result<Response>> + Send + 'static,
    {
        get(move |SignedIn { control, caller }: SignedIn, target: Target| async move {
            let taken = async { take(control, caller, target.query()?).await };
            taken.await.unwrap_or_else(|error| {
                let message = String::from_iter(byte_serialize(error.0.message.as_bytes()));
                go_to(&format!("{}?error={message}", self.path))
            })
        })
    }

    /// The last step, which is the one that changes something.
    async fn finish<T: serde::Serialize>(
        self,
        control: &Control,
        caller: &Caller,
        operation: &str,
        work: impl Future<Output = Result<T>>,
    ) -> Result<Response> {
        let call = Call { area: self.area, operation, params: Vec::new(), body: &[] };
        Recording::around(control, caller, call, work).await.map(|_| go_to(self.path))
    }
}

fn go_to(url: &str) -> Response {
    Redirect::to(url).into_response()
}
