//! One capacity for two servers.

use super::*;

const SHARED: Setup = Setup { agent: "claude", database: Database::Postgres };

async fn until_use(client: &Client, used: u32, queued: u32) {
    let is_so = |region: Value| region["used"] == used && region["queued"] == queued;
    eventually("the region's use", async || is_so(region(client, "local").await)).await;
}

async fn queued(client: &Client, message: &str) -> Chat {
    let mut chat = SHARED.thread_with(client, json!({ "message": message })).await;
    chat.until_event("the queue", |event| event["payload"]["reason"].is_string()).await;
    chat
}

#[tokio::test(flavor = "multi_thread")]
async fn servers_share_one_queue_and_put_each_others_idle_threads_to_sleep() {
    let (first, here) = SHARED.start_with("sandbox.capacity = 1\n").await;
    // Before there is another server that could be given them.
    let mut busy = SHARED.thread_with(&here, json!({ "message": "say: Busy.\nhold: first" })).await;
    busy.until("assistant.delta").await;
    let second = first.start_peer().await;
    let there = second.client(&here);

    let mut earlier = queued(&there, "say: Earlier.\nhold: second").await;
    let mut later = queued(&here, "say: Later.").await;
    until_use(&there, 1, 2).await;
    assert_eq!(first.sandboxes(), [busy.id.clone()]);

    first.model.release("first");
    assert_has(text(&busy.until_state("idle").await.last_payload()["reason"]), "room");
    earlier.until_state("live").await;
    assert_eq!(first.sandboxes(), [earlier.id.clone()]);
    first.model.release("second");
    assert_has(later.until("thread.settled").await.text(), "Later.");
    until_use(&here, 1, 0).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_visit_makes_room_for_another_server_and_a_dead_server_keeps_no_place() {
    let (mut first, here) = SHARED.start_with("sandbox.capacity = 1\n").await;
    let mut visited = SHARED.thread(&here).await;
    visited.until_state("live").await;
    visited.sleep().await;
    let files = format!("{}/files?path=", visited.path);
    here.get(&files).await;
    let second = first.start_peer().await;
    let there = second.client(&here);

    let mut chat = SHARED.thread_with(&there, json!({ "message": "say: Room." })).await;
    assert_has(chat.until("thread.settled").await.text(), "Room.");
    chat.sleep().await;
    here.get(&files).await;
    first.kill();

    assert_has(chat.turn("say: Again.").await.text(), "Again.");
    until_use(&there, 1, 0).await;
    eventually("the visit to go", async || first.sandboxes() == [chat.id.clone()]).await;
}
