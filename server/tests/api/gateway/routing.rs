//! Fallbacks.

use super::*;

/// Another provider like the setup's own.
async fn add(setup: Setup, client: &Client, name: &str, base_url: Option<String>) -> Value {
    let like = setup.provider(client).await;
    let base_url = base_url.map_or(like["baseUrl"].clone(), Value::from);
    let new =
        json!({ "name": name, "kind": like["kind"], "baseUrl": base_url, "apiKey": MODEL_KEY });
    client.post("gateway/providers", new).await["id"].clone()
}

scenarios! {
    async fn an_outage_goes_to_the_fallbacks_and_nothing_else_does(setup) {
        let (installation, _) = setup.start_without_docker().await;
        let (owner, odd, model) = (installation.owner("first"), Odd::start().await, &installation.model);
        let direct = Direct::new(setup, &owner).await;
        let (down, spare) = (add(setup, &owner, "Down", Some(odd.at("500"))).await, add(setup, &owner, "Spare", None).await);
        let models = json!([{ "from": "big-*", "to": "large" }, { "from": "big-2", "to": "larger" }]);
        let fallbacks = json!([{ "providerId": down }, { "providerId": spare, "models": models }]);
        direct.change(json!({ "routing": { "fallbacks": fallbacks, "firstByteTimeoutSeconds": 3 } })).await.expect(200);

        // Once an answer has begun, it stays with its provider.
        assert_has(text(&direct.ask("m", "say: Half\ncut").await.expect(200)), "broke off");
        assert!(odd.take().is_empty());

        let (_held, nowhere) = closed_port();
        for (base_url, asked, sent) in
            [(odd.at("503"), "big-1", "large"), (odd.at("wait"), "big-2", "larger"), (odd.at("silent"), "small", "small"), (nowhere, "big", "big")]
        {
            direct.move_to(&base_url).await;
            assert_has(text(&direct.ask(asked, "say: Spared").await.expect(200)), "Spared");
            assert_eq!(model.requests().pop().unwrap().body()["model"], sent);
            let log = owner.list("gateway/requests?limit=3").await;
            assert_fields(&log[0], json!({ "providerId": spare, "model": sent, "fallback": true, "error": null }));
            assert_fields(&log[1], json!({ "providerId": down, "model": asked, "status": 500 }));
            assert_fields(&log[2], json!({ "providerId": direct.provider, "fallback": false }));
        }
        let spared = model.requests().len();
        for (behaviour, status) in [("400", 400), ("401", 502)] {
            direct.move_to(&odd.at(behaviour)).await;
            direct.ask("m", "").await.expect(status);
        }
        assert_eq!(model.requests().len(), spared);

        owner.delete(&format!("gateway/providers/{}", text(&spare))).await;
        assert_eq!(setup.provider(&owner).await["routing"]["fallbacks"], json!([{ "providerId": down, "models": [] }]));
        direct.move_to(&odd.at("silent")).await;
        direct.ask("m", "").await.refused(504, "provider_timed_out", "“Down” answered 500");
    }

    async fn an_agent_works_on_through_a_fallback(setup) {
        let (installation, admin) = setup.start().await;
        let (owner, odd) = (installation.owner("first"), Odd::start().await);
        let (direct, spare) = (Direct::new(setup, &owner).await, add(setup, &owner, "Spare", None).await);
        direct.change(json!({ "routing": { "fallbacks": [{ "providerId": spare }] } })).await.expect(200);
        direct.move_to(&odd.at("529")).await;
        let log = setup.thread(&admin).await.turn("run: echo $((6 * 7))").await;
        assert_has(log.output(), "42");
        assert_eq!(log.only("turn.completed")["status"], "completed");
        assert_eq!(odd.take().len(), installation.model.requests().len());
    }

    async fn reasoning_that_a_provider_cannot_verify_does_not_end_the_conversation(setup) {
        let (installation, _) = setup.start_without_docker().await;
        let (direct, odd) = (Direct::new(setup, &installation.owner("first")).await, Odd::start().await);
        let history = |thinks: bool| match setup.agent {
            "claude" => {
                let thought = thinks.then(|| json!({ "type": "thinking", "thinking": "Hm.", "signature": FOREIGN_SEAL }));
                let content = Value::from_iter(thought.into_iter().chain([json!({ "type": "text", "text": "Yes." })]));
                json!({ "model": "m", "messages": [{ "role": "assistant", "content": content }] })
            }
            _ if thinks => json!({ "model": "m", "input": [
                { "type": "reasoning", "id": "rs_1", "encrypted_content": FOREIGN_SEAL },
                { "type": "function_call", "id": "fc_1", "call_id": "1" },
            ] }),
            _ => json!({ "model": "m", "input": [{ "type": "function_call", "call_id": "1" }] }),
        };
        for (behaviour, status, sent) in [("strict", 200, vec![history(true), history(false)]), ("400", 400, vec![history(true)])] {
            direct.move_to(&odd.at(behaviour)).await;
            Answer::to(direct.post().json(&history(true))).await.expect(status);
            let bodies = odd.take().into_iter().map(|(.., body)| serde_json::from_slice::<Value>(&body).unwrap());
            assert_eq!(Vec::from_iter(bodies), sent);
        }
    }

    async fn a_fallback_must_be_able_to_stand_in(setup) {
        let (installation, admin) = setup.start_without_docker().await;
        let (direct, spare) = (Direct::new(setup, &admin).await, add(setup, &admin, "Spare", None).await);
        let unlike = Setup { agent: if setup.agent == "claude" { "codex" } else { "claude" }, ..setup };
        let foreign = setup.provider(&installation.admin("second").await).await;
        let falling = async |fallback: Value| direct.change(json!({ "routing": { "fallbacks": [fallback] } })).await;

        falling(json!({ "providerId": direct.provider })).await.refused(400, "invalid_input", "tried already");
        falling(json!({ "providerId": unlike.provider(&admin).await["id"] })).await.refused(400, "invalid_input", "stand in");
        falling(json!({ "providerId": foreign["id"] })).await.refused(404, "not_found", "provider");
        falling(json!({ "providerId": spare, "models": [{ "from": "*a", "to": "b" }] })).await.refused(400, "invalid_input", "only at its end");
        direct.change(json!({ "routing": { "idleTimeoutSeconds": 0 } })).await.refused(400, "invalid_input", "idleTimeoutSeconds");
    }
}
