//! Talking to a real CLI.

use crate::support::*;

scenarios! {
    async fn an_agent_works_sleeps_and_continues_with_its_memory_and_files(setup) {
        let (installation, admin) = setup.start().await;
        let message = "The code word is word-heron.\nthink: A file is needed.\nplan: [>] Write | Edit\n\
                       run: echo ran-$((6 * 7))\nwrite: notes.txt first\nedit: notes.txt first => second\nsay: Done.";
        let mut chat = setup.thread_with(&admin, json!({ "message": message })).await;

        let log = chat.until("thread.settled").await;
        assert_eq!(log.joined("thread.state", "state"), "starting\nlive");
        assert_eq!(log.only("assistant.thinking")["text"], "A file is needed.");
        assert_eq!(log.all("plan").last().unwrap()["steps"][0], json!({ "text": "Write", "status": "in_progress" }));
        assert_has(log.output(), "ran-42");
        let edit = &log.all("tool.call").last().unwrap()["action"]["files"][0];
        assert_eq!((&edit["path"], &edit["added"], &edit["removed"]), (&json!("notes.txt"), &json!(1), &json!(1)));
        assert_has(log.joined("assistant.delta", "text").replace('\n', ""), "Done.");
        let turn = log.only("turn.completed");
        assert_eq!((&turn["status"], &turn["turnId"]), (&json!("completed"), &log.only("turn.started")["turnId"]));
        assert!(turn["usage"]["outputTokens"].as_u64() > Some(0));
        let thread = chat.get().await;
        assert_eq!((&thread["busy"], &thread["unread"], &thread["usage"]), (&json!(false), &json!(true), &turn["usage"]));

        chat.sleep().await;
        assert!(!installation.sandboxes().contains(&chat.id));

        let log = chat.turn("recall: word-\nrun: cat notes.txt").await;
        assert_eq!(log.joined("thread.state", "state"), "starting\nlive");
        assert_has(log.text(), "word-heron");
        assert_has(log.output(), "second");
        assert!(log.all("notice").is_empty(), "{log:?}");
    }

    async fn a_message_reaches_the_agent_in_the_middle_of_its_turn(setup) {
        let (installation, admin) = setup.start().await;
        let mut chat = setup.thread(&admin).await;
        chat.send("say: Working.\nhold: gate\nrun: sleep 1").await;
        chat.until("assistant.delta").await;
        chat.send("say: Changed course.").await;
        assert_eq!(chat.get().await["busy"], true);
        installation.model.release("gate");

        let log = chat.until("thread.settled").await;
        assert_has(log.text(), "Changed course.");
        chat.history().await.only("turn.started");
    }

    async fn an_interrupt_ends_the_turn_and_its_commands(setup) {
        let (installation, admin) = setup.start().await;
        let mut chat = setup.thread(&admin).await;
        chat.send("run: sleep 654").await;
        chat.until("tool.call").await;
        let container = installation.container_of(&chat.id);
        let is_sleeping = || docker(&["top", &container]).iter().any(|process| process.ends_with(" sleep 654"));
        eventually("the command to start", async || is_sleeping()).await;

        chat.post("input.interrupt", json!({})).await.expect(202);
        assert_eq!(chat.until("thread.settled").await.only("turn.completed")["status"], "interrupted");
        eventually("the command to end", async || !is_sleeping()).await;
        assert_has(chat.turn("say: Still here.").await.text(), "Still here.");

        // Right behind its message, an interrupt must not miss the turn that is only starting.
        chat.send("hold: never").await;
        chat.post("input.interrupt", Value::Null).await.expect(202);
        assert_eq!(chat.until("thread.settled").await.only("turn.completed")["status"], "interrupted");
    }

    async fn model_effort_and_mode_hold_through_sleep_and_changes(setup) {
        let (installation, admin) = setup.start().await;
        let tuning_of = async |message: &str| {
            let body = installation.model.requests().into_iter().rfind(|it| it.contains(message)).unwrap().body();
            let effort = [&body["output_config"]["effort"], &body["reasoning"]["effort"]].into_iter().find_map(Value::as_str);
            (body["model"].clone(), json!(effort))
        };
        let mut chat = setup.thread_with(&admin, json!({ "effort": "low" })).await;
        chat.turn("Remember word-otter.").await;
        let (first_model, effort) = tuning_of("word-otter").await;
        assert_eq!(effort, "low");

        chat.post("input.text", json!({ "text": "say: harder", "effort": "high" })).await.expect(202);
        chat.until("thread.settled").await;
        assert_eq!(tuning_of("say: harder").await.1, "high");

        chat.sleep().await;
        let models = admin.list(&format!("agents/models?agent={}", setup.agent)).await;
        assert!(models.iter().any(|model| model["id"] == first_model && model["isDefault"] == true), "{models:?}");
        let other = models.iter().find(|it| it["id"] != first_model && it["efforts"][0].is_string()).unwrap();
        chat.change(json!({ "model": other["id"] })).await;
        assert_eq!(chat.next_of("thread.settings").await, json!({ "model": other["id"] }));

        let log = chat.turn("recall: word-\nrun: touch unasked").await;
        assert_has(log.text(), "word-otter");
        assert!(log.all("permission_request").is_empty());
        assert_eq!(tuning_of("touch unasked").await, (other["id"].clone(), json!("low")));

        // The same for a CLI that runs.
        chat.change(json!({ "model": first_model })).await;
        assert!(chat.turn("run: touch awake").await.all("permission_request").is_empty());
        assert_eq!(tuning_of("touch awake").await, (first_model, json!("low")));
    }

    async fn a_sub_agents_events_name_their_parent(setup) {
        let (_installation, admin) = setup.start().await;
        let log = setup.thread(&admin).await.turn("delegate: run: echo from-below\\nsay: Reported.").await;
        let calls = log.all("tool.call");
        let parent = calls.iter().find(|call| call["action"]["type"] == "delegate").expect("a delegation");
        let child = calls.iter().find(|call| call["action"]["type"] == "command").expect("a command");
        assert_eq!(child["parentId"], parent["callId"]);
        assert_has(log.output(), "from-below");
    }

    async fn a_huge_output_is_a_preview_and_a_download(setup) {
        let (_installation, admin) = setup.start().await;
        let mut chat = setup.thread(&admin).await;
        let log = chat.turn("Remember word-lynx.\nrun: seq 1 2600000").await;
        let result = log.only("tool.result");
        assert!(text(&result["output"]).len() <= 20_000);

        let download = Answer::to(admin.request("GET", text(&result["outputUrl"]))).await;
        assert_has(download.header("content-disposition"), "attachment");
        let output = download.expect(200);
        assert_eq!(json!(text(&output).len()), result["outputBytes"]);
        assert!(text(&output).len() > 500_000 && text(&output).trim_end().ends_with("\n2600000"));

        chat.sleep().await;
        assert_has(chat.turn("recall: word-").await.text(), "word-lynx");
    }

    async fn an_attached_image_reaches_the_model_as_an_image(setup) {
        // One black pixel.
        const GIF: &[u8] = b"GIF89a\x01\0\x01\0\x80\0\0\0\0\0\xff\xff\xff,\0\0\0\0\x01\0\x01\0\0\x02\x02D\x01\0;";
        let (installation, admin) = setup.start().await;
        let mut chat = setup.thread(&admin).await;
        let upload = admin.request("POST", &format!("{}/attachments?path=dot.gif", chat.path)).body(GIF);
        let attachments = [Answer::to(upload).await.success()["path"].take()];
        chat.post("input.text", json!({ "text": "say: Seen.", "attachments": attachments })).await.expect(202);

        assert_has(chat.until("thread.settled").await.text(), "Seen.");
        let request = installation.model.requests().pop().unwrap();
        assert!(request.contains(if setup.agent == "claude" { "\"media_type\":\"image/" } else { "data:image/" }));
    }

    async fn a_message_reaches_the_model_and_the_log_as_it_was_typed(setup) {
        let (installation, admin) = setup.start().await;
        let mut chat = setup.thread(&admin).await;
        for message in ["/clear", "<b>\"quoted\" '; --\\ \u{0} \u{1F600} \u{2028} ünï\r\nline"] {
            assert_eq!(chat.turn(message).await.only("input.text")["text"], message);
            assert!(installation.model.requests().iter().any(|request| request.contains(message.split('\0').next().unwrap())));
        }
    }
}
