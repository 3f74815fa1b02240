//! The endpoints whose answers are streamed: a thread's server-sent events, and long tool outputs.

use std::time::Duration;

use axum::{
    Router,
    body::Body,
    http::{HeaderMap, Method, header},
    response::{
        IntoResponse, Sse,
        sse::{self, KeepAlive},
    },
    routing::get,
};
use futures::{StreamExt, TryStreamExt, future, stream};
use ongoing_app::api::rest::{
    PREFIX,
    openapi::{Description, Output},
};
use ongoing_control::events::{self, Frame, outputs};
use ongoing_types::{ApiError, Event, HEARTBEAT_SECONDS, StreamMessage};
use schemars::{JsonSchema, SchemaGenerator};
use serde::Deserialize;

use super::{
    identity::{Refusal, SignedIn},
    target::Target,
};

const EVENTS_PATH: &str = "agents/threads/{threadId}/stream";
const OUTPUT_PATH: &str = "agents/threads/{threadId}/outputs/{outputId}";

pub static DESCRIPTIONS: [Description; 3] = [
    Description {
        tag: "Threads",
        name: "stream_events",
        doc: "Follows a thread as server-sent events, from `Last-Event-ID` or `since`, or else from \
              its start. Each `data` is one event. The stream ends when the thread is deleted.",
        method: Method::GET,
        path: EVENTS_PATH,
        status: 200,
        public: false,
        input: &[SchemaGenerator::subschema_for::<StreamQuery>],
        output: Output::Other("text/event-stream", SchemaGenerator::subschema_for::<Event>),
    },
    Description {
        tag: "Threads",
        name: "download_output",
        doc: "Downloads a long tool output. A `tool.result` gives this path as `outputUrl`.",
        method: Method::GET,
        path: OUTPUT_PATH,
        status: 200,
        public: false,
        input: &[],
        output: Output::Other("text/plain", SchemaGenerator::subschema_for::<String>),
    },
    Description {
        tag: "Threads",
        name: "open_socket",
        doc: "A WebSocket that carries changes to the organization's threads, and the events of \
              chosen ones. Send `{\"type\": \"subscribe\", \"threadId\": …, \"since\": 0}` or \
              `{\"type\": \"unsubscribe\", \"threadId\": …}`, each a `StreamRequest`.",
        method: Method::GET,
        path: "stream",
        status: 101,
        public: false,
        input: &[],
        output: Output::Other("application/json", SchemaGenerator::subschema_for::<StreamMessage>),
    },
];

pub fn router() -> Router {
    Router::new()
        .route(&format!("{PREFIX}/{EVENTS_PATH}"), get(stream_events))
        .route(&format!("{PREFIX}/{OUTPUT_PATH}"), get(download_output))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct StreamQuery {
    /// Only events with a greater `seq`.
    since: Option<u64>,
}

async fn stream_events(
    who: SignedIn,
    target: Target,
    headers: HeaderMap,
) -> Result<impl IntoResponse, Refusal> {
    let StreamQuery { since } = target.query()?;
    // A browser that reconnects repeats its URL, so the header wins.
    let resumed = headers.get("last-event-id").map(|id| {
        let seq = id.to_str().ok().and_then(|id| id.parse().ok());
        seq.ok_or_else(|| ApiError::invalid("Last-Event-ID", "must be an event's `seq`."))
    });
    let since = resumed.transpose()?.or(since).unwrap_or(0);

    let frames = events::follow(&who.control, &who.caller, &target.id(0)?, since).await?;
    let events = frames.take_while(|frame| future::ready(frame.is_ok())).map_ok(
        |Frame { seq, json, .. }| {
            let event = sse::Event::default().data(json);
            seq.into_iter().fold(event, |event, seq| event.id(seq.to_string()))
        },
    );
    // Some proxies pass the headers on only with the body's first bytes.
    let events = stream::iter([Ok(sse::Event::default().comment(""))]).chain(events);
    let draining = who.control.draining.clone().cancelled_owned();
    let heartbeat = KeepAlive::new().interval(Duration::from_secs(HEARTBEAT_SECONDS));
    Ok(([("x-accel-buffering", "no")], Sse::new(events.take_until(draining)).keep_alive(heartbeat)))
}

async fn download_output(who: SignedIn, target: Target) -> Result<impl IntoResponse, Refusal> {
    let parts =
        outputs::download(&who.control, &who.caller, &target.id(0)?, &target.id(1)?).await?;
    let headers = [
        (header::CONTENT_TYPE, "text/plain; charset=utf-8"),
        (header::CONTENT_DISPOSITION, "attachment; filename=\"output.txt\""),
    ];
    Ok((headers, Body::from_stream(parts)))
}
