//! Making the image. Each layer is a committed container, which every engine supports, whichever
//! builder it has, and which copies the large CLIs only once.

use std::{
    collections::HashMap,
    time::{Duration, SystemTime},
};

use bollard::{
    errors::Error,
    models::{
        ContainerConfig, ContainerCreateBody, ContainerSummary, HostConfig, HostConfigLogConfig,
    },
    query_parameters::{
        CommitContainerOptions, CreateImageOptions, LogsOptions, UploadToContainerOptions,
    },
};
use futures::{StreamExt, TryStreamExt, future};
use tokio_util::io::ReaderStream;

use super::{Docker, client::Client};
use crate::{EngineError, Progress, image, names::INSTALLATION_LABEL};

/// Marks the containers that become layers, so that those of an interrupted build can be found.
const LAYER_LABEL: &str = "ongoing.layer";
/// No step of a build takes this long, so an older container is abandoned.
const STEP_TIMEOUT: Duration = Duration::from_secs(60 * 60);
/// The script takes seconds, but it runs in the base's own shell.
const INSTALL_TIMEOUT: Duration = Duration::from_secs(10 * 60);
/// How much of a failed installation's output is quoted.
const QUOTED_LINES: usize = 20;
const QUOTED_LINE_CHARS: usize = 200;

impl Docker {
    pub(super) async fn build_image(
        &self,
        base: &str,
        progress: Progress<'_>,
    ) -> Result<(), EngineError> {
        let (client, runner) = (self.client().await?, &self.options.runner);
        let name = image::name(base, runner);
        if client.has_image(&name).await? {
            return Ok(());
        }
        let packages = image::packages(&client.architecture)?;
        let builder =
            Builder { client, api: client.api.clone().with_timeout(STEP_TIMEOUT), progress };
        builder.remove_abandoned_layers().await?;

        let agents = image::agents_name(base);
        if !client.has_image(&agents).await? {
            let base = builder.obtain_base(base).await?;
            builder.add_agents(base, packages, &agents).await?;
        }
        builder.add_runner(&agents, &runner.binary, &name).await
    }
}

struct Builder<'a> {
    client: &'a Client,
    api: bollard::Docker,
    progress: Progress<'a>,
}

impl Builder<'_> {
    async fn remove_abandoned_layers(&self) -> Result<(), EngineError> {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let cutoff = now.saturating_sub(STEP_TIMEOUT).as_secs() as i64;
        for container in self.client.containers_labelled(LAYER_LABEL.into()).await? {
            if is_layer(&container) && container.created.is_some_and(|created| created < cutoff) {
                self.client.remove_container(&container.id.unwrap_or_default()).await?;
            }
        }
        Ok(())
    }

    async fn obtain_base<'a>(&self, base: &'a str) -> Result<&'a str, EngineError> {
        if self.client.has_image(base).await? {
            return Ok(base);
        }
        if base == image::DEFAULT_BASE && self.client.has_image(image::LOCAL_BASE).await? {
            (self.progress)(&format!("Using {} in place of {base}", image::LOCAL_BASE));
            return Ok(image::LOCAL_BASE);
        }
        (self.progress)(&format!("Pulling the base image {base}"));
        // Without a tag, Docker would pull every one.
        let options = CreateImageOptions {
            from_image: Some(base.into()),
            tag: (!image::is_tagged(base)).then(|| "latest".into()),
            ..Default::default()
        };
        let pull =
            self.api.create_image(Some(options), None, None).try_for_each(|_| future::ok(()));
        pull.await.map(|()| base).map_err(|error| {
            EngineError::Failed(format!(
                "Docker could not pull the base image {base} ({error}). Pull it with `docker \
                 pull`, or name one that Docker has in the project's settings or in \
                 `sandbox.base_image`. `scripts/build` can make one without a registry."
            ))
        })
    }

    async fn add_agents(
        &self,
        base: &str,
        packages: &[image::Package],
        name: &str,
    ) -> Result<(), EngineError> {
        let folder = tempfile::tempdir().map_err(no_temporary_file)?;
        let archives = future::try_join_all(packages.iter().map(|package| {
            (self.progress)(&format!("Downloading {}", package.spec));
            package.fetch(folder.path())
        }));
        let archives = archives.await?;

        (self.progress)("Adding the agents to the image");
        let container = self.create_layer(base).await?;
        let filled = async {
            for archive in archives {
                let file = tokio::fs::File::open(archive).await.map_err(no_temporary_file)?;
                let body = bollard::body_try_stream(ReaderStream::with_capacity(file, 1 << 20));
                let upload = self.api.upload_to_container(&container, unpack_in("/opt"), body);
                upload.await.map_err(|error| self.explain(error))?;
            }
            self.install(&container, base).await
        };
        self.finish_layer(&container, filled.await, name).await
    }

    async fn add_runner(&self, agents: &str, runner: &[u8], name: &str) -> Result<(), EngineError> {
        (self.progress)("Adding the runner to the image");
        let mut header = tar::Header::new_gnu();
        header.set_size(runner.len() as u64);
        header.set_mode(0o755);
        // A new volume takes its owner from the folder that it is mounted on.
        let mut folder = tar::Header::new_gnu();
        folder.set_entry_type(tar::EntryType::Directory);
        folder.set_size(0);
        folder.set_mode(0o700);
        folder.set_uid(image::USER_ID);
        folder.set_gid(image::USER_ID);
        let login = ongoing_link::login::FOLDER.trim_start_matches('/');
        let mut archive = tar::Builder::new(Vec::new());
        let archive = archive
            .append_data(&mut header, image::RUNNER.trim_start_matches('/'), runner)
            .and_then(|()| archive.append_data(&mut folder, login, std::io::empty()))
            .and_then(|()| archive.into_inner())
            .expect("a short path can be archived in memory");

        let container = self.create_layer(agents).await?;
        let body = bollard::body_full(archive.into());
        let filled = self.api.upload_to_container(&container, unpack_in("/"), body).await;
        self.finish_layer(&container, filled.map_err(|error| self.explain(error)), name).await
    }

    /// A container that runs the install script if it is started.
    async fn create_layer(&self, parent: &str) -> Result<String, EngineError> {
        let container = ContainerCreateBody {
            image: Some(parent.into()),
            entrypoint: Some(["/bin/sh", "-c", image::INSTALL_SCRIPT].map(String::from).into()),
            user: Some("0:0".into()),
            labels: Some(HashMap::from([(LAYER_LABEL.into(), String::new())])),
            host_config: Some(HostConfig {
                // A project may name any base, whose shell then runs here as root. The region's
                // runtime is left out, because gVisor keeps what is written from a commit.
                network_mode: Some("none".into()),
                cap_drop: Some(vec!["ALL".into()]),
                cap_add: Some(["CHOWN", "DAC_OVERRIDE", "FOWNER"].map(String::from).into()),
                security_opt: Some(vec!["no-new-privileges".into()]),
                memory: Some(1 << 30),
                nano_cpus: Some(1_000_000_000),
                pids_limit: Some(256),
                log_config: Some(HostConfigLogConfig {
                    typ: Some("json-file".into()),
                    config: Some(HashMap::from([("max-size".into(), "1m".into())])),
                }),
                ..Default::default()
            }),
            ..Default::default()
        };
        let created = self.api.create_container(None, container).await;
        created.map(|container| container.id).map_err(|error| self.explain(error))
    }

    async fn install(&self, container: &str, base: &str) -> Result<(), EngineError> {
        self.api.start_container(container, None).await.map_err(|error| self.explain(error))?;
        let exit = self.api.wait_container(container, None).try_collect::<Vec<_>>();
        let cause = match tokio::time::timeout(INSTALL_TIMEOUT, exit).await {
            Ok(Ok(_)) => return Ok(()),
            Ok(Err(Error::DockerContainerWaitError { .. })) => self.last_words(container).await,
            Ok(Err(error)) => return Err(self.explain(error)),
            Err(_) => "the installation did not end".to_owned(),
        };
        Err(EngineError::Failed(format!(
            "The agents could not be installed in {base} ({}). Choose a base image with glibc, \
             bash and the usual shell tools.",
            cause.trim()
        )))
    }

    async fn last_words(&self, container: &str) -> String {
        let options =
            LogsOptions { stderr: true, tail: QUOTED_LINES.to_string(), ..Default::default() };
        (self.api.logs(container, Some(options)))
            .filter_map(|line| future::ready(line.ok().map(|line| line.to_string())))
            .take(QUOTED_LINES)
            .map(|line| String::from_iter(line.chars().take(QUOTED_LINE_CHARS)))
            .collect()
            .await
    }

    /// Commits a container that was filled, and removes it in any case.
    async fn finish_layer(
        &self,
        container: &str,
        filled: Result<(), EngineError>,
        name: &str,
    ) -> Result<(), EngineError> {
        let committed = async {
            filled?;
            let (repo, tag) = name.split_once(':').unzip();
            let options = CommitContainerOptions {
                container: Some(container.into()),
                repo: repo.map(String::from),
                tag: tag.map(String::from),
                ..Default::default()
            };
            let config = ContainerConfig {
                entrypoint: Some(vec![image::RUNNER.into()]),
                user: Some(image::USER.into()),
                working_dir: Some(image::WORKSPACE.into()),
                ..Default::default()
            };
            self.api.commit_container(options, config).await.map_err(|error| self.explain(error))
        };
        committed.await.and(self.client.remove_container(container).await)
    }

    fn explain(&self, error: Error) -> EngineError {
        self.client.explain("make the sandbox image", error)
    }
}

/// Every container of an image inherits its label, such as one that copies a volume for hours.
fn is_layer(container: &ContainerSummary) -> bool {
    container.command.as_ref().is_some_and(|command| command.starts_with("/bin/sh"))
        && !container.labels.as_ref().is_some_and(|labels| labels.contains_key(INSTALLATION_LABEL))
}

fn unpack_in(folder: &str) -> Option<UploadToContainerOptions> {
    Some(UploadToContainerOptions { path: folder.into(), ..Default::default() })
}

fn no_temporary_file(error: std::io::Error) -> EngineError {
    EngineError::Failed(format!(
        "The agents' downloads could not be kept in the temporary folder: {error}. Set TMPDIR to \
         a writable folder with 400 MB free."
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_container_of_an_installation_is_taken_for_a_layer() {
        let container = |labels: &[&str]| ContainerSummary {
            command: Some("/bin/sh -c script".into()),
            labels: Some(labels.iter().map(|label| (label.to_string(), String::new())).collect()),
            ..Default::default()
        };
        assert!(is_layer(&container(&[LAYER_LABEL])));
        assert!(!is_layer(&container(&[LAYER_LABEL, INSTALLATION_LABEL])));
    }
}
