//! The gateway as the vendors' SDKs use it.

use super::*;

scenarios! {
    async fn each_documented_route_is_passed_on_for_the_providers_organization_only(setup) {
        let (installation, admin) = setup.start_without_docker().await;
        let (outsider, document) = (installation.admin("second").await, admin.get("openapi.json").await);
        let (provider, mut tried) = (Direct::new(setup, &admin).await.provider, 0);
        for (path, methods) in document["paths"].as_object().unwrap() {
            let Some(rest) = path.strip_prefix("/gateway/{providerId}") else { continue };
            let path = format!("/gateway/{provider}{}", rest.replace("{model}", "m"));
            let (method, body) = if methods["get"].is_object() { ("GET", Value::Null) } else { ("POST", json!({})) };
            installation.anonymous().call(method, &path, body.clone()).await.expect(401);
            outsider.call(method, &path, body.clone()).await.refused(404, "not_found", "no such provider");
            admin.call(method, &path, body).await;
            tried += 1;
        }
        assert_eq!((tried, admin.list("gateway/requests").await.len()), (8, 8));
    }

    async fn the_official_client_works(setup) {
        let (installation, admin) = setup.start_without_docker().await;
        let direct = Direct::new(setup, &admin).await;
        let vendor = if setup.agent == "claude" { "anthropic" } else { "openai" };
        let base_url = format!("{}/gateway/{}", admin.origin, direct.provider);
        let key = admin.key.as_deref().unwrap();
        let output = python().args(["direct_use.py", vendor, &base_url, key]).output().await.unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));

        for request in installation.model.requests() {
            assert!(request.headers.values().all(|value| !value.contains(key)), "{request:?}");
        }
        let log = admin.list("gateway/requests?failed=false").await;
        let answers: Vec<_> = log.iter().filter(|it| it["outputTokens"] != 0).collect();
        assert!(answers.len() >= 3, "{log:?}");
        for answer in answers {
            assert_fields(answer, json!({ "inputTokens": 100, "cachedInputTokens": 40, "outputTokens": 20, "threadId": null }));
        }
    }

    async fn only_a_key_that_may_write_gets_in_and_only_while_it_holds(setup) {
        let (timed, admin) = setup.start_with_clock().await;
        let installation = &timed.installation;
        let direct = Direct::new(setup, &admin).await;
        let key = async |settings: Value| {
            let key = admin.post("api-keys", settings).await;
            (direct.with(&Client::new(&installation.address, key["key"].as_str())), key)
        };
        direct.with(&installation.anonymous()).ask("m", "").await.refused(401, "unauthenticated", "x-api-key");
        direct.with(&installation.admin("second").await).ask("m", "").await.refused(404, "not_found", "provider");
        let (reader, _) = key(json!({ "name": "Reader", "readOnly": true })).await;
        reader.ask("m", "").await.refused(403, "read_only_key", "read-only");
        for path in ["v1/files", "v1/organization/costs", "v1/messages/batches"] {
            let path = format!("/gateway/{}/{path}", direct.provider);
            admin.call("GET", &path, Value::Null).await.refused(404, "not_found", "only requests to a model");
        }
        let endpoint = if setup.agent == "claude" { "v1/responses" } else { "v1/messages" };
        Direct { endpoint, ..direct.with(&admin) }.ask("m", "").await.refused(404, "not_found", "does not serve");
        let compressed = direct.request("m", "").header("content-encoding", "gzip");
        Answer::to(compressed).await.refused(400, "invalid_input", "uncompressed");
        assert!(installation.model.requests().is_empty());

        assert!(admin.get(&format!("/gateway/{}/v1/models", direct.provider)).await["data"].is_array());

        let (revoked, made) = key(json!({ "name": "Revoked" })).await;
        let under_way = revoked.request("m", "say: Hello\nhold: never").send().await.unwrap();
        assert_eq!(under_way.status(), 200);
        admin.delete(&format!("api-keys/{}", text(&made["id"]))).await;
        revoked.ask("m", "say: Hello").await.refused(401, "unauthenticated", "revoked");
        assert!(patiently("the answer's end", under_way.text()).await.is_err());

        let member = direct.with(&installation.user("member@first.example", "first"));
        member.ask("m", "say: Hello").await.expect(200);
        admin.delete(&format!("members/{}", text(&member.client.get("me").await["id"]))).await;
        member.ask("m", "say: Hello").await.expect(401);

        let (expiring, _) = key(json!({ "name": "Brief", "expiresAt": timed.clock.now() + MINUTE })).await;
        expiring.ask("m", "say: Hello").await.expect(200);
        timed.clock.advance(MINUTE);
        expiring.ask("m", "say: Hello").await.refused(401, "unauthenticated", "expired");
    }

    async fn what_is_unknown_passes_unchanged_and_nothing_is_held_back(setup) {
        let (installation, _) = setup.start_without_docker().await;
        let direct = Direct::new(setup, &installation.owner("first")).await;
        let mut answer = direct.request("m", "say: Early\nhold: gate\nsay: Late").send().await.unwrap();
        let mut received = String::new();
        while !received.contains("Early") {
            received += str::from_utf8(&patiently("a piece", answer.chunk()).await.unwrap().unwrap()).unwrap();
        }
        installation.model.release("gate");
        assert_has(answer.text().await.unwrap(), "Late");

        let odd = Odd::start().await;
        direct.move_to(&odd.at("unusual")).await;
        let body = r#"{ "novel": [1.50, "\u00e9"], "model":"m",  "stream": true, "cache_control": {} }"#;
        let path = format!("/gateway/{}/{}?beta=true", direct.provider, direct.endpoint);
        let request = direct.client.request("POST", &path).body(body);
        let private = ["cookie", "api-key", "x-forwarded-for", "x-forwarded-access-token", "cf-access-jwt-assertion"];
        let request = private.iter().fold(request, |request, name| request.header(*name, "private"));
        let answer = Answer::to(request.header("x-novel", "request")).await;
        assert_eq!((answer.header("x-novel"), answer.header("set-cookie")), ("answer", ""));
        assert_eq!(answer.expect(200), UNUSUAL_ANSWER);
        let (uri, headers, sent) = odd.take().remove(0);
        assert_eq!((uri.to_string(), sent), (format!("/unusual/{}?beta=true", direct.endpoint), body.into()));
        assert!(headers["x-novel"] == "request" && headers.values().all(|value| value != "private"), "{headers:?}");
    }
}
