//! What people and agents write stays text in the pages that the server renders, and in headers.
//! Mail, queries and commands are tried with their features.

use std::collections::HashSet;

use crate::{
    apps::{App, OK, put_file},
    decisions,
    support::*,
};

/// It leaves each element whose content is not parsed as markup, a comment, and an attribute.
const HOSTILE: &str = "</title></textarea></script>--><probe a=\"'><probe>&lt;";

scenarios! {
    async fn no_name_or_message_becomes_markup_in_a_page(setup) {
        let (installation, admin) = setup.start().await;
        let owner = installation.owner("first");
        let named = json!({ "name": HOSTILE });
        for (client, path) in [(&admin, "me"), (&admin, "organization"), (&admin, &format!("gateway/providers/{}", text(&setup.provider(&admin).await["id"])))] {
            client.patch(path, named.clone()).await;
        }
        owner.post("api-keys", named).await;
        let project = admin.post("agents/projects", json!({ "name": HOSTILE, "instructions": HOSTILE, "team": true })).await;
        admin.post(&format!("agents/projects/{}/variables", text(&project["id"])), json!({ "name": "A", "value": HOSTILE })).await;
        let mut chat = setup.thread_with(&admin, json!({ "projectId": project["id"] })).await;
        App::register(&mut chat, "app", OK, &format!("description = {}", json!(HOSTILE))).await;
        let title = decisions::tool("og_thread_title", json!({ "title": HOSTILE }));
        let question = decisions::request(HOSTILE, json!({ "body": HOSTILE, "default": HOSTILE }));
        put_file(&chat, "file", HOSTILE).await;
        chat.turn(&format!("{title}{question}think: {HOSTILE}\nrun: cat file\nsay: {HOSTILE}")).await;

        let thread = format!("/threads/{}", chat.id);
        let page = owner.call("GET", &thread, Value::Null).await.expect(200);
        assert_has(text(&page), "<title>&lt;/title>&lt;/textarea>");
        let mut waiting = Vec::from(["/", "/settings", "/usage", "/approvals?scope=all", &thread].map(str::to_owned));
        let mut seen = HashSet::<String>::from_iter(waiting.clone());
        while let Some(path) = waiting.pop() {
            let page = Answer::to(owner.request("GET", &path)).await.body.as_str().unwrap_or_default().to_owned();
            assert!(!page.contains("<probe"), "{path} has markup that someone wrote: {page}");
            let links = page.split("href=\"").skip(1).filter_map(|it| it.split(['"', '#']).next());
            let pages = links.filter(|link| link.starts_with('/') && !link.starts_with("/api/") && !link.contains('.'));
            waiting.extend(pages.map(str::to_owned).filter(|link| seen.insert(link.clone())));
        }
        assert!(seen.contains(&format!("/settings/projects/{}", text(&project["id"]))), "{seen:?}");

        let name = "a%22%3B%0D%0ASet-Cookie%3A%20b%3D%C3%A9%27";
        put_file(&chat, name, "").await;
        let download = admin.call("GET", &format!("{}/files/content?path={name}", chat.path), Value::Null).await;
        assert_eq!(download.header("content-disposition"), format!("attachment; filename*=UTF-8''{name}"));
    }
}
