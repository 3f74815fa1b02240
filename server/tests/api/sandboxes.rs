//! Spares, capacity, and what a sandbox can reach.

use crate::support::*;

scenarios! {
    async fn a_new_thread_takes_over_the_sandbox_that_was_warmed_for_it(setup) {
        let (installation, admin) = setup.start().await;
        let other_agent = if setup.agent == "claude" { "codex" } else { "claude" };
        for agent in [other_agent, setup.agent] {
            admin.call("POST", "agents/warm", json!({ "agent": agent })).await.expect(204);
            eventually("the spare", async || !installation.sandboxes().is_empty()).await;
        }
        let spares = installation.sandboxes();
        assert!(admin.list("agents/threads").await.is_empty());
        admin.call("GET", &format!("agents/threads/{}", spares[0]), Value::Null).await.expect(404);

        let mut chat = setup.thread_with(&admin, json!({ "message": "say: Warm." })).await;
        assert_eq!(spares, [chat.id.clone()]);
        let log = chat.until("thread.settled").await;
        assert_eq!(log.joined("thread.state", "state"), "starting\nlive");
        assert_has(log.text(), "Warm.");

        // The next thread finds a spare without asking, and a spare elsewhere makes way.
        eventually("the next spare", async || installation.sandboxes().len() == 2).await;
        let before = installation.sandboxes();
        let project = admin.post("agents/projects", json!({ "name": "Elsewhere" })).await;
        let elsewhere = setup.thread_with(&admin, json!({ "projectId": project["id"] })).await;
        assert!(!before.contains(&elsewhere.id));
        let spare = before.iter().find(|id| **id != chat.id).unwrap();
        eventually("the spare's home to go", async || !installation.volumes().iter().any(|it| it.contains(spare))).await;
    }

    async fn a_full_region_puts_the_idle_to_sleep_and_queues_behind_the_busy(setup) {
        let (installation, admin) = setup.start_with("sandbox.capacity = 1\n").await;
        let mut idle = setup.thread(&admin).await;
        idle.turn("say: Done.").await;

        let mut busy = setup.thread_with(&admin, json!({ "message": "say: Busy.\nhold: gate" })).await;
        assert_has(text(&idle.until_state("idle").await.last_payload()["reason"]), "room");
        busy.until("assistant.delta").await;

        let mut cancelled = setup.thread_with(&admin, json!({ "message": "say: Never." })).await;
        let mut queued = setup.thread_with(&admin, json!({ "message": "say: My turn." })).await;
        queued.until_event("the queue", |event| event["payload"]["reason"].is_string()).await;
        assert_eq!(installation.sandboxes(), [busy.id.clone()]);
        cancelled.post("input.interrupt", json!({})).await.expect(202);
        let undelivered = cancelled.next_of("input.undelivered").await;
        assert_eq!((&undelivered["text"], &undelivered["status"]), (&json!("say: Never."), &json!("cancelled")));

        installation.model.release("gate");
        assert_eq!(busy.next_of("turn.completed").await["status"], "completed");
        assert_has(queued.until("thread.settled").await.text(), "My turn.");
    }

    async fn threads_share_their_projects_workspace_and_nothing_else(setup) {
        let (_installation, admin) = setup.start().await;
        setup.thread(&admin).await.turn("run: touch /workspace/shared ~/private").await;
        let look = "run: ls /workspace ~; echo listed";

        let seen = setup.thread(&admin).await.turn(look).await.output();
        assert!(seen.contains("shared") && !seen.contains("private"), "{seen}");
        let project = admin.post("agents/projects", json!({ "name": "Other" })).await;
        let seen = setup.thread_with(&admin, json!({ "projectId": project["id"] })).await.turn(look).await.output();
        assert!(seen.contains("listed") && !seen.contains("shared"), "{seen}");
    }

    async fn running_out_of_memory_is_named_as_the_cause(setup) {
        let (installation, admin) = setup.start_with("sandbox.memory_mib = 400\n").await;
        let mut chat = setup.thread(&admin).await;
        chat.send("say: Waiting.\nhold: never").await;
        chat.until("assistant.delta").await;
        // Makes the CLI the kernel's first choice, and then fills the sandbox's memory.
        let script = format!("echo 1000 > /proc/$(pgrep -xo {})/oom_score_adj; tail /dev/zero", setup.agent);
        docker(&["exec", "--detach", &installation.container_of(&chat.id), "sh", "-c", &script]);

        assert_has(text(&chat.next_of("turn.completed").await["error"]), "memory");
        assert_has(chat.turn("say: Back.").await.text(), "Back.");
    }
}
