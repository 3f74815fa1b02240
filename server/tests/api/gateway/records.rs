//! The log of requests, prices and usage. Every scripted answer has 100 input tokens, 40 of them
//! cached, and 20 output tokens.

use super::*;

scenarios! {
    async fn a_turn_is_logged_and_summed_up_without_its_text(setup) {
        let (installation, admin) = setup.start().await;
        admin.post("gateway/prices", json!({ "model": "*", "inputUsd": 10, "outputUsd": 50, "cachedInputUsd": 1 })).await;
        let mut chat = setup.thread_with(&admin, json!({ "title": "Counted" })).await;
        chat.turn("run: echo confidential").await;

        let log = admin.list(&format!("gateway/requests?threadId={}", chat.id)).await;
        let (provider, model) = (setup.provider(&admin).await, installation.model.requests()[0].body()["model"].clone());
        assert_eq!(log.len(), 2);
        for request in &log {
            assert_fields(request, json!({
                "threadId": chat.id, "appId": null, "providerId": provider["id"], "model": model, "status": 200, "error": null,
                "inputTokens": 100, "cachedInputTokens": 40, "outputTokens": 20, "estimated": false, "costUsd": 0.00164, "findings": [],
            }));
            assert!(request["latencyMs"].as_u64().unwrap() >= request["firstByteMs"].as_u64().unwrap());
        }
        assert!(!dump(&installation, &["model_requests", "usage_days"]).await.contains("confidential"));

        let usage = admin.get("gateway/usage").await;
        for row in [&usage["total"], &usage["byModel"][0], &usage["byThread"][0]] {
            assert_fields(row, json!({ "requests": 2, "inputTokens": 200, "outputTokens": 40, "costUsd": 0.00328 }));
        }
        assert_fields(&usage["byThread"][0], json!({ "key": chat.id, "name": "Counted" }));

        let outsider = installation.admin("second").await;
        assert!(outsider.list(&format!("gateway/requests?threadId={}", chat.id)).await.is_empty());
        assert_eq!(outsider.get(&format!("gateway/usage?threadId={}", chat.id)).await["total"]["requests"], 0);
    }

    async fn the_closest_price_of_the_time_counts(setup) {
        let (installation, admin) = setup.start_without_docker().await;
        let direct = Direct::new(setup, &admin).await;
        let price = |model: &str, usd: f64| json!({ "model": model, "inputUsd": usd, "outputUsd": 0 });
        let cost_of = async |model: &str| {
            direct.ask(model, "say: Hello").await.expect(200);
            latest(&admin).await["costUsd"].as_f64()
        };
        assert_eq!(cost_of("big-1").await, None);
        admin.post("gateway/prices", price("big-*", 1.0)).await;
        let exact = admin.post("gateway/prices", price("big-2", 9.0)).await;
        assert_eq!(admin.post("gateway/prices", price("big-2", 2.0)).await["id"], exact["id"]);
        assert_eq!([cost_of("big-1").await, cost_of("big-2").await], [Some(0.0001), Some(0.0002)]);
        admin.delete(&format!("gateway/prices/{}", text(&exact["id"]))).await;
        assert_eq!(cost_of("big-2").await, Some(0.0001));
        admin.post("gateway/prices", json!({ "model": "*", "providerId": direct.provider, "inputUsd": 3, "outputUsd": 0 })).await;
        assert_eq!(cost_of("big-2").await, Some(0.0003));

        let usage = admin.get("gateway/usage?orderBy=cost").await;
        assert_fields(&usage["byModel"][0], json!({ "key": "big-2", "costUsd": 0.0006, "unpricedRequests": 0 }));
        assert_fields(&usage["byModel"][1], json!({ "key": "big-1", "costUsd": 0.0001, "unpricedRequests": 1 }));

        admin.call("POST", "gateway/prices", price("a", -1.0)).await.refused(400, "invalid_input", "inputUsd");
        let member = installation.user("member@first.example", "first");
        member.call("POST", "gateway/prices", price("a", 1.0)).await.refused(403, "forbidden", "admin");
    }

    async fn an_abandoned_answer_is_counted(setup) {
        let (_installation, admin) = setup.start_without_docker().await;
        let mut answer = Direct::new(setup, &admin).await.request("m", "say: Hello\nhold: never").send().await.unwrap();
        answer.chunk().await.unwrap();
        drop(answer);
        eventually("its entry", async || !admin.list("gateway/requests").await.is_empty()).await;
        assert_fields(&latest(&admin).await, json!({ "inputTokens": 100, "estimated": true, "error": null }));
    }

    async fn the_log_is_paged_and_ages_while_the_totals_stay(setup) {
        let (mut timed, admin) = setup.start_with_clock().await;
        let direct = Direct::new(setup, &admin).await;
        for answer in futures::future::join_all((0..40).map(|_| direct.ask("m", "say: Hello"))).await {
            answer.expect(200);
        }
        timed.restart_after(2 * DAY).await;
        direct.ask("m", "fail: 400").await.expect(400);

        let first = admin.get("gateway/requests?limit=30").await;
        let rest = admin.get(&format!("gateway/requests?cursor={}", text(&first["nextCursor"]))).await;
        assert_eq!((rest["items"].as_array().unwrap().len(), &rest["nextCursor"]), (11, &Value::Null));
        assert_eq!(admin.list("gateway/requests?failed=true").await, [first["items"][0].clone()]);
        let days = admin.get("gateway/usage?days=3").await["byDay"].clone();
        assert_eq!([0, 1, 2].map(|day| days[day]["requests"].as_u64().unwrap()), [40, 0, 1]);
        assert_fields(&days[2], json!({ "key": text(&first["items"][0]["ts"])[..10], "failedRequests": 1 }));

        timed.clock.advance(29 * DAY);
        eventually("old requests to go", async || admin.list("gateway/requests").await.len() == 1).await;
        assert_eq!(admin.get("gateway/usage?days=90").await["total"]["requests"], 41);
        admin.call("GET", "gateway/usage?days=0", Value::Null).await.refused(400, "invalid_input", "days");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_request_counts_once_whatever_becomes_of_a_commit_that_gets_no_answer() {
    const HOLD_COMMITS: &str = "
        CREATE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql
        AS 'BEGIN PERFORM pg_advisory_xact_lock(99); RETURN NULL; END';
        CREATE CONSTRAINT TRIGGER held AFTER INSERT ON model_requests
        INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION hold()";
    const HELD: &str = "
        SELECT pid FROM pg_locks JOIN pg_database d ON d.oid = database
        WHERE datname = current_database() AND locktype = 'advisory' AND objid = 99 AND NOT granted";
    let setup = Setup { agent: "codex", database: Database::Postgres };
    let mut server = setup.prepare().await;
    server.settings += NO_DOCKER;
    let cable = Cable::lay(&mut server).await;
    server.start().await;
    let admin = server.admin("first").await;
    let direct = Direct::new(setup, &admin).await;
    // It refuses the second request if the first counts twice.
    admin.post("gateway/budgets", json!({ "maxTokens": 200 })).await;
    let mut database = server.scratch.connect().await;
    let mut run = async |sql: &str| {
        sqlx::raw_sql(sqlx::AssertSqlSafe(sql)).fetch_all(&mut database).await.unwrap().len()
    };
    run(HOLD_COMMITS).await;

    for (count, goes_through) in [(1, true), (2, false)] {
        run("SELECT 1 FROM pg_advisory_lock(99)").await;
        let is_taken = async || match direct.ask("m", "say: Hello").await {
            Answer { status: 503, .. } => false,
            answer => answer.expect(200).is_string(),
        };
        eventually("an answer", is_taken).await;
        eventually("the commit to wait", async || run(HELD).await == 1).await;
        cable.cut();
        if !goes_through {
            run(&format!("SELECT pg_terminate_backend(pid, 60000) FROM ({HELD}) held")).await;
        }
        let is_away = async || admin.call("GET", "gateway/usage", Value::Null).await.status == 503;
        eventually("the server to notice", is_away).await;
        run("SELECT 1 FROM pg_advisory_unlock(99)").await;
        cable.mend();

        eventually("the server to recover", async || {
            let usage = admin.call("GET", "gateway/usage", Value::Null).await;
            assert!(usage.status == 503 || usage.body["total"]["requests"] == count, "{usage:?}");
            usage.status == 200
        })
        .await;
        assert_eq!(run("SELECT 1 FROM model_requests").await, count);
    }
}
