//! What those who take part in a thread can do to it, offered as commands for the menu, the keys and the palette.

use std::sync::Arc;

use futures::FutureExt;
use leptos::prelude::*;
use ongoing_types::*;

use super::OpenThread;
use crate::{
    api,
    commands::{Command, Commands},
    deferred,
    ui::{Confirmation, Handler, Toasts, Ui},
};

pub fn offer(open: OpenThread) {
    let (commands, Ui { toasts, dialogs, .. }) = (Commands::get(), Ui::get());
    let (live, is_admin) = (open.workspace.live, open.workspace.is_admin());
    let offer = |command, applies: fn(&Thread) -> bool, run: Handler| {
        // An admin may stop anyone's thread.
        let as_admin = is_admin && matches!(command, Command::Sleep | Command::End);
        let available = Signal::derive(move || {
            (as_admin || open.can_act.get()) && applies(&open.thread.read())
        });
        commands.offer_when(command, available, run);
    };
    let question = move |verb, consequence| {
        let title = format!("{verb} “{}”?", open.thread.read_untracked().title);
        Confirmation { title, consequence, verb }
    };

    let stop = move || {
        let interrupt = api::post_event(open.id(), NewEvent::Interrupt(Some(Default::default())));
        toasts.attempt(interrupt.map(|answer| answer.map(drop)));
    };
    offer(Command::Stop, |thread| thread.can_be_stopped() || thread.hold.is_some(), Arc::new(stop));

    let wake = move || apply(open, toasts, api::resume_thread(open.id()));
    let is_down =
        |thread: &Thread| matches!(thread.state, ThreadState::Idle | ThreadState::SpawnFailed);
    offer(Command::Wake, is_down, Arc::new(wake));

    let sleep = move || {
        if !open.thread.read_untracked().busy {
            return apply(open, toasts, api::sleep_thread(open.id()));
        }
        let (id, consequence) =
            (open.id(), "The agent is working. Putting it to sleep stops what it is doing.");
        dialogs.confirm(question("Stop", consequence), move || {
            api::sleep_thread(id.clone())
                .map(move |answer| answer.map(|it| live.publish_thread(it)))
        });
    };
    let is_up = |thread: &Thread| matches!(thread.state, ThreadState::Starting | ThreadState::Live);
    offer(Command::Sleep, is_up, Arc::new(sleep));

    let configure =
        move || dialogs.open("Thread settings", move || deferred::thread_settings(open));
    offer(Command::ThreadSettings, |_| true, Arc::new(configure));

    commands.offer_when(
        Command::Fork,
        Signal::derive(move || open.may_fork()),
        Arc::new(move || open.fork(dialogs, None)),
    );

    let end = move || {
        let id = open.id();
        let consequence = "It will take no more messages and run no apps, for good. The conversation and the project’s files stay.";
        dialogs.confirm(question("End", consequence), move || {
            api::end_thread(id.clone()).map(move |answer| answer.map(|it| live.publish_thread(it)))
        });
    };
    offer(Command::End, |thread| thread.state != ThreadState::Ended, Arc::new(end));

    let delete = move || {
        let id = open.id();
        let consequence = "Its conversation, sandbox, apps and published pages will be gone for good. The project’s files stay.";
        dialogs.confirm(question("Delete", consequence), move || {
            let deleted = StreamMessage::ThreadDeleted { thread_id: id.clone() };
            api::delete_thread(id.clone())
                .map(move |answer| answer.map(|()| live.publish(&deleted)))
        });
    };
    commands.offer_when(
        Command::Delete,
        Signal::stored(is_admin || open.is_mine()),
        Arc::new(delete),
    );
}

/// Runs a call that answers with the thread, and shows the result or the failure.
pub fn apply(
    open: OpenThread,
    toasts: Toasts,
    call: impl Future<Output = Result<Thread, ApiError>> + 'static,
) {
    toasts.attempt(
        call.map(move |answer| answer.map(|thread| open.workspace.live.publish_thread(thread))),
    );
}
