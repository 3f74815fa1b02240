//! The card that asks whether the agent may do something. It shows the oldest open request.

use std::{sync::Arc, time::Duration};

use leptos::{ev::KeyboardEvent, html, prelude::*};
use ongoing_types::{Action, *};

use super::OpenThread;
use crate::{
    api, browser,
    commands::{Command, Commands, keys},
    composer::Draft,
    text::reveal_hidden,
    transcript::action_detail,
    ui::*,
};

const URGENT_SECONDS: u64 = 30;
/// A new card takes no answer for this long, so that a double click cannot allow two requests.
const GUARD: Duration = Duration::from_millis(400);

pub fn view(open: OpenThread, draft: Draft) -> AnyView {
    view! {
        <div aria-live="polite">
            <For
                each=move || open.permissions.read().first().cloned()
                key=|request| request.request_id.clone()
                children=move |request| card(open, draft, request)
            />
        </div>
    }
    .into_any()
}

pub fn describe_rule(rule: &PermissionRule) -> String {
    match rule {
        PermissionRule::Command { prefix } => {
            format!("commands that start with “{}”", reveal_hidden(prefix))
        }
        PermissionRule::Edits => "edits of files in the workspace".to_owned(),
        PermissionRule::Tool { tool } => format!("every use of {tool}"),
    }
}

fn card(open: OpenThread, draft: Draft, request: PermissionRequest) -> AnyView {
    let (commands, ui, task) = (Commands::get(), Ui::get(), Task::default());
    let reason = NodeRef::<html::Input>::new();
    let id = StoredValue::new(request.request_id.clone());
    let armed = RwSignal::new(false);
    browser::on_mount(move || set_timeout(move || _ = armed.try_set(true), GUARD));
    let answer = move |behavior, remember| {
        if !armed.get_untracked() {
            return;
        }
        let reason = reason.get_untracked().map(|field| field.value().trim().to_owned());
        let reason = reason.filter(|text| behavior == Behavior::Deny && !text.is_empty());
        let response =
            PermissionResponse { request_id: id.get_value(), behavior, remember, reason };
        let call = api::post_event(open.id(), NewEvent::PermissionResponse(response));
        let call = async move {
            match call.await {
                Err(error) if error.code == ErrorCode::PermissionClosed => ui.toasts.report(&error),
                answer => _ = answer?,
            }
            Ok(())
        };
        task.run(call, move |()| {
            open.permissions.write().retain(|request| request.request_id != *id.read_value());
        });
        draft.focus();
    };
    let allow_always = move |scope| answer(Behavior::Allow, Some(scope));
    commands.offer(Command::Allow, move || answer(Behavior::Allow, None));
    commands.offer(Command::Deny, move || answer(Behavior::Deny, None));
    let has_rule = Signal::stored(request.rule.is_some());
    commands.offer_when(
        Command::AllowAlways,
        has_rule,
        Arc::new(move || allow_always(RuleScope::Thread)),
    );

    let (agent, ephemeral) = open.thread.with_untracked(|it| (it.agent.name(), it.ephemeral));
    let always = request.rule.as_ref().map(describe_rule).map(|rule| {
        let scopes =
            RuleScope::ALL.iter().filter(|scope| **scope == RuleScope::Thread || !ephemeral);
        let buttons = scopes.map(|scope| {
            button("quiet small", &format!("In this {scope}"), move || allow_always(*scope))
        });
        view! {
            <div class="permission-rule" role="group" aria-labelledby="permission-rule">
                <span id="permission-rule">{format!("Always allow {rule}")}</span>
                <div>{buttons.collect_view()}</div>
            </div>
        }
    });
    let deny_on_enter = move |event: KeyboardEvent| {
        if Command::of(&event) == Some(Command::Send) {
            answer(Behavior::Deny, None);
        }
    };
    let queue = move || {
        let behind = open.permissions.read().len().saturating_sub(1);
        (behind > 0).then(|| badge(Tone::Neutral, &format!("{behind} more")))
    };
    view! {
        <fieldset class="permission" aria-label="Permission request" disabled=move || task.busy.get() || !armed.get()>
            <div class="permission-head">
                {icon(Icon::SHIELD)}
                <strong>{format!("{agent} wants to {}", intent(&request))}</strong>
                {queue}
                {time_left(request.expires_at)}
            </div>
            <div class="permission-detail">{action_detail(&request.action, &request.input)}</div>
            {move || task.error.get().map(|error| notice(Tone::Danger, error.message, None))}
            <div class="permission-actions">
                <input
                    aria-label="Reason for denying"
                    placeholder="Reason, if you deny"
                    autocomplete="off"
                    maxlength=limits::REASON_CHARS
                    node_ref=reason
                    on:keydown=deny_on_enter
                />
                {button("", "Deny", move || answer(Behavior::Deny, None))}
                <button type="button" class="button primary" on:click=move |_| answer(Behavior::Allow, None)>
                    "Allow" <span class="wide-only" aria-hidden="true">{keys(Command::Allow)}</span>
                </button>
            </div>
            {always}
        </fieldset>
    }
    .into_any()
}

fn intent(request: &PermissionRequest) -> String {
    match &request.action {
        Action::Command { .. } => "run a command".to_owned(),
        Action::Edit { files } => format!("edit {}", format::count(files.len(), "file")),
        Action::Read { .. } => "read a file".to_owned(),
        Action::Search { .. } => "search".to_owned(),
        Action::Fetch { .. } => "fetch a page".to_owned(),
        Action::Delegate { .. } => "start a sub-agent".to_owned(),
        Action::Other => format!("use {}", request.tool),
    }
}

fn time_left(deadline: Timestamp) -> AnyView {
    let seconds = RwSignal::new(None);
    browser::on_mount(move || {
        let tick = move || seconds.set(Some(deadline.since(browser::now()).as_secs()));
        tick();
        browser::every(Duration::from_secs(1), tick);
    });
    view! {
        <span
            class="time-left"
            class:urgent=move || seconds.get().is_some_and(|seconds| seconds <= URGENT_SECONDS)
            role="timer"
            aria-live="off"
            title="Without an answer by then, it is denied"
        >
            {move || seconds.get().map(|seconds| format::countdown(seconds) + " left")}
        </span>
    }
    .into_any()
}
