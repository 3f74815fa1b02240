//! A sandbox in Kubernetes' terms: its name, labels, volumes, placement and confinement. Every pod
//! meets the `restricted` Pod Security level.

use k8s_openapi::api::core::v1::Pod;
use ongoing_link::dial::{fingerprint, variables};
use ongoing_types::ThreadId;
use serde_json::{Value, json};

use super::{
    KubernetesOptions,
    client::object,
    links::{Addresses, SERVER_ANNOTATION, TOKEN_ANNOTATION},
    policy::LINK_LABEL,
    volumes::Mount,
};
use crate::{
    SandboxSpec, Volume,
    engine::GRACE_SECONDS,
    image,
    names::{self, COPY_LABEL, INSTALLATION_LABEL, THREAD_LABEL},
};

pub const CONTAINER: &str = "sandbox";
pub const PROBE_LABEL: &str = "ongoing.probe";
/// These end the pods that a killed server or command leaves behind.
pub const PROBE_SECONDS: u64 = 15 * 60;
const COPY_SECONDS: u64 = 12 * 60 * 60;

/// A volume's own root belongs to root and may hold `lost+found`, so this folder in it is mounted.
const FILES: &str = "files";
const AGENTS: &str = "/opt/ongoing";

impl KubernetesOptions {
    pub(super) fn pod_name(&self, thread: &ThreadId) -> String {
        names::sandbox(&self.installation, thread).replace('_', "-")
    }

    pub(super) fn claim_name(&self, volume: &Volume) -> String {
        names::volume(&self.installation, volume).replace('_', "-")
    }

    pub(super) fn selector(&self) -> String {
        format!("{INSTALLATION_LABEL}={}", self.installation)
    }

    pub(super) fn sandbox_pod(&self, spec: &SandboxSpec, mounts: &[Mount], to: Addresses) -> Pod {
        let mut pod = self.pod(&self.pod_name(&spec.thread), mounts, spec.base_image.as_deref());
        pod["metadata"]["labels"][THREAD_LABEL] = json!(spec.thread);
        pod["metadata"]["labels"][LINK_LABEL] = json!("");
        self.run_runner(pod, to)
    }

    /// A runner without a thread, which the network policy may or may not let through.
    pub(super) fn probe_pod(&self, may_link: bool, to: Addresses) -> Pod {
        let mut pod = self.pod(&self.random_name("probe"), &[], None);
        pod["metadata"]["labels"][PROBE_LABEL] = json!("");
        if may_link {
            pod["metadata"]["labels"][LINK_LABEL] = json!("");
        }
        pod["spec"]["activeDeadlineSeconds"] = json!(PROBE_SECONDS);
        self.run_runner(pod, to)
    }

    /// It only waits for commands.
    pub(super) fn copy_pod(&self, mount: &Mount) -> Pod {
        let mut pod = self.pod(&self.random_name("copy"), std::slice::from_ref(mount), None);
        pod["metadata"]["labels"][COPY_LABEL] = json!(label_of(&mount.volume).1);
        pod["spec"]["terminationGracePeriodSeconds"] = json!(1);
        pod["spec"]["activeDeadlineSeconds"] = json!(COPY_SECONDS);
        pod["spec"]["containers"][0]["command"] =
            json!(["/bin/sh", "-c", "trap exit TERM; sleep infinity & wait"]);
        object(pod)
    }

    fn random_name(&self, purpose: &str) -> String {
        format!("ongoing-{}-{purpose}-{:08x}", self.installation, rand::random::<u32>())
    }

    fn run_runner(&self, mut pod: Value, to: Addresses) -> Pod {
        let ticket = fingerprint(rand::random::<[u8; 32]>());
        pod["metadata"]["annotations"] =
            json!({ SERVER_ANNOTATION: to.this_server, TOKEN_ANNOTATION: fingerprint(&ticket) });
        let container = &mut pod["spec"]["containers"][0];
        container["command"] = json!([image::RUNNER]);
        container["env"] = json!([
            { "name": "HOME", "value": image::HOME },
            { "name": variables::ADDRESS, "value": to.any_server },
            { "name": variables::SANDBOX, "valueFrom": { "fieldRef": { "fieldPath": "metadata.uid" } } },
            { "name": variables::TICKET, "value": ticket },
            { "name": variables::PROCESSES, "value": self.limits.processes.to_string() },
        ]);
        object(pod)
    }

    fn pod(&self, name: &str, mounts: &[Mount], base: Option<&str>) -> Value {
        let mut layout = Layout::default();
        let mut labels = json!({ INSTALLATION_LABEL: self.installation });
        for mount in mounts {
            layout.add_claim(&self.claim_name(&mount.volume), mount);
            let (key, id) = label_of(&mount.volume);
            labels[key] = json!(id);
        }
        if base.is_some() {
            layout.add_agents(mounts);
        }

        let mut main = self.container(CONTAINER, base.unwrap_or(&self.image), &layout.mounts);
        main["workingDir"] = json!(image::WORKSPACE);
        let set_up = (!layout.steps.is_empty()).then(|| {
            let mut set_up = self.container("set-up", &self.image, &layout.set_up_mounts);
            set_up["command"] = json!(["/bin/sh", "-ec", layout.steps.join("\n")]);
            [set_up]
        });
        json!({
            "metadata": { "name": name, "labels": labels },
            "spec": {
                "initContainers": set_up,
                "containers": [main],
                "volumes": layout.volumes,
                "affinity": self.affinity(mounts),
                "runtimeClassName": self.runtime,
                "imagePullSecrets": self.image_pull_secret.as_ref().map(|name| [json!({ "name": name })]),
                "hostname": "sandbox",
                "restartPolicy": "Never",
                "terminationGracePeriodSeconds": GRACE_SECONDS,
                "automountServiceAccountToken": false,
                "enableServiceLinks": false,
                // A lookup then fails at once, as it does without a network.
                "dnsPolicy": "None",
                "dnsConfig": { "nameservers": ["127.0.0.1"] },
                "securityContext": {
                    "runAsNonRoot": true,
                    "runAsUser": image::USER_ID,
                    "runAsGroup": image::USER_ID,
                    "fsGroup": image::USER_ID,
                    // Otherwise every start would change the mode of every file.
                    "fsGroupChangePolicy": "OnRootMismatch",
                    "seccompProfile": { "type": "RuntimeDefault" },
                },
            },
        })
    }

    fn container(&self, name: &str, image: &str, mounts: &[Value]) -> Value {
        let Self { limits, requests, .. } = self;
        let amounts = |memory_mib: u64, cpus: f64| json!({ "memory": format!("{memory_mib}Mi"), "cpu": format!("{:.0}m", cpus * 1000.0) });
        json!({
            "name": name,
            "image": image,
            "imagePullPolicy": "IfNotPresent",
            "volumeMounts": mounts,
            "terminationMessagePolicy": "FallbackToLogsOnError",
            "resources": {
                "limits": amounts(limits.memory_mib, limits.cpus),
                "requests": amounts(requests.memory_mib.min(limits.memory_mib), requests.cpus.min(limits.cpus)),
            },
            "securityContext": { "allowPrivilegeEscalation": false, "capabilities": { "drop": ["ALL"] } },
        })
    }

    /// A pod goes where the others that use its volume are. The scheduler lets the first go anywhere,
    /// and counts it from then on, so this holds for pods that start at the same moment. Several
    /// required terms would match only pods that share all of them, so a further volume is a wish.
    fn affinity(&self, mounts: &[Mount]) -> Option<Value> {
        let volumes = mounts.iter().map(|mount| &mount.volume);
        let mut terms = volumes.filter(|volume| self.storage.is_single_node(volume)).map(|volume| {
            let (key, id) = label_of(volume);
            let labels = json!({ INSTALLATION_LABEL: self.installation, key: id });
            json!({ "topologyKey": "kubernetes.io/hostname", "labelSelector": { "matchLabels": labels } })
        });
        let required = terms.next()?;
        let wishes: Vec<_> =
            terms.map(|term| json!({ "weight": 100, "podAffinityTerm": term })).collect();
        Some(json!({ "podAffinity": {
            "requiredDuringSchedulingIgnoredDuringExecution": [required],
            "preferredDuringSchedulingIgnoredDuringExecution": wishes,
        } }))
    }
}

/// Every pod that mounts the volume has this label.
pub fn label_of(volume: &Volume) -> (&'static str, &str) {
    match volume {
        Volume::Workspace(project) => ("ongoing.workspace", project.as_str()),
        Volume::Home(thread) => ("ongoing.home", thread.as_str()),
        Volume::Login(login) => ("ongoing.login", login.as_str()),
    }
}

/// A pod's volumes, and what a first container must do to them. That container costs a second or
/// two, so most starts have none.
#[derive(Default)]
struct Layout {
    volumes: Vec<Value>,
    mounts: Vec<Value>,
    set_up_mounts: Vec<Value>,
    steps: Vec<String>,
}

impl Layout {
    fn add_claim(&mut self, claim: &str, mount: &Mount) {
        let name = self.add_volume("persistentVolumeClaim", json!({ "claimName": claim }));
        self.mounts.push(json!({ "name": name, "mountPath": mount.path, "subPath": FILES }));
        if !mount.is_prepared {
            let mode = if matches!(mount.volume, Volume::Login(_)) { "00700" } else { "00755" };
            self.steps.push(format!("mkdir -p -m {mode} /mnt/{name}/{FILES}"));
        }
    }

    /// Gives another base what `ongoing image` would have added to it.
    fn add_agents(&mut self, mounts: &[Mount]) {
        let name = self.add_volume("emptyDir", json!({}));
        for path in [AGENTS, "/etc/passwd", "/etc/group"] {
            let copy = path.rsplit('/').next();
            self.mounts.push(
                json!({ "name": name, "mountPath": path, "subPath": copy, "readOnly": true }),
            );
            self.steps.push(format!("cp -R {path} /mnt/{name}"));
        }
        for path in [image::WORKSPACE, image::HOME] {
            if !mounts.iter().any(|mount| mount.path == path) {
                let folder = path.trim_start_matches('/');
                self.mounts.push(json!({ "name": name, "mountPath": path, "subPath": folder }));
                self.steps.push(format!("mkdir -p /mnt/{name}/{folder}"));
            }
        }
    }

    /// Returns its name.
    fn add_volume(&mut self, kind: &str, source: Value) -> String {
        let name = format!("volume-{}", self.volumes.len());
        self.volumes.push(json!({ "name": name, kind: source }));
        self.set_up_mounts.push(json!({ "name": name, "mountPath": format!("/mnt/{name}") }));
        name
    }
}
