//! Carries out a rewind. It is stored before the first file changes, and the runner's part is safe
//! to repeat, so a rewind that a crash cuts short is finished afterwards.

use std::time::Duration;

use ongoing_link::checkpoints::{CALL_PATH, CheckpointCall};
use ongoing_types::*;
use serde::{Deserialize, Serialize};

use super::{
    recording::mark_neighbours,
    rewind::require_rest,
    step::Step,
    timeline::{Place, Undoable},
};
use crate::{
    Caller, Control, Error, Result, decisions, fields,
    servers::claims::{A_MOMENT, Claim},
    threads::{Edit, ThreadRow},
    workspace::Runner,
};

const RETRY_AFTER: Duration = Duration::from_secs(5);
const MAX_FAILURES: u32 = 3;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Goal {
    pub purpose: Purpose,
    pub turn_ids: Vec<TurnId>,
    pub place: Place,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Purpose {
    Rewind { turn_id: TurnId, since: Timestamp },
    Undo,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Pending {
    pub retry_at: Timestamp,
    failures: u32,
    actor: Actor,
    goal: Goal,
    step: Step,
}

/// `planned_on` is the row from which the goal and the step were worked out.
pub(super) async fn carry_out(
    control: &Control,
    caller: &Caller,
    planned_on: &ThreadRow,
    goal: Goal,
    step: Step,
    rewind: Rewind,
) -> Result<Rewind> {
    let claim = claim(control, &planned_on.id, A_MOMENT).await?;
    let mut edit = Edit::by_participant(control, caller, &planned_on.id).await?;
    require_rest(&edit.thread)?;
    let progress = |thread: &ThreadRow| (thread.active_at, thread.rewinds);
    if claim.is_none() || progress(&edit.thread) != progress(planned_on) {
        let message = "The thread has moved on meanwhile. Look at it, and try again.";
        return Err(ErrorCode::Conflict.because(message).into());
    }
    let retry_at = edit.now + RETRY_AFTER;
    let pending = Pending { retry_at, failures: 0, actor: caller.actor(), goal, step };
    if pending.step.snapshots()?.is_none() {
        conclude(&mut edit, pending, &[]).await?;
        return edit.answer(caller, |_| rewind).await;
    }
    edit.thread.timeline.0.pending = Some(pending);
    mark_neighbours(&mut edit.tx, &edit.thread).await?;
    let (edit, skipped) = restore(control, &edit.commit().await?).await?;
    edit.answer(caller, |_| Rewind { skipped, ..rewind }).await
}

/// For a rewind that is still pending when its time is up.
pub fn try_again(edit: &mut Edit<'_>) {
    let Some(pending) = &mut edit.thread.timeline.0.pending else { return };
    pending.retry_at = edit.now + RETRY_AFTER;
    let (control, id) = (edit.control.clone(), edit.thread.id.clone());
    // A failure has been counted, and the deadline comes again.
    edit.control.spawn(async move { _ = finish(&control, &id).await });
}

async fn finish(control: &Control, id: &ThreadId) -> Result<()> {
    let Some(_claim) = claim(control, id, Duration::ZERO).await? else { return Ok(()) };
    // Whoever had the claim may have finished it.
    let thread = ThreadRow::load(&mut *control.store.read().await?, id).await?;
    let Some(thread) = thread else { return Ok(()) };
    restore(control, &thread).await?.0.commit().await.map(drop)
}

/// Restores the files, and returns the concluding change with the paths that were left.
async fn restore<'a>(control: &'a Control, thread: &ThreadRow) -> Result<(Edit<'a>, Vec<String>)> {
    let gone = || ApiError::not_found("thread");
    let pending = thread.timeline.0.pending.as_ref().ok_or_else(gone)?;
    let (from, to) = pending.step.snapshots()?.ok_or_else(gone)?;
    let restored = async {
        let runner = Runner::of(control, thread).await?;
        let left =
            runner.json::<Vec<String>>(CALL_PATH, &CheckpointCall::Restore { from, to }).await;
        runner.note_change();
        left
    };
    let outcome = restored.await;

    let mut edit = Edit::by_platform(control, &thread.id).await?.ok_or_else(gone)?;
    let pending = edit.thread.timeline.0.pending.take().ok_or_else(gone)?;
    mark_neighbours(&mut edit.tx, &edit.thread).await?;
    edit.rouse = true;
    match outcome {
        Ok(skipped) => conclude(&mut edit, pending, &skipped).await.map(|()| (edit, skipped)),
        Err(error) => Err(count_failure(edit, pending, &error).await?.into()),
    }
}

/// Returns what to tell whoever waits.
async fn count_failure(mut edit: Edit<'_>, pending: Pending, error: &Error) -> Result<ApiError> {
    let failures = pending.failures + 1;
    if failures < MAX_FAILURES {
        edit.thread.timeline.0.pending = Some(Pending { failures, ..pending });
    } else {
        let message = format!(
            "The rewind could not be finished: some files may be back, and the conversation is not. \
             Rewind again to complete it. {error}"
        );
        edit.log(Actor::Platform, EventBody::Error { message });
    }
    edit.commit().await?;
    Ok(ErrorCode::Unavailable.because(
        "The rewind was interrupted. It is finished in a moment, and the thread's log will say so.",
    ))
}

async fn conclude(edit: &mut Edit<'_>, pending: Pending, skipped: &[String]) -> Result<()> {
    let Pending { actor, goal: Goal { purpose, turn_ids, place }, mut step, .. } = pending;
    let changed_files = step.changed_files;
    let thread = &mut edit.thread;
    let left = Place {
        conversation: std::mem::replace(&mut thread.conversation, place.conversation),
        branch_point: std::mem::replace(&mut thread.branch_point, place.branch_point),
        undone: std::mem::replace(&mut thread.timeline.0.undone, place.undone),
    };
    thread.rewinds += 1;
    (thread.active_at, thread.quiet_since) = (edit.now, edit.now);
    step.seq = thread.last_seq + 1;
    step.insert(&mut edit.tx, &thread.id).await?;
    edit.rouse = true;

    match purpose {
        Purpose::Rewind { turn_id, since } => {
            thread.timeline.0.undoable.push(Undoable { step, turn_ids: turn_ids.clone(), left });
            // The chat's next message would tell of runs that no longer count.
            _ = thread.runs.0.take_news();
            edit.log(
                actor,
                EventBody::Rewound { turn_id, undone_turn_ids: turn_ids, changed_files },
            );
            // Their answers, or their defaults, would set off work that nobody wants any more.
            decisions::cancel_since(edit, Some(since)).await?;
        }
        Purpose::Undo => {
            thread.timeline.0.undoable.pop();
            edit.log(actor, EventBody::RewindUndone { turn_ids, changed_files });
        }
    }
    if !skipped.is_empty() {
        edit.notice(format!(
            "These files were left as they are, because they changed at the last moment or cannot \
             be written: {}",
            fields::shorten(&edit.scrubber.text(&skipped.join(", ")), 1_000)
        ));
    }
    Ok(())
}

/// Keeps a deadline from starting a second attempt beside one that merely takes long.
async fn claim(control: &Control, thread: &ThreadId, patience: Duration) -> Result<Option<Claim>> {
    control.claim(format!("rewind {thread}"), patience).await
}
