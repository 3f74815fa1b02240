//! The browser's own facilities. Call them from effects and event handlers only: the server has none.

use std::time::Duration;

use leptos::{ev::EventDescriptor, prelude::*};
use ongoing_types::{ApiError, ErrorCode, Timestamp};
use wasm_bindgen::{JsCast, JsValue};
use web_sys::{Element, HtmlElement};

/// Runs once in the browser, after the component's elements exist.
pub fn on_mount(action: impl Fn() + 'static) {
    let action: Box<dyn Fn()> = Box::new(action);
    crate::ui::effect(move || untrack(&action));
}

/// Listens for as long as the current owner lives.
pub fn listen<E: EventDescriptor + 'static>(event: E, handler: impl Fn(E::EventType) + 'static)
where
    E::EventType: JsCast,
{
    let handle = window_event_listener(event, handler);
    on_cleanup(move || handle.remove());
}

/// Repeats for as long as the current owner lives.
pub fn every(period: Duration, action: impl Fn() + 'static) {
    if let Ok(handle) = set_interval_with_handle(action, period) {
        on_cleanup(move || handle.clear());
    }
}

pub async fn sleep(duration: Duration) {
    let (done, wait) = futures::channel::oneshot::channel();
    set_timeout(move || _ = done.send(()), duration);
    _ = wait.await;
}

pub fn now() -> Timestamp {
    Timestamp(js_sys::Date::now() as i64)
}

/// Uses `getRandomValues`, because origins served over plain HTTP have no `randomUUID`.
pub fn random_id() -> String {
    let mut bytes = [0; 16];
    let crypto = window().crypto().expect("browsers have `crypto`");
    crypto.get_random_values_with_u8_array(&mut bytes).expect("16 bytes are within the quota");
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

pub fn matches_media(query: &str) -> bool {
    window().match_media(query).ok().flatten().is_some_and(|list| list.matches())
}

pub fn is_touch_screen() -> bool {
    matches_media("(pointer: coarse)")
}

pub fn is_visible(element: &Element) -> bool {
    let style = window().get_computed_style(element).ok().flatten();
    style
        .is_some_and(|style| style.get_property_value("visibility").is_ok_and(|it| it == "visible"))
}

pub fn find(within: &Element, selector: &str) -> Option<HtmlElement> {
    within.query_selector(selector).ok().flatten().map(JsCast::unchecked_into)
}

pub fn find_all(within: &Element, selector: &str) -> Vec<HtmlElement> {
    let Ok(nodes) = within.query_selector_all(selector) else { return Vec::new() };
    (0..nodes.length()).filter_map(|index| nodes.get(index)).map(JsCast::unchecked_into).collect()
}

/// The event's target or its nearest ancestor that matches.
pub fn closest(event: &web_sys::Event, selector: &str) -> Option<Element> {
    event.target()?.dyn_into::<Element>().ok()?.closest(selector).ok()?
}

pub fn copy(text: &str) {
    if window().is_secure_context() {
        _ = window().navigator().clipboard().write_text(text);
    } else {
        _ = copy_by_selection(text);
    }
}

/// Loads a page afresh, which drops all that was known of the person who was signed in.
pub fn load_page(path: &str) {
    _ = window().location().assign(path);
}

/// Leaves for the sign-in page if the session is over. Drafts are in storage, and outlast that.
pub fn sign_in_if_needed(error: &ApiError) {
    if error.code == ErrorCode::Unauthenticated {
        let location = window().location();
        let here = location.pathname().unwrap_or_default() + &location.search().unwrap_or_default();
        load_page(&format!("/sign-in?next={}", String::from(js_sys::encode_uri_component(&here))));
    }
}

/// `localStorage`, which may be full or switched off: the app then only forgets more.
pub mod storage {
    use leptos::prelude::window;

    pub fn get(key: &str) -> Option<String> {
        window().local_storage().ok()??.get_item(&format!("ongoing.{key}")).ok()?
    }

    /// An empty value removes the key.
    pub fn set(key: &str, value: &str) {
        let Ok(Some(storage)) = window().local_storage() else { return };
        let key = format!("ongoing.{key}");
        _ = if value.is_empty() {
            storage.remove_item(&key)
        } else {
            storage.set_item(&key, value)
        };
    }
}

/// The clipboard of origins served over plain HTTP.
fn copy_by_selection(text: &str) -> Result<(), JsValue> {
    // Beside the pressed button, because everything outside an open dialog is inert.
    let focused: HtmlElement = document().active_element().ok_or(JsValue::NULL)?.unchecked_into();
    let field: web_sys::HtmlTextAreaElement =
        document().create_element("textarea")?.unchecked_into();
    field.set_class_name("visually-hidden");
    field.set_value(text);
    focused.after_with_node_1(&field)?;
    field.select();
    let copied = document().unchecked_into::<web_sys::HtmlDocument>().exec_command("copy");
    field.remove();
    copied.and(focused.focus())
}
