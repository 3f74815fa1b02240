//! The audit log.

use crate::{
    accounts::{PASSWORD, sign_in},
    decisions::ask,
    members::path_of,
    support::*,
};

/// An entry on one line.
fn line(entry: &Value) -> String {
    let field =
        |it: &Value| format!(" {}={}", text(&it["name"]), it["value"].as_str().unwrap_or("…"));
    let mut fields = Vec::from_iter(entry["fields"].as_array().unwrap().iter().map(field));
    fields.sort();
    let [user, action, outcome, target] =
        ["userName", "action", "outcome", "targetName"].map(|it| entry[it].as_str().unwrap_or("-"));
    format!("{user} {action} {outcome} {target}{}", fields.concat())
}

/// The oldest first.
async fn lines(admin: &Client, query: &str) -> Vec<String> {
    admin.list(&format!("audit?{query}")).await.iter().rev().map(line).collect()
}

scenarios! {
    async fn it_says_who_changed_what_and_holds_no_secret(setup) {
        let (installation, admin) = setup.start_without_docker().await;
        let (member, outsider) = (installation.user("member@first.example", "first"), installation.admin("second").await);
        let project = admin.post("agents/projects", json!({ "name": "Shop", "instructions": "Private words" })).await;
        let path = format!("agents/projects/{}", text(&project["id"]));
        admin.patch(&path, json!({ "team": true, "network": { "policy": "closed", "hosts": ["example.com"] } })).await;
        admin.post(&format!("{path}/variables"), json!({ "name": "TOKEN", "value": "a-dummy-secret-1", "secret": true })).await;
        admin.delete(&format!("{path}/variables/TOKEN")).await;
        admin.call("PATCH", &path, json!({ "name": "" })).await.expect(400);
        member.call("DELETE", &path, Value::Null).await.expect(403);
        outsider.call("DELETE", &path, Value::Null).await.expect(404);
        admin.delete(&path).await;
        assert_eq!(lines(&admin, &format!("targetId={}", text(&project["id"]))).await, [
            "admin create_project done Shop instructions=… name=Shop",
            "admin change_project done Shop network.hosts=example.com network.policy=closed team=true",
            "admin set_variable done Shop name=TOKEN secret=true value=…",
            "admin delete_variable done Shop name=TOKEN",
            "member delete_project refused Shop",
            "admin delete_project done Shop",
        ]);

        let new_key = || Answer::to(member.request("POST", "api-keys").header("idempotency-key", "once").json(&json!({ "name": "Script" })));
        let key = new_key().await.expect(201);
        new_key().await.expect(201);
        member.call("PUT", "me/password", json!({ "newPassword": PASSWORD })).await.expect(204);
        sign_in(&installation.anonymous(), "member@first.example", PASSWORD).await.expect(200);
        sign_in(&installation.anonymous(), "member@first.example", "a wrong password").await.expect(401);
        eventually("the refusal", async || lines(&admin, "outcome=refused").await.len() == 2).await;
        let theirs = format!("userId={}&area=Accounts", text(&member.get("me").await["id"]));
        admin.delete(&path_of(&member).await).await;
        assert_eq!(lines(&admin, &theirs).await, [
            "member create_api_key done Script name=Script",
            "member change_password done - newPassword=…",
            "member sign_in done - with=password",
            "member sign_in refused - with=password",
        ]);
        assert_eq!(lines(&admin, "area=Members").await[1..], [
            "The operator add_user done member@first.example owner=false resetPassword=false",
            "admin remove_member done member@first.example",
        ]);

        let newest = admin.list("audit?limit=1").await.remove(0);
        assert_eq!((&newest["keyId"], &newest["address"]), (&admin.list("api-keys").await[0]["id"], &json!("127.0.0.1")));
        let stored = dump(&installation, &["audit_entries"]).await;
        for secret in [MODEL_KEY, PASSWORD, "a wrong password", "a-dummy-secret-1", "Private words", text(&key["key"])] {
            assert!(!stored.contains(secret), "{secret}");
        }
        assert!(!outsider.get("audit").await.to_string().contains("Shop"));
        assert_eq!(admin.list("audit/areas").await, ["Accounts", "Members", "Projects", "Providers"]);
    }

    async fn it_says_who_approved_and_answered_and_holds_no_message(setup) {
        let (installation, admin) = setup.start().await;
        let member = installation.user("member@first.example", "first");
        let project = admin.post("agents/projects", json!({ "name": "Shared", "team": true })).await;
        let new = json!({ "agent": setup.agent, "projectId": project["id"], "message": "run: touch private-words" });
        let mut chat = admin.new_thread(new).await;
        let request = chat.next_of("permission_request").await;
        // Unusual spellings, which the operation takes: a field twice, and fields by their order.
        let response = json!([request["requestId"], "deny", null, "private-words"]);
        let post = |body: String| Answer::to(member.request("POST", &format!("{}/events", chat.path)).body(body));
        post(r#"["permission_response"]"#.to_owned()).await.expect(400);
        post(format!(r#"{{"kind": "input.text", "kind": "permission_response", "payload": {response}}}"#)).await.expect(202);
        chat.until("thread.settled").await;
        let decision = ask(&mut chat, "Deploy now?", json!({})).await;
        member.post(&format!("{decision}/answer"), json!({ "approved": true, "comment": "private-words" })).await;
        let file = format!("{}/files/content?path=notes.txt", chat.path);
        Answer::to(member.request("PUT", &file).body("private-words")).await.expect(200);
        member.delete(&file).await;
        Answer::to(member.request("POST", &format!("{}/attachments?path=logo.png", chat.path))).await.expect(201);

        let of_thread = format!("threadId={}", chat.id);
        eventually("the thread's own entry", async || lines(&admin, &of_thread).await.len() == 6).await;
        assert_eq!(lines(&admin, &of_thread).await, [
            format!("admin create_thread done - agent={} message=… projectId={}", setup.agent, text(&project["id"])),
            format!("member deny_permission done {} reason=…", text(&request["tool"])),
            "member answer_decision done Deploy now? approved=true comment=…".to_owned(),
            "member upload_file done - path=notes.txt".to_owned(),
            "member delete_file done - path=notes.txt".to_owned(),
            "member upload_attachment done - path=logo.png".to_owned(),
        ]);
        assert!(!dump(&installation, &["audit_entries"]).await.contains("private-words"));
    }

    async fn a_server_that_stops_stores_the_entries_that_wait(setup) {
        let (mut installation, admin) = setup.start_without_docker().await;
        setup.thread(&admin).await;
        installation.terminate();
        installation.exited().await;
        assert_has(dump(&installation, &["audit_entries"]).await, "create_thread");
    }

    async fn a_client_that_hangs_up_leaves_an_entry(setup) {
        let (installation, admin) = setup.start_without_docker().await;
        let (owner, silent) = (installation.owner("first"), tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap());
        let origin = format!("http://{}", silent.local_addr().unwrap());
        let new = json!({ "kind": "oidc", "name": "Slow", "url": format!("{origin}/realm"), "clientId": "a", "clientSecret": "b" });
        let _unanswered = tokio::select! {
            answer = owner.call("POST", "installation/sign-in-providers", new) => panic!("{answer:?}"),
            connection = silent.accept() => connection,
        };
        eventually("the entry", async || !lines(&admin, "outcome=interrupted").await.is_empty()).await;
        let expected = format!("owner create_sign_in_provider interrupted - clientId=a clientSecret=… kind=oidc name=Slow url={origin}");
        assert_eq!(lines(&admin, "outcome=interrupted").await, [expected]);
    }

    async fn it_pages_by_time_and_forgets_after_400_days(setup) {
        let (timed, admin) = setup.start_with_clock().await;
        timed.clock.advance(DAY);
        let start = timed.clock.now();
        for number in 0..7 {
            admin.patch("me", json!({ "name": number.to_string() })).await;
        }
        let (mut names, mut cursor) = (String::new(), Some(String::new()));
        while let Some(more) = cursor {
            let page = admin.get(&format!("audit?since={start}&limit=3{more}")).await;
            names.extend(page["items"].as_array().unwrap().iter().map(|it| text(&it["fields"][0]["value"])));
            cursor = page["nextCursor"].as_str().map(|cursor| format!("&cursor={cursor}"));
        }
        assert_eq!((names.as_str(), lines(&admin, &format!("before={start}")).await.len()), ("6543210", 3));

        timed.clock.advance(399 * DAY);
        eventually("the oldest to go", async || {
            timed.clock.advance(MINUTE);
            lines(&admin, "").await.len() == 7
        })
        .await;
    }
}
