//! A subscription's deliveries with their results, kept fresh while they are shown.

use std::time::Duration;

use leptos::prelude::*;
use ongoing_types::*;

use crate::{
    api, browser,
    settings::{entry, list},
    ui::*,
};

const REFRESH_EVERY: Duration = Duration::from_secs(3);

pub fn view(webhook: WebhookId, changed: Trigger) -> AnyView {
    let (webhook, tick) = (StoredValue::new(webhook), Trigger::new());
    let query = RwSignal::new(DeliveryQuery::default());
    browser::on_mount(move || browser::every(REFRESH_EVERY, move || tick.notify()));
    let load = move || {
        changed.track();
        tick.track();
        api::list_deliveries(webhook.get_value(), query.get())
    };
    let rows = loaded(load, move |Page { items, next_cursor }| {
        let go = move |label, cursor: Option<String>| {
            button("small", label, move || query.write().cursor = cursor.clone())
        };
        let rows = items.into_iter().map(|it| delivery_entry(webhook.get_value(), it, changed));
        view! {
            {list(rows.collect(), || hint("None in the last week."))}
            <div class="form-actions">
                {query.read_untracked().cursor.is_some().then(|| go("Newest", None))}
                {next_cursor.map(|cursor| go("Older", Some(cursor)))}
            </div>
        }
        .into_any()
    });
    let filter = move |event| {
        let status = event_target_value(&event).parse().ok();
        query.set(DeliveryQuery { status, ..Default::default() });
    };
    let option = |status: &DeliveryStatus| {
        view! { <option value=status.as_str()>{format::capitalized(status.as_str())}</option> }
    };
    view! {
        <div class="card deliveries">
            <div class="with-action">
                <h3>"Deliveries" <small>"One that fails is tried again for a day."</small></h3>
                <div class="field">
                    <select aria-label="Show" on:change=filter>
                        <option value="">"All"</option>
                        {DeliveryStatus::ALL.iter().map(option).collect_view()}
                    </select>
                </div>
            </div>
            {rows}
        </div>
    }
    .into_any()
}

fn delivery_entry(webhook: WebhookId, delivery: Delivery, changed: Trigger) -> AnyView {
    let Delivery { id, thread_id, seq, kind, status, attempts, next_attempt_at, created_at } =
        delivery;
    let toasts = Ui::get().toasts;
    let again = move || {
        let call = api::redeliver(webhook.clone(), id.clone());
        toasts.attempt(async move { call.await.map(|_| changed.notify()) });
    };
    let tone = match status {
        DeliveryStatus::Pending => Tone::Warning,
        DeliveryStatus::Delivered => Tone::Good,
        DeliveryStatus::Failed => Tone::Danger,
    };
    let result = attempts.last().map(|last| {
        let accepted = || format!("Accepted in {} ms", last.duration_ms);
        view! { <br /> {last.error.clone().unwrap_or_else(accepted)} }
    });
    let detail = view! {
        {local_time(created_at)} " · "
        <a href=format!("/threads/{thread_id}")>{format!("Event {seq}")}</a>
        {format!(" · {}", format::count(attempts.len(), "attempt"))}
        {next_attempt_at.map(|time| (" · Next at ", local_time(time)))}
        {result}
    };
    entry(
        &kind,
        badge(tone, &format::capitalized(status.as_str())),
        detail.into_any(),
        icon_button(Icon::REFRESH, &format!("Redeliver {kind}"), again),
    )
}
