//! Drivers. Each thread that has a sandbox, or should have one, has one task that makes the sandbox
//! match its row. Only that task links to the thread's runner.

mod booth;
mod capacity;
mod door;
mod exchange;
mod launch;
mod model;
mod outage;
pub(crate) mod recap;
mod relay;
mod reports;
mod session;
mod visit;

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use futures::future::join_all;
use ongoing_sandbox::{EngineError, Volume};
use ongoing_types::{ApiError, ErrorCode, ThreadId, Timestamp};
use parking_lot::Mutex;
use tokio::sync::watch;

pub(crate) use booth::Booth;
pub use door::Activity;
use door::Door;
pub(crate) use door::Pass;
use session::Sandbox;

use crate::{Control, Result, regions::Slot, threads::ThreadRow};

const RETRY_AFTER: Duration = Duration::from_secs(1);
/// For this long after its last activity, a terminal or a preview keeps a sandbox in a full region.
const STILL_IN_USE: Duration = Duration::from_mins(5);

#[derive(Default)]
pub struct Drivers {
    running: Mutex<HashMap<ThreadId, Handle>>,
    crowding: Mutex<HashMap<String, watch::Sender<()>>>,
    /// The sandboxes that rightly have no thread.
    booths: Mutex<HashSet<ThreadId>>,
}

struct Handle {
    rouse: watch::Sender<()>,
    door: Arc<Door>,
}

impl Drivers {
    /// Tells a region's unused visits, which subscribe to it, that their slots are wanted.
    fn crowding(&self, region: &str) -> watch::Sender<()> {
        self.crowding.lock().entry(region.to_owned()).or_default().clone()
    }
}

impl Control {
    /// Has the thread's driver look at its rows again.
    pub(crate) fn rouse(&self, id: &ThreadId) {
        self.with_driver(id, |driver| driver.rouse.send_replace(()));
    }

    /// Waits until the thread's driver has a link, which it gets for this if need be.
    pub(crate) async fn enter(&self, id: &ThreadId) -> Result<Pass> {
        let answer = self.with_driver(id, |driver| driver.door.knock());
        let stopping = "The server is stopping. Try again in a moment.";
        let answer = self.stopping.run_until_cancelled(answer).await.and_then(Result::ok);
        Ok(answer.ok_or_else(|| ErrorCode::Unavailable.because(stopping))??)
    }

    /// Whether a request, such as a transfer, is using the thread's sandbox right now.
    pub(crate) fn is_in_use(&self, id: &ThreadId) -> bool {
        self.drivers.running.lock().get(id).is_some_and(|driver| driver.door.is_in_use())
    }

    /// When a person last used a terminal or a preview in the thread's sandbox.
    pub(crate) fn last_activity(&self, id: &ThreadId) -> Option<Timestamp> {
        self.drivers.running.lock().get(id)?.door.activity.last()
    }

    /// Whether a request or a person is using the thread's sandbox, or waiting for it.
    fn is_wanted(&self, id: &ThreadId) -> bool {
        if self.last_activity(id).is_some_and(|time| self.now() < time + STILL_IN_USE) {
            return true;
        }
        let running = self.drivers.running.lock();
        running.get(id).is_some_and(|driver| driver.door.is_awaited() || driver.door.is_in_use())
    }

    fn with_driver<T>(&self, id: &ThreadId, action: impl FnOnce(&Handle) -> T) -> T {
        let mut running = self.drivers.running.lock();
        if let Some(handle) = running.get(id) {
            return action(handle);
        }
        let (rouse, roused) = watch::channel(());
        let handle = Handle { rouse, door: Arc::default() };
        let (outcome, door) = (action(&handle), handle.door.clone());
        running.insert(id.clone(), handle);
        let (control, id) = (self.clone(), id.clone());
        self.spawn(Driver { control, id, roused, door, sandbox: None, slot: None }.run());
        outcome
    }
}

struct Driver {
    control: Control,
    id: ThreadId,
    roused: watch::Receiver<()>,
    door: Arc<Door>,
    /// On its way from a visit to a session, or back.
    sandbox: Option<Sandbox>,
    /// Its share of the region's capacity, held until the container is gone.
    slot: Option<Slot>,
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
            Some(thread) if self.sandbox.is_some() || self.door.is_awaited() => {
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
    async fn look(&mut self) -> Result<Option<ThreadRow>> {
        self.roused.mark_unchanged();
        ThreadRow::load(&mut *self.control.store.read().await?, &self.id).await
    }

    fn retire(&mut self) -> bool {
        let mut running = self.control.drivers.running.lock();
        let is_wanted = self.roused.has_changed().unwrap_or(false) || self.door.is_awaited();
        !is_wanted && running.remove(&self.id).is_some()
    }

    /// If it fails, the next reconciliation finds the container and tries again.
    async fn remove_sandbox(&self, region: &str) -> Result<(), EngineError> {
        match self.control.region(Some(region)) {
            Ok(region) => region.remove(&self.id).await,
            Err(_) => Ok(()),
        }
    }

    /// For a thread without a row. Its home volume goes only if its deletion is on record: a missing
    /// row may just mean that the database was restored from a backup.
    async fn clear_up(&self) -> Result<()> {
        let Self { control, id, .. } = self;
        if control.drivers.booths.lock().contains(id) {
            return Ok(());
        }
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
