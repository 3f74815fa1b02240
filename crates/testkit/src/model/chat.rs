//! The Chat Completions API, as a server for open models speaks it. Either CLI may be behind a
//! request, which shows in the tools that it offers.

use serde_json::{Value, json};

use super::{
    claude_tools,
    codex_tools::Toolbox,
    reply::Entry,
    script::Tool,
    wire::{CACHED_TOKENS, Events, OUTPUT_TOKENS, Wire},
};

pub const TOO_LONG: &str = "This model's maximum context length is 131072 tokens. However, your \
                            messages resulted in 140000 tokens. Please reduce the length of the messages.";

pub fn history(request: &Value) -> Vec<Entry<'_>> {
    let mut history = Vec::new();
    for message in request["messages"].as_array().into_iter().flatten() {
        if message["tool_calls"].is_array() {
            history.push(Entry::Step);
        }
        let (role, content) = (message["role"].as_str().unwrap_or_default(), &message["content"]);
        let parts = content.as_array().into_iter().flatten();
        let texts = content.as_str().into_iter().chain(parts.filter_map(|it| it["text"].as_str()));
        history.extend(texts.map(|text| match text.starts_with("# AGENTS.md") {
            true => Entry::Context(text),
            false => claude_tools::entry(role, text),
        }));
    }
    history
}

pub struct Completion {
    id: String,
    model: Value,
    input_tokens: u64,
    reports_usage: bool,
    /// Each function's description of itself.
    functions: Vec<Value>,
    message: Value,
    calls: Vec<Value>,
}

impl Completion {
    pub fn new(id: String, request: &Value, input_tokens: u64) -> Self {
        let tools = request["tools"].as_array().into_iter().flatten();
        Self {
            id,
            input_tokens,
            model: request["model"].clone(),
            reports_usage: request["stream_options"]["include_usage"] == true,
            functions: tools.map(|tool| tool["function"].clone()).collect(),
            message: json!({ "role": "assistant", "content": null }),
            calls: Vec::new(),
        }
    }

    fn envelope(&self, object: &str, choices: Value) -> Value {
        json!({
            "id": format!("chatcmpl-{}", self.id), "object": object, "created": 1_767_225_600,
            "model": self.model, "choices": choices,
        })
    }

    fn chunk(&self, events: &mut Events, delta: Value, finish_reason: Option<&str>) {
        let choices = json!([{ "index": 0, "delta": delta, "finish_reason": finish_reason }]);
        events.push_data(self.envelope("chat.completion.chunk", choices));
    }

    /// The name and arguments of the call that does what the script asks.
    fn function(&self, tool: &Tool) -> (String, String) {
        let names = || self.functions.iter().filter_map(|function| function["name"].as_str());
        if !names().any(|name| name.ends_with("exec_command") || name.ends_with("exec")) {
            let (name, input) = claude_tools::call(tool);
            return (name.to_owned(), input.to_string());
        }
        let item = Toolbox::of_flattened(names()).call(tool, &self.id);
        let name = [&item["namespace"], &item["name"]].into_iter().filter_map(Value::as_str);
        let arguments = match item["arguments"].as_str() {
            Some(arguments) => arguments.to_owned(),
            None => json!({ "input": item["input"] }).to_string(),
        };
        (name.collect::<Vec<_>>().join("__"), arguments)
    }

    /// Announces every call, and then takes turns with their arguments, in halves.
    fn stream_calls(&self, events: &mut Events) {
        let mut send = |call| self.chunk(events, json!({ "tool_calls": [call] }), None);
        for (index, call) in self.calls.iter().enumerate() {
            let function = json!({ "name": call["function"]["name"], "arguments": "" });
            send(
                json!({ "index": index, "id": call["id"], "type": "function", "function": function }),
            );
        }
        for half in 0..2 {
            for (index, call) in self.calls.iter().enumerate() {
                let text = call["function"]["arguments"].as_str().unwrap_or_default();
                let halves: [&str; 2] =
                    text.split_at(text.floor_char_boundary(text.len() / 2)).into();
                send(json!({ "index": index, "function": { "arguments": halves[half] } }));
            }
        }
    }
}

impl Wire for Completion {
    fn open(&mut self, events: &mut Events) {
        self.chunk(events, json!({ "role": "assistant", "content": "" }), None);
    }

    fn write(&mut self, events: &mut Events, text: &str, thinking: bool) {
        let field = if thinking { "reasoning_content" } else { "content" };
        match &mut self.message[field] {
            Value::String(so_far) => so_far.push_str(text),
            unset => *unset = text.into(),
        }
        self.chunk(events, json!({ field: text }), None);
    }

    fn call(&mut self, _: &mut Events, tool: &Tool) {
        let (name, arguments) = self.function(tool);
        self.calls.push(json!({
            "id": format!("call_{}_{}", self.id, self.calls.len()), "type": "function",
            "function": { "name": name, "arguments": arguments },
        }));
    }

    fn close(&mut self, events: &mut Events) -> Value {
        let finish_reason = if self.calls.is_empty() { "stop" } else { "tool_calls" };
        let usage = json!({
            "prompt_tokens": self.input_tokens,
            "prompt_tokens_details": { "cached_tokens": CACHED_TOKENS },
            "completion_tokens": OUTPUT_TOKENS,
            "total_tokens": self.input_tokens + OUTPUT_TOKENS,
        });
        self.stream_calls(events);
        self.chunk(events, json!({}), Some(finish_reason));
        if self.reports_usage {
            let mut last = self.envelope("chat.completion.chunk", json!([]));
            last["usage"] = usage.clone();
            events.push_data(last);
        }
        events.push_data("[DONE]");

        if !self.calls.is_empty() {
            self.message["tool_calls"] = self.calls.clone().into();
        }
        let choice = json!({ "index": 0, "message": self.message, "finish_reason": finish_reason });
        let mut whole = self.envelope("chat.completion", json!([choice]));
        whole["usage"] = usage;
        whole
    }
}
