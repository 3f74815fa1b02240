//! The app's root: its routes, and what is on every page.

use leptos::prelude::*;
use leptos_meta::{Title, provide_meta_context};
use leptos_router::{
    components::{ParentRoute, Route, Router, Routes},
    path,
};
use ongoing_types::Installation;

use crate::{
    accounts::lone_page,
    api, deferred, json,
    thread::{new_thread_page, thread_page},
    ui::{Ui, dynamic},
    workspace::Frame,
};

#[component]
pub fn App() -> impl IntoView {
    provide_meta_context();
    let (ui, routing) = (Ui::provide(), RwSignal::new(false));
    provide_context(InstallationResource::new_with_options(
        || (),
        |()| async { api::get_installation().await.ok() },
        true,
    ));
    let banner = with_installation(|installation| {
        let text = installation.banner?;
        Some(view! { <aside class="banner" aria-label="Announcement">{text}</aside> }.into_any())
    });
    // Leptos writes a title into the server's HTML unescaped, and an agent names its thread.
    let title = move || match cfg!(feature = "ssr") {
        true => ui.document_title().replace('&', "&amp;").replace('<', "&lt;"),
        false => ui.document_title(),
    };
    view! {
        <Title text=title />
        {banner}
        <div class="progress" hidden=move || !routing.get()></div>
        // Being told of routing is also what keeps a page in view until the next has its data.
        <Router set_is_routing=routing.write_only()>
            <Routes fallback=not_found>
                <Route path=path!("/sign-in") view=page(deferred::sign_in) />
                <Route path=path!("/setup") view=page(deferred::setup) />
                <Route path=path!("/invitation") view=page(deferred::invitation) />
                <Route path=path!("/reset-password") view=page(deferred::reset_password) />
                <ParentRoute path=path!("") view=Frame>
                    <Route path=path!("") view=page(new_thread_page) />
                    <Route path=path!("/threads/:id/*rest") view=page(thread_page) />
                    <Route path=path!("/approvals") view=page(deferred::approvals) />
                    <Route path=path!("/usage/*tab") view=page(deferred::usage) />
                    <Route path=path!("/settings") view=page(deferred::profile) />
                    <Route path=path!("/settings/profile") view=page(deferred::profile) />
                    <Route path=path!("/settings/notifications") view=page(deferred::notifications) />
                    <Route path=path!("/settings/providers") view=page(deferred::providers) />
                    <Route path=path!("/settings/projects") view=page(deferred::projects) />
                    <Route path=path!("/settings/projects/:id") view=page(deferred::project) />
                    <Route path=path!("/settings/members") view=page(deferred::members) />
                    <Route path=path!("/settings/audit") view=page(deferred::audit) />
                    <Route path=path!("/settings/plans") view=page(deferred::plans) />
                    <Route path=path!("/settings/single-sign-on") view=page(deferred::single_sign_on) />
                    <Route path=path!("/settings/api-keys") view=page(deferred::api_keys) />
                    <Route path=path!("/settings/regions") view=page(deferred::regions) />
                    <Route path=path!("/settings/webhooks") view=page(deferred::webhooks) />
                    <Route path=path!("/settings/organization") view=page(deferred::organization) />
                    <Route path=path!("/settings/subscriptions") view=page(deferred::subscriptions) />
                    <Route path=path!("/settings/mail") view=page(deferred::mail) />
                    <Route path=path!("/settings/guardrails") view=page(deferred::guardrails) />
                    <Route path=path!("/settings/github") view=page(deferred::github) />
                </ParentRoute>
            </Routes>
        </Router>
        {ui.toasts.view()}
    }
}

type InstallationResource = Resource<Option<Installation>, json::Codec>;

/// Shows nothing if the installation could not be asked.
pub fn with_installation(show: fn(Installation) -> Option<AnyView>) -> AnyView {
    let installation = expect_context::<InstallationResource>();
    view! { <Suspense>{dynamic(move || installation.get().flatten().and_then(show))}</Suspense> }
        .into_any()
}

/// Of the page that the server is rendering.
#[cfg_attr(not(feature = "ssr"), expect(unused_variables))]
pub fn set_status(status: u16) {
    #[cfg(feature = "ssr")]
    if let Some(response) = use_context::<leptos_axum::ResponseOptions>() {
        response.set_status(status.try_into().unwrap_or_default());
    }
}

/// Gives the pages one type, so that the WASM holds the router's code for them once.
fn page(view: fn() -> AnyView) -> fn() -> AnyView {
    view
}

fn not_found() -> AnyView {
    set_status(404);
    let home = view! { <a class="button primary" href="/">"Go to your threads"</a> };
    lone_page(
        "Page not found",
        "Nothing is at this address. Check it for typing mistakes.",
        home.into_any(),
    )
}
