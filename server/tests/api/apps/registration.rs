//! Registering, and the grant that a person gives with it.

use super::*;

const TERMS: &str = "
[[triggers]]
type = 'cron'
cron = '30 6 29 2 *'
[secrets]
keys = ['SUPPLIER_TOKEN']
[kv]
feed = 'https://feeds.example.com/a.csv'";

async fn respond(chat: &Chat, request: &Value, behavior: &str) {
    let response =
        json!({ "requestId": request["requestId"], "behavior": behavior, "reason": "As I say." });
    chat.post("permission_response", response).await.expect(202);
}

async fn register_with_card(chat: &mut Chat, manifest: String, behavior: &str) -> (Value, Log) {
    put_file(chat, "app.toml", manifest).await;
    chat.send(&register()).await;
    let card = chat.next_of("permission_request").await;
    respond(chat, &card, behavior).await;
    (card, chat.until("thread.settled").await)
}

scenarios! {
    async fn one_card_grants_the_runs_and_a_change_asks_again(setup) {
        let (mut installation, admin) = setup.start().await;
        let mut chat = setup.thread_with(&admin, json!({ "permissionMode": "ask" })).await;
        let instruction = format!("write: /workspace/made.txt yes\n{OK}");
        let first = manifest("watch", &instruction, TERMS);

        let (card, denied) = register_with_card(&mut chat, first.clone(), "deny").await;
        let terms = &card["action"]["app"];
        assert_eq!((text(&terms["instruction"]), &card["rule"]), (&*instruction, &Value::Null));
        assert_eq!((&terms["hosts"], &terms["secrets"]), (&json!(["feeds.example.com"]), &json!(["SUPPLIER_TOKEN"])));
        assert_has(text(&terms["triggers"][0]), "06:30");
        assert_has(denied.output(), "not allowed, so nothing changed. As I say.");
        assert!(admin.list(&format!("{}/apps", chat.path)).await.is_empty());

        // The card outlasts the server, and is not shown twice.
        chat.send(&register()).await;
        let card = chat.next_of("permission_request").await;
        installation.kill();
        installation.start().await;
        respond(&chat, &card, "allow").await;
        let allowed = chat.until("thread.settled").await;
        let app = App::named(&chat, "watch").await;
        assert!(allowed.all("permission_request").is_empty());
        assert_eq!(answer(&allowed)["appId"], app.id);
        assert_eq!(app.get().await["hosts"], json!(["feeds.example.com"]));

        let run = app.run(&mut chat).await;
        assert!(run.all("permission_request").is_empty() && run.last_payload()["status"] == "ok", "{run:?}");
        let described = format!("description = 'New words'\n{first}");
        assert!(try_to_register(&mut chat, &described).await.all("permission_request").is_empty());
        assert_eq!(app.get().await["description"], "New words");

        // A run cannot widen its own grant.
        let widening = manifest("watch", &format!("{}{OK}", tool("register", json!({ "path": "wider.toml" }))), TERMS);
        register_with_card(&mut chat, widening.clone(), "allow").await;
        put_file(&chat, "wider.toml", widening + "[network]\nhosts = ['*']").await;
        app.act("run").await;
        let card = chat.next_of("permission_request").await;
        assert_eq!(card["action"]["app"]["hosts"], json!(["*"]));
        respond(&chat, &card, "deny").await;
        chat.until("app.run_result").await;
        assert_eq!(app.get().await["hosts"], json!(["feeds.example.com"]));

        // Outside a run, deleting asks like any tool.
        chat.send(&tool("delete", json!({ "name": "watch" }))).await;
        let request = chat.next_of("permission_request").await;
        assert_has(text(&request["tool"]), "og_app_delete");
        respond(&chat, &request, "deny").await;
        chat.until("thread.settled").await;

        admin.delete(&format!("{}/grant", app.path)).await;
        let withdrawn = app.get().await;
        assert_eq!((&withdrawn["state"], &withdrawn["granted"]), (&json!("paused"), &json!(false)));
        assert_has(chat.turn(&tool("resume", json!({ "name": "watch" }))).await.output(), "only a person");
        assert_eq!(app.act("resume").await["granted"], true);
    }

    async fn a_refused_update_leaves_the_app_and_a_runs_values_outlast_updates(setup) {
        let (_installation, admin) = setup.start().await;
        let mut chat = setup.thread(&admin).await;
        let set = |key: &str| tool("kv_set", json!({ "name": "watch", "key": key, "value": { "n": 1 } }));
        let app = App::register(&mut chat, "watch", &(set("seen") + OK), "[kv]\nseen = 0\ncolour = 'red'").await;
        app.run(&mut chat).await;
        chat.turn(&set("colour")).await;

        let before = app.get().await;
        let wrong = manifest("watch", "Else.", "[[triggers]]\ntype = 'cron'\ncron = '* * * * *'");
        let refused = try_to_register(&mut chat, &wrong).await;
        assert_has(refused.output(), "/workspace/app.toml, line 6: `triggers[0].cron` could fire less than 15 minutes");
        assert_eq!(app.get().await, before);
        assert_has(chat.turn(&tool("register", json!({ "path": "none.toml" }))).await.output(), "does not exist");

        let updated = App::register(&mut chat, "watch", OK, "[kv]\nseen = 5\ncolour = 'blue'").await;
        assert_eq!(updated.id, app.id);
        let values = answer(&chat.turn(&tool("kv_get", json!({ "name": "watch" }))).await);
        assert_eq!(values["values"], json!({ "seen": { "n": 1 }, "colour": "blue" }));
        assert_eq!(answer(&chat.turn(&tool("get", json!({ "name": "watch" }))).await)["runs"][0]["summary"], "Done.");
        assert_eq!(answer(&chat.turn(&tool("pause", json!({ "name": "watch" }))).await)["state"], "paused");
        assert_eq!(answer(&chat.turn(&tool("list", json!({}))).await)["apps"][0]["state"], "paused");
        assert_has(chat.turn(&tool("run", json!({ "name": "other" }))).await.output(), r#"This thread has: ["watch"]"#);
        chat.turn(&tool("delete", json!({ "name": "watch" }))).await;
        admin.call("GET", &app.path, Value::Null).await.refused(404, "not_found", "no such app");

        let mut ephemeral = setup.thread_with(&admin, json!({ "ephemeral": true })).await;
        for trigger in ["type = 'upload'", "type = 'webhook'\nmode = 'ingest'"] {
            let keeping = manifest("keep", OK, &format!("[[triggers]]\nname = 'in'\n{trigger}"));
            assert_has(try_to_register(&mut ephemeral, &keeping).await.output(), "ephemeral thread");
        }
        let plain = App::register(&mut ephemeral, "plain", OK, "").await;
        assert_eq!(plain.run(&mut ephemeral).await.last_payload()["status"], "ok");
    }

    async fn a_run_reaches_only_the_hosts_that_a_person_allowed(setup) {
        let (installation, admin) = setup.start().await;
        let mut chat = setup.thread(&admin).await;
        // The scripted model is the one private address that the operator has listed.
        let fetch = format!("run: curl -s --noproxy '' {}/script/requests?contains=nothing-has-this", installation.model.url());
        let app = App::register(&mut chat, "fetch", &format!("{fetch}\n{OK}"), "").await;

        let refused = app.run(&mut chat).await;
        assert_has(refused.output(), "127.0.0.1 is not among the app's hosts");
        let decision = refused.only("decision.requested");
        assert_eq!(decision["title"], "Let the app fetch reach 127.0.0.1?");
        let answer = format!("{}/decisions/{}/answer", chat.path, text(&decision["id"]));
        admin.post(&answer, json!({ "optionIds": ["allow"] })).await;
        let allowed = app.run(&mut chat).await;
        assert!(!allowed.output().contains("not among"), "{allowed:?}");
        assert_eq!(chat.history().await.all("turn.started").len(), 3, "the answer woke the chat");

        // The chat does not have the app's hosts.
        chat.change(json!({ "unattended": true })).await;
        assert_has(chat.turn(&fetch).await.output(), "not on the allowlist");
        chat.change(json!({ "unattended": false })).await;

        let declaring = manifest("more", OK, "[network]\nhosts = ['example.com']");
        let registered = try_to_register(&mut chat, &declaring).await;
        assert_eq!(registered.only("decision.requested")["title"], "Let the app more reach example.com?");
        assert_eq!(App::named(&chat, "more").await.get().await["hosts"], json!([]));
    }
}
