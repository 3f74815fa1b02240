//! Published files, their versions, and the origin that serves them.

use super::*;

const ASSETS: &str = "[assets]\nbase_dir = 'site'\nmain = 'home.html'\nfiles = ['home.html', 'data/ä b.json', 'docs/index.html', 'empty.txt']";

async fn fetch(url: &str, headers: &[(&str, &str)]) -> Answer {
    let (address, path) = url.trim_start_matches("http://").split_once('/').unwrap();
    let request = Client::new(address, None).request("GET", &format!("/{path}"));
    Answer::to(headers.iter().fold(request, |request, (name, value)| request.header(*name, *value)))
        .await
}

async fn site(chat: &mut Chat) -> App {
    for (path, content) in [
        ("home.html", "first"),
        ("data/ä b.json", "[1]"),
        ("docs/index.html", "docs"),
        ("empty.txt", ""),
        ("unlisted.txt", "no"),
    ] {
        put_file(chat, &format!("site/{path}"), content).await;
    }
    App::register(chat, "page", OK, ASSETS).await
}

fn publish() -> String {
    tool("publish", json!({ "name": "page" }))
}

scenarios! {
    async fn a_page_has_a_stable_address_on_an_origin_of_its_own(setup) {
        let (mut installation, admin) = setup.start().await;
        let mut chat = setup.thread(&admin).await;
        let app = site(&mut chat).await;
        let url = text(&answer(&chat.turn(&publish()).await)["url"]).to_owned();
        assert!(url.ends_with(&format!("/{}/page/", chat.id)) && !url.starts_with(&admin.origin) && app.get().await["url"] == url);

        let page = fetch(&url, &[]).await;
        assert_eq!((page.header("content-type"), page.header("access-control-allow-origin"), page.header("x-content-type-options")), ("text/html; charset=utf-8", "*", "nosniff"));
        let policy = page.header("content-security-policy");
        assert!(policy.starts_with("sandbox allow-scripts") && !policy.contains("same-origin"), "{policy}");
        fetch(&url, &[("if-none-match", page.header("etag"))]).await.expect(304);
        assert_eq!(fetch(url.trim_end_matches('/'), &[]).await.header("location"), &url[url.find("/org_").unwrap()..]);
        for (path, content) in [("", json!("first")), ("data/%C3%A4%20b.json", json!([1])), ("docs/", json!("docs")), ("empty.txt", json!(""))] {
            assert_eq!(fetch(&format!("{url}{path}"), &[]).await.expect(200), content);
        }
        let (origin, path) = url.split_at(url.find("/org_").unwrap());
        for elsewhere in [format!("{url}unlisted.txt"), format!("{url}%2e%2e%2fpage/home.html"), format!("{origin}/api/v1/me"), format!("{origin}/")] {
            fetch(&elsewhere, &[("authorization", &format!("Bearer {}", admin.key.as_ref().unwrap()))]).await.expect(404);
        }
        assert_ne!(admin.call("GET", path, Value::Null).await.body, "first");

        // A publication that is refused changes nothing.
        for (command, refusal) in [
            ("rm site/empty.txt", "does not exist"),
            ("ln -s /etc/passwd site/empty.txt", "leads out of /workspace"),
            ("rm site/empty.txt; head -c 10485761 /dev/zero > site/empty.txt", "is over 10 MiB"),
        ] {
            assert_has(chat.turn(&format!("run: echo second > site/home.html; {command}\n{}", publish())).await.output(), refusal);
            assert_eq!(fetch(&url, &[]).await.body, "first");
        }
        chat.turn(&format!("run: seq 5000 > site/empty.txt\n{}", publish())).await;
        assert_eq!(fetch(&url, &[("if-none-match", page.header("etag"))]).await.expect(200), "second\n");
        assert_eq!(fetch(&format!("{url}empty.txt"), &[("accept-encoding", "gzip")]).await.header("content-encoding"), "gzip");

        // Behind a proxy, the apps origin may be a second name for the main address.
        installation.kill();
        installation.settings += "apps_url = 'https://pages.example.com'\n";
        installation.start().await;
        assert_eq!(fetch(&url, &[]).await.body, "second\n");
        assert_eq!(app.get().await["url"], format!("https://pages.example.com{path}"));
        let named = [("host", "pages.example.com")];
        assert_eq!(fetch(&format!("{}{path}", admin.origin), &named).await.body, "second\n");
        fetch(&format!("{}/api/v1/openapi.json", admin.origin), &named).await.expect(404);
    }

    async fn ten_versions_can_be_restored_and_removal_leaves_nothing(setup) {
        let (installation, admin) = setup.start().await;
        let mut chat = setup.thread(&admin).await;
        let app = site(&mut chat).await;
        let script: String = (1..=11).map(|n| format!("run: echo -n v{n} > site/home.html\n{}", publish())).collect();
        let url = text(&answer(&chat.turn(&script).await)["url"]).to_owned();
        let versions = app.list("versions").await;
        assert_eq!((versions.len(), &versions[0]["current"], &versions[9]["number"]), (10, &json!(true), &json!(2)));
        app.act(&format!("versions/{}/restore", text(&versions[9]["id"]))).await;
        assert_eq!(fetch(&url, &[]).await.body, "v2");
        eventually("the first version to go", async || blobs(&installation) == 10).await;

        assert!(app.act("unpublish").await["url"].is_null());
        fetch(&url, &[]).await.expect(404);
        eventually("every version to go", async || blobs(&installation) == 0).await;
        assert_eq!(app.run(&mut chat).await.last_payload()["status"], "ok");

        chat.turn(&(publish() + &tool("unpublish", json!({ "name": "page" })) + &publish())).await;
        assert_eq!((fetch(&url, &[]).await.body, app.list("versions").await.len()), (json!("v11"), 1));
        admin.delete(&chat.path).await;
        fetch(&url, &[]).await.expect(404);
        eventually("the thread's files to go", async || blobs(&installation) == 0).await;
    }
}
