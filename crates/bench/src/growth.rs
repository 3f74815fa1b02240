//! What happens as threads, events, decisions and readers grow many.

use std::time::Instant;

use futures::future::join_all;
use ongoing_testkit::harness::{Chat, Client, Installation};
use reqwest::Response;
use serde_json::json;
use tokio::task::JoinSet;

use crate::{
    browser::{self, number},
    measure::{
        Samples,
        Target::{AtLeast, AtMost},
        cpu_seconds, figure, heading, millis, row,
    },
    seed::{numbers, seed},
};

const TURN: &str =
    "think: First a look.\nrun: ls -la /usr\nsay: It has **ten** entries, as `ls` shows.";
pub const ASK: &str = r#"tool: mcp__og-thread__og_decision_request {"type": "approval", "title": "Go ahead?", "body": "It is **ready**.", "default": "Wait"}"#;

pub async fn run(installation: &mut Installation, admin: &Client) {
    heading("Growth");
    long_threads(installation, admin).await;
    many_writers(installation, admin).await;
    for readers in [200, 2_000] {
        many_readers(admin, readers).await;
    }
    many_threads(installation, admin).await;
}

async fn long_threads(installation: &mut Installation, admin: &Client) {
    let mut pages = Vec::new();
    for events in [50, 50_000] {
        let mut chat = asleep_after(admin, TURN).await;
        let (id, copied) = (&chat.id, chat.seen);
        let copies = format!(
            "{numbers} INSERT INTO events SELECT thread_id, n, json_set(event, '$.seq', n)
             FROM numbers CROSS JOIN events WHERE n > {copied} AND thread_id = '{id}' AND seq = (n - 1) % {copied} + 1;
             UPDATE threads SET last_seq = {events} WHERE id = '{id}'",
            numbers = numbers(events),
        );
        seed(installation, copies).await;
        chat.disconnect();
        pages.push(format!("/threads/{}", chat.id));
    }
    let loaded = browser::load(
        installation,
        &[&pages[0], &pages[1]],
        Some("stream: 3000 every 2\nsay: Streamed."),
    )
    .await;
    let short = number(&loaded[0]["readyMs"]);
    row(
        "Opening 50,000 events in Chromium; the floor is 50",
        "ms",
        number(&loaded[1]["readyMs"]),
        Some(short),
        AtMost(1.2 * short),
    );
    row(
        "Longest frame while streaming into it",
        "ms",
        number(&loaded[1]["longestFrameMs"]),
        None,
        AtMost(50.0),
    );
}

async fn many_writers(installation: &Installation, admin: &Client) {
    const EVENTS: usize = 64_000;
    const RENAME: &str = r#"{"kind": "thread.title", "payload": {"title": "A title"}}"#;
    let chats = join_all((0..8).map(|_| asleep_after(admin, "say: Hello."))).await;
    for clients in [64, 640] {
        let (start, cpu) = (Instant::now(), cpu_seconds(installation.process_id()));
        let writers = chats.iter().cycle().take(clients).map(|chat| {
            let request = admin.request("POST", &format!("{}/events", chat.path)).body(RENAME);
            async move {
                for _ in 0..EVENTS / clients {
                    let answer = request.try_clone().expect("a fixed body").send().await;
                    let answer = answer.and_then(Response::error_for_status).expect("an event");
                    answer.bytes().await.expect("its JSON");
                }
            }
        });
        JoinSet::from_iter(writers).join_all().await;
        let rate = EVENTS as f64 / start.elapsed().as_secs_f64();
        let what = format!("Durable events, one to a request, from {clients} clients");
        row(&what, "/s", rate.round(), None, AtLeast(10_000.0));
        let cpu = cpu_seconds(installation.process_id()) - cpu;
        figure("The server's CPU time for each", "µs", cpu * 1e6 / EVENTS as f64);
    }
}

async fn many_readers(admin: &Client, count: usize) {
    const EVENTS: u64 = 100;
    let writer = asleep_after(admin, "say: Hello.").await;
    let mut readers = Vec::new();
    for _ in 0..count {
        let mut reader = Chat::new(admin, &writer.id);
        reader.connect().await;
        // A reader panics at the first event that is missing or repeated.
        let last = writer.seen + EVENTS;
        readers.push(tokio::spawn(async move {
            drop(reader.until_event("the end", |it| it["seq"] == last).await)
        }));
    }
    let start = Instant::now();
    for _ in 0..EVENTS {
        rename(&writer).await;
    }
    let whole = join_all(readers).await.iter().filter(|read| read.is_ok()).count();
    row(
        "Readers of one thread who missed nothing",
        "readers",
        whole as f64,
        None,
        AtLeast(count as f64),
    );
    figure(&format!("Until all {count} had {EVENTS} events"), "ms", millis(start.elapsed()));
}

async fn many_threads(installation: &mut Installation, admin: &Client) {
    let id = asleep_after(admin, ASK).await.id;
    let mut made = 0;
    for threads in [10_000, 100_000] {
        // Every tenth thread has an open decision.
        let copies = format!(
            "CREATE TEMP TABLE t AS {numbers} SELECT threads.* FROM numbers, threads WHERE n > {made} AND id = '{id}';
             UPDATE t SET id = 'thr_' || (rowid + {made}), title = 'Mend part ' || hex(randomblob(8)),
                 active_at = active_at - rowid - {made}, open_decisions = rowid % 10 = 0;
             UPDATE t SET title_key = lower(title);
             INSERT INTO threads SELECT * FROM t;
             CREATE TEMP TABLE d AS SELECT decisions.* FROM t, decisions WHERE open_decisions AND thread_id = '{id}';
             UPDATE d SET id = 'dec_' || (rowid * 10 + {made}), thread_id = 'thr_' || (rowid * 10 + {made}), sort_key = sort_key + rowid;
             UPDATE d SET decision = json_set(decision, '$.id', id, '$.threadId', thread_id);
             INSERT INTO decisions SELECT * FROM d",
            numbers = numbers(threads),
        );
        seed(installation, copies).await;
        made = threads;
        for (what, path) in [
            ("Thread list", "agents/threads?mine=true"),
            ("Search that finds nothing", "agents/threads?mine=true&q=mend+nothing"),
            ("Open decisions", "agents/decisions?status=open"),
            ("Approvals page, rendered", "/approvals"),
        ] {
            let times = Samples::of(200, async |_| admin.get(path).await).await;
            let what = format!(
                "{what}, of {},000 threads and {},000 open decisions, p99",
                threads / 1_000,
                threads / 10_000
            );
            row(&what, "ms", times.percentile(99), None, AtMost(50.0));
        }
    }
}

pub async fn asleep_after(admin: &Client, message: &str) -> Chat {
    let mut chat = admin.new_thread(json!({ "permissionMode": "skip" })).await;
    chat.turn(message).await;
    chat.sleep().await;
    chat
}

pub async fn rename(chat: &Chat) {
    chat.post("thread.title", json!({ "title": "A title" })).await.expect(202);
}
