//! Apps in the chat: the two ends of a run, a token that the agent minted, and the terms of a
//! registration. Unlike the tab, this is part of the first download.

use leptos::prelude::*;
use ongoing_types::*;

use crate::{
    deferred,
    text::{markdown, reveal_hidden},
    thread::OpenThread,
    transcript::{disclosure, path_to},
    ui::*,
};

pub fn row(event: &Event) -> AnyView {
    match &event.body {
        EventBody::AppRun { app_name, trigger, trigger_name, instruction, .. } => {
            let href = path_to(&event.thread_id, event.seq.unwrap_or_default());
            let instruction = instruction.clone();
            let line = view! {
                {icon(Icon::APPS)}
                <strong class="truncate">{app_name.clone()}</strong>
                " "
                <span class="truncate">{cause(*trigger, trigger_name.as_deref())}</span>
            };
            view! {
                <div class="run">
                    {disclosure(line.into_any(), move || instruction_view(&instruction))}
                    <a href=href aria-label="Link to this run" title="Link to this run">
                        {local_time(event.ts)} {icon(Icon::LINK)}
                    </a>
                </div>
            }
            .into_any()
        }
        EventBody::AppRunResult { app_name, status, summary, url, .. } => {
            let link = url.clone().map(|url| outside_link("button quiet small", "Open", url));
            view! {
                <div class="run-result">
                    {status_badge(*status)}
                    <p><strong>{app_name.clone()}</strong> " " {summary.clone()}</p>
                    {link}
                </div>
            }
            .into_any()
        }
        EventBody::AppToken { app_id, token_id, trigger_name } => {
            let (open, hydrated) = (OpenThread::get(), Ui::get().hydrated);
            let ids = StoredValue::new((app_id.clone(), token_id.clone()));
            let action = move || {
                (hydrated.get() && open.is_mine() && open.can_act.get())
                    .then(|| untrack(|| deferred::reveal_token(open, ids)))
            };
            let text = format!("The agent made a token for the trigger “{trigger_name}”.");
            notice(Tone::Neutral, text, Some(dynamic(action)))
        }
        _ => ().into_any(),
    }
}

/// All that a person consents to.
pub fn terms(terms: &AppTerms) -> AnyView {
    let listed = |name, text: String| {
        fact(name, reveal_hidden(if text.is_empty() { "None" } else { &text }).into_any())
    };
    view! {
        <p>"Its runs will use tools without asking, on these terms:"</p>
        <dl class="app-facts">
            {listed("Triggers", terms.triggers.join("\n"))}
            {listed("Hosts", hosts_in_words(&terms.hosts))}
            {listed("Secrets", terms.secrets.join(", "))}
            {fact("Instruction", instruction_view(&terms.instruction))}
        </dl>
    }
    .into_any()
}

pub(super) fn fact(name: &'static str, value: AnyView) -> AnyView {
    view! { <div><dt>{name}</dt><dd>{value}</dd></div> }.into_any()
}

pub(super) fn hosts_in_words(hosts: &[String]) -> String {
    match hosts {
        [] => "Only those that the thread may reach".to_owned(),
        _ if hosts.iter().any(|host| host == "*") => "Every public host".to_owned(),
        _ => hosts.join(", "),
    }
}

pub(super) fn cause(trigger: TriggerType, name: Option<&str>) -> String {
    let kind = match trigger {
        TriggerType::Cron => "Scheduled run",
        TriggerType::Manual => "Manual run",
        TriggerType::Webhook => "Webhook",
        TriggerType::Upload => "Upload",
    };
    name.map_or(kind.to_owned(), |name| format!("{kind} “{name}”"))
}

pub(super) fn status_badge(status: RunStatus) -> AnyView {
    let (tone, text) = match status {
        RunStatus::Queued => (Tone::Neutral, "Queued"),
        RunStatus::Running => (Tone::Neutral, "Running"),
        RunStatus::Ok => (Tone::Good, "Succeeded"),
        RunStatus::Failed => (Tone::Danger, "Failed"),
        RunStatus::Timeout => (Tone::Danger, "Timed out"),
        RunStatus::Skipped => (Tone::Neutral, "Skipped"),
        RunStatus::Missed => (Tone::Warning, "Missed"),
    };
    badge(tone, text)
}

/// Not as Markdown, which could hide a part of it.
pub(super) fn instruction_view(text: &str) -> AnyView {
    view! { <div inner_html=markdown::code_block(&reveal_hidden(text), "instruction")></div> }
        .into_any()
}
