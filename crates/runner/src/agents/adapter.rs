//! What the supervisor needs from each CLI's adapter.

use std::path::PathBuf;

use ongoing_link::protocol::Tuning;
use ongoing_types::{Behavior, InputId};
use serde_json::Value;

use super::journal::Journal;

/// An adapter never waits. It writes to its CLI, and tells the journal what happened.
pub trait Adapter: Send {
    /// Whether `send` may be called, which can be before the CLI is ready.
    fn takes_messages(&self) -> bool;

    fn send(&mut self, message: &Message, recap: Option<&str>);

    /// Ends the turn and all background work, then calls `Journal::interrupt_answered`.
    fn interrupt(&mut self);

    /// Answers the request that was given to `Journal::ask`.
    fn answer(&mut self, request: &Value, behavior: Behavior, reason: Option<&str>);

    /// Answers the request that was given to `Journal::question`.
    fn reply(&mut self, request: &Value, text: &str);

    fn read(&mut self, line: &Value, journal: &mut Journal);

    /// Whether the transcript holds this message. `None` if it cannot be read.
    fn has_recorded(&self, message: &Message) -> Option<bool>;
}

#[derive(Clone, Debug)]
pub struct Message {
    pub id: InputId,
    pub text: String,
    pub images: Vec<String>,
    pub tuning: Tuning,
    pub resent: bool,
}

/// A conversation to resume, whose transcript looks sound.
pub struct Saved {
    pub name: String,
    pub transcript: PathBuf,
    /// If set, the CLI is to continue a copy that ends here.
    pub branch_point: Option<String>,
}

/// Reads a CLI's JSON tolerantly: what is missing, or of another type, is empty.
pub trait Lenient {
    fn text(&self) -> &str;
    fn list(&self) -> &[Value];
    fn count(&self) -> u64;
}

impl Lenient for Value {
    fn text(&self) -> &str {
        self.as_str().unwrap_or_default()
    }

    fn list(&self) -> &[Value] {
        self.as_array().map_or(&[], Vec::as_slice)
    }

    fn count(&self) -> u64 {
        self.as_u64().unwrap_or_default()
    }
}

/// The text of a tool's result, which is a string or a list of MCP content blocks.
pub fn content_text(content: &Value) -> String {
    let block_text = |block: &Value| match block["text"].as_str() {
        Some(text) => text.to_owned(),
        None => format!("[{}]", block["type"].text()),
    };
    match content {
        Value::String(text) => text.clone(),
        blocks => blocks.list().iter().map(block_text).collect::<Vec<_>>().join("\n"),
    }
}

/// Takes the provider's own sentence out of an error that quotes a response.
pub fn plain_error(error: &str) -> String {
    let quoted = error.find('{').and_then(|start| {
        let body = serde_json::Deserializer::from_str(&error[start..])
            .into_iter::<Value>()
            .next()?
            .ok()?;
        body["error"]["message"].as_str().or(body["message"].as_str()).map(str::to_owned)
    });
    quoted.unwrap_or_else(|| {
        // The URL is the relay's, which means nothing to a person.
        let error = error.split_once(", url: ").map_or(error, |(error, _)| error);
        let after_status =
            error.strip_prefix("unexpected status ").and_then(|rest| rest.split_once(": "));
        after_status.map_or(error, |(_, sentence)| sentence).trim().to_owned()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn errors_become_the_providers_sentence() {
        for raw in [
            "No such model.",
            r#"{"error":{"message":"No such model.","code":null}}"#,
            r#"API Error: 404 {"type":"error","error":{"message":"No such model."}} Try again"#,
            "unexpected status 404 Not Found: No such model., url: http://127.0.0.1:1/model/responses",
        ] {
            assert_eq!(plain_error(raw), "No such model.");
        }
        assert_eq!(plain_error("a { brace"), "a { brace");
    }
}
