//! Notifications, as a push service and the device behind it get them.

use ongoing_testkit::push::PushService;

use crate::{
    accounts::{PASSWORD, cookie, sign_in, with_cookie},
    apps::{self, App},
    decisions, members,
    support::*,
};

const SUBSCRIPTIONS: &str = "push/subscriptions";

/// With the setting that lets the server reach it, beside the scripted model.
async fn start(setup: Setup, settings: &str) -> (Timed, Client, PushService) {
    let (service, (mut timed, admin)) =
        (PushService::start().await, setup.start_with_clock_and(settings).await);
    timed.installation.allow_private(&service.address);
    timed.restart_after(std::time::Duration::ZERO).await;
    (timed, admin, service)
}

/// Gives the subscription's path.
pub async fn subscribe(client: &Client, service: &PushService, name: &str, kinds: Value) -> String {
    let mut new = service.subscription(name);
    (new["name"], new["kinds"]) = (json!(name), kinds);
    let subscription = client.call("POST", SUBSCRIPTIONS, new).await.expect(201);
    format!("{SUBSCRIPTIONS}/{}", text(&subscription["id"]))
}

async fn names(client: &Client) -> Value {
    client.list(SUBSCRIPTIONS).await.iter().map(|it| it["name"].clone()).collect()
}

async fn send_test(client: &Client, subscription: &str) -> Value {
    client.post(&format!("{subscription}/test"), Value::Null).await["error"].take()
}

/// Lets all that is queued fall due, and checks that none of it is sent.
async fn assert_silent(timed: &Timed, client: &Client, service: &mut PushService, own: &str) {
    eventually("an empty queue", async || {
        timed.clock.advance(MINUTE / 6);
        dump(&timed.installation, &["push_messages"]).await.is_empty()
    })
    .await;
    send_test(client, own).await;
    assert_eq!(service.next().await.message["tag"], "test");
}

scenarios! {
    async fn each_kind_reaches_the_owners_devices_that_want_it(setup) {
        let (timed, admin, mut service) = start(setup, "").await;
        let phone = subscribe(&admin, &service, "phone", json!(["permission", "decision", "failedRun"])).await;
        subscribe(&timed.installation.user("member@first.example", "first"), &service, "theirs", Value::Null).await;
        let mut chat = setup.thread_with(&admin, json!({ "title": "Größe", "permissionMode": "ask" })).await;
        let page = format!("/threads/{}", chat.id);

        chat.send(&format!("run: touch made # {}", "長".repeat(2_000))).await;
        let (request, pushed) = (chat.next_of("permission_request").await, service.next().await);
        assert_eq!((&*pushed.to, &pushed.sender_key), ("phone", &text(&admin.get("push/key").await["publicKey"]).to_owned()));
        assert!(pushed.ttl <= 300, "it is of no use once the request has expired");
        assert_has(text(&pushed.message["body"]), "asks to run: touch made");
        assert_eq!(json!([pushed.message["title"], pushed.message["path"], pushed.message["tag"]]), json!(["Größe", page, request["requestId"]]));
        chat.change(json!({ "permissionMode": "skip" })).await;
        chat.until("thread.settled").await;

        let app = App::register(&mut chat, "digest", apps::FAILED, "").await;
        let fine = App::register(&mut chat, "fine", apps::OK, "").await;
        admin.patch(&phone, json!({ "kinds": ["failedRun", "finishedTurn"] })).await;
        fine.run(&mut chat).await;
        let log = app.run(&mut chat).await;
        let result = log.iter().find(|event| event["kind"] == "app.run_result").unwrap();
        let message = service.next().await.message;
        assert_eq!(json!([message["body"], message["path"]]), json!(["digest failed: No luck.", format!("{page}/at/{}", result["seq"])]));
        assert_silent(&timed, &admin, &mut service, &phone).await;

        chat.turn("say: Done.").await;
        assert_has(text(&service.next().await.message["body"]), "has finished");
        chat.turn("fail: 400 final").await;
        assert_has(text(&service.next().await.message["body"]), "The turn failed.");

        admin.patch(&phone, json!({ "kinds": ["decision"] })).await;
        let decision = decisions::ask(&mut chat, "Ship it?", json!({})).await;
        let message = service.next().await.message;
        let place = format!("{page}/approvals/{}", decision.rsplit('/').next().unwrap());
        assert_eq!(json!([message["body"], message["path"]]), json!(["To decide: Ship it?", place]));
        assert_silent(&timed, &admin, &mut service, &phone).await;
    }

    async fn a_message_outlasts_failures_and_restarts_while_it_is_news(setup) {
        let (mut timed, admin, mut service) = start(setup, "").await;
        let phone = subscribe(&admin, &service, "phone", json!(["decision"])).await;
        let mut chat = setup.thread(&admin).await;
        service.answer("phone", 503);
        let decision = decisions::ask(&mut chat, "Ship it?", json!({})).await;
        let first = service.next().await;
        timed.restart_after(MINUTE).await;
        let second = service.next().await;
        assert_eq!((second.message, second.sender_key), (first.message, first.sender_key));

        // Neither a question that is answered nor a turn that was seen is told of any more.
        admin.patch(&phone, json!({ "kinds": ["finishedTurn"] })).await;
        chat.turn("say: Done.").await;
        while service.next().await.message["tag"] != chat.id {}
        admin.patch(&phone, json!({ "kinds": [] })).await;
        chat.act("end").await;
        chat.act("read").await;
        assert_ne!(admin.get(&decision).await["status"], "open");
        send_test(&admin, &phone).await;
        while service.next().await.message["tag"] != "test" {}
        assert_silent(&timed, &admin, &mut service, &phone).await;

        admin.patch(&phone, json!({ "kinds": ["decision"] })).await;
        service.answer("phone", 410);
        decisions::ask(&mut setup.thread(&admin).await, "Anyone?", json!({})).await;
        eventually("the subscription to go", async || names(&admin).await == json!([])).await;
    }

    async fn a_subscription_ends_with_its_session_its_key_or_its_member(setup) {
        let (timed, admin, service) = start(setup, NO_DOCKER).await;
        let (visitor, member) = (timed.installation.anonymous(), timed.installation.user("member@first.example", "first"));
        member.call("PUT", "me/password", json!({ "newPassword": PASSWORD })).await.expect(204);
        let browser = async |name: &str| {
            let cookie = cookie(&sign_in(&visitor, "member@first.example", PASSWORD).await);
            let mut new = service.subscription(name);
            new["name"] = json!(name);
            assert_eq!(with_cookie(&visitor, &cookie, "POST", SUBSCRIPTIONS, new).await.expect(201)["isCurrent"], true);
            cookie
        };
        let (laptop, _phone) = (browser("laptop").await, browser("phone").await);
        let key = member.post("api-keys", json!({ "name": "Pager" })).await;
        let script = Client::new(&timed.installation.address, key["key"].as_str());
        subscribe(&script, &service, "pager", Value::Null).await;
        subscribe(&script, &service, "pager", Value::Null).await;
        assert_eq!(names(&member).await, json!(["laptop", "phone", "pager"]));
        assert!(member.list(SUBSCRIPTIONS).await.iter().all(|it| it["isCurrent"] == false));
        assert_eq!(names(&admin).await, json!([]));

        with_cookie(&visitor, &laptop, "POST", "auth/sign-out", json!({})).await.success();
        member.delete(&format!("api-keys/{}", text(&key["id"]))).await;
        assert_eq!(names(&member).await, json!(["phone"]));
        admin.delete(&members::path_of(&member).await).await;
        assert_eq!(dump(&timed.installation, &["push_subscriptions"]).await, "");
    }

    async fn an_address_is_checked_sealed_and_dropped_when_it_is_gone(setup) {
        let (mut timed, admin, service) = start(setup, NO_DOCKER).await;
        let (_held, private) = closed_port();
        let off_the_curve = format!("BA{}", "A".repeat(85));
        for (field, value, words) in [
            ("/endpoint", &*private, "`endpoint` is refused"),
            ("/endpoint", "mailto:a@example.com", "`endpoint` must be"),
            ("/keys/p256dh", &off_the_curve, "`keys.p256dh`"),
            ("/keys/auth", "c2hvcnQ", "`keys.auth`"),
        ] {
            let mut new = service.subscription("phone");
            *new.pointer_mut(field).unwrap() = json!(value);
            admin.call("POST", SUBSCRIPTIONS, new).await.refused(400, "invalid_input", words);
        }

        let mut devices = Vec::new();
        for number in 0..20 {
            devices.push(subscribe(&admin, &service, &number.to_string(), Value::Null).await);
        }
        admin.call("POST", SUBSCRIPTIONS, service.subscription("more")).await.refused(409, "conflict", "20 devices");
        let stored = dump(&timed.installation, &["push_subscriptions", "audit_entries"]).await;
        let auth = service.subscription("0")["keys"]["auth"].take();
        assert!(!stored.contains(&format!("{}/0", service.address)) && !stored.contains(text(&auth)));

        assert_eq!(send_test(&admin, &devices[0]).await, Value::Null);
        for (number, status, words) in [(1, 403, "answered 403"), (2, 404, "has ended"), (3, 410, "has ended")] {
            service.answer(&number.to_string(), status);
            assert_has(text(&send_test(&admin, &devices[number]).await), words);
        }
        admin.delete(&devices[4]).await;
        assert_eq!(admin.list(SUBSCRIPTIONS).await.len(), 17);

        // The rules for addresses hold for each message, not only for a new subscription.
        timed.installation.settings = timed.installation.settings.replace(&format!("'{}', ", service.address), "");
        timed.restart_after(MINUTE).await;
        assert_has(text(&send_test(&admin, &devices[0]).await), "private");
    }
}
