//! The chat: the transcript, and below it the permission card and the composer.

use leptos::{prelude::*, task::spawn_local};
use ongoing_types::*;

use super::{OpenThread, actions, permission};
use crate::{
    api,
    commands::{Command, Commands},
    composer::{Choices, Composer, Draft, options},
    deferred, transcript,
    ui::*,
    workspace::Status,
};

pub fn view(open: OpenThread) -> AnyView {
    let draft = Draft::new(open.id().as_str());
    provide_context(draft);
    let is_blank = move || open.feed.is_empty() && open.outbox.is_empty();
    let tail = view! {
        <Show when=is_blank>
            {empty_state(Icon::CHAT, "No messages yet", "Tell the agent what to do, or look around in the tabs.", None)}
        </Show>
        {open.outbox.view(draft)}
        {activity(open)}
    };
    let dock = move || {
        if open.can_act.get() { untrack(|| controls(open, draft)) } else { read_only(open) }
    };
    view! {
        {transcript::view(open.feed, tail.into_any())}
        <div class="dock"><div class="column">{dynamic(dock)}</div></div>
    }
    .into_any()
}

/// What the agent is busy with. It keeps its height, so that the transcript does not twitch.
fn activity(open: OpenThread) -> AnyView {
    let text = Memo::new(move |_| {
        let thread = open.thread.read();
        let name = thread.agent.name();
        match Status::of(&thread, false) {
            Status::Starting if thread.busy => {
                Some(thread.state_reason.clone().unwrap_or_else(|| format!("Starting {name}…")))
            }
            Status::OutOfReach => thread.state_reason.clone(),
            Status::Working => {
                Some(open.feed.current_step().unwrap_or_else(|| format!("{name} is working…")))
            }
            Status::Background => Some(format!("{name} has tasks running in the background")),
            _ => None,
        }
    });
    view! {
        <div class="activity" role="status">
            {dynamic(move || text.get().map(|text| view! { <span class="pulse"></span> <span>{text}</span> }))}
        </div>
    }
    .into_any()
}

fn controls(open: OpenThread, draft: Draft) -> AnyView {
    let (commands, toasts, thread) = (Commands::get(), Ui::get().toasts, open.thread);
    let choices = Memo::new(move |_| {
        let Thread { agent, provider_id, model, effort, permission_mode, .. } = thread.get();
        Choices { agent, provider_id, model, effort, permission_mode }
    });
    let change = Callback::new(move |change| {
        actions::apply(open, toasts, api::change_thread(open.id(), change))
    });
    let placeholder = Signal::derive(move || {
        let verb = if thread.read().busy { "Add a message for" } else { "Reply to" };
        format!("{verb} {}", thread.read().agent.name())
    });
    // Typing wakes the sandbox, so that the message finds it ready. Once for each sleep.
    let woken_at = StoredValue::new(None);
    let typed = move || {
        let (state, revision) = thread.with_untracked(|it| (it.state, Some(it.revision)));
        if state == ThreadState::Idle && woken_at.get_value() != revision {
            woken_at.set_value(revision);
            let id = open.id();
            spawn_local(async { _ = api::resume_thread(id).await });
        }
    };
    let stop = move || {
        view! {
            <button
                type="button"
                class="round-button stop"
                aria-label="Stop"
                title="Stop"
                hidden=move || !thread.read().can_be_stopped()
                on:click=move |_| {
                    commands.run(Command::Stop);
                    draft.focus();
                }
            >
                {icon(Icon::STOP)}
            </button>
        }
    };
    let send = move |text| open.send_with(text, Some(draft.attachments));
    let history =
        move || open.feed.messages().into_iter().map(|(text, _)| text).collect::<Vec<_>>();
    view! {
        {open.when(|thread| thread.provider_id.is_subscription(), deferred::login_card)}
        {open.when(|thread| thread.hold.is_some_and(|hold| hold.until.is_some()), deferred::limit_card)}
        {permission::view(open, draft)}
        <Composer draft thread=open.id() placeholder send typed history actions=stop>
            {options(choices, change)}
        </Composer>
    }
    .into_any()
}

fn read_only(open: OpenThread) -> AnyView {
    let text = if open.thread.read().state == ThreadState::Ended {
        "This thread has ended. Its conversation and the project’s files stay."
    } else if open.is_mine() {
        "This thread’s project is now someone else’s personal one. You can still read it."
    } else {
        "This thread is someone else’s. You can read along, and only they can reply."
    };
    let action = view! { <a class="button small" href="/">"New thread"</a> };
    notice(Tone::Neutral, text.to_owned(), Some(action.into_any()))
}
