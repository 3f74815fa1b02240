//! Who may call what. The operations come from the OpenAPI document, so a new one is covered, or
//! fails here, as soon as it exists.

use std::collections::HashMap;

use crate::{apps::App, decisions, support::*};

const PUBLIC: &[&str] = &[
    "accept_invitation",
    "send_upload",
    "get_invitation_offer",
    "get_reset_offer",
    "get_sign_in_options",
    "request_password_reset",
    "reset_password",
    "create_owner",
    "get_installation",
    "sign_in_with_password",
    "sign_out",
];

/// Resources that take an agent or a stand-in to make, and so have their cases in other tests.
const TRIED_ELSEWHERE: &[&str] = &["appId", "installationId", "signInProviderId"];

const TAKE_TRIGGER_TOKENS: &[&str] = &["fire_webhook", "grant_upload"];

pub struct Operation {
    pub name: String,
    pub method: String,
    /// With its parameters filled in.
    pub path: String,
    pub names_a_resource: bool,
    /// One that the operation accepts, if it takes any.
    pub body: Value,
}

impl Operation {
    /// The names of its path's parameters, with their values.
    pub fn path_ids<'a>(&'a self, document: &'a Value) -> impl Iterator<Item = (&'a str, &'a str)> {
        let segments = self.described(document).0.split('/').zip(self.path.split('/'));
        segments.filter_map(|(name, id)| Some((name.strip_prefix('{')?.strip_suffix('}')?, id)))
    }

    /// The names in its query, and at the top of its body.
    pub fn fields<'a>(&self, document: &'a Value) -> Vec<&'a str> {
        let (_, described) = self.described(document);
        let body =
            described["requestBody"]["content"]["application/json"]["schema"]["$ref"].as_str();
        let in_body = body.and_then(|it| document.pointer(&it[1..])?["properties"].as_object());
        let in_body = in_body.into_iter().flat_map(|it| it.keys()).map(String::as_str);
        let in_query =
            described["parameters"].as_array().unwrap().iter().filter(|it| it["in"] == "query");
        in_body.chain(in_query.map(|it| text(&it["name"]))).collect()
    }

    fn described<'a>(&self, document: &'a Value) -> (&'a str, &'a Value) {
        let paths = document["paths"].as_object().unwrap().iter();
        let mut all =
            paths.map(|(path, methods)| (path.as_str(), &methods[self.method.to_lowercase()]));
        all.find(|(_, described)| described["operationId"] == self.name).unwrap()
    }
}

/// All but those in the vendors' formats, which are tried in `gateway`.
pub fn own_paths(document: &Value) -> impl Iterator<Item = (&String, &Value)> {
    document["paths"].as_object().unwrap().iter().filter(|(path, _)| !path.starts_with("/gateway/"))
}

/// Every operation, aimed at resources that `owner` has just made.
pub async fn operations(setup: Setup, owner: &Client) -> Vec<Operation> {
    let thread = setup.thread(owner).await.get().await;
    let provider = setup.provider(owner).await;
    let webhook = json!({ "url": provider["baseUrl"], "kinds": ["plan"] });
    let webhook = owner.post("webhooks", webhook).await;
    let price = json!({ "model": "a", "inputUsd": 1, "outputUsd": 1 });
    let price = owner.post("gateway/prices", price).await;
    let budget = owner.post("gateway/budgets", json!({ "maxTokens": 1_000_000_000 })).await;
    let invitation = owner.post("invitations", json!({ "email": "invited@example.com" })).await;
    let device =
        json!({ "endpoint": provider["baseUrl"], "keys": ongoing_testkit::push::unread_keys() });
    let subscription = owner.post("push/subscriptions", device.clone()).await;
    let ids = [
        ("{threadId}", text(&thread["id"]).to_owned()),
        ("{projectId}", text(&thread["projectId"]).to_owned()),
        ("{priceId}", text(&price["id"]).to_owned()),
        ("{budgetId}", text(&budget["id"]).to_owned()),
        ("{providerId}", text(&thread["providerId"]).to_owned()),
        ("{keyId}", text(&owner.list("api-keys").await[0]["id"]).to_owned()),
        ("{decisionId}", "dec_0".to_owned()),
        ("{turnId}", "trn_0".to_owned()),
        ("{name}", "NAME".to_owned()),
        ("{grantId}", "grt_0".to_owned()),
        ("{installationId}", "ins_0".to_owned()),
        ("{webhookId}", text(&webhook["id"]).to_owned()),
        ("{subscriptionId}", text(&subscription["id"]).to_owned()),
        ("{deliveryId}", "dlv_0".to_owned()),
        ("{userId}", text(&thread["ownerId"]).to_owned()),
        ("{orgId}", text(&owner.get("me").await["orgId"]).to_owned()),
        ("{invitationId}", text(&invitation["id"]).to_owned()),
        ("{signInProviderId}", "sso_0".to_owned()),
        ("{appId}", "app_0".to_owned()),
        ("{key}", "KEY".to_owned()),
        ("{tokenId}", "tok_0".to_owned()),
        ("{versionId}", "ver_0".to_owned()),
        ("{ruleId}", "rul_0".to_owned()),
        ("{terminalId}", "trm_0".to_owned()),
        ("{outputId}", "out_0".to_owned()),
    ];
    let document = owner.get("openapi.json").await;
    let mut operations = Vec::new();
    for (template, methods) in own_paths(&document) {
        // An agent is nobody's resource.
        let template = &template.replace("{agent}", setup.agent);
        let path = ids.iter().fold(template.clone(), |path, (name, id)| path.replace(name, id));
        assert!(!path.contains('{'), "this test has no resource for {template}");
        for (method, description) in methods.as_object().unwrap() {
            let name = text(&description["operationId"]).to_owned();
            let body = match name.as_str() {
                "post_event" => json!({ "kind": "input.text", "payload": { "text": "Hello" } }),
                "create_webhook" => json!({ "url": provider["baseUrl"], "kinds": ["plan"] }),
                "create_api_key" | "create_project" => json!({ "name": "A" }),
                "create_push_subscription" => device.clone(),
                "create_invitation" => json!({ "email": "another@example.com" }),
                "create_organization" => json!({ "name": "A", "adminEmail": "a@example.com" }),
                "create_provider" => {
                    json!({ "name": "A", "kind": "openai", "baseUrl": provider["baseUrl"] })
                }
                "set_budget" => json!({ "maxUsd": 1 }),
                "set_price" => json!({ "model": "a", "inputUsd": 1, "outputUsd": 1 }),
                "enter_thread_login_code" => json!({ "code": "a" }),
                "change_member" => json!({ "role": "admin" }),
                "change_plan" => json!({ "plan": "free" }),
                "set_app_secret" => json!({ "value": "value" }),
                "mint_app_token" => json!({ "trigger": "a" }),
                "rewind_thread" => json!({ "turnId": "trn_0" }),
                "comment_on_turn" => json!({ "path": "a", "line": 1, "text": "A" }),
                "create_preview" => json!({ "port": 3000 }),
                "move_file" => json!({ "from": "a", "to": "b" }),
                "git_clone" => json!({ "url": "https://example.com/a.git" }),
                "create_git_branch" => json!({ "name": "a" }),
                "git_checkout" => json!({ "ref": "a" }),
                "git_commit" => json!({ "message": "A" }),
                "create_pull_request" => json!({ "title": "A" }),
                "try_guardrails" => json!({ "text": "A" }),
                "set_variable" => json!({ "name": "NAME", "value": "value" }),
                _ if description.get("requestBody").is_some() => json!({}),
                _ => Value::Null,
            };
            let (method, names_a_resource) = (method.to_uppercase(), *template != path);
            operations.push(Operation { name, method, path: path.clone(), names_a_resource, body });
        }
    }
    operations
}

scenarios! {
    async fn strangers_get_401_and_other_organizations_404(setup) {
        let (installation, admin) = setup.start_without_docker().await;
        let (anonymous, outsider) = (installation.anonymous(), installation.admin("second").await);
        for Operation { name, method, path, names_a_resource, body } in operations(setup, &admin).await {
            println!("{method} {path}");
            if TAKE_TRIGGER_TOKENS.contains(&name.as_str()) {
                for client in [&anonymous, &outsider, &admin] {
                    client.call(&method, &path, body.clone()).await.refused(401, "invalid_token", "token");
                }
                continue;
            }
            if !PUBLIC.contains(&name.as_str()) {
                anonymous.call(&method, &path, body.clone()).await.refused(401, "unauthenticated", "API key");
            }
            // What is the installation's belongs to no organization, and is tried in `roles`.
            if names_a_resource && !path.contains("/installation/") {
                outsider.call(&method, &path, body).await.refused(404, "not_found", "no such");
            }
        }
    }

    async fn no_field_and_no_list_reaches_into_another_organization(setup) {
        let (installation, admin) = setup.start_without_docker().await;
        let (outsider, document) = (installation.admin("second").await, admin.get("openapi.json").await);
        let (aimed_at_theirs, mut theirs) = (operations(setup, &admin).await, HashMap::new());
        for operation in &aimed_at_theirs {
            let is_public = operation.described(&document).1["security"] == json!([]);
            assert!(!is_public || PUBLIC.contains(&operation.name.as_str()), "{} says that it is public", operation.name);
            // A 404 for an id that names nothing anywhere proves nothing.
            let Some((parameter, id)) = operation.path_ids(&document).next() else { continue };
            assert!(!id.ends_with("_0") || TRIED_ELSEWHERE.contains(&parameter), "this test has no real {parameter}");
            theirs.extend(parameter.ends_with("Id").then_some((parameter, id)));
        }

        for operation in operations(setup, &outsider).await {
            let Operation { name, method, path, body, .. } = &operation;
            let foreign = operation.fields(&document).into_iter().filter_map(|field| theirs.get_key_value(field));
            if method != "GET" {
                for (field, id) in foreign.filter(|_| name != "set_github_app") {
                    let mut body = body.clone();
                    body[field] = json!(id);
                    let answer = outsider.call(method, path, body).await;
                    assert_eq!(answer.status, 404, "{name} with their {field}: {}", answer.body);
                }
            } else if !path.ends_with("stream") {
                for (field, id) in foreign.map(|(field, id)| (*field, *id)).chain([("", "")]) {
                    let agent = if name == "list_models" { "agent=claude&" } else { "" };
                    let query = if id.is_empty() { String::new() } else { format!("{field}={id}") };
                    let answer = outsider.call("GET", &format!("{path}?{agent}{query}"), Value::Null).await;
                    let shown = answer.body.to_string();
                    assert!(theirs.values().all(|id| !shown.contains(id)), "{name}?{query} shows {shown}");
                    assert!(name != "list_models" || id.is_empty() || answer.status == 404);
                }
            }
        }
    }

    async fn a_member_reads_what_is_anothers_and_changes_none_of_it(setup) {
        let (installation, admin) = setup.start_without_docker().await;
        let member = installation.user("member@first.example", "first");
        for Operation { name, method, path, names_a_resource, body } in operations(setup, &admin).await {
            let expected = match (name.as_str(), method.as_str()) {
                _ if !names_a_resource => continue,
                ("delete_api_key" | "download_output" | "get_decision", _) => 404,
                (name, _) if TAKE_TRIGGER_TOKENS.contains(&name) => 401,
                (_, "GET") if path.contains("/apps/") => 404,
                _ if path.contains("/push/") => 404,
                _ if path.contains("/webhooks/") => 403,
                (_, "GET") if path.contains("/turns/") => 404,
                ("preview_rewind_undo", _) => 409,
                ("list_terminals" | "connect_terminal" | "list_ports", _) => 403,
                ("mark_thread_read", _) => 204,
                ("download_file", _) => 400,
                // Allowed, but there is no sandbox.
                ("list_files" | "measure_files" | "download_archive", _) => 503,
                (name, "GET") if name.contains("_git_") => 503,
                (_, "GET") => 200,
                _ => 403,
            };
            let request = member.request(&method, &path);
            let answer = if body.is_null() { request } else { request.json(&body) }.send().await.unwrap();
            assert_eq!(answer.status(), expected, "{name}");
        }
        let provider = json!({ "name": "Mine", "kind": "openai" });
        member.call("POST", "gateway/providers", provider).await.refused(403, "forbidden", "admin");

        // An admin may stop and remove a member's thread, but not speak in it.
        let members = Chat::new(&admin, &setup.thread(&member).await.id);
        members.post("input.text", json!({ "text": "Hello" })).await.refused(403, "forbidden", "owner");
        members.act("end").await;
        admin.delete(&members.path).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn an_app_or_a_decision_is_not_reached_through_an_outsiders_own_thread() {
    let setup = Setup { agent: "claude", database: Database::Sqlite };
    let (installation, admin) = setup.start().await;
    let (outsider, mut chat) = (installation.admin("second").await, setup.thread(&admin).await);
    let app = App::register(&mut chat, "theirs", "Rest.", "[secrets]\nkeys = ['KEY']").await;
    let decision = decisions::ask(&mut chat, "Theirs?", json!({})).await;
    let (decision, document) =
        (decision.rsplit('/').next().unwrap(), admin.get("openapi.json").await);
    for operation in operations(setup, &outsider).await {
        let Operation { name, method, path, body, .. } = &operation;
        let aimed = path.replace("app_0", &app.id).replace("dec_0", decision);
        if aimed != *path && !TAKE_TRIGGER_TOKENS.contains(&name.as_str()) {
            assert_eq!(outsider.call(method, &aimed, body.clone()).await.status, 404, "{name}");
        } else if method == "POST" && operation.fields(&document).contains(&"appId") {
            let mut body = body.clone();
            body["appId"] = json!(app.id);
            assert_eq!(outsider.call(method, path, body).await.status, 404, "{name}");
        }
    }
    assert!(outsider.list("agents/apps").await.is_empty());
}

#[tokio::test]
async fn the_openapi_document_changes_only_on_purpose() {
    let (installation, _) =
        Setup { agent: "claude", database: Database::Sqlite }.start_without_docker().await;
    let mut document = installation.anonymous().get("openapi.json").await;
    document["info"]["version"].take();
    document.sort_all_objects();
    insta::assert_snapshot!("openapi", serde_json::to_string_pretty(&document).unwrap());

    let page = installation.anonymous().get("/api/docs").await;
    for path in document["paths"].as_object().unwrap().keys() {
        assert_has(text(&page), path);
    }
}
