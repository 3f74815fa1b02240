//! The WASM entry point.

#![cfg(target_arch = "wasm32")]

use leptos::prelude::document;
use wasm_bindgen::prelude::wasm_bindgen;

#[wasm_bindgen]
pub fn hydrate() {
    console_error_panic_hook::set_once();
    leptos::mount::hydrate_body(ongoing_app::App);
    // Styles and browser tests can tell from this that the page reacts.
    if let Some(html) = document().document_element() {
        html.set_attribute("data-hydrated", "").ok();
    }
}
