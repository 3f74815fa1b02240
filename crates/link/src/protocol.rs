//! What the server and a runner say to each other on the link's control stream.
//!
//! Either side may vanish at any moment, so both directions are safe to repeat. The server sends
//! every unconsumed inbox item again on each connection, and the runner drops ids that it has seen.
//! The runner sends every unacknowledged report again, and the server drops numbers that it has
//! stored.

use ongoing_types::{
    Action, Agent, Behavior, Block, Delta, InputId, Model, PlanStep, Question, RunId, ToolCall,
    TurnStatus, Usage,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::login::{LoginReport, LoginTask, LoginTrouble};

/// The longest message in either direction. The runner shortens what would not fit.
pub const MAX_MESSAGE_BYTES: usize = 4 * 1024 * 1024;

/// The first path segment of HTTP requests that the runner relays to the server for the model:
/// `/model/v1/messages` for Claude Code, and `/model/responses` for Codex.
pub const MODEL_PATH: &str = "/model";
/// Where the same relay reaches the `og-thread` MCP server.
pub const MCP_PATH: &str = "/mcp";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum ToRunner {
    /// Starts the agent's CLI, in place of one for another agent, another run or before a rewind.
    /// If this CLI runs already, the runner only reports `Ready` again.
    Start(Launch),
    /// An item of the thread's inbox. It may follow `Start` at once: the runner holds it until the
    /// CLI can take it, across a `ConversationLost` and the next `Start` too.
    Deliver { id: InputId, item: Item },
    /// Every report up to this number is stored.
    Ack(u64),
    /// The first message on a link.
    Network(NetworkSetup),
    /// Only for a sandbox that never runs an agent.
    Login(LoginTask),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NetworkSetup {
    /// The operator lets sandboxes reach something on the server's own loopback.
    pub shares_loopback: bool,
    /// Extra CA certificates, as PEM.
    pub certificates: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Launch {
    pub agent: Agent,
    /// The app's run that the CLI is for. Nothing of one outlasts the next `Start`.
    pub run: Option<RunId>,
    /// How often the thread's conversation has been exchanged for another.
    pub rewinds: u64,
    /// The CLI uses the login that is mounted, and not the server's key.
    pub subscription: bool,
    pub tuning: Tuning,
    pub conversation: Conversation,
    /// Added to the CLI's system prompt.
    pub instructions: String,
    /// Whether configuration found in the workspace may take effect.
    pub trust_workspace: bool,
    /// Variables for the CLI and all that it starts.
    pub environment: Vec<(String, String)>,
    pub git: crate::git::GitDefaults,
}

/// `None` is the CLI's default, also after another value was in force.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tuning {
    pub model: Option<String>,
    pub effort: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Conversation {
    /// The model gets the recap, if there is one, just ahead of the first message.
    Fresh { recap: Option<String> },
    /// Continues the conversation that `Report::Conversation` named.
    Resume(String),
    /// A new conversation that starts as a copy of this one, up to and including the turn whose
    /// `resume_point` this is. The original stays as it is, and the copy is named once it has taken
    /// a message.
    Branch { from: String, point: String },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Item {
    /// Starts a turn, or joins the one that runs.
    Message {
        text: String,
        /// The absolute paths of attachments that the model is to see as images too.
        #[serde(default)]
        images: Vec<String>,
        tuning: Tuning,
        /// An earlier sandbox died while it held this message. It goes to the CLI only if the
        /// CLI's transcript lacks it.
        resent: bool,
    },
    /// Ends the turn, the commands that it started, and background tasks. Messages that wait in the
    /// CLI start the next turn.
    Interrupt,
    /// Answers `Report::Asked` with what the model is to read in place of a person's answer.
    Reply { key: String, text: String },
    /// Answers `Report::PermissionAsked`. An unknown key is ignored.
    Permission { key: String, behavior: Behavior, reason: Option<String> },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum FromRunner {
    /// The first message of each connection. `boot` is new for each runner process, whose reports
    /// count from 1.
    Hello {
        boot: String,
    },
    /// Sent in order with the reports, but neither numbered nor sent again.
    Delta(Delta),
    Report {
        number: u64,
        report: Report,
    },
}

/// What happened in the sandbox, in words that are the same for every CLI.
///
/// The server calls a thread settled when no message is unconsumed, no turn is open and nothing is
/// in the background. So an adapter never leaves a gap between these while more work is coming:
/// `TurnStarted` precedes a message's `Consumed`, `Background(true)` precedes `TurnCompleted`, and
/// `Background(false)` follows the start of a turn that the finished task sets off.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Report {
    /// The CLI takes messages.
    Ready,
    /// The models that the CLI itself knows, under the ids that it sends to a provider.
    Catalogue(Vec<Model>),
    /// The reports that follow are of this run's CLI, or else of the chat's, as they are at first.
    Run(Option<RunId>),
    /// The conversation can be resumed under this name from now on.
    Conversation(String),
    /// The conversation cannot be resumed, for a reason such as "its saved state is missing". No
    /// CLI runs until the next `Start`.
    ConversationLost {
        reason: String,
    },
    /// The CLI could not start, or has died. The cause is a sentence for a person, with the exit
    /// code or the lack of memory, and the end of its error output.
    Exited {
        cause: String,
    },
    /// A message is in the conversation, or another item was acted on.
    Consumed(InputId),
    /// It cannot be told whether a resent message is in the conversation, so it was left out.
    Unconfirmed(InputId),
    TurnStarted,
    TurnCompleted {
        status: TurnStatus,
        /// Of this turn alone.
        usage: Usage,
        error: Option<String>,
        /// The CLI's name for the end of this turn, from which a conversation can be forked.
        resume_point: Option<String>,
        /// Set if it failed for want of a login.
        login: Option<LoginTrouble>,
    },
    Checkpoint(crate::checkpoints::Checkpoint),
    /// Whether sub-agents, commands or terminals run on without a turn waiting for them.
    Background(bool),
    /// Whether a command runs in a person's terminal.
    TerminalBusy(bool),
    /// A finished block, or what there was of one when its turn was interrupted.
    Text(Block),
    Thinking(Block),
    ToolCall(ToolCall),
    /// The next piece of an output longer than `limits::INLINE_OUTPUT_BYTES`. Its `ToolResult`
    /// follows the last piece, and holds only a preview.
    OutputPart {
        call_id: String,
        text: String,
    },
    ToolResult {
        call_id: String,
        output: String,
        is_error: bool,
    },
    Plan(Vec<PlanStep>),
    /// The CLI waits for an `Item::Permission`. The CLIs always ask; the server applies the
    /// thread's mode and rules. The key is unique within one `boot`.
    PermissionAsked {
        key: String,
        call_id: Option<String>,
        tool: String,
        input: Value,
        action: Action,
    },
    /// The model has used the CLI's own tool for questions or for approving a plan, and waits for an
    /// `Item::Reply`.
    Asked {
        key: String,
        questions: Vec<Question>,
    },
    /// The CLI no longer waits for that answer.
    PermissionWithdrawn {
        key: String,
    },
    /// Something that a person should know, such as a retry or a compaction.
    Notice(String),
    Login(LoginReport),
}
