//! Which server drives a thread: the one that first needs its sandbox, unless another has far less
//! to do. It keeps the thread until the sandbox goes, or until it stops or dies itself.

use std::time::Duration;

use ongoing_types::{ThreadId, Timestamp};

use crate::{
    Control, Result,
    servers::{Lease, Member, Notice},
    store::Sql,
    upkeep::ids,
};

const RETRY_AFTER: Duration = Duration::from_secs(1);

/// The thread's lease, or else the server that has it now.
pub async fn claim(control: &Control, id: &ThreadId) -> Result<Result<Lease, Member>> {
    let name = id.to_string();
    if control.members().borrow().len() > 1 {
        // Most rousings end here, without troubling the writer.
        let holder = control.holder(&mut *control.store.read().await?, &name).await?;
        match holder {
            Some(other) if other.id != control.server_id() => return Ok(Err(other)),
            Some(_) => {}
            None => {
                if let Some(other) = control.count_new_sandbox()
                    && offer(control, id, &other).await?
                {
                    return Ok(Err(other));
                }
            }
        }
    }
    control.lease(&name).await
}

/// Continues a `WHERE` on `threads`, so that it leaves out those that another server drives.
pub fn not_driven_elsewhere(control: &Control, query: Sql) -> Sql {
    if !control.store.is_shared() {
        return query;
    }
    let others = " AND NOT EXISTS (
        SELECT 1 FROM server_leases l JOIN servers s ON s.id = l.server_id AND s.term = l.term
        WHERE l.name = threads.id AND s.id <> ";
    query.push_with(others, &control.server_id()).push(")")
}

/// Gives a driver to each thread that should have a sandbox, unless another server drives it.
pub async fn rouse_awake(control: &Control) -> Result<()> {
    let awake = sql!("SELECT id FROM threads WHERE state IN ('starting', 'live')");
    ids(control, not_driven_elsewhere(control, awake))
        .await?
        .iter()
        .for_each(|id| control.rouse(id));
    Ok(())
}

/// Picks up what a server leaves behind, and what this one may not have been told of.
pub async fn keep_taking_over(control: Control) {
    let mut members = control.members();
    loop {
        members.mark_unchanged();
        if !matches!(control.term().run(take_over(&control)).await, Some(Ok(()))) {
            tokio::time::sleep(RETRY_AFTER).await;
            continue;
        }
        _ = members.changed().await;
    }
}

async fn take_over(control: &Control) -> Result<()> {
    control.alarm.set(Timestamp::default());
    control.hub.look_for_drivers();
    // These also name the sandboxes of visits and booths, which no row of `threads` asks for.
    let unattended = control.unattended_leases().await?;
    unattended.iter().filter_map(|name| name.parse().ok()).for_each(|id| control.rouse(&id));
    rouse_awake(control).await
}

/// Says whether it did. Only an awake thread is worth it.
async fn offer(control: &Control, id: &ThreadId, to: &Member) -> Result<bool> {
    let (mut tx, name) = (control.store.write().await?, id.to_string());
    let awake =
        sql!("SELECT spare FROM threads WHERE id = $1 AND state IN ('starting', 'live')", id);
    if !awake.exists(&mut tx).await? || control.holder(&mut tx, &name).await?.is_some() {
        return Ok(false);
    }
    to.reserve(&mut tx, &name).await?;
    tx.notify_others(&Notice::Offered { server: to.id.clone(), thread: id.clone() });
    tx.spare_memos();
    tx.commit().await.map(|()| true)
}
