//! The secrets that an app's manifest declares. Their values go in here, and never come out.

use leptos::prelude::*;
use ongoing_types::*;

use super::{Card, section};
use crate::{api, settings::entry, ui::*};

pub fn view(card: Card) -> AnyView {
    let secrets = Memo::new(move |_| card.app.get().secrets);
    dynamic(move || {
        let entries: Vec<_> = secrets.get().into_iter().map(|it| secret(card, it)).collect();
        let any = !entries.is_empty();
        any.then(|| section("Secrets", view! { <ul class="list">{entries}</ul> }.into_any()))
    })
}

fn secret(card: Card, AppSecret { key, set }: AppSecret) -> AnyView {
    let state = if set { badge(Tone::Good, "Set") } else { badge(Tone::Warning, "Not set") };
    let action = |symbol, verb: &str, press: fn(Card, &str)| {
        let (label, key) = (format!("{verb} {key}"), key.clone());
        move || {
            let key = key.clone();
            icon_button(symbol, &label, move || press(card, &key))
        }
    };
    let actions = (
        card.controls(action(Icon::PENCIL, "Set", ask)),
        set.then(|| card.brakes(action(Icon::TRASH, "Remove", remove))),
    );
    entry(&key, state, ().into_any(), actions.into_any())
}

fn ask(card: Card, key: &str) {
    let (dialogs, title) = (card.ui.dialogs, format!("Set {key}"));
    let target = (card.ids.get_value(), key.to_owned());
    dialogs.open(&title, move || {
        let (task, target) = (Task::default(), target.clone());
        let submit = move |values: Values| {
            let ((thread, app), key) = target.clone();
            let secret = NewSecret { value: values.exact("value") };
            task.run(api::set_app_secret(thread, app, key, secret), move |_| {
                card.changed.notify();
                dialogs.close();
            });
        };
        let about = "Stored encrypted, and never shown again. The agent can read it during this \
                     app’s runs, and could keep a copy.";
        view! {
            <Form task submit label="Save" cancellable=true>
                {text_area("Value", "value", "", Some(about))}
            </Form>
        }
        .into_any()
    });
}

fn remove(card: Card, key: &str) {
    let (key, consequence) = (key.to_owned(), "Runs that need it fail until it is set again.");
    let question = Confirmation { title: format!("Remove {key}?"), consequence, verb: "Remove" };
    card.confirm(question, move |thread, app| api::delete_app_secret(thread, app, key.clone()));
}
