//! The API keeps the promises of its OpenAPI document and of its manual.

#[cfg(target_os = "linux")]
mod fuzz;

use tokio::process::Command;

use crate::{
    authorization::{Operation, operations},
    decisions::request,
    support::*,
};

const SETUP: Setup = Setup { agent: "claude", database: Database::Sqlite };
/// POSTs that store nothing, and so need no `Idempotency-Key`.
const CHANGE_NOTHING: &[&str] = &["create_github_app", "sign_out", "try_guardrails"];

#[tokio::test(flavor = "multi_thread")]
async fn a_script_that_knows_only_the_document_works_a_thread() {
    let (installation, _) = SETUP.start().await;
    let owner = installation.owner("first");
    let options =
        json!([{ "id": "pg", "label": "PostgreSQL" }, { "id": "lite", "label": "SQLite" }]);
    let task = request("Which database?", json!({ "type": "single", "options": options }));
    let mut script = python();
    script.args(["openapi_client.py", &format!("{}/api/v1/openapi.json", owner.origin)]);
    script.args([owner.key.as_ref().unwrap(), &format!("run: touch made && ls\n{task}")]);

    let received = Log(Ran::fed(&mut script, "").await.json_lines());
    assert_eq!(*received, *Chat::new(&owner, text(&received[0]["threadId"])).history().await);
    assert_eq!(received.only("permission_response")["behavior"], "allow");
    assert_has(received.output(), "made");
    assert!(installation.model.requests().pop().unwrap().contains("They chose: SQLite"));
}

#[tokio::test(flavor = "multi_thread")]
async fn the_manuals_examples_run() {
    let mut installation = SETUP.prepare().await;
    installation.start().await;
    let admin = installation.user("admin@example.com", "first");
    let blocks = include_str!("../../../../docs/api.md").split("```sh\n").skip(1);
    let script: String = blocks.map(|block| block.split("```").next().unwrap()).collect();
    let folder = tempfile::tempdir().unwrap();
    let mut shell = Command::new("bash");
    shell.args(["-euo", "pipefail", "-c", &script]).current_dir(&folder).env("NO_PROXY", "*");
    shell.env("ONGOING_URL", &admin.origin).env("ONGOING_API_KEY", admin.key.as_ref().unwrap());
    shell.env("ANTHROPIC_BASE_URL", installation.model.url()).env("ANTHROPIC_API_KEY", MODEL_KEY);
    let printed = patiently("the examples", Ran::fed(&mut shell, "")).await.expect(0);

    let thread = admin.list("agents/threads").await.remove(0);
    let log = Chat::new(&admin, text(&thread["id"])).history().await;
    assert_eq!((log.all("input.text").len(), log.all("thread.settled").len()), (2, 2));
    assert_eq!(printed.matches("Hello! I am a scripted model.").count(), 2, "{printed}");
    assert_eq!(
        std::fs::read_to_string(folder.path().join("notes.txt")).unwrap(),
        "Keep it short.\n"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn the_whole_document_keeps_the_conventions() {
    let (installation, _) = SETUP.start_without_docker().await;
    let document = installation.anonymous().get("openapi.json").await;
    let mut faults = Vec::new();
    for (path, methods) in crate::authorization::own_paths(&document) {
        for (method, operation) in methods.as_object().unwrap() {
            let (name, answers) = (text(&operation["operationId"]), &operation["responses"]);
            let schema =
                |status: &str| answers[status]["content"]["application/json"]["schema"].to_string();
            let takes = |name: &str| {
                operation["parameters"].as_array().unwrap().iter().any(|it| it["name"] == name)
            };
            let is_ours = operation["security"].is_null();
            let rules = [
                ("is described", text(&operation["description"]).ends_with('.')),
                ("has the one error shape", schema("default").contains("ErrorBody")),
                ("lists in pages", !name.starts_with("list_") || schema("200").contains("Page")),
                ("answers no bare array", !schema("200").contains("\"array\"")),
                (
                    "creates with 201",
                    !name.starts_with("create_")
                        || CHANGE_NOTHING.contains(&name)
                        || answers["201"].is_object(),
                ),
                (
                    "takes an Idempotency-Key",
                    method != "post" || !is_ours || takes("Idempotency-Key"),
                ),
            ];
            let broken = rules.into_iter().filter(|(_, holds)| !holds);
            faults.extend(broken.map(|(rule, _)| format!("not so that {method} {path} {rule}")));
        }
    }
    check_fields(&document["components"]["schemas"], &mut faults);
    assert!(faults.is_empty(), "{faults:#?}");
}

#[tokio::test(flavor = "multi_thread")]
async fn every_post_that_succeeds_is_remembered_under_its_key() {
    let (installation, _) = SETUP.start_without_docker().await;
    let (owner, mut succeeded, mut forgetful) = (installation.owner("first"), 0, Vec::new());
    let mut posts = operations(SETUP, &owner).await;
    posts.retain(|it| it.method == "POST" && !CHANGE_NOTHING.contains(&it.name.as_str()));
    posts.sort_by_key(|it| it.name == "end_thread");
    for Operation { name, path, body, .. } in posts {
        let send = |padding: &str| {
            let request = owner.request("POST", &path).header("idempotency-key", &name);
            Answer::to(request.body(format!(
                "{}{padding}",
                if body.is_null() { json!({}) } else { body.clone() }
            )))
        };
        let first = send("").await;
        if first.status < 300 {
            succeeded += 1;
            let (again, another) = (send("").await, send(" ").await);
            let conflicts = another.body["error"]["code"] == "idempotency_conflict";
            if (again.status, again.body, conflicts) != (first.status, first.body, true) {
                forgetful.push(name);
            }
        }
    }
    assert!(forgetful.is_empty() && succeeded >= 15, "of {succeeded}: {forgetful:?}");
}

fn check_fields(schema: &Value, faults: &mut Vec<String>) {
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        if !name.starts_with(char::is_lowercase) || !name.chars().all(char::is_alphanumeric) {
            faults.push(format!("{name} is not in camelCase"));
        }
        if name.ends_with("At") && field["format"] != "date-time" {
            faults.push(format!("{name} is not an RFC 3339 time"));
        }
    }
    let parts = schema.as_array().into_iter().flatten();
    for part in parts.chain(schema.as_object().into_iter().flat_map(|it| it.values())) {
        check_fields(part, faults);
    }
}
