//! The person's API keys.

use std::time::Duration;

use leptos::prelude::*;
use ongoing_types::*;

use super::{Section, entry, layout, list, reveal};
use crate::{api, browser, ui::*, workspace::page_with};

pub const SECTION: Section = Section {
    path: "/settings/api-keys",
    title: "API keys",
    icon: Icon::KEY,
    lead: "A key lets a script act as you through the API.",
};

#[component]
pub fn ApiKeysPage() -> AnyView {
    page_with(Signal::default(), |_| api::list_api_keys(), view)
}

fn view(page: Page<ApiKey>) -> AnyView {
    let (keys, dialogs) = (RwSignal::new(page.items), Ui::get().dialogs);
    let add = move || dialogs.open("New API key", move || form(keys));
    let entries = move || {
        let entries = keys.get().into_iter().map(|key| key_entry(keys, dialogs, key));
        let reference =
            view! { <a href="/api/docs" rel="external">"Read the API reference"</a> }.into_any();
        let advice = "Create one to start threads from scripts.";
        list(entries.collect(), || empty_state(Icon::KEY, "No keys yet", advice, Some(reference)))
    };
    layout(&SECTION, Some(button("primary", "New key", add)), entries.into_any())
}

fn key_entry(keys: RwSignal<Vec<ApiKey>>, dialogs: Dialogs, key: ApiKey) -> AnyView {
    let (id, title) = (key.id, format!("Revoke “{}”?", key.name));
    let revoke = move || {
        let (id, consequence) = (id.clone(), "Whatever uses this key stops working at once.");
        dialogs.confirm(
            Confirmation { title: title.clone(), consequence, verb: "Revoke" },
            move || {
                let id = id.clone();
                async move {
                    api::delete_api_key(id.clone()).await?;
                    keys.try_update(|keys| keys.retain(|key| key.id != id));
                    Ok(())
                }
            },
        );
    };
    let detail = view! {
        <span class="mono">{key.hint} "…"</span> " · Created " {local_time(key.created_at)}
        {key.last_used_at.map_or_else(|| " · Never used".into_any(), |time| (" · Last used ", local_time(time)).into_any())}
        {key.expires_at.map(|time| (" · Valid until ", local_time(time)))}
    };
    let hydrated = Ui::get().hydrated;
    let has_expired =
        move || hydrated.get() && key.expires_at.is_some_and(|it| it <= browser::now());
    let badges = (
        key.read_only.then(|| badge(Tone::Neutral, "Read-only")),
        dynamic(move || has_expired().then(|| badge(Tone::Warning, "Expired"))),
    );
    entry(
        &key.name,
        badges.into_any(),
        detail.into_any(),
        icon_button(Icon::TRASH, &format!("Revoke {}", key.name), revoke),
    )
}

fn form(keys: RwSignal<Vec<ApiKey>>) -> AnyView {
    let (dialogs, task) = (Ui::get().dialogs, Task::default());
    let submit = move |values: Values| {
        let lifetime = values.text("expiresAt").parse().ok().map(Duration::from_secs);
        let expires_at = lifetime.map(|lifetime| browser::now() + lifetime);
        let key =
            NewApiKey { name: values.text("name"), read_only: values.has("readOnly"), expires_at };
        task.run(api::create_api_key(key), move |mut key| {
            let secret = key.key.take().unwrap_or_default();
            keys.try_update(|keys| keys.push(key));
            dialogs
                .open("Your new key", move || reveal(&secret, "key", "Send it as a bearer token."));
        });
    };
    let lifetimes =
        [7, 30, 90, 365].map(|days| days * 86_400).map(|it| (it.to_string(), format::duration(it)));
    let lifetimes =
        [(String::new(), "Until it is revoked".to_owned())].into_iter().chain(lifetimes).collect();
    view! {
        <Form task submit label="Create key" cancellable=true>
            <Field label="Name" name="name" placeholder="What will use it" required=true />
            {select("Valid for", "expiresAt", lifetimes, "")}
            {checkbox("Read-only", "readOnly", "It can read threads, and change nothing.", false)}
        </Form>
    }
    .into_any()
}
