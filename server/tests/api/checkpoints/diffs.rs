//! What a turn shows of its changes.

use super::*;
use crate::apps::put_file;

scenarios! {
    async fn a_turn_shows_what_any_tool_changed_and_takes_comments(setup) {
        let (installation, admin) = setup.start().await;
        let mut chat = setup.thread(&admin).await;
        let first = turn(&mut chat, "run: git init -q app; echo '*.log' >app/.gitignore; seq 9 >app/main; echo moved >old").await;
        let script = "write: notes.txt By a tool.\n\
                      run: sed -i s/5/five/ app/main; mv old new; echo 1 >app/a.log; ln -s /etc link; truncate -s 40M large";
        let log = chat.turn(script).await;
        let (second, count) = (text(&log.only("turn.completed")["turnId"]), &log.only("turn.completed")["changedFiles"]);
        let quiet = turn(&mut chat, "say: Nothing.").await;
        let container = installation.container_of(&chat.id);
        assert_eq!(docker(&["exec", &container, "sh", "-c", "ls -A; git -C app ls-files"]), ["app", "large", "link", "new", "notes.txt"]);

        chat.sleep().await;
        let diff = get(&chat, &format!("turns/{second}/diff")).await.success();
        assert_eq!(changes(&diff), ["modified app/main", "added link", "renamed new", "added notes.txt"]);
        assert_eq!((count, &diff["unrecorded"]), (&json!(5), &json!(["large"])));
        assert_has(text(&diff["files"][0]["diff"]), "-5\n+five\n");
        let one = get(&chat, &format!("turns/{first}/diff?path=old")).await.success();
        assert_eq!(changes(&one), ["added old"]);
        assert_eq!(get(&chat, &format!("turns/{quiet}/diff")).await.success()["totalFiles"], 0);
        get(&chat, "turns/trn_0/diff").await.refused(404, "not_found", "no such turn");

        let page = get(&chat, "turns?limit=2").await.success();
        assert_eq!([&page["items"][0]["id"], &page["items"][1]["changedFiles"]], [&json!(quiet), count]);
        let rest = get(&chat, &format!("turns?cursor={}", text(&page["nextCursor"]))).await.success();
        assert_eq!((&rest["items"][0]["id"], &rest["nextCursor"]), (&json!(first), &Value::Null));

        let comments = format!("turns/{second}/comments");
        post(&chat, &comments, json!({ "path": "app/main", "line": 1, "text": "A" })).await.refused(400, "invalid_input", "`line`");
        post(&chat, &comments, json!({ "path": "absent", "line": 1, "text": "A" })).await.refused(400, "invalid_input", "`path`");
        post(&chat, &comments, json!({ "path": "app/main", "line": 5, "text": " " })).await.refused(400, "invalid_input", "`text`");
        for (side, quoted) in [("new", "line 5:\n> +five"), ("old", "removed line 5:\n> -5")] {
            let comment = json!({ "path": "app/main", "line": 5, "side": side, "text": "say: Noted." });
            let sent = post(&chat, &comments, comment).await.expect(202);
            assert_has(text(&sent["payload"]["text"]), &format!("\"app/main\", {quoted}"));
            assert_eq!(chat.until("thread.settled").await.text(), "Noted.");
        }
        assert!(installation.model.requests().last().unwrap().contains("+five"));
    }

    async fn a_diff_shows_no_secret(setup) {
        let (_installation, admin) = setup.start().await;
        let project = admin.post("agents/projects", json!({ "name": "A" })).await;
        let secret = json!({ "name": "TOKEN", "value": "never-to-be-shown", "secret": true });
        admin.post(&format!("agents/projects/{}/variables", text(&project["id"])), secret).await;
        let mut chat = setup.thread_with(&admin, json!({ "projectId": project["id"] })).await;
        let turn = turn(&mut chat, "run: echo key=$TOKEN >settings").await;
        assert_eq!(contents(&chat, ["settings"]).await, ["key=never-to-be-shown"]);
        for part in ["diff", "rewind"] {
            let shown = get(&chat, &format!("turns/{turn}/{part}")).await.success().to_string();
            assert!(shown.contains("key=") && !shown.contains("never-to-be-shown"), "{shown}");
        }
    }

    async fn only_the_answer_waits_for_a_snapshot_and_not_for_ever(setup) {
        let (installation, admin) = setup.start().await;
        let mut chat = setup.thread(&admin).await;
        turn(&mut chat, "say: Hello.").await;
        let container = installation.container_of(&chat.id);
        delay_git(&container, "*fast-import*", "until [ -e /tmp/go ]; do sleep 0.1; done; sleep 1; touch /tmp/taken");
        put_file(&chat, "by-hand", "1").await;
        chat.send("say: Held.").await;
        installation.model.wait_for_request("say: Held.").await;
        docker(&["exec", &container, "touch", "/tmp/go"]);
        chat.until("assistant.delta").await;
        docker(&["exec", &container, "test", "-e", "/tmp/taken"]);
        chat.until("thread.settled").await;

        delay_git(&container, "*fast-import*", "sleep 600");
        put_file(&chat, "by-hand", "2").await;
        let log = chat.turn("say: Late.").await;
        assert_has(log.joined("notice", "message"), "took too long");
        assert_eq!((log.text().as_str(), text(&log.only("turn.completed")["status"])), ("Late.", "completed"));
    }

    async fn a_turn_without_a_checkpoint_says_so_and_goes_on(setup) {
        let (_installation, admin) = setup.start().await;
        let mut chat = setup.thread(&admin).await;
        turn(&mut chat, "memo-kept").await;
        let log = chat.turn("run: mkdir data; for n in $(seq 40); do truncate -s 30M data/$n; done").await;
        assert_has(log.joined("notice", "message"), "too large to snapshot");
        assert_eq!(log.only("turn.completed")["status"], "completed");

        let blind = turn(&mut chat, "memo-lost\nrun: echo data >.gitignore").await;
        get(&chat, &format!("turns/{blind}/diff")).await.refused(409, "no_checkpoint", ".gitignore");
        assert_has(text(&get(&chat, "turns").await.success()["items"][0]["checkpointError"]), "too large");
        assert_eq!(chat.history().await.joined("notice", "message").matches("too large").count(), 1);
        rewind(&chat, &blind).await.refused(409, "no_checkpoint", "too large");
        post(&chat, "rewind", json!({ "turnId": blind, "keepFiles": true })).await.success();
        assert_eq!(memory(&mut chat).await, "I recall memo-kept.");

        let log = chat.turn("run: rm -r ~/.checkpoints; touch ~/.checkpoints a").await;
        assert_has(log.joined("notice", "message"), "Git failed");
        turn(&mut chat, "run: rm ~/.checkpoints").await;
        assert_eq!(chat.turn("run: touch b").await.only("turn.completed")["changedFiles"], 1);
    }
}
