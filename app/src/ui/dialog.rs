//! Modal dialogs, one at a time. The `<dialog>` element keeps the focus inside, and gives it back.

use std::sync::Arc;

use futures::{FutureExt, future::LocalBoxFuture};
use leptos::{html, prelude::*};
use ongoing_types::ApiError;

use super::{Form, Icon, Task, each, effect, icon_button};
use crate::browser;

#[derive(Clone, Copy, Default)]
pub struct Dialogs {
    current: RwSignal<Option<Dialog>>,
    element: NodeRef<html::Dialog>,
}

/// The question before something that cannot be undone.
pub struct Confirmation {
    pub title: String,
    pub consequence: &'static str,
    pub verb: &'static str,
}

impl Dialogs {
    pub fn open(self, title: &str, body: impl Fn() -> AnyView + Send + Sync + 'static) {
        self.current.set(Some(Dialog { title: title.to_owned(), body: Arc::new(body) }));
    }

    pub fn close(self) {
        if let Some(element) = self.element.get_untracked() {
            element.close();
        }
        self.current.set(None);
    }

    pub fn is_open(self) -> bool {
        self.current.read_untracked().is_some()
    }

    pub fn confirm<F>(self, question: Confirmation, action: impl Fn() -> F + Send + Sync + 'static)
    where
        F: Future<Output = Result<(), ApiError>> + 'static,
    {
        let action: Confirmed = Arc::new(move || action().boxed_local());
        self.open(&question.title, move || {
            self.confirmation(question.consequence, question.verb, action.clone())
        });
    }

    /// Puts the focus on the first field, unless another has it.
    pub fn focus(self) {
        let Some(element) = self.element.get_untracked() else { return };
        // The content is rendered by an effect, which may not have run yet.
        request_animation_frame(move || {
            let focused = browser::find(&element, ".dialog-body :focus");
            let first = browser::find(&element, ".dialog-body :is(input, button)");
            _ = focused.or(first).map(|field| field.focus());
        });
    }

    pub fn view(self) -> AnyView {
        effect(move || {
            if let (Some(element), true) = (self.element.get(), self.current.read().is_some()) {
                _ = element.show_modal();
                self.focus();
            }
        });
        let content = move |Dialog { title, body }| {
            view! {
                <div class="dialog-head">
                    <h2 id="dialog-title">{title}</h2>
                    {icon_button(Icon::CLOSE, "Close", move || self.close())}
                </div>
                <div class="dialog-body">{untrack(|| body())}</div>
            }
        };
        // Only the backdrop has the dialog itself as its target.
        let close_from_backdrop = move |event: leptos::ev::MouseEvent| {
            if event.target() == event.current_target() {
                event.prevent_default();
                self.close();
            }
        };
        // This event comes late, by when another dialog may have taken the place.
        let closed = move |_| {
            if self.element.get_untracked().is_some_and(|element| !element.open()) {
                self.current.set(None);
            }
        };
        view! {
            <dialog
                class="dialog"
                aria-labelledby="dialog-title"
                node_ref=self.element
                on:close=closed
                on:mousedown=close_from_backdrop
            >
                {each(move || self.current.get(), |dialog| Arc::as_ptr(&dialog.body).addr(), content)}
            </dialog>
        }
        .into_any()
    }

    fn confirmation(
        self,
        consequence: &'static str,
        verb: &'static str,
        action: Confirmed,
    ) -> AnyView {
        let task = Task::default();
        let submit = move |_| task.run(action(), move |()| self.close());
        view! {
            <Form task submit label=verb style="danger" cancellable=true>
                <p class="muted">{consequence}</p>
            </Form>
        }
        .into_any()
    }
}

#[derive(Clone)]
struct Dialog {
    title: String,
    body: Arc<dyn Fn() -> AnyView + Send + Sync>,
}

type Confirmed = Arc<dyn Fn() -> LocalBoxFuture<'static, Result<(), ApiError>> + Send + Sync>;
