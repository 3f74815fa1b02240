//! Writes an answer as a response.

use serde_json::{Map, Value, json};

use crate::{
    Tokens,
    translate::{
        reasoning::Token,
        reply::{Block, Events, Stop, Writer},
        tools::{Kind, Tool},
    },
};

pub struct Response {
    id: String,
    whole: Value,
    items: Vec<Value>,
    sequence_number: u64,
}

impl Response {
    pub fn new(id: &str, model: &str, created_at: u64) -> Self {
        let whole = json!({
            "id": format!("resp_{id}"), "object": "response", "created_at": created_at, "model": model,
            "status": "in_progress", "output": [], "usage": null, "error": null, "incomplete_details": null,
            "parallel_tool_calls": true, "tool_choice": "auto", "tools": [], "store": false,
        });
        Self { id: id.to_owned(), whole, items: Vec::new(), sequence_number: 0 }
    }

    pub fn fail(&mut self, events: &mut Events, code: &str, message: &str) {
        self.whole["error"] = json!({ "code": code, "message": message });
        self.end(events, "failed");
    }

    fn end(&mut self, events: &mut Events, status: &str) {
        self.whole["status"] = status.into();
        self.emit(events, status, json!({ "response": self.whole }));
    }

    fn emit(&mut self, events: &mut Events, name: &str, mut event: Value) {
        event["type"] = format!("response.{name}").into();
        event["sequence_number"] = self.sequence_number.into();
        self.sequence_number += 1;
        events.push(&event);
    }

    /// An event about the open item, or about its only part.
    fn emit_inner(&mut self, events: &mut Events, block: &Block, name: &str, mut event: Value) {
        event["item_id"] = self.item_id(block).into();
        event["output_index"] = self.items.len().into();
        match block {
            Block::Text => event["content_index"] = 0.into(),
            Block::Thinking(_) => event["summary_index"] = 0.into(),
            Block::Opaque(_) | Block::Call { .. } => {}
        }
        self.emit(events, name, event);
    }

    fn item_id(&self, block: &Block) -> String {
        let prefix = match block {
            Block::Text => "msg",
            Block::Thinking(_) | Block::Opaque(_) => "rs",
            Block::Call { tool: Tool { kind: Kind::Function, .. }, .. } => "fc",
            Block::Call { tool: Tool { kind: Kind::Freeform, .. }, .. } => "ctc",
            Block::Call { tool: Tool { kind: Kind::Search, .. }, .. } => "tsc",
        };
        format!("{prefix}_{}_{}", self.id, self.items.len())
    }

    /// It has no text while it is in progress.
    fn item(&self, block: &Block, text: Option<&str>) -> Value {
        let parts = Vec::from_iter(text.and_then(|text| part(block, text)));
        let reasoning =
            |token| json!({ "type": "reasoning", "summary": parts, "encrypted_content": token });
        let mut item = match block {
            Block::Text => json!({ "type": "message", "role": "assistant", "content": parts }),
            Block::Thinking(field) => reasoning(Token::Text(*field).encode()),
            Block::Opaque(token) => reasoning(token.clone()),
            Block::Call { id, tool } => call(id, tool, text.unwrap_or_default()),
        };
        item["id"] = self.item_id(block).into();
        if item["type"] != "reasoning" {
            item["status"] = if text.is_some() { "completed" } else { "in_progress" }.into();
        }
        item
    }
}

impl Writer for Response {
    fn begin(&mut self, events: &mut Events) {
        self.emit(events, "created", json!({ "response": self.whole }));
        self.keep_alive(events);
    }

    fn open(&mut self, events: &mut Events, block: &Block) {
        let added = json!({ "output_index": self.items.len(), "item": self.item(block, None) });
        self.emit(events, "output_item.added", added);
        if let Some(part) = part(block, "") {
            let name = if *block == Block::Text {
                "content_part.added"
            } else {
                "reasoning_summary_part.added"
            };
            self.emit_inner(events, block, name, json!({ "part": part }));
        }
    }

    fn append(&mut self, events: &mut Events, block: &Block, more: &str) {
        let (name, event) = match block {
            Block::Text => ("output_text.delta", json!({ "delta": more, "logprobs": [] })),
            Block::Thinking(_) => ("reasoning_summary_text.delta", json!({ "delta": more })),
            Block::Call { tool: Tool { kind: Kind::Function, .. }, .. } => {
                ("function_call_arguments.delta", json!({ "delta": more }))
            }
            // These have to be taken out of their JSON, which is done at the end.
            Block::Call { .. } | Block::Opaque(_) => return,
        };
        self.emit_inner(events, block, name, event);
    }

    fn close(&mut self, events: &mut Events, block: &Block, text: &str) {
        let (item, part) = (self.item(block, Some(text)), json!({ "part": part(block, text) }));
        let endings = match block {
            Block::Text => {
                vec![
                    ("output_text.done", json!({ "text": text, "logprobs": [] })),
                    ("content_part.done", part),
                ]
            }
            Block::Thinking(_) => vec![
                ("reasoning_summary_text.done", json!({ "text": text })),
                ("reasoning_summary_part.done", part),
            ],
            Block::Call { tool: Tool { kind: Kind::Function, name, .. }, .. } => {
                vec![("function_call_arguments.done", json!({ "name": name, "arguments": text }))]
            }
            Block::Call { tool: Tool { kind: Kind::Freeform, .. }, .. } => vec![
                ("custom_tool_call_input.delta", json!({ "delta": item["input"] })),
                ("custom_tool_call_input.done", json!({ "input": item["input"] })),
            ],
            Block::Call { .. } | Block::Opaque(_) => Vec::new(),
        };
        for (name, event) in endings {
            self.emit_inner(events, block, name, event);
        }
        self.emit(
            events,
            "output_item.done",
            json!({ "output_index": self.items.len(), "item": item }),
        );
        self.items.push(item);
    }

    fn finish(&mut self, events: &mut Events, stop: &Stop, tokens: Tokens) {
        self.whole["output"] = std::mem::take(&mut self.items).into();
        self.whole["usage"] = tokens.marked(json!({
            "input_tokens": tokens.input(),
            "input_tokens_details": { "cached_tokens": tokens.cache_read, "cache_write_tokens": tokens.cache_write },
            "output_tokens": tokens.output,
            "output_tokens_details": { "reasoning_tokens": tokens.reasoning },
            "total_tokens": tokens.input() + tokens.output,
        }));
        let reason = match stop {
            Stop::Length => "max_output_tokens",
            Stop::Filtered => "content_filter",
            Stop::Done | Stop::Calls | Stop::Sequence(_) => return self.end(events, "completed"),
        };
        self.whole["incomplete_details"] = json!({ "reason": reason });
        self.end(events, "incomplete");
    }

    fn keep_alive(&mut self, events: &mut Events) {
        self.emit(events, "in_progress", json!({ "response": self.whole }));
    }

    fn whole(&self) -> &Value {
        &self.whole
    }
}

fn part(block: &Block, text: &str) -> Option<Value> {
    match block {
        Block::Text => Some(json!({ "type": "output_text", "text": text, "annotations": [] })),
        Block::Thinking(_) => Some(json!({ "type": "summary_text", "text": text })),
        Block::Opaque(_) | Block::Call { .. } => None,
    }
}

fn call(id: &str, Tool { namespace, name, kind }: &Tool, arguments: &str) -> Value {
    let fields = || serde_json::from_str::<Map<_, _>>(arguments).unwrap_or_default();
    let mut item = match kind {
        Kind::Function => json!({ "type": "function_call", "name": name, "arguments": arguments }),
        Kind::Search => {
            json!({ "type": "tool_search_call", "execution": "client", "arguments": fields() })
        }
        Kind::Freeform => {
            // Models also give the argument another name, or write the bare text.
            let fields = fields();
            let input =
                fields.get("input").into_iter().chain(fields.values()).find_map(Value::as_str);
            json!({ "type": "custom_tool_call", "name": name, "input": input.unwrap_or(arguments) })
        }
    };
    item["call_id"] = id.into();
    if let Some(namespace) = namespace {
        item["namespace"] = namespace.as_str().into();
    }
    item
}
