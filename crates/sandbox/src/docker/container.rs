//! A sandbox in Docker's terms: its name, labels, volumes and confinement.

use std::collections::HashMap;

use bollard::models::{
    ContainerCreateBody, HealthConfig, HostConfig, HostConfigLogConfig, Mount, MountType,
    MountVolumeOptions, ResourcesUlimits,
};
use ongoing_types::ThreadId;

use super::DockerOptions;
use crate::{
    SandboxSpec, Volume,
    engine::GRACE_SECONDS,
    image,
    names::{self, INSTALLATION_LABEL, THREAD_LABEL},
};

impl DockerOptions {
    pub(super) fn image(&self, base: Option<&str>) -> String {
        image::name(base.unwrap_or(&self.base_image), &self.runner)
    }

    pub(super) fn container_name(&self, thread: &ThreadId) -> String {
        names::sandbox(&self.installation, thread)
    }

    pub(super) fn volume_name(&self, volume: &Volume) -> String {
        names::volume(&self.installation, volume)
    }

    pub(super) fn container(&self, spec: &SandboxSpec, cpus: Option<i64>) -> ContainerCreateBody {
        let mut labels = self.labels();
        labels.insert(THREAD_LABEL.into(), spec.thread.to_string());
        ContainerCreateBody {
            image: Some(self.image(spec.base_image.as_deref())),
            entrypoint: Some(vec![image::RUNNER.into()]),
            user: Some(image::USER.into()),
            env: Some(vec![format!("HOME={}", image::HOME)]),
            working_dir: Some(image::WORKSPACE.into()),
            hostname: Some("sandbox".into()),
            labels: Some(labels),
            // Standard input stays open from one server to the next.
            open_stdin: Some(true),
            stdin_once: Some(false),
            stop_signal: Some("SIGTERM".into()),
            stop_timeout: Some(GRACE_SECONDS),
            healthcheck: Some(HealthConfig {
                test: Some(vec!["NONE".into()]),
                ..Default::default()
            }),
            host_config: Some(HostConfig {
                mounts: Some(self.mounts(spec)),
                ..self.confinement(cpus)
            }),
            ..Default::default()
        }
    }

    pub(super) fn confinement(&self, engine_cpus: Option<i64>) -> HostConfig {
        let memory =
            i64::try_from(self.limits.memory_mib.saturating_mul(1 << 20)).unwrap_or(i64::MAX);
        // Docker refuses a limit above what the machine has.
        let cpus = engine_cpus.map_or(self.limits.cpus, |cpus| self.limits.cpus.min(cpus as f64));
        let no_core_dumps =
            ResourcesUlimits { name: Some("core".into()), soft: Some(0), hard: Some(0) };
        HostConfig {
            network_mode: Some("none".into()),
            ipc_mode: Some("private".into()),
            cap_drop: Some(vec!["ALL".into()]),
            security_opt: Some(vec!["no-new-privileges".into()]),
            memory: Some(memory),
            memory_swap: Some(memory),
            nano_cpus: Some((cpus * 1e9) as i64),
            pids_limit: Some(self.limits.processes.into()),
            ulimits: Some(vec![no_core_dumps]),
            // Standard output is the link, so a log would keep every prompt on the engine's disk.
            log_config: Some(HostConfigLogConfig { typ: Some("none".into()), config: None }),
            // The runner must be the first process, whatever the engine's default is.
            init: Some(false),
            runtime: self.runtime.clone(),
            ..Default::default()
        }
    }

    /// Docker makes a missing volume along with the container, which saves two requests.
    fn mounts(&self, spec: &SandboxSpec) -> Vec<Mount> {
        spec.mounts().iter().map(|(volume, folder)| self.mount(volume, folder)).collect()
    }

    pub(super) fn mount(&self, volume: &Volume, target: &str) -> Mount {
        Mount {
            typ: Some(MountType::VOLUME),
            source: Some(self.volume_name(volume)),
            target: Some(target.into()),
            volume_options: Some(MountVolumeOptions {
                labels: Some(self.labels()),
                ..Default::default()
            }),
            ..Default::default()
        }
    }

    pub(super) fn labels(&self) -> HashMap<String, String> {
        HashMap::from([(INSTALLATION_LABEL.into(), self.installation.clone())])
    }
}
