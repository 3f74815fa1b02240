//! What a pod's status means, as sentences for a person.

use k8s_openapi::api::core::v1::{
    ContainerStateTerminated, ContainerStatus, Event, Pod, PodCondition,
};
use ongoing_link::dial::TOO_MANY_PROCESSES;

use super::pod::CONTAINER;
use crate::Limits;

/// How much is quoted of what the cluster or a container has said.
const QUOTED_CHARS: usize = 400;

pub fn is_running(pod: &Pod) -> bool {
    containers(pod).any(|it| it.name == CONTAINER && it.state.iter().any(|it| it.running.is_some()))
}

/// The status lags behind, so a runner may have linked already while its pod is still pending.
pub fn may_run(pod: &Pod) -> bool {
    !has_ended(pod) && pod.spec.as_ref().is_some_and(|spec| spec.node_name.is_some())
}

/// `None` while the pod runs or still may.
pub fn cause_of_death(pod: Option<&Pod>, limits: &Limits) -> Option<String> {
    let removed = "The sandbox's pod was removed from the cluster, by hand or to drain its node.";
    let Some(pod) = pod else { return Some(removed.into()) };
    if !has_ended(pod) {
        return None;
    }
    let refusal = pod.status.iter().find_map(|it| it.message.as_ref().or(it.reason.as_ref()));
    let disruption = condition(pod, "DisruptionTarget", "True").and_then(|it| it.message.as_ref());
    if let Some(why) = refusal.or(disruption) {
        return Some(format!("Kubernetes evicted the sandbox: {}.", quote(why)));
    }
    let exit = failure(pod).filter(|_| pod.metadata.deletion_timestamp.is_none());
    let Some(ContainerStateTerminated { exit_code, reason, message, .. }) = exit else {
        return Some(match pod.metadata.deletion_timestamp {
            Some(_) => removed.into(),
            None => "The sandbox was stopped from outside, or its node shut down.".into(),
        });
    };
    Some(match (*exit_code, reason.as_deref()) {
        // The reason is also given when only a command ran out, and the sandbox lived on.
        (137, Some("OOMKilled")) => limits.out_of_memory(),
        (137, _) => "The sandbox was killed from outside (exit code 137).".into(),
        (TOO_MANY_PROCESSES, _) => format!(
            "The sandbox went over its limit of {} processes and threads. Raise \
             `sandbox.processes` if the work needs more.",
            limits.processes
        ),
        (_, Some("StartError")) => format!(
            "Kubernetes could not run the sandbox: {}. Check that `ongoing image` made the \
             region's `image`, and that `sandbox.memory_mib` is enough.",
            quote(message.as_deref().unwrap_or_default())
        ),
        (code, _) => {
            let said = message.iter().map(|said| format!(": {}", quote(said)));
            format!("The sandbox exited with code {code}{}.", String::from_iter(said))
        }
    })
}

/// The image that a container waits for in vain, and what the node said of it.
pub fn unpullable(pod: &Pod) -> Option<(&str, String)> {
    containers(pod).find_map(|container| {
        let waiting = container.state.as_ref()?.waiting.as_ref()?;
        let said = quote(waiting.message.as_deref().unwrap_or_default());
        waiting.reason.as_ref()?.contains("Image").then_some((container.image.as_str(), said))
    })
}

pub fn unschedulable(pod: &Pod) -> Option<String> {
    let said = condition(pod, "PodScheduled", "False")?.message.as_ref()?;
    // The rest is about pods of a lower priority, which rarely helps.
    let said = quote(said.split(" preemption:").next()?.trim_end_matches(" not found"));
    Some(if said.contains("PersistentVolumeClaim") || said.contains("persistent volume") {
        format!(
            "The sandbox waits for a volume: {said}. Check the region's `storage_class`, and that \
             it offers the size and the access mode."
        )
    } else {
        format!("No node can take the sandbox yet: {said}. It starts as soon as one can.")
    })
}

/// For a pod whose status says nothing, such as one whose volume does not attach.
pub fn slow(events: &[Event]) -> String {
    let telling = events.iter().filter(|event| match event.reason.as_deref() {
        Some("Pulling") => true,
        // That is over, or the status would say so.
        Some("FailedScheduling") => false,
        _ => event.type_.as_deref() == Some("Warning"),
    });
    let latest = telling.max_by_key(|event| &event.last_timestamp);
    match latest.and_then(|event| event.message.as_ref()) {
        Some(said) => format!("Kubernetes is still starting the sandbox: {}.", quote(said)),
        None => "Kubernetes is still starting the sandbox.".into(),
    }
}

pub fn quote(said: &str) -> String {
    let said = said.split_whitespace().collect::<Vec<_>>().join(" ");
    said.trim_end_matches('.').chars().take(QUOTED_CHARS).collect()
}

fn has_ended(pod: &Pod) -> bool {
    let phase = pod.status.as_ref().and_then(|status| status.phase.as_deref());
    matches!(phase, Some("Succeeded" | "Failed"))
        || pod.metadata.deletion_timestamp.is_some()
        || failure(pod).is_some()
}

fn failure(pod: &Pod) -> Option<&ContainerStateTerminated> {
    containers(pod)
        .filter_map(|it| it.state.as_ref()?.terminated.as_ref())
        .find(|it| it.exit_code != 0)
}

fn containers(pod: &Pod) -> impl Iterator<Item = &ContainerStatus> {
    let lists =
        pod.status.iter().flat_map(|it| [&it.init_container_statuses, &it.container_statuses]);
    lists.flatten().flatten()
}

fn condition<'a>(pod: &'a Pod, kind: &str, status: &str) -> Option<&'a PodCondition> {
    pod.status
        .as_ref()?
        .conditions
        .as_ref()?
        .iter()
        .find(|it| it.type_ == kind && it.status == status)
}
