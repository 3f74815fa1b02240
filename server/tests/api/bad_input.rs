//! Bad input gets a 4xx that names its cause, and changes nothing.

use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use crate::{
    authorization::{Operation, operations},
    support::*,
};

scenarios! {
    async fn a_connection_serves_on_after_a_refusal_that_came_before_the_body(setup) {
        let (installation, _) = setup.start_without_docker().await;
        for path in ["/api/v1/agents/threads", "/gateway/prv_0/v1/messages"] {
            let mut socket = TcpStream::connect(&installation.address).await.unwrap();
            let head = format!("POST {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer ogk_wrong\r\nContent-Length: 2\r\n\r\n");
            socket.write_all(head.as_bytes()).await.unwrap();
            let (mut status, mut rest) = ([0; 12], String::new());
            patiently("the refusal", socket.read_exact(&mut status)).await.unwrap();
            assert_eq!(&status, b"HTTP/1.1 401");

            socket.write_all(b"{}GET /healthz HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n").await.unwrap();
            patiently("the next answer", socket.read_to_string(&mut rest)).await.unwrap();
            assert_has(rest, "HTTP/1.1 200");
        }
    }

    async fn each_kind_of_mistake_has_its_own_error(setup) {
        let (installation, admin) = setup.start_without_docker().await;
        let chat = setup.thread(&admin).await;
        let raw = |body: String| Answer::to(admin.request("POST", "agents/threads").header("accept", "text/html").body(body));
        raw("{\"agent\": ".into()).await.refused(400, "malformed_json", "line 1");
        raw("[]".into()).await.refused(400, "invalid_input", "object");
        raw("[".repeat(100_000)).await.refused(400, "malformed_json", "recursion");
        raw(" ".repeat(3 << 20)).await.refused(413, "too_large", "2 MiB");

        let wrong_provider = Setup { agent: if setup.agent == "claude" { "codex" } else { "claude" }, ..setup };
        for (settings, field) in [
            (json!({ "agent": "clippy" }), "agent"),
            (json!({ "permissionMod": "skip" }), "permissionMod"),
            (json!({ "effort": "heroic" }), "effort"),
            (json!({ "idleTimeoutSeconds": 0 }), "idleTimeoutSeconds"),
            (json!({ "ttlSeconds": -1 }), "ttlSeconds"),
            (json!({ "regionId": "moon" }), "regionId"),
            (json!({ "title": "two\nlines" }), "title"),
            (json!({ "message": " " }), "message"),
            (json!({ "ephemeral": true, "projectId": "prj_0" }), "projectId"),
            (json!({ "agent": setup.agent, "providerId": wrong_provider.provider(&admin).await["id"] }), "providerId"),
        ] {
            let answer = admin.call("POST", "agents/threads", settings).await;
            assert_eq!(answer.body["error"]["field"], field);
            answer.refused(400, "invalid_input", field);
        }
        chat.post("input.text", json!({})).await.refused(400, "invalid_input", "`payload.text` is required");
        chat.post("input.text", json!({ "text": "x".repeat(300_000) })).await.refused(413, "too_large", "256 KiB");
        chat.post("assistant.text", json!({ "text": "Forged" })).await.refused(400, "invalid_input", "input.text");
        let unknown = json!({ "requestId": "prm_0", "behavior": "allow" });
        chat.post("permission_response", unknown).await.refused(404, "not_found", "permission request");
        admin.call("PATCH", &chat.path, json!({ "agent": "codex" })).await.refused(400, "invalid_input", "agent");

        for (path, status, code, words) in [
            ("agents/threads/thr_0", 404, "not_found", "thread"),
            ("agents/threads/%FF", 404, "not_found", "thr_"),
            ("agents/threads/%FF/files/content?path=a", 404, "not_found", "thr_"),
            ("agents/threads/nonsense/stream", 404, "not_found", "thr_"),
            ("agents/threads?limit=100000", 400, "invalid_input", "limit"),
            ("agents/threads?cursor=x", 400, "invalid_input", "cursor"),
            ("agents/models", 400, "invalid_input", "`agent` is required"),
            (&format!("{}/events?since=soon", chat.path), 400, "invalid_input", "since"),
            ("agents/thread", 404, "not_found", "/api/docs"),
            ("agents/warm", 405, "method_not_allowed", "GET"),
            ("stream", 400, "invalid_input", "WebSocket"),
        ] {
            admin.call("GET", path, Value::Null).await.refused(status, code, words);
        }
        admin.call("HEAD", &chat.path, Value::Null).await.expect(200);
        admin.call("HEAD", "agents/threads/thr_0", Value::Null).await.expect(404);
        let wrong_key = Client::new(&installation.address, Some("ogk_wrong"));
        wrong_key.call("GET", "me", Value::Null).await.refused(401, "unauthenticated", "wrong");
        let unequipped = installation.user("admin@second.example", "second");
        unequipped.call("POST", "agents/threads", json!({})).await.refused(409, "no_provider", "Add one");

        assert_eq!(admin.list("agents/threads").await.len(), 1);
        assert!(chat.history().await.all("input.text").is_empty());
    }

    async fn no_mixture_of_fields_and_values_is_a_server_error(setup) {
        let (_installation, admin) = setup.start_without_docker().await;
        let document = admin.get("openapi.json").await;
        let values = [
            json!(null), json!(true), json!(0), json!(-1), json!(1.5), json!(u64::MAX), json!([]), json!({}), json!(""),
            json!("a\u{0}b"), json!("'%_\\"), json!("\u{1F600}".repeat(300)), json!("9999-12-31T23:59:59-23:59"), json!("skip"),
        ];
        let mut random = StdRng::seed_from_u64(2);
        for operation in operations(setup, &admin).await {
            let fields = operation.fields(&document);
            let Operation { name, method, path, .. } = operation;
            for _ in 0..fields.len() * 10 {
                let count = random.random_range(1..=3);
                let chosen = (0..count).map(|_| (*fields.choose(&mut random).unwrap(), values.choose(&mut random).unwrap()));
                let chosen: Vec<_> = chosen.collect();
                let request = match method.as_str() {
                    "GET" => {
                        let plain = chosen.iter().map(|(field, it)| (field, it.as_str().map_or(it.to_string(), str::to_owned)));
                        let query = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(plain).finish();
                        admin.request("GET", &format!("{path}?{query}"))
                    }
                    _ => admin.request(&method, &path).json(&Value::from_iter(chosen.iter().map(|&(field, it)| (field, it.clone())))),
                };
                let status = request.send().await.unwrap().status();
                // A good request may still find that the provider refuses a key, or that Docker is away.
                assert!(matches!(status.as_u16(), ..500 | 502 | 503), "{name} answered {status} to {chosen:?}");
            }
        }
    }
}
