//! OAuth 2 as a provider's credential, against a real issuer.

use std::time::Duration;

use futures::future::join_all;
use ongoing_testkit::ScriptedModel;

use crate::{backups, support::*};

const SECRET: &str = "client-secret-0123456789abcdef";
const HOUR: Duration = Duration::from_secs(60 * 60);

/// An owner, and a provider whose model takes any token.
struct Scene {
    timed: Timed,
    owner: Client,
    issuer: Issuer,
    model: ScriptedModel,
    id: String,
    path: String,
}

impl Scene {
    async fn start(setup: Setup, grant: &str) -> Self {
        let ((timed, _), issuer) = tokio::join!(setup.start_with_clock(), Issuer::start());
        let (owner, model) = (timed.installation.owner("own"), ScriptedModel::start(None).await);
        let provider = json!({
            "name": "Corporate", "kind": "openai-chat", "baseUrl": format!("{}/v1", model.url()),
            "oauth": client(&issuer, grant), "verify": true,
        });
        let id = text(&owner.post("gateway/providers", provider).await["id"]).to_owned();
        Self { timed, owner, issuer, model, path: format!("gateway/providers/{id}"), id }
    }

    async fn ask(&self, script: &str) -> Answer {
        let request = json!({ "model": "m", "messages": [{ "role": "user", "content": script }] });
        self.owner.call("POST", &format!("/gateway/{}/v1/messages", self.id), request).await
    }

    /// Sends many requests at once, and gives the one exchange with the issuer that they caused.
    async fn renew(&self) -> Value {
        let (exchanges, requests) =
            (self.issuer.exchanges().await.len(), self.model.requests().len());
        for answer in join_all((0..8).map(|_| self.ask("say: Hi."))).await {
            answer.success();
        }
        let mut new = self.issuer.exchanges().await.split_off(exchanges);
        assert_eq!(new.len(), 1, "{new:?}");
        let bearer = format!("Bearer {}", text(&new[0]["answer"]["access_token"]));
        assert!(
            self.model.requests()[requests..]
                .iter()
                .all(|it| it.headers["authorization"] == bearer)
        );
        new.remove(0)
    }

    /// Where the issuer sends the browser back to, as a path.
    async fn visit_issuer(&self) -> String {
        let consent = self.owner.post(&format!("{}/oauth/authorize", self.path), Value::Null).await;
        for part in
            ["code_challenge_method=S256", "scope=models+offline_access", "audience=gateway"]
        {
            assert_has(text(&consent["url"]), part);
        }
        let back = self.issuer.authorize(text(&consent["url"])).await;
        back[back.find("/providers/oauth/callback").unwrap()..].to_owned()
    }

    async fn consent(&self) {
        assert_eq!(come_back(&self.owner, &self.visit_issuer().await).await, "/settings/providers");
        assert_eq!(self.credential().await, "oauth");
    }

    async fn credential(&self) -> Value {
        self.owner.get(&self.path).await["credential"].take()
    }
}

pub fn client(issuer: &Issuer, grant: &str) -> Value {
    json!({
        "grant": grant, "clientId": "ongoing", "clientSecret": SECRET,
        "authorizationUrl": format!("{}/authorize", issuer.url), "tokenUrl": format!("{}/token", issuer.url),
        "scopes": ["models", "offline_access"], "parameters": { "audience": "gateway" },
    })
}

async fn come_back(client: &Client, path: &str) -> String {
    client.call("GET", path, Value::Null).await.header("location").to_owned()
}

scenarios! {
    async fn client_credentials_serve_an_agent_and_stay_secret(setup) {
        let mut scene = Scene::start(setup, "client_credentials").await;
        let first = scene.renew().await;
        assert_eq!((&first["form"]["scope"], &first["form"]["audience"]), (&json!("models offline_access"), &json!("gateway")));
        assert_has(text(&first["authorization"]), "Basic ");
        let token = text(&first["answer"]["access_token"]);

        scene.timed.restart_after(MINUTE).await;
        let exchanges = scene.issuer.exchanges().await.len();
        let mut chat = setup.thread(&scene.owner).await;
        assert_eq!(chat.get().await["model"], "gpt-6.3-astra", "the first that is listed");
        let log = chat.turn(&format!("run: echo {token} {SECRET}\nsay: Done.")).await;
        assert_has(log.output(), "[hidden: access token]");
        assert_eq!(scene.issuer.exchanges().await.len(), exchanges, "the token did not survive a restart");
        let places = [
            dump(&scene.timed.installation, &["providers", "events"]).await,
            scene.owner.get(&scene.path).await.to_string(),
            scene.owner.get(&format!("{}/oauth", scene.path)).await.to_string(),
            scene.model.requests().iter().map(|request| &*request.text).collect(),
        ];
        assert!(places.iter().all(|place| !place.contains(token) && !place.contains(SECRET)));
    }

    async fn a_token_is_renewed_when_it_expires_or_is_refused(setup) {
        let scene = Scene::start(setup, "client_credentials").await;
        scene.renew().await;
        scene.timed.clock.advance(HOUR);
        scene.renew().await;

        scene.timed.clock.advance(MINUTE);
        let before = (scene.issuer.exchanges().await.len(), scene.model.requests().len());
        for _ in 0..2 {
            scene.ask("fail: 401").await.refused(502, "provider_refused_key", "refused the access token");
        }
        let after = (scene.issuer.exchanges().await.len(), scene.model.requests().len());
        assert_eq!(after, (before.0 + 1, before.1 + 3), "only a token of some age is replaced");

        scene.timed.clock.advance(HOUR);
        scene.issuer.set(json!({ "tokenError": "invalid_client" })).await;
        scene.ask("say: Hi.").await.refused(502, "provider_refused_key", "“invalid_client”");
    }

    async fn an_issuer_that_bends_the_standard_is_understood(setup) {
        let scene = Scene::start(setup, "client_credentials").await;
        scene.issuer.set(json!({ "tokens": { "expires_in": "3599", "token_type": null, "scope": ["models"] } })).await;
        scene.renew().await;
        scene.timed.clock.advance(HOUR);
        scene.renew().await;

        scene.timed.clock.advance(HOUR);
        scene.issuer.set(json!({ "tokens": { "error": "invalid_client" } })).await;
        scene.ask("say: Hi.").await.refused(502, "provider_refused_key", "“invalid_client”");
    }

    async fn consent_lasts_through_rotation_until_it_is_withdrawn(setup) {
        let mut scene = Scene::start(setup, "authorization_code").await;
        assert_eq!(scene.credential().await, "needs_consent");
        scene.ask("say: Hi.").await.refused(502, "provider_needs_consent", "Press Authorize");
        scene.consent().await;
        assert!(scene.issuer.exchanges().await[0]["form"]["code_verifier"].is_string());
        assert_eq!(scene.owner.get(&scene.path).await["defaultModel"], "gpt-6.3-astra");

        // The issuer takes each refresh token once, so each new one must have been stored.
        for _ in 0..2 {
            scene.timed.restart_after(HOUR).await;
            assert_eq!(scene.renew().await["form"]["grant_type"], "refresh_token");
        }
        scene.timed.clock.advance(HOUR);
        scene.issuer.set(json!({ "tokenError": "server_error" })).await;
        scene.ask("say: Hi.").await.refused(502, "provider_unreachable", "answered 500");
        // An outage costs no consent, and neither does an answer without a new refresh token.
        scene.issuer.set(json!({ "tokenError": null, "tokens": { "refresh_token": null } })).await;
        for _ in 0..2 {
            scene.renew().await;
            scene.timed.clock.advance(HOUR);
        }

        scene.issuer.set(json!({ "tokenError": "invalid_grant" })).await;
        let exchanges = scene.issuer.exchanges().await.len();
        for _ in 0..2 {
            scene.ask("say: Hi.").await.refused(502, "provider_needs_consent", "“Corporate”");
        }
        assert_eq!((scene.credential().await, scene.issuer.exchanges().await.len()), (json!("needs_consent"), exchanges + 1));
        scene.issuer.set(json!({ "tokenError": null })).await;
        scene.consent().await;
        scene.ask("say: Hi.").await.success();
    }

    async fn a_restored_copy_cannot_spend_the_original_s_refresh_token(setup) {
        let scene = Scene::start(setup, "authorization_code").await;
        scene.consent().await;
        let mut copy = backups::successor(&scene.timed.installation, setup.database).await;
        assert_succeeds(&mut backups::restore(&copy, &backups::back_up(&scene.timed.installation, &[])));
        copy.start().await;
        let there = Client::new(&copy.address, scene.owner.key.as_deref());
        assert_eq!(there.get(&scene.path).await["credential"], "needs_consent");
        assert_eq!(scene.credential().await, "oauth");
    }

    async fn only_the_admin_who_set_out_can_come_back(setup) {
        let scene = Scene::start(setup, "authorization_code").await;
        let (back, other) = (scene.visit_issuer().await, scene.timed.installation.owner("other"));
        assert_has(come_back(&other, &back).await, "not+started+here+by+you");
        assert_has(come_back(&scene.owner, &back.replace("state=", "state=A")).await, "not+started+here+by+you");

        let mut changed = client(&scene.issuer, "authorization_code");
        changed["clientId"] = json!("another");
        scene.owner.patch(&scene.path, json!({ "oauth": changed })).await;
        assert_has(come_back(&scene.owner, &back).await, "just+been+changed");

        let late = scene.visit_issuer().await;
        scene.timed.clock.advance(HOUR);
        assert_has(come_back(&scene.owner, &late).await, "took+too+long");
        scene.issuer.set(json!({ "authorizeError": "access_denied" })).await;
        assert_has(come_back(&scene.owner, &scene.visit_issuer().await).await, "access_denied");
        assert!(scene.issuer.exchanges().await.is_empty());
    }

    async fn a_change_cannot_send_a_secret_or_a_token_elsewhere(setup) {
        let scene = Scene::start(setup, "authorization_code").await;
        scene.consent().await;
        let with = |field: &str, value: Value| {
            let mut client = client(&scene.issuer, "authorization_code");
            (client["clientSecret"], client[field]) = (Value::Null, value);
            json!({ "oauth": client })
        };
        let kept = scene.owner.patch(&scene.path, with("secretInBody", json!(false))).await;
        assert_eq!(kept["credential"], "oauth");

        let elsewhere = scene.timed.installation.model.url();
        for (change, words) in [
            (with("tokenUrl", json!(elsewhere)), "`oauth.clientSecret` must be entered again"),
            (json!({ "baseUrl": elsewhere }), "`oauth.clientSecret` must be entered again"),
            (with("authorizationUrl", json!("javascript:alert(1)")), "`oauth.authorizationUrl`"),
            (with("parameters", json!({ "code_challenge": "a" })), "`oauth.parameters`"),
            (json!({ "apiKey": MODEL_KEY, "oauth": client(&scene.issuer, "client_credentials") }), "`apiKey`"),
        ] {
            scene.owner.call("PATCH", &scene.path, change).await.refused(400, "invalid_input", words);
        }
        let moved = json!({ "baseUrl": elsewhere, "oauth": client(&scene.issuer, "authorization_code") });
        assert_eq!(scene.owner.patch(&scene.path, moved).await["credential"], "needs_consent");
        assert_eq!(scene.owner.patch(&scene.path, json!({ "apiKey": MODEL_KEY })).await["credential"], "api_key");

        // The issuer's address is a private one, which only the installation's owner may enter.
        let admin = scene.timed.installation.user("admin@third.example", "third");
        let provider = json!({ "name": "Private", "kind": "openai", "baseUrl": elsewhere, "oauth": client(&scene.issuer, "client_credentials") });
        admin.call("POST", "gateway/providers", provider).await.refused(400, "invalid_input", "`oauth.tokenUrl` is refused");
    }
}
