//! Codex's items, in the words that both CLIs share.

use ongoing_types::{Action, FileEdit, PlanStep, StepStatus, ToolCall};
use serde_json::{Value, json};

use super::shell;
use crate::agents::{
    adapter::{Lenient, content_text},
    edits,
};

pub const COMMAND_TOOL: &str = "exec_command";

/// `None` for an item that is no use of a tool.
pub fn call(item: &Value, parent_id: Option<String>) -> Option<ToolCall> {
    let text = |field: &str| item[field].text().to_owned();
    let (tool, input, action) = match item["type"].text() {
        "commandExecution" => return Some(command(item["id"].text(), item, parent_id)),
        "fileChange" => {
            let files = item["changes"].list().iter().flat_map(file_edits).collect();
            ("apply_patch".into(), json!({ "changes": item["changes"] }), Action::Edit { files })
        }
        "mcpToolCall" => {
            (mcp_tool(&item["server"], &item["tool"]), item["arguments"].clone(), Action::Other)
        }
        "imageView" => {
            let path = edits::relative(item["path"].text());
            ("view_image".into(), json!({ "path": item["path"] }), Action::Read { path })
        }
        "webSearch" => {
            ("web_search".into(), item["action"].clone(), Action::Search { query: text("query") })
        }
        "sleep" => ("sleep".into(), json!({ "durationMs": item["durationMs"] }), Action::Other),
        "collabAgentToolCall" if item["tool"] == "spawnAgent" => (
            "spawn_agent".into(),
            json!({ "prompt": item["prompt"] }),
            Action::Delegate { task: text("prompt") },
        ),
        "collabAgentToolCall" => (text("tool"), json!({ "prompt": item["prompt"] }), Action::Other),
        // The newer models' tasks are encrypted, so only the name that they chose is known.
        "subAgentActivity" if item["kind"] == "started" => {
            let task =
                item["agentPath"].text().rsplit('/').next().unwrap_or_default().replace('_', " ");
            (
                "spawn_agent".into(),
                json!({ "agentPath": item["agentPath"] }),
                Action::Delegate { task },
            )
        }
        _ => return None,
    };
    Some(ToolCall { call_id: text("id"), tool, input, action, parent_id })
}

/// From an item, or from a request for approval, which has the same fields.
pub fn command(call_id: &str, fields: &Value, parent_id: Option<String>) -> ToolCall {
    let command = shell::unwrap(fields["command"].text());
    ToolCall {
        call_id: call_id.into(),
        tool: COMMAND_TOOL.into(),
        input: json!({ "cmd": command, "workdir": fields["cwd"] }),
        action: Action::Command { command },
        parent_id,
    }
}

pub fn mcp_tool(server: &Value, tool: &Value) -> String {
    format!("mcp__{}__{}", server.text(), tool.text())
}

/// A finished item's output, and whether it failed.
pub fn outcome(item: &Value) -> (String, bool) {
    let printed = item["aggregatedOutput"].text();
    let output = match (item["status"].text(), item["exitCode"].as_i64()) {
        ("declined", _) => "Permission was denied.".into(),
        (_, Some(code @ (..0 | 1..))) => format!("Exit code {code}\n{printed}"),
        (_, Some(0)) => printed.into(),
        _ => match item["error"]["message"].as_str() {
            Some(error) => error.into(),
            None => content_text(&item["result"]["content"]) + printed,
        },
    };
    (output, matches!(item["status"].text(), "failed" | "declined"))
}

pub fn reasoning_text(item: &Value) -> String {
    let parts = if item["summary"].list().is_empty() { &item["content"] } else { &item["summary"] };
    parts.list().iter().map(Value::text).collect::<Vec<_>>().join("\n\n")
}

pub fn plan(steps: &Value) -> Vec<PlanStep> {
    let step = |step: &Value| PlanStep {
        text: step["step"].text().into(),
        status: match step["status"].text() {
            "completed" => StepStatus::Completed,
            "inProgress" => StepStatus::InProgress,
            _ => StepStatus::Pending,
        },
    };
    steps.list().iter().map(step).collect()
}

/// A move names both of its files, because permission to edit depends on where they are.
fn file_edits(change: &Value) -> Vec<FileEdit> {
    let (path, diff) = (change["path"].text(), change["diff"].text());
    match (change["kind"]["type"].text(), change["kind"]["move_path"].as_str()) {
        ("add", _) => vec![edits::between(path, "", diff)],
        ("delete", _) => vec![edits::between(path, diff, "")],
        (_, None) => vec![edits::from_hunks(path, diff)],
        (_, Some(target)) => vec![edits::from_hunks(path, ""), edits::from_hunks(target, diff)],
    }
}
