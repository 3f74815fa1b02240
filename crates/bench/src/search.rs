//! Searching many threads, and the time from an event to its push message.

use std::time::Instant;

use ongoing_testkit::{
    harness::{Client, Installation, eventually},
    push::PushService,
};
use serde_json::json;

use crate::{
    measure::{Samples, Target::AtMost, figure, heading, millis, row},
    seed::{numbers, seed},
};

pub async fn run(installation: &mut Installation, admin: &Client) {
    heading("Search and notifications");
    pushes(installation, admin).await;
    searches(installation, admin).await;
}

async fn pushes(installation: &mut Installation, admin: &Client) {
    let mut service = PushService::start().await;
    installation.kill();
    installation.allow_private(&service.address);
    installation.start().await;
    let mut chat = admin.new_thread(json!({})).await;
    for devices in [2, 20] {
        for device in 0..devices {
            let mut subscription = service.subscription(&device.to_string());
            subscription["kinds"] = json!(["permission"]);
            admin.post("push/subscriptions", subscription).await;
        }
        let mut times = Samples::default();
        for _ in 0..9 {
            chat.send("run: touch made").await;
            let request = chat.next_of("permission_request").await;
            let start = Instant::now();
            for _ in 0..devices {
                service.next().await;
            }
            times.0.push(millis(start.elapsed()));
            let denial = json!({ "requestId": request["requestId"], "behavior": "deny" });
            chat.post("permission_response", denial).await.expect(202);
            chat.until("thread.settled").await;
        }
        figure(
            &format!("A permission request, until {devices} devices have it"),
            "ms",
            times.median(),
        );
    }
    admin.delete(&chat.path).await;
}

async fn searches(installation: &mut Installation, admin: &Client) {
    let mut chat = admin.new_thread(json!({})).await;
    chat.turn("say: Hello.").await;
    chat.sleep().await;
    let (id, mut made) = (&chat.id, 0);
    for threads in [10_000, 100_000] {
        // Each has a title, a message and a reply, with words that all have and some of its own.
        let copies = format!(
            "CREATE TEMP TABLE t AS {numbers} SELECT threads.* FROM numbers, threads WHERE n > {made} AND id = '{id}';
             UPDATE t SET id = 'thr_' || (rowid + {made}), title = 'Mend part ' || (rowid + {made}),
                 active_at = active_at + rowid + {made}, last_seq = 2;
             INSERT INTO threads SELECT * FROM t;
             CREATE TEMP TABLE said AS SELECT event, row_number() OVER (ORDER BY seq) AS n FROM events
                 WHERE thread_id = '{id}' AND event ->> 'kind' IN ('input.text', 'assistant.text');
             INSERT INTO events SELECT id, n, json_set(event, '$.threadId', id, '$.seq', n, '$.payload.text',
                 iif(n = 1, 'Please mend the build of ', 'I mended the build in commit ') || hex(randomblob(4)) || ' for ' || title)
             FROM t CROSS JOIN said",
            numbers = numbers(threads),
        );
        seed(installation, copies).await;
        let start = Instant::now();
        eventually("the index", async || admin.get("agents/search").await["indexing"] == false)
            .await;
        let (of, new) = (format!("{},000 threads", threads / 1_000), f64::from(threads - made));
        figure(
            &format!("Indexing, up to {of}"),
            "threads/s",
            (new / start.elapsed().as_secs_f64()).round(),
        );
        made = threads;

        for (what, query, matches) in [
            ("a word that is everywhere", "build", 20),
            ("one letter", "m", 20),
            ("common words and a rare one", "please+mend+part+9999", 1),
        ] {
            let path = format!("agents/search?q={query}");
            assert!(admin.list(&path).await.len() >= matches, "too few matches for {what}");
            let times = Samples::of(200, async |_| admin.get(&path).await).await;
            row(
                &format!("Search for {what}, in {of}, p99"),
                "ms",
                times.percentile(99),
                None,
                AtMost(50.0),
            );
        }
    }
}
