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
mod start;
mod task;
mod visit;

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use ongoing_types::{ErrorCode, ThreadId, Timestamp};
use parking_lot::Mutex;
use tokio::sync::watch;

pub(crate) use booth::Booth;
pub use door::Activity;
use door::Door;
pub(crate) use door::{Pass, Place};

use crate::{Control, Result, servers::Member};

/// How soon a request looks again for the server that drives its thread.
const FOLLOW_AFTER: Duration = Duration::from_millis(50);
/// For this long after its last activity, a terminal or a preview keeps a sandbox in a full region.
const STILL_IN_USE: Duration = Duration::from_mins(5);

#[derive(Default)]
pub struct Drivers {
    running: Mutex<HashMap<ThreadId, Handle>>,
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

    /// Tells a visit that its slot is wanted.
    fn crowd_out(&self, id: &ThreadId) {
        if let Some(driver) = self.running.lock().get(id) {
            driver.door.crowded.notify_one();
        }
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
        self.spawn(task::attend(control, id, roused, door));
        outcome
    }
}
