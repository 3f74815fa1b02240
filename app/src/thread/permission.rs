//! The card that asks whether the agent may do something.

use std::{sync::Arc, time::Duration};

use leptos::{ev::KeyboardEvent, html, prelude::*};
use ongoing_types::{Action, *};

use super::OpenThread;
use crate::{
    api, browser,
    commands::{Command, Commands, keys},
    composer::Draft,
    text::reveal_hidden,
    transcript::{action_detail, own_wording},
    ui::*,
};

const URGENT_SECONDS: u64 = 30;
/// A new card takes no answer for this long, so that a double click cannot allow two requests.
const GUARD: Duration = Duration::from_millis(400);

/// The thread that a request comes from.
pub struct Asking {
    pub thread_id: ThreadId,
    pub agent: Agent,
    pub ephemeral: bool,
}

/// The thread's oldest open request, docked at the composer.
pub(super) fn view(open: OpenThread, draft: Draft) -> AnyView {
    let behind = Signal::derive(move || open.permissions.read().len().saturating_sub(1));
    let docked = move |request: PermissionRequest| {
        let Thread { id: thread_id, agent, ephemeral, .. } = open.thread.get_untracked();
        let id = request.request_id.clone();
        let answered = move |()| open.permissions.write().retain(|it| it.request_id != id);
        let pressed = Callback::new(move |()| draft.focus());
        card(
            Asking { thread_id, agent, ephemeral },
            request,
            Some(behind),
            pressed,
            Callback::new(answered),
        )
    };
    view! {
        <div aria-live="polite">
            {each(move || open.permissions.read().first().cloned(), |request| request.request_id.clone(), docked)}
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

/// A docked card has a number of requests `behind` it, and takes the shortcuts while it is in view.
/// One among others takes them only while it has the focus.
pub fn card(
    asking: Asking,
    request: PermissionRequest,
    behind: Option<Signal<usize>>,
    pressed: Callback<()>,
    answered: Callback<()>,
) -> AnyView {
    let Asking { thread_id, agent, ephemeral } = asking;
    let (thread_id, agent) = (StoredValue::new(thread_id), agent.name());
    let element = NodeRef::<html::Fieldset>::new();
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
        let call = api::post_event(thread_id.get_value(), NewEvent::PermissionResponse(response));
        let call = async move {
            match call.await {
                Err(error) if error.code == ErrorCode::PermissionClosed => ui.toasts.report(&error),
                answer => _ = answer?,
            }
            Ok(())
        };
        pressed.run(());
        task.run(call, move |()| answered.run(()));
    };
    let allow_always = move |scope| answer(Behavior::Allow, Some(scope));
    let takes_keys = Signal::derive(move || {
        element.get().is_some_and(|card| match behind {
            Some(_) => browser::is_visible(&card),
            None => card.matches(":focus-within") == Ok(true),
        })
    });
    let offer = |command, run: Handler| commands.offer_when(command, takes_keys, run);
    offer(Command::Allow, Arc::new(move || answer(Behavior::Allow, None)));
    offer(Command::Deny, Arc::new(move || answer(Behavior::Deny, None)));
    if request.rule.is_some() {
        offer(Command::AllowAlways, Arc::new(move || allow_always(RuleScope::Thread)));
    }

    let always = request.rule.as_ref().map(describe_rule).map(|rule| {
        let scopes =
            RuleScope::ALL.iter().filter(|scope| **scope == RuleScope::Thread || !ephemeral);
        let buttons = scopes.map(|scope| {
            button("quiet small", &format!("In this {scope}"), move || allow_always(*scope))
        });
        view! {
            <div class="permission-rule" role="group" aria-label=format!("Always allow {rule}")>
                <span>{format!("Always allow {rule}")}</span>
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
        let behind = behind?.get();
        (behind > 0).then(|| badge(Tone::Neutral, &format!("{behind} more")))
    };
    view! {
        <fieldset
            class="permission"
            aria-label="Permission request"
            tabindex="-1"
            disabled=move || task.busy.get() || !armed.get()
            node_ref=element
        >
            <div class="permission-head">
                {icon(Icon::SHIELD)}
                <strong>{format!("{agent} wants to {}", intent(&request))}</strong>
                {dynamic(queue)}
                {time_left(request.expires_at, URGENT_SECONDS, "Without an answer by then, it is denied")}
            </div>
            <div class="permission-detail">{action_detail(&request.action, &request.input)}</div>
            {dynamic(move || task.error.get().map(|error| notice(Tone::Danger, error.message, None)))}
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
        Action::Register { app } => format!("register the app “{}”", app.name),
        Action::Other => match own_wording(&request.tool) {
            Some((_, [verb, _])) => verb.to_ascii_lowercase(),
            None => format!("use {}", request.tool),
        },
    }
}
