//! The log of requests to models.

use leptos::prelude::*;
use ongoing_types::*;

use super::{heading, money};
use crate::{api, ui::*, workspace::thread_path};

const PAGE_ITEMS: u32 = 50;

pub fn view() -> AnyView {
    let (failed, refreshed) = (RwSignal::new(None), Trigger::new());
    let query = move |failed, cursor| ModelRequestQuery {
        failed,
        cursor,
        limit: Some(PAGE_ITEMS),
        ..Default::default()
    };
    let load = move || {
        refreshed.track();
        api::list_model_requests(query(failed.get(), None))
    };
    let show = move |first: Page<ModelRequest>| {
        if first.items.is_empty() {
            return empty_state(
                Icon::GAUGE,
                "No requests",
                "There were none of these in the last 30 days.",
                None,
            );
        }
        let (page, toasts) = (RwSignal::new(first), Ui::get().toasts);
        let more = move || {
            let cursor = page.read_untracked().next_cursor.clone();
            let call = api::list_model_requests(query(failed.get_untracked(), cursor.clone()));
            toasts.attempt(async move {
                let older = call.await?;
                page.try_update(|page| {
                    if page.next_cursor == cursor {
                        page.items.extend(older.items);
                        page.next_cursor = older.next_cursor;
                    }
                });
                Ok(())
            });
        };
        let more =
            move || page.read().next_cursor.is_some().then(|| button("", "Show older", more));
        view! {
            <ul class="list request-log">{each(move || page.get().items, |it| it.id.clone(), row)}</ul>
            {dynamic(more)}
        }
        .into_any()
    };
    view! {
        {heading("Requests", "The last 30 days, newest first. What was said is not kept.", None)}
        <div class="usage-filters">
            {segments("Show", failed, &[(None, "All"), (Some(true), "Failed")])}
            {icon_button(Icon::REFRESH, "Refresh", move || refreshed.notify())}
        </div>
        {loaded(load, show)}
    }
    .into_any()
}

fn row(request: ModelRequest) -> AnyView {
    let outcome = request.error.map(|code| format!("{} {}", request.status, cause(code)));
    let left = (request.status == 499).then(|| badge(Tone::Neutral, "Abandoned"));
    let findings = request
        .findings
        .iter()
        .map(|it| badge(Tone::Warning, &format!("{}: {}", it.name, it.action)));
    let badges = (
        outcome.map(|text| badge(Tone::Danger, &text)),
        left,
        request.fallback.then(|| badge(Tone::Neutral, "Fallback")),
        findings.collect_view(),
    );
    let source = match &request.thread_id {
        Some(id) => {
            let text = if request.app_id.is_some() { "App run" } else { "Thread" };
            view! { <a href=thread_path(id)>{text}</a> }.into_any()
        }
        None => "API key".into_any(),
    };
    let about = if request.estimated { "about " } else { "" };
    let [input, output] = [request.input_tokens, request.output_tokens].map(format::compact);
    let tokens = (request.input_tokens > 0).then(|| format!("{about}{input} in, {output} out"));
    let cost = request.cost_usd.filter(|_| tokens.is_some()).map(|usd| money(usd) + " · ");
    let latency = match request.latency_ms {
        millis @ ..1000 => format!("{millis} ms"),
        millis => format!("{}.{} s", millis / 1000, millis % 1000 / 100),
    };
    view! {
        <li>
            <div>
                <strong>{request.model.unwrap_or(request.path)}</strong> {badges}
                <small>{local_time(request.ts)} " · " {request.provider_name} " · " {source}</small>
            </div>
            <p>{tokens} <small>{cost} {latency}</small></p>
        </li>
    }
    .into_any()
}

fn cause(code: ErrorCode) -> String {
    match code {
        ErrorCode::ProviderFailed => "failed".to_owned(),
        code => code.as_str().trim_start_matches("provider_").replace('_', " "),
    }
}
