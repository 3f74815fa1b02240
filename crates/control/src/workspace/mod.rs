//! A thread's workspace, which only its runner can reach.

mod runner;

pub(crate) use runner::Runner;

use ongoing_types::ThreadId;

use crate::{Caller, Control, Result, threads::ThreadRow};

/// A thread whose workspace the caller may read: any of their organization's.
async fn readable(control: &Control, caller: &Caller, id: &ThreadId) -> Result<ThreadRow> {
    ThreadRow::find(&mut *control.store.read().await?, caller, id).await
}

/// A thread whose workspace the caller may change.
async fn writable(control: &Control, caller: &Caller, id: &ThreadId) -> Result<ThreadRow> {
    let mut db = control.store.read().await?;
    let thread = ThreadRow::find(&mut db, caller, id).await?;
    thread.require_participant(&mut db, caller).await?;
    Ok(thread)
}
