//! What is for admins, and what for the installation's owner. Each operation's description says so,
//! and here it is held to that.

use crate::{
    authorization::{Operation, operations},
    support::*,
};

/// The changes that name no resource and are for every member. Any other must say who it is for.
const FOR_MEMBERS: &[&str] = &[
    "begin_login",
    "change_password",
    "change_profile",
    "create_api_key",
    "create_project",
    "create_push_subscription",
    "create_thread",
    "enter_login_code",
    "remove_login",
    "warm_up",
];

/// The least that a schema accepts, so that a request gets as far as the caller's role.
fn least(document: &Value, schema: &Value) -> Value {
    let inner = schema["$ref"].as_str().and_then(|pointer| document.pointer(&pointer[1..]));
    if let Some(inner) = inner.or(schema["oneOf"].get(0)).or(schema["anyOf"].get(0)) {
        return least(document, inner);
    }
    let required = schema["required"].as_array().into_iter().flatten().map(text);
    match (schema["enum"].get(0).or(schema.get("const")), schema["type"].as_str()) {
        (Some(word), _) => word.clone(),
        (_, Some("object")) => {
            required.map(|name| (name, least(document, &schema["properties"][name]))).collect()
        }
        (_, Some("array")) => json!([]),
        (_, Some("boolean")) => json!(false),
        (_, Some("integer" | "number")) => json!(1),
        // No name or address is empty, so nothing is made and nothing is dialled.
        (_, Some("string")) => json!(""),
        _ => Value::Null,
    }
}

scenarios! {
    async fn each_operation_is_for_whom_its_description_says(setup) {
        let (installation, admin) = setup.start_without_docker().await;
        let (member, owner) = (installation.user("member@first.example", "first"), installation.owner("first"));
        let (document, deputy) = (admin.get("openapi.json").await, installation.user("deputy@first.example", "first"));
        let mut all = operations(setup, &admin).await;
        admin.patch(&crate::members::path_of(&deputy).await, json!({ "role": "admin" })).await;
        // What deletes comes last, and the removal of the one who owns it all after that.
        all.sort_by_key(|it| (it.method == "DELETE", it.name == "remove_member"));

        let described = Vec::from_iter(document["paths"].as_object().unwrap().values().flat_map(|it| it.as_object().unwrap().values()));
        for Operation { name, method, path, names_a_resource, body } in all {
            let described = described.iter().find(|it| it["operationId"] == name).unwrap();
            let schema = &described["requestBody"]["content"]["application/json"]["schema"];
            let body = if body == json!({}) && !schema.is_null() { least(&document, schema) } else { body };
            let words = Vec::from_iter(text(&described["description"]).split_whitespace()).join(" ");
            let (refused, allowed) = if words.contains("For the installation's owner") {
                (vec![&member, &deputy], &owner)
            } else if words.contains("For admins") {
                (vec![&member], &deputy)
            } else {
                let is_open = method == "GET" || names_a_resource || described["security"] == json!([]);
                assert!(is_open || FOR_MEMBERS.contains(&name.as_str()), "{name} does not say who it is for");
                let is_plain_read = method == "GET" && !names_a_resource;
                assert!(!is_plain_read || member.call("GET", &path, body).await.status != 403, "{name} does not say that it is for admins");
                continue;
            };
            println!("{name}: {method} {path} {body}");
            for client in refused {
                client.call(&method, &path, body.clone()).await.refused(403, "forbidden", "Only ");
            }
            let status = allowed.call(&method, &path, body).await.status;
            assert!(!matches!(status, 401 | 403 | 500), "{name} answered {status}");
        }
    }

    async fn every_member_acts_in_a_team_project_until_it_is_personal_again(setup) {
        let (installation, admin) = setup.start_without_docker().await;
        let [keeper, guest] = ["keeper", "guest"].map(|name| installation.user(&format!("{name}@first.example"), "first"));
        let project = keeper.post("agents/projects", json!({ "name": "Shared", "team": true })).await;
        let (path, within) = (format!("agents/projects/{}", text(&project["id"])), json!({ "projectId": project["id"] }));
        let (keepers, guests) = (setup.thread_with(&keeper, within.clone()).await, setup.thread_with(&guest, within.clone()).await);
        let speak = async |who: &Client, chat: &Chat| Chat::new(who, &chat.id).post("input.text", json!({ "text": "Hello" })).await.status;
        assert_eq!([speak(&guest, &keepers).await, speak(&keeper, &guests).await], [202, 202]);
        for (method, path) in [("PATCH", &path), ("DELETE", &path), ("DELETE", &keepers.path)] {
            guest.call(method, path, json!({})).await.refused(403, "forbidden", "admin");
        }

        admin.patch(&path, json!({ "team": false })).await;
        assert_eq!([speak(&guest, &keepers).await, speak(&guest, &guests).await, speak(&admin, &keepers).await], [403; 3]);
        guest.call("POST", "agents/threads", within).await.refused(403, "forbidden", "personal");
        assert_eq!(speak(&keeper, &keepers).await, 202);
        guest.get(&format!("{}/events", keepers.path)).await;
    }
}
