//! Looks after each region in tasks of its own, so that none waits for another. Catching up after
//! an outage, or a crash, is the same pass that runs every minute.

use std::time::Duration;

use ongoing_sandbox::EngineError;

use super::{Region, slots};
use crate::{Control, Result, projects, threads::Edit, upkeep::ids};

const RECONCILE_EVERY: Duration = Duration::from_secs(60);
const RETRY_AFTER: Duration = Duration::from_secs(1);

pub fn start(control: &Control) {
    for index in 0..control.options.regions.len() {
        let control = control.clone();
        control.clone().spawn(async move {
            let region = &control.options.regions[index];
            tokio::join!(region.keep_probing(), keep_image(region), keep_tidy(&control, region));
        });
    }
}

async fn keep_image(region: &Region) {
    loop {
        region.within_reach().await;
        match region.ensure_image(&None).await {
            Err(EngineError::Unreachable(_)) => {
                tokio::time::sleep(RETRY_AFTER).await;
                continue;
            }
            Err(error) => {
                tracing::warn!("Sandboxes cannot start in the region `{}`. {error}", region.id)
            }
            Ok(()) => {}
        }
        region.next_outage().await;
        // The engine that comes back may be a new one.
        region.doubt_image();
    }
}

async fn keep_tidy(control: &Control, region: &Region) {
    loop {
        region.within_reach().await;
        let round = async {
            let is_done = reconcile(control, region).await.is_ok();
            control.sleep(if is_done { RECONCILE_EVERY } else { RETRY_AFTER }).await;
        };
        tokio::select! {
            () = round => {}
            _ = region.next_outage() => {}
        }
    }
}

/// Starts the threads that waited for the region, and has drivers look at all that it holds.
async fn reconcile(control: &Control, region: &Region) -> Result<()> {
    let mut tx = control.store.write().await?;
    slots::sweep(control, &mut tx, region).await?;
    tx.spare_memos();
    tx.commit().await?;

    let waiting =
        sql!("SELECT id FROM threads WHERE awaits_region = 1 AND region_id = $1", region.id);
    for id in ids(control, waiting).await? {
        let edit = Edit::by_platform(control, &id).await?;
        if let Some(mut edit) = edit.filter(|edit| edit.thread.awaits_start()) {
            edit.wake()?;
            edit.commit().await?;
        }
    }
    let deleted = sql!("SELECT id FROM deleted_threads WHERE region_id = $1", region.id);
    ids(control, deleted).await?.iter().for_each(|id| control.rouse(id));
    region.ask(region.engine.list()).await.iter().flatten().for_each(|id| control.rouse(id));
    projects::remove_deleted_workspaces(control, region).await;
    Ok(())
}
