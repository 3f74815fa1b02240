//! Questions that wait while the sandbox sleeps.

use futures::future::join_all;

use crate::support::*;

pub fn tool(name: &str, arguments: Value) -> String {
    format!("tool: mcp__og-thread__{name} {arguments}\n")
}

/// The directive for a request; `more` adds to, or replaces, a plain approval's fields.
pub fn request(title: &str, more: Value) -> String {
    let mut arguments =
        json!({ "type": "approval", "title": title, "default": "Leave it as it is" });
    arguments.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    tool("og_decision_request", arguments)
}

/// Has the agent ask, and gives the decision's path.
pub async fn ask(chat: &mut Chat, title: &str, more: Value) -> String {
    let log = chat.turn(&request(title, more)).await;
    path_of(log.only("decision.requested"))
}

fn path_of(decision: &Value) -> String {
    format!("agents/threads/{}/decisions/{}", text(&decision["threadId"]), text(&decision["id"]))
}

/// How often the latest model request holds these words.
fn told(installation: &Installation, words: &str) -> usize {
    installation.model.requests().pop().unwrap().text.matches(words).count()
}

scenarios! {
    async fn an_answer_wakes_the_thread_after_a_restart_and_arrives_once(setup) {
        let (mut installation, admin) = setup.start().await;
        let mut chat = admin.new_thread(json!({ "agent": setup.agent })).await;
        let options = json!([{ "id": "pg", "label": "PostgreSQL", "recommended": true }, { "id": "lite", "label": "SQLite" }]);
        let log = chat.turn(&request("Which database?", json!({ "type": "single", "body": "Both fit.", "options": options }))).await;

        let offered = &installation.model.requests()[0];
        assert!(["og_decision_request", "og_decision_status", "og_decision_cancel", "og_thread_title", "walk away"].iter().all(|it| offered.contains(it)));
        assert!(offered.contains("irreversible or costly, when a plan"), "the tool's description is not shown");
        assert!(log.all("permission_request").is_empty());
        let decision = log.only("decision.requested");
        assert_has(log.output(), text(&decision["id"]));
        assert_eq!((&decision["body"], &log.only("thread.settled")["openDecisions"]), (&json!(["Both fit."]), &json!(1)));

        chat.sleep().await;
        installation.kill();
        installation.start().await;
        assert_eq!(admin.list("agents/decisions?status=open").await, std::slice::from_ref(decision));
        assert_eq!(admin.get("agents/badges").await["openDecisions"], 1);
        let answer = json!({ "optionIds": ["lite"], "comment": "small-is-fine" });
        let answered = admin.post(&format!("{}/answer", path_of(decision)), answer).await;
        assert_eq!((&answered["status"], &answered["closedBy"]["type"]), (&json!("answered"), &json!("user")));

        let log = chat.until("thread.settled").await;
        assert_eq!(log.only("decision.closed"), &answered);
        assert_eq!((told(&installation, "small-is-fine"), told(&installation, "They chose: SQLite")), (1, 1));
        chat.sleep().await;
        chat.turn("say: Again.").await;
        assert_eq!(told(&installation, "small-is-fine"), 1);
        assert_eq!(admin.get("agents/badges").await["openDecisions"], 0);
    }

    async fn expiry_wakes_the_thread_after_a_restart_with_its_default(setup) {
        let (mut timed, admin) = setup.start_with_clock().await;
        let mut chat = setup.thread_with(&admin, json!({ "ttlSeconds": 3_600 })).await;
        let path = ask(&mut chat, "Drop the table?", json!({ "ttl_minutes": 120 })).await;
        admin.call("POST", &format!("{path}/extend"), json!({ "minutes": 0 })).await.refused(400, "invalid_input", "minutes");
        admin.post(&format!("{path}/extend"), json!({ "minutes": 60 })).await;

        // Past the thread's own time to live and the first deadline, neither of which holds now.
        timed.clock.advance(170 * MINUTE);
        chat.until_state("idle").await;
        assert_eq!(admin.get(&path).await["status"], "open");
        timed.restart_after(10 * MINUTE).await;

        let log = chat.until("thread.settled").await;
        let closed = log.only("decision.closed");
        assert_eq!((&closed["status"], &closed["answer"], &closed["closedBy"]["type"]), (&json!("expired"), &Value::Null, &json!("platform")));
        assert_eq!(told(&timed.installation, "Proceed with your default: Leave it as it is"), 1);
        assert!(log.all("input.text").is_empty());
    }

    async fn of_twenty_answers_and_the_expiry_one_wins(setup) {
        let (timed, admin) = setup.start_with_clock().await;
        let mut chat = setup.thread(&admin).await;
        for expire_before in [0, 10, 20] {
            let title = format!("Race {expire_before}?");
            let path = ask(&mut chat, &title, json!({ "type": "text", "ttl_minutes": 1 })).await;
            let answers = join_all((0..=20).map(async |racer| {
                if racer == expire_before {
                    tokio::time::sleep(std::time::Duration::from_millis(racer)).await;
                    timed.clock.advance(MINUTE);
                    return None;
                }
                Some(admin.call("POST", &format!("{path}/answer"), json!({ "text": format!("racer {racer}") })).await)
            }))
            .await;

            let log = chat.until("thread.settled").await;
            let outcome = log.only("decision.closed");
            let (won, lost): (Vec<_>, Vec<_>) = answers.into_iter().flatten().partition(|answer| answer.status == 200);
            assert_eq!(won.len(), usize::from(outcome["status"] == "answered"));
            for loser in lost {
                assert_eq!(loser.body["error"]["decision"]["answer"], outcome["answer"]);
                loser.refused(409, "decision_closed", "already closed");
            }
            assert_eq!(told(&timed.installation, &format!("{title}”,")), 1);
        }
    }

    async fn each_type_takes_only_an_answer_that_fits(setup) {
        let (installation, admin) = setup.start().await;
        let mut chat = setup.thread(&admin).await;
        let options = json!([{ "id": "a", "label": "Apples" }, { "id": "b", "label": "Beans" }]);
        let fields = json!([
            { "id": "name", "label": "Name", "kind": "text", "required": true },
            { "id": "count", "label": "Count", "kind": "number" },
            { "id": "fresh", "label": "Fresh", "kind": "boolean" },
            { "id": "size", "label": "Size", "kind": "select", "options": ["S", "L"] },
        ]);
        for (question, misfits, fitting, heard) in [
            (json!({}), vec![(json!({}), "approved"), (json!({ "approved": "yes" }), "approved"), (json!({ "approved": true, "text": "x" }), "text")],
                json!({ "approved": false }), "Not approved."),
            (json!({ "type": "single", "options": options }), vec![(json!({ "optionIds": ["a", "b"] }), "optionIds"), (json!({ "optionIds": ["c"] }), "optionIds")],
                json!({ "optionIds": ["b"] }), "They chose: Beans (b)"),
            (json!({ "type": "multi", "options": options }), vec![(json!({ "optionIds": ["a", "a"] }), "optionIds")],
                json!({ "optionIds": ["a", "b"] }), "Apples (a); Beans (b)"),
            (json!({ "type": "text" }), vec![(json!({ "text": " " }), "text")], json!({ "text": "in-my-words" }), "in-my-words"),
            (json!({ "type": "form", "fields": fields }), vec![
                (json!({ "values": { "count": 1 } }), "values.name"),
                (json!({ "values": { "name": "n", "count": "1" } }), "values.count"),
                (json!({ "values": { "name": "n", "fresh": 1 } }), "values.fresh"),
                (json!({ "values": { "name": "n", "size": "XL" } }), "values.size"),
                (json!({ "values": { "name": "n", "colour": "red" } }), "values.colour"),
            ], json!({ "values": { "name": "n", "count": 2.5, "fresh": false, "size": "L" } }), "Count (count): 2.5"),
        ] {
            let path = ask(&mut chat, "A question?", question).await;
            for (misfit, field) in misfits {
                let refusal = admin.call("POST", &format!("{path}/answer"), misfit).await;
                assert_eq!(refusal.body["error"]["field"], field);
                refusal.refused(400, "invalid_input", field);
            }
            assert_eq!(admin.get(&path).await["status"], "open");
            admin.post(&format!("{path}/answer"), fitting).await;
            chat.until("thread.settled").await;
            assert_eq!(told(&installation, heard), 1, "{heard}");
        }
    }

    async fn an_answer_joins_a_running_turn_and_survives_an_immediate_sleep(setup) {
        let (installation, admin) = setup.start().await;
        let mut chat = setup.thread(&admin).await;
        chat.send(&format!("{}say: Meanwhile.\nhold: gate\nrun: sleep 1", request("First?", json!({})))).await;
        let path = path_of(&chat.next_of("decision.requested").await);
        chat.until("assistant.delta").await;
        admin.post(&format!("{path}/answer"), json!({ "approved": true, "comment": "mid-turn-word" })).await;
        installation.model.release("gate");
        assert!(chat.until("thread.settled").await.all("turn.started").is_empty());
        assert_eq!(told(&installation, "mid-turn-word"), 1);

        let path = ask(&mut chat, "Second?", json!({})).await;
        chat.sleep().await;
        admin.post(&format!("{path}/answer"), json!({ "approved": true, "comment": "sleepy-word" })).await;
        chat.act("sleep").await;
        chat.until("thread.settled").await;
        assert_eq!(told(&installation, "sleepy-word"), 1);
    }

    async fn an_agent_corrects_looks_up_and_cancels_its_request(setup) {
        let (installation, admin) = setup.start().await;
        let mut chat = setup.thread(&admin).await;
        let log = chat.turn(&request("Which?", json!({ "type": "single" }))).await;
        assert_eq!(log.only("tool.result")["isError"], true);
        assert_eq!(told(&installation, "`options` needs at least one entry"), 1);
        assert!(log.all("decision.requested").is_empty());

        let path = ask(&mut chat, "Still needed?", json!({})).await;
        let id = json!({ "id": path.rsplit('/').next() });
        let mut other = setup.thread(&admin).await;
        assert_has(other.turn(&tool("og_decision_cancel", id.clone())).await.output(), "no such decision");
        let log = chat.turn(&(tool("og_decision_status", id.clone()) + &tool("og_decision_cancel", id))).await;
        assert_has(log.output(), "still open");
        assert_eq!(log.only("decision.closed")["status"], "cancelled");
        log.only("turn.started");
        admin.call("POST", &format!("{path}/answer"), json!({ "approved": true })).await.refused(409, "decision_closed", "cancelled");

        admin.post(&format!("{}/cancel", ask(&mut chat, "Dismissed?", json!({})).await), Value::Null).await;
        chat.until("thread.settled").await;
        assert_eq!(told(&installation, "was dismissed"), 1);
        let path = ask(&mut chat, "Ended?", json!({})).await;
        chat.act("end").await;
        assert_eq!(admin.get(&path).await["status"], "cancelled");
    }

    async fn an_unattended_thread_takes_its_default_at_once(setup) {
        let (_installation, admin) = setup.start().await;
        let log = setup.thread_with(&admin, json!({ "unattended": true })).await.turn(&request("Go on?", json!({}))).await;
        assert_eq!(log.only("decision.closed")["status"], "expired");
        assert_has(log.output(), "Proceed with your default");
        log.only("turn.started");
    }

    async fn the_list_is_by_urgency_and_by_who_may_answer(setup) {
        let (installation, admin) = setup.start().await;
        let member = installation.user("member@first.example", "first");
        let team = admin.post("agents/projects", json!({ "name": "Team", "team": true })).await;
        let mut personal = setup.thread(&admin).await;
        let mut shared = setup.thread_with(&admin, json!({ "projectId": team["id"] })).await;
        let private = ask(&mut personal, "normal, later", json!({ "ttl_minutes": 600 })).await;
        ask(&mut personal, "low", json!({ "priority": "low", "ttl_minutes": 5 })).await;
        let teams = ask(&mut shared, "normal, sooner", json!({ "ttl_minutes": 60 })).await;
        ask(&mut shared, "high", json!({ "priority": "high", "ttl_minutes": 10_080 })).await;
        let titles = |page: &Value| Vec::from_iter(page["items"].as_array().unwrap().iter().map(|it| text(&it["title"]).to_owned()));

        let first = admin.get("agents/decisions?status=open&limit=3").await;
        assert_eq!(titles(&first), ["high", "normal, sooner", "normal, later"]);
        assert_eq!(titles(&admin.get(&format!("agents/decisions?cursor={}", text(&first["nextCursor"]))).await), ["low"]);
        assert!(member.list("agents/decisions").await.is_empty());
        assert_eq!(titles(&member.get("agents/decisions?scope=answerable").await), ["high", "normal, sooner"]);
        assert!(installation.admin("second").await.list("agents/decisions?scope=answerable").await.is_empty());

        member.call("POST", &format!("{private}/answer"), json!({ "approved": true })).await.refused(403, "forbidden", "owner");
        assert_eq!(member.post(&format!("{teams}/answer"), json!({ "approved": true })).await["closedBy"]["name"], "member");
        assert_eq!(titles(&admin.get(&format!("{}/decisions?status=answered", shared.path)).await), ["normal, sooner"]);

        shared.until("thread.settled").await;
        shared.change(json!({ "permissionMode": "ask" })).await;
        shared.send("run: touch asked").await;
        let request = shared.next_of("permission_request").await;
        assert_eq!(member.list("agents/permissions?scope=answerable").await[0]["requestId"], request["requestId"]);
        assert!(member.list("agents/permissions").await.is_empty());
        admin.delete(&personal.path).await;
        let badges = admin.get("agents/badges").await;
        assert_eq!((&badges["openDecisions"], &badges["openPermissions"]), (&json!(1), &json!(1)));
    }

    async fn the_clis_own_questions_become_decisions(setup) {
        let (installation, admin) = setup.start().await;
        let mut chat = setup.thread(&admin).await;
        if setup.agent == "codex" {
            // Its newer models have only the tool that does not wait.
            chat.change(json!({ "model": "gpt-5.5" })).await;
        }
        let options = json!([{ "label": "Tabs (Recommended)", "description": "As now" }, { "label": "Spaces", "description": "Four" }]);
        let (question, header) = ("Tabs or spaces?", "Indent");
        let directive = match setup.agent {
            "claude" => format!("tool: AskUserQuestion {}", json!({ "questions": [{ "question": question, "header": header, "options": options, "multiSelect": false }] })),
            _ => format!("tool: request_user_input {}", json!({ "questions": [{ "id": "indent", "question": question, "header": header, "options": options }] })),
        };
        let log = chat.turn(&directive).await;
        let decision = log.only("decision.requested");
        assert_eq!((&decision["type"], &decision["title"]), (&json!("single"), &json!(question)));
        assert_eq!(decision["options"][0], json!({ "id": "Tabs", "label": "Tabs", "description": "As now", "recommended": true }));
        assert_eq!(told(&installation, text(&decision["id"])), 1);
        admin.post(&format!("{}/answer", path_of(decision)), json!({ "optionIds": ["Spaces"] })).await;
        chat.until("thread.settled").await;
        assert_eq!(told(&installation, "They chose: Spaces"), 1);

        // Each CLI has one more way to ask.
        if setup.agent == "claude" {
            chat.turn("tool: EnterPlanMode {}").await;
            let told = installation.model.requests().pop().unwrap().text;
            let plan_file = told.split([' ', '`']).find(|word| word.contains("/.claude/plans/")).unwrap().split(".md").next().unwrap();
            let log = chat.turn(&format!("write: {plan_file}.md # Tidy up\\n\\n1. Sort\ntool: ExitPlanMode {{}}")).await;
            let decision = log.only("decision.requested");
            assert_eq!((&decision["type"], &decision["title"]), (&json!("approval"), &json!("Approve the plan: Tidy up")));
            assert_has(text(&decision["body"][0]), "1. Sort");
        } else {
            chat = setup.thread(&admin).await;
            let log = chat.turn(r#"tool: request_user_input_async {"questions": [{"title": "Which name?"}]}"#).await;
            let decision = log.only("decision.requested");
            assert_eq!((&decision["type"], &decision["title"]), (&json!("text"), &json!("Which name?")));
        }
        assert_has(chat.turn("write: after.txt written\nrun: cat after.txt").await.output(), "written");
    }

    async fn an_agent_names_its_thread_until_a_person_does(setup) {
        let (_installation, admin) = setup.start().await;
        let mut chat = admin.new_thread(json!({ "agent": setup.agent })).await;
        let name = |title: &str| tool("og_thread_title", json!({ "title": title }));
        assert_eq!(chat.turn(&name("By the agent")).await.only("thread.title")["title"], "By the agent");
        assert_eq!(chat.get().await["title"], "By the agent");

        chat.post("thread.title", json!({ "title": "By a person" })).await.expect(202);
        assert!(chat.turn(&name("By the agent again")).await.all("thread.title").is_empty());
        assert_eq!(chat.get().await["title"], "By a person");
    }
}
