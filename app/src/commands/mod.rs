//! What can be done by keyboard or from the palette. A view offers a command while it is shown.

mod palette;
mod search;
mod table;

use std::sync::Arc;

use leptos::{ev, prelude::*};
pub use palette::{Palette, open_palette};
pub use search::search;
pub use table::Command;
use table::{TABLE, is_apple, key_label};
use wasm_bindgen::JsCast;

use crate::{
    browser,
    ui::{Handler, Ui, dynamic},
};

#[derive(Clone, Copy, Default)]
pub struct Commands {
    offers: StoredValue<Vec<Offer>>,
}

impl Commands {
    pub fn provide() -> Self {
        let (commands, dialogs) = (Self::default(), Ui::get().dialogs);
        provide_context(commands);
        commands.offer(Command::Palette, move || open_palette(dialogs, String::new()));
        commands.offer(Command::Help, move || dialogs.open("Keyboard shortcuts", help));
        browser::on_mount(move || {
            browser::listen(ev::keydown, move |event| {
                // A held key must not answer one permission request after another.
                let command =
                    Command::of(&event).filter(|_| !event.default_prevented() && !event.repeat());
                if command == Some(Command::Submit)
                    && let Some(form) = browser::closest(&event, "form")
                {
                    event.prevent_default();
                    _ = form.unchecked_into::<web_sys::HtmlFormElement>().request_submit();
                } else if !dialogs.is_open()
                    && let Some(run) = command.and_then(|command| commands.handler(command))
                {
                    event.prevent_default();
                    run();
                }
            });
        });
        commands
    }

    pub fn get() -> Self {
        expect_context()
    }

    /// Holds until the current view is gone.
    pub fn offer(self, command: Command, run: impl Fn() + Send + Sync + 'static) {
        self.offer_when(command, Signal::stored(true), Arc::new(run));
    }

    pub fn offer_when(self, command: Command, available: Signal<bool>, run: Handler) {
        self.offers
            .update_value(|offers| offers.push(Offer { command, available, run: run.clone() }));
        on_cleanup(move || {
            self.offers
                .try_update_value(|offers| offers.retain(|offer| !Arc::ptr_eq(&offer.run, &run)));
        });
    }

    pub fn run(self, command: Command) {
        if let Some(run) = self.handler(command) {
            run();
        }
    }

    /// None while nothing on the page offers the command.
    pub fn handler(self, command: Command) -> Option<Handler> {
        let offers = self.offers.read_value();
        let fits = |offer: &&Offer| offer.command == command && offer.available.get_untracked();
        offers.iter().rfind(fits).map(|offer| offer.run.clone())
    }
}

/// The command's shortcut, as key caps.
pub fn keys(command: Command) -> AnyView {
    let hydrated = Ui::get().hydrated;
    let caps = move || {
        let apple = hydrated.get() && is_apple();
        let keys = command.entry().keys.split_terminator('+');
        keys.map(|key| view! { <kbd>{key_label(key, apple)}</kbd> }).collect_view()
    };
    view! { <span class="keys">{dynamic(caps)}</span> }.into_any()
}

struct Offer {
    command: Command,
    available: Signal<bool>,
    run: Handler,
}

fn help() -> AnyView {
    let groups =
        TABLE.chunk_by(|a, b| a.group == b.group).filter(|group| !group[0].keys.is_empty());
    let group = |entries: &'static [table::Entry]| {
        let row = |entry: &table::Entry| {
            view! { <div><dt>{entry.label}</dt><dd>{keys(entry.command)}</dd></div> }
        };
        view! {
            <h3>{entries[0].group}</h3>
            <dl class="facts">{entries.iter().map(row).collect_view()}</dl>
        }
    };
    view! { <div class="shortcuts" tabindex="0">{groups.map(group).collect_view()}</div> }
        .into_any()
}
