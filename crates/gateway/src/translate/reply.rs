//! An answer in neither vendor's words, and what writes it in one's.

use std::io::Write;

use serde_json::Value;

use super::{reasoning::Field, tools::Tool};
use crate::Tokens;

/// Each method adds to the events that are sent next.
pub trait Writer: Send {
    fn begin(&mut self, events: &mut Events);
    fn open(&mut self, events: &mut Events, block: &Block);
    fn append(&mut self, events: &mut Events, block: &Block, more: &str);
    fn close(&mut self, events: &mut Events, block: &Block, text: &str);
    fn finish(&mut self, events: &mut Events, stop: &Stop, tokens: Tokens);
    /// Tells a client that counts events, not bytes, that the answer is still coming.
    fn keep_alive(&mut self, events: &mut Events);
    /// As it is sent when it is not streamed.
    fn whole(&self) -> &Value;
}

#[derive(Debug, PartialEq)]
pub enum Block {
    Text,
    Thinking(Field),
    /// Reasoning without text, as its token.
    Opaque(String),
    /// Its text is its arguments.
    Call {
        id: String,
        tool: Tool,
    },
}

#[derive(Debug, PartialEq)]
pub enum Stop {
    Done,
    Calls,
    Sequence(String),
    Length,
    Filtered,
}

/// Server-sent events, each named after its type.
#[derive(Default)]
pub struct Events(pub Vec<u8>);

impl Events {
    pub fn push(&mut self, event: &Value) {
        let name = event["type"].as_str().unwrap_or_default();
        write!(self.0, "event: {name}\ndata: {event}\n\n").expect("memory takes any write");
    }
}
