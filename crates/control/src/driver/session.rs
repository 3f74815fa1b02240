//! One sandbox, from getting it, or finding it again after a restart, until it is gone.

use std::{pin::pin, time::Duration};

use ongoing_link::Link;
use ongoing_sandbox::SandboxSpec;
use ongoing_types::ThreadState;

use super::{Driver, capacity, exchange::Exchange};
use crate::{
    Control, Error, Result,
    regions::Region,
    threads::{Edit, ThreadRow},
};

/// A wait is mentioned in the thread once it has lasted this long.
const NOTICEABLE: Duration = Duration::from_secs(1);
/// How often in a row a link may break while its container keeps running.
const MAX_RELINKS: usize = 3;

/// Why a session cannot go on.
pub enum Halt {
    /// The thread is to sleep.
    Sleep,
    /// The sandbox is of no more use, for this cause.
    Died(String),
    /// The thread ended, was deleted, or has another driver.
    Superseded,
    Failed(Error),
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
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
    let halt = match control.region(Some(&thread.region_id)) {
        Ok(region) => {
            let mut session = Session { control, driver, region, thread };
            let Err(halt) = session.keep_linked().await;
            thread = session.thread;
            halt
        }
        Err(_) => Halt::Died(format!(
            "The region `{}` is no longer configured. Ask the operator to add it again.",
            thread.region_id
        )),
    };
    let cause = match halt {
        Halt::Sleep => None,
        Halt::Died(cause) => Some(cause),
        Halt::Superseded => return Ok(()),
        Halt::Failed(error) => return Err(error),
    };

    let _ = driver.remove_sandbox(&thread.region_id).await;
    let Some(mut edit) = leased(control, &thread).await? else { return Ok(()) };
    if edit.thread.spare {
        return edit.discard().await;
    }
    match cause {
        // A spare died as it was being claimed, which is no failure of the new thread's.
        _ if thread.spare => edit.start_over().await?,
        Some(cause) => edit.died(cause).await?,
        None => edit.slept().await?,
    }
    edit.commit().await.map(drop)
}

impl<'a> Session<'a> {
    /// Opens the thread for a change, if this session still holds its lease.
    pub async fn edit(&self) -> Result<Edit<'a>, Halt> {
        leased(self.control, &self.thread).await?.ok_or(Halt::Superseded)
    }

    /// Reads the row again, and halts if the sandbox is no longer wanted.
    pub async fn refresh(&mut self) -> Result<(), Halt> {
        let thread = self.driver.look().await?.filter(|now| holds_lease(&self.thread, now));
        self.thread = thread.ok_or(Halt::Superseded)?;
        if self.thread.sleep_after_seq.is_some() { Err(Halt::Sleep) } else { Ok(()) }
    }

    async fn keep_linked(&mut self) -> Result<std::convert::Infallible, Halt> {
        let mut link = match self.thread.runner_boot {
            None => self.start().await?,
            Some(_) => self.relink().await?,
        };
        let mut relinks = 0;
        loop {
            let reported = self.thread.last_report;
            Exchange::run(self, link).await?;
            relinks = if self.thread.last_report > reported { 0 } else { relinks + 1 };
            if relinks > MAX_RELINKS {
                return Err(Halt::Died(
                    "The link to the sandbox keeps breaking. Check the Docker engine.".to_owned(),
                ));
            }
            link = self.relink().await?;
        }
    }

    async fn start(&mut self) -> Result<Link, Halt> {
        let (control, region) = (self.control, self.region);
        self.refresh().await?;
        if !self.take_free_slot() {
            if self.thread.spare {
                return Err(Halt::Died("There is no room for a spare.".to_owned()));
            }
            let queued = "Every sandbox is at work. This one starts as soon as another is free.";
            self.driver.slot = Some(self.wait_for(capacity::slot(control, region), queued).await??);
        }
        let preparing =
            "The sandbox image is being prepared. That happens once, and takes a few minutes.";
        let prepared = self.wait_for(region.ensure_image(), preparing).await?;

        let spec =
            SandboxSpec { thread: self.thread.id.clone(), project: self.thread.project_id.clone() };
        let started = async {
            prepared?;
            region.engine.start(&spec).await
        };
        started.await.map_err(|error| {
            region.doubt_image();
            Halt::Died(error.to_string())
        })
    }

    async fn relink(&mut self) -> Result<Link, Halt> {
        // The sandbox is there whether or not the region has room for it.
        self.take_free_slot();
        let engine = &self.region.engine;
        match engine.connect(&self.thread.id).await {
            Ok(Some(link)) => Ok(link),
            Ok(None) => Err(Halt::Died(engine.cause_of_death(&self.thread.id).await)),
            Err(error) => Err(Halt::Died(error.to_string())),
        }
    }

    fn take_free_slot(&mut self) -> bool {
        let slot = self.driver.slot.take();
        self.driver.slot = slot.or_else(|| self.region.slots.clone().try_acquire_owned().ok());
        self.driver.slot.is_some()
    }

    /// Waits for something that may take long, saying why, unless the sandbox is called off.
    async fn wait_for<T>(
        &mut self,
        work: impl Future<Output = T>,
        reason: &str,
    ) -> Result<T, Halt> {
        let attend = async {
            let mut noticed = pin!(futures::FutureExt::fuse(tokio::time::sleep(NOTICEABLE)));
            loop {
                tokio::select! {
                    _ = self.driver.roused.changed() => self.refresh().await?,
                    () = &mut noticed => {
                        let mut edit = self.edit().await?;
                        edit.enter(ThreadState::Starting, Some(reason.to_owned()));
                        edit.commit().await?;
                    }
                }
            }
        };
        // Side by side, because `work` may hold the writer that `attend` waits for.
        let done = tokio::select! {
            biased;
            done = work => Ok(done),
            halted = attend => halted,
        };
        // A rousing may have been cut short.
        self.driver.roused.mark_changed();
        done
    }
}

async fn leased<'a>(control: &'a Control, known: &ThreadRow) -> Result<Option<Edit<'a>>> {
    Ok(Edit::by_platform(control, &known.id).await?.filter(|edit| holds_lease(known, &edit.thread)))
}

fn holds_lease(known: &ThreadRow, now: &ThreadRow) -> bool {
    now.is_awake() && now.lease_epoch == known.lease_epoch
}
