//! The GitHub App, against a stand-in that is held to GitHub's published description.

use std::time::{Duration, SystemTime};

use ongoing_testkit::github::GitHub;
use url::Url;

use crate::{
    git::{Git, assert_nowhere, start_beside},
    support::*,
};

const SETTINGS: &str = "/settings/github";

/// One step of a browser's. Only the product's own pages know who the person is.
async fn visit(person: &Client, method: &str, url: &str, form: String) -> Answer {
    let url = Url::parse(url).unwrap();
    let is_ours = url.origin().ascii_serialization() == person.origin;
    let browser = Client::new(url.authority(), person.key.as_deref().filter(|_| is_ours));
    let request = browser.request(method, &url[url::Position::BeforePath..]);
    Answer::to(request.header("content-type", "application/x-www-form-urlencoded").body(form)).await
}

async fn next(person: &Client, url: &str) -> String {
    visit(person, "GET", url, String::new()).await.header("location").to_owned()
}

/// Follows redirects to the settings page, and gives its address.
async fn follow(person: &Client, url: &str) -> String {
    let mut url = url.to_owned();
    while !url.starts_with(SETTINGS) {
        url = next(person, &url).await;
    }
    url
}

/// An organization whose app is installed on `acme`.
async fn connected(setup: Setup) -> (GitHub, Installation, Client) {
    let github = GitHub::start().await;
    let (installation, admin) = start_beside(setup, &github.address).await;
    admin.call("PUT", "github/app", github.app()).await.success();
    let start = admin.post("github/installations", json!({ "existing": true })).await;
    assert_eq!(follow(&admin, text(&start["url"])).await, SETTINGS);
    (github, installation, admin)
}

async fn answer(chat: &mut Chat, option: &str) -> String {
    let decision = chat.next_of("decision.requested").await;
    let path = format!("{}/decisions/{}/answer", chat.path, text(&decision["id"]));
    chat.client.post(&path, json!({ "optionIds": [option] })).await;
    decision.to_string()
}

fn tool(name: &str, arguments: Value) -> String {
    format!("tool: mcp__og-thread__{name} {arguments}")
}

fn secrets(github: &GitHub) -> Vec<String> {
    let (records, app) = (github.records(), github.app());
    let key = text(&app["privateKey"]).lines().nth(3).unwrap();
    let own = [key, text(&app["clientSecret"])].map(str::to_owned);
    let tokens = records.tokens.iter().map(|token| token.secret.clone());
    tokens.chain(records.user_tokens.clone()).chain(own).collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn an_admin_creates_the_app_and_binds_only_what_github_confirms() {
    let github = GitHub::start().await;
    let setup = Setup { agent: "claude", database: Database::Postgres };
    let (installation, admin) = start_beside(setup, &github.address).await;
    let member = installation.user("member@first.example", "first");
    let outsider = installation.admin("second").await;
    let new = json!({ "baseUrl": github.url(), "organization": "acme" });
    member.call("POST", "github/manifest", new.clone()).await.refused(403, "forbidden", "admin");
    admin.call("POST", "github/installations", json!({})).await.refused(409, "no_github_app", "");
    let private = json!({ "baseUrl": admin.origin });
    admin.call("POST", "github/manifest", private).await.refused(400, "invalid_input", "private");

    let start = admin.post("github/manifest", new).await;
    let page = visit(&admin, "GET", text(&start["url"]), String::new()).await.success();
    let attribute = |name| {
        let value = text(&page).split(name).nth(1).unwrap().split('"').nth(1).unwrap();
        value.replace("&quot;", "\"")
    };
    let mut form = url::form_urlencoded::Serializer::new(String::new());
    let form = form.append_pair("manifest", &attribute("value=")).finish();
    let created = visit(&admin, "POST", &attribute("action="), form).await;
    let created = created.header("location");
    assert_has(follow(&outsider, created).await, "not+started+here+by+you");
    assert_eq!(follow(&admin, created).await, SETTINGS);
    assert_has(follow(&admin, created).await, "did+not+hand+over");

    let start = admin.post("github/installations", json!({})).await;
    let installed = next(&admin, text(&start["url"])).await;
    let anothers = installed.replace("installation_id=1", "installation_id=2");
    assert_has(follow(&admin, &anothers).await, "no+such+installation");
    assert_has(follow(&admin, &installed.replace("state=", "state=A")).await, "Start+again");
    assert!(admin.list("github/repositories").await.is_empty());
    assert_eq!(follow(&admin, &installed).await, SETTINGS);

    let status = member.get("github").await;
    assert_eq!(
        [&status["app"]["name"], &status["installations"][0]["account"]],
        ["Ongoing", "acme"]
    );
    assert_eq!(outsider.get("github").await["app"], Value::Null);
    let page = member.get("github/repositories?limit=1").await;
    assert_eq!(page["items"][0]["cloneUrl"], format!("{}/acme/shop.git", github.url()));
    for query in ["search=SIT", &format!("cursor={}", text(&page["nextCursor"]))] {
        let found = member.list(&format!("github/repositories?{query}")).await;
        assert_eq!((found.len(), text(&found[0]["fullName"])), (1, "acme/site"));
    }

    for (field, wrong, blamed) in [
        ("privateKey", json!("hello"), "`privateKey` is not an RSA key"),
        ("appId", json!(8), "app 8"),
        ("clientSecret", json!("wrong"), "`clientSecret`"),
    ] {
        let mut app = github.app();
        app[field] = wrong;
        admin.call("PUT", "github/app", app).await.refused(400, "invalid_input", blamed);
    }
    assert_eq!(admin.call("PUT", "github/app", github.app()).await.success(), status);
    let stored = dump(&installation, &["github_apps", "github_installations"]).await;
    for secret in secrets(&github) {
        assert!(!format!("{stored}{status}").contains(&secret));
    }

    let bound = format!("github/installations/{}", text(&status["installations"][0]["id"]));
    outsider.call("DELETE", &bound, Value::Null).await.refused(404, "not_found", "no such");
    admin.delete(&bound).await;
    assert!(admin.list("github/repositories").await.is_empty());
    admin.delete("github/app").await;
    assert_eq!(admin.get("github").await["app"], Value::Null);
}

scenarios! {
    async fn a_picked_repository_is_the_agents_to_push_to_however_soon_tokens_lapse(setup) {
        let (github, installation, admin) = connected(setup).await;
        github.records().token_lifetime = Some(Duration::from_secs(5));
        let mut chat = setup.thread_with(&admin, json!({ "network": { "policy": "closed", "hosts": [] } })).await;
        let url = |name| json!({ "url": format!("{}/{name}.git", github.url()) });
        chat.attempt("clone", url("rival/plans")).await.refused(422, "credentials_refused", "token");
        chat.git("clone", url("acme/shop")).await;

        let push = |message| format!("run: cd /workspace/shop && git commit -q --allow-empty -m {message} && git push origin HEAD");
        let pushed = |branch| github.repository("acme/shop").git(&["log", "-1", "--format=%s", branch]);
        let log = chat.turn(&push("First")).await;
        assert_eq!(pushed("main"), "First", "{log:?}");
        let have_lapsed = async || github.records().tokens.iter().all(|it| it.expires_at < SystemTime::now());
        eventually("the tokens to lapse", have_lapsed).await;
        chat.turn(&push("Awake")).await;
        assert_eq!(pushed("main"), "Awake");
        chat.sleep().await;
        eventually("the tokens to lapse", have_lapsed).await;
        chat.turn(&push("Second")).await;
        assert_eq!(pushed("main"), "Second");

        github.records().token_lifetime = None;
        let request = json!({ "title": "Greet", "body": "Says hello." });
        chat.attempt("pull-request", request.clone()).await.refused(400, "invalid_input", "Make a branch");
        chat.git("branch", json!({ "name": "greet/all" })).await;
        chat.attempt("pull-request", request.clone()).await.refused(409, "conflict", "Validation Failed");
        let script = format!("run: cd /workspace/shop && git commit -q --allow-empty -m Third\n{}", tool("og_git_pull_request", request.clone()));
        assert_has(chat.turn(&script).await.output(), "/acme/shop/pull/1");
        assert_eq!((pushed("greet/all"), github.records().pull_requests[0]["body"].clone()), ("Third".into(), request["body"].clone()));
        let again = chat.git("pull-request", request).await;
        assert_eq!((&again["number"], &again["created"], text(&again["base"])), (&json!(1), &json!(false), "main"));

        assert!(chat.history().await.all("decision.requested").is_empty());
        for token in &github.records().tokens {
            assert_eq!(token.repositories, ["acme/shop"]);
            assert!(token.permissions.to_string().matches("write").count() <= 1);
        }
        assert_nowhere(&installation, &chat, &secrets(&github)).await;

        let ask = format!("run: printf 'url=%s\\n' {}/acme/shop.git | git credential fill", github.url());
        assert_has(chat.turn(&ask).await.output(), "password=[hidden: GitHub token]");
    }

    async fn a_persons_pull_or_push_follows_no_remote_that_was_repointed(setup) {
        let (github, installation, admin) = connected(setup).await;
        let chat = setup.thread(&admin).await;
        let [shop, site] = ["shop", "site"].map(|name| format!("{}/acme/{name}.git", github.url()));
        chat.git("clone", json!({ "url": shop })).await;
        chat.shell(&installation, &format!("git -C shop remote set-url origin {site}; git init -qb main new; git -C new remote add origin {site}"));
        for (operation, body) in [
            ("pull?repo=shop", json!({})),
            ("push?repo=shop", json!({})),
            ("pull-request?repo=shop", json!({ "title": "A" })),
            ("pull?repo=new", json!({})),
        ] {
            chat.attempt(operation, body).await.refused(400, "invalid_input", &format!("nobody has used {site}"));
        }
        assert!(github.records().tokens.iter().all(|token| token.repositories == ["acme/shop"]));

        chat.git("pull?repo=new", json!({ "url": site })).await;
        assert_eq!(chat.git("pull?repo=new", json!({})).await["repo"], "new");
        chat.attempt("pull?repo=new", json!({ "repo": "shop" })).await.refused(400, "invalid_input", "`repo`");
    }

    async fn an_agents_pull_request_asks_first_and_never_pushes_the_default_branch(setup) {
        let (github, installation, admin) = connected(setup).await;
        let mut chat = setup.thread_with(&admin, json!({ "permissionMode": "ask" })).await;
        chat.git("clone", json!({ "url": format!("{}/acme/shop.git", github.url()) })).await;
        chat.shell(&installation, "touch shop/new");
        let commit = chat.git("commit", json!({ "message": "Unreviewed" })).await;

        chat.send(&tool("og_git_pull_request", json!({ "title": "A", "branch": "main", "base": "other" }))).await;
        let request = chat.next_of("permission_request").await;
        assert_has(text(&request["tool"]), "og_git_pull_request");
        chat.change(json!({ "permissionMode": "skip" })).await;
        assert_has(chat.until("thread.settled").await.output(), "default branch");
        assert_ne!(github.repository("acme/shop").git(&["rev-parse", "main"]), commit["id"]);
    }

    async fn the_first_touch_of_a_repository_asks_the_person(setup) {
        let (github, _installation, admin) = connected(setup).await;
        let mut chat = setup.thread(&admin).await;
        let touch = |name| format!("run: git ls-remote {}/{name}", github.url());

        // Asking ahead opens the host too, so that one answer is enough.
        chat.send(&tool("og_git_repository_request", json!({ "repository": "Acme/Shop", "reason": "To fix it." }))).await;
        assert_has(answer(&mut chat, "allow").await, "acme/shop");
        chat.until("thread.settled").await;
        assert_has(chat.turn(&touch("acme/shop")).await.output(), "refs/heads/main");
        assert_has(chat.turn(&touch("rival/plans")).await.output(), "not installed on");

        chat.send(&touch("acme/site")).await;
        assert_has(answer(&mut chat, "allow").await, "acme/site");
        assert_has(chat.until("thread.settled").await.output(), "refs/heads/main");

        let grants = format!("agents/projects/{}/grants", text(&chat.get().await["projectId"]));
        let granted = admin.list(&grants).await;
        assert_eq!([&granted[0]["repository"], &granted[1]["repository"]], ["acme/shop", "acme/site"]);
        admin.delete(&format!("{grants}/{}", text(&granted[1]["id"]))).await;
        chat.send(&touch("acme/site")).await;
        answer(&mut chat, "refuse").await;
        assert_has(chat.until("thread.settled").await.output(), "You may not use acme/site");

        let ephemeral = setup.thread_with(&admin, json!({ "ephemeral": true })).await;
        ephemeral.git("clone", json!({ "url": format!("{}/acme/site", github.url()) })).await;
        let own = ephemeral.read("grants").await;
        assert_eq!((own["items"].as_array().unwrap().len(), admin.list(&grants).await.len()), (1, 1));
        admin.delete(&format!("{}/git/grants/{}", ephemeral.path, text(&own["items"][0]["id"]))).await;

        admin.patch("github/app", json!({ "openToAgents": true })).await;
        assert_has(chat.turn(&touch("acme/site")).await.output(), "refs/heads/main");
    }
}
