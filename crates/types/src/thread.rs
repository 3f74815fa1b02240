//! A thread: one agent with its conversation, sandbox and event log.

use crate::{
    Network, ProjectId, ProviderId, SeqRange, ThreadId, Timestamp, TurnId, UserId, page::nullable,
};

words! {
    Agent {
        Claude = "claude",
        Codex = "codex",
    }
}

impl Agent {
    /// What the agent is called in a sentence.
    pub fn name(self) -> &'static str {
        match self {
            Self::Claude => "Claude",
            Self::Codex => "Codex",
        }
    }

    /// The name of its CLI.
    pub fn product(self) -> &'static str {
        match self {
            Self::Claude => "Claude Code",
            Self::Codex => "Codex",
        }
    }
}

words! {
    ThreadState {
        Starting = "starting",
        Live = "live",
        /// Asleep: there is no container, and a message wakes it.
        Idle = "idle",
        /// The sandbox or the agent could not start. A message or a resume tries again.
        SpawnFailed = "spawn_failed",
        Ended = "ended",
    }
}

words! {
    #[derive(Default)]
    PermissionMode {
        #[default]
        Ask = "ask",
        Skip = "skip",
    }
}

words! {
    HoldReason {
        /// The thread is on its owner's subscription, and they are signed out.
        SignIn = "sign_in",
        UsageLimit = "usage_limit",
    }
}

answers! {
    /// Why a thread's work waits. It goes on by itself afterwards, and `input.interrupt` cancels it.
    #[derive(Copy)]
    pub struct Hold {
        pub reason: HoldReason,
        /// When the usage limit resets.
        pub until: Option<Timestamp>,
    }

    pub struct Thread {
        pub id: ThreadId,
        pub owner_id: UserId,
        pub title: String,
        pub state: ThreadState,
        /// Why it is in that state, in plain words.
        pub state_reason: Option<String>,
        /// Whether its region is out of reach. It goes on by itself once that is back.
        pub awaits_region: bool,
        /// True from a message until `thread.settled`, except while its work is on hold.
        pub busy: bool,
        pub hold: Option<Hold>,
        /// Whether it is busy only with tasks that the agent left running in the background.
        pub background: bool,
        /// Whether a turn has ended since its owner last read it.
        pub unread: bool,
        pub last_turn_failed: bool,
        pub open_permissions: u32,
        pub open_decisions: u32,
        /// Whether it has ever had one.
        pub has_decisions: bool,
        /// The parts of its log that rewinds have taken back.
        pub undone: Vec<SeqRange>,
        /// The `seq` of the `thread.rewound` that can still be undone.
        pub undoable_rewind: Option<u64>,
        pub agent: Agent,
        pub provider_id: ProviderId,
        /// Null for the agent's default.
        pub model: Option<String>,
        /// Null for the model's default.
        pub effort: Option<String>,
        pub permission_mode: PermissionMode,
        /// For scripts: a decision takes its default at once, and an unknown host is refused at once.
        pub unattended: bool,
        /// In place of the project's, unless it is null.
        pub network: Option<Network>,
        /// Null for an ephemeral thread.
        pub project_id: Option<ProjectId>,
        pub ephemeral: bool,
        pub region_id: String,
        pub idle_timeout_seconds: u32,
        pub permission_timeout_seconds: u32,
        pub ttl_seconds: u32,
        /// The sum over its turns.
        pub usage: Usage,
        /// The `seq` of its newest event.
        pub last_seq: u64,
        /// Grows with every change, so that a client can tell the newer of two copies.
        pub revision: u64,
        pub created_at: Timestamp,
        /// When it last had a message or ended a turn. Lists are sorted by this.
        pub active_at: Timestamp,
        /// When it ends unless there is more activity.
        pub expires_at: Timestamp,
    }

    #[derive(Copy, Default)]
    pub struct Usage {
        /// All tokens sent to the model, cached ones included.
        pub input_tokens: u64,
        pub cached_input_tokens: u64,
        pub output_tokens: u64,
        /// The CLI's own estimate, where it makes one.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub cost_usd: Option<f64>,
    }
}

impl std::ops::AddAssign for Usage {
    fn add_assign(&mut self, more: Self) {
        self.input_tokens = self.input_tokens.saturating_add(more.input_tokens);
        self.cached_input_tokens =
            self.cached_input_tokens.saturating_add(more.cached_input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(more.output_tokens);
        self.cost_usd = self.cost_usd.into_iter().chain(more.cost_usd).reduce(|a, b| a + b);
    }
}

requests! {
    #[derive(Default)]
    pub struct NewThread {
        /// By default, the one that the provider serves.
        pub agent: Option<Agent>,
        /// A gateway provider, or `subscription` for the caller's own. By default, the first
        /// provider that serves the agent, or else a subscription that they are signed in to.
        pub provider_id: Option<ProviderId>,
        pub model: Option<String>,
        pub effort: Option<String>,
        pub permission_mode: Option<PermissionMode>,
        pub unattended: Option<bool>,
        /// In place of the project's.
        pub network: Option<Network>,
        /// By default, the caller's default project.
        pub project_id: Option<ProjectId>,
        /// An ephemeral thread has no project, and loses its files when its sandbox stops.
        #[serde(default)]
        pub ephemeral: bool,
        /// A thread in a project runs in the project's region.
        pub region_id: Option<String>,
        pub idle_timeout_seconds: Option<u32>,
        pub permission_timeout_seconds: Option<u32>,
        pub ttl_seconds: Option<u32>,
        pub title: Option<String>,
        /// The first message.
        pub message: Option<String>,
        /// Files that are in the project's workspace already, for the first message.
        #[serde(default)]
        pub attachments: Vec<String>,
        /// The chat's name for this request, which it also sends as the `Idempotency-Key`.
        #[serde(skip)]
        pub client_id: Option<String>,
    }

    #[derive(Default)]
    pub struct NewFork {
        /// The last turn that the fork knows. By default it knows them all.
        pub turn_id: Option<TurnId>,
        /// By default the source's. The other agent gets the conversation as a recap.
        pub agent: Option<Agent>,
        /// By default the source's, or else the first that serves the agent.
        pub provider_id: Option<ProviderId>,
        pub model: Option<String>,
        /// The fork carries the unfinished work on, and the source no longer waits to.
        #[serde(default)]
        pub take_over: bool,
        /// The fork's first message.
        pub message: Option<String>,
    }

    /// An absent field stays as it is.
    #[derive(Default)]
    pub struct ThreadChange {
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub title: Option<String>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub provider_id: Option<ProviderId>,
        /// Null returns to the agent's default.
        #[serde(default, deserialize_with = "nullable", skip_serializing_if = "Option::is_none")]
        pub model: Option<Option<String>>,
        /// Null returns to the model's default.
        #[serde(default, deserialize_with = "nullable", skip_serializing_if = "Option::is_none")]
        pub effort: Option<Option<String>>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub permission_mode: Option<PermissionMode>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub unattended: Option<bool>,
        /// Null returns to the project's.
        #[serde(default, deserialize_with = "nullable", skip_serializing_if = "Option::is_none")]
        pub network: Option<Option<Network>>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub idle_timeout_seconds: Option<u32>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub permission_timeout_seconds: Option<u32>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub ttl_seconds: Option<u32>,
    }

    #[derive(Default)]
    pub struct ThreadQuery {
        /// Words that the title must hold, in any letter case.
        pub q: Option<String>,
        /// Only the caller's own threads, rather than the organization's.
        pub mine: Option<bool>,
        pub project_id: Option<ProjectId>,
        pub cursor: Option<String>,
        /// 50 by default.
        pub limit: Option<u32>,
    }
}

impl Thread {
    /// Whether it works, or has work that it will start by itself when its region is back.
    pub fn can_be_stopped(&self) -> bool {
        self.busy || (self.awaits_region && self.state == ThreadState::SpawnFailed)
    }
}
