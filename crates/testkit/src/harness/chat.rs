//! One thread, followed over server-sent events as a client would: it reconnects by itself, and it
//! checks that no event is ever missing or repeated.

use std::{fmt, ops::Deref, time::Duration};

use eventsource_stream::Eventsource;
use futures::{StreamExt, stream::BoxStream};
use serde_json::{Value, json};

use super::{Answer, Client, PATIENCE};

pub struct Chat {
    pub id: String,
    /// The thread's own path in the API.
    pub path: String,
    pub client: Client,
    /// The `seq` of the last event that was read.
    pub seen: u64,
    stream: Option<BoxStream<'static, Option<Value>>>,
}

/// Some events, oldest first.
#[derive(Default)]
pub struct Log(pub Vec<Value>);

impl Chat {
    pub fn new(client: &Client, id: &str) -> Self {
        Self {
            id: id.to_owned(),
            path: format!("agents/threads/{id}"),
            client: client.clone(),
            seen: 0,
            stream: None,
        }
    }

    pub async fn get(&self) -> Value {
        self.client.get(&self.path).await
    }

    pub async fn change(&self, settings: Value) -> Value {
        self.client.patch(&self.path, settings).await
    }

    /// `resume`, `sleep` or `end`.
    pub async fn act(&self, action: &str) -> Value {
        self.client.post(&format!("{}/{action}", self.path), Value::Null).await
    }

    pub async fn post(&self, kind: &str, payload: Value) -> Answer {
        self.client
            .call(
                "POST",
                &format!("{}/events", self.path),
                json!({ "kind": kind, "payload": payload }),
            )
            .await
    }

    pub async fn send(&self, text: &str) -> Value {
        self.post("input.text", json!({ "text": text })).await.expect(202)
    }

    /// Sends a message, and gives the events from it until the thread has settled.
    pub async fn turn(&mut self, text: &str) -> Log {
        let sent = self.send(text).await;
        let mut earlier =
            self.until_event("the message", |event| event["seq"] == sent["seq"]).await;
        Log(earlier.0.pop().into_iter().chain(self.until("thread.settled").await.0).collect())
    }

    pub async fn sleep(&mut self) {
        self.act("sleep").await;
        self.until_state("idle").await;
    }

    /// Reads up to and including the next event of this kind.
    pub async fn until(&mut self, kind: &str) -> Log {
        self.until_event(kind, |event| event["kind"] == kind).await
    }

    /// The payload of the next event of this kind.
    pub async fn next_of(&mut self, kind: &str) -> Value {
        self.until(kind).await.last_payload().clone()
    }

    pub async fn until_state(&mut self, state: &str) -> Log {
        self.until_event(state, |event| {
            event["kind"] == "thread.state" && event["payload"]["state"] == state
        })
        .await
    }

    pub async fn until_event(&mut self, what: &str, wanted: impl Fn(&Value) -> bool) -> Log {
        let mut log = Log::default();
        let read = async {
            while !log.last().is_some_and(&wanted) {
                log.0.push(self.next().await);
            }
        };
        let outcome = tokio::time::timeout(PATIENCE, read).await;
        assert!(outcome.is_ok(), "gave up waiting for {what}, after {log:?}");
        log
    }

    /// The next event or delta.
    pub async fn next(&mut self) -> Value {
        loop {
            let Some(stream) = &mut self.stream else {
                self.connect().await;
                continue;
            };
            let Some(Some(event)) = stream.next().await else {
                self.disconnect();
                continue;
            };
            if let Some(seq) = event["seq"].as_u64() {
                self.seen += 1;
                assert_eq!(seq, self.seen, "an event is missing or repeated");
            }
            return event;
        }
    }

    pub async fn connect(&mut self) {
        let request = self
            .client
            .request("GET", &format!("{}/stream", self.path))
            .header("last-event-id", self.seen);
        match request.send().await {
            Ok(response) if response.status() != 503 => {
                let messages =
                    response.error_for_status().expect("a stream").bytes_stream().eventsource();
                let parse = |data: &str| serde_json::from_str(data).expect("an event");
                self.stream =
                    Some(messages.map(move |message| Some(parse(&message.ok()?.data))).boxed());
            }
            _ => tokio::time::sleep(Duration::from_millis(50)).await,
        }
    }

    pub fn disconnect(&mut self) {
        self.stream = None;
    }

    /// The whole stored log.
    pub async fn history(&self) -> Log {
        let (mut log, mut query) = (Log::default(), String::new());
        loop {
            let page = self.client.get(&format!("{}/events?limit=1000{query}", self.path)).await;
            log.0.extend(page["items"].as_array().expect("a list").iter().cloned());
            let Some(cursor) = page["nextCursor"].as_str() else { return log };
            query = format!("&cursor={cursor}");
        }
    }
}

impl Log {
    /// The payloads of the events of this kind.
    pub fn all(&self, kind: &str) -> Vec<&Value> {
        self.iter().filter(|event| event["kind"] == kind).map(|event| &event["payload"]).collect()
    }

    #[track_caller]
    pub fn only(&self, kind: &str) -> &Value {
        let found = self.all(kind);
        assert_eq!(found.len(), 1, "expected one {kind} in {self:?}");
        found[0]
    }

    /// One field of each event of this kind, on lines of their own.
    pub fn joined(&self, kind: &str, field: &str) -> String {
        let values: Vec<_> =
            self.all(kind).into_iter().filter_map(|payload| payload[field].as_str()).collect();
        values.join("\n")
    }

    pub fn text(&self) -> String {
        self.joined("assistant.text", "text")
    }

    pub fn output(&self) -> String {
        self.joined("tool.result", "output")
    }

    pub fn last_payload(&self) -> &Value {
        &self.last().expect("an event")["payload"]
    }
}

impl Deref for Log {
    type Target = [Value];

    fn deref(&self) -> &[Value] {
        &self.0
    }
}

impl fmt::Debug for Log {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let stored = self.iter().filter(|event| event["seq"].is_number());
        stored
            .map(|event| (&event["seq"], &event["kind"], event["payload"].to_string()))
            .try_for_each(|(seq, kind, payload)| write!(f, "\n  {seq} {kind} {payload:.300}"))
    }
}
