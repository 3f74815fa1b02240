//! One thread's sandbox, driven over its link as the server would. Every report is checked against
//! the order that the protocol promises.

use std::{
    collections::HashSet,
    env, fs,
    hash::{BuildHasher, RandomState},
    time::Duration,
};

use ongoing_link::protocol::{Conversation, FromRunner, Item, Launch, Report, ToRunner, Tuning};
use ongoing_sandbox::{Docker, DockerOptions, Engine, Limits, SandboxSpec, Volume, image};
use ongoing_testkit::{Recorded, ScriptedModel};
use ongoing_types::{Agent, Behavior, Delta, InputId, ToolCall, TurnStatus};
use tokio::{process::Command, sync::mpsc, time::timeout};

use crate::relay;

const PATIENCE: Duration = Duration::from_secs(90);

pub struct Sandbox {
    pub model: ScriptedModel,
    /// What the next `Start` says. It follows the conversation's name.
    pub launch: Launch,
    /// Of the next messages.
    pub tuning: Tuning,
    /// Allows whatever is asked, as the server does in `skip` mode.
    pub skip_permissions: bool,
    /// The unfinished block, as a reader of the deltas has it.
    pub draft: Delta,
    pub resets: usize,
    options: DockerOptions,
    spec: SandboxSpec,
    link: Option<(mpsc::Sender<ToRunner>, mpsc::Receiver<std::io::Result<FromRunner>>)>,
    seen: Vec<Report>,
    inputs: u32,
    unconsumed: HashSet<InputId>,
    open_calls: HashSet<String>,
    in_turn: bool,
    in_background: bool,
}

/// The reports of a stretch of work.
#[derive(Debug)]
pub struct Reports(pub Vec<Report>);

impl Sandbox {
    pub async fn start(agent: Agent) -> Self {
        let mut sandbox = Self::without_agent(agent, 1024).await;
        sandbox.start_agent();
        sandbox
    }

    pub async fn without_agent(agent: Agent, memory_mib: u64) -> Self {
        let base = env::var("ONGOING_SANDBOX_BASE_IMAGE").unwrap_or(image::DEFAULT_BASE.into());
        let runner = env::current_exe().unwrap().with_file_name("../assets/runner");
        let runner = fs::read(runner).expect("`scripts/dev-assets runner` has been run");
        let options = DockerOptions {
            host: Some(env::var("DOCKER_HOST").expect("DOCKER_HOST is set; see `scripts/env`")),
            installation: format!("test{:x}", RandomState::new().hash_one(())),
            base_image: base,
            runner: image::Runner::new(runner).into(),
            runtime: None,
            limits: Limits { memory_mib, cpus: 2.0, processes: 512 },
        };
        Docker::new(options.clone()).prepare(None, &|_| {}).await.unwrap();
        let mut sandbox = Self {
            model: ScriptedModel::start(None).await,
            launch: Launch {
                run: None,
                rewinds: 0,
                agent,
                subscription: false,
                tuning: Tuning::default(),
                conversation: Conversation::Fresh { recap: None },
                instructions: "These are the first instructions.".into(),
                trust_workspace: false,
                environment: Vec::new(),
                git: Default::default(),
            },
            tuning: Tuning::default(),
            skip_permissions: true,
            draft: Delta::default(),
            resets: 0,
            options,
            spec: SandboxSpec {
                thread: "thr_1".parse().unwrap(),
                project: "prj_1".parse().ok(),
                login: None,
                base_image: None,
            },
            link: None,
            seen: Vec::new(),
            inputs: 0,
            unconsumed: HashSet::new(),
            open_calls: HashSet::new(),
            in_turn: false,
            in_background: false,
        };
        sandbox.replace_container().await;
        sandbox
    }

    /// Stops the container, if one runs, and starts another on the same volumes.
    pub async fn replace_container(&mut self) {
        let link = Docker::new(self.options.clone()).start(&self.spec, &|_| {}).await.unwrap();
        let suffix = if self.launch.agent == Agent::Codex { "/v1" } else { "" };
        tokio::spawn(relay::serve(link.connections, format!("{}{suffix}", self.model.url())));
        self.link = Some((link.to_runner, link.from_runner));
        self.unconsumed.clear();
        self.open_calls.clear();
        (self.in_turn, self.in_background) = (false, false);
    }

    pub async fn kill_container(&self) {
        self.docker("kill", &[]).await;
    }

    /// Runs a script as the agent's user, and returns what it printed.
    pub async fn sh(&self, script: &str) -> String {
        self.docker("exec", &["bash", "-c", script]).await
    }

    /// Waits until a script succeeds.
    pub async fn sh_until(&self, condition: &str) {
        let script = format!("until {condition}; do sleep 0.05; done");
        timeout(PATIENCE, self.sh(&script)).await.expect(condition);
    }

    pub fn start_agent(&mut self) {
        self.tell(ToRunner::Start(self.launch.clone()));
    }

    pub fn send(&mut self, text: &str) -> InputId {
        self.deliver(Item::Message {
            text: text.into(),
            images: Vec::new(),
            tuning: self.tuning.clone(),
            resent: false,
        })
    }

    pub fn resend(&mut self, id: &InputId, text: &str) {
        let item = Item::Message {
            text: text.into(),
            images: Vec::new(),
            tuning: self.tuning.clone(),
            resent: true,
        };
        self.deliver_as(id, item);
    }

    pub fn answer(&mut self, key: &str, behavior: Behavior, reason: Option<&str>) {
        self.deliver(Item::Permission {
            key: key.into(),
            behavior,
            reason: reason.map(Into::into),
        });
    }

    pub fn deliver(&mut self, item: Item) -> InputId {
        self.inputs += 1;
        let id = format!("inp_{}", self.inputs).parse().unwrap();
        self.deliver_as(&id, item);
        id
    }

    pub async fn turn(&mut self, text: &str) -> Reports {
        self.send(text);
        self.settled().await
    }

    /// Waits for what the server calls settled, and returns the reports since it last was.
    pub async fn settled(&mut self) -> Reports {
        while self.in_turn || self.in_background || !self.unconsumed.is_empty() {
            self.next().await;
        }
        assert!(self.open_calls.is_empty(), "settled with open calls: {:?}", self.seen);
        Reports(std::mem::take(&mut self.seen))
    }

    pub async fn until<T>(&mut self, pick: impl Fn(&Report) -> Option<T>) -> T {
        loop {
            if let Some(picked) = self.next().await.as_ref().and_then(&pick) {
                return picked;
            }
        }
    }

    pub async fn until_draft(&mut self, text: &str) {
        while self.draft.text != text {
            self.next().await;
        }
    }

    /// Returns the key of the next permission request.
    pub async fn until_asked(&mut self) -> String {
        self.until(|report| match report {
            Report::PermissionAsked { key, .. } => Some(key.clone()),
            _ => None,
        })
        .await
    }

    /// Returns the cause.
    pub async fn until_exited(&mut self) -> String {
        self.until(|report| match report {
            Report::Exited { cause } => Some(cause.clone()),
            _ => None,
        })
        .await
    }

    pub fn last_request(&self) -> Recorded {
        self.model.requests().pop().expect("the model has had a request")
    }

    async fn next(&mut self) -> Option<Report> {
        let Ok(message) = timeout(PATIENCE, self.link.as_mut().unwrap().1.recv()).await else {
            panic!("the runner fell silent after {:#?}", self.seen);
        };
        match message.expect("the link is up").unwrap() {
            FromRunner::Hello { .. } => None,
            FromRunner::Delta(delta) => {
                self.resets += usize::from(delta.reset);
                self.draft.extend(&delta);
                None
            }
            FromRunner::Report { number, report } => {
                self.tell(ToRunner::Ack(number));
                self.follow(&report);
                self.seen.push(report.clone());
                Some(report)
            }
        }
    }

    fn follow(&mut self, report: &Report) {
        let in_order = match report {
            Report::TurnStarted => !std::mem::replace(&mut self.in_turn, true),
            Report::TurnCompleted { .. } => {
                std::mem::take(&mut self.in_turn) && self.draft.text.is_empty()
            }
            Report::Consumed(id) | Report::Unconfirmed(id) => self.unconsumed.remove(id),
            Report::Background(now) => std::mem::replace(&mut self.in_background, *now) != *now,
            Report::ToolCall(call) => self.open_calls.insert(call.call_id.clone()),
            Report::OutputPart { call_id, .. } => self.open_calls.contains(call_id),
            Report::ToolResult { call_id, .. } => self.open_calls.remove(call_id),
            Report::PermissionAsked { call_id, .. } => {
                call_id.as_ref().is_some_and(|call_id| self.open_calls.contains(call_id))
            }
            _ => true,
        };
        assert!(in_order, "{report:?} is out of order after {:#?}", self.seen);
        match report {
            Report::Conversation(name) => {
                self.launch.conversation = Conversation::Resume(name.clone())
            }
            Report::Exited { .. } => self.in_turn = false,
            Report::Text(block) | Report::Thinking(block) if block.parent_id.is_none() => {
                self.draft = Delta::default();
            }
            Report::PermissionAsked { key, .. } if self.skip_permissions => {
                self.answer(key, Behavior::Allow, None);
            }
            _ => {}
        }
    }

    fn deliver_as(&mut self, id: &InputId, item: Item) {
        self.unconsumed.insert(id.clone());
        self.tell(ToRunner::Deliver { id: id.clone(), item });
    }

    fn tell(&self, message: ToRunner) {
        self.link.as_ref().unwrap().0.try_send(message).unwrap();
    }

    async fn docker(&self, verb: &str, arguments: &[&str]) -> String {
        let container = format!("ongoing-{}-{}", self.options.installation, self.spec.thread);
        let mut docker = Command::new("docker");
        let output = docker.args([verb, &container]).args(arguments).output().await.unwrap();
        assert!(output.status.success(), "{verb} {arguments:?}: {output:?}");
        String::from_utf8_lossy(&output.stdout).trim().to_owned()
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        let (engine, SandboxSpec { thread, project, .. }) =
            (Docker::new(self.options.clone()), self.spec.clone());
        let remove = async move {
            engine.remove(&thread).await?;
            engine.remove_volume(&Volume::Home(thread)).await?;
            engine.remove_volume(&Volume::Workspace(project.unwrap())).await
        };
        let runtime =
            || tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        _ = std::thread::spawn(move || runtime().block_on(remove).unwrap()).join();
    }
}

/// The fields of each report that matches a pattern.
#[macro_export]
macro_rules! pick {
    ($reports:expr, $pattern:pat => $value:expr) => {
        $reports
            .0
            .iter()
            .filter_map(|report| if let $pattern = report { Some($value) } else { None })
            .collect::<Vec<_>>()
    };
}

impl Reports {
    /// What the main agent wrote.
    pub fn texts(&self) -> Vec<&str> {
        let blocks = pick!(self, Report::Text(block) => block).into_iter();
        blocks.filter(|block| block.parent_id.is_none()).map(|block| block.text.as_str()).collect()
    }

    pub fn calls(&self) -> Vec<&ToolCall> {
        pick!(self, Report::ToolCall(call) => call)
    }

    /// Each output, and whether it is an error.
    pub fn results(&self) -> Vec<(&str, bool)> {
        pick!(self, Report::ToolResult { output, is_error, .. } => (output.trim(), *is_error))
    }

    pub fn statuses(&self) -> Vec<TurnStatus> {
        pick!(self, Report::TurnCompleted { status, .. } => *status)
    }

    pub fn errors(&self) -> Vec<&str> {
        pick!(self, Report::TurnCompleted { error: Some(error), .. } => error.as_str())
    }

    pub fn notices(&self) -> Vec<&str> {
        pick!(self, Report::Notice(notice) => notice.as_str())
    }
}
