//! The tabs through which a person works in the sandbox themselves.

pub mod preview;
pub mod terminal;

use leptos::{prelude::*, task::spawn_local};
use ongoing_types::{ApiError, Page, ThreadState};

use crate::{browser, thread::OpenThread, ui::*};

/// The frame of both tabs. `content` is made in the browser, for those who may act in the thread.
fn console(open: OpenThread, symbol: Icon, content: fn(OpenThread) -> AnyView) -> AnyView {
    let hydrated = Ui::get().hydrated;
    let state = move || match (open.can_act.get(), hydrated.get()) {
        (true, true) => untrack(|| content(open)),
        (true, false) => loading(),
        _ if open.thread.read_untracked().state == ThreadState::Ended => {
            empty_state(symbol, "The thread has ended", "Nothing runs in it any more.", None)
        }
        _ => {
            let advice = "Only those who act in a thread enter its sandbox. Start one of your own.";
            empty_state(symbol, "You can only read this thread", advice, None)
        }
    };
    view! { <div class="console">{dynamic(state)}</div> }.into_any()
}

fn is_awake(open: OpenThread) -> Memo<bool> {
    Memo::new(move |_| {
        matches!(open.thread.read().state, ThreadState::Starting | ThreadState::Live)
    })
}

/// A list that only the sandbox knows, so that no event announces its changes.
struct Listing<T> {
    /// `None` until it has loaded.
    items: RwSignal<Option<Vec<T>>>,
    problem: RwSignal<Option<ApiError>>,
}

impl<T: PartialEq + Send + Sync + 'static> Listing<T> {
    fn new() -> Self {
        Self { items: RwSignal::new(None), problem: RwSignal::new(None) }
    }

    /// `done` is skipped if it fails, or the tab is gone by then.
    fn load(
        self,
        list: impl Future<Output = Result<Page<T>, ApiError>> + 'static,
        done: impl FnOnce() + 'static,
    ) {
        spawn_local(async move {
            let list = list.await.inspect_err(browser::sign_in_if_needed);
            if self.problem.try_set(list.as_ref().err().cloned()).is_none()
                && let Ok(Page { items, .. }) = list
            {
                if self.items.read_untracked().as_ref() != Some(&items) {
                    self.items.set(Some(items));
                }
                done();
            }
        });
    }

    /// What stands in for the list until it has loaded.
    fn placeholder(self, retry: impl Fn() + Send + 'static) -> AnyView {
        self.problem.get().map_or_else(loading, |error| failure(error, retry))
    }
}

impl<T> Clone for Listing<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Listing<T> {}

/// One of a row of buttons, of which one is pressed.
fn segment(label: String, is_chosen: Signal<bool>, choose: Handler) -> AnyView {
    view! {
        <button type="button" aria-pressed=move || is_chosen.get().to_string() on:click=move |_| choose()>
            {label}
        </button>
    }
    .into_any()
}

fn task_failure(task: Task) -> AnyView {
    dynamic(move || task.error.get().map(|error| notice(Tone::Danger, error.message, None)))
}
