//! The WebSocket that keeps a whole chat live over one connection.

use std::{collections::HashMap, pin::pin, time::Duration};

use axum::{
    extract::ws::{
        CloseFrame, Message, WebSocket, WebSocketUpgrade, close_code,
        rejection::WebSocketUpgradeRejection,
    },
    response::Response,
};
use futures::{SinkExt, StreamExt, TryStreamExt};
use ongoing_control::{Caller, Control, events};
use ongoing_types::{
    ApiError, ErrorCode, HEARTBEAT_SECONDS, StreamMessage, StreamRequest, ThreadId,
};
use tokio::{sync::mpsc, time::Instant};
use tokio_util::task::AbortOnDropHandle;

use super::identity::{Refusal, SignedIn};

const MAX_SUBSCRIPTIONS: usize = 64;
const MAX_REQUEST_BYTES: usize = 4 * 1024;
/// The most messages that wait for the socket, and that go out in one write.
const QUEUE: usize = 64;

pub async fn upgrade(
    who: SignedIn,
    upgrade: Result<WebSocketUpgrade, WebSocketUpgradeRejection>,
) -> Result<Response, Refusal> {
    let upgrade = require(upgrade, MAX_REQUEST_BYTES)?.read_buffer_size(MAX_REQUEST_BYTES);
    Ok(upgrade.on_upgrade(async |socket| {
        let SignedIn { control, mut caller } = who;
        let conversation = converse(socket, control.clone(), caller.clone());
        control.draining.run_until_cancelled(caller.while_allowed(&control, conversation)).await;
    }))
}

pub fn require(
    upgrade: Result<WebSocketUpgrade, WebSocketUpgradeRejection>,
    message_bytes: usize,
) -> Result<WebSocketUpgrade, ApiError> {
    let upgrade = upgrade.map_err(|why| {
        ErrorCode::InvalidInput
            .because(format!("This endpoint is a WebSocket, which a proxy has to pass on: {why}."))
    })?;
    // A message is measured only after its frame has been read whole.
    Ok(upgrade.max_message_size(message_bytes).max_frame_size(message_bytes))
}

async fn converse(
    mut socket: WebSocket,
    control: Control,
    caller: Caller,
) -> Result<(), axum::Error> {
    let mut changes = pin!(events::watch_threads(&control, &caller));
    let (queue, mut queued) = mpsc::channel(QUEUE);
    let mut subscriptions = Subscriptions { control, caller, queue, tasks: HashMap::new() };
    let period = Duration::from_secs(HEARTBEAT_SECONDS);
    let mut heartbeat = tokio::time::interval_at(Instant::now() + period, period);
    let mut outgoing = Vec::from_iter(changes.next().await.map(|ready| ready.to_string()));
    loop {
        for text in outgoing.drain(..) {
            socket.feed(text.into()).await?;
        }
        socket.flush().await?;
        tokio::select! {
            _ = queued.recv_many(&mut outgoing, QUEUE) => {}
            Some(change) = changes.next() => outgoing.push(change.to_string()),
            _ = heartbeat.tick() => outgoing.push(json(&StreamMessage::Ping)),
            received = socket.recv() => match received {
                Some(Ok(Message::Text(request))) => outgoing.extend(subscriptions.obey(&request).err()),
                Some(Ok(_)) => {}
                Some(Err(_)) => {
                    let reason = "A message is broken, or longer than 4 KiB.".into();
                    return socket.send(Message::Close(Some(CloseFrame { code: close_code::SIZE, reason }))).await;
                }
                None => return Ok(()),
            },
        }
    }
}

/// Each has a task of its own, so that a stalled socket never stalls one in the middle of a query.
struct Subscriptions {
    control: Control,
    caller: Caller,
    queue: mpsc::Sender<String>,
    tasks: HashMap<ThreadId, AbortOnDropHandle<()>>,
}

impl Subscriptions {
    /// An error is the message to answer with.
    fn obey(&mut self, request: &str) -> Result<(), String> {
        let request = serde_json::from_str(request).map_err(|why| {
            refusal(
                None,
                ErrorCode::InvalidInput.because(format!("The message is not valid: {why}.")),
            )
        })?;
        let (StreamRequest::Subscribe { thread_id, .. } | StreamRequest::Unsubscribe { thread_id }) =
            &request;
        self.tasks.retain(|id, task| id != thread_id && !task.is_finished());
        let StreamRequest::Subscribe { thread_id, since } = request else { return Ok(()) };
        if self.tasks.len() >= MAX_SUBSCRIPTIONS {
            let message = format!(
                "A connection follows at most {MAX_SUBSCRIPTIONS} threads. Unsubscribe from one."
            );
            return Err(refusal(Some(thread_id), ErrorCode::TooLarge.because(message)));
        }
        let task = relay(
            self.control.clone(),
            self.caller.clone(),
            thread_id.clone(),
            since,
            self.queue.clone(),
        );
        self.tasks.insert(thread_id, AbortOnDropHandle::new(tokio::spawn(task)));
        Ok(())
    }
}

async fn relay(
    control: Control,
    caller: Caller,
    thread: ThreadId,
    since: u64,
    queue: mpsc::Sender<String>,
) {
    let relayed = async {
        let mut frames = pin!(events::follow(&control, &caller, &thread, since).await?);
        while let Some(frame) = frames.try_next().await? {
            // `StreamMessage::Event`, without parsing the event only to write it again.
            let _ = queue.send(format!(r#"{{"type":"event","event":{}}}"#, frame.json)).await;
        }
        ongoing_control::Result::<()>::Ok(())
    };
    if let Err(error) = relayed.await {
        let _ = queue.send(refusal(Some(thread), error.into())).await;
    }
}

fn refusal(thread_id: Option<ThreadId>, error: ApiError) -> String {
    json(&StreamMessage::Error { thread_id, error })
}

fn json(message: &StreamMessage) -> String {
    serde_json::to_string(message).expect("messages are plain data")
}
