//! The server crashes, and its sandboxes do not.

use futures::future::join_all;

use crate::support::*;

scenarios! {
    async fn a_turn_outlives_the_server(setup) {
        let (mut installation, admin) = setup.start().await;
        let mut chat = setup.thread(&admin).await;
        chat.send("run: touch started; until [ -e go ]; do sleep 0.1; done; echo ran >> log; cat log; touch finished\n\
                   say: Streaming.\nhold: gate\nsay: The end.").await;
        chat.until("tool.call").await;
        let container = installation.container_of(&chat.id);
        let wait_for = |file: &str| docker(&["exec", &container, "sh", "-c", &format!("until [ -e {file} ]; do sleep 0.1; done")]);

        // First the command ends while no server runs, and then the model's stream is cut.
        wait_for("started");
        installation.kill();
        docker(&["exec", &container, "touch", "go"]);
        wait_for("finished");
        installation.start().await;
        chat.until("assistant.delta").await;
        installation.kill();
        installation.model.release("gate");
        installation.start().await;

        chat.until("thread.settled").await;
        let log = chat.history().await;
        assert_eq!(log.only("turn.completed")["status"], "completed");
        assert_eq!(text(&log.only("tool.result")["output"]).trim(), "ran");
        assert_has(log.text(), "The end.");
        assert_eq!(log.joined("thread.state", "state"), "starting\nlive");
        assert_eq!(installation.container_of(&chat.id), container);
    }

    async fn a_message_sent_again_with_its_key_makes_one_turn(setup) {
        let (mut installation, admin) = setup.start().await;
        let mut chat = setup.thread(&admin).await;
        let post = |text: &str| {
            let request = admin.request("POST", &format!("{}/events", chat.path)).header("idempotency-key", "once");
            Answer::to(request.json(&json!({ "kind": "input.text", "payload": { "text": text } })))
        };
        let mut answers = join_all((0..10).map(|_| post("say: Once."))).await;
        installation.kill();
        installation.start().await;
        answers.push(post("say: Once.").await);
        post("say: Other.").await.refused(409, "idempotency_conflict", "new key");

        let first = answers.pop().unwrap().expect(202);
        assert!(answers.into_iter().all(|answer| answer.expect(202) == first));
        chat.until("thread.settled").await;
        let log = chat.history().await;
        assert_eq!(log.only("input.text")["clientId"], "once");
        assert_eq!(log.only("assistant.text")["text"], "Once.");
    }

    async fn a_sandbox_that_died_while_no_server_ran_fails_its_turn(setup) {
        let (mut installation, admin) = setup.start().await;
        let mut chat = setup.thread_with(&admin, json!({ "message": "say: Waiting.\nhold: never" })).await;
        chat.until("assistant.delta").await;
        installation.kill();
        docker(&["rm", "--force", &installation.container_of(&chat.id)]);
        installation.start().await;

        assert_has(text(&chat.next_of("turn.completed").await["error"]), "removed");
        assert_has(chat.turn("say: Back.").await.text(), "Back.");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn after_a_crash_containers_match_the_rows_and_a_neighbour_is_untouched() {
    let setup = Setup { agent: "claude", database: Database::Sqlite };
    let (neighbour, its_admin) = setup.start().await;
    let mut its_chat = setup.thread(&its_admin).await;
    its_chat.until_state("live").await;

    let (mut installation, admin) = setup.start().await;
    let mut orphan = setup.thread(&admin).await;
    orphan.until_state("live").await;
    let mut chats = join_all((0..20).map(|_| setup.thread(&admin))).await;
    for chat in chats.drain(..5) {
        admin.delete(&chat.path).await;
    }
    installation.kill();
    let lose_row = sqlx::query("DELETE FROM threads WHERE id = $1").bind(&orphan.id);
    lose_row.execute(&mut installation.scratch.connect().await).await.unwrap();
    installation.start().await;

    join_all(chats.iter_mut().map(|chat| chat.until_state("live"))).await;
    eventually("the containers to match", async || {
        let rows = sqlx::query_scalar("SELECT id FROM threads ORDER BY id");
        let rows: Vec<String> =
            rows.fetch_all(&mut installation.scratch.connect().await).await.unwrap();
        let mut sandboxes = installation.sandboxes();
        sandboxes.sort();
        sandboxes == rows
    })
    .await;
    // A missing row may mean a restored backup, so its volume stays.
    assert!(installation.volumes().iter().any(|volume| volume.contains(&orphan.id)));
    assert!(neighbour.sandboxes().contains(&its_chat.id));
    assert!(its_chat.turn("say: Untouched.").await.all("thread.state").is_empty());
}
