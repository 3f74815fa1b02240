//! A driver's task: it gets the thread's lease, and then takes the step that the row asks for.

use std::{sync::Arc, time::Duration};

use futures::future::join_all;
use ongoing_sandbox::{EngineError, Volume};
use ongoing_types::{ApiError, ThreadId};
use tokio::sync::watch;

use super::{
    door::Door,
    placement,
    session::{self, Sandbox},
    visit,
};
use crate::{Control, Result, regions::Slot, servers::Lease, threads::ThreadRow};

const RETRY_AFTER: Duration = Duration::from_secs(1);

/// Drives the thread whenever this server has its lease, until nothing more is wanted of it.
pub async fn attend(
    control: Control,
    id: ThreadId,
    mut roused: watch::Receiver<()>,
    door: Arc<Door>,
) {
    loop {
        roused.mark_unchanged();
        match drive_if_ours(&control, &id, &mut roused, &door).await {
            Ok(false) => {}
            Ok(true) => {
                let mut running = control.drivers.running.lock();
                if !is_called_for(&roused, &door) {
                    running.remove(&id);
                    return;
                }
            }
            Err(error) => {
                door.refuse(&error.0);
                tokio::time::sleep(RETRY_AFTER).await;
            }
        }
    }
}

/// Says whether this server has nothing left to do.
async fn drive_if_ours(
    control: &Control,
    id: &ThreadId,
    roused: &mut watch::Receiver<()>,
    door: &Arc<Door>,
) -> Result<bool> {
    if control.drivers.booths.lock().contains(id) {
        return Ok(true);
    }
    let claimed = control.store.while_in_reach(Box::pin(placement::claim(control, id))).await?;
    let lease = match claimed? {
        Ok(lease) => Arc::new(lease),
        Err(driving) => {
            door.redirect(driving);
            return Ok(true);
        }
    };
    let driver = Driver {
        control: control.clone(),
        id: id.clone(),
        lease: lease.clone(),
        roused: roused.clone(),
        door: door.clone(),
        revision: None,
        sandbox: None,
        slot: None,
    };
    // Losing the lease drops the driver, and with it the link. The sandbox runs on.
    let finished = lease.run(Box::pin(driver.run())).await.flatten();
    door.close();
    let Some(mut driver) = finished else { return Ok(false) };
    *roused = driver.roused.clone();
    if !control.store.is_shared() {
        return Ok(true);
    }
    // A server that changed the thread before this saw the lease, and left the work to its holder.
    lease.release().await?;
    let dealt_with = driver.revision;
    Ok(driver.look().await?.map(|thread| thread.revision) == dealt_with)
}

fn is_called_for(roused: &watch::Receiver<()>, door: &Door) -> bool {
    roused.has_changed().unwrap_or(false) || door.is_awaited()
}

pub struct Driver {
    pub control: Control,
    id: ThreadId,
    pub lease: Arc<Lease>,
    pub roused: watch::Receiver<()>,
    pub door: Arc<Door>,
    /// Of the row as it was last read.
    revision: Option<u64>,
    /// On its way from a visit to a session, or back.
    pub sandbox: Option<Sandbox>,
    /// Its share of the region's capacity, held until the container is gone.
    pub slot: Option<Slot>,
}

impl Driver {
    /// Gives itself back once there is nothing left to do, unless it was fenced out.
    async fn run(mut self) -> Option<Self> {
        loop {
            let stepped = match self.has_lease().await {
                Ok(true) => self.step().await,
                Ok(false) => return None,
                Err(error) => Err(error),
            };
            match stepped {
                Ok(true) if !is_called_for(&self.roused, &self.door) => return Some(self),
                Ok(_) => {}
                // The database failed. The runner keeps what was not acknowledged.
                Err(_) => tokio::time::sleep(RETRY_AFTER).await,
            }
        }
    }

    /// Says whether there is nothing left to do.
    async fn step(&mut self) -> Result<bool> {
        let thread = self.look().await?;
        // The server that drove it before may have been the only one to keep its deadline.
        if let Some(due_at) = thread.as_ref().and_then(ThreadRow::due_at) {
            self.control.alarm.set(due_at);
        }
        match thread {
            Some(thread) if thread.is_awake() => {
                self.keep_slot().await?;
                return session::run(self, thread).await.map(|()| false);
            }
            Some(thread) if self.sandbox.is_some() || self.door.is_awaited() => {
                self.keep_slot().await?;
                return visit::run(self, thread).await.map(|()| false);
            }
            Some(thread) => drop(self.remove_sandbox(&thread.region_id).await),
            None => {
                self.door.close();
                self.door.refuse(&ApiError::not_found("thread"));
                self.sandbox = None;
                self.clear_up().await?;
            }
        }
        self.slot = None;
        Ok(true)
    }

    /// Reads the row, which answers every rousing so far.
    pub async fn look(&mut self) -> Result<Option<ThreadRow>> {
        self.roused.mark_unchanged();
        let thread = ThreadRow::load(&mut *self.control.store.read().await?, &self.id).await?;
        self.revision = thread.as_ref().map(|thread| thread.revision);
        Ok(thread)
    }

    /// Those who queue must not go on counting on a slot that is needed after all.
    pub async fn keep_slot(&self) -> Result<()> {
        match &self.slot {
            Some(slot) => slot.keep().await,
            None => Ok(()),
        }
    }

    /// An engine knows of no lease, so this is asked before a container is linked to or removed.
    pub async fn has_lease(&self) -> Result<bool> {
        if !self.control.store.is_shared() {
            return Ok(true);
        }
        self.lease.is_held(&mut *self.control.store.read().await?).await
    }

    /// If it fails, the next reconciliation finds the container and tries again.
    pub async fn remove_sandbox(&self, region: &str) -> Result<(), EngineError> {
        let is_ours = self.has_lease().await.unwrap_or(false);
        match self.control.region(Some(region)) {
            Ok(region) if is_ours => region.remove(&self.id).await,
            _ => Ok(()),
        }
    }

    /// For a thread without a row. Its home volume goes only if its deletion is on record: a missing
    /// row may just mean that the database was restored from a backup.
    async fn clear_up(&self) -> Result<()> {
        let Self { control, id, .. } = self;
        let query = sql!("SELECT region_id FROM deleted_threads WHERE id = $1", id);
        let deleted_in: Option<(String,)> =
            query.optional(&mut *control.store.read().await?).await?;
        let Some((region,)) = deleted_in else {
            join_all(control.options.regions.iter().map(|region| region.remove(id))).await;
            return Ok(());
        };
        if let Ok(region) = control.region(Some(&region))
            && region.remove(id).await.is_ok()
            && region.remove_volume(&Volume::Home(id.clone())).await.is_ok()
        {
            control.store.execute(sql!("DELETE FROM deleted_threads WHERE id = $1", id)).await?;
        }
        Ok(())
    }
}
