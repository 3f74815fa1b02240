//! Asking before a tool runs.

use futures::future::join_all;

use crate::support::*;

async fn asking(setup: Setup, client: &Client, message: &str) -> (Chat, Value) {
    let mut chat = client.new_thread(json!({ "agent": setup.agent, "message": message })).await;
    let request = chat.next_of("permission_request").await;
    (chat, request)
}

async fn answer(chat: &Chat, request: &Value, mut answer: Value) -> Answer {
    answer["requestId"] = request["requestId"].clone();
    chat.post("permission_response", answer).await
}

async fn files(chat: &mut Chat) -> String {
    chat.change(json!({ "permissionMode": "skip" })).await;
    chat.turn("run: ls /workspace").await.output()
}

scenarios! {
    async fn a_tool_waits_for_its_answer_and_a_denial_gives_its_reason(setup) {
        let (installation, admin) = setup.start().await;
        let (mut chat, request) = asking(setup, &admin, "run: touch allowed\nwrite: denied.txt hello").await;
        assert_eq!(request["action"], json!({ "type": "command", "command": "touch allowed" }));
        assert_eq!(admin.list(&format!("{}/permissions", chat.path)).await, std::slice::from_ref(&request));
        assert_eq!(chat.get().await["openPermissions"], 1);
        answer(&chat, &request, json!({ "behavior": "allow" })).await.expect(202);

        let request = chat.next_of("permission_request").await;
        assert_has(text(&request["action"]["files"][0]["diff"]), "+hello");
        answer(&chat, &request, json!({ "behavior": "deny", "reason": "not that file" })).await.expect(202);
        patiently("the reason", installation.model.wait_for_request("not that file")).await;
        chat.until("thread.settled").await;

        let files = files(&mut chat).await;
        assert!(files.contains("allowed") && !files.contains("denied"), "{files}");
    }

    async fn of_racing_answers_one_wins(setup) {
        let (_installation, admin) = setup.start().await;
        let (mut chat, request) = asking(setup, &admin, "run: touch raced").await;
        let behaviors = ["allow", "deny"].into_iter().cycle().take(20);
        let answers = join_all(behaviors.map(|it| answer(&chat, &request, json!({ "behavior": it })))).await;

        let (won, lost): (Vec<_>, Vec<_>) = answers.into_iter().partition(|answer| answer.status == 202);
        assert_eq!(won.len(), 1);
        let allowed = won[0].body["payload"]["behavior"] == "allow";
        for loser in lost {
            loser.refused(409, "permission_closed", if allowed { "allowed" } else { "denied" });
        }
        chat.until("thread.settled").await.only("permission_response");
        assert_eq!(files(&mut chat).await.contains("raced"), allowed);
    }

    async fn an_unanswered_request_is_denied_at_its_timeout(setup) {
        let (timed, admin) = setup.start_with_clock().await;
        let (mut chat, request) = asking(setup, &admin, "run: touch late").await;
        timed.clock.advance(5 * MINUTE);

        let closed = chat.until("permission_response").await;
        assert_eq!(closed.last().unwrap()["actor"], json!({ "type": "platform" }));
        assert_eq!(closed.last_payload()["behavior"], "deny");
        answer(&chat, &request, json!({ "behavior": "allow" })).await.refused(409, "permission_closed", "denied");
        chat.until("thread.settled").await;
        assert!(!files(&mut chat).await.contains("late"));
    }

    async fn switching_to_skip_allows_what_is_pending(setup) {
        let (_installation, admin) = setup.start().await;
        let (mut chat, _) = asking(setup, &admin, "run: touch one\nrun: mkdir two && rm -rf two && touch three").await;
        chat.change(json!({ "permissionMode": "skip" })).await;
        let log = chat.until("thread.settled").await;
        assert_eq!(log.only("permission_response")["behavior"], "allow");
        assert_eq!(files(&mut chat).await.split_whitespace().collect::<Vec<_>>(), ["one", "three"]);
    }

    async fn a_remembered_kind_holds_in_its_scope_until_it_is_forgotten(setup) {
        let (_installation, admin) = setup.start().await;
        let (mut chat, request) = asking(setup, &admin, "run: touch a.txt\nrun: touch b.txt\nwrite: c.txt c\nwrite: d.txt d").await;
        assert_eq!(request["rule"], json!({ "type": "command", "prefix": "touch" }));
        answer(&chat, &request, json!({ "behavior": "allow", "remember": "project" })).await.expect(202);
        let request = chat.next_of("permission_request").await;
        assert_eq!(request["rule"], json!({ "type": "edits" }));
        answer(&chat, &request, json!({ "behavior": "allow", "remember": "thread" })).await.expect(202);
        assert!(chat.until("thread.settled").await.all("permission_request").is_empty());

        let (mut other, request) = asking(setup, &admin, "run: touch e.txt\nwrite: f.txt f").await;
        assert_eq!(request["action"]["type"], "edit");
        other.post("input.interrupt", json!({})).await.expect(202);
        assert_eq!(other.until("thread.settled").await.only("permission_response")["behavior"], "deny");

        let rules = admin.list(&format!("{}/rules", other.path)).await;
        assert_eq!((rules.len(), &rules[0]["scope"]), (1, &json!("project")));
        admin.delete(&format!("{}/rules/{}", other.path, text(&rules[0]["id"]))).await;
        other.send("run: touch g.txt").await;
        assert_eq!(other.next_of("permission_request").await["action"]["command"], "touch g.txt");
    }

    async fn after_a_restart_two_answers_race_the_timeout_and_the_agent_hears_one_outcome(setup) {
        let (mut timed, admin) = setup.start_with_clock().await;
        let mut chat = admin.new_thread(json!({ "agent": setup.agent })).await;
        for lead in [0, 2, 50] {
            chat.send(&format!("run: echo ran >> raced-{lead}")).await;
            let request = chat.next_of("permission_request").await;
            timed.restart_after(MINUTE).await;
            assert_eq!(admin.list(&format!("{}/permissions", chat.path)).await, std::slice::from_ref(&request));

            let expire = async {
                tokio::time::sleep(std::time::Duration::from_millis(lead)).await;
                timed.clock.advance(4 * MINUTE);
            };
            let answers = join_all(["allow", "deny"].map(|it| answer(&chat, &request, json!({ "behavior": it }))));
            let (answers, ()) = tokio::join!(answers, expire);
            let log = chat.until("thread.settled").await;
            let outcome = log.only("permission_response");
            let allowed = outcome["behavior"] == "allow";
            for answer in answers {
                match answer.status {
                    202 => assert!(log.contains(&answer.body)),
                    _ => answer.refused(409, "permission_closed", if allowed { "allowed" } else { "denied" }),
                }
            }
            assert_eq!(log.only("tool.result")["isError"], !allowed);
            let file = admin.call("GET", &format!("{}/files/content?path=raced-{lead}", chat.path), Value::Null).await;
            assert_eq!(file.body == "ran\n", allowed, "{file:?}");
        }
    }

    async fn an_open_request_survives_a_crash_of_the_server(setup) {
        let (mut installation, admin) = setup.start().await;
        let (mut chat, request) = asking(setup, &admin, "run: touch patient").await;
        installation.kill();
        installation.start().await;

        assert_eq!(admin.list(&format!("{}/permissions", chat.path)).await, std::slice::from_ref(&request));
        answer(&chat, &request, json!({ "behavior": "allow" })).await.expect(202);
        assert_eq!(chat.until("thread.settled").await.only("turn.completed")["status"], "completed");
        assert_has(files(&mut chat).await, "patient");
    }
}
