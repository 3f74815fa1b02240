//! Making pods, waiting for them while saying why, and removing them.

use std::time::Duration;

use k8s_openapi::api::core::v1::{Event, Pod};
use kube::{
    ResourceExt,
    api::{ListParams, PostParams},
    core::PartialObjectMeta,
};
use parking_lot::Mutex;
use serde::Serialize;
use tokio::time::{Instant, sleep};

use super::{
    Cluster,
    client::{Kind, already_exists, has_collided, in_time, is_over_quota},
    status,
};
use crate::{EngineError, Progress};

/// Passes on why something waits, when that changes.
pub struct Reasons<'a> {
    tell: Progress<'a>,
    last: Mutex<String>,
}

/// Paces one wait: the longer it has lasted, the less often it asks.
pub struct Pace(Instant);

/// A start that takes longer than this is looked into.
const USUAL_START: Duration = Duration::from_secs(5);
const REMOVAL_TIMEOUT: Duration = Duration::from_secs(30);

impl Cluster {
    pub(super) async fn pod(&self, name: &str) -> Result<Option<Pod>, EngineError> {
        let client = self.client().await?;
        client.ask("look for the sandbox", client.api().get_opt(name)).await
    }

    /// Takes `key` or `key=value`, and finds only this installation's.
    pub(super) async fn pods_labelled(
        &self,
        label: &str,
    ) -> Result<Vec<PartialObjectMeta<Pod>>, EngineError> {
        let client = self.client().await?;
        let labelled =
            ListParams::default().labels(&format!("{},{label}", self.options.selector()));
        Ok(client.ask("list the pods", client.api::<Pod>().list_metadata(&labelled)).await?.items)
    }

    /// Takes the place of a pod of that name. That one is never forced out, because on a node that is
    /// cut off it may still write to its volumes.
    pub(super) async fn create_pod(
        &self,
        pod: &Pod,
        reasons: &Reasons<'_>,
    ) -> Result<Pod, EngineError> {
        loop {
            if let Some(pod) = self.create(pod, reasons).await? {
                return Ok(pod);
            }
            if let Err(error) = self.remove_pod(&pod.name_any()).await {
                reasons.give(&error.to_string());
                sleep(USUAL_START).await;
            }
        }
    }

    /// Waits for room in the namespace's quota. `None` if the name is taken.
    pub(super) async fn create<K: Kind + Serialize>(
        &self,
        object: &K,
        reasons: &Reasons<'_>,
    ) -> Result<Option<K>, EngineError> {
        let (client, pace) = (self.client().await?, Pace::new());
        loop {
            let error = match in_time(client.api().create(&PostParams::default(), object)).await {
                Ok(created) => return Ok(Some(created)),
                Err(error) if already_exists(&error) => return Ok(None),
                Err(error) => error,
            };
            let explained = client.explain("make the sandbox", &error);
            if is_over_quota(&error) {
                reasons.give(&explained.to_string());
            } else if !has_collided(&error) {
                return Err(explained);
            }
            pace.pause().await;
        }
    }

    /// Waits for as long as the cluster may yet mend what keeps the pod from running.
    pub(super) async fn until_running(
        &self,
        pod: &Pod,
        reasons: &Reasons<'_>,
    ) -> Result<(), EngineError> {
        let pace = Pace::new();
        loop {
            pace.pause().await;
            match self.again(pod).await {
                Ok(Ok(now)) if status::is_running(&now) => return Ok(()),
                Ok(Ok(now)) => match self.obstacle(&now)? {
                    // A new claim, for one, is unbound for a moment.
                    _ if !pace.is_slow() => {}
                    Some(obstacle) => reasons.give(&obstacle),
                    None => reasons.give(&status::slow(&self.events(pod).await)),
                },
                Ok(Err(cause)) => return Err(EngineError::Failed(cause)),
                Err(error) => reasons.give(&error.to_string()),
            }
        }
    }

    /// Returns the cause.
    pub(super) async fn until_ended(&self, pod: &Pod) -> String {
        let pace = Pace::new();
        loop {
            pace.pause().await;
            if let Ok(Err(cause)) = self.again(pod).await {
                return cause;
            }
        }
    }

    /// Returns once the pod is gone, also if someone else was removing it already.
    pub(super) async fn remove_pod(&self, name: &str) -> Result<(), EngineError> {
        let Some(pod) = self.pod(name).await? else { return Ok(()) };
        self.client().await?.delete::<Pod>(name).await?;
        let pace = Pace::new();
        while self.pod(name).await?.is_some_and(|now| now.uid() == pod.uid()) {
            if pace.0.elapsed() > REMOVAL_TIMEOUT {
                return Err(EngineError::Failed(format!(
                    "The pod {name} has not stopped yet. If its node is lost for good, delete the \
                     node from the cluster."
                )));
            }
            pace.pause().await;
        }
        Ok(())
    }

    /// The pod as it is now, or the cause of its death.
    async fn again(&self, pod: &Pod) -> Result<Result<Pod, String>, EngineError> {
        let now = self.pod(&pod.name_any()).await?.filter(|now| now.uid() == pod.uid());
        let cause = status::cause_of_death(now.as_ref(), &self.options.limits);
        Ok(cause.map_or(Ok(now.unwrap_or_default()), Err))
    }

    /// A project's base is an error, since its setting is more likely wrong than the registry down.
    fn obstacle(&self, pod: &Pod) -> Result<Option<String>, EngineError> {
        match status::unpullable(pod) {
            Some((image, said)) if image != self.options.image => {
                Err(EngineError::Failed(format!(
                    "Kubernetes could not pull the base image {image} ({said}). Name one that the \
                 cluster can pull in the project's settings."
                )))
            }
            // What the node says alternates between the failure and the pause after it.
            Some((image, _)) => Ok(Some(format!(
                "Kubernetes cannot pull the sandbox image {image}. Make it with `ongoing image` and \
                 push it, or set the region's `image_pull_secret`. The pod's events say more."
            ))),
            None => Ok(status::unschedulable(pod)),
        }
    }

    /// They only add to a reason, so a failure is none.
    async fn events(&self, pod: &Pod) -> Vec<Event> {
        let Ok(client) = self.client().await else { return Vec::new() };
        let its = format!("involvedObject.uid={}", pod.uid().unwrap_or_default());
        let events = in_time(client.api().list(&ListParams::default().fields(&its))).await;
        events.map(|events| events.items).unwrap_or_default()
    }
}

impl<'a> Reasons<'a> {
    pub fn new(tell: Progress<'a>) -> Self {
        Self { tell, last: Mutex::default() }
    }

    pub fn give(&self, reason: &str) {
        let mut last = self.last.lock();
        if *last != reason {
            reason.clone_into(&mut last);
            (self.tell)(reason);
        }
    }

    pub fn last(&self) -> String {
        self.last.lock().clone()
    }
}

impl Pace {
    pub fn new() -> Self {
        Self(Instant::now())
    }

    pub async fn pause(&self) {
        sleep((self.0.elapsed() / 8).clamp(Duration::from_millis(200), USUAL_START)).await;
    }

    pub fn is_slow(&self) -> bool {
        self.0.elapsed() > USUAL_START
    }
}
