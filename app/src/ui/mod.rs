//! The design system: small parts that know nothing of threads. Their looks are in `style/`.

mod button;
mod dialog;
mod erased;
mod fields;
mod form;
mod icon;
mod loaded;
mod menu;
mod states;
mod theme;
mod toast;

pub mod format;

use std::{sync::Arc, time::Duration};

pub use button::*;
pub use dialog::*;
pub use erased::*;
pub use fields::*;
pub use form::*;
pub use icon::*;
use leptos::prelude::*;
pub use loaded::*;
pub use menu::*;
pub use states::*;
pub use theme::*;
pub use toast::*;

use crate::browser;

/// What a button or a menu item does. Unlike a `Callback`, it outlives the view that made it.
pub type Handler = Arc<dyn Fn() + Send + Sync>;

/// What the parts share on every page.
#[derive(Clone, Copy)]
pub struct Ui {
    /// False while rendering on the server and while hydrating. What only the browser knows, such
    /// as the local time, waits for it.
    pub hydrated: RwSignal<bool>,
    pub title: RwSignal<String>,
    /// How many things wait for the person, which the title shows.
    pub waiting: RwSignal<u32>,
    /// Whether there is news, which the title shows if nothing waits.
    pub unread: RwSignal<bool>,
    pub toasts: Toasts,
    pub dialogs: Dialogs,
}

impl Ui {
    pub fn provide() -> Self {
        let ui = Self {
            hydrated: RwSignal::new(false),
            title: RwSignal::default(),
            waiting: RwSignal::new(0),
            unread: RwSignal::new(false),
            toasts: Toasts::default(),
            dialogs: Dialogs::default(),
        };
        provide_context(ui);
        browser::on_mount(move || {
            ui.hydrated.set(true);
            browser::listen(leptos::ev::click, copy_code_block);
        });
        ui
    }

    pub fn get() -> Self {
        expect_context()
    }

    pub fn document_title(self) -> String {
        let count = match self.waiting.get() {
            0 if self.unread.get() => "• ".to_owned(),
            0 => String::new(),
            count => format!("({count}) "),
        };
        match self.title.read().as_str() {
            "" => format!("{count}Ongoing"),
            title => format!("{count}{title} · Ongoing"),
        }
    }
}

pub fn set_title(title: &str) {
    Ui::get().title.set(title.to_owned());
}

/// A moment in the reader's time zone.
pub fn local_time(time: ongoing_types::Timestamp) -> AnyView {
    let hydrated = Ui::get().hydrated;
    let text = move || hydrated.get().then(|| format::local_time(time));
    view! { <time datetime=time.to_string()>{dynamic(text)}</time> }.into_any()
}

/// Counts down, and stands out in its last `urgent_seconds`. `then` says what happens at the end.
pub fn time_left(
    deadline: ongoing_types::Timestamp,
    urgent_seconds: u64,
    then: &'static str,
) -> AnyView {
    let seconds = RwSignal::new(None);
    browser::on_mount(move || {
        let tick = move || seconds.set(Some(deadline.since(browser::now()).as_secs()));
        tick();
        browser::every(Duration::from_secs(1), tick);
    });
    view! {
        <span
            class="time-left"
            class:urgent=move || seconds.get().is_some_and(|seconds| seconds <= urgent_seconds)
            role="timer"
            aria-live="off"
            title=then
        >
            {dynamic(move || seconds.get().map(|seconds| format::countdown(seconds) + " left"))}
        </span>
    }
    .into_any()
}
