//! Reads a Chat Completions answer, streamed or whole, as a series of blocks of which one is open at
//! a time. That is how both other formats see an answer.

use std::{collections::BTreeMap, mem::take};

use serde_json::Value;

use super::{
    call_ids::{self, Ids},
    calls::{Gathered, gather, is_object},
    chat::tokens_in,
    frames::Frames,
    reasoning::{Field, Token, add_detail},
    reply::{Block, Events, Stop, Writer},
    tools::Names,
};
use crate::Tokens;

const MAX_BYTES: usize = 128 * 1024 * 1024;
const MAX_CALLS: usize = 1_000;

pub struct Answer {
    pub writer: Box<dyn Writer>,
    pub events: Events,
    pub progress: Progress,
    frames: Frames,
    bytes: usize,
    names: Names,
    ids: Ids,
    /// The open block, and its text so far.
    open: Option<(Block, String)>,
    /// Blank text, which is no block by itself, and text that came while a call was open.
    held_text: String,
    calls: Vec<Gathered>,
    /// The id of each call that has been opened. Those after them wait their turn.
    opened: Vec<String>,
    details: Vec<Value>,
    stop: Option<Stop>,
    usage: Option<Tokens>,
    /// For a server that reports none.
    estimate: Tokens,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Progress {
    Awaited,
    Begun,
    Complete,
}

#[derive(Debug, PartialEq)]
pub enum Fault {
    /// The document in which the server reported an error.
    Reported(Value),
    Garbled,
    CutOff,
}

impl Answer {
    pub fn new(writer: Box<dyn Writer>, names: Names, ids: Ids, input_tokens: u64) -> Self {
        Self {
            writer,
            names,
            ids,
            estimate: Tokens { fresh_input: input_tokens, estimated: true, ..Tokens::default() },
            events: Events::default(),
            progress: Progress::Awaited,
            frames: Frames::default(),
            bytes: 0,
            open: None,
            held_text: String::new(),
            calls: Vec::new(),
            opened: Vec::new(),
            details: Vec::new(),
            stop: None,
            usage: None,
        }
    }

    pub fn feed(&mut self, bytes: &[u8]) -> Result<(), Fault> {
        self.bytes += bytes.len();
        if self.bytes > MAX_BYTES {
            return Err(Fault::Garbled);
        }
        self.frames.feed(bytes).iter().try_for_each(|document| self.read(document))
    }

    /// Either `[DONE]` or a reason for stopping shows that nothing is missing.
    pub fn end(&mut self) -> Result<(), Fault> {
        if let Some(document) = self.frames.end().filter(|it| it == "[DONE]" || is_object(it)) {
            self.read(&document)?;
        }
        match (self.progress, &self.stop) {
            (Progress::Awaited, _) => Err(Fault::Garbled),
            (Progress::Begun, None) => Err(Fault::CutOff),
            _ => self.read("[DONE]"),
        }
    }

    fn read(&mut self, document: &str) -> Result<(), Fault> {
        match (self.progress, document.trim()) {
            (Progress::Begun, "[DONE]") => self.finish(),
            (Progress::Awaited | Progress::Begun, json) if json.starts_with('{') => {
                return self.read_chunk(serde_json::from_str(json).map_err(|_| Fault::Garbled)?);
            }
            // A keep-alive, or something after the end.
            _ => {}
        }
        Ok(())
    }

    fn read_chunk(&mut self, mut chunk: Value) -> Result<(), Fault> {
        if !chunk["choices"][0]["error"].is_null() {
            return Err(Fault::Reported(chunk["choices"][0].take()));
        }
        let choice = &chunk["choices"][0];
        if !chunk["error"].is_null()
            || chunk["object"] == "error"
            || choice["finish_reason"] == "error"
        {
            return Err(Fault::Reported(chunk));
        }
        let reports = [&chunk["usage"], &choice["usage"], &chunk["x_groq"]["usage"]];
        self.usage = reports.into_iter().find_map(Tokens::in_report).or(self.usage);
        if !choice.is_object() {
            return Ok(());
        }
        if self.progress == Progress::Awaited {
            self.progress = Progress::Begun;
            self.writer.begin(&mut self.events);
        }
        let is_whole = choice["delta"].is_null() && choice["message"].is_object();
        self.read_delta(&choice[if is_whole { "message" } else { "delta" }], is_whole)?;
        self.stop = stop(choice).or(self.stop.take()).or(is_whole.then_some(Stop::Done));
        Ok(())
    }

    fn read_delta(&mut self, delta: &Value, is_whole: bool) -> Result<(), Fault> {
        // A server that fills both fields puts the same text in each.
        match (text(&delta["reasoning_content"]), text(&delta["reasoning"])) {
            ("", thought) => self.think(Field::Reasoning, thought),
            (thought, _) => self.think(Field::ReasoningContent, thought),
        }
        for piece in list(&delta["reasoning_details"]) {
            add_detail(&mut self.details, piece);
        }
        // Mistral's content is a list of parts.
        for part in list(&delta["content"]) {
            for thought in list(&part["thinking"]) {
                self.think(Field::Reasoning, text(&thought["text"]));
            }
            self.say(text(&part["text"]));
        }
        self.say(text(&delta["content"]));
        self.say(text(&delta["refusal"]));

        for (position, fragment) in list(&delta["tool_calls"]).iter().enumerate() {
            let mut fragment = fragment.clone();
            if let Some(fields) = fragment.as_object_mut().filter(|_| is_whole) {
                fields.insert("index".into(), position.into());
            }
            let is_new = gather(&mut self.calls, &fragment);
            if self.calls.len() > MAX_CALLS {
                return Err(Fault::Garbled);
            }
            self.pass_on_calls(is_new);
        }
        Ok(())
    }

    /// Reasoning in the middle of a call has no place to go.
    fn think(&mut self, field: Field, thought: &str) {
        if !thought.is_empty() && self.opened.is_empty() {
            self.write(Block::Thinking(field), thought);
        }
    }

    fn say(&mut self, text: &str) {
        self.held_text.push_str(text);
        let is_wanted = !text.trim().is_empty() || matches!(self.open, Some((Block::Text, _)));
        if is_wanted && !text.is_empty() && self.opened.is_empty() {
            let text = take(&mut self.held_text);
            self.write(Block::Text, &text);
        }
    }

    /// Streams the open call. Servers may interleave calls, so the next one is opened only if this
    /// one is complete by the time that another begins.
    fn pass_on_calls(&mut self, has_new_call: bool) {
        self.catch_up();
        let is_free = match &self.open {
            Some((Block::Call { .. }, arguments)) => has_new_call && is_object(arguments),
            _ => true,
        };
        if is_free && self.calls.get(self.opened.len()).is_some_and(|next| !next.name.is_empty()) {
            self.open_next_call();
        }
    }

    fn open_next_call(&mut self) {
        let call = &self.calls[self.opened.len()];
        let (id, tool) = (self.ids.of(&call.id), self.names.tool(&call.name));
        self.opened.push(id.clone());
        if !call.name.is_empty() {
            self.pass_on_opaque();
            self.open(Block::Call { id: call_ids::for_client(&id), tool });
            self.catch_up();
        }
    }

    /// Passes on what has been gathered of the open call since the last time.
    fn catch_up(&mut self) {
        if let Some((block @ Block::Call { .. }, sent)) = &mut self.open {
            let more = &self.calls[self.opened.len() - 1].arguments[sent.len()..];
            if !more.is_empty() {
                self.writer.append(&mut self.events, block, more);
                sent.push_str(more);
            }
        }
    }

    fn pass_on_opaque(&mut self) {
        let calls = self.opened.iter().zip(&mut self.calls);
        let extras =
            calls.filter_map(|(id, call)| call.extra_content.take().map(|it| (id.clone(), it)));
        let (of_calls, details) = (BTreeMap::from_iter(extras), take(&mut self.details));
        if !of_calls.is_empty() || !details.is_empty() {
            self.open(Block::Opaque(Token::Opaque { details, of_calls }.encode()));
        }
    }

    fn write(&mut self, block: Block, text: &str) {
        if self.open.as_ref().is_none_or(|(open, _)| *open != block) {
            self.open(block);
        }
        if let Some((block, so_far)) = &mut self.open {
            self.writer.append(&mut self.events, block, text);
            so_far.push_str(text);
        }
    }

    fn open(&mut self, block: Block) {
        self.close();
        self.writer.open(&mut self.events, &block);
        self.open = Some((block, String::new()));
    }

    fn close(&mut self) {
        let Some((block, mut text)) = self.open.take() else { return };
        if matches!(block, Block::Call { .. }) && text.trim().is_empty() {
            self.writer.append(&mut self.events, &block, "{}");
            text.push_str("{}");
        }
        self.estimate.output += tokens_in(text.len());
        self.writer.close(&mut self.events, &block, &text);
    }

    fn finish(&mut self) {
        while self.opened.len() < self.calls.len() {
            self.open_next_call();
        }
        let has_calls = self.calls.iter().any(|call| !call.name.is_empty());
        if has_calls {
            self.pass_on_opaque();
        }
        let text = take(&mut self.held_text);
        if !text.trim().is_empty() {
            self.write(Block::Text, &text);
        }
        self.close();
        // Servers give `stop` after calls, and `tool_calls` without any.
        let stop = match self.stop.take().unwrap_or(Stop::Done) {
            Stop::Done | Stop::Sequence(_) if has_calls => Stop::Calls,
            stop => stop,
        };
        self.writer.finish(&mut self.events, &stop, self.usage.unwrap_or(self.estimate));
        self.progress = Progress::Complete;
    }
}

fn stop(choice: &Value) -> Option<Stop> {
    Some(match (text(&choice["finish_reason"]), choice["stop_reason"].as_str()) {
        ("", _) => return None,
        ("length" | "model_length", _) => Stop::Length,
        ("content_filter", _) => Stop::Filtered,
        // Only vLLM says which sequence it was.
        ("stop", Some(sequence)) => Stop::Sequence(sequence.to_owned()),
        _ => Stop::Done,
    })
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
