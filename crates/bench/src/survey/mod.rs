//! Every read in the OpenAPI document, every page that a link leads to, and the common writes, each
//! on a small installation and on one that is a hundred times as large.

mod fixture;
mod reads;

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Instant,
};

use ongoing_testkit::harness::{Client, Installation};
use serde_json::{Value, json};

use crate::measure::{Samples, millis};
use fixture::{ASK, Fixture};

/// In threads.
const SIZES: [u32; 2] = [1_000, 100_000];
const WRITE_ROUNDS: usize = 7;
/// Those that are listed although they do not grow.
const SLOWEST: usize = 15;

pub async fn run(installation: &mut Installation, admin: &Client) {
    let mut fixture = Fixture::new(installation, admin).await;
    let mut timings = Vec::new();
    for threads in SIZES {
        fixture.grow(installation, threads).await;
        let mut timing = Timing::new(admin);
        reads::endpoints(&mut timing, &fixture).await;
        reads::pages(&mut timing, &fixture).await;
        for _ in 0..WRITE_ROUNDS {
            writes(&mut timing, &mut fixture).await;
        }
        timings.push(timing);
    }
    report(&timings[0], &timings[1]);
}

struct Timing {
    client: Client,
    times: BTreeMap<String, Samples>,
    /// What needs something that the fixture lacks.
    left_out: BTreeSet<String>,
}

impl Timing {
    fn new(client: &Client) -> Self {
        Self { client: client.clone(), times: BTreeMap::new(), left_out: BTreeSet::new() }
    }

    /// Only a success counts. The time runs to the last byte, and leaves parsing out.
    async fn call(&mut self, what: &str, method: &str, path: &str, body: &Value) -> Option<String> {
        let request = self.client.request(method, path);
        let request = if body.is_null() { request } else { request.json(body) };
        let start = Instant::now();
        let response = request.send().await.expect("an answer");
        let status = response.status();
        let answer = response.bytes().await.expect("a whole answer");
        let time = millis(start.elapsed());
        assert!(!status.is_server_error(), "{what}: {answer:?}");
        if !status.is_success() {
            self.left_out.insert(format!("{what} ({})", status.as_u16()));
            return None;
        }
        self.times.entry(what.to_owned()).or_default().0.push(time);
        Some(String::from_utf8_lossy(&answer).into_owned())
    }

    /// Gives the id in the answer, if it has one.
    async fn write(&mut self, what: &str, method: &str, path: &str, body: Value) -> String {
        let answer = self.call(what, method, path, &body).await;
        let answer = answer.unwrap_or_else(|| panic!("refused: {what}"));
        let answer: Value = serde_json::from_str(&answer).unwrap_or_default();
        answer["id"].as_str().unwrap_or_default().to_owned()
    }
}

async fn writes(timing: &mut Timing, fixture: &mut Fixture) {
    let (thread, project) = (fixture.chat.path.clone(), fixture.id("projectId").to_owned());
    let event = |kind, payload| json!({ "kind": kind, "payload": payload });
    let events = format!("{thread}/events");

    timing
        .write("Send a message", "POST", &events, event("input.text", json!({ "text": ASK })))
        .await;
    let turn = fixture.chat.until("thread.settled").await;
    let decision = turn.only("decision.requested")["id"].as_str().expect("an id");
    let answer = format!("{thread}/decisions/{decision}/answer");
    timing.write("Answer a decision", "POST", &answer, json!({ "approved": true })).await;
    fixture.chat.until("thread.settled").await;

    for (what, method, path, body) in [
        ("Rename a thread", "POST", events, event("thread.title", json!({ "title": "Mend" }))),
        ("Mark a thread as read", "POST", format!("{thread}/read"), json!({})),
        ("Change a thread", "PATCH", thread.clone(), json!({ "idleTimeoutSeconds": 900 })),
        ("Write a file", "PUT", format!("{thread}/files/content?path=a.json"), json!({})),
        ("Change a project", "PATCH", format!("agents/projects/{project}"), json!({ "name": "A" })),
        ("Set a budget", "POST", "gateway/budgets".into(), json!({ "maxTokens": 1_000_000_000 })),
    ] {
        timing.write(what, method, &path, body).await;
    }
    for (what, path, body) in [
        ("a thread", "agents/threads", json!({ "projectId": project })),
        ("a project", "agents/projects", json!({ "name": "New" })),
        ("an API key", "api-keys", json!({ "name": "New" })),
        ("an invitation", "invitations", json!({ "email": "invited@example.com", "mail": false })),
    ] {
        let id = timing.write(&format!("Create {what}"), "POST", path, body).await;
        timing
            .write(&format!("Delete {what}"), "DELETE", &format!("{path}/{id}"), Value::Null)
            .await;
    }
}

fn report(small: &Timing, large: &Timing) {
    let both = large
        .times
        .iter()
        .filter_map(|(what, times)| Some((what, small.times.get(what)?.median(), times.median())));
    let mut rows = Vec::from_iter(both);
    rows.sort_by(|one, other| other.2.total_cmp(&one.2));
    let [few, many] = SIZES.map(|threads| format!("{},000 threads", threads / 1_000));
    println!(
        "\n### Every endpoint and page\n\n| what | {few} | {many} | grows |\n|---|---:|---:|---|"
    );
    let mut rest = Samples::default();
    for (rank, &(what, small, large)) in rows.iter().enumerate() {
        let grows = large > 2.0 * small && large > small + 2.0;
        if rank < SLOWEST || grows {
            let grows = if grows { "yes" } else { "" };
            println!("| {what} | {small:.1} ms | {large:.1} ms | {grows} |");
        } else {
            rest.0.push(large);
        }
    }
    println!(
        "\nThe other {} take up to {:.1} ms with {many}, and half of them up to {:.1} ms.",
        rest.0.len(),
        rest.percentile(100),
        rest.median(),
    );
    println!(
        "Not timed: {}.",
        Vec::from_iter(large.left_out.iter().map(String::as_str)).join(", ")
    );
}
