//! Anthropic's Messages API.

use serde_json::{Value, json};

use super::{
    claude_tools,
    reply::Entry,
    script::Tool,
    wire::{CACHED_TOKENS, Events, OUTPUT_TOKENS, Wire},
};

pub const WRONG_KEY: &str = "invalid x-api-key";

pub fn error(status: u16, message: &str) -> Value {
    let kind = match status {
        401 => "authentication_error",
        403 => "permission_error",
        404 => "not_found_error",
        429 => "rate_limit_error",
        529 => "overloaded_error",
        500.. => "api_error",
        _ => "invalid_request_error",
    };
    json!({ "type": "error", "error": { "type": kind, "message": message }, "request_id": "req_scripted" })
}

pub fn models() -> Value {
    let models = [
        ("claude-opus-5-6", "Claude Opus 5.6"),
        ("claude-sonnet-5-6", "Claude Sonnet 5.6"),
        ("claude-haiku-5-5", "Claude Haiku 5.5"),
        ("claude-scripted", "Claude Scripted"),
    ];
    let data = models.map(|(id, name)| {
        json!({ "type": "model", "id": id, "display_name": name, "created_at": "2026-01-01T00:00:00Z" })
    });
    json!({ "data": data, "has_more": false, "first_id": models[0].0, "last_id": models[models.len() - 1].0 })
}

pub fn history(request: &Value) -> Vec<Entry<'_>> {
    let mut history = Vec::new();
    for message in request["messages"].as_array().into_iter().flatten() {
        let blocks = message["content"].as_array().map_or(&[][..], Vec::as_slice);
        if blocks.iter().any(|block| block["type"] == "tool_use") {
            history.push(Entry::Step);
        }
        for text in texts(&message["content"]) {
            history.push(claude_tools::entry(message["role"].as_str().unwrap_or_default(), text));
        }
        for result in blocks.iter().filter(|block| block["type"] == "tool_result") {
            history.extend(texts(&result["content"]).map(|text| claude_tools::entry("tool", text)));
        }
    }
    history
}

fn texts(content: &Value) -> impl Iterator<Item = &str> {
    let blocks = content.as_array().into_iter().flatten();
    content.as_str().into_iter().chain(blocks.filter_map(|block| block["text"].as_str()))
}

pub struct Message {
    id: String,
    model: Value,
    input_tokens: u64,
    content: Vec<Value>,
    /// The open block's text, and whether it is thinking.
    draft: Option<(String, bool)>,
}

impl Message {
    pub fn new(id: String, request: &Value, input_tokens: u64) -> Self {
        Self { id, input_tokens, model: request["model"].clone(), content: Vec::new(), draft: None }
    }

    fn whole(&self, stop_reason: Option<&str>) -> Value {
        json!({
            "id": format!("msg_{}", self.id), "type": "message", "role": "assistant",
            "model": self.model, "content": self.content,
            "stop_reason": stop_reason, "stop_sequence": null,
            "usage": {
                "input_tokens": self.input_tokens - CACHED_TOKENS,
                "cache_read_input_tokens": CACHED_TOKENS,
                "cache_creation_input_tokens": 0,
                "output_tokens": if stop_reason.is_some() { OUTPUT_TOKENS } else { 1 },
            },
        })
    }

    fn start(&self, events: &mut Events, block: Value) {
        let index = self.content.len();
        events
            .push(json!({ "type": "content_block_start", "index": index, "content_block": block }));
    }

    fn delta(&self, events: &mut Events, delta: Value) {
        let index = self.content.len();
        events.push(json!({ "type": "content_block_delta", "index": index, "delta": delta }));
    }

    fn stop(&mut self, events: &mut Events, block: Value) {
        events.push(json!({ "type": "content_block_stop", "index": self.content.len() }));
        self.content.push(block);
    }

    fn finish_draft(&mut self, events: &mut Events) {
        match self.draft.take() {
            Some((text, true)) => {
                let signature = "c2NyaXB0ZWQ=";
                self.delta(events, json!({ "type": "signature_delta", "signature": signature }));
                self.stop(
                    events,
                    json!({ "type": "thinking", "thinking": text, "signature": signature }),
                );
            }
            Some((text, false)) => self.stop(events, json!({ "type": "text", "text": text })),
            None => {}
        }
    }
}

impl Wire for Message {
    fn open(&mut self, events: &mut Events) {
        events.push(json!({ "type": "message_start", "message": self.whole(None) }));
    }

    fn write(&mut self, events: &mut Events, text: &str, thinking: bool) {
        let kind = if thinking { "thinking" } else { "text" };
        if self.draft.as_ref().is_none_or(|draft| draft.1 != thinking) {
            self.finish_draft(events);
            self.start(events, json!({ "type": kind, kind: "" }));
        }
        self.draft.get_or_insert((String::new(), thinking)).0.push_str(text);
        self.delta(events, json!({ "type": format!("{kind}_delta"), kind: text }));
    }

    fn call(&mut self, events: &mut Events, tool: &Tool) {
        self.finish_draft(events);
        let (name, input) = claude_tools::call(tool);
        let id = format!("toolu_{}_{}", self.id, self.content.len());
        let block = |input| json!({ "type": "tool_use", "id": id, "name": name, "input": input });
        self.start(events, block(json!({})));
        self.delta(
            events,
            json!({ "type": "input_json_delta", "partial_json": input.to_string() }),
        );
        self.stop(events, block(input));
    }

    fn close(&mut self, events: &mut Events) -> Value {
        self.finish_draft(events);
        let used_tool = self.content.iter().any(|block| block["type"] == "tool_use");
        let whole = self.whole(Some(if used_tool { "tool_use" } else { "end_turn" }));
        let delta = json!({ "stop_reason": whole["stop_reason"], "stop_sequence": null });
        events.push(json!({ "type": "message_delta", "delta": delta, "usage": whole["usage"] }));
        events.push(json!({ "type": "message_stop" }));
        whole
    }
}
