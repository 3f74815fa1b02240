//! A receiver of webhooks on loopback, which records what it gets and answers as it is told.

use std::collections::HashMap;

use axum::{
    Router,
    http::{HeaderMap, StatusCode},
};
use tokio::{net::TcpListener, sync::watch};

use crate::support::*;

#[derive(Clone)]
pub struct Receiver {
    pub address: String,
    /// The status to answer with. While there is none, requests wait.
    status: watch::Sender<Option<u16>>,
    received: watch::Sender<Vec<Received>>,
}

#[derive(Clone, Debug, serde::Serialize)]
pub struct Received {
    pub headers: HashMap<String, String>,
    pub body: String,
}

impl Receiver {
    pub async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let receiver = Self {
            address: listener.local_addr().unwrap().to_string(),
            status: watch::Sender::new(Some(204)),
            received: watch::Sender::default(),
        };
        let own = receiver.clone();
        let handler = async move |headers: HeaderMap, body: String| {
            let headers = headers.iter().map(|(k, v)| (k.to_string(), v.to_str().unwrap().into()));
            let mut status = own.status.subscribe();
            own.received.send_modify(|all| all.push(Received { headers: headers.collect(), body }));
            let status = status.wait_for(Option::is_some).await.unwrap().unwrap();
            let header =
                if status == 429 { ("retry-after", "3600") } else { ("location", "/moved") };
            (StatusCode::from_u16(status).unwrap(), [header], "Not\0today")
        };
        tokio::spawn(async { axum::serve(listener, Router::new().fallback(handler)).await });
        receiver
    }

    pub fn url(&self) -> String {
        format!("http://{}/hook?from=ongoing", self.address)
    }

    pub fn answer(&self, status: Option<u16>) {
        self.status.send_replace(status);
    }

    /// All that has come, once that is at least so many.
    pub async fn until(&self, count: usize) -> Vec<Received> {
        let mut received = self.received.subscribe();
        patiently("a webhook", received.wait_for(|all| all.len() >= count)).await.unwrap().clone()
    }
}

impl Received {
    pub fn event(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }
}

/// Whether the official library accepts each of them.
pub async fn verify(secret: &Value, received: &[Received]) -> Vec<bool> {
    let mut command = python();
    let ran = Ran::fed(command.args(["verify_webhooks.py", text(secret)]), json!(received)).await;
    serde_json::from_str(&ran.expect(0)).unwrap()
}
