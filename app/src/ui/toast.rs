//! Short messages about what just happened, which go away by themselves.

use std::time::Duration;

use leptos::{prelude::*, task::spawn_local};
use ongoing_types::ApiError;

use super::{Icon, each, icon, icon_button};
use crate::browser;

#[derive(Clone, Copy, Default)]
pub struct Toasts {
    shown: RwSignal<Vec<Toast>>,
    count: StoredValue<u32>,
}

impl Toasts {
    pub fn say(self, text: &str) {
        self.show(text, false, Duration::from_secs(4));
    }

    pub fn report(self, error: &ApiError) {
        browser::sign_in_if_needed(error);
        self.show(&error.message, true, Duration::from_secs(10));
    }

    /// Runs a call whose failure has no better place to show.
    pub fn attempt(self, call: impl Future<Output = Result<(), ApiError>> + 'static) {
        spawn_local(async move {
            if let Err(error) = call.await {
                self.report(&error);
            }
        });
    }

    pub fn view(self) -> AnyView {
        let toast = move |Toast { id, text, failed }| {
            view! {
                <div class="toast" class:failed=failed>
                    {icon(if failed { Icon::ALERT } else { Icon::DONE })}
                    <p>{text}</p>
                    {icon_button(Icon::CLOSE, "Dismiss", move || self.dismiss(id))}
                </div>
            }
        };
        view! {
            <div class="toasts" role="status">
                {each(move || self.shown.get(), |toast| toast.id, toast)}
            </div>
        }
        .into_any()
    }

    fn show(self, text: &str, failed: bool, duration: Duration) {
        self.count.update_value(|count| *count += 1);
        let id = self.count.get_value();
        self.shown.update(|shown| {
            shown.retain(|toast| toast.text != text);
            shown.push(Toast { id, text: text.to_owned(), failed });
        });
        set_timeout(move || self.dismiss(id), duration);
    }

    fn dismiss(self, id: u32) {
        self.shown.update(|shown| shown.retain(|toast| toast.id != id));
    }
}

#[derive(Clone)]
struct Toast {
    id: u32,
    text: String,
    failed: bool,
}
