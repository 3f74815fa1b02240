//! A terminal's WebSocket. Binary messages are the terminal's bytes, and text ones are JSON.

use std::time::Duration;

use axum::{
    Router,
    extract::ws::{
        CloseFrame, Message, WebSocket, WebSocketUpgrade, close_code,
        rejection::WebSocketUpgradeRejection,
    },
    http::Method,
    response::Response,
    routing::get,
};
use futures::{
    SinkExt, StreamExt,
    future::join,
    stream::{SplitSink, SplitStream},
};
use ongoing_app::api::rest::{
    PREFIX,
    openapi::{Description, Output},
};
use ongoing_control::terminals::{self, Connection, FRAME_BYTES, Frame, Reader};
use ongoing_types::{HEARTBEAT_SECONDS, TerminalMessage, TerminalRequest};
use schemars::{JsonSchema, SchemaGenerator};
use serde::Deserialize;
use tokio::{
    sync::{mpsc, watch},
    time::{interval, timeout},
};

use super::{
    identity::{Refusal, SignedIn},
    socket,
    target::Target,
};

const PATH: &str = "agents/threads/{threadId}/terminals/{terminalId}/stream";
const MAX_MESSAGE_BYTES: usize = 1024 * 1024;
/// Frames of input that wait for the shell. A long paste must not hold up the acks behind it.
const INPUT_QUEUE: usize = 128;
/// A client that takes no output for this long is dropped.
const PATIENCE: Duration = Duration::from_secs(60);

pub static DESCRIPTIONS: [Description; 1] = [Description {
    tag: "Terminals",
    name: "connect_terminal",
    doc: "A WebSocket to a terminal, which replaces any other. Binary messages are its input and \
          its output, which starts with a replay. Send `{\"type\": \"resize\", \"columns\": 80, \
          \"rows\": 24}` or `{\"type\": \"ack\", \"bytes\": …}` as text, each a `TerminalRequest`.",
    method: Method::GET,
    path: PATH,
    status: 101,
    public: false,
    input: &[SchemaGenerator::subschema_for::<TerminalQuery>],
    output: Output::Other("application/json", SchemaGenerator::subschema_for::<TerminalMessage>),
}];

pub fn router() -> Router {
    Router::new().route(&format!("{PREFIX}/{PATH}"), get(upgrade))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct TerminalQuery {
    /// Output waits while more bytes than this lack an `ack`. For a client that cannot stop reading.
    window: Option<u32>,
}

/// Why a connection ends: a close code, and words for the author of the client.
type Ending = (u16, &'static str);

const LINK_LOST: Ending = (close_code::AWAY, "The sandbox has stopped, or is out of reach.");
const STALLED: Ending = (close_code::POLICY, "The client took no output for a minute.");

async fn upgrade(
    SignedIn { control, caller }: SignedIn,
    target: Target,
    upgrade: Result<WebSocketUpgrade, WebSocketUpgradeRejection>,
) -> Result<Response, Refusal> {
    let TerminalQuery { window } = target.query()?;
    let (thread, id) = (target.id(0)?, target.id(1)?);
    let found = terminals::find(&control, &caller, &thread, &id).await?;
    let upgrade = socket::require(upgrade, MAX_MESSAGE_BYTES)?;
    let Connection { mut keyboard, screen, activity, seat } = found.connect().await?;

    Ok(upgrade.read_buffer_size(FRAME_BYTES).on_upgrade(async move |socket| {
        let (mut to_client, mut from_client) = socket.split();
        let (input, mut waiting) = mpsc::channel(INPUT_QUEUE);
        let (unacknowledged, used) = (watch::Sender::new(0), seat.used.clone());
        let note = || {
            activity.note(&control);
            used.notify_one();
        };
        let typing = async {
            while let Some(frame) = waiting.recv().await
                && keyboard.send(frame).await.is_ok()
            {}
            // The terminal's last words are still to be read.
            std::future::pending().await
        };
        let carried = async {
            tokio::select! {
                ending = listen(&mut from_client, input, &unacknowledged, note) => ending,
                ending = show(screen, &mut to_client, window, &unacknowledged, note) => ending,
                never = typing => never,
            }
        };
        let (code, reason) = match control.draining.run_until_cancelled(seat.during(carried)).await
        {
            Some(Some(ending)) => ending,
            Some(None) => (close_code::POLICY, "You no longer have access."),
            None => (close_code::RESTART, "The server is stopping."),
        };
        let close = Message::Close(Some(CloseFrame { code, reason: reason.into() }));
        // Until the client closes too, its acks and keys are read. One that met a closed socket
        // would reset the connection, and the client would lose what it had not read yet.
        let drained = async { while let Some(Ok(_)) = from_client.next().await {} };
        _ = timeout(PATIENCE, join(to_client.send(close), drained)).await;
    }))
}

async fn listen(
    client: &mut SplitStream<WebSocket>,
    input: mpsc::Sender<Frame<TerminalRequest>>,
    unacknowledged: &watch::Sender<usize>,
    note_activity: impl Fn(),
) -> Ending {
    while let Some(Ok(message)) = client.next().await {
        match message {
            Message::Binary(keys) => {
                note_activity();
                for part in keys.chunks(FRAME_BYTES) {
                    _ = input.send(Frame::Bytes(keys.slice_ref(part))).await;
                }
            }
            Message::Text(json) => match serde_json::from_str(&json) {
                Ok(TerminalRequest::Ack { bytes }) => {
                    unacknowledged.send_modify(|it| *it = it.saturating_sub(bytes as usize));
                }
                Ok(request) => _ = input.send(Frame::Message(request)).await,
                Err(_) => {
                    let why = "Text must be a `resize` or an `ack`. Send keys as a binary message.";
                    return (close_code::INVALID, why);
                }
            },
            _ => {}
        }
    }
    (close_code::SIZE, "A message is broken, or longer than 1 MiB.")
}

async fn show(
    mut screen: Reader<TerminalMessage>,
    client: &mut SplitSink<WebSocket, Message>,
    window: Option<u32>,
    unacknowledged: &watch::Sender<usize>,
    note_activity: impl Fn(),
) -> Ending {
    let mut heartbeat = interval(Duration::from_secs(HEARTBEAT_SECONDS));
    heartbeat.reset();
    let (mut acks, mut ending) = (unacknowledged.subscribe(), LINK_LOST);
    loop {
        let message = tokio::select! {
            _ = heartbeat.tick() => Message::Ping(Default::default()),
            frame = screen.next() => match frame {
                Some(Ok(Frame::Bytes(output))) => {
                    note_activity();
                    unacknowledged.send_modify(|it| *it = it.saturating_add(output.len()));
                    Message::Binary(output)
                }
                Some(Ok(Frame::Message(message))) => {
                    if !matches!(message, TerminalMessage::Ready | TerminalMessage::Paused) {
                        ending = (close_code::NORMAL, "");
                    }
                    serde_json::to_string(&message).expect("messages are plain data").into()
                }
                _ => return ending,
            },
        };
        let taken = async {
            client.send(message).await.ok()?;
            let has_room = |&bytes: &usize| window.is_none_or(|window| bytes <= window as usize);
            acks.wait_for(has_room).await.ok().map(drop)
        };
        if !matches!(timeout(PATIENCE, taken).await, Ok(Some(()))) {
            return STALLED;
        }
    }
}
