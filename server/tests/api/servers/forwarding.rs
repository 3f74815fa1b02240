//! Everything through the server that does not drive the thread.

use futures::{SinkExt, StreamExt, channel::mpsc, future::join_all};
use ongoing_testkit::gitea::Gitea;

use super::*;
use crate::{git::Git, streams::draft};

/// Makes the thread's idle time run out, and waits until its driver has dealt with that.
async fn let_idle_time_pass(server: &Installation, chat: &Chat) {
    let row = format!("WHERE id = '{}'", chat.id);
    select(server, &format!("UPDATE threads SET quiet_since = 0 {row} RETURNING id")).await;
    chat.client.call("POST", &format!("{}/read", chat.path), Value::Null).await.success();
    let met = format!("SELECT id FROM threads {row} AND (quiet_since > 0 OR due_at IS NULL)");
    eventually("the deadline to be met", async || !select(server, &met).await.is_empty()).await;
}

/// Ends the connections on which both servers listen, so they miss what is committed next.
async fn deafen(server: &Installation) {
    let found = format!("SELECT pid::text {LISTENERS}");
    eventually("both to listen", async || select(server, &found).await.len() >= 2).await;
    select(server, &format!("SELECT pg_terminate_backend(pid)::text {LISTENERS}")).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn readers_on_both_servers_see_the_same_turn_with_its_deltas() {
    let split = &mut Split::start(CLAUDE).await;
    let Split { near, far, driver, other } = split;
    far.until_state("live").await;
    far.send("stream: 50 every 5\nhold: gate\nsay: The end.").await;
    // This one joins in the middle of a block.
    let mut late = Chat::new(&far.client, &far.id);
    let written = String::from_iter((1..=50).map(|number| format!("{number} ")));
    for reader in [&mut *near, far, &mut late] {
        let mut log = Log::default();
        while !(draft(&log) + &log.text()).contains(written.trim()) {
            log.0.push(patiently("the deltas", reader.next()).await);
        }
        assert!(log.all("turn.completed").is_empty());
    }
    driver.model.release("gate");
    for reader in [&mut *near, far, &mut late] {
        assert_has(reader.until("thread.settled").await.text(), "The end.");
    }

    // No block is left over for one who joins now, and both servers write to one log.
    let mut last = Chat::new(&far.client, &far.id);
    last.until("thread.settled").await;
    let title = json!({ "title": "A title" });
    let renames = (0..40).map(|turn| [&*near, &*far][turn % 2].post("thread.title", title.clone()));
    join_all(renames).await.into_iter().for_each(|answer| drop(answer.expect(202)));
    let end = far.history().await.len();
    for reader in [&mut *near, far, &mut last] {
        let log = reader.until_event("the last title", |event| event["seq"] == end).await;
        assert!(log.all("assistant.delta").is_empty());
    }
    assert!(drives(driver, far).await && !drives(other, far).await);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_permission_is_answered_and_a_thread_stopped_and_deleted_from_afar() {
    let split = &mut Split::start(CODEX).await;
    let Split { far, driver, .. } = split;
    far.change(json!({ "permissionMode": "ask" })).await;
    far.send("run: touch allowed\nsay: Waiting.\nhold: never").await;
    let request = far.next_of("permission_request").await;
    let answer = json!({ "requestId": request["requestId"], "behavior": "allow" });
    far.post("permission_response", answer).await.expect(202);
    far.until("tool.result").await;
    get_file(far, "allowed").await.expect(200);
    far.post("input.interrupt", json!({})).await.expect(202);
    assert_eq!(far.next_of("turn.completed").await["status"], "interrupted");

    assert!(drives(driver, far).await);
    far.client.delete(&far.path).await;
    eventually("the sandbox to go", async || !driver.sandboxes().contains(&far.id)).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn files_terminals_previews_and_git_work_from_afar() {
    let (gitea, mut driver) = (Gitea::start().await, CLAUDE.prepare().await);
    driver.allow_private(&gitea.address);
    let split = &mut Split::of(CLAUDE, driver).await;
    let Split { near, far, driver, .. } = split;

    let large = "0123456789".repeat(1_000_000);
    put_file(far, "large", large.clone()).await.success();
    assert!(get_file(far, "large").await.success() == large);
    get_file(far, "missing").await.expect(404);
    // The runner refuses this before it has read it.
    assert!((400..500).contains(&put_file(far, "large/below", large).await.status));

    let mut terminal = Terminal::open(far).await;
    assert_has(terminal.run("wc -c large").await, "10000000");
    Preview::serve(far, &mut terminal, 5173, "").await;
    let preview = Preview::enter(far, 5173).await;
    let many = join_all((0..60).map(|_| preview.get("/bytes?count=100000"))).await;
    assert!(many.into_iter().all(|answer| text(&answer.expect(200)).len() == 100_000));
    // More than the link has places for, so none may be kept.
    for _ in 0..60 {
        let mut abandoned = preview.request("GET", "/endless").send().await.unwrap();
        assert_eq!(abandoned.chunk().await.unwrap().unwrap(), "A start");
    }
    preview.socket(&preview.origin).await.unwrap();

    let without_token = far.attempt("clone", json!({ "url": gitea.url })).await;
    assert_eq!(without_token.body["error"]["code"], "credentials_refused");
    far.git("clone", json!({ "url": gitea.url, "token": gitea.token })).await;
    put_file(far, "shop/hello.txt", "Hello").await.success();
    let commit = far.git("commit", json!({ "message": "Greet" })).await;
    far.git("push", json!({ "token": gitea.token })).await;
    assert_eq!(gitea.repository.git(&["rev-parse", "main"]), commit["id"]);
    assert!(drives(driver, far).await);

    // A visit is driven by one server too, and becomes the agent's sandbox.
    far.sleep().await;
    put_file(near, "note", "Visited").await.success();
    let container = driver.container_of(&far.id);
    assert_eq!(get_file(far, "note").await.success(), "Visited");
    assert_has(far.turn("run: cat note").await.output(), "Visited");
    assert_eq!(driver.container_of(&far.id), container);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_thread_is_rewound_and_forked_from_afar() {
    let split = &mut Split::start(CLAUDE).await;
    let Split { near, far, driver, .. } = split;
    far.turn("Keep word-heron\nrun: echo one > count").await;
    let second = far.turn("Keep word-otter\nrun: echo two > count").await;
    let second = json!({ "turnId": second.only("turn.started")["turnId"] });
    let post = async |action: &str, body: Value| {
        far.client.post(&format!("{}/{action}", far.path), body).await
    };

    post("rewind", second.clone()).await;
    near.until("thread.rewound").await;
    assert_eq!(get_file(near, "count").await.success(), "one\n");
    post("rewind/undo", json!({})).await;
    assert_eq!(get_file(near, "count").await.success(), "two\n");
    post("rewind", second).await;

    // The agent's own memory is copied out of a sandbox that the other server drives.
    let mut fork = Chat::new(&far.client, text(&post("fork", json!({})).await["id"]));
    for chat in [&mut fork, far] {
        assert_eq!(chat.turn("recall: word-").await.text(), "I recall word-heron.");
        assert!(!driver.model.requests().pop().unwrap().contains("<recap>"));
    }
    assert!(drives(driver, far).await);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_transfer_or_typing_from_afar_puts_off_sleep() {
    let split = &mut Split::start(CODEX).await;
    let Split { far, other, .. } = split;
    far.turn("say: Hello.").await;

    let (mut parts, body) = mpsc::channel::<std::io::Result<_>>(0);
    let (upload, ()) =
        tokio::join!(put_file(far, "slow", reqwest::Body::wrap_stream(body)), async {
            // More than all buffers hold, so it has reached the sandbox.
            for _ in 0..24 {
                parts.send(Ok(vec![0; 1_000_000])).await.unwrap();
            }
            let_idle_time_pass(other, far).await;
            parts.close_channel();
        });
    upload.success();
    let mut terminal = Terminal::open(far).await;
    terminal.run("true").await;
    let_idle_time_pass(other, far).await;
    assert_eq!(far.history().await.joined("thread.state", "state"), "starting\nlive");

    // A connection alone keeps nothing.
    far.change(json!({ "idleTimeoutSeconds": 1 })).await;
    far.until_state("idle").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn readers_and_drivers_catch_up_after_notices_were_missed() {
    let split = &mut Split::start(CODEX).await;
    let Split { near, far, driver, .. } = split;
    far.until_state("live").await;
    let mut list = far.client.socket("/api/v1/stream", &[]).await.unwrap();
    let mut until_listed = async |wanted: &str| {
        let found =
            async { while !list.next().await.unwrap().unwrap().to_string().contains(wanted) {} };
        patiently(wanted, found).await;
    };
    until_listed("\"ready\"").await;
    near.post("thread.title", json!({ "title": "Announced" })).await.expect(202);
    until_listed("Announced").await;

    deafen(driver).await;
    assert_has(far.turn("say: Unannounced.").await.text(), "Unannounced.");
    near.until("thread.settled").await;

    let mut stream =
        far.client.request("GET", &format!("{}/stream", far.path)).send().await.unwrap();
    deafen(driver).await;
    near.client.delete(&near.path).await;
    patiently("the stream to end", async { while stream.chunk().await.unwrap().is_some() {} })
        .await;
    until_listed("\"ready\"").await;
}
