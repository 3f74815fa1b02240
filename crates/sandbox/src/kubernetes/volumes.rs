//! Volumes as claims, and copying them out and in. The image's `tar` does that in a pod as confined
//! as a sandbox, so it reads what the agent can read, and what it unpacks is the agent's.

use std::{
    io::{self, Read, Write},
    time::Duration,
};

use async_trait::async_trait;
use futures::future::try_join_all;
use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Pod};
use kube::{ResourceExt, api::AttachParams};
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::{
    Cluster, Kubernetes, Storage,
    client::object,
    lifecycle::{Pace, Reasons},
    pod::{CONTAINER, label_of},
    status,
};
use crate::{
    Copies, EngineError, Volume,
    copying::{self, CHUNK_BYTES, FOLDER},
    names::{COPY_LABEL, INSTALLATION_LABEL},
};

/// A volume whose claim exists.
pub struct Mount {
    pub volume: Volume,
    pub path: &'static str,
    /// Whether a pod has made the folder in it that is mounted.
    pub is_prepared: bool,
}

const PREPARED_ANNOTATION: &str = "ongoing.prepared";
/// The least that many providers sell.
const LOGIN_GIB: u32 = 1;
/// `tar` stops at the archive's end, but the padding after it must be read too.
const UNPACK: &str = "tar --extract --no-same-owner --same-permissions --file=- && cat >/dev/null";
const COPY_START_TIMEOUT: Duration = Duration::from_secs(10 * 60);
const KEPT_BYTES: u64 = 4096;

impl Storage {
    pub(super) fn is_single_node(&self, volume: &Volume) -> bool {
        !self.read_write_many || matches!(volume, Volume::Home(_))
    }
}

impl Cluster {
    /// Makes the claims that are missing.
    pub(super) async fn claim(
        &self,
        wanted: Vec<(Volume, &'static str)>,
        reasons: &Reasons<'_>,
    ) -> Result<Vec<Mount>, EngineError> {
        try_join_all(wanted.into_iter().map(|(volume, path)| self.mount(volume, path, reasons)))
            .await
    }

    pub(super) async fn mark_prepared(&self, mounts: &[Mount]) -> Result<(), EngineError> {
        let client = self.client().await?;
        for mount in mounts.iter().filter(|mount| !mount.is_prepared) {
            let mark = json!({ "annotations": { PREPARED_ANNOTATION: "" } });
            client
                .amend::<PersistentVolumeClaim>(&self.options.claim_name(&mount.volume), mark)
                .await?;
        }
        Ok(())
    }

    /// Kubernetes keeps the claim until no pod uses it, so those that copies have left go first.
    pub(super) async fn remove_claim(&self, volume: &Volume) -> Result<(), EngineError> {
        for pod in self.pods_labelled(&format!("{COPY_LABEL}={}", label_of(volume).1)).await? {
            self.remove_pod(&pod.name_any()).await?;
        }
        self.client().await?.delete::<PersistentVolumeClaim>(&self.options.claim_name(volume)).await
    }

    async fn mount(
        &self,
        volume: Volume,
        path: &'static str,
        reasons: &Reasons<'_>,
    ) -> Result<Mount, EngineError> {
        let pace = Pace::new();
        let is_prepared = loop {
            match self.find_claim(&volume).await? {
                Some(claim) if claim.metadata.deletion_timestamp.is_some() => {
                    if pace.is_slow() {
                        reasons.give(&format!(
                            "The claim {} is still being removed.",
                            claim.name_any()
                        ));
                    }
                    pace.pause().await;
                }
                Some(claim) => break is_prepared(&claim),
                None => {
                    self.create(&self.new_claim(&volume), reasons).await?;
                    break false;
                }
            }
        };
        Ok(Mount { volume, path, is_prepared })
    }

    async fn find_claim(
        &self,
        volume: &Volume,
    ) -> Result<Option<PersistentVolumeClaim>, EngineError> {
        let client = self.client().await?;
        client
            .ask("look for a volume", client.api().get_opt(&self.options.claim_name(volume)))
            .await
    }

    fn new_claim(&self, volume: &Volume) -> PersistentVolumeClaim {
        let (options, storage) = (&self.options, &self.options.storage);
        let gib = match volume {
            Volume::Workspace(_) => storage.workspace_gib,
            Volume::Home(_) => storage.home_gib,
            Volume::Login(_) => LOGIN_GIB,
        };
        let labels = json!({ INSTALLATION_LABEL: options.installation });
        object(json!({
            "metadata": { "name": options.claim_name(volume), "labels": labels },
            "spec": {
                "storageClassName": storage.class,
                "accessModes": [if storage.is_single_node(volume) { "ReadWriteOnce" } else { "ReadWriteMany" }],
                "resources": { "requests": { "storage": format!("{gib}Gi") } },
            },
        }))
    }

    /// Runs a command on a volume, in a pod of its own.
    async fn copy(
        &self,
        volume: &Volume,
        command: &str,
        source: Option<&mut dyn Read>,
        sink: &mut dyn Write,
    ) -> Result<(), EngineError> {
        let reasons = Reasons::new(&|reason| tracing::info!("{reason}"));
        self.apply_policies().await?;
        let mount = self.mount(volume.clone(), FOLDER, &reasons).await?;
        let pod = self.options.copy_pod(&mount);
        let started =
            async { self.until_running(&self.create_pod(&pod, &reasons).await?, &reasons).await };
        let copied = async {
            let started = tokio::time::timeout(COPY_START_TIMEOUT, started).await;
            started.map_err(|_| EngineError::Failed(reasons.last()))??;
            self.execute(&pod, command, source, sink).await?;
            self.mark_prepared(std::slice::from_ref(&mount)).await
        };
        copied.await.and(self.client().await?.delete::<Pod>(&pod.name_any()).await)
    }

    async fn execute(
        &self,
        pod: &Pod,
        command: &str,
        source: Option<&mut dyn Read>,
        sink: &mut dyn Write,
    ) -> Result<(), EngineError> {
        let (client, name) = (self.client().await?, pod.name_any());
        let streams = AttachParams::default().container(CONTAINER).stdin(source.is_some());
        let streams = streams.max_stdin_buf_size(CHUNK_BYTES).max_stdout_buf_size(CHUNK_BYTES);
        let script = format!("cd {FOLDER} || exit; {command}");
        let pods = client.api::<Pod>();
        let mut process = client
            .ask("copy a volume", pods.exec(&name, ["/bin/sh", "-c", &script], &streams))
            .await?;
        let asked_for = "these streams were asked for";
        let (input, ended) = (process.stdin(), process.take_status().expect(asked_for));
        let (mut output, mut errors) = process.stdout().zip(process.stderr()).expect(asked_for);

        // A command that fails reads no more, so it is the end of its output that is waited for.
        let feed = async {
            if let Some((source, mut input)) = source.zip(input) {
                copying::feed(source, &mut input).await?;
                input.shutdown().await?;
            }
            std::future::pending().await
        };
        let receive = async {
            let mut chunk = vec![0; CHUNK_BYTES];
            while let length @ 1.. = output.read(&mut chunk).await? {
                sink.write_all(&chunk[..length])?;
            }
            io::Result::Ok(())
        };
        let mut said = Vec::new();
        let listen = async {
            (&mut errors).take(KEPT_BYTES).read_to_end(&mut said).await?;
            tokio::io::copy(&mut errors, &mut tokio::io::sink()).await
        };
        let copied = tokio::select! {
            failed = feed => failed,
            both = async { tokio::try_join!(receive, listen) } => both,
        };
        copied.map_err(|error| EngineError::Failed(error.to_string()))?;

        let said = status::quote(&String::from_utf8_lossy(&said));
        if ended.await.and_then(|ended| ended.status).as_deref() != Some("Success") {
            return Err(copying::failure(&said));
        }
        if !said.is_empty() {
            tracing::warn!(pod = name, ?said, "tar had trouble with some files");
        }
        Ok(())
    }
}

#[async_trait(?Send)]
impl Copies for Kubernetes {
    /// A claim that no pod has used holds nothing, and may never bind.
    async fn has_volume(&self, volume: &Volume) -> Result<bool, EngineError> {
        let claim = self.cluster.find_claim(volume).await?;
        Ok(claim.is_some_and(|it| is_prepared(&it) && it.metadata.deletion_timestamp.is_none()))
    }

    async fn export_volume(
        &self,
        volume: &Volume,
        archive: &mut dyn Write,
    ) -> Result<(), EngineError> {
        // One file that its owner may not read must not cost the installation its backup.
        let command = format!("{} --ignore-failed-read; [ $? -le 1 ]", copying::PACK);
        self.cluster.copy(volume, &command, None, archive).await
    }

    async fn import_volume(
        &self,
        volume: &Volume,
        archive: &mut dyn Read,
    ) -> Result<(), EngineError> {
        self.cluster.copy(volume, UNPACK, Some(archive), &mut io::sink()).await
    }

    async fn discard_import(&self, volume: &Volume) -> Result<(), EngineError> {
        self.cluster.remove_claim(volume).await
    }
}

fn is_prepared(claim: &PersistentVolumeClaim) -> bool {
    claim.annotations().contains_key(PREPARED_ANNOTATION)
}
