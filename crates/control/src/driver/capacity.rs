//! Making room in a full region: unused visits go first, then spares, and then the thread that has
//! been idle longest. A sandbox that a request uses or awaits stays.
//!
//! Only the server that drives a sandbox knows whether it is in use. So the search goes down one
//! list, and passes to another server when it comes to one of theirs.

use std::time::Duration;

use crate::{
    Control, Result,
    regions::{Region, Slot, slots},
    servers::Notice,
    store::Connection,
    threads::{Edit, ThreadRow},
};

/// Whoever is first in the queue gets a freed slot, so those still waiting look again this often.
const LOOK_AGAIN: Duration = Duration::from_secs(2);
const MADE_ROOM: &str = "It made room for another thread. A message wakes it.";

#[derive(sqlx::FromRow)]
struct Candidate {
    driven_by: String,
    #[sqlx(flatten)]
    thread: ThreadRow,
}

/// Waits until the slot's turn has come.
pub async fn await_turn(control: &Control, region: &Region, slot: &Slot) -> Result<()> {
    let mut admitted = region.admitted.subscribe();
    while !slot.may_run(&mut *control.store.read().await?).await? {
        Box::pin(evict_one(control, region, 0)).await?;
        let called = async {
            while admitted.changed().await.is_ok() && *admitted.borrow_and_update() < slot.ticket {}
        };
        _ = tokio::time::timeout(LOOK_AGAIN, called).await;
    }
    Ok(())
}

impl Control {
    /// Goes on with another server's search. If that fails, the sandbox that waits starts a new one.
    pub(crate) fn make_room(&self, region: String, passed_over: usize) {
        let control = self.clone();
        self.spawn(async move {
            if let Ok(region) = control.region(Some(&region)) {
                _ = evict_one(&control, region, passed_over).await;
            }
        });
    }
}

async fn evict_one(control: &Control, region: &Region, passed_over: usize) -> Result<()> {
    let mut tx = control.store.write().await?;
    slots::sweep(control, &mut tx, region).await?;
    let (_, queued) = slots::count(&mut tx, region).await?;
    let lacks_room = i64::from(queued) > count_leaving(control, &mut tx, region).await?;
    let query = sql!(
        "SELECT server_slots.server_id AS driven_by, threads.*
         FROM server_slots JOIN threads ON id = sandbox_id
         WHERE server_slots.region_id = $1 AND turn_id IS NULL
         ORDER BY state IN ('starting', 'live'), spare DESC, quiet_since, id",
        region.id,
    );
    let candidates: Vec<Candidate> =
        if lacks_room { query.all(&mut tx).await? } else { Vec::new() };
    for (place, Candidate { driven_by, thread }) in
        candidates.into_iter().enumerate().skip(passed_over)
    {
        let is_visit = !thread.is_awake();
        if !is_visit && (thread.is_busy() || thread.sleeps_at().is_none()) {
            continue;
        }
        if driven_by != control.server_id() {
            if !control.is_alive(&mut tx, &driven_by).await? {
                continue;
            }
            let region = region.id.clone();
            tx.notify_others(&Notice::RoomWanted { region, server: driven_by, passed_over: place });
            break;
        }
        if is_visit {
            if control.drivers.crowding(&region.id).send(()).is_ok() {
                break;
            }
        } else if !control.is_wanted(&thread.id) {
            return evict(Edit::new(control, tx, thread)).await;
        }
    }
    tx.spare_memos();
    tx.commit().await
}

/// The slots that are about to be free. An engine may take a while to remove a sandbox, and its slot
/// goes a moment after the thread is asleep.
async fn count_leaving(control: &Control, db: &mut Connection, region: &Region) -> Result<i64> {
    let query = sql!(
        "SELECT COUNT(*) FROM server_slots WHERE region_id = $1 AND (
             EXISTS (SELECT 1 FROM deleted_threads WHERE id = sandbox_id)
             OR EXISTS (SELECT 1 FROM threads WHERE id = sandbox_id AND state_reason = $2
                 AND wake_again = 0 AND (sleep_after_seq IS NOT NULL OR quiet_since > $3)))",
        region.id,
        MADE_ROOM,
        control.now().0 - LOOK_AGAIN.as_millis() as i64,
    );
    query.one(db).await.map(|(count,)| count)
}

async fn evict(mut edit: Edit<'_>) -> Result<()> {
    if edit.thread.spare {
        return edit.discard().await;
    }
    edit.fall_asleep(Some(MADE_ROOM))?;
    edit.commit().await.map(drop)
}
