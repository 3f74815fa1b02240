//! What the gateway adds to a streamed request of 100 kB, in direct use with the default guardrails
//! and the request log, and how many of those it serves for each second of CPU time.

use std::time::{Duration, Instant};

use bytes::Bytes;
use futures::future::join_all;
use ongoing_testkit::harness::{Client, Installation, MODEL_KEY};
use serde_json::{Value, json};

use crate::{
    canned,
    measure::{
        Samples,
        Target::{AtLeast, AtMost},
        cpu_seconds, heading, millis, row, settle,
    },
    peers::Peers,
};

const REQUEST_BYTES: usize = 100_000;
const CONNECTIONS: usize = 16;

/// One way from the client to the model.
#[derive(Clone)]
struct Way {
    client: Client,
    path: String,
    body: Bytes,
    /// Of whatever stands between them.
    process: u32,
}

struct Figures {
    added_micros: f64,
    per_second: f64,
}

/// Each figure is measured for `time`.
pub async fn run(installation: &Installation, peers: Option<&Peers>, time: Duration) {
    let (model, owner) = (canned::start().await, installation.owner("bench"));
    let way = |client: &Client, prefix: &str, body: Value, process| Way {
        client: client.clone(),
        path: format!("{prefix}/v1/messages"),
        body: body.to_string().into(),
        process,
    };
    let direct = way(&Client::new(&model, None), "", request("plain", ""), std::process::id());
    let ours = async |kind: &str, path: &str, body| {
        let base_url = format!("http://{model}{path}");
        let provider =
            json!({ "name": kind, "kind": kind, "baseUrl": base_url, "apiKey": MODEL_KEY });
        let provider = owner.post("gateway/providers", provider).await;
        let prefix = format!("/gateway/{}", provider["id"].as_str().expect("an id"));
        way(&owner, &prefix, body, installation.process_id()).measure(&direct, time).await
    };
    let plain = ours("anthropic", "", request("plain", "")).await;
    let masked =
        ours("anthropic", "", request("plain", &format!("ghp_{}", "aB3".repeat(12)))).await;
    let translated = ours("openai-chat", "/v1", request("translated", "")).await;

    let mut others = Vec::new();
    if let Some(peers) = peers {
        let (nginx, litellm) = (peers.nginx(&model).await, peers.litellm(&model).await);
        for (name, peer, kind) in [
            ("nginx", &nginx, "plain"),
            ("LiteLLM", &litellm, "plain"),
            ("LiteLLM, translated", &litellm, "translated"),
        ] {
            let way = way(&peer.client, "", request(kind, ""), peer.process_id());
            others.push((name, way.measure(&direct, time).await));
        }
    }

    heading("Gateway");
    let floor = others.first().map(|(_, nginx)| nginx);
    let (added, rate) = (floor.map(|it| it.added_micros), floor.map(|it| it.per_second));
    row("Added to a request, p50", "µs", plain.added_micros, added, AtMost(500.0));
    row("The same with a token to mask", "µs", masked.added_micros, added, AtMost(500.0));
    row("Requests on one core", "/s", plain.per_second, rate, AtLeast(2_000.0));
    row("The same with a token to mask", "/s", masked.per_second, rate, AtLeast(2_000.0));
    row("The same translated", "/s", translated.per_second, rate, AtLeast(1_000.0));
    if !others.is_empty() {
        println!("\n| through | added, p50 | requests on one core |\n|---|---:|---:|");
        let all =
            [("Ongoing", plain), ("Ongoing, translated", translated)].into_iter().chain(others);
        for (name, Figures { added_micros, per_second }) in all {
            println!("| {name} | {added_micros:.0} µs | {per_second:.0} /s |");
        }
    }
}

impl Way {
    async fn measure(&self, direct: &Self, time: Duration) -> Figures {
        self.repeat(time / 5).await;
        // They take turns, so that both meet the same noise.
        let (mut ours, mut bare, start) = (Samples::default(), Samples::default(), Instant::now());
        while start.elapsed() < time {
            ours.0.push(self.ask().await);
            bare.0.push(direct.ask().await);
        }

        let before = self.cpu_seconds_at_rest().await;
        let loops = (0..CONNECTIONS).map(|_| self.repeat(time));
        let served: usize = join_all(loops).await.into_iter().sum();
        Figures {
            added_micros: (ours.median() - bare.median()) * 1000.0,
            per_second: served as f64 / (self.cpu_seconds_at_rest().await - before),
        }
    }

    /// The log is written after the requests, and counts too.
    async fn cpu_seconds_at_rest(&self) -> f64 {
        settle(1_500).await;
        cpu_seconds(self.process)
    }

    async fn repeat(&self, time: Duration) -> usize {
        let (start, mut count) = (Instant::now(), 0);
        while start.elapsed() < time {
            self.ask().await;
            count += 1;
        }
        count
    }

    /// The milliseconds until the end of the answer.
    async fn ask(&self) -> f64 {
        let request = (self.client.request("POST", &self.path))
            .header("anthropic-version", "2023-06-01")
            .header("content-type", "application/json")
            .body(self.body.clone());
        let start = Instant::now();
        let answer = request.send().await.expect("an answer").text().await.expect("a whole answer");
        let time = millis(start.elapsed());
        assert!(answer.contains(canned::LAST_WORD) && answer.contains("message_stop"), "{answer}");
        time
    }
}

/// A conversation in which an agent has read source code, with `extra` in its first message.
fn request(model: &str, extra: &str) -> Value {
    let code = [include_str!("latency.rs"), include_str!("growth.rs"), include_str!("bare.rs")];
    let lines = Vec::from_iter(code.iter().flat_map(|file| file.lines()));
    let schema = json!({ "type": "object", "properties": { "path": { "type": "string" } } });
    let mut request = json!({
        "model": model, "max_tokens": 1024, "stream": true,
        "system": "Review the code. Its manual is at https://example.com/manual.",
        "tools": [{ "name": "read", "description": "Reads a file.", "input_schema": schema }],
        "messages": [{ "role": "user", "content": format!("Look at the benchmarks. {extra}") }],
    });
    for (number, page) in lines.chunks(40).cycle().enumerate() {
        if request.to_string().len() >= REQUEST_BYTES {
            break;
        }
        let (id, input) = (format!("toolu_{number}"), json!({ "path": format!("{number}.rs") }));
        let call = json!({ "type": "tool_use", "id": id, "name": "read", "input": input });
        let result =
            json!({ "type": "tool_result", "tool_use_id": id, "content": page.join("\n") });
        request["messages"].as_array_mut().expect("a list").extend([
            json!({ "role": "assistant", "content": [call] }),
            json!({ "role": "user", "content": [result] }),
        ]);
    }
    request
}
