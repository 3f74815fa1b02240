//! Slots, deliveries, digests and renewals, which any server could do and only one may.

use futures::future::join_all;
use ongoing_control::Clock;
use ongoing_testkit::{ScriptedModel, push::PushService};

use super::*;
use crate::{
    apps::{App, OK},
    decisions::ask,
    push::subscribe,
    webhooks::receiver::Receiver,
};

#[tokio::test(flavor = "multi_thread")]
async fn a_slot_that_falls_due_as_a_server_is_killed_fires_once() {
    let mut pair = Pair::start("").await;
    let mut chat = SETUP.thread(&pair.here).await;
    let cron = "[[triggers]]\ntype = 'cron'\ncron = '0 0 29 2 *'";
    let app = App::register(&mut chat, "leap", OK, cron).await;
    let (runs, mut db) = (format!("{}/runs", app.path), pair.first.scratch.connect().await);
    let mut chat = Chat::new(&pair.there, &chat.id);

    for (slots, is_killed) in [(1, false), (2, true)] {
        let soon = Clock::default().now().0 + 2_000;
        sqlx::query("UPDATE apps SET next_run_at = $1").bind(soon).execute(&mut db).await.unwrap();
        // Which tells both servers of the slot.
        app.act("resume").await;
        if is_killed {
            pair.first.kill();
        }
        assert_eq!(chat.next_of("app.run_result").await["status"], "ok");
        assert_eq!(pair.there.list(&runs).await.len(), slots);
    }
    assert_eq!(chat.history().await.all("app.run").len(), 2);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_hooks_rate_limit_and_idempotency_keys_hold_in_total() {
    let pair = Pair::start("limits.ingest_hooks_per_hour = 5\n").await;
    let mut chat = SETUP.thread(&pair.here).await;
    let hook = "[[triggers]]\ntype = 'webhook'\nname = 'ticks'\nmode = 'ingest'";
    let app = App::register(&mut chat, "ticker", OK, hook).await;
    let token = app.token("ticks").await;
    let fire = |turn: usize| {
        let request = pair.at(turn).request("POST", &format!("hooks/apps/{}", app.id));
        Answer::to(request.header("x-outgate-hook-token", &token).json(&json!({ "tick": turn })))
    };
    let answers = join_all((0..12).map(fire)).await;
    let count = |status| answers.iter().filter(|answer| answer.status == status).count();
    assert_eq!((count(202), count(429)), (5, 7));
    eventually("the parcels", async || dump(&pair.first, &["parcels"]).await.is_empty()).await;
    assert_eq!(chat.turn("run: grep -rh '\"tick\"' . | wc -l").await.output().trim(), "5");

    let create = |turn: usize| {
        let request = pair.at(turn).request("POST", "agents/projects");
        Answer::to(request.header("idempotency-key", "one").json(&json!({ "name": "Only" })))
    };
    let made = Vec::from_iter(join_all((0..8).map(create)).await.into_iter().map(Answer::success));
    assert!(made.iter().all(|project| *project == made[0]), "{made:?}");
}

#[tokio::test(flavor = "multi_thread")]
async fn each_event_is_delivered_once_in_order_and_a_survivor_goes_on() {
    let (mut pair, receiver) = (Pair::start(NO_DOCKER).await, Receiver::start().await);
    let chat = SETUP.thread(&pair.here).await;
    let subscription = json!({ "url": receiver.url(), "kinds": ["thread.title"] });
    let webhook = pair.second.owner("first").post("webhooks", subscription).await;
    let titles = Vec::from_iter((0..12).map(|number| format!("Title {number}")));
    for (turn, title) in titles[..10].iter().enumerate() {
        rename(&Chat::new(pair.at(turn), &chat.id), title).await;
    }
    let pending = format!("webhooks/{}/deliveries?status=pending", text(&webhook["id"]));
    let is_done = async |client: &Client| client.list(&pending).await.is_empty();
    eventually("the deliveries", async || is_done(&pair.there).await).await;

    pair.first.kill();
    for title in &titles[10..] {
        rename(&Chat::new(&pair.there, &chat.id), title).await;
    }
    eventually("the takeover", async || is_done(&pair.there).await).await;
    let received = receiver.until(titles.len()).await;
    assert_eq!(
        Vec::from_iter(received.iter().map(|it| it.event()["payload"]["title"].take())),
        titles
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn each_push_message_is_sent_once_and_a_survivor_goes_on() {
    let (mut service, mut first) = (PushService::start().await, SETUP.prepare().await);
    first.allow_private(&service.address);
    let mut pair = Pair::of(first).await;
    subscribe(&pair.here, &service, "phone", json!(["decision"])).await;
    let key = pair.here.get("push/key").await;
    let mut chat = SETUP.thread(&pair.there).await;

    for title in ["Before", "After"] {
        ask(&mut chat, title, json!({})).await;
        let pushed = service.next().await;
        assert_has(text(&pushed.message["body"]), title);
        assert_eq!(pushed.sender_key, key["publicKey"]);
        let is_sent = async || dump(&pair.second, &["push_messages"]).await.is_empty();
        eventually("an empty queue", is_sent).await;
        pair.first.kill();
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_digest_is_mailed_once_by_whichever_server_is_there() {
    let ((mut first, here), mut mailpit) = (SETUP.start_with_clock().await, Mailpit::new());
    let second = first.start_peer().await;
    mailpit.start().await;
    first
        .installation
        .owner("first")
        .call("PUT", "mail/smtp", mailpit.settings())
        .await
        .expect(200);
    let mut chat = SETUP.thread(&second.installation.client(&here)).await;

    for (mails, title) in [(1, "Ship it?"), (2, "And this?")] {
        ask(&mut chat, title, json!({})).await;
        if mails == 2 {
            first.stop().await;
        }
        first.clock.advance(120 * MINUTE);
        mailpit.received(mails).await;
        eventually("the queue", async || {
            dump(&first.installation, &["mail_queue"]).await.is_empty()
        })
        .await;
        assert_eq!(mailpit.received(mails).await.len(), mails);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_refresh_token_is_used_by_one_server() {
    let ((first, _), issuer) = tokio::join!(SETUP.start_with_clock_and(NO_DOCKER), Issuer::start());
    let (second, model) = (first.start_peer().await, ScriptedModel::start(None).await);
    let here = first.installation.owner("own");
    let clients = [second.installation.client(&here), here.clone()];
    let provider = json!({
        "name": "Corporate", "kind": "openai-chat", "baseUrl": format!("{}/v1", model.url()),
        "oauth": crate::oauth::client(&issuer, "authorization_code"),
    });
    let provider = here.post("gateway/providers", provider).await;
    let authorize = format!("gateway/providers/{}/oauth/authorize", text(&provider["id"]));
    let back = issuer.authorize(text(&here.post(&authorize, Value::Null).await["url"])).await;
    clients[0].call("GET", &back[back.find("/providers/oauth").unwrap()..], Value::Null).await;

    for exchanges in 2..5 {
        first.clock.advance(120 * MINUTE);
        let ask = |turn: usize| ask_model(&clients[turn % 2], &provider, "say: Hi.");
        for answer in join_all((0..8).map(ask)).await {
            answer.success();
        }
        assert_eq!(issuer.exchanges().await.len(), exchanges);
    }
}
