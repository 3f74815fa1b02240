//! A thread's states, and what becomes of its sandbox in each.

use crate::support::*;

scenarios! {
    async fn an_idle_thread_sleeps_and_ends_but_a_working_one_does_not(setup) {
        let (timed, admin) = setup.start_with_clock().await;
        let mut chat = setup.thread(&admin).await;
        chat.send("say: Busy.\nhold: gate").await;
        chat.until("assistant.delta").await;
        timed.clock.advance(100 * DAY);
        timed.installation.model.release("gate");
        assert_eq!(chat.until("thread.settled").await.only("turn.completed")["status"], "completed");

        timed.clock.advance(14 * MINUTE);
        assert!(chat.turn("Remember word-ibis.").await.all("thread.state").is_empty());
        timed.clock.advance(15 * MINUTE);
        chat.until_state("idle").await;
        assert!(!timed.installation.sandboxes().contains(&chat.id));

        timed.clock.advance(89 * DAY);
        assert_has(chat.turn("recall: word-").await.text(), "word-ibis");
        timed.clock.advance(90 * DAY);
        assert_has(text(&chat.until_state("ended").await.last_payload()["reason"]), "time to live");
        eventually("every sandbox to go", async || timed.installation.sandboxes().is_empty()).await;
    }

    async fn a_background_command_keeps_its_thread_awake(setup) {
        let (timed, admin) = setup.start_with_clock().await;
        let mut chat = setup.thread(&admin).await;
        chat.send("background: sleep 600").await;
        chat.until("turn.completed").await;
        timed.clock.advance(DAY);
        let thread = chat.get().await;
        assert_eq!((&thread["busy"], &thread["background"]), (&json!(true), &json!(true)));

        chat.post("input.interrupt", json!({})).await.expect(202);
        assert!(chat.until("thread.settled").await.all("thread.state").is_empty());
    }

    async fn an_ended_thread_keeps_its_log_and_takes_no_input(setup) {
        let (installation, admin) = setup.start().await;
        let mut chat = setup.thread(&admin).await;
        chat.send("write: kept.txt kept\nsay: Now waiting.\nhold: never").await;
        chat.until("assistant.delta").await;
        assert_eq!(chat.act("end").await["state"], "ended");
        assert_eq!(chat.next_of("turn.completed").await["status"], "interrupted");
        eventually("the sandbox to go", async || !installation.sandboxes().contains(&chat.id)).await;

        chat.post("input.text", json!({ "text": "more" })).await.refused(409, "thread_ended", "new one");
        admin.call("POST", &format!("{}/resume", chat.path), Value::Null).await.refused(409, "thread_ended", "");
        chat.history().await.only("input.text");

        assert!(installation.volumes().iter().any(|volume| volume.contains(&chat.id)));
        admin.delete(&chat.path).await;
        admin.call("GET", &chat.path, Value::Null).await.refused(404, "not_found", "thread");
        eventually("its home to go", async || !installation.volumes().iter().any(|it| it.contains(&chat.id))).await;
        assert_has(setup.thread(&admin).await.turn("run: cat kept.txt").await.output(), "kept");
    }

    async fn a_message_right_after_a_sleep_wakes_the_thread_again(setup) {
        let (_installation, admin) = setup.start().await;
        let mut chat = setup.thread(&admin).await;
        chat.send("Remember word-vole.\nsay: Waiting.\nhold: never").await;
        chat.until("assistant.delta").await;
        chat.act("sleep").await;
        chat.send("recall: word-").await;

        assert_eq!(chat.until_state("idle").await.only("turn.completed")["status"], "interrupted");
        assert_has(chat.until("turn.completed").await.text(), "word-vole");
    }

    async fn a_killed_container_or_cli_fails_the_turn_and_loses_nothing(setup) {
        let (installation, admin) = setup.start().await;
        let mut chat = setup.thread(&admin).await;
        chat.turn("Remember word-tern.\nwrite: draft.txt uncommitted").await;
        chat.sleep().await;
        let models = admin.list(&format!("agents/models?agent={}", setup.agent)).await;
        let others = Vec::from_iter(models.iter().filter(|model| model["isDefault"] == false));

        for (kill_only_the_cli, model) in [(false, others[0]), (true, others[1])] {
            chat.send("say: Waiting.\nhold: never").await;
            chat.until("assistant.delta").await;
            let container = installation.container_of(&chat.id);
            match kill_only_the_cli {
                true => docker(&["exec", &container, "pkill", "-9", "-x", setup.agent]),
                false => docker(&["kill", &container]),
            };
            let turn = chat.next_of("turn.completed").await;
            assert_eq!(turn["status"], "failed");
            assert_has(text(&turn["error"]), "kill");
            chat.until("thread.settled").await;
            assert_eq!(chat.get().await["lastTurnFailed"], true);

            chat.change(json!({ "model": model["id"] })).await;
            let log = chat.turn("recall: word-\nrun: cat draft.txt").await;
            assert_eq!(installation.model.requests().pop().unwrap().body()["model"], model["id"]);
            assert_has(log.text(), "word-tern");
            assert_has(log.output(), "uncommitted");
            assert_eq!(chat.get().await["lastTurnFailed"], false);
        }
    }

    async fn a_message_that_a_dead_sandbox_never_took_runs_once_in_the_next(setup) {
        let (installation, admin) = setup.start().await;
        let mut chat = setup.thread(&admin).await;
        chat.turn("say: Hello.").await;
        let container = installation.container_of(&chat.id);
        docker(&["exec", &container, "pkill", "-STOP", "-x", setup.agent]);
        chat.send("run: echo once >> count.txt; cat count.txt").await;
        docker(&["kill", &container]);

        let log = chat.until("thread.settled").await;
        assert_eq!(log.joined("thread.state", "state"), "idle\nstarting\nlive");
        assert_eq!(log.output().trim(), "once");
    }

    async fn stop_works_on_a_cli_that_hangs(setup) {
        let (installation, admin) = setup.start().await;
        let mut chat = setup.thread(&admin).await;
        chat.send("say: Waiting.\nhold: never").await;
        chat.until("assistant.delta").await;
        docker(&["exec", &installation.container_of(&chat.id), "pkill", "-STOP", "-x", setup.agent]);

        chat.post("input.interrupt", json!({})).await.expect(202);
        assert_ne!(chat.until("thread.settled").await.only("turn.completed")["status"], "completed");
        assert_has(chat.turn("say: Back.").await.text(), "Back.");
    }

    async fn stop_works_on_a_cli_that_prints_garbage(setup) {
        let (installation, admin) = setup.start().await;
        let mut chat = setup.thread(&admin).await;
        chat.send("say: Waiting.\nhold: never").await;
        chat.until("assistant.delta").await;
        let garbage = r#"printf 'noise\n\377\n[]\n{"type":"result\n{"method":7}\n' > /proc/$(pgrep -xo $0)/fd/1"#;
        docker(&["exec", &installation.container_of(&chat.id), "sh", "-c", garbage, setup.agent]);

        chat.post("input.interrupt", json!({})).await.expect(202);
        assert_eq!(chat.until("thread.settled").await.only("turn.completed")["status"], "interrupted");
        assert_has(chat.turn("say: Back.").await.text(), "Back.");
    }

    async fn a_cli_that_exits_early_says_why_and_leaves_stop_files_and_the_next_message(setup) {
        let (installation, admin) = setup.start().await;
        let mut chat = setup.thread(&admin).await;
        chat.turn("write: draft.txt uncommitted").await;
        chat.sleep().await;
        // Reading a file starts a sandbox without a CLI.
        let file = format!("{}/files/content?path=draft.txt", chat.path);
        let shell = async |chat: &Chat, script| {
            assert_eq!(admin.get(&file).await, "uncommitted\n");
            docker(&["exec", &installation.container_of(&chat.id), "sh", "-ec", script]);
        };
        shell(&chat, "cd; rm -rf .claude* .codex; touch .claude .codex; echo '{' > .claude.json").await;

        chat.send("say: Called off.").await;
        let cause = if setup.agent == "claude" { "exited with code 1" } else { "could not start" };
        assert_has(text(&chat.until_state("spawn_failed").await.last_payload()["reason"]), cause);
        assert_eq!(chat.get().await["busy"], false);
        chat.post("input.interrupt", json!({})).await.expect(202);
        assert_eq!(chat.next_of("input.undelivered").await["status"], "cancelled");

        shell(&chat, "cd; rm -rf .claude* .codex").await;
        assert_eq!(chat.turn("say: Back.").await.text(), "Back.");
    }

    async fn an_ephemeral_thread_wakes_with_a_recap_and_no_files(setup) {
        let (installation, admin) = setup.start().await;
        let mut chat = setup.thread_with(&admin, json!({ "ephemeral": true })).await;
        chat.turn("Remember word-newt.\nwrite: scratch.txt gone").await;
        assert!(installation.volumes().is_empty());
        chat.sleep().await;

        let log = chat.turn("run: ls /workspace; echo listed").await;
        assert_has(text(&log.only("notice")["message"]), "recap");
        assert_eq!(log.output().trim(), "listed");
        let request = installation.model.requests().pop().unwrap();
        assert!(request.contains("word-newt"));
        assert_eq!(request.text.matches("Person: run: ls").count(), 0);
    }

    async fn a_damaged_memory_gives_way_to_a_recap(setup) {
        let (installation, admin) = setup.start().await;
        let mut chat = setup.thread(&admin).await;
        chat.turn("Remember word-wren.").await;
        chat.sleep().await;
        docker(&["volume", "rm", installation.volumes().iter().find(|it| it.contains(&chat.id)).unwrap()]);

        let log = chat.turn("say: Awake.").await;
        assert_has(text(&log.only("notice")["message"]), "recap");
        assert_eq!(log.only("turn.completed")["status"], "completed");
        assert!(installation.model.requests().pop().unwrap().contains("word-wren"));
    }

    async fn without_docker_a_thread_says_why_and_keeps_its_message(setup) {
        let (mut installation, admin) = setup.start_without_docker().await;
        assert_has(text(&admin.list("agents/regions").await[0]["problem"]), "Docker");
        let mut chat = setup.thread_with(&admin, json!({ "message": "say: At last." })).await;
        assert_has(text(&chat.until_state("spawn_failed").await.last_payload()["reason"]), "Docker");
        assert_eq!(chat.get().await["busy"], false);

        installation.kill();
        installation.settings = installation.settings.replace(NO_DOCKER, "");
        installation.start().await;
        assert_has(chat.until("thread.settled").await.text(), "At last.");
    }
}
