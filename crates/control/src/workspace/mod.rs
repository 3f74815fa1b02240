//! A thread's workspace, which only its runner can reach.

pub mod files;
pub mod git;

mod attachments;
mod runner;
mod sizes;
mod upload;

pub(crate) use attachments::Attached;
pub(crate) use runner::Runner;
pub(crate) use sizes::Gauge;

use ongoing_types::ThreadId;

use crate::{Caller, Control, Result, threads::ThreadRow};

/// A thread whose workspace the caller may read: any of their organization's.
async fn readable(control: &Control, caller: &Caller, id: &ThreadId) -> Result<ThreadRow> {
    ThreadRow::find(&mut *control.store.read().await?, caller, id).await
}

/// A thread whose workspace the caller may change.
pub(crate) async fn writable(control: &Control, caller: &Caller, id: &ThreadId) -> Result<ThreadRow> {
    let mut db = control.store.read().await?;
    let thread = ThreadRow::find(&mut db, caller, id).await?;
    thread.require_participant(&mut db, caller).await?;
    Ok(thread)
}
