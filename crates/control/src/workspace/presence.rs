//! A person's own use of a sandbox, through a terminal or a preview. It lasts only while they may
//! act in the thread, and keeps the sandbox by being active, not by being connected.

use std::{pin::pin, time::Duration};

use ongoing_link::{
    Stream,
    tunnel::{self, Destination, Refusal},
};
use ongoing_types::{ErrorCode, ThreadId};
use tokio::{sync::watch, time::timeout};

use super::{Runner, participants_thread, runner::lost};
use crate::{Caller, Control, Result, driver::Place, threads::ThreadRow};

/// How long a tunnel waits for its turn on the link, and then for the runner.
const PATIENCE: Duration = Duration::from_secs(30);

pub struct Presence {
    pub control: Control,
    pub caller: Caller,
    /// As it was when they came.
    pub thread: ThreadRow,
    changes: watch::Receiver<u64>,
}

impl Presence {
    pub async fn of(control: &Control, caller: &Caller, id: &ThreadId) -> Result<Self> {
        let changes = control.access.watch();
        let thread = may_enter(control, caller, id).await?;
        Ok(Self { control: control.clone(), caller: caller.clone(), thread, changes })
    }

    /// `None` unless the thread's sandbox is up. It wakes none, and does not keep this one.
    pub async fn runner(&self) -> Result<Option<Runner>> {
        if !self.thread.has_sandbox() {
            return Ok(None);
        }
        let Runner(pass) = Runner::of(&self.control, &self.thread).await?;
        Ok(Some(Runner(pass.uncounted())))
    }

    /// Runs `work` unless they lose access first.
    pub async fn during<T>(&mut self, work: impl Future<Output = T>) -> Option<T> {
        let Self { control, caller, thread, changes } = self;
        let mut work = pin!(work);
        loop {
            let until_change = async {
                tokio::select! {
                    biased;
                    _ = changes.changed() => None,
                    outcome = &mut work => Some(outcome),
                }
            };
            if let Some(outcome) = caller.while_allowed(control, until_change).await? {
                return Some(outcome);
            }
            may_enter(control, caller, &thread.id).await.ok()?;
        }
    }
}

impl Runner {
    pub(crate) async fn tunnel(
        &self,
        to: &Destination,
    ) -> Result<Result<(Stream, Place), Refusal>> {
        let crowded = "Too many connections to this sandbox are open. Close some of its tabs.";
        let opened = timeout(PATIENCE, self.0.open_tunnel(to)).await;
        let (mut stream, place) =
            opened.map_err(|_| ErrorCode::RateLimited.because(crowded))?.map_err(lost)?;
        let answer = timeout(PATIENCE, tunnel::ask(&mut stream, to)).await;
        Ok(answer.map_err(lost)?.map_err(lost)?.map(|()| (stream, place)))
    }
}

async fn may_enter(control: &Control, caller: &Caller, id: &ThreadId) -> Result<ThreadRow> {
    let thread = participants_thread(control, caller, id).await?;
    if caller.read_only {
        let message = "Terminals and previews can change things. Use a key that is not read-only.";
        return Err(ErrorCode::ReadOnlyKey.because(message).into());
    }
    if thread.subscription().is_some() && thread.owner_id != *caller.id() {
        let message = "This thread's sandbox holds its owner's login, so only they enter it.";
        return Err(ErrorCode::Forbidden.because(message).into());
    }
    Ok(thread)
}
