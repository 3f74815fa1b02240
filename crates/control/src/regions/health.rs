//! Whether a region's engine answers. A request may rightly take minutes, so none has a short limit
//! of its own. A cheap probe has one, and when that fails, so does every request under way.
//!
//! These are times of the network, so they do not follow the installation's clock.

use std::time::Duration;

use futures::TryFutureExt;
use ongoing_sandbox::{EngineError, Volume};
use ongoing_types::ThreadId;
use tokio::{
    sync::watch,
    time::{Instant, sleep, timeout, timeout_at},
};

use super::Region;

const PROBE_EVERY: Duration = Duration::from_secs(5);
const PROBE_IN_OUTAGE_EVERY: Duration = Duration::from_secs(2);
const PROBE_TIMEOUT: Duration = Duration::from_secs(10);
/// How long someone waits for a probe whose answer they can do without.
const GLANCE: Duration = Duration::from_secs(1);

pub struct Health {
    latest: watch::Sender<Probe>,
    since: Instant,
}

struct Probe {
    began: Instant,
    /// `None` until the first has ended.
    outcome: Option<Result<(), EngineError>>,
    /// When the engine was last found out of reach, by this probe or an earlier one.
    last_outage: Option<Instant>,
}

impl Region {
    /// Makes a request of the engine. It fails as `Unreachable` if the engine is out of reach, or
    /// gets so meanwhile, in words that anyone may read.
    pub(crate) async fn ask<T>(
        &self,
        request: impl Future<Output = Result<T, EngineError>>,
    ) -> Result<T, EngineError> {
        self.require_reach().await?;
        tokio::select! {
            biased;
            outcome = request => self.judge(outcome).await,
            outage = self.next_outage() => Err(outage),
        }
    }

    /// Does not wait for an engine that is out of reach: its sandboxes are looked over when it is back.
    pub(crate) async fn remove(&self, sandbox: &ThreadId) -> Result<(), EngineError> {
        self.reach()?;
        self.ask(self.engine.remove(sandbox)).await
    }

    pub(crate) async fn remove_volume(&self, volume: &Volume) -> Result<(), EngineError> {
        self.reach()?;
        self.ask(self.engine.remove_volume(volume)).await
    }

    /// Fails if the last probe found the engine out of reach.
    pub(crate) fn reach(&self) -> Result<(), EngineError> {
        match self.last_probe() {
            Some(Err(EngineError::Unreachable(cause))) => Err(self.unreachable(cause)),
            _ => Ok(()),
        }
    }

    /// The same, but an engine that has come back since is noticed.
    pub(crate) async fn require_reach(&self) -> Result<(), EngineError> {
        if self.reach().is_err() {
            _ = timeout(GLANCE, self.probe()).await;
        }
        self.reach()
    }

    /// Waits until the engine is known to answer.
    pub(crate) async fn within_reach(&self) {
        let answers = |probe: &Probe| probe.outcome.is_some() && probe.outage().is_none();
        _ = self.health.latest.subscribe().wait_for(answers).await;
    }

    /// Waits for the next probe that finds the engine out of reach.
    pub(crate) async fn next_outage(&self) -> EngineError {
        let mut probes = self.health.latest.subscribe();
        loop {
            _ = probes.changed().await;
            if let Err(outage) = self.reach() {
                return outage;
            }
        }
    }

    pub(crate) fn last_outage(&self) -> Option<std::time::Instant> {
        self.health.latest.borrow().last_outage.map(Instant::into_std)
    }

    /// An engine that goes away in mid-request may seem to have refused it, so a probe decides.
    pub(super) async fn judge<T>(&self, outcome: Result<T, EngineError>) -> Result<T, EngineError> {
        let error = match outcome {
            Ok(answer) => return Ok(answer),
            Err(EngineError::Unreachable(cause)) => self.unreachable(cause),
            Err(error) => error,
        };
        self.probe().await;
        self.reach().and(Err(error))
    }

    pub(super) fn last_probe(&self) -> Option<Result<(), EngineError>> {
        self.health.latest.borrow().outcome.clone()
    }

    /// Waits only in a server's first moment.
    pub(super) async fn allow_first_probe(&self) {
        let mut probes = self.health.latest.subscribe();
        _ = timeout_at(self.health.since + GLANCE, probes.wait_for(|it| it.outcome.is_some()))
            .await;
    }

    pub(super) async fn keep_probing(&self) {
        loop {
            self.probe().await;
            sleep(if self.reach().is_ok() { PROBE_EVERY } else { PROBE_IN_OUTAGE_EVERY }).await;
        }
    }

    pub(super) async fn probe(&self) {
        let began = Instant::now();
        let check = self.engine.check_engine().and_then(|()| self.engine.check());
        let outcome = timeout(PROBE_TIMEOUT, check).await.unwrap_or_else(|_| {
            Err(EngineError::Unreachable(format!(
                "{} has not answered for {} seconds. Check that it runs, and the network to it.",
                self.profile.kind.name(),
                PROBE_TIMEOUT.as_secs()
            )))
        });
        let mut probe = Probe { began, outcome: Some(outcome), last_outage: None };
        self.health.latest.send_if_modified(|latest| {
            // One that hung says nothing against a later one that was answered.
            if latest.began > began {
                return false;
            }
            match (latest.outage(), probe.outage()) {
                (None, Some(cause)) => {
                    tracing::warn!("The region `{}` is out of reach. {cause}", self.id)
                }
                (Some(_), None) => tracing::info!("The region `{}` answers again", self.id),
                _ => {}
            }
            probe.last_outage = probe.outage().map(|_| Instant::now()).or(latest.last_outage);
            *latest = probe;
            true
        });
    }

    fn unreachable(&self, cause: String) -> EngineError {
        EngineError::Unreachable(self.for_members(cause))
    }
}

impl Probe {
    fn outage(&self) -> Option<&str> {
        match &self.outcome {
            Some(Err(EngineError::Unreachable(cause))) => Some(cause),
            _ => None,
        }
    }
}

impl Default for Health {
    fn default() -> Self {
        let since = Instant::now();
        Self {
            latest: watch::Sender::new(Probe { began: since, outcome: None, last_outage: None }),
            since,
        }
    }
}
