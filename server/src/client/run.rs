//! `ongoing run` and `ongoing send`.

use std::{
    io::{self, IsTerminal, Read},
    path::PathBuf,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use ongoing_types::*;

use super::{
    Status,
    api::{Api, thread_path},
    arguments::{duration, named, word},
    bring_back::bring_back,
    terminal::{self, note},
    upload::Uploads,
    watch::{Signals, Watch},
};

#[derive(clap::Args)]
pub struct Run {
    #[command(flatten)]
    work: Work,
    #[command(flatten)]
    settings: Settings,
}

#[derive(clap::Args)]
pub struct Send {
    /// The thread's id
    thread: ThreadId,
    #[command(flatten)]
    work: Work,
    /// For this message only, in place of the thread's
    #[arg(long, value_name = "LEVEL")]
    effort: Option<String>,
}

#[derive(clap::Args)]
struct Work {
    /// What the agent is to do. Without it, or with `-`, it is read from standard input
    text: Option<String>,
    /// Attaches a file, or a folder's files, to the message
    #[arg(long, value_name = "PATH")]
    attach: Vec<PathBuf>,
    /// Copies a file or a folder into the workspace first. `.` copies this folder's content
    #[arg(long, value_name = "PATH")]
    put: Vec<PathBuf>,
    /// Brings a file or a folder of the workspace back afterwards. `.` brings all of it
    #[arg(long, value_name = "PATH", value_parser = |path: &str| WorkspacePath::parse("--get", path))]
    get: Vec<WorkspacePath>,
    /// The folder that --get writes to
    #[arg(long, value_name = "DIR", default_value = ".", requires = "get")]
    into: PathBuf,
    /// Interrupts the agent after so long, such as 90s, 10m or 2h
    #[arg(long, value_name = "TIME", value_parser = duration)]
    timeout: Option<Duration>,
    /// Prints the thread's id and leaves, while the work goes on
    #[arg(long, conflicts_with_all = ["get", "timeout"])]
    detach: bool,
}

#[derive(clap::Args)]
#[command(next_help_heading = "The thread")]
struct Settings {
    /// [default: the one that the provider serves]
    #[arg(long, value_parser = word(Agent::ALL, Agent::as_str))]
    agent: Option<Agent>,
    /// A provider's name or id, or `subscription` [default: the first that serves the agent]
    #[arg(long)]
    provider: Option<String>,
    /// [default: the agent's own]
    #[arg(long)]
    model: Option<String>,
    /// One of the levels that the model offers
    #[arg(long, value_name = "LEVEL")]
    effort: Option<String>,
    /// A project's name or id [default: your default project]
    #[arg(long)]
    project: Option<String>,
    /// Works in an empty workspace that goes when the sandbox does
    #[arg(long, conflicts_with = "project")]
    ephemeral: bool,
    /// A region's name or id, for an ephemeral thread. Any other runs where its project lives
    #[arg(long)]
    region: Option<String>,
    /// Decisions take their default at once, and unknown hosts are refused at once
    #[arg(long)]
    unattended: bool,
    /// Lets the agent use tools without asking
    #[arg(long)]
    skip_permissions: bool,
    /// What happens to other hosts than those of --allow-host, in place of the project's rules
    #[arg(long, value_name = "POLICY", value_parser = word(NetworkPolicy::ALL, NetworkPolicy::as_str))]
    network: Option<NetworkPolicy>,
    /// Lets the agent reach this host, such as example.com or *.example.com
    #[arg(long, value_name = "HOST", value_delimiter = ',')]
    allow_host: Vec<String>,
    /// [default: the agent names it]
    #[arg(long)]
    title: Option<String>,
}

impl Run {
    pub async fn run(self, api: &Api) -> Result<Status> {
        // Whatever is wrong on this side shows before there is a thread.
        let (message, uploads) = self.work.prepare()?;
        let thread: Thread = api.post("agents/threads", &self.settings.resolve(api).await?).await?;
        note(format!("Thread {}/threads/{}", api.origin, thread.id));
        self.work.carry_out(api, &thread.id, message, uploads).await
    }
}

impl Send {
    pub async fn run(self, api: &Api) -> Result<Status> {
        let (message, uploads) = self.work.prepare()?;
        let message = NewMessage { effort: self.effort, ..message };
        self.work.carry_out(api, &self.thread, message, uploads).await
    }
}

impl Work {
    fn prepare(&self) -> Result<(NewMessage, Uploads)> {
        const LIMIT: usize = limits::MESSAGE_BYTES;
        let mut bytes = Vec::new();
        match self.text.as_deref() {
            None if io::stdin().is_terminal() => {}
            None | Some("-") => _ = io::stdin().take(LIMIT as u64 + 1).read_to_end(&mut bytes)?,
            Some(text) => bytes = text.into(),
        }
        ensure!(
            bytes.len() <= LIMIT,
            "the message is over {} KiB; send the rest with --attach",
            LIMIT / 1024
        );
        let text = String::from_utf8(bytes).context("the message is not UTF-8 text")?;
        ensure!(
            !text.trim().is_empty() || !self.attach.is_empty(),
            "say what the agent is to do, as an argument or on standard input"
        );
        Ok((NewMessage { text, ..Default::default() }, Uploads::find(&self.put, &self.attach)?))
    }

    async fn carry_out(
        self,
        api: &Api,
        thread: &ThreadId,
        mut message: NewMessage,
        uploads: Uploads,
    ) -> Result<Status> {
        message.attachments = uploads.send(api, thread).await?;
        let path = format!("{}/events", thread_path(thread));
        let sent: Event = api.post(&path, &NewEvent::Message(message)).await?;
        if self.detach {
            if api.json { terminal::json(&sent) } else { terminal::line(thread.as_str()) }?;
            return Ok(Status::Completed);
        }

        let mut signals = Signals::catch()?;
        let watch = Watch::of_message(api, sent)?;
        let status = watch.supervise(&mut signals, self.timeout).await?;
        if matches!(status, Status::Interrupted | Status::Terminated) {
            return Ok(status);
        }
        // Also after a failure, when a log may be what is wanted most.
        tokio::select! {
            all_came = bring_back(api, thread, &self.get, &self.into) => {
                Ok(if !all_came && status == Status::Completed { Status::Trouble } else { status })
            }
            status = signals.next() => Ok(status),
        }
    }
}

impl Settings {
    async fn resolve(self, api: &Api) -> Result<NewThread> {
        let provider_id = match self.provider.as_deref() {
            None => None,
            Some(name) if name == ProviderId::subscription().as_str() => {
                Some(ProviderId::subscription())
            }
            Some(name) => {
                let all = api.get::<Page<Provider>>("gateway/providers").await?.items;
                Some(named("provider", name, all, |it| (it.id.as_str(), &it.name))?.id)
            }
        };
        let project = match &self.project {
            None => None,
            Some(name) => {
                Some(named("project", name, projects(api).await?, |it| (it.id.as_str(), &it.name))?)
            }
        };
        let region = match &self.region {
            None => None,
            Some(name) => {
                let all = api.get::<Page<Region>>("agents/regions").await?.items;
                Some(named("region", name, all, |it| (&it.id, &it.name))?)
            }
        };
        let network = match self.network {
            Some(policy) => Some(Network { policy, hosts: self.allow_host }),
            None if self.allow_host.is_empty() => None,
            None => {
                let mut network = usual_network(api, project.clone(), self.ephemeral).await?;
                network.hosts.extend(self.allow_host);
                Some(network)
            }
        };
        Ok(NewThread {
            agent: self.agent,
            provider_id,
            model: self.model,
            effort: self.effort,
            permission_mode: self.skip_permissions.then_some(PermissionMode::Skip),
            unattended: Some(self.unattended),
            network,
            project_id: project.map(|project| project.id),
            ephemeral: self.ephemeral,
            region_id: region.map(|region| region.id),
            title: self.title,
            ..Default::default()
        })
    }
}

/// The rules that the thread would have without any of its own.
async fn usual_network(
    api: &Api,
    mut project: Option<Project>,
    ephemeral: bool,
) -> Result<Network> {
    if project.is_none() && !ephemeral {
        let me: Me = api.get("me").await?;
        project = projects(api).await?.into_iter().find(|it| it.is_default && it.owner_id == me.id);
    }
    if let Some(project) = project {
        return Ok(project.network);
    }
    let organization: Organization = api.get("organization").await?;
    Ok(Network { policy: organization.network.policy, hosts: Vec::new() })
}

async fn projects(api: &Api) -> Result<Vec<Project>> {
    Ok(api.get::<Page<Project>>("agents/projects").await?.items)
}
