//! What an app has published: its address, and the versions that can be restored.

use leptos::prelude::*;
use ongoing_types::*;

use super::Card;
use crate::{
    api,
    settings::{entry, list},
    transcript::disclosure,
    ui::*,
};

pub fn address(card: Card, app: &App) -> AnyView {
    let Some(url) = app.url.clone() else {
        return hint("None until the app publishes. Run it, or ask in the chat.");
    };
    let copied = url.clone();
    let unpublish = move || {
        let consequence = "Its page and all of its versions are removed. The app keeps running, \
                           and may publish again.";
        let title = format!("Unpublish “{}”?", card.name());
        card.confirm(Confirmation { title, consequence, verb: "Unpublish" }, api::unpublish_app);
    };
    view! {
        <p class="truncate mono" title=url.clone()>{url.clone()}</p>
        <div class="app-actions">
            {copy_button("Copy the address", move || copied.clone())}
            {outside_link("button quiet small", "Open", url.clone())}
            {card.brakes(move || button("quiet small", "Unpublish", unpublish))}
        </div>
    }
    .into_any()
}

pub fn versions(card: Card) -> AnyView {
    let show = move |page: Page<AppVersion>| {
        let entries = page.items.into_iter().map(|it| version(card, it)).collect();
        list(entries, || hint("None. Each publication adds one, and the last ten are kept."))
    };
    let details = move || loaded(move || card.load(api::list_app_versions), show);
    view! {
        <div hidden=move || card.app.read().url.is_none()>{disclosure("Versions".into_any(), details)}</div>
    }
    .into_any()
}

fn version(card: Card, version: AppVersion) -> AnyView {
    let AppVersion { id, number, current, files, bytes, created_at } = version;
    let size = format!(" · {}, {}", format::count(files.len(), "file"), format::bytes(bytes));
    let detail = view! { {local_time(created_at)} <span title=files.join("\n")>{size}</span> };
    let restore = move || {
        let id = id.clone();
        button("quiet small", "Restore", move || {
            card.change(|thread, app| api::restore_app_version(thread, app, id.clone()));
        })
    };
    entry(
        &format!("Version {number}"),
        current.then(|| badge(Tone::Good, "Current")).into_any(),
        detail.into_any(),
        (!current).then(|| card.controls(restore)).into_any(),
    )
}
