//! Plays an answer's beats into one vendor's stream of events.

use std::{
    fmt::{Display, Write},
    io,
    sync::Arc,
    time::Duration,
};

use futures::Stream;
use serde_json::Value;

use super::{
    State,
    record::now_micros,
    reply::Beat,
    script::{Directive, Tool},
};

/// Every answer reports this usage, so that tests can add it up.
const INPUT_TOKENS: u64 = 100;
pub const CACHED_TOKENS: u64 = 40;
pub const OUTPUT_TOKENS: u64 = 20;

/// Each method appends to the events that are sent next.
pub trait Wire: Send + 'static {
    fn open(&mut self, events: &mut Events);
    /// Continues the open block if it is of this kind, and otherwise starts one.
    fn write(&mut self, events: &mut Events, text: &str, thinking: bool);
    fn call(&mut self, events: &mut Events, tool: &Tool);
    /// Returns the whole answer, as it is sent when not streamed.
    fn close(&mut self, events: &mut Events) -> Value;
}

#[derive(Default)]
pub struct Events(String);

impl Events {
    pub fn push(&mut self, event: Value) {
        let name = event["type"].as_str().unwrap_or_default();
        _ = write!(self.0, "event: {name}\ndata: {event}\n\n");
    }

    /// An event without a name.
    pub fn push_data(&mut self, data: impl Display) {
        _ = write!(self.0, "data: {data}\n\n");
    }
}

pub fn input_tokens(beats: &[Beat]) -> u64 {
    let scripted = beats.iter().find_map(|beat| match beat {
        Beat::Act(Directive::Tokens(tokens)) => Some(*tokens),
        _ => None,
    });
    scripted.unwrap_or(INPUT_TOKENS).clamp(CACHED_TOKENS, u32::MAX.into())
}

pub fn play(
    mut wire: impl Wire,
    beats: Vec<Beat>,
    streamed: bool,
    state: Arc<State>,
) -> impl Stream<Item = io::Result<String>> {
    // A tour is for watching, so it is written at about a real model's pace.
    let pace = if state.options.tour { Duration::from_millis(12) } else { Duration::ZERO };
    let flush = move |events: &mut Events| {
        let Events(text) = std::mem::take(events);
        Ok(if streamed { text } else { String::new() })
    };
    async_stream::stream! {
        let mut events = Events::default();
        wire.open(&mut events);
        for beat in beats {
            match &beat {
                Beat::Text(text) | Beat::Thought(text) => {
                    for word in text.split_inclusive(' ') {
                        wire.write(&mut events, word, matches!(beat, Beat::Thought(_)));
                        yield flush(&mut events);
                        pause(pace).await;
                    }
                }
                Beat::Act(Directive::Stream { chunks, every, timed }) => {
                    for number in 1..=*chunks {
                        let time = if *timed { format!("@{}", now_micros()) } else { String::new() };
                        wire.write(&mut events, &format!("{number}{time} "), false);
                        yield flush(&mut events);
                        pause(*every).await;
                    }
                }
                Beat::Act(Directive::Hold(gate)) => {
                    yield flush(&mut events);
                    state.gates.pass(gate).await;
                }
                Beat::Act(Directive::Cut { until }) if !state.gates.is_open(until.as_deref()) => {
                    yield flush(&mut events);
                    // A failing body discards what the connection has not sent yet.
                    pause(Duration::from_millis(50)).await;
                    yield Err(io::ErrorKind::ConnectionAborted.into());
                    return;
                }
                Beat::Act(Directive::Use(tool) | Directive::With(tool)) => wire.call(&mut events, tool),
                Beat::Act(_) => {}
            }
        }
        let whole = wire.close(&mut events);
        yield if streamed { flush(&mut events) } else { Ok(whole.to_string()) };
    }
}

async fn pause(time: Duration) {
    if !time.is_zero() {
        tokio::time::sleep(time).await;
    }
}
