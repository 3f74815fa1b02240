//! Files and conversation going back, and coming forward again.

use super::*;
use crate::{
    apps::{App, OK},
    decisions,
};

scenarios! {
    async fn files_and_conversation_go_back_and_a_rewind_can_be_undone(setup) {
        let (_installation, admin) = setup.start().await;
        let mut chat = setup.thread(&admin).await;
        let first = turn(&mut chat, "memo-one\nrun: echo 1 | tee edited >deleted").await;
        let script = "memo-two\nrun: echo 2 | tee edited >added; rm deleted";
        let second = turn(&mut chat, script).await;
        let third = turn(&mut chat, "memo-three\nwrite: edited 3").await;
        let files = ["edited", "deleted", "added"];

        let preview = get(&chat, &format!("turns/{second}/rewind")).await.success();
        assert_eq!(changes(&preview["diff"]), ["deleted added", "added deleted", "modified edited"]);
        assert_eq!((&preview["turnIds"], text(&preview["message"])), (&json!([second, third]), script));
        assert_eq!(contents(&chat, files).await, ["3", "-", "2"]);
        undo(&chat).await.refused(409, "conflict", "no rewind");

        assert_eq!(rewind(&chat, &second).await.success(), preview);
        assert_eq!(contents(&chat, files).await, ["1", "1", "-"]);
        assert_eq!(chat.next_of("thread.rewound").await["undoneTurnIds"], json!([second, third]));
        let (log, undone) = (chat.history().await, chat.get().await["undone"].take());
        let is_undone = |event: &&Value| {
            let holds = |range: &Value| (range["from"].as_u64()..=range["to"].as_u64()).contains(&event["seq"].as_u64());
            undone.as_array().unwrap().iter().any(holds)
        };
        let marked = Log(log.iter().filter(is_undone).cloned().collect());
        assert_eq!((marked.all("input.text").len(), marked.all("turn.completed").len()), (2, 2));
        let turns = admin.list(&format!("{}/turns", chat.path)).await;
        assert_eq!(Vec::from_iter(turns.iter().map(|turn| &turn["undone"])), [true, true, false]);
        rewind(&chat, &third).await.refused(409, "conflict", "already");

        rewind(&chat, &first).await.success();
        assert_eq!(contents(&chat, files).await, ["-", "-", "-"]);
        undo(&chat).await.success();
        undo(&chat).await.success();
        assert_eq!(contents(&chat, files).await, ["3", "-", "2"]);
        assert_eq!(memory(&mut chat).await, "I recall memo-one, memo-two, memo-three.");

        rewind(&chat, &third).await.success();
        let fourth = turn(&mut chat, "memo-four\nwrite: edited 4").await;
        undo(&chat).await.refused(409, "conflict", "next turn");
        assert_eq!(memory(&mut chat).await, "I recall memo-one, memo-two, memo-four.");
        rewind(&chat, &fourth).await.success();
        assert_eq!(memory(&mut chat).await, "I recall memo-one, memo-two.");
        rewind(&chat, &first).await.success();
        assert_eq!(contents(&chat, files).await, ["-", "-", "-"]);
        assert_eq!(memory(&mut chat).await, "I recall nothing.");
        assert_eq!(chat.history().await.joined("notice", "message"), "");
    }

    async fn a_sleeping_thread_rewinds_and_a_lost_conversation_is_recapped_without_what_was_undone(setup) {
        let (installation, admin) = setup.start().await;
        let mut chat = setup.thread(&admin).await;
        turn(&mut chat, "memo-one").await;
        let second = turn(&mut chat, "memo-two\nwrite: a 2").await;
        chat.sleep().await;
        rewind(&chat, &second).await.success();
        assert_eq!(chat.get().await["state"], "idle");
        assert_eq!(contents(&chat, ["a"]).await, ["-"]);
        turn(&mut chat, "memo-three").await;
        chat.sleep().await;
        assert_eq!(memory(&mut chat).await, "I recall memo-one, memo-three.");
        assert!(!chat.history().await.joined("notice", "message").contains(BY_RECAP));

        let fourth = turn(&mut chat, "memo-four").await;
        docker(&["exec", &installation.container_of(&chat.id), "sh", "-c", "find ~ -name '*.jsonl' -delete"]);
        rewind(&chat, &fourth).await.success();
        assert_eq!(memory(&mut chat).await, "I recall memo-one, memo-three.");
        assert_has(chat.history().await.joined("notice", "message"), BY_RECAP);
    }

    async fn a_rewind_reaches_back_past_a_summary(setup) {
        let (_installation, admin) = setup.start().await;
        let mut chat = setup.thread(&admin).await;
        turn(&mut chat, "memo-one").await;
        let second = turn(&mut chat, "memo-two\ntokens: 990000").await;
        assert_has(chat.turn("memo-three").await.joined("notice", "message"), "summarized");
        rewind(&chat, &second).await.success();
        assert_eq!(memory(&mut chat).await, "I recall memo-one.");
    }

    async fn work_must_stop_first_and_a_stopped_turn_is_undone_with_its_questions(setup) {
        let (_installation, admin) = setup.start().await;
        let mut chat = setup.thread(&admin).await;
        let kept = decisions::ask(&mut chat, "memo-kept", json!({})).await;
        let asking = turn(&mut chat, &decisions::request("memo-undone", json!({}))).await;
        chat.send("write: a 1\nsay: Waiting.\nhold: never").await;
        chat.until("assistant.delta").await;
        rewind(&chat, &asking).await.refused(409, "thread_busy", "Stop it");
        chat.post("input.interrupt", json!({})).await.expect(202);
        assert_eq!(chat.until("thread.settled").await.only("turn.completed")["changedFiles"], 1);

        let after = turn(&mut chat, "memo-after").await;
        rewind(&chat, &after).await.success();
        assert!(!memory(&mut chat).await.contains("memo-after"));
        rewind(&chat, &asking).await.success();
        assert_eq!(contents(&chat, ["a"]).await, ["-"]);
        let closed = chat.next_of("decision.closed").await;
        assert_eq!([&closed["title"], &closed["status"]], ["memo-undone", "cancelled"]);
        assert_eq!(admin.get(&kept).await["status"], "open");
        assert!(!chat.history().await.joined("notice", "message").contains(BY_RECAP));
        chat.act("end").await;
        undo(&chat).await.refused(409, "thread_ended", "ended");
    }

    async fn a_question_that_was_undone_can_be_asked_again(setup) {
        let (_installation, admin) = setup.start().await;
        let mut chat = setup.thread(&admin).await;
        let asking = turn(&mut chat, &decisions::request("Again?", json!({}))).await;
        rewind(&chat, &asking).await.success();
        let again = decisions::ask(&mut chat, "Again?", json!({})).await;
        assert_eq!(admin.get(&again).await["status"], "open");
    }

    async fn a_rewind_to_an_apps_run_keeps_the_chat_up_to_that_run(setup) {
        let (_installation, admin) = setup.start().await;
        let mut chat = setup.thread(&admin).await;
        let app = App::register(&mut chat, "writer", &format!("write: report 1\n{OK}"), "").await;
        turn(&mut chat, "memo-before").await;
        let log = app.run(&mut chat).await;
        let run = text(&log.only("turn.completed")["turnId"]);
        assert_eq!(changes(&get(&chat, &format!("turns/{run}/diff")).await.success()), ["added report"]);
        let after = turn(&mut chat, "memo-after").await;

        rewind(&chat, &after).await.success();
        assert_eq!(contents(&chat, ["report"]).await, ["1"]);
        turn(&mut chat, "memo-again").await;
        rewind(&chat, run).await.success();
        assert_eq!(contents(&chat, ["report"]).await, ["-"]);
        assert_eq!(memory(&mut chat).await, "I recall memo-before.");
        assert!(!chat.history().await.joined("notice", "message").contains(BY_RECAP));
    }

    async fn an_ephemeral_thread_has_checkpoints_for_as_long_as_its_sandbox(setup) {
        let (_installation, admin) = setup.start().await;
        let mut chat = setup.thread_with(&admin, json!({ "ephemeral": true })).await;
        let first = turn(&mut chat, "memo-one\nwrite: a 1").await;
        let second = turn(&mut chat, "memo-two\nwrite: a 2").await;
        rewind(&chat, &second).await.success();
        assert_eq!(contents(&chat, ["a"]).await, ["1"]);
        assert_eq!(memory(&mut chat).await, "I recall memo-one.");
        chat.sleep().await;
        get(&chat, &format!("turns/{first}/diff")).await.refused(409, "no_checkpoint", "no longer kept");
    }

    async fn a_rewind_is_finished_after_server_and_sandbox_die_in_the_middle_of_it(setup) {
        let (mut installation, admin) = setup.start().await;
        let mut chat = setup.thread(&admin).await;
        turn(&mut chat, "memo-one\nwrite: edited 1").await;
        let second = turn(&mut chat, "memo-two\nrun: echo 2 | tee edited >added").await;

        // This git never hands over a file's content, so the rewind stalls after its deletions.
        let container = installation.container_of(&chat.id);
        delay_git(&container, "*--batch", "touch /tmp/stalled; sleep 600");
        let request = admin.request("POST", &format!("{}/rewind", chat.path)).json(&json!({ "turnId": second }));
        let answer = tokio::spawn(request.send());
        docker(&["exec", &container, "timeout", "60", "sh", "-c", "until [ -e /tmp/stalled ]; do sleep 0.1; done"]);
        assert_eq!(contents(&chat, ["edited", "added"]).await, ["2", "-"]);
        rewind(&chat, &second).await.refused(409, "thread_busy", "under way");
        chat.send("run: cat edited\nrecall: memo-").await;

        installation.kill();
        docker(&["rm", "--force", &container]);
        assert!(answer.await.unwrap().is_err());
        installation.start().await;
        chat.until("thread.rewound").await;
        let log = chat.until("thread.settled").await;
        assert_eq!((log.output().trim(), log.text().as_str()), ("1", "I recall memo-one."), "{log:?}");
    }
}
