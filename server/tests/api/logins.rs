//! Subscriptions, with the real CLIs signing in at stand-ins for the vendors.

use futures::future::join_all;
use ongoing_testkit::vendors::{EMAIL, Vendors};

use crate::{
    accounts::PASSWORD,
    apps::{self, App},
    backups,
    members::{path_of, token_in},
    support::*,
};

/// A person with no gateway provider.
struct Subscriber {
    setup: Setup,
    installation: Installation,
    vendors: Vendors,
    client: Client,
}

impl Subscriber {
    async fn start(setup: Setup) -> Self {
        let (mut installation, vendors) = (setup.prepare().await, Vendors::start().await);
        installation.settings += &settings_for(&vendors);
        installation.log = Some(installation.scratch.path().join("server.log"));
        installation.start_with(&[("RUST_LOG", "debug")]).await;
        let client = installation.user("owner@example.com", "first");
        Self { setup, installation, vendors, client }
    }

    async fn signed_in(setup: Setup) -> Self {
        let subscriber = Self::start(setup).await;
        subscriber.sign_in(&format!("agents/logins/{}", setup.agent)).await;
        subscriber
    }

    async fn thread(&self) -> Chat {
        let settings =
            json!({ "providerId": "subscription", "network": { "policy": "closed", "hosts": [] } });
        self.setup.thread_with(&self.client, settings).await
    }

    async fn sign_in(&self, path: &str) {
        let prompt = self.client.post(&format!("{path}/login"), Value::Null).await;
        assert_eq!(prompt["status"], "pending");
        if let Some(user_code) = prompt["userCode"].as_str() {
            self.vendors.issuer().enter(user_code);
        } else {
            let code = self.vendors.issuer().approve(text(&prompt["url"]));
            self.client.post(&format!("{path}/code"), json!({ "code": code })).await;
        }
        eventually("the sign-in", async || self.client.get(path).await["status"] != "pending")
            .await;
        let login = self.client.get(path).await;
        assert_eq!(
            (&login["status"], &login["account"]["email"]),
            (&json!("signed_in"), &json!(EMAIL)),
            "{login}"
        );
    }

    fn login_volumes(&self) -> Vec<String> {
        self.installation.volumes().into_iter().filter(|name| name.ends_with("-login")).collect()
    }
}

/// They lead to the stand-ins.
pub fn settings_for(vendors: &Vendors) -> String {
    format!(
        "network.proxy = {}\nnetwork.no_proxy = ['127.0.0.1']\nnetwork.ca_certificates = [{}]\n",
        json!(vendors.proxy),
        json!(vendors.ca_certificate),
    )
}

fn auth(chat: &Chat) -> String {
    format!("{}/auth", chat.path)
}

async fn status(chat: &Chat) -> Value {
    chat.client.get(&auth(chat)).await["status"].take()
}

fn statuses(log: &Log) -> String {
    log.joined("turn.completed", "status")
}

scenarios! {
    async fn a_backup_holds_no_login_and_the_original_keeps_its_own(setup) {
        let person = Subscriber::signed_in(setup).await;
        let mut chat = person.thread().await;
        chat.turn("say: Signed in.").await;
        let mut restored = backups::successor(&person.installation, setup.database).await;
        assert_succeeds(&mut backups::restore(&restored, &backups::back_up(&person.installation, &[])));
        restored.start().await;

        let there = Client::new(&restored.address, person.client.key.as_deref());
        assert_eq!(status(&Chat::new(&there, &chat.id)).await, "signed_out");
        assert!(restored.volumes().iter().all(|name| !name.ends_with("-login")));
        assert_has(chat.turn("say: Still signed in.").await.text(), "Still signed in.");
    }

    async fn work_waits_behind_one_sign_in_and_the_login_serves_on(setup) {
        let mut person = Subscriber::start(setup).await;
        let mut chat = person.thread().await;
        assert_eq!(status(&chat).await, "signed_out");
        chat.send("The word is word-heron.").await;
        chat.send("write: notes.txt one\nrun: echo ran >> runs.txt\nread: notes.txt\nsay: All done.").await;
        chat.until_state("live").await;
        chat.sleep().await;
        person.installation.kill();
        person.installation.start_with(&[("RUST_LOG", "debug")]).await;
        let held = chat.get().await;
        assert_eq!((&held["hold"]["reason"], &held["busy"]), (&json!("sign_in"), &json!(false)));
        assert!(person.vendors.model().requests().is_empty());

        person.sign_in(&auth(&chat)).await;
        let log = chat.until("thread.settled").await;
        assert_has(log.text(), "All done.");
        assert_eq!(log.all("tool.result").len(), 3, "{log:?}");
        let history = chat.history().await;
        history.only("auth.required");
        assert!(history.all("notice").is_empty() && history.all("input.undelivered").is_empty(), "{history:?}");
        assert_eq!(chat.get().await["hold"], Value::Null);

        chat.sleep().await;
        let log = chat.turn("run: cat runs.txt\nrecall: word-").await;
        assert_eq!((log.output().matches("ran").count(), log.text()), (1, "I recall word-heron.".into()));
        let mut next = person.thread().await;
        let log = next.turn("run: ls -A /login; cat /login/auth.json /login/.credentials.json").await;
        assert_has(log.output(), "[hidden: login token]");
        assert_eq!(person.login_volumes().len(), 1);

        let models = person.client.list(&format!("agents/models?agent={}&providerId=subscription", setup.agent)).await;
        let default = models.iter().find(|model| model["isDefault"] == true).expect("a default model");
        let request = person.vendors.model().requests().pop().unwrap();
        assert_eq!(request.body()["model"], default["id"]);
        match setup.agent {
            "claude" => assert_has(&request.headers["anthropic-beta"], "oauth-"),
            _ => assert!(default["id"] == "gpt-subscriber" && request.headers.contains_key("chatgpt-account-id")),
        }
        let log = std::fs::read_to_string(person.installation.log.as_ref().unwrap()).unwrap();
        let stored = dump(&person.installation, &["logins", "events", "inbox", "threads", "audit_entries", "model_requests"]).await + &log;
        for secret in &person.vendors.issuer().secrets {
            assert!(!stored.contains(secret), "{secret} was kept");
        }
    }

    async fn an_admin_who_takes_an_account_gets_no_login_with_it(setup) {
        let mut person = Subscriber::start(setup).await;
        let admin = std::mem::replace(&mut person.client, person.installation.user("member@example.com", "first"));
        let (login, member) = (format!("agents/logins/{}", setup.agent), path_of(&person.client).await);
        person.sign_in(&login).await;
        let link = admin.post(&format!("{member}/reset-link"), Value::Null).await;
        assert_eq!(person.client.get(&login).await["status"], "signed_in");

        person.installation.anonymous().post("auth/reset-password", json!({ "token": token_in(&link["url"]), "password": PASSWORD })).await;
        assert_eq!(person.client.get(&login).await["status"], "signed_out");
        eventually("the login to go", async || person.login_volumes().is_empty()).await;

        person.sign_in(&login).await;
        let mut chat = person.thread().await;
        chat.send("say: Working.\nhold: never").await;
        chat.until("turn.started").await;
        admin.delete(&member).await;
        eventually("the login to go with its owner", async || person.login_volumes().is_empty()).await;
    }

    async fn guardrails_and_the_request_log_hold_on_a_subscription(setup) {
        let person = Subscriber::signed_in(setup).await;
        let (mut chat, token) = (person.thread().await, format!("ghp_{}", "aB3".repeat(12)));
        let log = chat.turn(&format!("run: echo {token}\nsay: It is {token}")).await;
        assert_eq!((log.output().trim(), log.text()), (&*token, format!("It is {token}")));
        assert_eq!(log.only("guardrail")["name"], "GitHub token");
        let requests = person.vendors.model().requests();
        assert!(requests.iter().all(|it| it.contains("MASKED_GITHUB_TOKEN_") && !it.contains(&token)));

        let records = person.client.list("gateway/requests").await;
        let record = records.iter().find(|it| it["outputTokens"] != 0).expect("an answer");
        assert_has(text(&record["providerName"]), " subscription");
        assert_eq!((text(&record["threadId"]), text(&record["findings"][0]["action"])), (&*chat.id, "mask"));
    }

    async fn a_closed_network_opens_only_for_the_refresh(setup) {
        let person = Subscriber::start(setup).await;
        let mut chat = person.thread().await;
        chat.until_state("live").await;
        person.sign_in(&auth(&chat)).await;
        assert_eq!(chat.turn("say: One").await.text(), "One");
        person.vendors.issuer().expire_access_tokens();
        assert_eq!(chat.turn("say: Two").await.text(), "Two");
        assert_eq!(person.vendors.issuer().refreshes, 1);

        let (issuer, backend) = match setup.agent {
            "claude" => ("platform.claude.com", "api.anthropic.com"),
            _ => ("auth.openai.com", "chatgpt.com"),
        };
        let tunnels = format!(
            "run: for to in {issuer} {issuer}:8443 {backend}; do curl -so /dev/null -w '%{{http_connect}} ' https://$to; done"
        );
        assert_has(chat.turn(&tunnels).await.output(), "200 403 403");
    }

    async fn ten_threads_that_wake_together_refresh_once(setup) {
        let person = Subscriber::start(setup).await;
        let mut chats = Vec::new();
        for _ in 0..10 {
            chats.push(person.thread().await);
            chats.last_mut().unwrap().sleep().await;
        }
        // So little that the CLIs hold the token for expired.
        person.vendors.issuer().lifetime_seconds = 1;
        person.sign_in(&auth(&chats[0])).await;
        let before = {
            let mut issuer = person.vendors.issuer();
            issuer.lifetime_seconds = 3_600;
            issuer.expire_access_tokens();
            issuer.refreshes
        };
        for log in join_all(chats.iter_mut().map(|chat| chat.turn("say: Awake"))).await {
            assert_eq!(log.text(), "Awake", "{log:?}");
        }
        let refreshes = { let issuer = person.vendors.issuer(); (issuer.refreshes - before, issuer.refused_refreshes) };
        assert_eq!(refreshes, (1, 0));

        // Refused in mid-life, a token is refreshed by whoever is first, and the others follow.
        person.vendors.issuer().expire_access_tokens();
        for log in join_all(chats.iter_mut().map(|chat| chat.turn("say: Again"))).await {
            assert!(statuses(&log).ends_with("completed") && log.all("auth.required").is_empty(), "{log:?}");
        }
        assert_eq!(status(&chats[0]).await, "signed_in");
    }

    async fn a_login_that_the_vendor_ends_costs_no_work(setup) {
        let person = Subscriber::signed_in(setup).await;
        let (mut chat, mut other) = (person.thread().await, person.thread().await);
        chat.turn("say: One").await;
        person.vendors.issuer().revoke_everything();
        chat.send("The word is word-heron.").await;
        chat.until("auth.required").await;
        assert_has(text(&chat.next_of("turn.completed").await["error"]), "no longer accepts");
        assert_eq!(status(&other).await, "expired");
        other.send("say: Other").await;
        other.until("auth.required").await;

        person.sign_in(&auth(&other)).await;
        assert_eq!(other.until("thread.settled").await.text(), "Other");
        let log = chat.until("thread.settled").await;
        assert_eq!(statuses(&log), "completed", "{log:?}");
        assert!(person.vendors.model().wait_for_request("cut short").await.contains("word-heron"));
        chat.history().await.only("auth.required");
    }

    async fn a_login_that_is_gone_from_its_volume_is_asked_for(setup) {
        let person = Subscriber::signed_in(setup).await;
        let mut chat = person.thread().await;
        chat.turn("say: One").await;
        docker(&["exec", &person.installation.container_of(&chat.id), "find", "/login", "-mindepth", "1", "-delete"]);
        chat.sleep().await;
        chat.send("say: Two").await;
        chat.until("auth.required").await;
        assert_eq!(status(&chat).await, "expired");
    }

    async fn signing_out_removes_the_login_and_keeps_the_threads(setup) {
        let person = Subscriber::signed_in(setup).await;
        let (mut chat, mut resting) = (person.thread().await, person.thread().await);
        resting.turn("say: One").await;
        chat.send("hold: never").await;
        person.vendors.model().wait_for_request("hold: never").await;
        let (login, volume) = (person.client.get(&auth(&chat)).await, person.login_volumes().remove(0));
        let named: Vec<_> = login["threads"].as_array().unwrap().iter().map(|it| text(&it["id"])).collect();
        assert_eq!(named, [&chat.id, &resting.id]);

        person.client.delete(&auth(&resting)).await;
        assert_eq!(status(&chat).await, "signed_out");
        let log = chat.until_state("idle").await;
        assert_eq!((log.all("auth.required").len(), statuses(&log)), (1, "interrupted".into()));
        assert!(resting.until_state("idle").await.all("auth.required").is_empty());
        eventually("the volume to go", async || !person.login_volumes().contains(&volume)).await;
        assert_eq!(person.vendors.issuer().revocations, 1);

        resting.send("say: Cancelled").await;
        resting.post("input.interrupt", json!({})).await.expect(202);
        assert_eq!(resting.until("thread.settled").await.only("input.undelivered")["status"], "cancelled");
        person.sign_in(&auth(&chat)).await;
        assert_eq!(statuses(&chat.until("thread.settled").await), "completed");
        assert_eq!(resting.turn("say: Two").await.text(), "Two");
    }

    async fn an_app_is_named_before_signing_out_and_its_run_waits(setup) {
        let person = Subscriber::signed_in(setup).await;
        let mut chat = person.thread().await;
        let app = App::register(&mut chat, "digest", apps::OK, "").await;
        assert_eq!(person.client.get(&auth(&chat)).await["threads"][0]["apps"], json!(["digest"]));
        person.client.delete(&auth(&chat)).await;
        chat.until_state("idle").await;

        app.act("run").await;
        chat.until("auth.required").await;
        person.sign_in(&auth(&chat)).await;
        assert_eq!(chat.next_of("app.run_result").await["status"], "ok");
        assert_eq!(app.list("runs").await.len(), 1);
    }

    async fn a_removed_member_loses_the_login_and_the_work_that_waits(setup) {
        let mut person = Subscriber::start(setup).await;
        let member = person.installation.user("member@example.com", "first");
        let admin = std::mem::replace(&mut person.client, member);
        let mut chat = person.thread().await;
        person.sign_in(&auth(&chat)).await;
        person.vendors.model().limit(Some(3_600));
        chat.send("say: One").await;
        chat.until_state("idle").await;

        admin.delete(&format!("members/{}", text(&chat.get().await["ownerId"]))).await;
        assert_eq!(admin.get(&chat.path).await["hold"], Value::Null);
        eventually("the volume to go", async || person.login_volumes().is_empty()).await;
        assert_eq!(person.vendors.issuer().revocations, 1);
    }

    async fn another_kind_of_provider_gets_another_container(setup) {
        let person = Subscriber::start(setup).await;
        let (kind, path) = if setup.agent == "claude" { ("anthropic", "") } else { ("openai", "/v1") };
        let base_url = format!("{}{path}", person.installation.model.url());
        let provider = json!({ "name": "Scripted", "kind": kind, "baseUrl": base_url, "apiKey": MODEL_KEY });
        let provider = person.client.post("gateway/providers", provider).await["id"].take();
        let mut chat = person.thread().await;
        let has_login = "run: grep -c ' /login ' /proc/mounts; true\nrecall: word-";
        chat.until_state("live").await;
        chat.send(&format!("word-heron\n{has_login}")).await;

        chat.change(json!({ "providerId": provider })).await;
        assert_eq!(chat.until("thread.settled").await.output().trim(), "0");
        assert_eq!(status(&chat).await, "not_required");
        chat.client.call("POST", &format!("{}/login", auth(&chat)), Value::Null).await.refused(409, "conflict", "no sign-in");

        chat.change(json!({ "providerId": "subscription" })).await;
        person.sign_in(&auth(&chat)).await;
        let log = chat.turn(has_login).await;
        assert_eq!((log.output().trim(), &*log.text()), ("1", "I recall word-heron."));
    }

    async fn each_region_has_a_login_of_its_own(setup) {
        let mut person = Subscriber::start(setup).await;
        person.installation.kill();
        person.installation.settings += "regions = [{ id = 'near' }, { id = 'far' }]\n";
        person.installation.start().await;
        let (client, path) = (&person.client, format!("agents/logins/{}", setup.agent));

        let prompt = client.post(&format!("{path}/login"), json!({ "regionId": "far" })).await;
        if let Some(user_code) = prompt["userCode"].as_str() {
            person.vendors.issuer().enter(user_code);
        } else {
            let code = person.vendors.issuer().approve(text(&prompt["url"]));
            client.post(&format!("{path}/code"), json!({ "code": code, "regionId": "far" })).await;
        }
        let far = format!("{path}?regionId=far");
        eventually("the sign-in", async || client.get(&far).await["status"] == "signed_in").await;
        let mut logins = client.list("agents/logins").await;
        logins.retain(|login| login["status"] != "signed_out");
        assert_eq!(logins, [json!({ "agent": setup.agent, "regionId": "far", "status": "signed_in" })]);
        assert_eq!(status(&person.thread().await).await, "signed_out");
        client.call("GET", &format!("{path}?regionId=moon"), Value::Null).await.refused(400, "invalid_input", "regionId");

        client.delete(&path).await;
        assert_eq!(client.get(&far).await["status"], "signed_out");
    }

    async fn a_sign_in_is_joined_and_a_wrong_code_ends_it(setup) {
        let person = Subscriber::start(setup).await;
        let (client, path) = (&person.client, format!("agents/logins/{}", setup.agent));
        let enter = async |code: &str| client.call("POST", &format!("{path}/code"), json!({ "code": code })).await;
        enter("early").await.expect(409);
        let begin = async || client.post(&format!("{path}/login"), Value::Null).await;
        let (first, second) = tokio::join!(begin(), begin());
        assert!(first == second && text(&first["url"]).starts_with("https://"), "{first} {second}");
        enter("two words").await.refused(400, "invalid_input", "`code`");
        if setup.agent == "claude" {
            enter("wrong").await.refused(422, "sign_in_failed", "code");
            assert_has(text(&client.get(&path).await["error"]), "did not finish");
        } else {
            enter("wrong").await.refused(409, "conflict", "userCode");
            client.delete(&path).await;
        }
        assert_eq!(client.get(&path).await["status"], "signed_out");
        eventually("its sandbox to go", async || person.installation.sandboxes().is_empty()).await;

        person.sign_in(&path).await;
        let thread = client.post("agents/threads", json!({ "network": { "policy": "closed", "hosts": [] } })).await;
        assert_eq!((text(&thread["providerId"]), text(&thread["agent"])), ("subscription", setup.agent));
    }

    async fn nobody_else_gets_near_a_login(setup) {
        let (installation, admin) = setup.start_without_docker().await;
        let member = installation.user("member@first.example", "first");
        let team = member.post("agents/projects", json!({ "name": "Shared", "team": true })).await["id"].take();
        let in_team = json!({ "agent": setup.agent, "providerId": "subscription", "projectId": team });
        for path in ["agents/threads", "agents/warm"] {
            member.call("POST", path, in_team.clone()).await.refused(400, "invalid_input", "team's project");
        }
        let shared = setup.thread_with(&member, json!({ "projectId": team })).await;
        let change = json!({ "providerId": "subscription" });
        member.call("PATCH", &shared.path, change.clone()).await.refused(400, "invalid_input", "`providerId`");

        let own = setup.thread_with(&member, change).await;
        let project = format!("agents/projects/{}", text(&own.get().await["projectId"]));
        member.call("PATCH", &project, json!({ "team": true })).await.refused(409, "conflict", "subscription");
        admin.call("PATCH", &project, json!({ "trusted": true })).await.refused(403, "forbidden", "only they");
        let variable = json!({ "name": "BASH_ENV", "value": "script" });
        admin.call("POST", &format!("{project}/variables"), variable).await.refused(403, "forbidden", "only they");
        admin.patch(&project, json!({ "name": "Renamed" })).await;
        Chat::new(&admin, &own.id).post("input.text", json!({ "text": "Hello" })).await.expect(403);
        admin.call("DELETE", &auth(&own), Value::Null).await.refused(403, "forbidden", "owner");
        let seen = admin.get(&auth(&own)).await;
        assert_eq!((&seen["status"], &seen["threads"]), (&json!("signed_out"), &json!([])));
        own.act("end").await;
        member.patch(&project, json!({ "team": true })).await;
    }

    async fn the_operator_can_turn_subscriptions_off(setup) {
        let (_installation, admin) = setup.start_with(&format!("subscriptions = false\n{NO_DOCKER}")).await;
        assert!(admin.list("agents/logins").await.is_empty());
        let thread = json!({ "providerId": "subscription" });
        admin.call("POST", "agents/threads", thread).await.refused(403, "forbidden", "operator");
        let begin = format!("agents/logins/{}/login", setup.agent);
        admin.call("POST", &begin, Value::Null).await.refused(403, "forbidden", "operator");
    }

    async fn a_subscriptions_usage_limit_is_waited_out(setup) {
        let person = Subscriber::signed_in(setup).await;
        let mut chat = person.thread().await;
        person.vendors.model().limit(Some(3_600));
        chat.send("say: One").await;
        assert_has(chat.until_state("idle").await.joined("notice", "message"), "usage limit");
        assert_eq!(chat.get().await["hold"]["reason"], "usage_limit");

        // A person's message tries at once.
        person.vendors.model().limit(None);
        assert!(chat.turn("say: Two").await.text().ends_with("Two"));
        assert_eq!(chat.get().await["hold"], Value::Null);
    }
}
