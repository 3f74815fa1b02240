//! The first run, sessions and keys.

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use crate::{members::path_of, support::*};

pub const PASSWORD: &str = "correct horse battery";

pub fn cookie(answer: &Answer) -> String {
    answer.header("set-cookie").split(';').next().unwrap().to_owned()
}

pub async fn with_cookie(
    client: &Client,
    cookie: &str,
    method: &str,
    path: &str,
    body: Value,
) -> Answer {
    Answer::to(
        client
            .request(method, path)
            .header("cookie", cookie)
            .header("origin", &client.origin)
            .json(&body),
    )
    .await
}

pub async fn sign_in(client: &Client, email: &str, password: &str) -> Answer {
    client.call("POST", "auth/sign-in", json!({ "email": email, "password": password })).await
}

scenarios! {
    async fn the_first_run_link_makes_the_owner_once(setup) {
        let (mut installation, _) = setup.start_without_docker().await;
        let (visitor, token) = (installation.anonymous(), installation.link.split("token=").nth(1).unwrap());
        let claim = async |token: &str, password: &str| {
            visitor.call("POST", "auth/setup", json!({ "token": token, "email": " Owner@Example.com", "password": password })).await
        };
        assert_eq!(visitor.get("installation").await["needsOwner"], true);
        claim("guess", PASSWORD).await.refused(401, "link_expired", "printed");
        claim(token, "short").await.refused(400, "invalid_input", "password");

        let created = claim(token, PASSWORD).await;
        assert_has(created.header("set-cookie"), "HttpOnly");
        assert!(!created.header("set-cookie").contains("Domain"));
        let session = cookie(&created);
        assert_eq!(created.expect(201)["isOwner"], true);
        claim(token, PASSWORD).await.refused(401, "link_expired", "already has its owner");

        installation.kill();
        installation.start().await;
        assert!(!installation.link.contains("token"));
        assert_eq!(with_cookie(&visitor, &session, "GET", "me", Value::Null).await.expect(200)["email"], "owner@example.com");
        let stored = dump(&installation, &["users", "sessions", "links"]).await;
        assert!(!stored.contains(PASSWORD) && !stored.contains(session.split_once('=').unwrap().1));

        with_cookie(&visitor, &session, "POST", "auth/sign-out", json!({})).await.expect(204);
        with_cookie(&visitor, &session, "GET", "me", Value::Null).await.expect(401);
        sign_in(&visitor, "OWNER@example.com", PASSWORD).await.expect(200);
    }

    async fn a_link_signs_in_once_and_a_new_password_ends_other_sessions(setup) {
        let (installation, _) = setup.start_without_docker().await;
        let (visitor, email) = (installation.anonymous(), "member@first.example");
        let open = async |flags: &[&str]| {
            let added = installation.add_user(email, "First", flags);
            let path = text(&added["signInUrl"]).strip_prefix(&visitor.origin).unwrap();
            let opened = visitor.call("GET", path, Value::Null).await;
            assert_eq!(visitor.call("GET", path, Value::Null).await.header("location"), "/sign-in?link=expired");
            cookie(&opened)
        };
        let (one, other) = (open(&[]).await, open(&[]).await);
        assert_eq!(with_cookie(&visitor, &one, "GET", "me", Value::Null).await.expect(200)["role"], "member");

        let changed = with_cookie(&visitor, &one, "PUT", "me/password", json!({ "newPassword": PASSWORD })).await;
        let one = cookie(&changed);
        with_cookie(&visitor, &other, "GET", "me", Value::Null).await.expect(401);
        let again = with_cookie(&visitor, &one, "PUT", "me/password", json!({ "newPassword": "another password" })).await;
        again.refused(400, "invalid_input", "currentPassword");

        let reset = open(&["--reset-password"]).await;
        assert_eq!(with_cookie(&visitor, &reset, "GET", "me", Value::Null).await.expect(200)["hasPassword"], false);
        sign_in(&visitor, email, PASSWORD).await.expect(401);
    }

    async fn guessing_passwords_is_slowed_down(setup) {
        let (timed, admin) = setup.start_with_clock().await;
        let (visitor, email) = (timed.installation.anonymous(), "admin@first.example");
        admin.call("PUT", "me/password", json!({ "newPassword": PASSWORD })).await.expect(204);
        sign_in(&visitor, "nobody@example.com", PASSWORD).await.refused(401, "wrong_credentials", "wrong");
        for _ in 0..10 {
            sign_in(&visitor, email, "a guess").await.refused(401, "wrong_credentials", "wrong");
        }
        let refused = sign_in(&visitor, email, PASSWORD).await;
        assert!(refused.header("retry-after").parse::<u32>().is_ok());
        refused.refused(429, "rate_limited", "Try again");

        timed.clock.advance(5 * MINUTE);
        sign_in(&visitor, email, PASSWORD).await.expect(200);
    }

    async fn another_origin_cannot_use_the_cookie(setup) {
        let (installation, admin) = setup.start_with(&format!("{NO_DOCKER}public_url = 'https://ongoing.example'\n")).await;
        admin.call("PUT", "me/password", json!({ "newPassword": PASSWORD })).await.expect(204);
        let visitor = installation.anonymous();
        let signed_in = sign_in(&visitor, "admin@first.example", PASSWORD).await;
        assert!(signed_in.header("set-cookie").starts_with("__Host-ongoing_"));
        assert_has(signed_in.header("set-cookie"), "Secure");

        let from = |origin: &str, method, path| visitor.request(method, path).header("cookie", cookie(&signed_in)).header("origin", origin);
        let rename = |origin| Answer::to(from(origin, "PATCH", "me").json(&json!({ "name": "New" })));
        rename("https://ongoing.example").await.expect(200);
        for origin in ["https://ongoing.example:8443", "https://other.example", "null"] {
            rename(origin).await.refused(403, "cross_origin", "public_url");
            Answer::to(from(origin, "GET", "stream").header("upgrade", "websocket")).await.refused(403, "cross_origin", "");
        }
    }

    async fn a_request_that_is_held_back_does_not_outlast_its_key_or_role(setup) {
        let (installation, admin) = setup.start_without_docker().await;
        let (other, body) = (installation.user("other@first.example", "first"), r#"{"name": "Late"}"#);
        let begin = async |key: &str, target: &str| {
            let mut socket = TcpStream::connect(&installation.address).await.unwrap();
            let head = format!(
                "{target} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {key}\r\n\
                 Expect: 100-continue\r\nContent-Length: {}\r\n\r\n",
                body.len()
            );
            socket.write_all(head.as_bytes()).await.unwrap();
            let mut admitted = *b"HTTP/1.1 100 Continue\r\n\r\n";
            patiently("the call for the body", socket.read_exact(&mut admitted)).await.unwrap();
            assert!(admitted.starts_with(b"HTTP/1.1 100"));
            socket
        };
        let is_cut = async |mut socket: TcpStream| {
            let mut status = [0; 12];
            _ = socket.write_all(body.as_bytes()).await;
            let read = patiently("the answer", socket.read_exact(&mut status)).await;
            read.is_err() || &status == b"HTTP/1.1 400"
        };

        let key = admin.post("api-keys", json!({ "name": "Revoked" })).await;
        let request = begin(text(&key["key"]), "POST /api/v1/api-keys").await;
        admin.delete(&format!("api-keys/{}", text(&key["id"]))).await;
        assert!(is_cut(request).await);
        assert_eq!(admin.list("api-keys").await.len(), 1);

        let path = path_of(&other).await;
        admin.patch(&path, json!({ "role": "admin" })).await;
        let request = begin(other.key.as_ref().unwrap(), "PATCH /api/v1/organization").await;
        admin.patch(&path, json!({ "role": "member" })).await;
        assert!(is_cut(request).await);
        assert_eq!(admin.get("organization").await["name"], "first");
    }

    async fn a_key_is_shown_once_and_can_be_read_only_expire_or_be_revoked(setup) {
        let (timed, admin) = setup.start_with_clock().await;
        let holder = |key: &Value| Client::new(&timed.installation.address, key["key"].as_str());
        let tomorrow = timed.clock.now() + DAY;
        let reading = admin.call("POST", "api-keys", json!({ "name": "Reader", "readOnly": true })).await.expect(201);
        let expiring = admin.post("api-keys", json!({ "name": "Brief", "expiresAt": tomorrow })).await;
        assert!(text(&reading["key"]).starts_with("ogk_"));
        holder(&expiring).call("POST", "api-keys", json!({ "name": "For ever" })).await.refused(403, "forbidden", "expires");
        holder(&expiring).call("PUT", "me/password", json!({ "newPassword": PASSWORD })).await.refused(403, "forbidden", "expires");
        let kept = admin.get("api-keys").await.to_string() + &dump(&timed.installation, &["api_keys"]).await;
        assert!(!kept.contains(text(&reading["key"])));

        let last_use = async || admin.list("api-keys").await[1]["lastUsedAt"].take();
        assert_eq!(last_use().await, Value::Null);
        holder(&reading).get("agents/threads").await;
        eventually("the use to be noted", async || last_use().await.is_string()).await;
        holder(&reading).call("POST", "agents/threads", json!({})).await.refused(403, "read_only_key", "read-only");
        admin.delete(&format!("api-keys/{}", text(&reading["id"]))).await;
        holder(&reading).call("GET", "me", Value::Null).await.refused(401, "unauthenticated", "revoked");

        // An open stream does not outlast its key either.
        let chat = setup.thread(&admin).await;
        let stream = holder(&expiring).request("GET", &format!("{}/stream", chat.path)).send().await.unwrap();
        let ended = tokio::spawn(stream.error_for_status().unwrap().text());
        timed.clock.advance(DAY);
        holder(&expiring).call("GET", "me", Value::Null).await.refused(401, "unauthenticated", "expired");
        patiently("the stream to end", ended).await.unwrap().unwrap();
    }
}
