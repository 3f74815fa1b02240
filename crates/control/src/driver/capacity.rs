//! Making room in a full region: unused visits go first, then spares, and then the thread that has
//! been idle longest. A sandbox that a request uses or awaits stays.

use std::time::Duration;

use tokio::sync::OwnedSemaphorePermit;

use crate::{
    Control, Result,
    regions::Region,
    threads::{Edit, ThreadRow},
};

/// Whoever was first in the queue gets a freed slot, so those still waiting look again this often.
const LOOK_AGAIN: Duration = Duration::from_secs(2);

/// Waits its turn for a slot.
pub async fn slot(control: &Control, region: &Region) -> Result<OwnedSemaphorePermit> {
    let queued = region.slots.clone().acquire_owned();
    let evictions = async {
        loop {
            if let Err(error) = evict_one(control, region).await {
                return error;
            }
            tokio::time::sleep(LOOK_AGAIN).await;
        }
    };
    tokio::select! {
        biased;
        slot = queued => Ok(slot.expect("the semaphore is never closed")),
        error = evictions => Err(error),
    }
}

async fn evict_one(control: &Control, region: &Region) -> Result<()> {
    if control.drivers.crowding(&region.id).send(()).is_ok() {
        return Ok(());
    }
    let mut tx = control.store.write().await?;
    let query = sql!(
        "SELECT * FROM threads WHERE state IN ('starting', 'live') AND region_id = $1
         ORDER BY spare DESC, quiet_since",
        region.id,
    );
    let awake: Vec<ThreadRow> = query.all(&mut tx).await?;
    let Some(idlest) = awake.into_iter().find(|thread| {
        !thread.is_busy() && thread.sleeps_at().is_some() && !control.is_wanted(&thread.id)
    }) else {
        return Ok(());
    };
    let mut edit = Edit::new(control, tx, idlest);
    if edit.thread.spare {
        return edit.discard().await;
    }
    edit.fall_asleep(Some("It made room for another thread. A message wakes it."))?;
    edit.commit().await.map(drop)
}
