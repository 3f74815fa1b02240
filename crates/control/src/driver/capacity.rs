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
    let lacks_room = i64::from(queued) > slots::count_leaving(&mut tx, region).await?;
    let query = sql!(
        "SELECT admitted.server_id AS driven_by, threads.*
         FROM (SELECT * FROM server_slots WHERE region_id = $1 ORDER BY ticket LIMIT $2) admitted
         JOIN threads ON id = sandbox_id
         WHERE is_leaving = 0 AND turn_id IS NULL
         ORDER BY state IN ('starting', 'live'), spare DESC, quiet_since, id",
        region.id,
        region.profile.capacity,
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
        if control.is_wanted(&thread.id) {
            continue;
        }
        slots::set_leaving(&mut tx, &thread.id, true).await?;
        if !is_visit {
            return evict(Edit::new(control, tx, thread)).await;
        }
        control.drivers.crowd_out(&thread.id);
        break;
    }
    tx.spare_memos();
    tx.commit().await
}

async fn evict(mut edit: Edit<'_>) -> Result<()> {
    if edit.thread.spare {
        return edit.discard().await;
    }
    edit.fall_asleep(Some(MADE_ROOM))?;
    edit.commit().await.map(drop)
}
