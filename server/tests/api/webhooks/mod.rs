//! Webhook subscriptions: what is sent, its signatures, and what happens when a receiver fails.

pub mod receiver;

use receiver::{Received, Receiver, verify};

use crate::support::*;

struct Subscription {
    client: Client,
    path: String,
    secret: Value,
}

impl Subscription {
    async fn new(client: &Client, receiver: &Receiver, mut fields: Value) -> Self {
        fields["url"] = json!(receiver.url());
        let webhook = client.call("POST", "webhooks", fields).await.expect(201);
        let path = format!("webhooks/{}", text(&webhook["id"]));
        Self { client: client.clone(), path, secret: webhook["secret"].clone() }
    }

    async fn to_titles(client: &Client, receiver: &Receiver) -> Self {
        Self::new(client, receiver, json!({ "kinds": ["thread.title"] })).await
    }

    async fn deliveries(&self) -> Vec<Value> {
        self.client.list(&format!("{}/deliveries", self.path)).await
    }

    /// The newest delivery, once it has had so many attempts.
    async fn after(&self, attempts: usize) -> Value {
        let made = async || self.deliveries().await[0]["attempts"].as_array().unwrap().len();
        eventually("an attempt's result", async || made().await >= attempts).await;
        self.deliveries().await.remove(0)
    }
}

/// The simplest event to cause, which needs no sandbox.
async fn rename(chat: &Chat, title: &str) {
    chat.post("thread.title", json!({ "title": title })).await.expect(202);
}

fn titles(received: &[Received]) -> Vec<String> {
    received.iter().map(|it| text(&it.event()["payload"]["title"]).to_owned()).collect()
}

fn time(value: &Value) -> ongoing_types::Timestamp {
    serde_json::from_value(value.clone()).unwrap()
}

scenarios! {
    async fn a_turn_arrives_whole_in_order_and_signed(setup) {
        let (installation, _) = setup.start().await;
        let (owner, everything, settled) = (installation.owner("first"), Receiver::start().await, Receiver::start().await);
        let all = Subscription::new(&owner, &everything, json!({ "kinds": ["*"] })).await;
        let some = Subscription::new(&owner, &settled, json!({ "kinds": ["thread.settled"] })).await;
        let mut chat = setup.thread(&owner).await;
        chat.turn(&format!("say: Grüße, {MODEL_KEY}\nrun: echo done")).await;

        let log = chat.history().await;
        let received = everything.until(log.len()).await;
        assert_eq!(received.iter().map(Received::event).collect::<Vec<_>>(), *log);
        assert!(received.iter().all(|it| it.headers["content-type"] == "application/json" && !it.body.contains(MODEL_KEY)));
        assert_eq!(verify(&all.secret, &received).await, vec![true; log.len()]);
        let last = settled.until(1).await.remove(0);
        assert_eq!((last.event(), some.deliveries().await.len()), (log.last().unwrap().clone(), 1));
        let altered = Received { body: last.body.replace("settled", "Settled"), ..last.clone() };
        assert_eq!(verify(&some.secret, &[last, altered, received[0].clone()]).await, [true, false, false]);

        let newest = all.after(1).await;
        assert_eq!((&newest["status"], &newest["attempts"][0]["responseStatus"]), (&json!("delivered"), &json!(204)));
        let (mut listed, mut query) = (Vec::new(), String::new());
        loop {
            let page = owner.get(&format!("{}/deliveries?limit=3{query}", all.path)).await;
            listed.extend(page["items"].as_array().unwrap().iter().map(|it| text(&it["id"]).to_owned()));
            let Some(cursor) = page["nextCursor"].as_str() else { break };
            query = format!("&cursor={cursor}");
        }
        assert!(listed.iter().eq(received.iter().rev().map(|it| &it.headers["webhook-id"])));
    }

    async fn a_subscription_gets_only_what_it_asked_for(setup) {
        let (installation, admin) = setup.start_without_docker().await;
        let (owner, receiver) = (installation.owner("first"), Receiver::start().await);
        let (chosen, other) = (setup.thread(&owner).await, setup.thread(&admin).await);
        let everywhere = Subscription::to_titles(&owner, &Receiver::start().await).await;
        let one = Subscription::new(&owner, &receiver, json!({ "kinds": ["thread.title"], "threadId": chosen.id })).await;
        rename(&setup.thread(&installation.admin("second").await).await, "Foreign").await;
        rename(&other, "Other").await;
        chosen.change(json!({ "unattended": true })).await;
        owner.patch(&one.path, json!({ "paused": true })).await;
        rename(&chosen, "While paused").await;
        owner.patch(&one.path, json!({ "paused": false })).await;
        rename(&chosen, "Chosen").await;
        assert_eq!(titles(&receiver.until(1).await), ["Chosen"]);
        assert_eq!((one.deliveries().await.len(), everywhere.deliveries().await.len()), (1, 3));

        owner.delete(&chosen.path).await;
        owner.call("GET", &one.path, Value::Null).await.expect(404);
        assert_eq!(everywhere.deliveries().await[0]["threadId"], other.id);
        owner.delete(&everywhere.path).await;
        rename(&other, "Unheard").await;
        assert_eq!(dump(&installation, &["webhooks", "webhook_deliveries"]).await, "");
    }

    async fn a_failure_is_retried_for_a_day_redelivered_and_at_last_forgotten(setup) {
        let (mut timed, _) = setup.start_with_clock_and(NO_DOCKER).await;
        let (owner, receiver) = (timed.installation.owner("first"), Receiver::start().await);
        let subscription = Subscription::to_titles(&owner, &receiver).await;
        receiver.answer(Some(500));
        rename(&setup.thread(&owner).await, "Once").await;

        let mut delivery = subscription.after(1).await;
        while delivery["status"] == "pending" {
            let made = delivery["attempts"].as_array().unwrap().len();
            let pause = time(&delivery["nextAttemptAt"]).since(timed.clock.now());
            if made == 4 { timed.restart_after(pause).await } else { timed.clock.advance(pause) }
            delivery = subscription.after(made + 1).await;
        }
        let attempts = delivery["attempts"].as_array().unwrap();
        assert_eq!((&delivery["status"], &attempts[0]["error"]), (&json!("failed"), &json!("The receiver answered 500: Not today")));
        assert!((13..=14).contains(&attempts.len()), "{delivery}");
        assert_eq!(time(&attempts.last().unwrap()["at"]).since(time(&delivery["createdAt"])).as_secs() / 3_600, 24);
        assert_eq!(owner.get(&subscription.path).await["lastAttempt"]["responseStatus"], 500);
        assert_eq!(owner.list(&format!("{}/deliveries?status=failed", subscription.path)).await.len(), 1);
        assert!(owner.list(&format!("{}/deliveries?status=pending", subscription.path)).await.is_empty());

        receiver.answer(Some(200));
        let path = format!("{}/deliveries/{}", subscription.path, text(&delivery["id"]));
        owner.call("POST", &format!("{path}/redeliver"), Value::Null).await.expect(202);
        assert_eq!(subscription.after(attempts.len() + 1).await["status"], "delivered");
        let received = receiver.until(attempts.len() + 1).await;
        assert!(received.iter().all(|it| it.headers["webhook-id"] == delivery["id"] && it.body == received[0].body));

        timed.restart_after(6 * DAY).await;
        owner.get(&path).await;
        timed.clock.advance(2 * DAY);
        eventually("old deliveries to go", async || subscription.deliveries().await.is_empty()).await;
    }

    async fn a_stalled_receiver_holds_up_no_other_and_a_crash_loses_nothing(setup) {
        let (mut installation, _) = setup.start_without_docker().await;
        let (owner, stalled, quick) = (installation.owner("first"), Receiver::start().await, Receiver::start().await);
        stalled.answer(None);
        let subscription = Subscription::to_titles(&owner, &stalled).await;
        Subscription::to_titles(&owner, &quick).await;
        let chat = setup.thread(&owner).await;
        let sent: Vec<_> = (1..=20).map(|number| format!("Title {number}")).collect();
        for title in &sent {
            rename(&chat, title).await;
        }
        assert_eq!(titles(&quick.until(20).await), sent);
        assert_eq!(titles(&stalled.until(1).await), ["Title 1"]);
        rename(&setup.thread(&owner).await, "Another thread").await;
        assert_eq!(titles(&stalled.until(2).await)[1], "Another thread");

        installation.kill();
        stalled.answer(Some(200));
        installation.start().await;
        let received = stalled.until(23).await;
        assert_eq!(verify(&subscription.secret, &received).await, [true; 23]);
        assert!(titles(&received[2..]).iter().filter(|title| title.starts_with("Title")).eq(&sent));
    }

    async fn each_kind_of_refusal_has_its_consequence(setup) {
        let (installation, _) = setup.start_without_docker().await;
        let (owner, old, new) = (installation.owner("first"), Receiver::start().await, Receiver::start().await);
        let (subscription, chat) = (Subscription::to_titles(&owner, &old).await, setup.thread(&owner).await);
        old.answer(Some(307));
        let tested = owner.post(&format!("{}/test", subscription.path), Value::Null).await;
        assert_has(text(&tested["error"]), "Redirects are not followed");
        let received = old.until(1).await;
        assert_eq!((&received[0].event()["kind"], verify(&subscription.secret, &received).await), (&json!("webhook.test"), vec![true]));

        old.answer(None);
        let tested = owner.post(&format!("{}/test", subscription.path), Value::Null).await;
        assert_has(text(&tested["error"]), "did not answer within 15 seconds");

        old.answer(Some(429));
        rename(&chat, "Moved").await;
        let waiting = subscription.after(1).await;
        assert!(time(&waiting["nextAttemptAt"]).since(time(&waiting["createdAt"])) >= 60 * MINUTE);
        owner.patch(&subscription.path, json!({ "url": new.url() })).await;
        assert_eq!(titles(&new.until(1).await), ["Moved"]);
        eventually("its result", async || subscription.after(2).await["status"] == "delivered").await;
        new.answer(Some(410));
        rename(&chat, "Gone").await;
        assert_eq!(subscription.after(1).await["status"], "failed");
        assert_eq!(owner.get(&subscription.path).await["paused"], true);
    }

    async fn a_secret_is_shown_once_and_its_forerunner_signs_for_a_day(setup) {
        let (timed, _) = setup.start_with_clock_and(NO_DOCKER).await;
        let (owner, receiver) = (timed.installation.owner("first"), Receiver::start().await);
        let (subscription, chat) = (Subscription::to_titles(&owner, &receiver).await, setup.thread(&owner).await);
        let rotated = owner.post(&format!("{}/rotate-secret", subscription.path), Value::Null).await;
        rename(&chat, "Both").await;
        let received = receiver.until(1).await;
        let shown = format!("{}{}", owner.get("webhooks").await, owner.get(&subscription.path).await);
        let stored = dump(&timed.installation, &["webhooks"]).await;
        for secret in [&subscription.secret, &rotated["secret"]] {
            assert_eq!(verify(secret, &received).await, [true]);
            let key = text(secret).strip_prefix("whsec_").unwrap();
            assert!(!shown.contains(key) && !stored.contains(key));
        }
        timed.clock.advance(DAY);
        rename(&chat, "One").await;
        assert_eq!(receiver.until(2).await[1].headers["webhook-signature"].matches("v1,").count(), 1);
    }

    async fn only_admins_subscribe_and_only_to_allowed_addresses(setup) {
        let (mut installation, receiver, unlisted) = (setup.prepare().await, Receiver::start().await, Receiver::start().await);
        let strict = format!("{}{NO_DOCKER}", installation.settings);
        installation.settings = strict.replace("allow_private = [", &format!("allow_private = [{:?}, ", receiver.address));
        installation.start().await;
        let (admin, outsider) = (installation.admin("first").await, installation.admin("second").await);
        let create = async |client: &Client, field: &str, value: Value| {
            let mut webhook = json!({ "url": receiver.url(), "kinds": ["error"] });
            webhook[field] = value;
            client.call("POST", "webhooks", webhook).await
        };
        for (field, value, words) in [
            ("url", json!(unlisted.url()), "private or loopback"),
            ("url", json!("file:///hook"), "https://"),
            ("url", json!(format!("http://user:password@{}", receiver.address)), "password"),
            ("url", json!(receiver.url() + &"x".repeat(3_000)), "2048"),
            ("kinds", json!([]), "is empty"),
            ("kinds", json!(["turn.complete"]), "turn.completed"),
            ("kinds", json!(["assistant.delta"]), "only streams"),
        ] {
            let answer = create(&admin, field, value).await;
            assert_eq!(answer.body["error"]["field"], field);
            answer.refused(400, "invalid_input", words);
        }
        let chat = setup.thread(&admin).await;
        create(&outsider, "threadId", json!(chat.id)).await.refused(404, "not_found", "thread");
        let member = installation.user("member@first.example", "first");
        create(&member, "threadId", Value::Null).await.refused(403, "forbidden", "admin");
        member.call("GET", "webhooks", Value::Null).await.refused(403, "forbidden", "admin");

        // Every kind that the OpenAPI document knows, but for the one that is not stored.
        let kinds: Vec<_> = admin.list("webhooks/kinds").await.iter().map(|it| it["kind"].clone()).collect();
        let variants = admin.get("openapi.json").await["components"]["schemas"]["Event"]["oneOf"].take();
        assert_eq!(kinds.len() + 1, variants.as_array().unwrap().len());
        for _ in 1..100 {
            create(&outsider, "kinds", json!(kinds)).await.expect(201);
        }
        create(&outsider, "kinds", json!(["plan", "plan"])).await.expect(201);
        create(&outsider, "kinds", json!(["plan"])).await.refused(409, "conflict", "100");

        // The rules hold for each attempt, and not only when the address is entered.
        let subscription = Subscription::to_titles(&admin, &receiver).await;
        assert_eq!(admin.list("webhooks").await.len(), 1);
        installation.kill();
        installation.settings = strict;
        installation.start().await;
        rename(&chat, "Refused").await;
        assert_has(text(&subscription.after(1).await["attempts"][0]["error"]), "private or loopback");
        assert!(receiver.until(0).await.is_empty());
    }
}
