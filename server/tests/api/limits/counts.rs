//! One more than a limit on a number or a length is refused in words that name it, or left out.

use futures::{SinkExt, StreamExt};

use super::*;
use crate::{
    apps::{self, App, OK, manifest, put_file, try_to_register},
    decisions,
};

const INGEST: &str = "[[triggers]]\ntype = 'webhook'\nname = 'hook#'\nmode = 'ingest'\n";

scenarios! {
    async fn a_field_takes_no_more_than_its_limit(setup) {
        let (_installation, admin) = setup.start_without_docker().await;
        let (chat, provider) = (setup.thread(&admin).await, setup.provider(&admin).await);
        let project = format!("agents/projects/{}", text(&chat.get().await["projectId"]));
        let (variables, events) = (format!("{project}/variables"), format!("{}/events", chat.path));
        let long = |chars: usize| "x".repeat(chars + 1);
        let provider_with = |field: &str, value: Value| json!({ "name": "A", "kind": provider["kind"], "baseUrl": provider["baseUrl"], field: value });
        let oauth = |field: &str, value: Value| {
            provider_with("oauth", json!({ "grant": "client_credentials", "tokenUrl": provider["baseUrl"], "clientId": "a", "clientSecret": "dummy-client-secret", field: value }))
        };
        let fallback = |mappings: usize| json!({ "providerId": provider["id"], "models": vec![json!({ "from": "a", "to": "b" }); mappings] });
        let denial = json!({ "requestId": "prm_0", "behavior": "deny", "reason": long(2_000) });

        for (method, path, body, words) in [
            ("PATCH", &*chat.path, json!({ "title": long(200) }), "200 characters"),
            ("PATCH", &chat.path, json!({ "model": long(200) }), "200 characters"),
            ("PATCH", &chat.path, json!({ "idleTimeoutSeconds": 604_801 }), "604800"),
            ("PATCH", &chat.path, json!({ "permissionTimeoutSeconds": 604_801 }), "604800"),
            ("PATCH", &chat.path, json!({ "ttlSeconds": 315_360_001 }), "315360000"),
            ("POST", &events, json!({ "kind": "permission_response", "payload": denial }), "2000 characters"),
            ("PATCH", &project, json!({ "instructions": long(20_000) }), "20000 characters"),
            ("PATCH", &project, json!({ "network": { "policy": "ask", "hosts": numbered(1_001, "h#.example") } }), "1000 entries"),
            ("POST", &variables, json!({ "name": "A", "value": long(16 * 1024) }), "16 KiB"),
            ("POST", "gateway/guardrails/try", json!({ "text": long(100_000) }), "100000 characters"),
            ("POST", "gateway/providers", oauth("scopes", json!(numbered(51, "s#"))), "50 words"),
            ("POST", "gateway/providers", oauth("parameters", numbered(21, "p#").iter().map(|name| (name, "a")).collect()), "at most 20"),
            ("POST", "gateway/providers", provider_with("routing", json!({ "fallbacks": vec![fallback(0); 6] })), "5 entries"),
            ("POST", "gateway/providers", provider_with("routing", json!({ "fallbacks": [fallback(51)] })), "50 entries"),
            ("POST", "gateway/providers", provider_with("routing", json!({ "idleTimeoutSeconds": 1_801 })), "1800"),
            ("POST", "invitations", json!({ "email": "a@example.com", "expiresAt": "9000-01-01T00:00:00Z" }), "30 days"),
            ("PUT", "me/password", json!({ "newPassword": long(256) }), "8 to 256"),
            ("GET", "gateway/usage?days=367", Value::Null, "366"),
        ] {
            admin.call(method, path, body).await.refused(400, "invalid_input", words);
        }
    }

    async fn a_collection_takes_no_more_than_its_limit(setup) {
        let (installation, admin) = setup.start_without_docker().await;
        let (chat, owner) = (setup.thread(&admin).await, installation.owner("first"));
        let variables = format!("agents/projects/{}/variables", text(&chat.get().await["projectId"]));
        let github = json!({ "kind": "github", "url": installation.model.url(), "clientId": "c#", "clientSecret": "dummy-client-secret" });
        let price = json!({ "model": "m#", "inputUsd": 1, "outputUsd": 1 });
        admin.post("gateway/prices", price.clone()).await;
        seed(&installation, 998, "INSERT INTO prices SELECT id || n, org_id, provider_id, price FROM prices, numbers").await;
        admin.post("gateway/budgets", json!({ "maxUsd": 1 })).await;
        let budgets = "INSERT INTO budgets SELECT id || n, org_id, NULL, NULL, subject || n, period, 1, 1 FROM budgets, numbers";
        seed(&installation, 999, budgets).await;

        for (client, path, room, body, status, words) in [
            (&admin, "api-keys", 199, json!({ "name": "Key #" }), 413, "200 API keys"),
            (&admin, "invitations", 500, json!({ "email": "p#@example.com", "mail": false }), 413, "500 invitations"),
            (&owner, "installation/sign-in-providers", 10, github, 413, "10 sign-in providers"),
            (&admin, &variables, 100, json!({ "name": "V#", "value": "a" }), 413, "100 variables"),
            (&admin, &format!("{}/events", chat.path), 100, json!({ "kind": "input.text", "payload": { "text": "#" } }), 429, "100 messages"),
            (&admin, "gateway/prices", 1, price, 409, "1000 prices"),
            (&admin, "gateway/budgets", 0, json!({ "maxUsd": 1, "period": "day" }), 409, "1000 budgets"),
        ] {
            assert_has(overfill(client, path, room, body).await.expect(status).to_string(), words);
        }

        let mut socket = admin.socket("/api/v1/stream", &[]).await.unwrap();
        let mut last = String::new();
        for _ in 0..65 {
            last = setup.thread(&admin).await.id;
            socket.send(json!({ "type": "subscribe", "threadId": last }).to_string().into()).await.unwrap();
        }
        let refusal = loop {
            let message = patiently("the refusal", socket.next()).await.unwrap().unwrap();
            let message: Value = serde_json::from_slice(&message.into_data()).unwrap();
            if message["type"] == "error" {
                break message;
            }
        };
        assert_eq!(refusal["threadId"], last);
        assert_has(text(&refusal["error"]["message"]), "64 threads");
    }

    async fn an_app_takes_and_keeps_no_more_than_its_limits(setup) {
        let limits = "limits = { run_hooks_per_hour = 0, ingest_hooks_per_minute = 2, waiting_mib = 1, payload_kib = 2048 }";
        let (installation, admin) = setup.start_with(limits).await;
        let mut chat = setup.thread(&admin).await;
        let hooks = async |app: &App, trigger: &str, room: usize, payload: Value| {
            let sender = Client::new(&installation.address, Some(&app.token(trigger).await));
            overfill(&sender, &format!("hooks/apps/{}", app.id), room, payload).await
        };
        let triggers = numbered(1, INGEST).concat() + "dir = 'free'\n[[triggers]]\ntype = 'webhook'\nname = 'run'";
        let app = App::register(&mut chat, "first", OK, &triggers).await;
        hooks(&app, "run", 0, json!({})).await.refused(429, "rate_limited", "0 runs an hour");
        hooks(&app, "hook0", 2, json!({})).await.refused(429, "rate_limited", "2 ingests a minute");
        overfill(&admin, &format!("{}/tokens", app.path), 98, json!({ "trigger": "run" })).await.refused(409, "conflict", "100 tokens");

        let records = format!(
            "INSERT INTO app_runs (id, app_id, thread_id, number, trigger_type, status, due_at)
             SELECT 'run_old' || n || 'x', '{}', '{}', n, 'manual', 'ok', 0 FROM numbers",
            app.id, chat.id
        );
        seed(&installation, 10_000, &records).await;
        app.run(&mut chat).await;
        let kept = dump(&installation, &["app_runs"]).await;
        assert!(!kept.contains("run_old1x") && kept.contains("run_old2x"));

        put_file(&chat, "ingest", "A file where the folder should be.").await;
        let blocked = App::register(&mut chat, "blocked", OK, &numbered(1, INGEST).concat()).await;
        hooks(&blocked, "hook0", 1, json!("x".repeat(1 << 20))).await.refused(429, "ingest_backlog", "1 MiB");
    }

    async fn an_agent_gets_no_more_than_its_limits(setup) {
        let (_installation, admin) = setup.start().await;
        let mut chat = setup.thread(&admin).await;
        for (written, words) in [
            (manifest(&"x".repeat(65), OK, ""), "up to 64 letters"),
            (manifest("a", &"x".repeat(20_001), ""), "20000 characters"),
            (manifest("a", OK, &numbered(21, INGEST).concat()), "Keep to 20"),
            (manifest("a", OK, &numbered(6, "[[triggers]]\ntype = 'cron'\ncron = '0 # * * *'\n").concat()), "the 5 allowed"),
            (manifest("a", OK, &format!("assets.files = {:?}", numbered(51, "f#"))), "Keep to 50"),
            (manifest("a", OK, &format!("secrets.keys = {:?}", numbered(51, "K#"))), "Keep to 50"),
            (manifest("a", OK, &format!("network.hosts = {:?}", numbered(201, "h#.example"))), "200 entries"),
        ] {
            assert_has(try_to_register(&mut chat, &written).await.output(), words);
        }

        for name in numbered(21, "app#") {
            put_file(&chat, &name, manifest(&name, OK, "")).await;
        }
        // In several turns, of which none is long on a slow machine.
        for some in numbered(100, &decisions::request("Number #?", json!({}))).chunks(20) {
            chat.turn(&some.concat()).await;
        }
        assert_eq!(chat.get().await["openDecisions"], 100);
        let choices = Value::from_iter(numbered(51, "c#").iter().map(|id| json!({ "id": id, "label": id })));
        let hosts = json!({ "hosts": numbered(21, "h#.example"), "reason": "To read." });
        for (script, words) in [
            (numbered(21, &apps::tool("register", json!({ "path": "app#" }))).concat(), "at most 20 apps"),
            (decisions::tool("og_network_request", hosts), "20 entries"),
            (decisions::request(&"x".repeat(201), json!({})), "200 characters"),
            (decisions::request("A", json!({ "body": "x".repeat(50_001) })), "50000 characters"),
            (decisions::request("A", json!({ "type": "single", "options": choices })), "50 entries"),
            (decisions::request("One more?", json!({})), "100 decisions"),
        ] {
            let log = chat.turn(&script).await;
            let refused = Vec::from_iter(log.all("tool.result").into_iter().filter(|it| it["isError"] == true));
            assert_eq!(refused.len(), 1, "{refused:?}");
            assert_has(text(&refused[0]["output"]), words);
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_sandboxs_long_lists_are_cut() {
    const REPOSITORIES: &str = "for n in $(seq 101); do git init -q r$n; done; cd r1 && \
        git -c user.name=A -c user.email=a@example.com commit -q --allow-empty -m A && \
        seq -f 'create refs/heads/b%g HEAD' 1001 | git update-ref --stdin";
    const PORTS: &str = "node -e 'let n = 0; for (let port = 3000; port <= 3100; port++) \
        net.createServer().listen(port, () => ++n > 100 && console.log(n, `ports`))'\r";
    let setup = Setup { agent: "claude", database: Database::Sqlite };
    let (installation, admin) = setup.start().await;
    let chat = setup.thread(&admin).await;
    let mut terminal = Terminal::open(&chat).await;
    terminal.run(REPOSITORIES).await;
    terminal.run("for n in 256 257; do mkdir -p /workspace/d$n/$(seq -s / 2 $n); done").await;
    terminal.press(PORTS).await;
    terminal.until(" ports\r").await;
    for (list, most) in [("git/repositories", 100), ("git/branches?repo=r1", 1_000), ("ports", 100)]
    {
        assert_eq!(admin.list(&format!("{}/{list}", chat.path)).await.len(), most, "{list}");
    }

    let deep = |folders: usize| format!("{}/files/content?path=d{folders}", chat.path);
    admin.delete(&deep(256)).await;
    assert_has(admin.call("DELETE", &deep(257), Value::Null).await.body.to_string(), "256");

    for _ in 0..201 {
        Preview::ticket(&chat, 3000).await;
    }
    let kept = dump(&installation, &["preview_grants"]).await;
    assert_eq!(kept.matches(&chat.id).count(), 200);
}

/// Posts as many as there is room for, each with its number in place of `#`, and then one more.
async fn overfill(client: &Client, path: &str, room: usize, body: Value) -> Answer {
    let bodies = numbered(room + 1, &body.to_string());
    let post = |body: &String| Answer::to(client.request("POST", path).body(body.clone()));
    for body in &bodies[..room] {
        post(body).await.success();
    }
    post(&bodies[room]).await
}
