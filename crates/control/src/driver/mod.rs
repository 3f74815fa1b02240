//! Drivers. Each thread that has a sandbox, or should have one, has one task that makes the sandbox
//! match its row. Only that task talks to the thread's runner.

mod capacity;
mod exchange;
mod launch;
mod relay;
mod reports;
mod session;

use std::{collections::HashMap, time::Duration};

use ongoing_sandbox::{EngineError, Volume};
use ongoing_types::ThreadId;
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, watch};

use crate::{Control, Result, threads::ThreadRow};

const RETRY_AFTER: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Drivers {
    running: Mutex<HashMap<ThreadId, watch::Sender<()>>>,
}

impl Control {
    /// Has the thread's driver look at its rows again. All access to a runner goes through here.
    pub(crate) fn rouse(&self, id: &ThreadId) {
        let mut running = self.drivers.running.lock();
        if let Some(driver) = running.get(id) {
            driver.send_replace(());
            return;
        }
        let (sender, roused) = watch::channel(());
        running.insert(id.clone(), sender);
        self.spawn(Driver { control: self.clone(), id: id.clone(), roused, slot: None }.run());
    }
}

struct Driver {
    control: Control,
    id: ThreadId,
    roused: watch::Receiver<()>,
    /// Its share of the region's capacity, held until the container is gone.
    slot: Option<OwnedSemaphorePermit>,
}

impl Driver {
    async fn run(mut self) {
        loop {
            match self.step().await {
                Ok(true) if self.retire() => return,
                Ok(_) => {}
                // The database failed. The runner keeps what was not acknowledged.
                Err(_) => tokio::time::sleep(RETRY_AFTER).await,
            }
        }
    }

    /// Says whether there is nothing left to do.
    async fn step(&mut self) -> Result<bool> {
        match self.look().await? {
            Some(thread) if thread.is_awake() => {
                return session::run(self, thread).await.map(|()| false);
            }
            Some(thread) => drop(self.remove_sandbox(&thread.region_id).await),
            None => self.clear_up().await?,
        }
        self.slot = None;
        Ok(true)
    }

    /// Reads the row, which answers every rousing so far.
    async fn look(&mut self) -> Result<Option<ThreadRow>> {
        self.roused.mark_unchanged();
        ThreadRow::load(&mut *self.control.store.read().await?, &self.id).await
    }

    fn retire(&mut self) -> bool {
        let mut running = self.control.drivers.running.lock();
        !self.roused.has_changed().unwrap_or(false) && running.remove(&self.id).is_some()
    }

    /// If it fails, the next reconciliation finds the container and tries again.
    async fn remove_sandbox(&self, region: &str) -> Result<(), EngineError> {
        match self.control.region(Some(region)) {
            Ok(region) => region.engine.remove(&self.id).await,
            Err(_) => Ok(()),
        }
    }

    /// For a thread without a row. Its home volume goes only if its deletion is on record: a missing
    /// row may just mean that the database was restored from a backup.
    async fn clear_up(&self) -> Result<()> {
        let Self { control, id, .. } = self;
        let query = sql!("SELECT region_id FROM deleted_threads WHERE id = $1", id);
        let deleted_in: Option<(String,)> =
            query.optional(&mut *control.store.read().await?).await?;
        for region in &control.options.regions {
            if region.engine.remove(id).await.is_ok()
                && deleted_in.as_ref().is_some_and(|(deleted_in,)| *deleted_in == region.id)
                && region.engine.remove_volume(&Volume::Home(id.clone())).await.is_ok()
            {
                control
                    .store
                    .execute(sql!("DELETE FROM deleted_threads WHERE id = $1", id))
                    .await?;
            }
        }
        Ok(())
    }
}
