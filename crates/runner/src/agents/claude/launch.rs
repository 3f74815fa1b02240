//! How Claude Code is started. docs/agents.md gives the reason for each setting.

use std::path::Path;

use ongoing_link::protocol::{Launch, MCP_PATH, MODEL_PATH};
use serde_json::json;
use tokio::process::Command;

use crate::agents::{
    ASKING_TOOLS, PLACEHOLDER_KEY, TOOL_TIMEOUT, WORKSPACE, adapter::Saved, process,
};

pub const PROGRAM: &str = "/opt/ongoing/claude/claude";

/// A list of what is wanted, so that a new version cannot bring a tool that hangs a turn.
const TOOLS: &str = "Agent,AskUserQuestion,Bash,Edit,EnterPlanMode,ExitPlanMode,Glob,Grep,Monitor,\
                     NotebookEdit,Read,SendMessage,Skill,TaskStop,TodoWrite,WebFetch,WebSearch,Write";

pub fn command(launch: &Launch, saved: Option<&Saved>, relay_url: &str) -> Command {
    let settings = json!({
        "cleanupPeriodDays": 36_500,
        "skipWebFetchPreflight": true,
        "permissions": { "ask": ASKING_TOOLS.map(|tool| format!("mcp__og-thread__{tool}")) },
    });
    let server = json!({ "type": "http", "url": format!("{relay_url}{MCP_PATH}"), "alwaysLoad": true, "timeout": TOOL_TIMEOUT.as_millis() });
    let servers = json!({ "mcpServers": { "og-thread": server } });
    let mut command = process::command(PROGRAM, &launch.environment);
    command
        .args(["--print", "--verbose", "--input-format=stream-json", "--output-format=stream-json"])
        .args(["--include-partial-messages", "--forward-subagent-text"])
        .args(["--thinking-display", "summarized", "--system-prompt-snapshot", "off"])
        .args(["--permission-mode", "default", "--permission-prompt-tool", "stdio"])
        .args(["--tools", TOOLS, "--settings", &settings.to_string()])
        .args([&format!("--mcp-config={servers}"), "--allowedTools=mcp__og-thread"])
        // Without a model, a resumed conversation would keep its last one.
        .arg(format!("--model={}", launch.tuning.model.as_deref().unwrap_or("default")))
        .args(launch.tuning.effort.as_ref().map(|effort| format!("--effort={effort}")))
        .args(saved.map(|saved| format!("--resume={}", saved.name)))
        .arg(format!("--append-system-prompt={}", instructions(launch)))
        .envs([
            ("ANTHROPIC_BASE_URL", &*format!("{relay_url}{MODEL_PATH}")),
            ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
            ("CLAUDE_CODE_EAGER_FLUSH", "1"),
            ("CLAUDE_CODE_EMIT_SESSION_STATE_EVENTS", "1"),
            ("CLAUDE_CODE_ENABLE_TASKS", "false"),
            ("CLAUDE_CODE_ENABLE_TODO_TOOLS", "1"),
            ("CLAUDE_CODE_MAX_RETRIES", "3"),
            ("CLAUDE_CODE_MCP_TOOL_IDLE_TIMEOUT", "0"),
            ("CLAUDE_CODE_NO_MODEL_FALLBACK", "1"),
            ("ENABLE_TOOL_SEARCH", "false"),
        ]);
    if let Some(point) = saved.and_then(|saved| saved.branch_point.as_ref()) {
        command.args(["--fork-session", &format!("--resume-session-at={point}")]);
    }
    if launch.subscription {
        // A project's own key would be used in place of the login.
        command.envs([super::login::STORAGE]).env_remove("ANTHROPIC_API_KEY");
    } else {
        command.env("ANTHROPIC_API_KEY", PLACEHOLDER_KEY);
    }
    if !launch.trust_workspace {
        command
            .args(["--setting-sources", "user", "--strict-mcp-config", "--add-dir", WORKSPACE])
            .env("CLAUDE_CODE_ADDITIONAL_DIRECTORIES_CLAUDE_MD", "1");
    }
    command
}

/// Claude Code falls back on AGENTS.md only where it reads the workspace's settings.
fn instructions(launch: &Launch) -> String {
    let has = |name| Path::new(WORKSPACE).join(name).is_file();
    if !launch.trust_workspace && has("AGENTS.md") && !has("CLAUDE.md") {
        format!(
            "{}\n\nRead {WORKSPACE}/AGENTS.md first: it is this project's guide.",
            launch.instructions
        )
    } else {
        launch.instructions.clone()
    }
}
