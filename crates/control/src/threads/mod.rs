//! Threads. An operation only changes rows; the thread's driver then makes the sandbox match them.

pub(crate) mod handover;
pub(crate) mod inbox;
pub(crate) mod spares;

mod create;
mod edit;
mod fork;
mod hold;
mod input;
mod lifecycle;
mod list;
mod neighbours;
mod outage;
mod row;
mod settings;
mod state;

use ongoing_types::{Project, StreamMessage, Thread, ThreadId};

pub use create::{create, warm_up};
pub(crate) use edit::Edit;
pub use fork::fork;
pub(crate) use hold::Setback;
pub use input::post;
pub use list::list;
pub(crate) use row::ThreadRow;
pub use settings::change;
pub(crate) use state::{Trigger, ended};

use crate::{
    Caller, Control, Result,
    decisions::{self, waiting},
    servers::Notice,
    store::{Sql, Tx},
    webhooks,
};

pub async fn get(control: &Control, caller: &Caller, id: &ThreadId) -> Result<Thread> {
    Ok(ThreadRow::find(&mut *control.store.read().await?, caller, id).await?.view())
}

pub async fn resume(control: &Control, caller: &Caller, id: &ThreadId) -> Result<Thread> {
    let mut edit = Edit::by_participant(control, caller, id).await?;
    edit.wake()?;
    edit.answer(caller, ThreadRow::view).await
}

pub async fn sleep(control: &Control, caller: &Caller, id: &ThreadId) -> Result<Thread> {
    let mut edit = Edit::by_participant_or_admin(control, caller, id).await?;
    edit.fall_asleep(None)?;
    edit.answer(caller, ThreadRow::view).await
}

pub async fn end(control: &Control, caller: &Caller, id: &ThreadId) -> Result<Thread> {
    let mut edit = Edit::by_participant_or_admin(control, caller, id).await?;
    edit.end(None).await?;
    edit.answer(caller, ThreadRow::view).await
}

pub async fn delete(control: &Control, caller: &Caller, id: &ThreadId) -> Result<()> {
    let edit = Edit::by_member(control, caller, id).await?;
    if edit.thread.owner_id != *caller.id() {
        caller.require_admin("delete another person's thread")?;
    }
    edit.discard().await
}

pub async fn mark_read(control: &Control, caller: &Caller, id: &ThreadId) -> Result<()> {
    let mut edit = Edit::by_member(control, caller, id).await?;
    edit.thread.unread &= edit.thread.owner_id != *caller.id();
    edit.answer(caller, |_| ()).await
}

/// Stops other members' threads in a project that has become personal.
pub(crate) async fn shut_out_others(
    control: &Control,
    mut tx: Tx,
    project: &Project,
) -> Result<Tx> {
    crate::accounts::access::changed(&mut tx);
    let others = sql!(
        "SELECT * FROM threads WHERE project_id = $1 AND owner_id <> $2",
        project.id,
        project.owner_id
    );
    put_to_rest(control, tx, others, "Its project is no longer the team's.").await
}

/// Stops these threads and their apps, and closes their decisions and holds, whose end would wake them.
async fn put_to_rest(control: &Control, mut tx: Tx, threads: Sql, reason: &str) -> Result<Tx> {
    let query = threads.push(
        " AND (state IN ('starting', 'live') OR awaits_region = 1 OR open_decisions > 0 OR hold <> 'null'
         OR (state <> 'ended' AND id IN (SELECT thread_id FROM apps)))",
    );
    for thread in query.all(&mut tx).await? {
        let mut edit = Edit::new(control, tx, thread);
        decisions::cancel_all(&mut edit).await?;
        edit.drop_held().await?;
        crate::apps::withdraw_all(&mut edit, reason).await?;
        edit.fall_asleep(Some(reason))?;
        (tx, _) = edit.finish().await?;
    }
    Ok(tx)
}

/// Deletes a thread's rows, and records that its sandbox and home volume are to go.
pub(crate) async fn erase(control: &Control, tx: &mut Tx, thread: &ThreadRow) -> Result<()> {
    webhooks::forget_thread(control, tx, thread).await?;
    spares::bequeath(tx, thread).await?;
    sql!("DELETE FROM threads WHERE id = $1", thread.id).run(tx).await?;
    sql!("INSERT INTO deleted_threads VALUES ($1, $2)", thread.id, thread.region_id)
        .run(tx)
        .await?;
    if !thread.spare {
        control.sweep_blobs_after(tx);
    }
    if thread.open_decisions + thread.open_permissions > 0 {
        let badges = waiting::badges_of(tx, &thread.owner_id).await?;
        control.announce(tx, &thread.org_id, StreamMessage::Badges { badges });
    }
    if !thread.spare {
        control.announce(
            tx,
            &thread.org_id,
            StreamMessage::ThreadDeleted { thread_id: thread.id.clone() },
        );
    }
    let (control, id) = (control.clone(), thread.id.clone());
    tx.notify(Notice::Erased(id.clone()));
    tx.notify_others(&Notice::Roused(id.clone()));
    tx.after_commit(move || control.rouse(&id));
    Ok(())
}
