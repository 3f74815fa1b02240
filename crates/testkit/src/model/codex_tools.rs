//! What a model must know of Codex: its tools, and the text that it adds to a conversation.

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

/// How a request offers its tools, which depends on the model.
pub struct Toolbox {
    /// Tools are called from JavaScript, inside the tool `exec`.
    code_mode: bool,
    has_apply_patch: bool,
}

impl Toolbox {
    pub fn of(request: &Value) -> Self {
        let items = request["input"].as_array().into_iter().flatten();
        let lists = items.map(|item| &item["tools"]).chain([&request["tools"]]);
        let tools: Vec<_> = lists.filter_map(Value::as_array).flatten().collect();
        let has = |name: &str| tools.iter().any(|tool| tool["name"] == name);
        Self { code_mode: !has("exec_command"), has_apply_patch: has("apply_patch") }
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
            Tool::Delegate(script) if self.code_mode => {
                let input = json!({ "task_name": format!("script_{unique}"), "message": script, "fork_turns": "none" });
                return function("collaboration__spawn_agent", &input);
            }
            Tool::Delegate(script) => ("multi_agent_v1__spawn_agent", json!({ "message": script })),
            Tool::Named { name, input } => (name.as_str(), input.clone()),
        };
        if self.code_mode {
            let name = name.replace('-', "_");
            let code = format!(
                "// @exec: {{\"yield_time_ms\": 600000}}\ntext(await tools.{name}({input}));"
            );
            return json!({ "type": "custom_tool_call", "name": "exec", "input": code });
        }
        if input.is_string() {
            return json!({ "type": "custom_tool_call", "name": name, "input": input });
        }
        function(name, &input)
    }

    fn patch(&self, change: String) -> (&'static str, Value) {
        let patch = format!("*** Begin Patch\n{change}*** End Patch");
        if self.code_mode || self.has_apply_patch {
            ("apply_patch", patch.into())
        } else {
            exec(&format!("apply_patch <<'PATCH'\n{patch}\nPATCH"), 30_000)
        }
    }
}

/// What precedes the name's last `__` is the namespace.
fn function(name: &str, input: &Value) -> Value {
    let mut item = json!({ "type": "function_call", "name": name, "arguments": input.to_string() });
    if let Some((namespace, name)) = name.rsplit_once("__") {
        item["namespace"] = namespace.replace('-', "_").into();
        item["name"] = name.into();
    }
    item
}

fn exec(command: &str, wait_millis: u32) -> (&'static str, Value) {
    ("exec_command", json!({ "cmd": command, "yield_time_ms": wait_millis }))
}

fn marked(mark: char, text: &str) -> String {
    text.lines().map(|line| format!("{mark}{line}\n")).collect()
}
