//! Making, listing and changing threads.

use crate::support::*;

scenarios! {
    async fn a_thread_has_defaults_and_takes_its_title_from_a_person_or_its_message(setup) {
        let (_installation, admin) = setup.start_without_docker().await;
        let provider = setup.provider(&admin).await;
        let chat = admin.new_thread(json!({ "providerId": provider["id"] })).await;
        let thread = chat.get().await;
        for (field, value) in [
            ("agent", json!(setup.agent)),
            ("title", json!("New thread")),
            ("permissionMode", json!("ask")),
            ("projectId", admin.list("agents/projects").await[0]["id"].clone()),
            ("idleTimeoutSeconds", json!(900)),
            ("permissionTimeoutSeconds", json!(300)),
            ("ttlSeconds", json!(90 * 24 * 60 * 60)),
        ] {
            assert_eq!(thread[field], value, "{field}");
        }

        chat.send("\n  Mend the build\nIt is red.").await;
        assert_eq!(chat.get().await["title"], "Mend the build");
        assert_eq!(chat.change(json!({ "title": " Red build ", "model": "typed-model" })).await["title"], "Red build");
        assert_eq!(chat.change(json!({ "ttlSeconds": 60 })).await["model"], "typed-model");
        assert_eq!(chat.change(json!({ "model": null })).await["model"], Value::Null);
        let log = chat.history().await;
        assert_eq!(log.only("thread.title")["title"], "Red build");
        assert_eq!(log.all("thread.settings").pop(), Some(&json!({ "model": null })));
    }

    async fn lists_are_paged_filtered_and_searched(setup) {
        let (installation, admin) = setup.start_without_docker().await;
        let member = installation.user("member@first.example", "first");
        let project = admin.post("agents/projects", json!({ "name": "Site" })).await;
        let oldest = setup.thread_with(&admin, json!({ "title": "100% Über done", "projectId": project["id"] })).await;
        setup.thread_with(&admin, json!({ "title": "100 more" })).await;
        setup.thread_with(&member, json!({ "title": "Done by a member" })).await;
        let titles = async |query: &str| {
            let threads = admin.list(&format!("agents/threads?{query}")).await;
            Vec::from_iter(threads.iter().map(|thread| text(&thread["title"]).to_owned()))
        };

        assert_eq!(titles("mine=true").await, ["100 more", "100% Über done"]);
        assert_eq!(titles("q=DONE").await, ["Done by a member", "100% Über done"]);
        for query in ["q=100%25", "q=done+%C3%BCber", &format!("projectId={}", text(&project["id"]))] {
            assert_eq!(titles(query).await, ["100% Über done"], "{query}");
        }

        oldest.send("Now the newest.").await;
        let first = admin.get("agents/threads?limit=2").await;
        assert_eq!(first["items"][0]["id"], oldest.id);
        let rest = admin.get(&format!("agents/threads?limit=2&cursor={}", text(&first["nextCursor"]))).await;
        assert_eq!((&rest["items"][0]["title"], &rest["nextCursor"]), (&json!("100 more"), &Value::Null));
    }

    async fn creating_twice_with_one_key_makes_one_thread(setup) {
        let (_installation, admin) = setup.start_without_docker().await;
        let create = || Answer::to(admin.request("POST", "agents/threads").header("idempotency-key", "k").json(&json!({})));
        let (first, second) = tokio::join!(create(), create());
        assert_eq!(first.expect(201), second.expect(201));
        assert_eq!(admin.list("agents/threads").await.len(), 1);
    }
}
