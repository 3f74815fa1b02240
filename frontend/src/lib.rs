//! The WASM entry point.

#![cfg(target_arch = "wasm32")]

use leptos::prelude::{document, window};
use wasm_bindgen::prelude::wasm_bindgen;

#[wasm_bindgen]
pub async fn hydrate() {
    console_error_panic_hook::set_once();
    ongoing_app::prepare_to_hydrate(&window().location().pathname().unwrap_or_default()).await;
    leptos::mount::hydrate_body(ongoing_app::App);
    // Styles and browser tests can tell from this that the page reacts.
    if let Some(html) = document().document_element() {
        html.set_attribute("data-hydrated", "").ok();
    }
}
