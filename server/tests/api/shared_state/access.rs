//! Secrets, rules, limits and access.

use futures::future::join_all;
use ongoing_testkit::vendors::Vendors;

use super::*;
use crate::{
    accounts::{PASSWORD, sign_in},
    network::outside::Site,
};

#[tokio::test(flavor = "multi_thread")]
async fn a_revoked_key_loses_its_stream_and_the_gateway_on_the_other_server() {
    let pair = Pair::start(NO_DOCKER).await;
    let (chat, provider) = (SETUP.thread(&pair.here).await, SETUP.provider(&pair.here).await);
    for _ in 0..5 {
        let key = pair.here.post("api-keys", json!({ "name": "Brief" })).await;
        let holder = Client::new(&pair.second.address, key["key"].as_str());
        ask_model(&holder, &provider, "say: Hello").await.expect(200);
        let stream = holder.request("GET", &format!("{}/stream", chat.path)).send().await.unwrap();

        pair.here.delete(&format!("api-keys/{}", text(&key["id"]))).await;
        let title = format!("After {}", text(&key["id"]));
        let (refused, ()) =
            tokio::join!(ask_model(&holder, &provider, "say: Hello"), rename(&chat, &title));
        refused.expect(401);
        assert!(!patiently("the stream's end", stream.text()).await.unwrap().contains(&title));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn secrets_and_guardrails_hold_at_once_even_where_no_notice_arrives() {
    let pair = Pair::start(NO_DOCKER).await;
    let project = pair.here.post("agents/projects", json!({ "name": "Site" })).await;
    let variables = format!("agents/projects/{}/variables", text(&project["id"]));
    let (chat, provider) = (SETUP.thread(&pair.here).await, SETUP.provider(&pair.here).await);
    let mut db = pair.first.scratch.connect().await;
    let deafen = "SELECT COUNT(pg_terminate_backend(pid)) FROM pg_stat_activity
        WHERE datname = current_database() AND (query LIKE 'LISTEN%' OR query = 'SELECT 1')";

    for round in 0..6 {
        if round == 4 {
            let listeners: i64 = sqlx::query_scalar(deafen).fetch_one(&mut db).await.unwrap();
            assert!(listeners > 0);
        }
        let (one, other) = (pair.at(round), pair.at(round + 1));
        let (name, secret) = (format!("KEY_{round}"), format!("s3cret-Value-{round}-0192837465"));
        one.post(&variables, json!({ "name": name, "value": secret, "secret": true })).await;
        rename(&Chat::new(other, &chat.id), &secret).await;
        assert_eq!(chat.get().await["title"], format!("[hidden: {name}]"));
        ask_model(other, &provider, &secret).await.expect(200);
        assert!(!pair.first.model.requests().pop().unwrap().contains(&secret));

        let word = format!("codename-{round}");
        let patterns = json!([{ "name": "Codename", "pattern": word, "action": "block" }]);
        one.patch("gateway/guardrails", json!({ "patterns": patterns })).await;
        let requests = pair.first.model.requests().len();
        assert_ne!(ask_model(other, &provider, &word).await.status, 200);
        assert_eq!(pair.first.model.requests().len(), requests);
    }
    assert!(!dump(&pair.first, &["events", "threads"]).await.contains("s3cret"));
}

#[tokio::test(flavor = "multi_thread")]
async fn wrong_passwords_and_budgets_count_in_total() {
    let pair = Pair::start(NO_DOCKER).await;
    pair.here.call("PUT", "me/password", json!({ "newPassword": PASSWORD })).await.expect(204);
    let visitors = [pair.first.anonymous(), pair.second.anonymous()];
    let guess =
        |turn: usize| sign_in(&visitors[turn % 2], "admin@first.example", "not the password");
    let answers = join_all((0..14).map(guess)).await;
    let count = |status| answers.iter().filter(|answer| answer.status == status).count();
    assert_eq!((count(401), count(429)), (10, 4));

    // Every scripted answer uses 120 tokens.
    let provider = SETUP.provider(&pair.here).await;
    let budget = pair.here.post("gateway/budgets", json!({ "maxTokens": 200 })).await;
    for turn in 0..2 {
        ask_model(pair.at(turn), &provider, "say: Hello").await.expect(200);
    }
    let is_reached = async || pair.here.list("gateway/budgets").await[0]["reached"] == true;
    eventually("both servers' usage", is_reached).await;
    for turn in 0..2 {
        ask_model(pair.at(turn), &provider, "say: Hello").await.expect(402);
    }
    pair.here.delete(&format!("gateway/budgets/{}", text(&budget["id"]))).await;
    ask_model(&pair.there, &provider, "say: Hello").await.expect(200);
}

#[tokio::test(flavor = "multi_thread")]
async fn either_server_finds_what_the_other_has_just_stored() {
    let pair = Pair::start(NO_DOCKER).await;
    let chat = SETUP.thread(&pair.here).await;
    for (turn, word) in ["heron", "otter", "finch"].into_iter().enumerate() {
        rename(&Chat::new(pair.at(turn), &chat.id), &format!("Bird {word}")).await;
        let found = pair.at(turn + 1).get(&format!("agents/search?q={word}")).await;
        assert!(found["items"][0]["threadId"] == chat.id || found["indexing"] == true, "{found}");
    }
    let is_only = async || pair.here.list("agents/search?q=bird+finch").await.len() == 1;
    eventually("the latest title", is_only).await;
    assert_eq!(pair.there.list("agents/search?q=bird").await.len(), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_answer_on_one_server_lets_a_held_connection_go_on_the_other() {
    let folder = tempfile::tempdir().unwrap();
    let site = Site::start(&folder.path().join("site")).await;
    let mut first = SETUP.prepare().await;
    first.allow_private(&site.http.to_string());
    first.start().await;
    let mut chat = SETUP.thread(&first.admin("first").await).await;
    chat.send(&format!("run: curl -sS http://{}/hello", site.http)).await;
    let decision = chat.next_of("decision.requested").await;

    let second = first.start_peer().await;
    let answer = format!("{}/decisions/{}/answer", chat.path, text(&decision["id"]));
    second.client(&chat.client).post(&answer, json!({ "optionIds": ["allow"] })).await;
    assert_has(chat.until("thread.settled").await.output(), "greetings");
    assert!(first.model.requests().iter().all(|request| !request.contains("may now reach")));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_previews_ticket_is_good_once_on_any_server() {
    const PORT: u16 = 5173;
    let pair = Pair::start("").await;
    let chat = SETUP.thread(&pair.here).await;
    let mut terminal = Terminal::open(&chat).await;
    Preview::serve(&chat, &mut terminal, PORT, "").await;
    let (mut here, there) = (
        Preview::ticket(&chat, PORT).await,
        Preview::ticket(&Chat::new(&pair.there, &chat.id), PORT).await,
    );

    let entered = there.get(&here.entry).await;
    let cookie = crate::accounts::cookie(&entered);
    entered.expect(303);
    here.get(&here.entry).await.expect(401);
    here.get("/page").await.expect(401);
    here.cookies = cookie;
    assert_eq!(here.get("/page").await.expect(200)["url"], "/page");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_sign_in_that_began_on_one_server_is_finished_on_the_other() {
    let vendors = Vendors::start().await;
    let (mut first, here) = SETUP.start_with(&crate::logins::settings_for(&vendors)).await;
    let begin =
        async |client: &Client| client.post("agents/logins/claude/login", Value::Null).await;
    let prompt = begin(&here).await;
    // It finds a sandbox without a thread as it starts.
    let second = first.start_peer().await;
    let there = second.client(&here);
    assert_eq!(
        (&begin(&there).await["url"], &prompt["status"]),
        (&prompt["url"], &json!("pending"))
    );
    let code = vendors.issuer().approve(text(&prompt["url"]));
    let login = there.post("agents/logins/claude/code", json!({ "code": code })).await;
    assert_eq!(login["status"], "signed_in", "{login}");

    assert_eq!(here.post("agents/logins/codex/login", Value::Null).await["status"], "pending");
    first.terminate();
    first.exited().await;
    assert_eq!(there.get("agents/logins/codex").await["status"], "signed_out");
}

#[tokio::test(flavor = "multi_thread")]
async fn work_on_threads_leaves_the_other_servers_caches_alone() {
    let pair = Pair::start(NO_DOCKER).await;
    let mut db = pair.first.scratch.connect().await;
    let mut edition = async || -> i64 {
        let latest = sqlx::query_scalar("SELECT MAX(edition) FROM cache_editions");
        latest.fetch_one(&mut db).await.unwrap()
    };
    let before = edition().await;
    for _ in 0..20 {
        SETUP.thread(&pair.here).await.change(json!({ "title": "Other" })).await;
    }
    // Upkeep outdates them now and then.
    assert!(edition().await - before < 20);
}
