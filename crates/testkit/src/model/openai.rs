//! OpenAI's Responses API.

use serde_json::{Value, json};

use super::{
    codex_tools::{self, Toolbox},
    reply::Entry,
    script::Tool,
    wire::{CACHED_TOKENS, Events, OUTPUT_TOKENS, Wire},
};

pub const WRONG_KEY: &str = "Incorrect API key provided.";

pub fn error(status: u16, message: &str) -> Value {
    let (kind, code) = match status {
        401 => ("invalid_request_error", Some("invalid_api_key")),
        429 => ("requests", Some("rate_limit_exceeded")),
        500.. => ("server_error", None),
        _ => ("invalid_request_error", None),
    };
    json!({ "error": { "message": message, "type": kind, "param": null, "code": code } })
}

pub fn models() -> Value {
    let data = ["gpt-6.3-astra", "gpt-5.5", "gpt-scripted"].map(
        |id| json!({ "id": id, "object": "model", "created": 1_767_225_600, "owned_by": "system" }),
    );
    json!({ "object": "list", "data": data })
}

pub fn history(request: &Value) -> Vec<Entry<'_>> {
    let mut history = Vec::from_iter(request["input"].as_str().map(Entry::Message));
    let mut follows_call = false;
    for item in request["input"].as_array().into_iter().flatten() {
        let is_call = item["type"] == "function_call" || item["type"] == "custom_tool_call";
        // Calls that follow each other were one answer.
        if is_call && !follows_call {
            history.push(Entry::Step);
        }
        follows_call = is_call;
        history.extend(texts(&item["content"]).map(|text| codex_tools::entry(item, text)));
        history.extend(texts(&item["output"]).map(Entry::Context));
    }
    history
}

fn texts(content: &Value) -> impl Iterator<Item = &str> {
    let parts = content.as_array().into_iter().flatten();
    let texts =
        parts.filter_map(|part| part["text"].as_str().or(part["encrypted_content"].as_str()));
    content.as_str().into_iter().chain(texts)
}

pub struct Response {
    id: String,
    model: Value,
    input_tokens: u64,
    toolbox: Toolbox,
    output: Vec<Value>,
    /// The open item's text, and whether it is reasoning.
    draft: Option<(String, bool)>,
    sequence_number: u64,
}

impl Response {
    pub fn new(id: String, request: &Value, input_tokens: u64) -> Self {
        let (model, toolbox) = (request["model"].clone(), Toolbox::of(request));
        Self {
            id,
            input_tokens,
            model,
            toolbox,
            output: Vec::new(),
            draft: None,
            sequence_number: 0,
        }
    }

    fn whole(&self, status: &str) -> Value {
        json!({
            "id": format!("resp_{}", self.id), "object": "response", "created_at": 1_767_225_600,
            "status": status, "model": self.model, "output": self.output,
            "usage": {
                "input_tokens": self.input_tokens,
                "input_tokens_details": { "cached_tokens": CACHED_TOKENS },
                "output_tokens": OUTPUT_TOKENS,
                "output_tokens_details": { "reasoning_tokens": 0 },
                "total_tokens": self.input_tokens + OUTPUT_TOKENS,
            },
        })
    }

    fn emit(&mut self, events: &mut Events, name: &str, mut event: Value) {
        event["type"] = format!("response.{name}").into();
        event["sequence_number"] = self.sequence_number.into();
        self.sequence_number += 1;
        events.push(event);
    }

    fn item_id(&self, prefix: &str) -> String {
        format!("{prefix}_{}_{}", self.id, self.output.len())
    }

    fn draft_item(&self, text: Option<&str>, thinking: bool) -> Value {
        if thinking {
            let summary = Vec::from_iter(text.map(|text| part(text, true)));
            return json!({ "type": "reasoning", "id": self.item_id("rs"), "summary": summary });
        }
        json!({
            "type": "message", "id": self.item_id("msg"), "role": "assistant",
            "status": if text.is_some() { "completed" } else { "in_progress" },
            "content": Vec::from_iter(text.map(|text| part(text, false))),
        })
    }

    /// An event about the open item's only part, named for a message or else for reasoning.
    fn emit_part(
        &mut self,
        events: &mut Events,
        thinking: bool,
        names: [&str; 2],
        mut event: Value,
    ) {
        event["item_id"] = self.item_id(if thinking { "rs" } else { "msg" }).into();
        event["output_index"] = self.output.len().into();
        event[if thinking { "summary_index" } else { "content_index" }] = 0.into();
        self.emit(events, names[usize::from(thinking)], event);
    }

    fn add(&mut self, events: &mut Events, item: &Value) {
        self.emit(
            events,
            "output_item.added",
            json!({ "output_index": self.output.len(), "item": item }),
        );
    }

    fn done(&mut self, events: &mut Events, item: Value) {
        self.emit(
            events,
            "output_item.done",
            json!({ "output_index": self.output.len(), "item": item }),
        );
        self.output.push(item);
    }

    fn finish_draft(&mut self, events: &mut Events) {
        let Some((text, thinking)) = self.draft.take() else { return };
        let names = ["output_text.done", "reasoning_summary_text.done"];
        self.emit_part(events, thinking, names, json!({ "text": text }));
        let names = ["content_part.done", "reasoning_summary_part.done"];
        self.emit_part(events, thinking, names, json!({ "part": part(&text, thinking) }));
        self.done(events, self.draft_item(Some(&text), thinking));
    }
}

fn part(text: &str, thinking: bool) -> Value {
    if thinking {
        json!({ "type": "summary_text", "text": text })
    } else {
        json!({ "type": "output_text", "text": text, "annotations": [] })
    }
}

impl Wire for Response {
    fn open(&mut self, events: &mut Events) {
        self.emit(events, "created", json!({ "response": self.whole("in_progress") }));
    }

    fn write(&mut self, events: &mut Events, text: &str, thinking: bool) {
        if self.draft.as_ref().is_none_or(|draft| draft.1 != thinking) {
            self.finish_draft(events);
            self.add(events, &self.draft_item(None, thinking));
            let names = ["content_part.added", "reasoning_summary_part.added"];
            self.emit_part(events, thinking, names, json!({ "part": part("", thinking) }));
        }
        self.draft.get_or_insert((String::new(), thinking)).0.push_str(text);
        let names = ["output_text.delta", "reasoning_summary_text.delta"];
        self.emit_part(events, thinking, names, json!({ "delta": text }));
    }

    fn call(&mut self, events: &mut Events, tool: &Tool) {
        self.finish_draft(events);
        let mut item = self.toolbox.call(tool, &self.id);
        item["id"] = self.item_id("fc").into();
        item["call_id"] = self.item_id("call").into();
        self.add(events, &item);
        self.done(events, item);
    }

    fn close(&mut self, events: &mut Events) -> Value {
        self.finish_draft(events);
        let whole = self.whole("completed");
        self.emit(events, "completed", json!({ "response": whole }));
        whole
    }
}
