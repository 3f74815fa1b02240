//! Claude Code's tools, in the words that both CLIs share.

use std::path::Path;

use ongoing_types::{Action, FileEdit, PlanStep, StepStatus, ToolCall};
use serde_json::Value;

use crate::agents::{WORKSPACE, adapter::Lenient, edits, transcript::read_text};

/// An edit of a larger file is shown without its surroundings.
const FILE_BYTES: u64 = 1024 * 1024;

pub fn call(call_id: &str, tool: &str, input: &Value, parent_id: Option<String>) -> ToolCall {
    let text = |field: &str| input[field].text().to_owned();
    let action = match tool {
        "Bash" | "Monitor" if input["command"].is_string() => {
            Action::Command { command: text("command") }
        }
        "Read" => Action::Read { path: edits::relative(input["file_path"].text()) },
        "Glob" | "Grep" => Action::Search { query: text("pattern") },
        "WebSearch" => Action::Search { query: text("query") },
        "WebFetch" => Action::Fetch { url: text("url") },
        "Agent" => Action::Delegate { task: text("description") },
        "Write" => Action::Edit { files: vec![write(input)] },
        "Edit" => Action::Edit { files: vec![edit(input)] },
        "NotebookEdit" => {
            let cell =
                edits::between(input["notebook_path"].text(), "", input["new_source"].text());
            Action::Edit { files: vec![cell] }
        }
        _ => Action::Other,
    };
    ToolCall { call_id: call_id.into(), tool: tool.into(), input: input.clone(), action, parent_id }
}

pub fn plan(input: &Value) -> Vec<PlanStep> {
    let step = |todo: &Value| PlanStep {
        text: todo["content"].text().into(),
        status: todo["status"].text().parse().unwrap_or(StepStatus::Pending),
    };
    input["todos"].list().iter().map(step).collect()
}

// A call is announced before it may run, so the file still has its old content.
fn content_before(path: &str) -> Option<String> {
    read_text(Path::new(WORKSPACE).join(path), FILE_BYTES)
}

fn write(input: &Value) -> FileEdit {
    let path = input["file_path"].text();
    edits::between(path, &content_before(path).unwrap_or_default(), input["content"].text())
}

fn edit(input: &Value) -> FileEdit {
    let [path, old, new] =
        ["file_path", "old_string", "new_string"].map(|field| input[field].text());
    let fits = |before: &String| {
        let places = before.matches(old).count();
        let is_clear = places == 1 || (places > 1 && input["replace_all"] == true);
        is_clear && (places * new.len()) as u64 <= FILE_BYTES
    };
    match content_before(path).filter(fits) {
        Some(before) => edits::between(path, &before, &before.replace(old, new)),
        None => edits::between(path, old, new),
    }
}
