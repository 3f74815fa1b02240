//! An agent's use of tools, in words that are the same for every CLI.

use serde_json::Value;

answers! {
    pub struct ToolCall {
        pub call_id: String,
        /// The CLI's own name for the tool.
        pub tool: String,
        /// The CLI's own arguments.
        pub input: Value,
        pub action: Action,
        /// The `callId` that started the sub-agent which made this call.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub parent_id: Option<String>,
    }

    pub struct ToolResult {
        pub call_id: String,
        /// The whole output, or its start and end if `outputUrl` is set.
        pub output: String,
        pub is_error: bool,
        /// The path from which a long output can be downloaded.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub output_url: Option<String>,
        /// The size of that download.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub output_bytes: Option<u64>,
    }

    /// What a tool call does.
    #[cfg_attr(not(target_arch = "wasm32"), serde(tag = "type"))]
    pub enum Action {
        Command { command: String },
        Read { path: String },
        Search { query: String },
        Edit { files: Vec<FileEdit> },
        Fetch { url: String },
        /// Starts a sub-agent, whose events carry this call's id as `parentId`.
        Delegate { task: String },
        /// Lets an app run unattended on these terms.
        Register { app: Box<crate::AppTerms> },
        Other,
    }

    pub struct FileEdit {
        /// Relative to the workspace, if it is inside it.
        pub path: String,
        /// Unified hunks: lines that start with `@@`, `+`, `-` or a space.
        pub diff: String,
        pub added: u32,
        pub removed: u32,
    }

    pub struct PlanStep {
        pub text: String,
        pub status: StepStatus,
    }
}

words! {
    StepStatus {
        Pending = "pending",
        InProgress = "in_progress",
        Completed = "completed",
    }
}
