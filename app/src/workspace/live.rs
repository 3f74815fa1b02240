//! The one WebSocket. It reconnects by itself, and says `Ready` each time so that views catch up.

use std::{sync::Arc, time::Duration};

use futures::{
    FutureExt, StreamExt,
    channel::mpsc::{UnboundedReceiver, UnboundedSender, unbounded},
};
use leptos::{ev, prelude::*, task::spawn_local_scoped_with_cancellation};
use ongoing_types::{Decision, HEARTBEAT_SECONDS, StreamMessage, StreamRequest, Thread};
use wasm_bindgen::{JsCast, closure::Closure};
use web_sys::{MessageEvent, WebSocket};

use crate::{api, browser};

const FIRST_RETRY: Duration = Duration::from_millis(250);
const LONGEST_RETRY: Duration = Duration::from_secs(8);
const LONGEST_SILENCE: Duration = Duration::from_secs(2 * HEARTBEAT_SECONDS + 5);

#[derive(Clone, Copy)]
pub struct Live {
    /// True from a failure until the next connection is ready.
    pub lost: RwSignal<bool>,
    listeners: StoredValue<Vec<Listener>>,
    /// Where the connection's task takes its input, once it runs.
    inputs: StoredValue<Option<UnboundedSender<Input>>>,
}

impl Live {
    pub(super) fn new() -> Self {
        let live = Self {
            lost: RwSignal::new(false),
            listeners: StoredValue::default(),
            inputs: StoredValue::default(),
        };
        browser::on_mount(move || {
            let (sender, receiver) = unbounded();
            live.inputs.set_value(Some(sender));
            browser::every(Duration::from_secs(5), move || live.input(Input::Tick));
            browser::listen(ev::online, move |_| live.retry_now());
            browser::listen(ev::focus, move |_| live.retry_now());
            browser::listen(ev::offline, move |_| live.input(Input::Closed));
            spawn_local_scoped_with_cancellation(live.stay_connected(receiver));
        });
        live
    }

    /// Holds until the current view is gone.
    pub fn listen(self, listener: impl Fn(&StreamMessage) + Send + Sync + 'static) {
        let listener: Listener = Arc::new(listener);
        self.listeners.update_value(|all| all.push(listener.clone()));
        on_cleanup(move || {
            self.listeners
                .try_update_value(|all| all.retain(|other| !Arc::ptr_eq(other, &listener)));
        });
    }

    /// Dropped while there is no connection, so ask again on `Ready`.
    pub fn request(self, request: StreamRequest) {
        self.input(Input::Request(request));
    }

    /// Tells the views what a call answered, without waiting for the stream to say the same.
    pub fn publish(self, message: &StreamMessage) {
        for listener in self.listeners.try_get_value().unwrap_or_default() {
            listener(message);
        }
    }

    pub fn publish_thread(self, thread: Thread) {
        self.publish(&StreamMessage::Thread { thread: Box::new(thread) });
    }

    pub fn publish_decision(self, decision: Decision) {
        self.publish(&StreamMessage::Decision { decision: Box::new(decision) });
    }

    pub fn retry_now(self) {
        self.input(Input::Retry);
    }

    fn input(self, input: Input) {
        if let Some(inputs) = self.inputs.try_get_value().flatten() {
            _ = inputs.unbounded_send(input);
        }
    }

    async fn stay_connected(self, mut inputs: UnboundedReceiver<Input>) {
        let mut delay = FIRST_RETRY;
        loop {
            let was_ready = self.converse(&mut inputs).await;
            self.lost.set(true);
            delay = if was_ready { FIRST_RETRY } else { (delay * 2).min(LONGEST_RETRY) };
            // A refused upgrade does not say why, and an ended session needs more than patience.
            leptos::task::spawn_local(async {
                api::get_me().await.err().iter().for_each(browser::sign_in_if_needed);
            });
            // Spread out, so that a restarted server does not get every tab at once.
            let spread = (js_sys::Math::random() * delay.as_millis() as f64 / 2.0) as u64;
            let mut waited =
                std::pin::pin!(browser::sleep(delay + Duration::from_millis(spread)).fuse());
            loop {
                futures::select_biased! {
                    input = inputs.next() => if matches!(input, Some(Input::Retry) | None) { break },
                    () = waited => break,
                }
            }
        }
    }

    /// Returns when the connection is over, with whether it had been ready.
    async fn converse(self, inputs: &mut UnboundedReceiver<Input>) -> bool {
        let Some(socket) = Socket::open(self) else { return false };
        let (mut ready, mut heard_at) = (false, browser::now());
        while let Some(input) = inputs.next().await {
            match input {
                Input::Text(text) => {
                    heard_at = browser::now();
                    let Ok(message) = crate::json::parse(&text) else { continue };
                    if matches!(message, StreamMessage::Ready) {
                        ready = true;
                        self.lost.set(false);
                    }
                    self.publish(&message);
                }
                Input::Request(request) if ready => {
                    _ = serde_json::to_string(&request)
                        .map(|text| socket.inner.send_with_str(&text));
                }
                Input::Tick | Input::Retry if browser::now().since(heard_at) > LONGEST_SILENCE => {
                    break;
                }
                Input::Closed => break,
                _ => {}
            }
        }
        ready
    }
}

type Listener = Arc<dyn Fn(&StreamMessage) + Send + Sync>;

enum Input {
    Text(String),
    Closed,
    Request(StreamRequest),
    Tick,
    Retry,
}

/// Closes, and falls silent, when it is dropped.
struct Socket {
    inner: WebSocket,
    _handler: Closure<dyn Fn(web_sys::Event)>,
}

impl Socket {
    fn open(live: Live) -> Option<Self> {
        let origin = window().location().origin().ok()?.replacen("http", "ws", 1);
        let inner = WebSocket::new(&format!("{origin}/api/v1/stream")).ok()?;
        let handler = Closure::<dyn Fn(web_sys::Event)>::new(move |event: web_sys::Event| {
            let text =
                event.dyn_ref::<MessageEvent>().and_then(|message| message.data().as_string());
            live.input(text.map_or(Input::Closed, Input::Text));
        });
        inner.set_onmessage(Some(handler.as_ref().unchecked_ref()));
        inner.set_onclose(Some(handler.as_ref().unchecked_ref()));
        Some(Self { inner, _handler: handler })
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        self.inner.set_onmessage(None);
        self.inner.set_onclose(None);
        _ = self.inner.close();
    }
}
