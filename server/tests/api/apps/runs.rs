//! A run's course, its failures, and the mail about them.

use super::*;

const EMAIL: &str =
    "[email]\npurpose = 'Tell me'\nsubject_prefix = 'Prices: '\nnotify_on_failure = true";

pub async fn mailpit(installation: &Installation) -> Mailpit {
    let mut mailpit = Mailpit::new();
    mailpit.start().await;
    installation.owner("first").call("PUT", "mail/smtp", mailpit.settings()).await.expect(200);
    mailpit
}

scenarios! {
    async fn runs_and_messages_take_turns_and_keep_their_own_conversations(setup) {
        let (installation, admin) = setup.start().await;
        let mut chat = setup.thread(&admin).await;
        let app = App::register(&mut chat, "watch", &format!("say: inrun-word\nhold: run\n{OK}"), "").await;

        chat.send("say: chat-word\nhold: chat").await;
        chat.until("turn.started").await;
        let queued = app.act("run").await;
        assert_eq!(app.statuses().await, ["queued"]);
        installation.model.release("chat");
        let before = chat.until("app.run").await;
        assert_eq!(before.only("turn.completed")["status"], "completed");
        assert_eq!((&before.last_payload()["runId"], &before.last_payload()["trigger"]), (&queued["runId"], &json!("manual")));

        assert!(installation.model.wait_for_request("This is a run").await.contains("chat-word"), "the run has no recap");
        chat.send("say: after-word").await;
        app.act("run").await;
        installation.model.release("run");
        let run = chat.until("app.run_result").await;
        assert!(!run.text().contains("after-word") && run.last_payload()["summary"] == "Done.", "{run:?}");
        assert_has(chat.until("app.run").await.text(), "after-word");
        chat.until("thread.settled").await;

        // The chat goes on in its own conversation, and hears only the result.
        let after = installation.model.wait_for_request("say: after-word").await;
        assert!(after.contains("hold: chat") && after.contains("Apps ran meanwhile") && !after.contains("This is a run"));
        let record = app.list("runs").await.pop().unwrap();
        assert_eq!((&record["status"], &record["seq"]), (&json!("ok"), &before.last().unwrap()["seq"]));
        assert!(chat.history().await.all("notice").iter().all(|it| !text(&it["message"]).contains("recap")));

        let mut sizes = Vec::new();
        for _ in 0..7 {
            app.run(&mut chat).await;
            let latest = installation.model.requests().into_iter().rfind(|it| it.contains("This is a run"));
            sizes.push(latest.unwrap().text.len());
        }
        assert!(sizes[6].abs_diff(sizes[4]) < 50, "a run's request grows: {sizes:?}");
        let page = admin.get(&format!("{}/runs?limit=8", app.path)).await;
        assert_eq!(app.list(&format!("runs?cursor={}", text(&page["nextCursor"]))).await, [record]);
    }

    async fn three_failures_in_a_row_disable_the_app(setup) {
        let (timed, admin) = setup.start_with_clock().await;
        let mailpit = mailpit(&timed.installation).await;
        let mut chat = setup.thread(&admin).await;

        let app = App::register(&mut chat, "watch", "say: All fine.", EMAIL).await;
        let silent = app.run(&mut chat).await;
        assert_eq!(silent.all("turn.started").len(), 2, "it is reminded once");
        assert_eq!((&silent.last_payload()["status"], &silent.last_payload()["summary"]), (&json!("failed"), &json!("The agent ended without a report.")));

        App::register(&mut chat, "watch", "run: sleep 600", EMAIL).await;
        app.act("run").await;
        chat.until("app.run").await;
        chat.until("tool.call").await;
        chat.post("input.interrupt", json!({})).await.expect(202);
        assert_eq!(chat.next_of("app.run_result").await["summary"], "A person stopped it.");
        assert_eq!(app.get().await["failuresInARow"], 1);

        app.act("run").await;
        chat.until("tool.call").await;
        timed.clock.advance(15 * MINUTE);
        let late = chat.until("app.run_result").await;
        assert_eq!((&late.only("turn.completed")["status"], &late.last_payload()["status"]), (&json!("interrupted"), &json!("timeout")));

        App::register(&mut chat, "watch", FAILED, EMAIL).await;
        app.run(&mut chat).await;
        assert_eq!(app.statuses().await, ["failed", "failed", "timeout", "failed"]);
        assert_eq!(app.get().await["state"], "error");
        let mut subjects: Vec<_> = mailpit.received(4).await.iter().map(|mail| text(&mail["Subject"]).to_owned()).collect();
        subjects.sort();
        assert_eq!(subjects, [["Prices: A run of watch failed"; 3].as_slice(), &["Prices: watch was disabled"]].concat());

        // Neither an update nor a good run by hand resumes it.
        App::register(&mut chat, "watch", OK, EMAIL).await;
        assert_eq!(app.run(&mut chat).await.last_payload()["status"], "ok");
        assert_eq!(app.get().await["state"], "error");
        assert_eq!(app.act("resume").await["state"], "active");
    }

    async fn a_run_outlives_the_server_and_fails_with_its_sandbox(setup) {
        let (mut installation, admin) = setup.start().await;
        let mut chat = setup.thread(&admin).await;
        let app = App::register(&mut chat, "watch", &format!("run: until rm go; do sleep 0.1; done\n{OK}"), "").await;

        app.act("run").await;
        app.act("run").await;
        chat.until("tool.call").await;
        installation.kill();
        installation.start().await;
        put_file(&chat, "go", "").await;
        assert_eq!(chat.next_of("app.run_result").await["status"], "ok");

        chat.until("tool.call").await;
        chat.send("recall: mcp__og-thread__og_app_reg").await;
        docker(&["kill", &installation.container_of(&chat.id)]);
        assert_eq!(chat.next_of("app.run_result").await["status"], "failed");
        assert_has(chat.until("thread.settled").await.text(), "og_app_register");
    }

    async fn a_run_waits_a_while_for_background_tasks_and_then_stops_them(setup) {
        let (timed, admin) = setup.start_with_clock().await;
        let mut chat = setup.thread(&admin).await;
        let app = App::register(&mut chat, "watch", &format!("run: cat /proc/[0-9]*/comm | grep -c ^sleep\n{OK}"), "").await;
        chat.send(&format!("background: sleep 9999\n{}", tool("run", json!({ "name": "watch" })))).await;
        chat.until("turn.completed").await;
        assert_eq!(app.statuses().await, ["queued"]);

        timed.clock.advance(5 * MINUTE);
        let run = next_run(&mut chat).await;
        assert!(run.output().lines().any(|line| line == "0") && run.last_payload()["status"] == "ok", "{run:?}");
    }

    async fn waiting_for_a_usage_limit_is_no_failure_and_the_owner_hears_of_it_once(setup) {
        let (timed, admin) = setup.start_with_clock().await;
        let mailpit = mailpit(&timed.installation).await;
        let mut chat = setup.thread(&admin).await;
        let app = App::register(&mut chat, "watch", OK, "").await;
        timed.installation.model.limit(Some(3_600));
        app.act("run").await;
        chat.until_state("idle").await;
        assert_eq!(mailpit.received(1).await[0]["Subject"], "watch is waiting for a usage limit");

        // Its budget does not run meanwhile.
        timed.clock.advance(30 * MINUTE);
        assert!(app.statuses().await == ["running"] && app.get().await["failuresInARow"] == 0);

        timed.installation.model.limit(None);
        timed.clock.advance(31 * MINUTE);
        let rest = chat.until("app.run_result").await;
        assert_eq!(rest.all("turn.completed")[0]["status"], "completed");
        assert!(timed.installation.model.wait_for_request("cut short").await.contains("This is a run"));
        assert_eq!(mailpit.received(1).await.len(), 1);
    }

    async fn a_held_run_that_loses_its_conversation_still_has_its_instruction(setup) {
        let (timed, admin) = setup.start_with_clock().await;
        let mut chat = setup.thread_with(&admin, json!({ "ephemeral": true })).await;
        let app = App::register(&mut chat, "watch", "Count the herons.", "").await;
        timed.installation.model.limit(Some(3_600));
        app.act("run").await;
        chat.until("turn.completed").await;
        chat.sleep().await;

        timed.installation.model.limit(None);
        timed.clock.advance(61 * MINUTE);
        let request = timed.installation.model.wait_for_request("cut short").await;
        assert!(request.contains("Count the herons.") && !request.contains("This is a run"));
    }

    async fn a_run_waits_behind_a_turn_that_is_held(setup) {
        let (timed, admin) = setup.start_with_clock().await;
        let mailpit = mailpit(&timed.installation).await;
        let mut chat = setup.thread(&admin).await;
        let app = App::register(&mut chat, "watch", OK, "").await;
        timed.installation.model.limit(Some(3_600));
        chat.send("say: The chat's.").await;
        chat.until_state("idle").await;
        app.act("run").await;
        app.act("run").await;
        assert_eq!(app.statuses().await, ["queued", "queued"]);
        assert_eq!(mailpit.received(1).await[0]["Subject"], "watch is waiting for a usage limit");

        timed.installation.model.limit(None);
        timed.clock.advance(61 * MINUTE);
        assert_eq!(chat.until("app.run").await.only("turn.completed")["status"], "completed");
        chat.until("thread.settled").await;
        assert_eq!(app.statuses().await, ["ok", "ok"]);
        assert_eq!(mailpit.received(1).await.len(), 1);
    }

    async fn notices_of_failure_are_capped_apart_from_the_agents_mail(setup) {
        let (installation, admin) = setup.start_with("limits.mails_per_day = 1\n").await;
        let mailpit = mailpit(&installation).await;
        let mut chat = setup.thread(&admin).await;
        let instruction = tool("email", json!({ "subject": "Up", "body": "5%" })) + FAILED;
        let app = App::register(&mut chat, "watch", &instruction, EMAIL).await;
        for _ in 0..3 {
            app.run(&mut chat).await;
        }
        let mut subjects: Vec<_> = mailpit.received(3).await.iter().map(|mail| text(&mail["Subject"]).to_owned()).collect();
        subjects.sort();
        assert_eq!(subjects, ["Prices: A run of watch failed", "Prices: Up", "Prices: watch was disabled"]);
    }

    async fn nothing_of_a_runs_conversation_is_kept(setup) {
        let (installation, admin) = setup.start().await;
        let mut chat = setup.thread(&admin).await;
        let app = App::register(&mut chat, "watch", &format!("run: seq 20000\n{OK}"), "").await;
        let points = dump(&installation, &["resume_points"]).await;
        app.run(&mut chat).await;
        assert_eq!(dump(&installation, &["resume_points"]).await, points);
        let kept = chat.turn("run: find ~/.claude/projects ~/.codex/sessions -type f 2>/dev/null | wc -l").await;
        assert!(kept.output().lines().any(|line| line == "1"), "only the chat's should be left: {kept:?}");
    }

    async fn an_app_mails_its_owner_within_its_cap(setup) {
        let (installation, admin) = setup.start_with("limits.mails_per_day = { free = 1, plus = 1, pro = 2 }\n").await;
        let mailpit = mailpit(&installation).await;
        let mut chat = setup.thread(&admin).await;
        let mail = |n: u8| tool("email", json!({ "subject": format!("Up {n}\r\nBcc: other@example.com"), "body": "**5%** <script>x()</script>" }));
        let instruction = [mail(1), mail(2), mail(3), OK.into()].concat();

        assert_has(chat.turn(&mail(0)).await.output(), "only during a run");
        let app = App::register(&mut chat, "watch", &instruction, "").await;
        assert_has(app.run(&mut chat).await.output(), "Add an [email] table");
        App::register(&mut chat, "watch", &instruction, EMAIL).await;
        assert_has(app.run(&mut chat).await.output(), "gets 2 mails a day");

        let mails = mailpit.received(2).await;
        assert_eq!((mails.len(), &mails[0]["To"], &mails[0]["Bcc"]), (2, &json!([{ "Name": "", "Address": "admin@first.example" }]), &json!([])));
        assert!(text(&mails[0]["Subject"]).starts_with("Prices: Up "));
        assert_has(text(&mails[0]["HTML"]), "<strong>5%</strong> &lt;script&gt;");
    }
}
