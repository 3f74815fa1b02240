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
    api, deferred,
    thread::{NewThreadPage, ThreadPage},
    ui::Ui,
    workspace::Frame,
};

#[component]
pub fn App() -> impl IntoView {
    provide_meta_context();
    let (ui, routing) = (Ui::provide(), RwSignal::new(false));
    provide_context(Resource::new_blocking(
        || (),
        |()| async { api::get_installation().await.ok() },
    ));
    let banner = with_installation(|installation| {
        let text = installation.banner?;
        Some(view! { <aside class="banner" aria-label="Announcement">{text}</aside> }.into_any())
    });
    view! {
        {view! { <Title text=move || ui.document_title() /> }.into_any()}
        {banner}
        <div class="progress" hidden=move || !routing.get()></div>
        // Being told of routing is also what keeps a page in view until the next has its data.
        <Router set_is_routing=routing.write_only()>
            <Routes fallback=not_found>
                <Route path=path!("/sign-in") view=deferred::sign_in />
                <Route path=path!("/setup") view=deferred::setup />
                <ParentRoute path=path!("") view=Frame>
                    <Route path=path!("") view=NewThreadPage />
                    <Route path=path!("/threads/:id/*rest") view=ThreadPage />
                    <Route path=path!("/approvals") view=deferred::approvals />
                    <Route path=path!("/settings") view=deferred::profile />
                    <Route path=path!("/settings/profile") view=deferred::profile />
                    <Route path=path!("/settings/providers") view=deferred::providers />
                    <Route path=path!("/settings/projects") view=deferred::projects />
                    <Route path=path!("/settings/projects/:id") view=deferred::project />
                    <Route path=path!("/settings/api-keys") view=deferred::api_keys />
                    <Route path=path!("/settings/organization") view=deferred::organization />
                    <Route path=path!("/settings/mail") view=deferred::mail />
                    <Route path=path!("/settings/github") view=deferred::github />
                </ParentRoute>
            </Routes>
        </Router>
        {ui.toasts.view()}
    }
}

/// Shows nothing if the installation could not be asked.
pub fn with_installation(show: fn(Installation) -> Option<AnyView>) -> AnyView {
    let installation = expect_context::<Resource<Option<Installation>>>();
    view! { <Suspense>{move || installation.get().flatten().and_then(show)}</Suspense> }.into_any()
}

/// Of the page that the server is rendering.
#[cfg_attr(not(feature = "ssr"), expect(unused_variables))]
pub fn set_status(status: u16) {
    #[cfg(feature = "ssr")]
    if let Some(response) = use_context::<leptos_axum::ResponseOptions>() {
        response.set_status(status.try_into().unwrap_or_default());
    }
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
