//! Finds out whether sandboxes work in the cluster, and whether it enforces their network policy,
//! which a cluster may accept and then ignore.
//!
//! That a pod cannot reach something proves little, because a firewall or a wrong address looks the
//! same. So the probes dial the link port itself, and differ only in the label that the policy asks
//! for. The first has it, and must get through. The second lacks it, and must be blocked from its
//! first dial on. Then it is given the label, and must get through as well.

use std::{pin::pin, time::Duration};

use k8s_openapi::{api::core::v1::Pod, jiff::Timestamp};
use kube::ResourceExt;
use serde_json::json;
use tokio::time::sleep;

use super::{
    Cluster,
    lifecycle::Reasons,
    pod::{PROBE_LABEL, PROBE_SECONDS},
    policy::LINK_LABEL,
};
use crate::EngineError;

#[derive(Clone, PartialEq)]
pub enum Verdict {
    /// With what stands in the way of one.
    Open(String),
    Passed,
    Unenforced,
}

const INSPECTING: &str = "The server is trying out the cluster, which takes a few seconds.";
const UNENFORCED: &str = "The cluster does not enforce network policies, so a sandbox could reach \
    the network, and none is started. Install a network plugin that enforces them, or set the \
    region's `accept_unenforced_policy`.";

/// Time for several dials.
const BLOCKED_FOR: Duration = Duration::from_secs(4);
const AFTER_PASSING: Duration = Duration::from_secs(60 * 60);
const AFTER_REFUSING: Duration = Duration::from_secs(30);
const AFTER_FAILING: Duration = Duration::from_secs(5);

impl Cluster {
    pub(super) async fn keep_inspecting(&self) {
        // A verdict stands until there is another: a full cluster has no room for a probe.
        let hold_up = |reason: &str| {
            if matches!(*self.verdict.borrow(), Verdict::Open(_)) {
                self.verdict.send_replace(Verdict::Open(reason.to_owned()));
            }
        };
        let mut failures = 0;
        loop {
            let pause = match self.inspect(&Reasons::new(&hold_up)).await {
                Ok(verdict) => {
                    failures = 0;
                    let has_passed = verdict == Verdict::Passed;
                    self.verdict.send_replace(verdict);
                    if has_passed { AFTER_PASSING } else { AFTER_REFUSING }
                }
                Err(error) => {
                    failures += 1;
                    hold_up(&error.to_string());
                    AFTER_REFUSING.min(AFTER_FAILING * failures)
                }
            };
            sleep(pause).await;
        }
    }

    pub(super) async fn until_inspected(&self, reasons: &Reasons<'_>) -> Result<(), EngineError> {
        let mut verdicts = self.verdict.subscribe();
        loop {
            match &*verdicts.borrow_and_update() {
                Verdict::Open(reason) => reasons.give(reason),
                settled => return settled.outcome(),
            }
            verdicts.changed().await.ok();
        }
    }

    async fn inspect(&self, reasons: &Reasons<'_>) -> Result<Verdict, EngineError> {
        self.client().await?.check_permissions().await?;
        self.apply_policies().await?;
        self.remove_abandoned_probes().await?;

        let allowed = self.create_probe(true, reasons).await?;
        let linked = self.first_link(&allowed, reasons).await.map(drop);
        self.discard_probe(&allowed).await;
        linked?;
        if self.options.accept_unenforced_policy {
            return Ok(Verdict::Passed);
        }
        reasons.give(INSPECTING);
        let denied = self.create_probe(false, reasons).await?;
        let verdict = self.judge(&denied, reasons).await;
        self.discard_probe(&denied).await;
        verdict
    }

    async fn judge(&self, denied: &Pod, reasons: &Reasons<'_>) -> Result<Verdict, EngineError> {
        let mut linked = pin!(self.first_link(denied, reasons));
        let has_tried = async {
            self.until_running(denied, reasons).await?;
            sleep(BLOCKED_FOR).await;
            Ok::<_, EngineError>(())
        };
        tokio::select! {
            linked = &mut linked => return linked.map(|_| Verdict::Unenforced),
            tried = has_tried => tried?,
        }
        let label = json!({ "labels": { LINK_LABEL: "" } });
        self.client().await?.amend::<Pod>(&denied.name_any(), label).await?;
        let (_, greeting) = linked.await?;
        // A policy that takes hold only after a pod has started leaves a gap.
        Ok(if greeting.was_blocked { Verdict::Passed } else { Verdict::Unenforced })
    }

    async fn create_probe(
        &self,
        may_link: bool,
        reasons: &Reasons<'_>,
    ) -> Result<Pod, EngineError> {
        self.create_pod(&self.options.probe_pod(may_link, self.addresses().await?), reasons).await
    }

    /// If it fails, a later inspection finds the pod.
    async fn discard_probe(&self, probe: &Pod) {
        if let Ok(client) = self.client().await {
            client.delete::<Pod>(&probe.name_any()).await.ok();
        }
    }

    async fn remove_abandoned_probes(&self) -> Result<(), EngineError> {
        let cutoff = Timestamp::now() - Duration::from_secs(PROBE_SECONDS);
        for probe in self.pods_labelled(PROBE_LABEL).await? {
            if probe.creation_timestamp().is_some_and(|created| created.0 < cutoff) {
                self.client().await?.delete::<Pod>(&probe.name_any()).await?;
            }
        }
        Ok(())
    }
}

impl Verdict {
    pub fn outcome(&self) -> Result<(), EngineError> {
        match self {
            Self::Open(reason) => Err(EngineError::Failed(reason.clone())),
            Self::Passed => Ok(()),
            Self::Unenforced => Err(EngineError::Failed(UNENFORCED.into())),
        }
    }
}

impl Default for Verdict {
    fn default() -> Self {
        Self::Open(INSPECTING.into())
    }
}
