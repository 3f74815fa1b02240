//! Writes an answer as a message.

use serde_json::{Value, json};

use crate::{
    Tokens,
    translate::{
        reasoning::Token,
        reply::{Block, Events, Stop, Writer},
    },
};

pub struct Message {
    whole: Value,
    blocks: Vec<Value>,
}

impl Message {
    pub fn new(id: &str, model: &str) -> Self {
        let whole = json!({
            "id": format!("msg_{id}"), "type": "message", "role": "assistant", "model": model,
            "content": [], "stop_reason": null, "stop_sequence": null, "usage": counts(Tokens::default()),
        });
        Self { whole, blocks: Vec::new() }
    }

    fn delta(&self, events: &mut Events, delta: Value) {
        events.push(
            &json!({ "type": "content_block_delta", "index": self.blocks.len(), "delta": delta }),
        );
    }
}

impl Writer for Message {
    fn begin(&mut self, events: &mut Events) {
        events.push(&json!({ "type": "message_start", "message": self.whole }));
    }

    fn open(&mut self, events: &mut Events, block: &Block) {
        let (index, empty) = (self.blocks.len(), content(block, ""));
        events.push(
            &json!({ "type": "content_block_start", "index": index, "content_block": empty }),
        );
    }

    fn append(&mut self, events: &mut Events, block: &Block, more: &str) {
        let (kind, field) = match block {
            Block::Text => ("text_delta", "text"),
            Block::Thinking(_) | Block::Opaque(_) => ("thinking_delta", "thinking"),
            Block::Call { .. } => ("input_json_delta", "partial_json"),
        };
        self.delta(events, json!({ "type": kind, field: more }));
    }

    fn close(&mut self, events: &mut Events, block: &Block, text: &str) {
        let mut whole = content(block, text);
        if let Block::Thinking(field) = block {
            whole["signature"] = Token::Text(*field).encode().into();
            self.delta(
                events,
                json!({ "type": "signature_delta", "signature": whole["signature"] }),
            );
        }
        events.push(&json!({ "type": "content_block_stop", "index": self.blocks.len() }));
        self.blocks.push(whole);
    }

    fn finish(&mut self, events: &mut Events, stop: &Stop, tokens: Tokens) {
        let (reason, sequence) = match stop {
            Stop::Done => ("end_turn", None),
            Stop::Calls => ("tool_use", None),
            Stop::Sequence(sequence) => ("stop_sequence", Some(sequence)),
            Stop::Length => ("max_tokens", None),
            Stop::Filtered => ("refusal", None),
        };
        let (delta, usage) =
            (json!({ "stop_reason": reason, "stop_sequence": sequence }), counts(tokens));
        events.push(&json!({ "type": "message_delta", "delta": delta, "usage": usage }));
        events.push(&json!({ "type": "message_stop" }));
        self.whole["content"] = std::mem::take(&mut self.blocks).into();
        (self.whole["stop_reason"], self.whole["stop_sequence"]) = (reason.into(), json!(sequence));
        self.whole["usage"] = usage;
    }

    fn keep_alive(&mut self, events: &mut Events) {
        events.push(&json!({ "type": "ping" }));
    }

    fn whole(&self) -> &Value {
        &self.whole
    }
}

fn content(block: &Block, text: &str) -> Value {
    match block {
        Block::Text => json!({ "type": "text", "text": text }),
        Block::Thinking(_) => json!({ "type": "thinking", "thinking": text, "signature": "" }),
        Block::Opaque(token) => json!({ "type": "redacted_thinking", "data": token }),
        Block::Call { id, tool } => {
            let input = Value::Object(serde_json::from_str(text).unwrap_or_default());
            json!({ "type": "tool_use", "id": id, "name": tool.name, "input": input })
        }
    }
}

fn counts(tokens: Tokens) -> Value {
    tokens.marked(json!({
        "input_tokens": tokens.fresh_input,
        "cache_read_input_tokens": tokens.cache_read,
        "cache_creation_input_tokens": tokens.cache_write,
        "output_tokens": tokens.output,
    }))
}
