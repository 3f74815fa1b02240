//! Files in every state of a thread, and transfers beside everything else that a sandbox does.

use super::*;

const LARGE_BYTES: usize = 64 * MIB;
const MAKE_LARGE: &str = "head -c 64M /dev/zero > large";

scenarios! {
    async fn a_visit_leaves_a_thread_asleep_and_hands_it_the_sandbox(setup) {
        let (mut timed, admin) = setup.start_with_clock().await;
        let mut chat = setup.thread(&admin).await;
        let files = Files::of(&chat);
        files.put("starting", "early").await.success();
        chat.turn("say: Hello.").await;
        chat.act("sleep").await;
        assert_eq!(files.read("starting").await, "early");
        chat.until_state("idle").await;

        let before = chat.get().await;
        files.put("asleep", "quiet").await.success();
        eventually("the visit to end", async || {
            timed.clock.advance(MINUTE);
            !timed.installation.sandboxes().contains(&chat.id)
        }).await;
        assert_eq!(files.names("").await, ["asleep", "starting"]);
        assert_eq!(chat.get().await, before);

        let (container, upload) = (timed.installation.container_of(&chat.id), files.begin_upload("slow").await);
        // Reconciliation runs, and the visit would be over if it were unused.
        timed.clock.advance(2 * MINUTE);
        assert_has(chat.turn("run: cat asleep").await.output(), "quiet");
        assert_eq!(upload.finish().await["size"], Unfinished::BYTES);
        assert_eq!(timed.installation.container_of(&chat.id), container);

        chat.act("end").await;
        assert_eq!(files.read("asleep").await, "quiet");
        timed.restart_after(MINUTE).await;
        files.put("ended", "still").await.success();
        files.put("large", "x".repeat(4 * MIB)).await.success();
        let project = format!("agents/projects/{}", text(&before["projectId"]));
        eventually("the project's size", async || {
            timed.clock.advance(MINUTE / 60);
            admin.get(&project).await["sizeBytes"].as_u64() >= Some(4 * MIB as u64)
        }).await;
        assert_eq!(chat.get().await["state"], "ended");
    }

    async fn a_turn_streams_beside_a_download_and_the_size_follows(setup) {
        let (_installation, admin) = setup.start().await;
        let mut chat = setup.thread(&admin).await;
        let files = Files::of(&chat);
        chat.turn(&format!("run: {MAKE_LARGE}")).await;
        let download = files.begin_download("large").await;
        assert_has(chat.turn("stream: 50").await.text(), "49 50");
        assert_eq!(download.bytes().await.unwrap().len(), LARGE_BYTES);

        let project = format!("agents/projects/{}", text(&chat.get().await["projectId"]));
        let size = async || admin.get(&project).await["sizeBytes"].as_u64().unwrap();
        eventually("the project's size", async || size().await >= LARGE_BYTES as u64).await;
        files.delete("large").await.expect(204);
        let usage = admin.get(&format!("{}/files/usage", chat.path)).await;
        assert!(usage["homeBytes"].as_u64() > Some(0) && size().await < MIB as u64, "{usage}");
        assert_eq!(usage["workspaceBytes"], size().await);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn files_download_when_the_cli_cannot_start() {
    let (installation, admin) = ANY.start().await;
    let (mut chat, files) = visited(&admin).await;
    shell(&installation, &chat, &format!("{MAKE_LARGE}; {BREAK_THE_CLI}"));
    let download = files.begin_download("large").await;
    chat.act("resume").await;
    assert_has(
        text(&chat.until_state("spawn_failed").await.last_payload()["reason"]),
        "could not start",
    );
    assert_eq!(download.bytes().await.unwrap().len(), LARGE_BYTES);
    eventually("the sandbox to go", async || !installation.sandboxes().contains(&chat.id)).await;

    let before = chat.get().await;
    assert_eq!(files.names("").await, ["large"]);
    assert_eq!(chat.get().await, before);
}

#[tokio::test(flavor = "multi_thread")]
async fn neither_idleness_nor_a_full_region_cuts_a_transfer() {
    let (installation, admin) = ANY.start_with("sandbox.capacity = 1\n").await;
    let mut first = ANY.thread(&admin).await;
    first.until_state("live").await;
    let upload = Files::of(&first).begin_upload("slow").await;
    first.change(json!({ "idleTimeoutSeconds": 1 })).await;

    let mut second = ANY.thread(&admin).await;
    second.until_event("the queue", |event| event["payload"]["reason"].is_string()).await;
    assert_eq!(first.get().await["state"], "live");
    assert_eq!(upload.finish().await["size"], Unfinished::BYTES);
    second.until_state("live").await;

    // A visit makes room for itself, and gives way when it is unused.
    assert_eq!(Files::of(&first).names("").await, ["slow"]);
    second.until_state("idle").await;
    second.turn("say: Back.").await;
    assert_eq!(installation.sandboxes(), [second.id]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_request_wakes_an_ephemeral_thread() {
    let (_installation, admin) = ANY.start().await;
    let mut chat = ANY.thread_with(&admin, json!({ "ephemeral": true })).await;
    let files = Files::of(&chat);
    files.put("first", "lost").await.success();
    chat.act("sleep").await;
    files.put("second", "kept").await.success();
    assert_eq!(chat.turn("run: ls").await.output().trim(), "second");
    chat.act("end").await;
    files.list("").await.refused(409, "thread_ended", "ephemeral");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_reader_does_not_wake_an_ephemeral_thread() {
    let (installation, admin) = ANY.start().await;
    let mut chat = ANY.thread_with(&admin, json!({ "ephemeral": true })).await;
    let key = admin.post("api-keys", json!({ "name": "Reader", "readOnly": true })).await;
    let member = installation.user("member@first.example", "first");
    Files::of(&Chat::new(&member, &chat.id)).list("").await.success();
    chat.sleep().await;
    for reader in [member, Client::new(&installation.address, key["key"].as_str())] {
        for what in ["files", "git/repositories"] {
            let answer = reader.call("GET", &format!("{}/{what}", chat.path), Value::Null).await;
            answer.refused(403, "forbidden", "asleep");
        }
    }
    assert_eq!(chat.get().await["state"], "idle");
}

#[tokio::test(flavor = "multi_thread")]
async fn without_docker_the_files_are_unavailable() {
    let (_installation, admin) = ANY.start_without_docker().await;
    for ephemeral in [false, true] {
        let settings = json!({ "ephemeral": ephemeral });
        let files = Files::of(&ANY.thread_with(&admin, settings).await);
        files.list("").await.refused(503, "unavailable", "Docker");
        files.put("file", "x").await.refused(503, "unavailable", "Docker");
    }
}
