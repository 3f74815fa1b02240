//! One sandbox, from getting it, or finding it again after a restart, until it is gone.

use std::time::{Duration, Instant};

use ongoing_link::Link;
use ongoing_sandbox::EngineError;

use super::{exchange::Exchange, relay::Relay, task::Driver, visit};
use crate::{
    Control, Error, Result,
    regions::{Region, Slot},
    servers::Lease,
    threads::{Edit, ThreadRow},
};

/// How often in a row a link may break while its container keeps running.
const MAX_RELINKS: usize = 3;
/// How long an engine that answers may fail to link to a sandbox before that is given up.
const RELINK_PATIENCE: Duration = Duration::from_secs(30);
const RELINK_PAUSE: Duration = Duration::from_secs(1);
/// How long requests may go on using a sandbox that has to stop.
const GRACE: Duration = Duration::from_secs(2);

/// Why a session cannot go on.
pub enum Halt {
    /// The thread is to sleep.
    Sleep,
    /// The sandbox is of no more use, for this cause.
    Died(String),
    /// No sandbox could start, because its engine is out of reach.
    Unreachable(String),
    /// The thread ended, was deleted, or has another driver.
    Superseded,
    Failed(Error),
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl From<EngineError> for Halt {
    fn from(error: EngineError) -> Self {
        match error {
            EngineError::Unreachable(cause) => Self::Unreachable(cause),
            other => Self::Died(other.to_string()),
        }
    }
}

/// A container that runs, with the link to it and the connections that it has made.
pub struct Sandbox {
    pub link: Link,
    pub relay: Relay,
    /// Its CLI has exited. It stays only until the requests that use it are done.
    pub is_spent: bool,
}

pub struct Session<'a> {
    pub control: &'a Control,
    pub driver: &'a mut Driver,
    pub region: &'a Region,
    /// The row as this session last read or wrote it. Its `lease_epoch` is the session's own.
    pub thread: ThreadRow,
}

pub(super) async fn run(driver: &mut Driver, mut thread: ThreadRow) -> Result<()> {
    let control = &driver.control.clone();
    let halt = match Session::new(control, driver, thread.clone()) {
        Ok(mut session) => {
            let Err(halt) = Box::pin(session.keep_linked()).await;
            thread = session.thread;
            halt
        }
        Err(halt) => halt,
    };
    if driver.sandbox.is_none() {
        driver.door.close();
    }
    let is_unreachable = matches!(halt, Halt::Unreachable(_));
    let cause = match halt {
        Halt::Sleep => None,
        Halt::Died(cause) | Halt::Unreachable(cause) => Some(cause),
        Halt::Superseded => return Ok(()),
        Halt::Failed(error) => return Err(error),
    };

    if driver.sandbox.is_none() {
        let _ = driver.remove_sandbox(&thread.region_id).await;
    }
    let Some(mut edit) = leased(control, &driver.lease, &thread).await? else { return Ok(()) };
    if edit.thread.spare {
        driver.door.refuse(&visit::unavailable(&cause.unwrap_or_default()));
        return edit.discard().await;
    }
    match cause {
        // A spare died as it was being claimed, which is no failure of the new thread's.
        _ if thread.spare => edit.start_over().await?,
        Some(cause) if is_unreachable => edit.found_no_engine(&cause).await?,
        Some(cause) => edit.died(cause).await?,
        None => edit.slept().await?,
    }
    edit.commit().await.map(drop)
}

impl<'a> Session<'a> {
    /// With a thread that is not awake, it is a visit's.
    pub fn new(
        control: &'a Control,
        driver: &'a mut Driver,
        thread: ThreadRow,
    ) -> Result<Self, Halt> {
        let region = control.region(Some(&thread.region_id)).map_err(|_| {
            Halt::Died(format!(
                "The region `{}` is no longer configured. Ask the operator to add it again.",
                thread.region_id
            ))
        })?;
        Ok(Self { control, driver, region, thread })
    }

    /// Opens the thread for a change, if this session still holds its lease.
    pub async fn edit(&self) -> Result<Edit<'a>, Halt> {
        leased(self.control, &self.driver.lease, &self.thread).await?.ok_or(Halt::Superseded)
    }

    /// Reads the row again, and halts if the sandbox is no longer wanted. A visit halts when its
    /// thread wakes.
    pub async fn refresh(&mut self) -> Result<(), Halt> {
        let thread = self.driver.look().await?.filter(|now| match self.thread.is_awake() {
            true => is_same_epoch(&self.thread, now),
            false => !now.is_awake(),
        });
        self.thread = thread.ok_or(Halt::Superseded)?;
        if self.thread.sleep_after_seq.is_some() { Err(Halt::Sleep) } else { Ok(()) }
    }

    /// Closes the door once no request uses the sandbox. They get only a moment more if the agent
    /// has to be stopped or started.
    pub async fn let_requests_finish(&mut self, link: &mut Link, relay: &mut Relay) {
        let door = self.driver.door.clone();
        let urgent = async {
            let can_wait = |now: ThreadRow| now.is_awake() && !now.is_busy() && !now.wake_again;
            while self.driver.look().await.ok().flatten().is_some_and(can_wait) {
                let _ = self.driver.roused.changed().await;
            }
            tokio::time::sleep(GRACE).await;
        };
        let relayed = async {
            while let Some(stream) = link.connections.recv().await {
                relay.serve(stream);
            }
        };
        tokio::select! {
            biased;
            () = door.close_when_vacant() => {}
            () = urgent => {}
            () = relayed => {}
        }
        door.close();
    }

    async fn keep_linked(&mut self) -> Result<std::convert::Infallible, Halt> {
        let mut sandbox = match (self.take_visited().await, &self.thread.runner_boot) {
            (Some(visited), _) => visited,
            (None, None) => Box::pin(self.start()).await?,
            (None, Some(_)) => self.relink().await?,
        };
        let mut relinks = 0;
        loop {
            let linked_at = Instant::now();
            Exchange::run(self, sandbox).await?;
            self.driver.door.close();
            relinks = if linked_at.elapsed() > RELINK_PATIENCE { 0 } else { relinks + 1 };
            if relinks > MAX_RELINKS {
                return Err(Halt::Died(
                    "The link to the sandbox keeps breaking. Check the region's engine.".to_owned(),
                ));
            }
            sandbox = self.relink().await?;
            // A network that comes and goes is not the sandbox's fault.
            if self.region.last_outage().is_some_and(|outage| outage > linked_at) {
                relinks = 0;
            }
        }
    }

    /// The sandbox that a visit has left, if a CLI can start in it.
    async fn take_visited(&mut self) -> Option<Sandbox> {
        let mut sandbox = self.driver.sandbox.take()?;
        // A visit mounts no login.
        sandbox.is_spent |= self.thread.subscription().is_some();
        if sandbox.is_spent {
            self.let_requests_finish(&mut sandbox.link, &mut sandbox.relay).await;
        }
        (!sandbox.is_spent && !sandbox.link.opener.is_closed()).then_some(sandbox)
    }

    async fn relink(&mut self) -> Result<Sandbox, Halt> {
        if self.driver.slot.is_none() {
            self.driver.slot =
                Some(Slot::occupy(self.control, self.region, &self.thread.id).await?);
        }
        let (region, id) = (self.region, self.thread.id.clone());
        let mut since = Instant::now();
        loop {
            if !self.driver.has_lease().await? {
                return Err(Halt::Superseded);
            }
            let linked = match self.control.store.is_shared() {
                true => region.engine.take_over(&id),
                false => region.engine.connect(&id),
            };
            match region.ask(linked).await {
                Ok(Some(link)) => return self.end_wait().await.map(|()| self.sandbox(link)),
                Ok(None) => {
                    let cause =
                        region.ask(async { Ok(region.engine.cause_of_death(&id).await) }).await;
                    return Err(Halt::Died(cause.unwrap_or_else(|outage| outage.to_string())));
                }
                Err(EngineError::Unreachable(cause)) if region.reach().is_err() => {
                    self.wait_out(&cause).await?;
                    since = Instant::now();
                }
                Err(_) if since.elapsed() < RELINK_PATIENCE => {
                    tokio::time::sleep(RELINK_PAUSE).await
                }
                Err(error) => return Err(Halt::Died(error.to_string())),
            }
        }
    }

    pub fn sandbox(&self, link: Link) -> Sandbox {
        Sandbox { link, relay: Relay::new(self.control, &self.thread), is_spent: false }
    }
}

async fn leased<'a>(
    control: &'a Control,
    lease: &Lease,
    known: &ThreadRow,
) -> Result<Option<Edit<'a>>> {
    let Some(mut edit) = Edit::by_platform(control, &known.id).await? else { return Ok(None) };
    Ok((is_same_epoch(known, &edit.thread) && lease.is_held(&mut edit.tx).await?).then_some(edit))
}

fn is_same_epoch(known: &ThreadRow, now: &ThreadRow) -> bool {
    now.is_awake() && now.lease_epoch == known.lease_epoch
}
