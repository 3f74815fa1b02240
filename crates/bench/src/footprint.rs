//! Memory, density and page weight.

use futures::{StreamExt, stream};
use ongoing_testkit::harness::{Client, Installation, docker};
use serde_json::json;

use crate::{
    browser::{self, number},
    latency::image_of,
    measure::{
        Target::{AtLeast, AtMost},
        comparison, figure, heading, resident, row, settle, status_of,
    },
    peers::Peers,
};

const SANDBOXES: usize = 100;

pub async fn run(installation: &Installation, admin: &Client, peers: Option<&Peers>) {
    heading("Footprint");
    let mut chat = admin.new_thread(json!({ "permissionMode": "skip" })).await;
    chat.turn("run: seq 1 5000\nwrite: notes.txt hello\nstream: 500").await;
    let runner =
        docker(&["exec", &installation.container_of(&chat.id), "cat", "/proc/1/status"]).join("\n");
    let runner = resident(&runner, "VmRSS");
    row("Runner of a live sandbox", "MiB", runner, None, AtMost(10.0));

    let pages = browser::load(installation, &[&format!("/threads/{}", chat.id)], None).await;
    settle(3_000).await;
    let server = || resident(&status_of(installation.process_id()), "VmRSS");
    let (idle, weight) = (server(), number(&pages[0]["bytes"]) / 1000.0);
    row("Idle server, after a turn and its page", "MiB", idle, None, AtMost(50.0));
    let unshared = resident(&status_of(installation.process_id()), "RssAnon");
    figure("Of that, what is not mapped from a file", "MiB", unshared);
    row("First chat page: WASM, JS and CSS, brotli", "kB", weight, None, AtMost(450.0));

    // Before the many sandboxes, which would slow them down.
    let theirs = peers.map(|peers| (peers, peers.agent_servers(&image_of(installation, &chat))));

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
        (server() - idle) / live as f64,
        None,
        AtMost(10.0),
    );

    let Some((peers, theirs)) = theirs else { return };
    let live = theirs.each_ref().map(|it| Some(it.live_memory.median()));
    let at_rest = theirs.each_ref().map(|it| Some(it.idle_memory.median()));
    let sites = ["openhands", "cloudcli"].map(|site| Some(peers.page_weight(site)));
    comparison(
        ["Ongoing", "sandbox-agent", "OpenHands", "CloudCLI"],
        &[
            ("A live sandbox, without its CLI", "MiB", [Some(runner), live[0], live[1], None]),
            ("Idle server", "MiB", [Some(idle), at_rest[0], at_rest[1], None]),
            ("First page, brotli", "kB", [Some(weight), None, sites[0], sites[1]]),
        ],
    );
}
