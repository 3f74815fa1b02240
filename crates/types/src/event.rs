//! The one vocabulary of a thread's log.

use crate::{
    AppId, Attachment, Decision, InputId, PermissionRequest, PermissionResponse, PlanStep, RunId,
    RunStatus, ThreadChange, ThreadId, ThreadState, Timestamp, TokenId, ToolCall, ToolResult,
    TriggerType, TurnId, Usage, UserId,
};

answers! {
    pub struct Event {
        /// Counts from 1 without gaps. Only `assistant.delta`, which is not stored, has none.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub seq: Option<u64>,
        pub ts: Timestamp,
        pub thread_id: ThreadId,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub turn_id: Option<TurnId>,
        pub actor: Actor,
        #[cfg_attr(not(target_arch = "wasm32"), serde(flatten))]
        #[cfg_attr(target_arch = "wasm32", serde(rename = "..body"))]
        pub body: EventBody,
    }

    #[cfg_attr(not(target_arch = "wasm32"), serde(tag = "type"))]
    pub enum Actor {
        User { id: UserId, name: String },
        Agent,
        Platform,
    }

    #[cfg_attr(not(target_arch = "wasm32"), serde(tag = "kind", content = "payload"))]
    #[serde(rename_all_fields = "camelCase")]
    pub enum EventBody {
        #[serde(rename = "input.text")]
        Message {
            input_id: InputId,
            text: String,
            #[serde(default, skip_serializing_if = "Vec::is_empty")]
            attachments: Vec<Attachment>,
            #[serde(default, skip_serializing_if = "Option::is_none")]
            effort: Option<String>,
            /// The `Idempotency-Key` that it was posted with, by which its sender can know it.
            #[serde(default, skip_serializing_if = "Option::is_none")]
            client_id: Option<String>,
            /// The app's run that held the thread, and that it waits for.
            #[serde(default, skip_serializing_if = "Option::is_none")]
            behind_run: Option<RunId>,
        },
        /// A message did not reach the agent, or may not have. Post it again to resend it.
        #[serde(rename = "input.undelivered")]
        Undelivered { input_id: InputId, text: String, status: UndeliveredStatus },
        #[serde(rename = "input.interrupt")]
        Interrupt {},
        #[serde(rename = "thread.title")]
        Title { title: String },
        #[serde(rename = "thread.state")]
        State {
            state: ThreadState,
            #[serde(default, skip_serializing_if = "Option::is_none")]
            reason: Option<String>,
        },
        /// The settings that changed.
        #[serde(rename = "thread.settings")]
        Settings(ThreadChange),
        /// All input is dealt with, and nothing runs in the background.
        #[serde(rename = "thread.settled")]
        Settled { open_decisions: u32 },
        /// In a fork, where it came from. In its source too, if the fork took the work over.
        #[serde(rename = "thread.forked")]
        Forked {
            from: ThreadId,
            to: ThreadId,
            /// The source's last turn that the fork knows. Null if it knows them all.
            turn_id: Option<TurnId>,
            /// The source's.
            title: String,
            by_recap: bool,
        },
        #[serde(rename = "turn.started")]
        TurnStarted { turn_id: TurnId },
        #[serde(rename = "turn.completed")]
        TurnCompleted {
            turn_id: TurnId,
            status: TurnStatus,
            usage: Usage,
            #[serde(default, skip_serializing_if = "Option::is_none")]
            error: Option<String>,
            /// How many files of the workspace its diff has.
            #[serde(default)]
            changed_files: u32,
        },
        /// Files and conversation are back to just before `turnId`. The thread's `undone` says
        /// which events no longer count.
        #[serde(rename = "thread.rewound")]
        Rewound { turn_id: TurnId, undone_turn_ids: Vec<TurnId>, changed_files: u32 },
        /// The latest rewind was undone, so these turns count again.
        #[serde(rename = "thread.rewind_undone")]
        RewindUndone { turn_ids: Vec<TurnId>, changed_files: u32 },
        #[serde(rename = "assistant.text")]
        Text(Block),
        #[serde(rename = "assistant.thinking")]
        Thinking(Block),
        #[serde(rename = "assistant.delta")]
        Delta(Delta),
        #[serde(rename = "tool.call")]
        ToolCall(ToolCall),
        #[serde(rename = "tool.result")]
        ToolResult(ToolResult),
        /// The agent's whole checklist, which replaces the one before.
        #[serde(rename = "plan")]
        Plan { steps: Vec<PlanStep> },
        #[serde(rename = "permission_request")]
        PermissionRequest(PermissionRequest),
        #[serde(rename = "permission_response")]
        PermissionResponse(PermissionResponse),
        #[serde(rename = "decision.requested")]
        DecisionRequested(Box<Decision>),
        #[serde(rename = "decision.extended")]
        DecisionExtended(Box<Decision>),
        #[serde(rename = "decision.closed")]
        DecisionClosed(Box<Decision>),
        /// Work waits until the thread's owner has signed in to their subscription.
        #[serde(rename = "auth.required")]
        AuthRequired { message: String },
        /// A rule found a value that this thread had not sent before.
        #[serde(rename = "guardrail")]
        Guardrail { rule: crate::GuardrailRule, name: String, action: crate::GuardrailAction, message: String },
        /// An app's run begins. Its turns follow, and then `app.run_result`.
        #[serde(rename = "app.run")]
        AppRun {
            app_id: AppId,
            run_id: RunId,
            app_name: String,
            trigger: TriggerType,
            /// Of a webhook or an upload.
            trigger_name: Option<String>,
            instruction: String,
        },
        #[serde(rename = "app.run_result")]
        AppRunResult {
            app_id: AppId,
            run_id: RunId,
            app_name: String,
            /// `ok`, `failed` or `timeout`.
            status: RunStatus,
            summary: String,
            #[serde(default, skip_serializing_if = "Option::is_none")]
            url: Option<String>,
        },
        /// The agent minted a token, which the thread's owner can reveal once.
        #[serde(rename = "app.token")]
        AppToken { app_id: AppId, token_id: TokenId, trigger_name: String },
        #[serde(rename = "notice")]
        Notice { message: String },
        /// A failure outside a turn. A turn's own failure is in `turn.completed`.
        #[serde(rename = "error")]
        Error { message: String },
    }

    /// A finished piece of the agent's text or thinking, in Markdown.
    pub struct Block {
        pub text: String,
        /// The `callId` that started the sub-agent which wrote it.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub parent_id: Option<String>,
    }

    /// More of the block that the agent is writing. Live only.
    #[derive(Default)]
    pub struct Delta {
        pub text: String,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        pub thinking: bool,
        /// The text replaces the unfinished block instead of extending it.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        pub reset: bool,
    }
}

impl EventBody {
    /// Whether the block that deltas were building is over once this is stored.
    pub fn ends_draft(&self) -> bool {
        match self {
            Self::Text(block) | Self::Thinking(block) => block.parent_id.is_none(),
            Self::TurnCompleted { .. } => true,
            _ => false,
        }
    }
}

impl NewEvent {
    pub fn client_id(&self) -> Option<String> {
        match self {
            Self::Message(message) => message.client_id.clone(),
            _ => None,
        }
    }
}

impl Delta {
    /// Applies the next delta to the unfinished block that `self` holds.
    pub fn extend(&mut self, next: &Delta) {
        if next.reset || next.thinking != self.thinking {
            self.text.clear();
        }
        self.thinking = next.thinking;
        self.text.push_str(&next.text);
    }
}

words! {
    TurnStatus {
        Completed = "completed",
        Interrupted = "interrupted",
        Failed = "failed",
    }
}

words! {
    UndeliveredStatus {
        /// The thread was stopped before the agent took the message.
        Cancelled = "cancelled",
        /// The sandbox died or slept, and it cannot be told whether the agent took the message.
        Unconfirmed = "unconfirmed",
    }
}

requests! {
    /// The events that a client may post.
    #[serde(tag = "kind", content = "payload")]
    pub enum NewEvent {
        #[serde(rename = "input.text")]
        Message(NewMessage),
        #[serde(rename = "input.interrupt")]
        Interrupt(Option<Interruption>),
        #[serde(rename = "thread.title")]
        Title { title: String },
        #[serde(rename = "permission_response")]
        PermissionResponse(PermissionResponse),
    }

    #[derive(Default)]
    pub struct NewMessage {
        /// It may be empty if there are attachments.
        pub text: String,
        /// Up to 500 files of the workspace, by path. The agent is told of them.
        #[serde(default)]
        pub attachments: Vec<String>,
        /// For this message only, in place of the thread's.
        pub effort: Option<String>,
        /// The chat's name for this message, which it also sends as the `Idempotency-Key`.
        #[serde(skip)]
        pub client_id: Option<String>,
    }

    #[derive(Default)]
    pub struct Interruption {
        /// The message whose work is to stop. An app's run then goes on, and the message is
        /// withdrawn if it still waits for that.
        pub input_id: Option<InputId>,
    }

    /// Events come oldest first. With `before` alone, they are the last ones before it.
    #[derive(Default)]
    pub struct EventQuery {
        /// Only events with a greater `seq`.
        pub since: Option<u64>,
        /// Only events with a smaller `seq`.
        pub before: Option<u64>,
        /// A page's `nextCursor`, which continues in the same direction.
        pub cursor: Option<String>,
        /// 200 by default.
        pub limit: Option<u32>,
    }
}
