//! A project's settings, and what they do to its threads.

use ongoing_sandbox::image::{DEFAULT_BASE, LOCAL_BASE};

use crate::{decisions::ask, support::*};

const SECRET: &str = "s3cr\"et-value-0192837465";

async fn project(client: &Client, mut settings: Value) -> (Value, String) {
    settings["name"] = json!("Site");
    let project = client.call("POST", "agents/projects", settings).await.expect(201);
    (json!({ "projectId": project["id"] }), format!("agents/projects/{}", text(&project["id"])))
}

scenarios! {
    async fn an_agent_gets_its_projects_environment_and_instructions(setup) {
        let (installation, admin) = setup.start().await;
        let (in_project, path) = project(&admin, json!({ "instructions": "Always answer in haiku." })).await;
        let set = async |name: &str, value: &str, secret: bool| {
            admin.call("POST", &format!("{path}/variables"), json!({ "name": name, "value": value, "secret": secret })).await
        };
        set("STAGE", "it's $plain", false).await.expect(201);
        set("DEPLOY_TOKEN", SECRET, true).await.expect(201);
        set("2FAST", "x", false).await.refused(400, "invalid_input", "name");
        set("ANTHROPIC_BASE_URL", "x", false).await.refused(400, "invalid_input", "Choose another");
        for ordinary in ["max_tokens", "123456789012"] {
            set("PLAIN", ordinary, true).await.refused(400, "invalid_input", "plain word or a number");
        }
        set("SHORT", "abc", true).await.refused(400, "invalid_input", "at least 8");

        let mut chat = setup.thread_with(&admin, in_project).await;
        let log = chat.turn("run: echo \"$STAGE ${#DEPLOY_TOKEN}\"").await;
        assert_eq!(log.output().trim(), format!("it's $plain {}", SECRET.len()));
        assert!(installation.model.requests()[0].contains("Always answer in haiku."));

        admin.patch(&path, json!({ "instructions": "Always answer in prose." })).await;
        admin.delete(&format!("{path}/variables/STAGE")).await;
        chat.sleep().await;
        assert_eq!(chat.turn("run: echo \"[$STAGE]\"").await.output().trim(), "[]");
        assert!(installation.model.requests().pop().unwrap().contains("Always answer in prose."));
        assert_eq!(admin.list(&format!("{path}/variables")).await, [json!({ "name": "DEPLOY_TOKEN", "secret": true, "value": null })]);
    }

    async fn a_printed_secret_reaches_neither_the_model_nor_the_log(setup) {
        let (mut installation, admin) = setup.start().await;
        let (in_project, path) = project(&admin, json!({})).await;
        // The model's own chunks `1 `, `2 `, … spell the second one.
        for (name, value) in [("DEPLOY_TOKEN", SECRET), ("SPLIT", "4 5 6 7 8")] {
            admin.post(&format!("{path}/variables"), json!({ "name": name, "value": value, "secret": true })).await;
        }
        installation.kill();
        let server_log = installation.log.insert(installation.scratch.path().join("server.log")).clone();
        installation.start_with(&[("RUST_LOG", "debug")]).await;

        let mut chat = setup.thread_with(&admin, in_project).await;
        let mut log = chat.turn(&format!("I pasted {SECRET}\nrun: echo \"is $DEPLOY_TOKEN\"\nstream: 10 every 20")).await;
        assert_eq!(log.output().trim(), "is [hidden: DEPLOY_TOKEN]");
        assert_has(log.text(), "3 [hidden: SPLIT] 9");
        let live = log.joined("assistant.delta", "text").replace('\n', "");
        assert!(live.contains("[hidden: SPLIT] 9") && !live.contains('6'), "{live}");

        log.0.extend(chat.turn("run: yes \"$DEPLOY_TOKEN\" | head -n 30000").await.0);
        let download = admin.get(text(&log.all("tool.result")[1]["outputUrl"])).await;
        assert_eq!(text(&download).lines().filter(|line| *line == "[hidden: DEPLOY_TOKEN]").count(), 30_000);
        let stored = dump(&installation, &["events", "inbox", "threads", "variables", "output_parts"]).await
            + &std::fs::read_to_string(server_log).unwrap();
        let sent = String::from_iter(installation.model.requests().iter().map(|request| &*request.text));
        let tail = SECRET.split_once('"').unwrap().1;
        assert!(!sent.contains(&format!("\"{tail}\\n")) && !sent.contains(&format!("is {}", &SECRET[..4])));
        assert!(!stored.contains(&json!(SECRET).to_string()[1..SECRET.len() + 2]) && !stored.contains(SECRET));
    }

    async fn every_member_acts_in_a_teams_project_and_hears_of_the_others(setup) {
        let (installation, admin) = setup.start().await;
        let member = installation.user("member@first.example", "first");
        let (in_project, path) = project(&admin, json!({ "team": true })).await;
        let mut first = setup.thread_with(&admin, in_project.clone()).await;
        first.change(json!({ "title": "The first job" })).await;
        Chat::new(&member, &first.id).send("write: team.txt ours\nsay: Busy.\nhold: gate").await;
        first.until("assistant.delta").await;

        let mut second = setup.thread_with(&member, in_project.clone()).await;
        let log = second.turn("run: cat team.txt").await;
        assert_has(log.output(), "ours");
        assert_has(text(&log.only("notice")["message"]), "The first job");
        assert!(installation.model.requests().pop().unwrap().contains("The first job"));
        installation.model.release("gate");
        first.until("thread.settled").await;
        assert!(second.turn("say: Alone.").await.all("notice").is_empty());

        member.call("PATCH", &path, json!({ "name": "Mine" })).await.refused(403, "forbidden", "admin");
        member.call("DELETE", &first.path, Value::Null).await.refused(403, "forbidden", "admin");
        let open = ask(&mut second, "Still the team's?", json!({})).await;
        let is_listed = async |query: &str| member.list(&format!("agents/projects{query}")).await.iter().any(|it| it["id"] == in_project["projectId"]);
        assert!(is_listed("?usable=true").await);
        admin.patch(&path, json!({ "team": false })).await;
        assert!(is_listed("").await && !is_listed("?usable=true").await);
        second.until_state("idle").await;
        assert_eq!(member.get(&open).await["status"], "cancelled");
        member.call("POST", "agents/threads", in_project).await.refused(403, "forbidden", "personal");
        for chat in [Chat::new(&member, &first.id), second] {
            chat.post("input.text", json!({ "text": "Hello" })).await.refused(403, "forbidden", "");
        }
    }

    async fn deleting_a_project_removes_its_threads_and_volumes(setup) {
        let (installation, admin) = setup.start().await;
        let (in_project, path) = project(&admin, json!({})).await;
        let mut chat = setup.thread_with(&admin, in_project).await;
        chat.turn("say: Hello.").await;
        assert_eq!(admin.get(&format!("{path}/contents")).await["threads"], 1);

        admin.delete(&path).await;
        for gone in [&path, &chat.path] {
            admin.call("GET", gone, Value::Null).await.expect(404);
        }
        eventually("the volumes to go", async || installation.volumes().is_empty()).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_project_may_bring_its_own_base_image() {
    let setup = Setup { agent: "claude", database: Database::Sqlite };
    let (_installation, admin) = setup.start().await;
    // The usual base with a variable of its own. Its name is fixed, so that later runs reuse the image.
    let base = "ongoing-test-base:1";
    let usual = [DEFAULT_BASE, LOCAL_BASE]
        .into_iter()
        .find(|name| !docker(&["images", "--quiet", name]).is_empty());
    let container = docker(&["create", usual.expect("the base image"), "true"]).remove(0);
    docker(&["commit", "--change", "ENV FROM_BASE=yes", &container, base]);
    docker(&["rm", &container]);

    let (in_project, path) = project(&admin, json!({ "baseImage": base })).await;
    assert_has(
        setup.thread_with(&admin, in_project).await.turn("run: echo is-$FROM_BASE").await.output(),
        "is-yes",
    );
    admin.call("PATCH", &path, json!({ "baseImage": "--privileged x" })).await.refused(
        400,
        "invalid_input",
        "baseImage",
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn only_the_owner_names_a_private_registry() {
    let setup = Setup { agent: "claude", database: Database::Sqlite };
    let (installation, admin) = setup.start_without_docker().await;
    // This server's own port is a loopback address that its operator has not listed.
    let private =
        json!({ "name": "Site", "baseImage": format!("{}/base:1", installation.address) });
    let (_, path) = project(&admin, json!({ "baseImage": "team/base:1" })).await;
    for (method, path) in [("POST", "agents/projects"), ("PATCH", &path)] {
        admin.call(method, path, private.clone()).await.refused(400, "invalid_input", "private");
    }
    installation.owner("first").patch(&path, private.clone()).await;
    admin.patch(&path, private).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_registry_is_judged_again_at_each_start() {
    let setup = Setup { agent: "claude", database: Database::Sqlite };
    let (mut installation, (_held, url)) = (setup.prepare().await, closed_port());
    let (registry, strict) = (url.trim_start_matches("http://"), installation.settings.clone());
    installation.allow_private(registry);
    installation.start().await;
    let admin = installation.admin("first").await;
    let (within, _) = project(&admin, json!({ "baseImage": format!("{registry}/base:1") })).await;

    installation.kill();
    installation.settings = strict;
    installation.start().await;
    let failed = setup.thread_with(&admin, within).await.until_state("spawn_failed").await;
    assert_has(text(&failed.last_payload()["reason"]), "names a registry that cannot be used");
}
