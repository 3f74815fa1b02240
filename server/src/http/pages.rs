//! Renders the web app's pages, each with its data.

use any_spawner::Executor;
use axum::{
    Router,
    extract::Request,
    http::{HeaderValue, header},
    middleware::{Next, from_fn},
    response::{IntoResponse, Redirect, Response},
    routing::get,
};
use leptos::{nonce::use_nonce, prelude::*};
use leptos_axum::{ResponseOptions, render_app_async};
use ongoing_control::{Caller, Control, previews};
use url::form_urlencoded::byte_serialize;

use crate::embedded;

const OPEN_TO_ALL: [&str; 4] = ["/sign-in", "/setup", "/invitation", "/reset-password"];

pub fn router(control: &Control) -> Router {
    // It fails only if this process has set it already.
    let _ = Executor::init_tokio();
    let options = LeptosOptions::builder().output_name(embedded::output_name()).build();
    let previews = previews::sources(control);
    let page = move || {
        restrict_sources(&previews);
        ongoing_app::shell(options.clone())
    };
    Router::new().fallback(get(render_app_async(page))).layer(from_fn(require_sign_in))
}

async fn require_sign_in(request: Request, next: Next) -> Response {
    let uri = request.uri();
    if request.extensions().get::<Caller>().is_some() || OPEN_TO_ALL.contains(&uri.path()) {
        return next.run(request).await;
    }
    let here = uri.path_and_query().map_or("/", |path| path.as_str());
    Redirect::to(&format!("/sign-in?next={}", byte_serialize(here.as_bytes()).collect::<String>()))
        .into_response()
}

/// Nothing loads from another site but a preview's frame, and no script runs but the app's own.
fn restrict_sources(previews: &str) {
    let nonce = use_nonce().expect("Leptos makes one for each request");
    let policy = format!(
        "default-src 'none'; script-src 'self' 'wasm-unsafe-eval' 'nonce-{nonce}'; \
         style-src 'self' 'nonce-{nonce}'; style-src-attr 'unsafe-inline'; img-src 'self' data: blob:; \
         connect-src 'self'; manifest-src 'self'; worker-src 'self'; frame-src {previews}; \
         base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
    );
    let policy = HeaderValue::try_from(policy).expect("a nonce is ASCII");
    expect_context::<ResponseOptions>().insert_header(header::CONTENT_SECURITY_POLICY, policy);
}
