//! What a model must know of Codex: its tools, and the text that it adds to a conversation.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::{reply::Entry, script::Tool};

pub fn entry<'a>(item: &Value, text: &'a str) -> Entry<'a> {
    let is_typed =
        item["role"] == "user" && !text.starts_with('<') && !text.starts_with("# AGENTS.md");
    let heading = item["content"][0]["text"].as_str().unwrap_or_default();
    if is_typed || heading.starts_with("Message Type: NEW_TASK") {
        Entry::Message(text)
    } else {
        Entry::Context(text)
    }
}

/// The tools that a request offers directly, each with its namespace. Which they are depends on
/// the model. In code mode the others are called from JavaScript, inside the tool `exec`.
pub struct Toolbox(HashMap<String, Value>);

impl Toolbox {
    pub fn of(request: &Value) -> Self {
        let items = request["input"].as_array().into_iter().flatten();
        let lists = items.map(|item| &item["tools"]).chain([&request["tools"]]);
        let mut offered = HashMap::new();
        for entry in lists.filter_map(Value::as_array).flatten() {
            let (namespace, tools) = match entry["tools"].as_array() {
                Some(tools) => (&entry["name"], tools.as_slice()),
                None => (&Value::Null, std::slice::from_ref(entry)),
            };
            let names = tools.iter().filter_map(|tool| tool["name"].as_str());
            offered.extend(names.map(|name| (name.to_owned(), namespace.clone())));
        }
        Self(offered)
    }

    /// The same from the names of plain functions, which start with their namespace.
    pub fn of_flattened<'a>(names: impl Iterator<Item = &'a str>) -> Self {
        let split = |name: &str| match name.rsplit_once("__") {
            Some((namespace, name)) => (name.to_owned(), namespace.into()),
            None => (name.to_owned(), Value::Null),
        };
        Self(names.map(split).collect())
    }

    /// The output item, without its ids, that does what the script asks.
    pub fn call(&self, tool: &Tool, unique: &str) -> Value {
        let (name, input) = match tool {
            Tool::Run(command) => exec(command, 30_000),
            Tool::Background(command) => exec(command, 250),
            Tool::Read(path) => exec(&format!("cat {path}"), 30_000),
            Tool::Write { path, content } => {
                self.patch(format!("*** Add File: {path}\n{}", marked('+', content)))
            }
            Tool::Edit { path, old, new } => self.patch(format!(
                "*** Update File: {path}\n@@\n{}{}",
                marked('-', old),
                marked('+', new)
            )),
            Tool::Plan(steps) => {
                let plan =
                    steps.iter().map(|step| json!({ "step": step.text, "status": step.status }));
                ("update_plan", json!({ "plan": plan.collect::<Value>() }))
            }
            Tool::Delegate(script) if self.0.contains_key("followup_task") => {
                let name = format!("script_{}", &unique[unique.len() - 6..]);
                (
                    "spawn_agent",
                    json!({ "task_name": name, "message": script, "fork_turns": "none" }),
                )
            }
            Tool::Delegate(script) => ("multi_agent_v1__spawn_agent", json!({ "message": script })),
            Tool::Named { name, input } => (name.as_str(), input.clone()),
        };
        let name = name.replace('-', "_");
        let (namespace, name) = match (self.0.get(&name), name.rsplit_once("__")) {
            (Some(namespace), _) => (namespace.clone(), name.as_str()),
            (None, _) if self.in_code_mode() => {
                let pragma = r#"// @exec: {"yield_time_ms": 600000}"#;
                let code = format!("{pragma}\ntext(await tools.{name}({input}));");
                return json!({ "type": "custom_tool_call", "name": "exec", "input": code });
            }
            (None, Some((namespace, name))) => (namespace.into(), name),
            (None, None) => (Value::Null, name.as_str()),
        };
        let mut item = match input {
            Value::String(_) => json!({ "type": "custom_tool_call", "name": name, "input": input }),
            _ => json!({ "type": "function_call", "name": name, "arguments": input.to_string() }),
        };
        if namespace.is_string() {
            item["namespace"] = namespace;
        }
        item
    }

    fn in_code_mode(&self) -> bool {
        self.0.contains_key("exec")
    }

    fn patch(&self, change: String) -> (&'static str, Value) {
        let patch = format!("*** Begin Patch\n{change}*** End Patch");
        if self.in_code_mode() || self.0.contains_key("apply_patch") {
            ("apply_patch", patch.into())
        } else {
            exec(&format!("apply_patch <<'PATCH'\n{patch}\nPATCH"), 30_000)
        }
    }
}

fn exec(command: &str, wait_millis: u32) -> (&'static str, Value) {
    ("exec_command", json!({ "cmd": command, "yield_time_ms": wait_millis }))
}

fn marked(mark: char, text: &str) -> String {
    text.lines().map(|line| format!("{mark}{line}\n")).collect()
}
