//! Signing in through OpenID Connect and GitHub.

use ongoing_testkit::github::GitHub;

use crate::{
    accounts::{PASSWORD, cookie, with_cookie},
    members::{path_of, token_in},
    support::*,
};

const PROVIDERS: &str = "installation/sign-in-providers";
const SECRET: &str = "dummy-client-secret";
const ADMIN: &str = "admin@first.example";

/// A browser that has been to the provider, and is about to come back.
struct Visit {
    server: Client,
    cookie: String,
    there: String,
    back: String,
}

impl Visit {
    async fn start(installation: &Installation, query: &str) -> Self {
        let server = installation.anonymous();
        let start =
            format!("{}?{query}", text(&server.get("auth/options").await["providers"][0]["url"]));
        let left = server.call("GET", &start, Value::Null).await;
        let there = left.header("location").to_owned();
        let (address, path) =
            there.strip_prefix("http://").and_then(|it| it.split_once('/')).expect(&there);
        let answer = Client::new(address, None).call("GET", &format!("/{path}"), Value::Null).await;
        let back = answer.header("location").strip_prefix(&server.origin).unwrap().to_owned();
        Self { cookie: cookie(&left), server, there, back }
    }

    /// The page that it ends on, and who is then signed in.
    async fn finish(&self) -> (String, Value) {
        let answer = with_cookie(&self.server, &self.cookie, "GET", &self.back, Value::Null).await;
        let me = with_cookie(&self.server, &cookie(&answer), "GET", "me", Value::Null).await;
        (answer.header("location").to_owned(), me.body)
    }

    async fn fails(&self, problem: &str) {
        let (page, me) = self.finish().await;
        assert_has(page, &format!("?problem={problem}"));
        assert_eq!(me["error"]["code"], "unauthenticated");
    }
}

async fn add_issuer(installation: &Installation) -> (Issuer, Client, Value) {
    let (issuer, owner) = (Issuer::start().await, installation.owner("first"));
    let new = json!({ "kind": "oidc", "name": "Example ID", "url": issuer.url, "clientId": "ongoing", "clientSecret": SECRET });
    let provider = owner.call("POST", PROVIDERS, new).await.expect(201);
    (issuer, owner, provider)
}

/// `more` adds to, or replaces, the claims of a verified address.
async fn vouch(issuer: &Issuer, email: &str, more: Value) {
    let mut claims = json!({ "sub": email, "email": email, "email_verified": true });
    claims.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    issuer.set(json!({ "claims": claims })).await;
}

scenarios! {
    async fn a_verified_address_signs_its_user_in(setup) {
        let (installation, admin) = setup.start_without_docker().await;
        let (issuer, owner, provider) = add_issuer(&installation).await;
        vouch(&issuer, "Admin@First.example", json!({})).await;
        let visit = Visit::start(&installation, "next=/approvals").await;
        assert!(["code_challenge_method=S256", "state=", "nonce=", "scope=openid"].iter().all(|it| visit.there.contains(it)));
        let (page, me) = visit.finish().await;
        assert_eq!((page.as_str(), &me["email"]), ("/approvals", &json!(ADMIN)));
        assert!(issuer.exchanges().await[0]["form"]["code_verifier"].is_string());
        visit.fails("expired").await;
        assert_eq!(Visit::start(&installation, "next=//example.com").await.finish().await.0, "/");
        assert_eq!(admin.list("audit?action=sign_in").await[0]["fields"][0]["value"], "Example ID");

        let kept = owner.get(PROVIDERS).await.to_string() + &dump(&installation, &["sign_in_providers", "audit_entries"]).await;
        assert!(!kept.contains(SECRET));
        let (visit, path) = (Visit::start(&installation, "").await, format!("{PROVIDERS}/{}", text(&provider["id"])));
        assert_eq!(owner.patch(&path, json!({ "name": "Renamed" })).await["clientId"], "ongoing");
        owner.delete(&path).await;
        visit.fails("expired").await;
    }

    async fn nothing_less_signs_anyone_in(setup) {
        let (timed, admin) = setup.start_with_clock().await;
        let installation = &timed.installation;
        let (issuer, owner, _) = add_issuer(installation).await;
        for (claims, problem) in [
            (json!({ "email": "stranger@example.com" }), "no-account"),
            (json!({ "email_verified": false }), "unverified"),
            (json!({ "email_verified": null }), "unverified"),
            (json!({ "nonce": "another" }), "failed"),
            (json!({ "aud": "another" }), "failed"),
            (json!({ "iss": "https://example.com" }), "failed"),
            (json!({ "exp": 1 }), "failed"),
        ] {
            println!("{claims}");
            vouch(&issuer, ADMIN, claims).await;
            Visit::start(installation, "").await.fails(problem).await;
        }
        vouch(&issuer, ADMIN, json!({})).await;
        for (setting, wrong, right, problem) in [
            ("authorizeError", json!("access_denied"), Value::Null, "declined"),
            ("tokenError", json!("invalid_client"), Value::Null, "failed"),
            ("tokens", json!({ "id_token": null }), json!({}), "failed"),
        ] {
            issuer.set(json!({ setting: wrong })).await;
            Visit::start(installation, "").await.fails(problem).await;
            issuer.set(json!({ setting: right })).await;
        }
        let (ours, anothers) = (Visit::start(installation, "").await, Visit::start(installation, "").await);
        Visit { back: anothers.back.clone(), ..ours }.fails("expired").await;
        timed.clock.advance(15 * MINUTE);
        anothers.fails("expired").await;

        // The address passes to another person at the provider, until a reset says that it is theirs.
        assert_eq!(Visit::start(installation, "").await.finish().await.1["email"], ADMIN);
        vouch(&issuer, ADMIN, json!({ "sub": "a successor" })).await;
        Visit::start(installation, "").await.fails("other-identity").await;
        let path = path_of(&admin).await;
        let link = owner.post(&format!("{path}/reset-link"), Value::Null).await;
        installation.anonymous().post("auth/reset-password", json!({ "token": token_in(&link["url"]), "password": PASSWORD })).await;
        assert_eq!(Visit::start(installation, "").await.finish().await.1["email"], ADMIN);

        owner.delete(&path).await;
        Visit::start(installation, "").await.fails("no-account").await;
        assert_eq!(owner.list("members").await.len(), 1);
    }

    async fn a_provider_that_does_not_send_email_verified_can_be_used(setup) {
        let (installation, _) = setup.start_without_docker().await;
        let (issuer, owner, provider) = add_issuer(&installation).await;
        let path = format!("{PROVIDERS}/{}", text(&provider["id"]));
        issuer.set(json!({ "tokens": { "expires_in": "3599" } })).await;
        for (trusts, claims, gets_in) in [
            (false, json!({ "email_verified": null, "xms_edov": true }), true),
            (false, json!({ "email_verified": null }), false),
            (true, json!({ "email_verified": null }), true),
            (true, json!({ "email_verified": null, "xms_edov": false }), false),
            (true, json!({ "email_verified": false, "xms_edov": true }), false),
        ] {
            assert_eq!(owner.patch(&path, json!({ "trustEmails": trusts })).await["trustEmails"], trusts);
            vouch(&issuer, ADMIN, claims.clone()).await;
            let (page, me) = Visit::start(&installation, "").await.finish().await;
            assert_eq!((me["email"] == ADMIN, page.contains("unverified")), (gets_in, !gets_in), "{claims}");
        }
    }

    async fn an_invitation_is_accepted_with_the_invited_address_only(setup) {
        let (installation, admin) = setup.start_without_docker().await;
        let (issuer, ..) = add_issuer(&installation).await;
        let invitation = admin.post("invitations", json!({ "email": "new@example.com", "role": "admin" })).await;
        let query = format!("invitation={}", token_in(&invitation["url"]));
        vouch(&issuer, "other@example.com", json!({})).await;
        Visit::start(&installation, &query).await.fails("not-invited").await;
        assert!(!dump(&installation, &["sessions"]).await.contains(token_in(&invitation["url"])));

        vouch(&issuer, "new@example.com", json!({ "name": "New Admin" })).await;
        Visit::start(&installation, "").await.fails("no-account").await;
        let (_, me) = Visit::start(&installation, &query).await.finish().await;
        assert_eq!((&me["name"], &me["role"], &me["hasPassword"]), (&json!("New Admin"), &json!("admin"), &json!(false)));
        Visit::start(&installation, &query).await.fails("invitation-gone").await;
        assert_eq!(Visit::start(&installation, "").await.finish().await.1["id"], me["id"]);
    }

    async fn a_provider_is_checked_as_it_is_added(setup) {
        let (installation, _) = setup.start_without_docker().await;
        let (issuer, owner) = (Issuer::start().await, installation.owner("first"));
        let add = async |url: String| {
            owner.call("POST", PROVIDERS, json!({ "kind": "oidc", "name": "ID", "url": url, "clientId": "a", "clientSecret": SECRET })).await
        };
        add(issuer.url.replace("http:", "ftp:")).await.refused(400, "invalid_input", "https://");
        add(format!("{}/realm", issuer.url)).await.refused(502, "sign_in_provider_failed", "404");
        add(issuer.url.replace("127.0.0.1", "localhost")).await.refused(502, "sign_in_provider_failed", "as its issuer");
        assert_eq!(add(format!("{}/.well-known/openid-configuration", issuer.url)).await.expect(201)["url"], issuer.url);
    }

    async fn github_vouches_for_any_of_a_persons_verified_addresses(setup) {
        let (installation, admin) = setup.start_without_docker().await;
        let github = GitHub::start().await;
        let app = github.app();
        let new = json!({ "kind": "github", "url": github.url(), "clientId": app["clientId"], "clientSecret": app["clientSecret"] });
        assert_eq!(installation.owner("first").post(PROVIDERS, new).await["name"], "GitHub");
        let has = |emails: &[(&str, bool)]| github.records().emails = emails.iter().map(|&(email, verified)| (email.to_owned(), verified)).collect();

        has(&[("private@example.com", true), (ADMIN, false)]);
        Visit::start(&installation, "").await.fails("no-account").await;
        has(&[("private@example.com", true), (ADMIN, true)]);
        let visit = Visit::start(&installation, "").await;
        assert_has(&visit.there, "code_challenge_method=S256");
        assert_eq!(visit.finish().await.1["email"], ADMIN);

        let invitation = admin.post("invitations", json!({ "email": "private@example.com" })).await;
        let (_, me) = Visit::start(&installation, &format!("invitation={}", token_in(&invitation["url"]))).await.finish().await;
        assert_eq!((&me["email"], &me["name"]), (&json!("private@example.com"), &json!("member")));
    }
}
