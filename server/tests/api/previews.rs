//! Previews: a server in the sandbox, on a host name of its own.

use futures::{SinkExt, StreamExt, future::join_all};

use crate::{
    accounts::{PASSWORD, cookie, sign_in},
    support::*,
    terminals::team_thread,
};

const PORT: u16 = 5173;

/// With the terminal in which its server runs.
async fn served(chat: &Chat) -> (Preview, Terminal) {
    let mut terminal = Terminal::open(chat).await;
    Preview::serve(chat, &mut terminal, PORT, "").await;
    (Preview::enter(chat, PORT).await, terminal)
}

#[track_caller]
fn assert_page(answer: Answer, status: u16, words: &str) {
    assert_has(answer.header("content-type"), "text/html");
    assert_has(text(&answer.expect(status)), words);
}

scenarios! {
    async fn a_dev_server_is_listed_and_reached_with_bodies_and_sockets(setup) {
        let (installation, admin) = setup.start().await;
        let mut chat = setup.thread(&admin).await;
        let ports = format!("{}/ports", chat.path);
        let (preview, mut terminal) = served(&chat).await;
        let main_port = installation.address.rsplit(':').next().unwrap();
        assert_eq!(preview.origin, format!("http://{PORT}-{}.localhost:{main_port}", &chat.id[4..]));
        assert_eq!(admin.list(&ports).await, [json!({ "port": PORT, "program": "node" })]);

        // Even the main origin's own paths are the dev server's.
        for path in ["/a%20b?c=d", "/api/v1/me", "/healthz"] {
            assert_eq!(preview.get(path).await.expect(200)["url"], path);
        }
        let body: String = (0..500_000).map(|number| format!("{number},")).collect();
        let post = preview.request("POST", "/echo").header("origin", &preview.origin).body(body.clone());
        assert!(Answer::to(post).await.expect(200) == body);
        // More at once than the link has streams.
        let many = join_all((0..250).map(|_| preview.get("/bytes?count=1000"))).await;
        assert!(many.iter().all(|answer| answer.status == 200 && text(&answer.body).len() == 1000));
        for _ in 0..100 {
            let mut abandoned = preview.request("GET", "/endless").send().await.unwrap();
            assert_eq!(abandoned.chunk().await.unwrap().unwrap(), "A start");
        }
        let mut socket = preview.socket(&preview.origin).await.unwrap();
        socket.send("reload".into()).await.unwrap();
        assert_eq!(socket.next().await.unwrap().unwrap(), "reload".into());

        let own = terminal.run("echo own ${HTTP_PROXY##*:} $(grep -o 'localhost:[0-9]*' ~/.ongoing-gitconfig | cut -d: -f2)").await;
        let own = Vec::from_iter(own.split_whitespace().filter_map(|word| word.parse().ok()));
        assert_eq!(own.len(), 2);
        for port in own.into_iter().chain([PORT + 1]) {
            let answer = Preview::enter(&chat, port).await.get("/mcp").await;
            assert_eq!(answer.header("refresh"), "2");
            assert_page(answer, 503, &format!("Nothing listens on port {port}"));
        }

        chat.sleep().await;
        patiently("the socket to end", socket.count()).await;
        assert_page(preview.get("/").await, 503, "The thread is asleep");
        assert!(admin.list(&ports).await.is_empty());
        assert_eq!(chat.get().await["state"], "idle");
    }

    async fn no_cookie_or_key_goes_in_and_nothing_for_other_hosts_comes_out(setup) {
        let (installation, admin) = setup.start().await;
        let chat = setup.thread(&admin).await;
        let (mut preview, _terminal) = served(&chat).await;
        let visitor = installation.anonymous();
        admin.call("PUT", "me/password", json!({ "newPassword": PASSWORD })).await.expect(204);
        let session = cookie(&sign_in(&visitor, "admin@first.example", PASSWORD).await);

        preview.cookies.insert_str(0, &"ongoing_preview=planted; ".repeat(20));
        preview.cookies += &format!("; cart=3; {session}; theme=dark");
        let request = preview.request("GET", "/seen").bearer_auth(admin.key.as_ref().unwrap());
        let request = request.header("x-forwarded-host", "example.com").header("referer", format!("{}/from", preview.origin));
        let seen = Answer::to(request).await.expect(200);
        assert_eq!(seen["cookie"], "cart=3; theme=dark");
        assert_eq!(seen["referer"], format!("http://localhost:{PORT}/from"));
        assert!(seen["authorization"].is_null() && seen["x-forwarded-host"].is_null(), "{seen}");

        let accented = preview.request("GET", "/seen").header("cookie", "name=Zoë".as_bytes());
        assert_has(text(&Answer::to(accented).await.expect(200)["cookie"]), "theme=dark; name=Zo");

        let headers = [
            "set-cookie=wide=1;%20DOMAIN%20=localhost;%20Path=/",
            "set-cookie=ongoing_preview=forged",
            &format!("set-cookie={session}"),
            &format!("location=http://localhost:{PORT}/next?a"),
            "clear-site-data=%22cookies%22",
            "x-accel-redirect=/a",
        ];
        let answer = preview.get(&format!("/set?{}", headers.join("&"))).await;
        assert_eq!(Vec::from_iter(answer.headers.get_all("set-cookie")), ["wide=1; Path=/"]);
        assert_eq!(answer.header("location"), format!("{}/next?a", preview.origin));
        assert_eq!(["clear-site-data", "x-accel-redirect", "cache-control"].map(|it| answer.header(it)), ["", "", "private"]);

        // What a page of another preview can make a browser send.
        let other = Preview::ticket(&chat, PORT + 1).await.origin;
        assert_eq!(preview.socket(&other).await.err(), Some(403));
        assert_page(Answer::to(preview.request("GET", "/").header("sec-fetch-site", "same-site")).await, 403, "Another site");
        let from_preview = |mode, destination| {
            let request = visitor.request("GET", "me").header("cookie", &session).header("sec-fetch-site", "same-site");
            Answer::to(request.header("sec-fetch-mode", mode).header("sec-fetch-dest", destination))
        };
        from_preview("no-cors", "image").await.expect(401);
        from_preview("navigate", "iframe").await.expect(401);
        from_preview("navigate", "document").await.expect(200);

        // A name that only decodes to the session's neither signs in nor signs out.
        for disguised in [format!("\u{2000}{session}"), session.replacen('o', "%6F", 1)] {
            let me = |cookies: String| Answer::to(visitor.request("GET", "me").header("cookie", cookies.into_bytes()));
            me(disguised.clone()).await.expect(401);
            me(format!("{session}; {disguised}x")).await.expect(200);
        }
    }

    async fn a_ticket_lets_one_browser_into_one_preview_while_its_holder_has_access(setup) {
        let (timed, admin) = setup.start_with_clock_and("preview_url = 'https://preview.example.net'\n").await;
        let (chat, project) = team_thread(setup, &admin).await;
        let (preview, _terminal) = served(&chat).await;
        assert!(preview.origin.starts_with("https://") && preview.origin.ends_with(".preview.example.net"));
        assert!(preview.cookies.starts_with("__Host-") && !preview.cookies.contains(';'));
        assert_page(preview.get(&preview.entry).await, 401, "used or too old");

        let mut other = Preview::ticket(&chat, PORT + 1).await;
        assert_page(other.get("/").await, 401, "This preview is private");
        assert_page(preview.get(&other.entry).await, 401, "used or too old");
        for secret in [&preview.cookies, &other.entry.replace("/.ongoing/enter?ticket", "ongoing_preview")] {
            other.cookies = secret.clone();
            other.get("/").await.expect(401);
        }
        // A sibling's script could set these.
        let mut planted = Preview::enter(&chat, PORT).await;
        let real = planted.cookies.clone();
        for disguise in ["", "\u{2000}__Host-", "%5F_Host-"] {
            planted.cookies = real.replace("__Host-", disguise);
            planted.get("/").await.expect(401);
        }
        timed.clock.advance(2 * MINUTE);
        other.get(&other.entry).await.expect(401);

        let path = format!("{}/previews", chat.path);
        admin.call("POST", &path, json!({ "port": 0 })).await.refused(400, "invalid_input", "port");
        admin.call("POST", &path, json!({ "port": 1, "path": "@example.com" })).await.refused(400, "invalid_input", "path");

        let key = admin.post("api-keys", json!({ "name": "Brief" })).await;
        let holder = Client::new(&timed.installation.address, key["key"].as_str());
        for (client, status) in [(holder, 401), (timed.installation.user("member@first.example", "first"), 403)] {
            let theirs = Preview::enter(&Chat::new(&client, &chat.id), PORT).await;
            let socket = theirs.socket(&theirs.origin).await.unwrap();
            match status {
                401 => admin.delete(&format!("api-keys/{}", text(&key["id"]))).await,
                _ => _ = admin.patch(&project, json!({ "team": false })).await,
            }
            theirs.get("/").await.expect(status);
            patiently("the socket to end", socket.count()).await;
        }
        preview.get("/").await.expect(200);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_domain_that_could_set_the_sessions_cookie_is_refused() {
    let installation = Setup { agent: "claude", database: Database::Sqlite }.prepare().await;
    for (url, words) in
        [("http://192.0.2.1", "the domain"), ("http://p.example.com", "another domain")]
    {
        let mut command = installation.command();
        command
            .env("ONGOING_PUBLIC_URL", "http://ongoing.example.com")
            .env("ONGOING_PREVIEW_URL", url);
        assert_fails(command.args(["restore", "absent"]), words);
    }
}
