//! Forks and hand-offs.

use crate::support::*;

async fn fork(chat: &Chat, request: Value) -> Chat {
    let forked = chat.client.call("POST", &format!("{}/fork", chat.path), request).await;
    Chat::new(&chat.client, text(&forked.expect(201)["id"]))
}

/// The words that the thread's model knows, and whether it has them from a recap.
async fn memory(installation: &Installation, chat: &mut Chat) -> (String, bool) {
    let log = chat.turn("recall: word-").await;
    assert!(
        chat.history()
            .await
            .all("notice")
            .iter()
            .all(|it| !text(&it["message"]).contains("restored")),
        "{log:?}"
    );
    let words = ["heron", "otter", "wren"].into_iter().filter(|word| log.text().contains(word));
    (
        Vec::from_iter(words).join(" "),
        installation.model.requests().pop().unwrap().contains("<recap>"),
    )
}

fn other(setup: Setup) -> &'static str {
    if setup.agent == "claude" { "codex" } else { "claude" }
}

scenarios! {
    async fn the_same_agent_keeps_its_memory_and_the_other_gets_a_recap(setup) {
        let (installation, admin) = setup.start().await;
        let mut chat = setup.thread_with(&admin, json!({ "title": "Birds", "ttlSeconds": 7200 })).await;
        let first = chat.turn("Keep word-heron\nwrite: /workspace/shared.txt here").await;
        let turn = &first.only("turn.started")["turnId"];
        chat.turn("Keep word-otter").await;

        let mut whole = fork(&chat, json!({})).await;
        assert_eq!(memory(&installation, &mut whole).await, ("heron otter".into(), false));
        let (view, source) = (whole.get().await, chat.get().await);
        assert!(view["title"] == "Birds (fork)" && ["projectId", "ttlSeconds", "permissionMode"].iter().all(|it| view[it] == source[it]));
        assert_eq!(whole.history().await.only("thread.forked")["from"], chat.id);
        assert_has(whole.turn("Keep word-wren\nrun: cat shared.txt").await.output(), "here");
        assert_eq!(memory(&installation, &mut chat).await, ("heron otter".into(), false));

        // An ended thread can be forked, and a fork of a fork outlives both.
        chat.act("end").await;
        let mut early = fork(&chat, json!({ "turnId": turn })).await;
        assert_eq!(memory(&installation, &mut early).await, ("heron".into(), false));
        let mut handed = fork(&chat, json!({ "turnId": turn, "agent": other(setup) })).await;
        assert_eq!(memory(&installation, &mut handed).await, ("heron".into(), true));
        early.sleep().await;
        let (mut twice, mut far) = (fork(&early, json!({})).await, fork(&whole, json!({ "agent": other(setup) })).await);
        admin.delete(&chat.path).await;
        admin.delete(&early.path).await;
        assert_eq!(memory(&installation, &mut twice).await, ("heron".into(), false));
        assert_eq!(memory(&installation, &mut far).await, ("heron otter wren".into(), true));

        let last = whole.turn("say: Gone.").await;
        let undone = json!({ "turnId": last.only("turn.started")["turnId"] });
        admin.call("POST", &format!("{}/rewind", whole.path), undone.clone()).await.success();
        let refused = async |request| admin.call("POST", &format!("{}/fork", whole.path), request).await;
        refused(undone).await.refused(409, "conflict", "undone");
        refused(json!({ "turnId": turn })).await.refused(404, "not_found", "no such turn");
        refused(json!({ "agent": other(setup), "providerId": source["providerId"] })).await.refused(400, "invalid_input", "cannot serve");
    }

    async fn a_member_forks_a_teams_thread_as_their_own(setup) {
        let (installation, admin) = setup.start().await;
        let project = admin.post("agents/projects", json!({ "name": "Ours", "team": true })).await;
        let member = installation.user("member@first.example", "first");
        for settings in [json!({ "projectId": project["id"] }), json!({ "ephemeral": true })] {
            let mut chat = setup.thread_with(&admin, settings.clone()).await;
            chat.turn("Keep word-heron").await;
            let mut theirs = fork(&Chat::new(&member, &chat.id), json!({ "message": "say: Mine now." })).await;
            assert_eq!(theirs.until("thread.settled").await.text(), "Mine now.");
            assert_eq!(theirs.get().await["ownerId"], member.get("me").await["id"]);
            assert_eq!(memory(&installation, &mut theirs).await, ("heron".into(), settings["ephemeral"] == true));
        }
    }

    async fn work_that_a_usage_limit_stopped_goes_on_once_in_the_other_agent(setup) {
        let (timed, admin) = setup.start_with_clock().await;
        let model = &timed.installation.model;
        let mut chat = setup.thread(&admin).await;
        let take_over = json!({ "agent": other(setup), "takeOver": true });
        chat.send("hold: busy").await;
        chat.until("turn.started").await;
        admin.call("POST", &format!("{}/fork", chat.path), take_over.clone()).await.refused(409, "conflict", "Stop it first");
        assert_eq!(admin.list("agents/threads").await.len(), 1);
        model.release("busy");
        chat.until("thread.settled").await;

        model.limit(Some(3_600));
        chat.send("Finish word-heron").await;
        chat.until_state("idle").await;
        model.limit(None);
        let mut heir = fork(&chat, take_over).await;
        assert_eq!(heir.until("thread.settled").await.only("turn.completed")["status"], "completed");
        assert!(model.wait_for_request("taking this work over").await.contains("Finish word-heron"));
        assert_eq!(chat.until("thread.settled").await.only("thread.forked")["to"], heir.id);
        assert_eq!(chat.get().await["hold"], Value::Null);
    }
}
