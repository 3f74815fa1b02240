//! The dialogs that make or change a subscription, and show its secret.

use leptos::prelude::*;
use ongoing_types::*;

use crate::{api, settings::reveal, ui::*};

const USUAL_KINDS: [&str; 3] = ["decision.requested", "permission_request", "thread.settled"];

pub fn view(existing: Option<Webhook>, changed: Trigger) -> AnyView {
    let is_new = existing.is_none();
    let load = move || async move {
        let kinds = api::list_event_kinds().await?.items;
        let threads = match is_new {
            true => Some(api::list_threads(ThreadQuery::default()).await?.items),
            false => None,
        };
        let choice = |thread: Thread| (thread.id.to_string(), thread.title);
        Ok((kinds, threads.map(|threads| threads.into_iter().map(choice).collect())))
    };
    loaded(load, move |(kinds, threads)| fields(existing.clone(), kinds, threads, changed))
}

pub fn rotation(id: WebhookId) -> AnyView {
    let (dialogs, task) = (Ui::get().dialogs, Task::default());
    let submit = move |_| {
        task.run(api::rotate_webhook_secret(id.clone()), move |it| show_secret(dialogs, it))
    };
    view! {
        <Form task submit label="Rotate" cancellable=true>
            <p class="muted">"For a day, deliveries are signed with both the old and the new secret."</p>
        </Form>
    }
    .into_any()
}

/// `threads` are ids with their titles, for a new subscription.
fn fields(
    existing: Option<Webhook>,
    kinds: Vec<EventKind>,
    threads: Option<Vec<(String, String)>>,
    changed: Trigger,
) -> AnyView {
    let (dialogs, task) = (Ui::get().dialogs, Task::default());
    let (id, url, chosen) = match existing {
        Some(webhook) => (Some(webhook.id), webhook.url, webhook.kinds),
        None => (None, String::new(), USUAL_KINDS.map(str::to_owned).into()),
    };
    let label = if id.is_some() { "Save" } else { "Create webhook" };
    let submit = move |values: Values| {
        let (url, kinds) = (values.text("url"), values.all("kinds"));
        if let Some(id) = id.clone() {
            let change = WebhookChange { url: Some(url), kinds: Some(kinds), paused: None };
            return task.run(api::change_webhook(id, change), move |_| {
                changed.notify();
                dialogs.close();
            });
        }
        let thread_id = values.text("threadId").parse().ok();
        task.run(api::create_webhook(NewWebhook { url, kinds, thread_id }), move |webhook| {
            changed.notify();
            show_secret(dialogs, webhook);
        });
    };
    let all_threads = (String::new(), "All of the organization’s".to_owned());
    let threads = threads.map(|threads| [all_threads].into_iter().chain(threads).collect());
    let boxes = [EVERY_KIND.to_owned()].into_iter().chain(kinds.into_iter().map(|it| it.kind));
    let boxes = boxes.map(move |kind| {
        let name = if kind == EVERY_KIND { "Every kind".to_owned() } else { kind.clone() };
        let checked = chosen.contains(&kind);
        view! {
            <label class="checkbox"><input type="checkbox" name="kinds" value=kind checked=checked /> {name}</label>
        }
    });
    view! {
        <Form task submit label cancellable=true>
            <Field label="URL" name="url" kind="url" value=url placeholder="https://example.com/hooks/ongoing" required=true />
            {threads.map(|threads| select("Threads", "threadId", threads, ""))}
            <fieldset class="field event-kinds"><legend>"Events"</legend> {boxes.collect_view()}</fieldset>
        </Form>
    }
    .into_any()
}

fn show_secret(dialogs: Dialogs, webhook: Webhook) {
    let secret = webhook.secret.unwrap_or_default();
    let advice = "Any Standard Webhooks library verifies deliveries with it.";
    dialogs.open("The signing secret", move || reveal(&secret, "secret", advice));
}
