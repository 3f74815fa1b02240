//! Forking a thread, and handing its work to the other agent.

use leptos::prelude::*;
use ongoing_types::*;

use super::OpenThread;
use crate::{api, ui::*, workspace::thread_path};

/// The body of the dialog. Without a turn, the fork knows the whole conversation.
pub fn form(open: OpenThread, turn: StoredValue<Option<TurnId>>) -> AnyView {
    let (thread, task, dialogs) = (open.thread.get_untracked(), Task::default(), Ui::get().dialogs);
    // This may arrive after its dialog has opened.
    dialogs.focus();
    let sources = untrack(|| open.workspace.sources());
    let key = |agent: Agent, provider: &ProviderId| format!("{agent} {provider}");
    let options = sources.iter().map(|source| {
        (key(source.agent, &source.id), format!("{} · {}", source.agent.product(), source.name))
    });
    let choice = select(
        "Continue with",
        "providerId",
        options.collect(),
        &key(thread.agent, &thread.provider_id),
    );
    let submit = move |values: Values| {
        let chosen = values.text("providerId");
        let (agent, provider) = chosen.split_once(' ').unwrap_or_default();
        let fork = NewFork {
            turn_id: turn.get_value(),
            agent: agent.parse().ok(),
            provider_id: provider.parse().ok(),
            ..NewFork::default()
        };
        task.run(api::fork_thread(open.id(), fork), move |forked| {
            dialogs.close();
            enter(open, forked);
        });
    };
    let knows = if turn.read_value().is_some() { "up to the end of that turn" } else { "so far" };
    let files = match thread.ephemeral {
        true => "It starts with no files.",
        false => "It shares the project’s files, as they are now.",
    };
    view! {
        <Form task submit label="Fork" cancellable=true>
            <p class="muted">
                {format!("The new thread knows the conversation {knows}: whole with {}, or as a recap with the other agent. {files}", thread.agent.product())}
            </p>
            {choice}
        </Form>
    }
    .into_any()
}

/// One click that has the other agent carry the held work on, if the person has access to it.
pub fn hand_off(open: OpenThread) -> AnyView {
    let (task, toasts) = (Task::default(), Ui::get().toasts);
    dynamic(move || {
        let Thread { agent, provider_id, ephemeral, .. } = open.thread.get();
        let mut sources = open.workspace.sources();
        sources.retain(|source| source.agent != agent && source.is_ready);
        // The provider that is at its limit would refuse the other agent too.
        let other =
            sources.into_iter().find(|it| it.id != provider_id || it.id.is_subscription())?;
        let loss = if ephemeral { ", without the files" } else { "" };
        let label = format!("Continue in {}{loss}", other.agent.product());
        Some(button("primary small", &label, move || {
            let (agent, provider_id) = (Some(other.agent), Some(other.id.clone()));
            let fork = NewFork { agent, provider_id, take_over: true, ..NewFork::default() };
            // The card goes as the work is taken over, which may be before the answer comes.
            task.run_past_view(toasts, api::fork_thread(open.id(), fork), move |forked| {
                enter(open, forked)
            });
        }))
    })
}

fn enter(open: OpenThread, forked: Thread) {
    let path = thread_path(&forked.id);
    open.workspace.live.publish_thread(forked);
    open.workspace.go(&path);
}
