//! The organization's webhook subscriptions. With `?id=`, the page shows one of them.

mod deliveries;
mod form;

use leptos::prelude::*;
use ongoing_types::*;

use super::{Section, entry, frame, layout, list};
use crate::{
    api,
    ui::*,
    workspace::{Workspace, page},
};

pub const SECTION: Section = Section {
    path: "/settings/webhooks",
    title: "Webhooks",
    icon: Icon::BOLT,
    lead: "Have your threads’ events sent to your own programs, signed.",
};

#[component]
pub fn WebhooksPage() -> AnyView {
    page(|| {
        if !Workspace::get().is_admin() {
            return layout(&SECTION, None, hint("Only an admin can manage webhooks."));
        }
        keyed(query_value(SECTION.path, "id").into(), |id| id.parse().map_or_else(|_| all(), one))
    })
}

fn all() -> AnyView {
    let (dialogs, changed) = (Ui::get().dialogs, Trigger::new());
    let add = move || dialogs.open("New webhook", move || form::view(None, changed));
    let load = move || {
        changed.track();
        api::list_webhooks()
    };
    let entries = loaded(load, |webhooks| {
        let advice = "Add one to hear when a thread settles, asks for a decision or runs an app.";
        let entries = webhooks.items.iter().map(webhook_entry).collect();
        list(entries, || empty_state(Icon::BOLT, "No webhooks yet", advice, None))
    });
    layout(&SECTION, Some(button("primary", "New webhook", add)), entries)
}

fn webhook_entry(webhook: &Webhook) -> AnyView {
    let (path, label) =
        (format!("{}?id={}", SECTION.path, webhook.id), format!("Open {}", webhook.url));
    let link = view! {
        <a class="icon-button whole-entry" href=path aria-label=label>{icon(Icon::CHEVRON_RIGHT)}</a>
    };
    entry(&webhook.url, state(webhook), summary(webhook).into_any(), link.into_any())
}

fn one(id: WebhookId) -> AnyView {
    set_title(SECTION.title);
    let (id, changed) = (StoredValue::new(id), Trigger::new());
    let load = move || {
        changed.track();
        api::get_webhook(id.get_value())
    };
    let content = (
        loaded(load, move |webhook| details(webhook, changed)),
        deliveries::view(id.get_value(), changed),
    );
    frame(&SECTION, content.into_any())
}

fn details(webhook: Webhook, changed: Trigger) -> AnyView {
    let (Ui { dialogs, toasts, .. }, workspace) = (Ui::get(), Workspace::get());
    let (id, paused) = (StoredValue::new(webhook.id.clone()), webhook.paused);
    let heading = view! {
        <h2 class="address">{webhook.url.clone()}</h2>
        <p class="muted">{summary(&webhook)} " " {paused.then(|| state(&webhook))}</p>
    };
    let edit = move || {
        let webhook = webhook.clone();
        dialogs.open("Change the webhook", move || form::view(Some(webhook.clone()), changed));
    };
    let toggle = move || {
        let change = WebhookChange { paused: Some(!paused), ..Default::default() };
        let call = api::change_webhook(id.get_value(), change);
        toasts.attempt(async move { call.await.map(|_| changed.notify()) });
    };
    let rotate = move || dialogs.open("Rotate the secret?", move || form::rotation(id.get_value()));
    let delete = move || {
        let (title, id) = ("Delete this webhook?".to_owned(), id.get_value());
        let consequence = "Its deliveries go with it, and pending ones are never sent.";
        dialogs.confirm(Confirmation { title, consequence, verb: "Delete" }, move || {
            let call = api::delete_webhook(id.clone());
            async move { call.await.map(|()| workspace.go(SECTION.path)) }
        });
    };

    let (testing, tested) = (Task::default(), RwSignal::new(None));
    let test = move || {
        tested.set(None);
        testing.run(api::test_webhook(id.get_value()), move |it| tested.set(Some(it.error)));
    };
    let test_result = move || match testing.error.get().map(|it| Some(it.message)).or(tested.get())
    {
        Some(Some(error)) => Some(notice(Tone::Danger, error, None)),
        Some(None) => Some(notice(Tone::Good, "The receiver accepted the test.".to_owned(), None)),
        None => testing.busy.get().then(loading),
    };
    view! {
        <div class="section-head"><div>{heading}</div></div>
        <div class="webhook-actions">
            {button("", "Send a test", test)}
            {button("", "Change", edit)}
            {button("", if paused { "Resume" } else { "Pause" }, toggle)}
            {button("", "Rotate secret", rotate)}
            {button("", "Delete", delete)}
        </div>
        {dynamic(test_result)}
    }
    .into_any()
}

fn state(webhook: &Webhook) -> AnyView {
    match &webhook.last_attempt {
        _ if webhook.paused => badge(Tone::Warning, "Paused"),
        Some(DeliveryAttempt { error: Some(_), .. }) => badge(Tone::Danger, "Failing"),
        Some(_) => badge(Tone::Good, "Working"),
        None => ().into_any(),
    }
}

fn summary(webhook: &Webhook) -> String {
    let kinds = match &webhook.kinds[..] {
        kinds if kinds.iter().any(|kind| kind == EVERY_KIND) => "Every event".to_owned(),
        kinds @ [_, _, _, _, ..] => format!("{} kinds of events", kinds.len()),
        kinds => kinds.join(", "),
    };
    format!("{kinds} · {}", if webhook.thread_id.is_some() { "One thread" } else { "All threads" })
}
