//! The web app's pages, and the server functions that are the public JSON API.

pub mod api;

mod shell;

use leptos::prelude::*;
use leptos_router::{components::{Route, Router, Routes}, path};
pub use shell::shell;

#[component]
pub fn App() -> impl IntoView {
    leptos_meta::provide_meta_context();
    view! {
        <Router>
            <Routes fallback=|| "Not found">
                <Route path=path!("/") view=|| "Ongoing" />
            </Routes>
        </Router>
    }
}
