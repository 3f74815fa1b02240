//! A thread's workspace, which only its runner can reach.

pub mod files;
pub mod git;

mod attachments;
mod presence;
mod runner;
mod sizes;
mod upload;

pub(crate) use attachments::Attached;
pub(crate) use presence::Presence;
pub(crate) use runner::Runner;
pub(crate) use sizes::Gauge;

use ongoing_types::{ErrorCode, ThreadId, ThreadState};

use crate::{Caller, Control, Result, checkpoints::recording::note_outsider, threads::ThreadRow};

/// A thread whose workspace the caller may read: any of their organization's. Reading wakes an
/// ephemeral thread, which is only for those who may act in it.
pub(crate) async fn readable(
    control: &Control,
    caller: &Caller,
    id: &ThreadId,
) -> Result<ThreadRow> {
    let mut db = control.store.read().await?;
    let thread = ThreadRow::find(&mut db, caller, id).await?;
    let would_wake = thread.project_id.is_none()
        && thread.state != ThreadState::Ended
        && (!thread.is_awake() || thread.sleep_after_seq.is_some());
    if would_wake && (caller.read_only || thread.owner_id != *caller.id()) {
        let message = "This ephemeral thread is asleep, so it has no files. Only its owner can \
                       wake it, and not with a read-only key.";
        return Err(ErrorCode::Forbidden.because(message).into());
    }
    Ok(thread)
}

/// A thread whose workspace the caller may change, and is about to.
pub(crate) async fn writable(
    control: &Control,
    caller: &Caller,
    id: &ThreadId,
) -> Result<ThreadRow> {
    let thread = participants_thread(control, caller, id).await?;
    note_outsider(control, &thread).await?;
    Ok(thread)
}

/// A thread that the caller may act in.
pub(crate) async fn participants_thread(
    control: &Control,
    caller: &Caller,
    id: &ThreadId,
) -> Result<ThreadRow> {
    ThreadRow::find_to_act(&mut *control.store.read().await?, caller, id).await
}
