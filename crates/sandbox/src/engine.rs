//! What the rest of the server needs from a container engine.

use std::io::{self, Read, Write};

use async_trait::async_trait;
use ongoing_link::{Link, login};
use ongoing_types::{LoginId, ProjectId, ThreadId};

use crate::image;

/// One installation's view of an engine: it never sees or touches another installation's sandboxes.
/// A thread has at most one sandbox, so the thread's id names it.
#[async_trait]
pub trait Engine: Copies + Send + Sync {
    /// Whether the engine answers, and is set up to run sandboxes.
    async fn check_engine(&self) -> Result<(), EngineError>;

    /// Makes the sandbox image from this base, or from the installation's, unless the engine has it.
    /// `progress` gets a sentence before each slow step.
    async fn prepare(&self, base: Option<&str>, progress: Progress<'_>) -> Result<(), EngineError>;

    /// Whether a sandbox could start now: the engine answers and has the installation's image.
    async fn check(&self) -> Result<(), EngineError>;

    /// Starts a new sandbox, in place of one that the thread still has, and links to its runner.
    /// An engine that queues sandboxes tells `waiting` each new reason, and may then wait without
    /// limit. From then on the call can be dropped, and `remove` clears up.
    async fn start(&self, spec: &SandboxSpec, waiting: Progress<'_>) -> Result<Link, EngineError>;

    /// Links again to a sandbox that runs, ending any earlier link. `None` if none runs.
    async fn connect(&self, thread: &ThreadId) -> Result<Option<Link>, EngineError>;

    /// The same where another server may have the earlier link, and neither read nor close it.
    async fn take_over(&self, thread: &ThreadId) -> Result<Option<Link>, EngineError> {
        self.connect(thread).await
    }

    /// Why a sandbox no longer runs, as a sentence for a person.
    async fn cause_of_death(&self, thread: &ThreadId) -> String;

    /// Gives the agent a moment to save its state, then removes the sandbox if there is one.
    async fn remove(&self, thread: &ThreadId) -> Result<(), EngineError>;

    /// The threads that have a sandbox, running or not.
    async fn list(&self) -> Result<Vec<ThreadId>, EngineError>;

    /// Removes a volume if it exists.
    async fn remove_volume(&self, volume: &Volume) -> Result<(), EngineError>;
}

/// Copies volumes out and in, for backups. These block on their reader or writer, so they are for
/// commands and not for the server.
#[async_trait(?Send)]
pub trait Copies {
    async fn has_volume(&self, volume: &Volume) -> Result<bool, EngineError>;

    /// Writes a volume as a tar archive, with its owners, modes and links.
    async fn export_volume(
        &self,
        volume: &Volume,
        archive: &mut dyn Write,
    ) -> Result<(), EngineError>;

    /// Makes a volume from what `export_volume` wrote, on any engine.
    async fn import_volume(
        &self,
        volume: &Volume,
        archive: &mut dyn Read,
    ) -> Result<(), EngineError>;

    /// Removes a volume whose import failed, and whatever an interrupted one has left.
    async fn discard_import(&self, volume: &Volume) -> Result<(), EngineError>;
}

pub type Progress<'a> = &'a (dyn for<'s> Fn(&'s str) + Send + Sync);

#[derive(Clone, Debug)]
pub struct SandboxSpec {
    pub thread: ThreadId,
    /// Mounts this project's workspace and the thread's home. An ephemeral thread has neither.
    pub project: Option<ProjectId>,
    /// Mounts this login too.
    pub login: Option<LoginId>,
    /// The base of an image that was prepared. `None` is the installation's.
    pub base_image: Option<String>,
}

/// What one sandbox may use.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub memory_mib: u64,
    pub cpus: f64,
    /// Threads count too.
    pub processes: u32,
}

#[derive(Clone, Debug)]
pub enum Volume {
    Workspace(ProjectId),
    Home(ThreadId),
    Login(LoginId),
}

/// Each message names the cause and the remedy, and is shown to people as it is.
#[derive(Clone, Debug, thiserror::Error)]
pub enum EngineError {
    /// The engine does not answer, so nothing is known about its sandboxes.
    #[error("{0}")]
    Unreachable(String),
    #[error("{0}")]
    Failed(String),
}

/// How long the agent has to save its state before it is killed.
pub(crate) const GRACE_SECONDS: i64 = 5;

impl SandboxSpec {
    /// Each volume with its folder.
    pub(crate) fn mounts(&self) -> Vec<(Volume, &'static str)> {
        let lasting = self.project.iter().flat_map(|project| {
            [
                (Volume::Workspace(project.clone()), image::WORKSPACE),
                (Volume::Home(self.thread.clone()), image::HOME),
            ]
        });
        lasting.chain(self.login.clone().map(|id| (Volume::Login(id), login::FOLDER))).collect()
    }
}

impl Limits {
    pub(crate) fn out_of_memory(&self) -> String {
        format!(
            "The sandbox ran out of memory at its limit of {} MiB. Raise `sandbox.memory_mib` if \
             the work needs more.",
            self.memory_mib
        )
    }
}

impl EngineError {
    pub(crate) fn unlinkable(error: &io::Error) -> Self {
        Self::Failed(format!(
            "The sandbox's runner could not be reached: {error}. Put the thread to sleep and wake \
             it to get a new sandbox."
        ))
    }
}

pub(crate) fn root_cause(mut error: &dyn std::error::Error) -> String {
    while let Some(source) = error.source() {
        error = source;
    }
    error.to_string()
}
