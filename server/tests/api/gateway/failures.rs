//! A provider that fails ends the turn, is named with the cause, and is not stormed.

use super::*;

/// Codex's first request and its four retries.
const MOST_REQUESTS: usize = 5;

async fn assert_fails(chat: &mut Chat, script: &str, cause: &str) {
    let turn = chat.turn(script).await.only("turn.completed").clone();
    assert_eq!(turn["status"], "failed", "{cause}: {turn}");
    assert_has(text(&turn["error"]), "The provider “Scripted”");
    assert_has(text(&turn["error"]), cause);
}

scenarios! {
    async fn no_answer_or_a_wrong_one_ends_the_turn(setup) {
        let (installation, admin) = setup.start().await;
        let (direct, odd) = (Direct::new(setup, &installation.owner("first")).await, Odd::start().await);
        let sound = setup.provider(&admin).await;
        let mut chat = setup.thread(&admin).await;
        direct.change(json!({ "routing": { "firstByteTimeoutSeconds": 1 } })).await.expect(200);

        for (behaviour, cause, most) in [
            ("silent", "did not answer", 1),
            ("garbage", "no model's reply", 1),
            ("page", "a web page", 1),
            ("stray-json", "no model's reply", 3),
            ("401", "refused the API key", 1),
            ("busy", "answered 503 (Not now)", 1),
            ("429", "answered 429 (Not now)", MOST_REQUESTS),
            ("503", "answered 503 (Not now)", MOST_REQUESTS),
        ] {
            direct.move_to(&odd.at(behaviour)).await;
            assert_fails(&mut chat, "Hello", cause).await;
            let requests = odd.take().len();
            assert!((1..=most).contains(&requests), "{behaviour}: {requests} requests");
        }
        direct.change(json!({ "routing": {} })).await.expect(200);
        direct.move_to(text(&sound["baseUrl"])).await;
        assert_has(chat.turn("say: Mended.").await.text(), "Mended.");
    }

    async fn a_rate_limit_that_is_too_long_to_sit_out_is_waited_for(setup) {
        let (timed, admin) = setup.start_with_clock().await;
        let (direct, odd) = (Direct::new(setup, &timed.installation.owner("first")).await, Odd::start().await);
        let sound = setup.provider(&admin).await;
        let mut chat = setup.thread(&admin).await;
        direct.move_to(&odd.at("wait")).await;
        chat.send("Hello").await;
        assert_has(text(&chat.until_state("idle").await.only("turn.completed")["error"]), "answered 429 (Not now)");
        assert_eq!(odd.take().len(), 1);

        direct.move_to(text(&sound["baseUrl"])).await;
        timed.clock.advance(MINUTE);
        assert_eq!(chat.until("thread.settled").await.only("turn.completed")["status"], "completed");
    }

    async fn an_answer_that_breaks_off_or_stalls_ends_the_turn(setup) {
        let (installation, admin) = setup.start().await;
        let (direct, model) = (Direct::new(setup, &admin).await, &installation.model);
        let mut chat = setup.thread(&admin).await;

        assert_fails(&mut chat, "say: Half\ncut until mended", "broke off").await;
        assert_eq!(model.requests().len(), 3);
        assert_fields(&latest(&admin).await, json!({ "status": 200, "error": "provider_failed" }));
        model.release("mended");
        assert_has(chat.turn("say: Whole.").await.text(), "Whole.");

        direct.change(json!({ "routing": { "idleTimeoutSeconds": 2 } })).await.expect(200);
        let before = model.requests().len();
        assert_fails(&mut chat, "say: Half\nhold: woken", "stalled").await;
        assert_eq!(model.requests().len(), before + 1);
        direct.change(json!({ "routing": {} })).await.expect(200);
        model.release("woken");
        assert_has(chat.turn("say: Awake.").await.text(), "Awake.");
    }

    async fn a_client_gets_the_providers_error_or_else_the_gateways(setup) {
        let (installation, _) = setup.start_without_docker().await;
        let (direct, odd) = (Direct::new(setup, &installation.owner("first")).await, Odd::start().await);
        direct.move_to(&odd.at("wait")).await;
        let answer = direct.ask("m", "").await;
        assert_eq!(answer.header("retry-after"), "45");
        assert_eq!(answer.expect(429), json!({ "error": { "message": "Not now" } }));

        direct.change(json!({ "routing": { "firstByteTimeoutSeconds": 1 } })).await.expect(200);
        for (behaviour, status, code) in
            [("silent", 504, "provider_timed_out"), ("garbage", 502, "provider_failed"), ("401", 502, "provider_refused_key")]
        {
            direct.move_to(&odd.at(behaviour)).await;
            direct.ask("m", "").await.refused(status, code, "“Scripted”");
            assert_eq!(latest(&direct.client).await["error"], code);
        }
    }
}
