//! What a model must know of Claude Code: its tools, and the text that it adds to a conversation.

use serde_json::{Value, json};

use super::{reply::Entry, script::Tool};

const MID_TURN: &str = "while you were working:\n";

pub fn entry<'a>(role: &str, text: &'a str) -> Entry<'a> {
    if role == "assistant" {
        Entry::Context(text)
    } else if let Some((_, message)) = text.rsplit_once(MID_TURN) {
        Entry::Message(message)
    } else if role == "user" && text.contains("<task-notification>") {
        Entry::TaskEnded
    } else if role == "user" && !text.starts_with(['<', '[']) {
        Entry::Message(text)
    } else {
        Entry::Context(text)
    }
}

/// The name and input of the call that does what the script asks.
pub fn call(tool: &Tool) -> (&str, Value) {
    match tool {
        Tool::Run(command) => ("Bash", json!({ "command": command })),
        Tool::Background(command) => {
            ("Bash", json!({ "command": command, "run_in_background": true }))
        }
        Tool::Write { path, content } => {
            ("Write", json!({ "file_path": absolute(path), "content": content }))
        }
        Tool::Edit { path, old, new } => {
            ("Edit", json!({ "file_path": absolute(path), "old_string": old, "new_string": new }))
        }
        Tool::Read(path) => ("Read", json!({ "file_path": absolute(path) })),
        Tool::Plan(steps) => {
            let todos = steps.iter().map(|step| {
                json!({ "content": step.text, "activeForm": step.text, "status": step.status })
            });
            ("TodoWrite", json!({ "todos": todos.collect::<Value>() }))
        }
        Tool::Delegate(script) => {
            ("Agent", json!({ "description": "Follow a script", "prompt": script }))
        }
        Tool::Named { name, input } => (name.as_str(), input.clone()),
    }
}

fn absolute(path: &str) -> String {
    if path.starts_with('/') { path.into() } else { format!("/workspace/{path}") }
}
