//! Copies volumes out and in, for backups. The image's `tar` does the work in a confined container:
//! unlike the engine's own copying it bears files that change meanwhile, and nothing that an agent
//! wrote is ever unpacked outside a container.

use std::{
    hash::{BuildHasher, RandomState},
    io::{self, Read, Write},
};

use async_trait::async_trait;
use bollard::{
    container::{AttachContainerResults, LogOutput},
    errors::Error,
    models::{ContainerCreateBody, HostConfig, Mount},
};
use futures::{Stream, TryStreamExt};

use super::{
    Docker, attach,
    client::{Client, found},
};
use crate::{
    Copies, Engine, EngineError, Volume,
    copying::{self, FOLDER, PACK},
    names::COPY_LABEL,
};

const UNPACK: &str = "tar --extract --same-owner --same-permissions --numeric-owner --file=-";
/// What root needs in order to read any file, and to give it back its owner and mode.
const CAPABILITIES: [&str; 4] = ["CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID"];
const QUOTED_BYTES: usize = 1024;

#[async_trait(?Send)]
impl Copies for Docker {
    async fn has_volume(&self, volume: &Volume) -> Result<bool, EngineError> {
        let client = self.client().await?;
        let found = found(client.api.inspect_volume(&self.options.volume_name(volume)).await);
        found.map(|it| it.is_some()).map_err(|error| client.explain("look for a volume", error))
    }

    async fn export_volume(
        &self,
        volume: &Volume,
        archive: &mut dyn Write,
    ) -> Result<(), EngineError> {
        let mount = Mount { read_only: Some(true), ..self.options.mount(volume, FOLDER) };
        self.run_tar(PACK, mount, io::empty(), archive).await
    }

    async fn import_volume(
        &self,
        volume: &Volume,
        archive: &mut dyn Read,
    ) -> Result<(), EngineError> {
        self.run_tar(UNPACK, self.options.mount(volume, FOLDER), archive, io::sink()).await
    }

    async fn discard_import(&self, volume: &Volume) -> Result<(), EngineError> {
        let client = self.client().await?;
        let label = format!("{COPY_LABEL}={}", self.options.volume_name(volume));
        for container in client.containers_labelled(label).await? {
            client.remove_container(&container.id.unwrap_or_default()).await?;
        }
        self.remove_volume(volume).await
    }
}

impl Docker {
    async fn run_tar(
        &self,
        command: &str,
        mount: Mount,
        source: impl Read,
        sink: impl Write,
    ) -> Result<(), EngineError> {
        let client = self.client().await?;
        // The engine may drop the last output of a container that has exited, so this one says when
        // it is done and then waits.
        let marker = format!("{:016x}", RandomState::new().hash_one(command));
        let script = format!("{command}; printf {marker}$(($? > 1)); cat >/dev/null");
        let created = client.api.create_container(None, self.tar_container(client, script, mount));
        let id = created.await.map_err(|error| client.explain("copy a volume", error))?.id;

        let copied = async {
            let AttachContainerResults { output, mut input } = attach(client, &id).await?;
            let started = client.api.start_container(&id, None).await;
            started.map_err(|error| client.explain("copy a volume", error))?;
            let feed = copying::feed(source, &mut input);
            let both = tokio::try_join!(feed, receive(output, marker.as_bytes(), sink));
            both.map(drop).map_err(|error| EngineError::Failed(error.to_string()))
        };
        copied.await.and(client.remove_container(&id).await)
    }

    fn tar_container(&self, client: &Client, script: String, mount: Mount) -> ContainerCreateBody {
        let mut labels = self.options.labels();
        labels.insert(COPY_LABEL.into(), mount.source.clone().unwrap_or_default());
        ContainerCreateBody {
            image: Some(self.options.image(None)),
            entrypoint: Some(vec!["/bin/sh".into(), "-c".into(), script]),
            user: Some("0:0".into()),
            working_dir: Some(FOLDER.into()),
            labels: Some(labels),
            // If this process is killed, the container's input ends, and it goes by itself.
            open_stdin: Some(true),
            stdin_once: Some(true),
            host_config: Some(HostConfig {
                auto_remove: Some(true),
                cap_add: Some(CAPABILITIES.map(String::from).into()),
                mounts: Some(vec![mount]),
                ..self.options.confinement(client.cpus)
            }),
            ..Default::default()
        }
    }
}

/// Passes the output on, up to the marker and the digit after it.
async fn receive(
    mut output: impl Stream<Item = Result<LogOutput, Error>> + Unpin,
    marker: &[u8],
    mut sink: impl Write,
) -> io::Result<()> {
    let (mut held, mut said) = (Vec::new(), Vec::new());
    while let Some(chunk) = output.try_next().await.map_err(io::Error::other)? {
        if let LogOutput::StdErr { message } = chunk {
            said.extend(message);
            said.drain(..said.len().saturating_sub(QUOTED_BYTES));
            continue;
        }
        held.extend_from_slice(chunk.as_ref());
        let passed = held.len().saturating_sub(marker.len() + 1);
        sink.write_all(&held[..passed])?;
        held.drain(..passed);
        match held.strip_prefix(marker) {
            Some(b"0") => return Ok(()),
            Some(b"1") => break,
            _ => {}
        }
    }
    Err(io::Error::other(copying::failure(&String::from_utf8_lossy(&said))))
}
