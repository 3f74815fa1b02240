//! Asking a person before a consequential tool runs.

use serde_json::Value;

use crate::{Action, PermissionId, RuleId, Timestamp};

answers! {
    pub struct PermissionRequest {
        pub request_id: PermissionId,
        /// The `tool.call` that waits for the answer.
        pub call_id: Option<String>,
        pub tool: String,
        pub input: Value,
        pub action: Action,
        /// What `remember` would allow from now on. Null if this call is of no simple kind.
        pub rule: Option<PermissionRule>,
        pub expires_at: Timestamp,
    }

    pub struct RememberedRule {
        pub id: RuleId,
        pub scope: RuleScope,
        pub rule: PermissionRule,
    }

    /// A kind of tool call that runs without asking.
    #[cfg_attr(not(target_arch = "wasm32"), serde(tag = "type"))]
    pub enum PermissionRule {
        /// Plain commands that start with these words.
        Command { prefix: String },
        /// Edits of files in the workspace.
        Edits,
        /// Every use of one tool.
        Tool { tool: String },
    }
}

requests! {
    /// When the actor is the platform, `reason` says why nobody had to, or could, answer.
    pub struct PermissionResponse {
        pub request_id: PermissionId,
        pub behavior: Behavior,
        /// Also allows the request's `rule` from now on.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub remember: Option<RuleScope>,
        /// Told to the agent with a denial.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub reason: Option<String>,
    }
}

words! {
    Behavior {
        Allow = "allow",
        Deny = "deny",
    }
}

words! {
    RuleScope {
        Thread = "thread",
        Project = "project",
    }
}
