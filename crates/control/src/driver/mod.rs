//! Drivers. Each thread that has a sandbox, or should have one, has one task that makes the sandbox
//! match its row. Only that task links to the thread's runner. Among several servers, it is the task
//! of the one that has the thread's lease.

mod booth;
mod capacity;
mod door;
mod exchange;
pub(crate) mod forwarding;
mod launch;
mod model;
mod outage;
pub(crate) mod placement;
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
pub(crate) use door::{Pass, Place};
use session::Sandbox;

use crate::{
    Control, Result,
    regions::Slot,
    servers::{Lease, Member},
    threads::ThreadRow,
};

const RETRY_AFTER: Duration = Duration::from_secs(1);
/// How soon a request looks again for the server that drives its thread.
const FOLLOW_AFTER: Duration = Duration::from_millis(50);
/// For this long after its last activity, a terminal or a preview keeps a sandbox in a full region.
const STILL_IN_USE: Duration = Duration::from_mins(5);

#[derive(Default)]
pub struct Drivers {
    running: Mutex<HashMap<ThreadId, Handle>>,
    crowding: Mutex<HashMap<String, watch::Sender<()>>>,
    /// The sandboxes that rightly have no thread.
    booths: Mutex<HashSet<ThreadId>>,
    /// Each request that another server has forwarded holds a receiver.
    forwarded: watch::Sender<()>,
}

struct Handle {
    rouse: watch::Sender<()>,
    door: Arc<Door>,
}

impl Drivers {
    /// For when rousings from other servers may have been missed.
    pub(crate) fn rouse_all(&self) {
        self.running.lock().values().for_each(|driver| driver.rouse.send_replace(()));
    }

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

    /// For another server's commit. That server sees to it that there is a driver.
    pub(crate) fn rouse_if_driving(&self, id: &ThreadId) {
        if let Some(driver) = self.drivers.running.lock().get(id) {
            driver.rouse.send_replace(());
        }
    }

    /// Waits until the thread's driver, on whichever server, has a link. It gets one if need be.
    pub(crate) async fn enter(&self, id: &ThreadId) -> Result<Pass> {
        loop {
            let driving = match self.enter_here(id).await? {
                Ok(pass) => return Ok(pass),
                Err(driving) => driving,
            };
            // Boxed, or every request that enters would carry its size.
            if let Some(pass) = Box::pin(forwarding::enter(self, driving, id)).await? {
                return Ok(pass);
            }
            tokio::time::sleep(FOLLOW_AFTER).await;
        }
    }

    /// Waits for the requests that other servers have forwarded to this one.
    pub async fn finish_forwarded(&self) {
        self.drivers.forwarded.closed().await;
    }

    async fn enter_here(&self, id: &ThreadId) -> Result<Result<Pass, Member>> {
        let answer = self.with_driver(id, |driver| driver.door.knock());
        let stopping = "The server is stopping. Try again in a moment.";
        let answer = self.stopping.run_until_cancelled(answer).await.and_then(Result::ok);
        Ok(answer.ok_or_else(|| ErrorCode::Unavailable.because(stopping))??)
    }

    /// Whether a request, such as a transfer, is using the thread's sandbox right now. Only the
    /// driving server knows, of this and of the next, so it alone meets the thread's deadlines.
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
        self.spawn(attend(control, id, roused, door));
        outcome
    }
}

/// Drives the thread whenever this server has its lease, until nothing more is wanted of it.
async fn attend(control: Control, id: ThreadId, mut roused: watch::Receiver<()>, door: Arc<Door>) {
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
    if !control.may_have_peers() {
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

struct Driver {
    control: Control,
    id: ThreadId,
    lease: Arc<Lease>,
    roused: watch::Receiver<()>,
    door: Arc<Door>,
    /// Of the row as it was last read.
    revision: Option<u64>,
    /// On its way from a visit to a session, or back.
    sandbox: Option<Sandbox>,
    /// Its share of the region's capacity, held until the container is gone.
    slot: Option<Slot>,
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
        let thread = ThreadRow::load(&mut *self.control.store.read().await?, &self.id).await?;
        self.revision = thread.as_ref().map(|thread| thread.revision);
        Ok(thread)
    }

    /// An engine knows of no lease, so this is asked before a container is linked to or removed.
    async fn has_lease(&self) -> Result<bool> {
        if !self.control.may_have_peers() {
            return Ok(true);
        }
        self.lease.is_held(&mut *self.control.store.read().await?).await
    }

    /// If it fails, the next reconciliation finds the container and tries again.
    async fn remove_sandbox(&self, region: &str) -> Result<(), EngineError> {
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
