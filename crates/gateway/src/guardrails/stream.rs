//! Restores a streamed reply, in which a placeholder may be split between any two events.
//!
//! An event whose text ends in what may be the start of a placeholder waits for the next one of its
//! lane, and hands that end over to it. So no event is added, dropped or moved.

use std::collections::VecDeque;

use serde_json::Value;

use super::{Restorer, placeholder::FIRST_BYTE};

/// A lane that stays silent for this long has ended.
const MAX_WAITING_LINES: usize = 2_000;

pub struct Events<'a> {
    restorer: &'a Restorer,
    /// What has come of the next line.
    partial: Vec<u8>,
    /// The first has an open end, and the others wait behind it.
    waiting: VecDeque<Line>,
    waiting_bytes: usize,
}

struct Line {
    bytes: Vec<u8>,
    /// With what the lanes' texts have become.
    event: Value,
    is_changed: bool,
    open_ends: Vec<(Lane, usize)>,
}

/// One text that arrives in pieces, and where this event has its piece.
struct Lane {
    /// The content block, output item or choice.
    block: u64,
    /// Tells apart the texts of one block.
    name: String,
    pointer: String,
    is_arguments: bool,
}

impl<'a> Events<'a> {
    pub fn new(restorer: &'a Restorer) -> Self {
        Self { restorer, partial: Vec::new(), waiting: VecDeque::new(), waiting_bytes: 0 }
    }

    /// Returns what may be sent next.
    pub fn feed(&mut self, chunk: &[u8]) -> Vec<u8> {
        let mut ready = Vec::with_capacity(chunk.len());
        for piece in chunk.split_inclusive(|&byte| byte == b'\n') {
            self.partial.extend_from_slice(piece);
            if !piece.ends_with(b"\n") {
                break;
            }
            // Most lines need no parsing.
            if self.waiting.is_empty() && !self.partial.contains(&FIRST_BYTE) {
                ready.append(&mut self.partial);
            } else {
                self.take_line();
                self.release(&mut ready, MAX_WAITING_LINES);
            }
        }
        ready
    }

    pub fn held_bytes(&self) -> usize {
        self.partial.len() + self.waiting_bytes
    }

    pub fn finish(&mut self) -> Vec<u8> {
        let mut rest = Vec::new();
        self.take_line();
        self.release(&mut rest, 0);
        rest
    }

    fn take_line(&mut self) {
        let bytes = std::mem::take(&mut self.partial);
        let data = bytes.strip_prefix(b"data:").unwrap_or_default();
        let event: Value = serde_json::from_slice(data).unwrap_or_default();
        let (lanes, kind) = (lanes(&event), event["type"].as_str().unwrap_or_default());
        let is_whole = lanes.is_empty() && !kind.starts_with("response.reasoning");
        let is_call = kind.contains("_call_");
        let bytes = if is_whole { self.restorer.in_json(&bytes, is_call).into() } else { bytes };

        let ended = ended_blocks(&event);
        let mut line = Line { bytes, event, is_changed: false, open_ends: Vec::new() };
        lanes.into_iter().for_each(|lane| self.continue_lane(&mut line, lane));
        self.waiting_bytes += line.bytes.len();
        self.waiting.push_back(line);
        if !ended.is_empty() {
            for line in &mut self.waiting {
                line.open_ends.retain(|(lane, _)| !ended.contains(&lane.block));
            }
        }
    }

    fn continue_lane(&mut self, line: &mut Line, lane: Lane) {
        let mut earlier = std::iter::once(&mut *line).chain(self.waiting.iter_mut().rev());
        let carried = earlier.find_map(|line| line.give_up_end(&lane)).unwrap_or_default();
        let text = line.text(&lane);
        text.insert_str(0, &carried);
        let open = text.split_off(self.restorer.open_end(text));
        let restored = self.restorer.in_text(text, lane.is_arguments);
        let is_changed = restored.is_some() || !carried.is_empty();
        if let Some(restored) = restored {
            *text = restored;
        }
        let open_at = text.len();
        text.push_str(&open);
        line.is_changed |= is_changed;
        line.open_ends.extend((!open.is_empty()).then_some((lane, open_at)));
    }

    fn release(&mut self, ready: &mut Vec<u8>, most_waiting: usize) {
        while self.waiting.front().is_some_and(|first| first.open_ends.is_empty())
            || self.waiting.len() > most_waiting
        {
            let Line { bytes, event, is_changed, .. } = self.waiting.pop_front().expect("a line");
            self.waiting_bytes -= bytes.len();
            if is_changed {
                ready.extend_from_slice(format!("data: {event}").as_bytes());
                ready.extend_from_slice(&bytes[bytes.trim_ascii_end().len()..]);
            } else {
                ready.extend_from_slice(&bytes);
            }
        }
    }
}

impl Line {
    fn text(&mut self, lane: &Lane) -> &mut String {
        match self.event.pointer_mut(&lane.pointer) {
            Some(Value::String(text)) => text,
            _ => unreachable!("a lane points at a string"),
        }
    }

    fn give_up_end(&mut self, next: &Lane) -> Option<String> {
        let is_same = |(lane, _): &(Lane, _)| lane.block == next.block && lane.name == next.name;
        let (lane, at) = self.open_ends.swap_remove(self.open_ends.iter().position(is_same)?);
        self.is_changed = true;
        Some(self.text(&lane).split_off(at))
    }
}

/// The pieces of text and of tool arguments in an event of Messages, Responses or Chat Completions.
fn lanes(event: &Value) -> Vec<Lane> {
    let mut lanes = Vec::new();
    let mut add = |block: &Value, name: String, pointer: String, is_arguments| {
        if event.pointer(&pointer).is_some_and(Value::is_string) {
            let block = block.as_u64().unwrap_or_default();
            lanes.push(Lane { block, name, pointer, is_arguments });
        }
    };
    match event["type"].as_str().unwrap_or_default() {
        "content_block_delta" => {
            for (field, is_arguments) in [("text", false), ("partial_json", true)] {
                add(&event["index"], field.into(), format!("/delta/{field}"), is_arguments);
            }
        }
        kind if kind.starts_with("response.reasoning") => {}
        kind if kind.ends_with(".delta") => {
            let name = format!("{kind} {}", event["content_index"]);
            add(&event["output_index"], name, "/delta".into(), kind.contains("_call_"));
        }
        _ => {
            for (at, choice) in items(&event["choices"]).enumerate() {
                let (block, delta) = (&choice["index"], format!("/choices/{at}/delta"));
                for field in ["content", "refusal"] {
                    add(block, field.into(), format!("{delta}/{field}"), false);
                }
                for (at, call) in items(&choice["delta"]["tool_calls"]).enumerate() {
                    for field in ["function/arguments", "custom/input"] {
                        let pointer = format!("{delta}/tool_calls/{at}/{field}");
                        add(block, format!("{field} {}", call["index"]), pointer, true);
                    }
                }
            }
        }
    }
    lanes
}

fn ended_blocks(event: &Value) -> Vec<u64> {
    let number = |block: &Value| block.as_u64().unwrap_or_default();
    match event["type"].as_str().unwrap_or_default() {
        "content_block_stop" => vec![number(&event["index"])],
        kind if kind.ends_with(".done") => vec![number(&event["output_index"])],
        _ => {
            let ended = items(&event["choices"]).filter(|it| it["finish_reason"].is_string());
            ended.map(|choice| number(&choice["index"])).collect()
        }
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
