//! Providers, and the gateway in front of them.

use crate::support::*;

scenarios! {
    async fn the_key_reaches_the_provider_and_nothing_else(setup) {
        let (installation, admin) = setup.start().await;
        let mut chat = setup.thread(&admin).await;
        let log = chat.turn("run: env; grep -rs sk-scripted-0[1] ~ /tmp /workspace /proc/[0-9]*/environ; echo searched").await;
        assert_has(log.output(), "searched");

        assert!(installation.model.requests().iter().all(|it| it.headers.values().any(|value| value.ends_with(MODEL_KEY))));
        let container = docker(&["inspect", &installation.container_of(&chat.id)]).concat();
        let answers = admin.get("gateway/providers").await.to_string();
        for place in [log.output(), container, answers, dump(&installation, &["providers", "events"]).await] {
            assert!(!place.contains(MODEL_KEY), "{place}");
        }
    }

    async fn a_wrong_key_or_a_dead_provider_fails_the_turn_with_the_remedy(setup) {
        let (installation, admin) = setup.start().await;
        let owner = installation.owner("first");
        let provider = setup.provider(&admin).await;
        let path = format!("gateway/providers/{}", text(&provider["id"]));
        let (_held, nowhere) = closed_port();
        let mut chat = setup.thread(&admin).await;

        for (change, code, cause) in [
            (json!({ "apiKey": "sk-wrong-0123456789" }), "provider_refused_key", "refused the API key"),
            (json!({ "baseUrl": nowhere, "apiKey": MODEL_KEY }), "provider_unreachable", "could not be reached"),
        ] {
            let requests = installation.model.requests().len();
            owner.patch(&path, change).await;
            let turn = chat.turn("say: Hello.").await.only("turn.completed").clone();
            assert_eq!(turn["status"], "failed");
            for part in ["“Scripted”", cause, "Settings → Providers"] {
                assert_has(text(&turn["error"]), part);
            }
            assert!(installation.model.requests().len() <= requests + 1, "it was retried");
            admin.call("GET", &format!("agents/models?agent={}", setup.agent), Value::Null).await.refused(502, code, cause);
        }

        owner.patch(&path, json!({ "baseUrl": provider["baseUrl"], "apiKey": MODEL_KEY, "verify": true })).await;
        assert_has(chat.turn("say: Mended.").await.text(), "Mended.");
        assert_has(text(&chat.turn("fail: 500 final").await.only("turn.completed")["error"]), "“Scripted” answered 500");

        admin.delete(&path).await;
        assert_has(text(&chat.turn("say: Hello.").await.only("turn.completed")["error"]), "provider was removed");
    }

    async fn verifying_stores_only_a_provider_that_works(setup) {
        let (installation, admin) = setup.start_without_docker().await;
        let provider = setup.provider(&admin).await;
        let add = async |base_url: &str, key: &str| {
            let new = json!({ "name": "New", "kind": provider["kind"], "baseUrl": base_url, "apiKey": key, "verify": true });
            admin.call("POST", "gateway/providers", new).await
        };
        let base_url = text(&provider["baseUrl"]);
        add(base_url, "sk-wrong-0123456789").await.refused(502, "provider_refused_key", "valid key");
        add(base_url, "two words").await.refused(400, "invalid_input", "apiKey");
        add("example.com", MODEL_KEY).await.refused(400, "invalid_input", "https://");
        add(&format!("{}/typo", installation.model.url()), MODEL_KEY).await.refused(502, "provider_failed", "base URL");
        assert_eq!(admin.list("gateway/providers").await.len(), 2);

        let added = add(&format!(" {base_url}/ "), &format!("{MODEL_KEY}\n")).await.expect(201);
        let models = admin.list(&format!("agents/models?agent={}&providerId={}", setup.agent, text(&added["id"]))).await;
        assert!(models.iter().any(|model| model["efforts"].as_array().unwrap().contains(&json!("high"))));
    }

    async fn a_private_address_is_only_the_owners_to_enter(setup) {
        let (mut installation, admin) = setup.start_without_docker().await;
        let (_held, nowhere) = closed_port();
        for base_url in [nowhere.clone(), nowhere.replace("127.0.0.1", "localhost")] {
            let provider = json!({ "name": "Private", "kind": "openai", "baseUrl": base_url });
            admin.call("POST", "gateway/providers", provider).await.refused(400, "invalid_input", "network.allow_private");
        }
        let path = format!("gateway/providers/{}", text(&setup.provider(&admin).await["id"]));
        admin.call("PATCH", &path, json!({ "baseUrl": nowhere })).await.refused(400, "invalid_input", "entered again");

        // The rule holds when the address is dialled, not only when it is entered.
        installation.kill();
        installation.start_with(&[("ONGOING_NETWORK_ALLOW_PRIVATE", ""), ("OPENAI_API_KEY", MODEL_KEY)]).await;
        let models = format!("agents/models?agent={}", setup.agent);
        admin.call("GET", &models, Value::Null).await.refused(502, "provider_unreachable", "private");
        assert!(installation.model.requests().is_empty());

        assert!(admin.list("gateway/offers").await.is_empty());
        let owner = installation.owner("own");
        assert_eq!(owner.list("gateway/offers").await, [json!({ "kind": "openai", "variable": "OPENAI_API_KEY" })]);
        let base_url = format!("{}/v1", installation.model.url());
        let offered = json!({ "name": "Local", "kind": "openai", "baseUrl": base_url, "useOfferedKey": true, "verify": true });
        admin.call("POST", "gateway/providers", offered.clone()).await.refused(400, "invalid_input", "useOfferedKey");
        owner.call("POST", "gateway/providers", offered).await.expect(201);
    }
}
