//! What a test can watch and steer: the requests so far, and the gates.

use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
    time::{SystemTime, UNIX_EPOCH},
};

use axum::http::request::Parts;
use serde::Serialize;
use serde_json::Value;
use tokio::sync::watch;

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Recorded {
    /// Counts from 0.
    pub index: usize,
    /// When its head arrived, by the wall clock.
    pub at_micros: u64,
    /// Without the query.
    pub path: String,
    pub headers: BTreeMap<String, String>,
    #[serde(rename = "body", serialize_with = "as_json")]
    pub text: Arc<str>,
}

impl Recorded {
    /// Null unless the body is JSON.
    pub fn body(&self) -> Value {
        serde_json::from_str(&self.text).unwrap_or_default()
    }

    /// Whether the body holds this text, as it is or inside a JSON string.
    pub fn contains(&self, text: &str) -> bool {
        let quoted = Value::from(text).to_string();
        self.text.contains(text) || self.text.contains(&quoted[1..quoted.len() - 1])
    }
}

#[derive(Default)]
pub struct Log(watch::Sender<Vec<Recorded>>);

impl Log {
    pub fn push(&self, at_micros: u64, head: &Parts, text: Arc<str>) -> usize {
        let path = head.uri.path().to_owned();
        let headers = head.headers.iter().map(|(name, value)| {
            (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into_owned())
        });
        let mut index = 0;
        self.0.send_modify(|log| {
            index = log.len();
            log.push(Recorded { index, at_micros, path, headers: headers.collect(), text });
        });
        index
    }

    pub fn matching(&self, text: &str, since: usize) -> Vec<Recorded> {
        self.0
            .borrow()
            .iter()
            .skip(since)
            .filter(|request| request.contains(text))
            .cloned()
            .collect()
    }

    pub async fn wait(&self, text: &str, mut since: usize) -> Recorded {
        let mut log = self.0.subscribe();
        loop {
            {
                let log = log.borrow_and_update();
                if let Some(found) = log.iter().skip(since).find(|request| request.contains(text)) {
                    return found.clone();
                }
                since = since.max(log.len());
            }
            _ = log.changed().await;
        }
    }

    pub fn clear(&self) {
        self.0.send_replace(Vec::new());
    }
}

#[derive(Default)]
pub struct Gates(watch::Sender<HashSet<String>>);

impl Gates {
    pub fn release(&self, gate: &str) {
        self.0.send_modify(|open| _ = open.insert(gate.into()));
    }

    pub fn is_open(&self, gate: Option<&str>) -> bool {
        gate.is_some_and(|gate| self.0.borrow().contains(gate))
    }

    pub async fn pass(&self, gate: &str) {
        _ = self.0.subscribe().wait_for(|open| open.contains(gate)).await;
    }
}

pub fn now_micros() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_micros() as u64)
}

fn as_json<S: serde::Serializer>(text: &str, serializer: S) -> Result<S::Ok, S::Error> {
    serde_json::from_str::<Value>(text).unwrap_or_default().serialize(serializer)
}
