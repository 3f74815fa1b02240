//! Memory, density and page weight.

use futures::{StreamExt, stream};
use ongoing_testkit::harness::{Client, Installation, docker};
use serde_json::json;

use crate::{
    browser::{self, number},
    measure::{
        Target::{AtLeast, AtMost},
        heading, resident, row, settle, status_of,
    },
};

const SANDBOXES: usize = 100;

pub async fn run(installation: &Installation, admin: &Client) {
    heading("Footprint");
    let mut chat = admin.new_thread(json!({ "permissionMode": "skip" })).await;
    chat.turn("run: seq 1 5000\nwrite: notes.txt hello\nstream: 500").await;
    let runner =
        docker(&["exec", &installation.container_of(&chat.id), "cat", "/proc/1/status"]).join("\n");
    row("Runner of a live sandbox", "MiB", resident(&runner, "VmRSS"), None, AtMost(10.0));

    let pages = browser::load(installation, &[&format!("/threads/{}", chat.id)], None).await;
    settle(3_000).await;
    let server = || resident(&status_of(installation.process_id()), "VmRSS");
    row("Idle server, after a turn and its page", "MiB", server(), None, AtMost(50.0));
    row(
        "First chat page: WASM, JS and CSS, brotli",
        "kB",
        number(&pages[0]["bytes"]) / 1000.0,
        None,
        AtMost(450.0),
    );

    let before = server();
    let start = async |agent| {
        let mut chat = admin.new_thread(json!({ "agent": agent, "message": "say: Hello." })).await;
        assert_eq!(chat.next_of("turn.completed").await["status"], "completed");
    };
    stream::iter(["claude", "codex"].into_iter().cycle().take(SANDBOXES - 1))
        .for_each_concurrent(4, start)
        .await;
    let threads = admin.list("agents/threads?limit=1000").await;
    let live = threads.iter().filter(|thread| thread["state"] == "live").count();
    row(
        "Live at once, each after a turn",
        "sandboxes",
        live as f64,
        None,
        AtLeast(SANDBOXES as f64),
    );
    row(
        "The server's memory for each of those",
        "MiB",
        (server() - before) / live as f64,
        None,
        AtMost(10.0),
    );
}
