//! The browser's side of a subscription. Its interfaces are reached by name, because a binding for
//! each would add to the script that the chat loads.

use js_sys::{Array, Function, JSON, Promise, Reflect, futures::JsFuture};
use leptos::prelude::window;
use ongoing_types::*;
use wasm_bindgen::{JsCast, JsValue};

use crate::api;

const BLOCKED: &str =
    "This browser blocks notifications from this site. Allow them in its settings for the site.";

/// Why this device cannot be notified.
pub fn obstacle() -> Option<&'static str> {
    if !window().is_secure_context() {
        Some("Browsers offer notifications only over HTTPS. Ask the operator to set that up.")
    } else if get(&window(), "PushManager").is_undefined() {
        Some(
            "This browser offers no notifications here. On an iPhone or iPad, choose Share and then Add to Home Screen, and open Ongoing from there.",
        )
    } else {
        (text(&get(&window(), "Notification"), "permission") == "denied").then_some(BLOCKED)
    }
}

pub async fn subscribe(kinds: Vec<PushKind>) -> Result<PushSubscription, ApiError> {
    if let Some(obstacle) = obstacle() {
        return Err(ErrorCode::Forbidden.because(obstacle));
    }
    // First of all, since a browser asks only in direct answer to a press.
    if call(&get(&window(), "Notification"), "requestPermission", None).await? != "granted" {
        return Err(ErrorCode::Forbidden.because(BLOCKED));
    }
    let key = api::get_push_key().await?.public_key;
    let options = format!(r#"{{"userVisibleOnly":true,"applicationServerKey":"{key}"}}"#);
    let manager = manager_without_subscription().await?;
    let subscription = call(&manager, "subscribe", JSON::parse(&options).ok()).await?;
    let subscription = call(&subscription, "toJSON", None).await?;
    let keys = get(&subscription, "keys");
    let new = NewPushSubscription {
        endpoint: text(&subscription, "endpoint"),
        keys: PushKeys { p256dh: text(&keys, "p256dh"), auth: text(&keys, "auth") },
        expiration_time: None,
        kinds: Some(kinds),
        name: Some(name()),
    };
    api::create_push_subscription(new).await
}

pub async fn unsubscribe(id: SubscriptionId) -> Result<(), ApiError> {
    api::delete_push_subscription(id).await?;
    // The server sends nothing more, whether or not the browser lets go too.
    _ = manager_without_subscription().await;
    Ok(())
}

/// One that is left over may be for another key, or known to be over only to the push service.
async fn manager_without_subscription() -> Result<JsValue, ApiError> {
    let workers = get(&window().navigator(), "serviceWorker");
    call(&workers, "register", Some("/service-worker.js".into())).await?;
    let manager = get(&settled(Ok(get(&workers, "ready"))).await?, "pushManager");
    let earlier = call(&manager, "getSubscription", None).await?;
    if !earlier.is_null() {
        call(&earlier, "unsubscribe", None).await?;
    }
    Ok(manager)
}

/// Such as "Firefox on Android". Each browser also claims to be those after it.
fn name() -> String {
    let agent = text(&window().navigator(), "userAgent");
    let browsers = [("Edg", "Edge"), ("Firefox", "Firefox"), ("Chrome", "Chrome"), ("", "Safari")];
    let browser = browsers.iter().find(|(mark, _)| agent.contains(mark)).map_or("", |it| it.1);
    let systems = ["iPhone", "iPad", "Android", "Windows", "Mac", "Linux"];
    let system = systems.iter().find(|system| agent.contains(*system));
    system.map_or(browser.to_owned(), |system| format!("{browser} on {system}"))
}

fn get(object: &JsValue, name: &str) -> JsValue {
    Reflect::get(object, &name.into()).unwrap_or_default()
}

fn text(object: &JsValue, name: &str) -> String {
    get(object, name).as_string().unwrap_or_default()
}

async fn call(
    object: &JsValue,
    name: &str,
    argument: Option<JsValue>,
) -> Result<JsValue, ApiError> {
    let method: Function = get(object, name).unchecked_into();
    settled(Reflect::apply(&method, object, &Array::from_iter(argument))).await
}

async fn settled(outcome: Result<JsValue, JsValue>) -> Result<JsValue, ApiError> {
    let outcome = async { JsFuture::from(Promise::resolve(&outcome?)).await };
    outcome.await.map_err(|error| {
        ErrorCode::Conflict.because(format!(
            "The browser could not subscribe ({}). Check that its push messaging is on, and that this is no private window.",
            text(&error, "message")
        ))
    })
}
