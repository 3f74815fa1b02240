//! Spares: a sandbox started ahead of the thread that will use it. Mounts are fixed when a container
//! is made, so a spare is an unlisted thread in one project. A user has at most one, and it goes when
//! it has been idle for as long as a thread may be.
//!
//! A spare that has ended is an heir: it stands in for a deleted thread until what that thread's apps
//! had accepted is in the project's workspace.

use std::time::Duration;

use ongoing_types::{ProjectId, ThreadState, UserId};

use super::{Edit, ThreadRow, erase};
use crate::{
    Control, Result,
    accounts::users,
    apps::intake::parcels,
    logins,
    store::{Connection, Json, Tx},
    tokens::new_id,
};

/// Starting the next spare waits this long, so as not to slow the first message down.
const REPLENISH_DELAY: Duration = Duration::from_millis(500);

/// Opens `blank` for editing, with the sandbox of its owner's spare if that fits.
pub(super) async fn take(control: &Control, blank: ThreadRow) -> Result<Edit<'_>> {
    let mut tx = control.store.write().await?;
    tx.spare_memos();
    logins::check_place(&mut tx, &blank, "projectId").await?;
    let thread = match of(&mut tx, &blank.owner_id).await? {
        Some(spare)
            if (&spare.project_id, &spare.region_id) == (&blank.project_id, &blank.region_id)
                && spare.subscription() == blank.subscription() =>
        {
            ThreadRow {
                state: if spare.agent == blank.agent { spare.state } else { ThreadState::Starting },
                id: spare.id,
                lease_epoch: spare.lease_epoch,
                runner_boot: spare.runner_boot,
                last_report: spare.last_report,
                ..blank
            }
        }
        unfit => {
            if let Some(unfit) = unfit {
                erase(control, &mut tx, &unfit).await?;
            }
            blank.save().run(&mut tx).await?;
            blank
        }
    };
    let mut edit = Edit::new(control, tx, thread);
    edit.rouse = true;
    Ok(edit)
}

/// Once `tx` commits, starts a spare like `blank`, unless its owner has one by then.
pub(super) fn replenish(control: &Control, tx: &mut Tx, blank: ThreadRow) {
    let control = control.clone();
    // If it fails, the next thread merely starts a little later.
    tx.after_commit(move || {
        control.clone().spawn(async move { drop(start_next(&control, blank).await) })
    });
}

pub async fn discard_in(control: &Control, tx: &mut Tx, project: &ProjectId) -> Result<()> {
    for spare in
        sql!("SELECT * FROM threads WHERE project_id = $1 AND spare = 1", project).all(tx).await?
    {
        erase(control, tx, &spare).await?;
    }
    Ok(())
}

/// Gives the parcels of a thread that is being deleted to an heir, if it has any.
pub(super) async fn bequeath(tx: &mut Tx, thread: &ThreadRow) -> Result<()> {
    if !parcels::any_for(tx, &thread.id).await? {
        return Ok(());
    }
    let heir = ThreadRow {
        id: new_id(),
        spare: true,
        state: ThreadState::Ended,
        title: String::new(),
        awaits_region: false,
        turn_id: None,
        background: false,
        hold: Json(None),
        runs: Json::default(),
        timeline: Json::default(),
        waiting_messages: 0,
        open_permissions: 0,
        open_decisions: 0,
        ..thread.clone()
    };
    heir.save().run(tx).await?;
    let moved = sql!("UPDATE parcels SET thread_id = $2 WHERE thread_id = $1", thread.id, heir.id);
    moved.run(tx).await.map(drop)
}

async fn start_next(control: &Control, blank: ThreadRow) -> Result<()> {
    tokio::time::sleep(REPLENISH_DELAY).await;
    let mut tx = control.store.write().await?;
    tx.spare_memos();
    if of(&mut tx, &blank.owner_id).await?.is_some() {
        return Ok(());
    }
    users::require_present(&mut tx, &blank.owner_id).await?;
    logins::check_place(&mut tx, &blank, "projectId").await?;
    // Its CLI waits for an intent, since it reads the workspace's instructions as it starts.
    let mut edit = Edit::new(control, tx, ThreadRow { id: new_id(), wants_agent: false, ..blank });
    edit.rouse = true;
    edit.commit().await.map(drop)
}

async fn of(db: &mut Connection, owner: &UserId) -> Result<Option<ThreadRow>> {
    let query = "SELECT * FROM threads WHERE owner_id = $1 AND spare = 1 AND state <> 'ended'";
    sql!(query, owner).optional(db).await
}
