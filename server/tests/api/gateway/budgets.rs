//! Budgets. Every scripted answer uses 120 tokens.

use super::*;
use crate::apps::{App, OK};

scenarios! {
    async fn a_threads_cap_stops_its_turn_and_no_other_thread(setup) {
        let (installation, admin) = setup.start().await;
        let mut chat = setup.thread(&admin).await;
        let cap = |tokens: u64| json!({ "threadId": chat.id, "maxTokens": tokens });
        let (low, high) = (cap(100), cap(10_000));
        admin.post("gateway/budgets", low).await;

        let log = chat.turn("run: echo $((6 * 7))\nsay: Unpaid.").await;
        assert_has(log.output(), "42");
        assert_eq!(log.only("turn.completed")["status"], "failed");
        assert_has(text(&log.only("turn.completed")["error"]), "This thread has reached its budget of 100 tokens");
        assert_eq!(installation.model.requests().len(), 1);
        assert_fields(&latest(&admin).await, json!({ "status": 402, "error": "budget_exceeded" }));
        assert_fields(&admin.list("gateway/budgets").await[0], json!({ "period": "total", "usedTokens": 120, "reached": true }));
        Direct::new(setup, &admin).await.ask("m", "say: Hello").await.expect(200);

        admin.post("gateway/budgets", high).await;
        assert_has(chat.turn("say: Paid.").await.text(), "Paid.");
        admin.delete(&chat.path).await;
        assert!(admin.list("gateway/budgets").await.is_empty());
    }

    async fn an_apps_cap_fails_its_runs_and_spares_its_thread(setup) {
        let (_installation, admin) = setup.start().await;
        let mut chat = setup.thread(&admin).await;
        let app = App::register(&mut chat, "digest", OK, "").await;
        assert_eq!(app.run(&mut chat).await.last_payload()["status"], "ok");
        assert_eq!(admin.list(&format!("gateway/requests?appId={}", app.id)).await.len(), 2);
        let usage = admin.get("gateway/usage").await;
        assert_fields(&usage["byApp"][0], json!({ "key": app.id, "name": "digest", "requests": 2 }));

        let budget = admin.post("gateway/budgets", json!({ "appId": app.id, "maxTokens": 200 })).await;
        assert_fields(&budget, json!({ "name": "digest", "usedTokens": 240, "reached": true }));
        let run = app.run(&mut chat).await;
        assert_eq!(run.last_payload()["status"], "failed");
        assert_has(text(&run.only("turn.completed")["error"]), "This app has reached its budget");
        assert_has(chat.turn("say: Still here.").await.text(), "Still here.");
    }

    async fn an_organizations_cap_outlasts_a_restart_and_starts_anew(setup) {
        let (mut timed, admin) = setup.start_with_clock().await;
        let direct = Direct::new(setup, &admin).await;
        admin.post("gateway/prices", json!({ "model": "m", "inputUsd": 0, "outputUsd": 10_000 })).await;
        let ask = async || direct.ask("m", "say: Hello").await;

        for (period, wait) in [("day", DAY), ("month", 31 * DAY)] {
            // From the start of a day, so that no period ends by chance.
            let into_day = std::time::Duration::from_millis(timed.clock.now().0 as u64 % DAY.as_millis() as u64);
            timed.clock.advance(32 * DAY - into_day);
            ask().await.expect(200);
            let budget = admin.post("gateway/budgets", json!({ "period": period, "maxUsd": 0.4 })).await;
            assert_fields(&budget, json!({ "usedUsd": 0.2, "reached": false, "name": "first" }));
            ask().await.expect(200);
            ask().await.refused(402, "budget_exceeded", &format!("budget of $0.40 a {period}"));
            timed.restart_after(MINUTE).await;
            ask().await.refused(402, "budget_exceeded", "The organization");

            timed.clock.advance(wait);
            for status in [200, 200, 402] {
                ask().await.expect(status);
            }
            admin.delete(&format!("gateway/budgets/{}", text(&budget["id"]))).await;
            ask().await.expect(200);
        }
    }

    async fn a_spending_cap_refuses_a_model_that_it_could_not_count(setup) {
        let (installation, admin) = setup.start_without_docker().await;
        let direct = Direct::new(setup, &admin).await;
        admin.post("gateway/budgets", json!({ "maxUsd": 5 })).await;
        direct.ask("free", "say: Hello").await.refused(402, "budget_exceeded", "cannot count “free”");
        assert!(installation.model.requests().is_empty());
        admin.post("gateway/prices", json!({ "model": "fr*", "inputUsd": 0, "outputUsd": 0 })).await;
        direct.ask("free", "say: Hello").await.expect(200);
        direct.ask("other", "say: Hello").await.expect(402);
    }

    async fn a_budget_is_an_admins_and_needs_a_cap(setup) {
        let (installation, admin) = setup.start_without_docker().await;
        let (member, outsider) = (installation.user("member@first.example", "first"), installation.admin("second").await);
        let thread = setup.thread(&admin).await.id;
        let set = async |client: &Client, budget| client.call("POST", "gateway/budgets", budget).await;
        set(&member, json!({ "maxUsd": 1 })).await.refused(403, "forbidden", "admin");
        set(&outsider, json!({ "threadId": thread, "maxUsd": 1 })).await.refused(404, "not_found", "thread");
        set(&admin, json!({ "appId": "app_0", "maxUsd": 1 })).await.refused(404, "not_found", "app");
        set(&admin, json!({})).await.refused(400, "invalid_input", "maxUsd");
        set(&admin, json!({ "maxUsd": -1 })).await.refused(400, "invalid_input", "maxUsd");

        set(&outsider, json!({ "maxTokens": 0 })).await.expect(201);
        Direct::new(setup, &outsider).await.ask("m", "").await.expect(402);
        Direct::new(setup, &admin).await.ask("m", "say: Hello").await.expect(200);
    }
}
