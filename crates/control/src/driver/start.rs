//! Starting a container. It may have to wait for room, its image and the engine, and says so.

use std::{pin::pin, time::Duration};

use ongoing_link::Link;
use ongoing_sandbox::{EngineError, SandboxSpec};
use ongoing_types::ThreadState;

use super::{
    capacity,
    session::{Halt, Sandbox, Session},
};
use crate::{logins, projects, regions::Slot};

/// A wait is mentioned in the thread once it has lasted this long.
const NOTICEABLE: Duration = Duration::from_secs(1);

impl Session<'_> {
    /// Starts a container, for an agent or for a visit.
    pub async fn start(&mut self) -> Result<Sandbox, Halt> {
        let (control, region) = (self.control, self.region);
        self.refresh().await?;
        region.require_reach().await?;
        if self.driver.slot.is_none() {
            self.driver.slot = Some(Box::pin(self.queue()).await?);
        }
        let preparing =
            "The sandbox image is being prepared. That happens once, and takes a few minutes.";
        let base_image = projects::image::to_start(control, &self.thread.project_id).await?;
        let base_image = base_image.map_err(Halt::Died)?;
        let prepared = self.wait_for(region.ensure_image(&base_image), preparing).await?;

        let spec = SandboxSpec {
            thread: self.thread.id.clone(),
            project: self.thread.project_id.clone(),
            login: logins::to_mount(control, &self.thread).await?,
            base_image,
        };
        let started = match prepared {
            Ok(()) => self.start_on_engine(&spec).await?,
            Err(error) => Err(error),
        };
        started.map(|link| self.sandbox(link)).map_err(|error| {
            region.doubt_image();
            error.into()
        })
    }

    /// Shows why the engine lets the sandbox wait, if it does.
    async fn start_on_engine(
        &mut self,
        spec: &SandboxSpec,
    ) -> Result<Result<Link, EngineError>, Halt> {
        let (latest, mut reasons) = tokio::sync::watch::channel(None);
        let waiting = |reason: &str| _ = latest.send_replace(Some(reason.to_owned()));
        let region = self.region;
        let mut started = pin!(region.ask(region.engine.start(spec, &waiting)));
        loop {
            let reason = reasons.borrow_and_update().clone();
            let news = async {
                tokio::select! {
                    started = &mut started => Some(started),
                    _ = reasons.changed() => None,
                }
            };
            let news = match reason {
                Some(reason) => self.wait_for(news, &reason).await?,
                None => news.await,
            };
            if let Some(started) = news {
                return Ok(started);
            }
        }
    }

    /// Waits for room in the region.
    async fn queue(&mut self) -> Result<Slot, Halt> {
        let (control, region) = (self.control, self.region);
        let (slot, may_run) = Slot::queue(control, region, &self.thread.id).await?;
        if !may_run {
            if self.thread.spare && !self.driver.door.is_awaited() {
                return Err(Halt::Died("There is no room for a spare.".to_owned()));
            }
            let queued = "Every sandbox is at work. This one starts as soon as another is free.";
            self.wait_for(capacity::await_turn(control, region, &slot), queued).await??;
        }
        Ok(slot)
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
                    () = &mut noticed, if self.thread.is_awake() => {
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
