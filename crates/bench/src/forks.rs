//! From the request for a fork with a message until that message is at the model.

use ongoing_testkit::harness::{Chat, Client, Installation};
use serde_json::json;

use crate::measure::{Samples, figure, heading, now_micros, settle};

pub async fn run(installation: &Installation, admin: &Client) {
    heading("Forks");
    let mut source = admin.new_thread(json!({ "agent": "claude" })).await;
    let (filler, mut sent) = ("A line of an ordinary message. ".repeat(30), 0);
    for messages in [20, 200] {
        for _ in sent..messages {
            source.turn(&filler).await;
        }
        sent = messages;
        for (agent, how) in [("claude", "with its own memory"), ("codex", "to Codex, by recap")] {
            let mut times = Samples::default();
            for round in 0..3 {
                settle(1_000).await;
                let (marker, start) = (format!("fork-{messages}-{agent}-{round}"), now_micros());
                let request = json!({ "agent": agent, "message": marker });
                let fork = admin.post(&format!("{}/fork", source.path), request).await;
                times.between(start, installation.model.wait_for_request(&marker).await.at_micros);
                let mut fork = Chat::new(admin, fork["id"].as_str().expect("an id"));
                fork.until("thread.settled").await;
                admin.delete(&fork.path).await;
            }
            let what =
                format!("Claude Code's thread of {messages} messages, {how} → model request");
            figure(&what, "ms", times.median());
        }
    }
}
