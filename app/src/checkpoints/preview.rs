//! Asks before a rewind, or the undoing of one, with a preview of what it will change.

use futures::FutureExt;
use leptos::prelude::*;
use ongoing_types::*;

use super::{file_list, files, names};
use crate::{api, git::changes::file_diff, thread::OpenThread, transcript::OpenTurn, ui::*};

pub fn rewind(turn: OpenTurn) -> AnyView {
    dialog(turn.open, Some(turn))
}

pub fn undo(open: OpenThread) -> AnyView {
    dialog(open, None)
}

/// Without a turn, it undoes the latest rewind.
fn dialog(open: OpenThread, turn: Option<OpenTurn>) -> AnyView {
    let outdated = Trigger::new();
    let is_busy = Memo::new(move |_| open.thread.read().busy);
    let load = move || {
        outdated.track();
        is_busy.track();
        let preview = match turn {
            Some(turn) => api::preview_rewind(open.id(), turn.id.get_value()).boxed_local(),
            None => api::preview_rewind_undo(open.id()).boxed_local(),
        };
        // Without a checkpoint, the conversation can still go back.
        preview.map(|preview| match preview {
            Err(error) if error.code != ErrorCode::NoCheckpoint => Err(error),
            preview => Ok(preview),
        })
    };
    let show = move |preview| form(open, turn, preview, outdated);
    view! { <div class="rewind">{loaded(load, show)}</div> }.into_any()
}

fn form(
    open: OpenThread,
    turn: Option<OpenTurn>,
    preview: Result<Rewind, ApiError>,
    outdated: Trigger,
) -> AnyView {
    let (task, dialogs, has_checkpoint) = (Task::default(), Ui::get().dialogs, preview.is_ok());
    let has_conflicts = preview.as_ref().is_ok_and(|preview| !preview.conflicts.is_empty());
    let submit = move |values: Values| {
        let (force, keep_files) = (values.has("force"), values.has("keepFiles") || !has_checkpoint);
        if has_conflicts && !force && !keep_files {
            let advice = "Choose whether to overwrite those changes or to keep the files.";
            return task.error.set(Some(ErrorCode::RewindConflict.because(advice).at("force")));
        }
        let call = match turn.map(|turn| turn.id.get_value()) {
            Some(turn_id) => {
                api::rewind_thread(open.id(), NewRewind { turn_id, force, keep_files })
                    .boxed_local()
            }
            None => api::undo_rewind(open.id(), UndoRewind { force, keep_files }).boxed_local(),
        };
        let call = call.inspect(move |answer| {
            if answer.as_ref().is_err_and(|error| error.code == ErrorCode::RewindConflict) {
                outdated.notify();
            }
        });
        task.run(call, move |Rewind { message, .. }| {
            dialogs.close();
            open.feed.jump_to_end();
            if let Some((draft, message)) = turn.and_then(|turn| turn.draft).zip(message) {
                draft.restore(&message);
                draft.focus();
            }
        });
    };
    let name = open.thread.read_untracked().agent.name();
    let content = match preview {
        Ok(preview) => consequences(name, turn.is_some(), preview),
        Err(error) => {
            let text = format!("{} Only the conversation can go back.", error.message);
            notice(Tone::Warning, text, None)
        }
    };
    let label = if turn.is_some() { "Rewind" } else { "Undo the rewind" };
    view! { <Form task submit label cancellable=true><div class="checkpoint">{content}</div></Form> }
        .into_any()
}

fn consequences(agent: &str, is_rewind: bool, preview: Rewind) -> AnyView {
    let Rewind { turn_ids, diff, conflicts, .. } = preview;
    let turns = format::count(turn_ids.len(), "turn");
    let conversation = match is_rewind {
        true => format!("{agent} forgets {turns}. You can undo this until your next message."),
        false => format!("{agent} remembers {turns} again."),
    };
    let changes = match diff.total_files {
        0 => "No file changes.".to_owned(),
        count => format!("It changes {}:", files(count)),
    };
    let warning = (!conflicts.is_empty()).then(|| {
        let text = format!("Another thread or a person may have changed {}.", names(&conflicts));
        let overwrite =
            checkbox("Overwrite their changes", "force", "Undoing brings them back.", false);
        (notice(Tone::Warning, text, None), overwrite)
    });
    let keep = (diff.total_files > 0 || warning.is_some()).then(|| {
        checkbox("Keep the files as they are", "keepFiles", "Only the conversation changes.", false)
    });
    view! { <p class="muted">{conversation} " " {changes}</p> {file_list(diff, file_diff)} {warning} {keep} }
        .into_any()
}
