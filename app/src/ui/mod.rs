//! The design system: small parts that know nothing of threads. Their looks are in `style/`.

mod button;
mod dialog;
mod form;
mod icon;
mod menu;
mod states;
mod theme;
mod toast;

pub mod format;

use std::sync::Arc;

pub use button::*;
pub use dialog::*;
pub use form::*;
pub use icon::*;
use leptos::prelude::*;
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
    pub waiting: RwSignal<usize>,
    pub toasts: Toasts,
    pub dialogs: Dialogs,
}

impl Ui {
    pub fn provide() -> Self {
        let ui = Self {
            hydrated: RwSignal::new(false),
            title: RwSignal::default(),
            waiting: RwSignal::new(0),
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
    view! { <time datetime=time.to_string()>{text}</time> }.into_any()
}
