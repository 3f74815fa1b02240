//! The JSON-RPC that Codex's app server speaks.

use serde_json::{Value, json};

use crate::agents::process::Input;

/// Frequent or large, and not used. Output deltas miss the start of the output.
const UNWANTED: [&str; 4] = [
    "item/commandExecution/outputDelta",
    "turn/diff/updated",
    "account/rateLimits/updated",
    "thread/status/changed",
];

pub struct Rpc {
    input: Input,
    calls: u64,
}

impl Rpc {
    pub fn start(input: Input) -> Self {
        let mut rpc = Self { input, calls: 0 };
        let client = json!({ "name": "ongoing", "version": env!("CARGO_PKG_VERSION") });
        let capabilities =
            json!({ "experimentalApi": true, "optOutNotificationMethods": UNWANTED });
        rpc.call("initialize", json!({ "clientInfo": client, "capabilities": capabilities }));
        rpc.input.send(json!({ "method": "initialized" }));
        rpc
    }

    pub fn call(&mut self, method: &str, params: Value) {
        self.calls += 1;
        self.call_about(method, &self.calls.to_string(), params);
    }

    /// The id is the method and the subject, so that a response says what it answers.
    pub fn call_about(&self, method: &str, subject: &str, params: Value) {
        self.input.send(
            json!({ "id": format!("{method} {subject}"), "method": method, "params": params }),
        );
    }

    pub fn respond(&self, id: &Value, result: Value) {
        self.input.send(json!({ "id": id, "result": result }));
    }

    pub fn refuse(&self, id: &Value) {
        self.input
            .send(json!({ "id": id, "error": { "code": -32601, "message": "Not supported." } }));
    }

    /// Puts text into a thread's history, for the model's next request.
    pub fn inject(&self, thread: &str, text: &str, subject: &str) {
        let content = json!([{ "type": "input_text", "text": text }]);
        let item = json!({ "type": "message", "role": "developer", "content": content });
        self.call_about(
            "thread/inject_items",
            subject,
            json!({ "threadId": thread, "items": [item] }),
        );
    }
}

/// The method and the subject of the call that a response answers.
pub fn answered(response: &Value) -> Option<(&str, &str)> {
    response["id"].as_str()?.split_once(' ')
}
