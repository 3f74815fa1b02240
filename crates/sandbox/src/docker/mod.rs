//! Sandboxes as Docker containers. The link is the container's standard input and output, so it
//! works wherever the engine's API does.

mod build;
mod client;
mod container;
mod remote;
mod volumes;

use std::{collections::HashMap, io, sync::Arc, time::Duration};

use async_trait::async_trait;
use bollard::{
    container::{AttachContainerResults, LogOutput},
    exec::{CreateExecOptions, StartExecResults},
    models::ContainerState,
    query_parameters::{AttachContainerOptions, CreateContainerOptions, RemoveVolumeOptions},
};
use client::{CONFLICT, Client, NOT_FOUND, found, status};
use futures::{StreamExt, TryStreamExt, future};
use ongoing_link::Link;
use ongoing_types::ThreadId;
pub use remote::DockerTls;
use tokio::{sync::OnceCell, time::Instant};
use tokio_util::io::StreamReader;

use crate::{
    Engine, EngineError, Limits, Progress, SandboxSpec, Volume, image,
    names::{INSTALLATION_LABEL, THREAD_LABEL},
};

pub struct Docker {
    options: DockerOptions,
    tls: Option<DockerTls>,
    client: OnceCell<Client>,
}

#[derive(Clone)]
pub struct DockerOptions {
    /// `None` is `DOCKER_HOST`, or else the first of the usual sockets that exists.
    pub host: Option<String>,
    /// Tells this installation's containers and volumes from others'. It becomes part of their
    /// names, so it holds only letters, digits, `_` and `-`.
    pub installation: String,
    /// For sandboxes that name no other.
    pub base_image: String,
    pub runner: Arc<image::Runner>,
    /// Such as gVisor's `runsc`. `None` is the engine's default.
    pub runtime: Option<String>,
    pub limits: Limits,
}

/// Long enough for an engine that starts many sandboxes at once.
const START_TIMEOUT: Duration = Duration::from_secs(120);
const NAME_TIMEOUT: Duration = Duration::from_secs(20);
const RELINK_TIMEOUT: Duration = Duration::from_secs(15);
/// Docker records an exit a moment after it has closed the container's output.
const EXIT_TIMEOUT: Duration = Duration::from_secs(2);
/// How much of a runner's error output reaches the server's log, for each link.
const LOGGED_BYTES: usize = 8 * 1024;

impl Docker {
    /// Connects on first use, so that a server without Docker can start and say what is wrong.
    pub fn new(options: DockerOptions) -> Self {
        Self { options, tls: None, client: OnceCell::new() }
    }

    /// For an engine at a `tcp://` address.
    pub fn with_tls(self, tls: Option<DockerTls>) -> Self {
        Self { tls, ..self }
    }

    async fn client(&self) -> Result<&Client, EngineError> {
        self.client
            .get_or_try_init(|| Client::connect(self.options.host.as_deref(), self.tls.as_ref()))
            .await
    }

    /// Returns the new container's id.
    async fn create(&self, client: &Client, spec: &SandboxSpec) -> Result<String, EngineError> {
        let create = || {
            let name = Some(self.options.container_name(&spec.thread));
            let options = CreateContainerOptions { name, ..Default::default() };
            client.api.create_container(Some(options), self.options.container(spec, client.cpus))
        };
        let mut created = create().await;
        // A container that a killed server asked for has its name before it can be removed.
        let deadline = Instant::now() + NAME_TIMEOUT;
        let is_taken = |error: &_| status(error) == Some(CONFLICT) && Instant::now() < deadline;
        while created.as_ref().is_err_and(is_taken) {
            self.remove(&spec.thread).await?;
            created = create().await;
        }
        created.map(|container| container.id).map_err(|error| match status(&error) {
            Some(NOT_FOUND) => self.missing_image(spec.base_image.as_deref()),
            _ => client.explain("create the sandbox", error),
        })
    }

    async fn state(&self, thread: &ThreadId) -> Result<Option<ContainerState>, EngineError> {
        let client = self.client().await?;
        let name = self.options.container_name(thread);
        let container = found(client.api.inspect_container(&name, None).await)
            .map_err(|error| client.explain("inspect the sandbox", error))?;
        Ok(container.and_then(|container| container.state))
    }

    async fn is_running(&self, thread: &ThreadId) -> Result<bool, EngineError> {
        Ok(self.state(thread).await?.is_some_and(|state| state.running == Some(true)))
    }

    fn missing_image(&self, base: Option<&str>) -> EngineError {
        EngineError::Failed(format!(
            "Docker does not have the sandbox image {} yet. Run `ongoing image`, or start a thread, to make it.",
            self.options.image(base)
        ))
    }
}

#[async_trait]
impl Engine for Docker {
    async fn check_engine(&self) -> Result<(), EngineError> {
        let client = self.client().await?;
        image::packages(&client.architecture)?;
        let Some(runtime) = &self.options.runtime else { return Ok(()) };
        let runtimes = client.runtimes().await?;
        if !runtimes.contains(runtime) {
            return Err(EngineError::Failed(format!(
                "Docker has no runtime `{runtime}`. Install it, or set the region's `runtime` to one of: {}.",
                runtimes.join(", ")
            )));
        }
        Ok(())
    }

    async fn prepare(&self, base: Option<&str>, progress: Progress<'_>) -> Result<(), EngineError> {
        self.build_image(base.unwrap_or(&self.options.base_image), progress).await
    }

    async fn check(&self) -> Result<(), EngineError> {
        let present = self.client().await?.has_image(&self.options.image(None)).await?;
        if present { Ok(()) } else { Err(self.missing_image(None)) }
    }

    async fn start(&self, spec: &SandboxSpec, _: Progress<'_>) -> Result<Link, EngineError> {
        let client = self.client().await?;
        let id = self.create(client, spec).await?;
        let attached = attach(client, &id).await?;

        // The runner answers before Docker has finished its bookkeeping, so only a failure of this
        // request is waited for.
        let api = client.api.clone();
        let started = tokio::spawn(async move { api.start_container(&id, None).await });
        let linked = async {
            match link(attached, &spec.thread, START_TIMEOUT).await {
                Ok(link) => Ok(link),
                Err(error) if error.kind() == io::ErrorKind::Unsupported => {
                    Err(EngineError::unlinkable(&error))
                }
                Err(_) => Err(EngineError::Failed(self.cause_of_death(&spec.thread).await)),
            }
        };
        tokio::select! {
            biased;
            Ok(Err(error)) = started => Err(client.explain("start the sandbox", error)),
            linked = linked => linked,
        }
    }

    async fn connect(&self, thread: &ThreadId) -> Result<Option<Link>, EngineError> {
        // Attaching to a stopped container would wait for it to start.
        if !self.is_running(thread).await? {
            return Ok(None);
        }
        let linked = async {
            let attached =
                attach(self.client().await?, &self.options.container_name(thread)).await?;
            link(attached, thread, RELINK_TIMEOUT)
                .await
                .map_err(|error| EngineError::unlinkable(&error))
        };
        match linked.await {
            Err(_) if !self.is_running(thread).await? => Ok(None),
            linked => linked.map(Some),
        }
    }

    async fn take_over(&self, thread: &ThreadId) -> Result<Option<Link>, EngineError> {
        let name = self.options.container_name(thread);
        if let Some(carrier) = open_side_door(self.client().await?, &name).await
            && let Ok(link) = link(carrier, thread, RELINK_TIMEOUT).await
        {
            return Ok(Some(link));
        }
        // It does not run, or is at its limit of processes.
        self.connect(thread).await
    }

    async fn cause_of_death(&self, thread: &ThreadId) -> String {
        if let Ok(client) = self.client().await {
            let mut exit = client.api.wait_container(&self.options.container_name(thread), None);
            tokio::time::timeout(EXIT_TIMEOUT, exit.next()).await.ok();
        }
        let state = match self.state(thread).await {
            Ok(Some(state)) => state,
            Ok(None) => return "The sandbox's container was removed from Docker.".into(),
            Err(error) => return error.to_string(),
        };
        if state.running == Some(true) {
            return "The sandbox stopped answering.".into();
        }
        // Docker also sets the flag when only a command ran out, and the sandbox lived on.
        if state.oom_killed == Some(true) && state.exit_code == Some(137) {
            return self.options.limits.out_of_memory();
        }
        match (state.error.filter(|error| !error.is_empty()), state.exit_code.unwrap_or(0)) {
            (Some(error), _) => format!("Docker could not run the sandbox: {error}."),
            (None, 0) => "The sandbox was stopped from outside, or Docker shut down.".into(),
            (None, 137) => "The sandbox was killed from outside (exit code 137).".into(),
            (None, code) => {
                format!("The sandbox exited with code {code}. The server's log may say more.")
            }
        }
    }

    async fn remove(&self, thread: &ThreadId) -> Result<(), EngineError> {
        let client = self.client().await?;
        let name = self.options.container_name(thread);
        // A container that does not stop is killed by the next step, which reports any failure.
        client.api.stop_container(&name, None).await.ok();
        client.remove_container(&name).await
    }

    async fn list(&self) -> Result<Vec<ThreadId>, EngineError> {
        let client = self.client().await?;
        let label = format!("{INSTALLATION_LABEL}={}", self.options.installation);
        let containers = client.containers_labelled(label).await?;
        let thread = |labels: HashMap<String, String>| labels.get(THREAD_LABEL)?.parse().ok();
        Ok(containers.into_iter().filter_map(|container| thread(container.labels?)).collect())
    }

    async fn remove_volume(&self, volume: &Volume) -> Result<(), EngineError> {
        let client = self.client().await?;
        let name = self.options.volume_name(volume);
        found(client.api.remove_volume(&name, None::<RemoveVolumeOptions>).await)
            .map(drop)
            .map_err(|error| client.explain("remove a volume", error))
    }
}

async fn attach(client: &Client, container: &str) -> Result<AttachContainerResults, EngineError> {
    let options = AttachContainerOptions {
        stream: true,
        stdin: true,
        stdout: true,
        stderr: true,
        ..Default::default()
    };
    let attached = client.api.attach_container(container, Some(options)).await;
    attached.map_err(|error| client.explain("attach to the sandbox", error))
}

/// Streams of its own to the runner, which a client that is still attached cannot stall.
async fn open_side_door(client: &Client, container: &str) -> Option<AttachContainerResults> {
    let carrier = CreateExecOptions {
        cmd: Some(vec![image::RUNNER, ongoing_link::SIDE_DOOR]),
        user: Some("0:0"),
        working_dir: Some("/"),
        attach_stdin: Some(true),
        attach_stdout: Some(true),
        ..Default::default()
    };
    let id = client.api.create_exec(container, carrier).await.ok()?.id;
    match client.api.start_exec(&id, Some(Default::default())).await.ok()? {
        StartExecResults::Attached { output, input } => {
            Some(AttachContainerResults { output, input })
        }
        StartExecResults::Detached => None,
    }
}

async fn link(
    attached: AttachContainerResults,
    thread: &ThreadId,
    timeout: Duration,
) -> io::Result<Link> {
    let (thread, mut logged) = (thread.clone(), 0);
    let output = attached.output.map_err(io::Error::other).try_filter_map(move |chunk| {
        future::ok(match chunk {
            LogOutput::StdOut { message } => Some(message),
            LogOutput::StdErr { message } if logged < LOGGED_BYTES => {
                let text = String::from_utf8_lossy(&message[..message.len().min(LOGGED_BYTES)]);
                tracing::warn!(%thread, ?text, "a runner wrote to its error output");
                logged += message.len();
                None
            }
            _ => None,
        })
    });
    let linked = ongoing_link::connect(StreamReader::new(output), attached.input);
    tokio::time::timeout(timeout, linked).await?
}
