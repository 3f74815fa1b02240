//! What an operator relies on: stopping, metrics, logs, headers and proxies.

use std::{fs, net::TcpListener};

use futures::{SinkExt, StreamExt, channel::mpsc};
use reqwest::Body;

use crate::support::*;

const SETUP: Setup = Setup { agent: "claude", database: Database::Sqlite };

#[tokio::test(flavor = "multi_thread")]
async fn stopping_finishes_requests_ends_streams_and_keeps_the_turn() {
    let (mut installation, admin) = SETUP.start_with("shutdown_seconds = 600\n").await;
    let mut chat = SETUP.thread(&admin).await;
    chat.send("run: until [ -e go ]; do sleep 0.1; done; wc -c < go").await;
    chat.until("tool.call").await;
    let stream = admin.request("GET", &format!("{}/stream", chat.path)).send().await.unwrap();

    let (mut parts, body) = mpsc::channel::<std::io::Result<_>>(0);
    let upload = admin.request("PUT", &format!("{}/files/content?path=go", chat.path));
    let upload = tokio::spawn(Answer::to(upload.body(Body::wrap_stream(body))));
    // More than all buffers hold, so the server is in the middle of it.
    for _ in 0..24 {
        parts.send(Ok(vec![0; 1_000_000])).await.unwrap();
    }
    installation.terminate();
    let ended = stream.bytes_stream().all(async |chunk| chunk.is_ok());
    assert!(patiently("the stream to end", ended).await, "the stream was cut");
    parts.send(Ok(vec![0; 1])).await.unwrap();
    drop(parts);
    upload.await.unwrap().success();
    assert!(installation.exited().await.success());

    installation.start().await;
    let log = chat.until("thread.settled").await;
    assert_eq!(log.only("turn.completed")["status"], "completed");
    assert_eq!(log.output().trim(), "24000001");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_stalled_request_cannot_keep_the_server_from_stopping() {
    let (mut installation, admin) = SETUP.start_with("shutdown_seconds = 1\n").await;
    let chat = SETUP.thread(&admin).await;
    let path = format!("{}/files/content?path=big", chat.path);
    Answer::to(admin.request("PUT", &path).body(vec![0; 32 << 20])).await.success();
    let _unread = admin.request("GET", &path).send().await.unwrap();
    installation.terminate();
    assert!(installation.exited().await.success());
}

#[tokio::test(flavor = "multi_thread")]
async fn metrics_have_an_address_of_their_own_and_no_ids() {
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    let (_installation, admin) = SETUP.start_with(&format!("metrics_listen = '{address}'\n")).await;
    let mut chat = SETUP.thread(&admin).await;
    chat.turn("say: Counted.").await;
    admin.call("INVENTED", &format!("/{}", chat.id), Value::Null).await;

    let metrics = Client::new(&address, None).get("/metrics").await;
    let metrics = text(&metrics);
    for line in [
        "ongoing_turns_total{status=\"completed\"} 1\n",
        "ongoing_threads_awake 1\n",
        "ongoing_turns_running 0\n",
        "ongoing_sandbox_slots_free{region=\"local\"} 12",
        "route=\"/api/v1/agents/threads/{threadId}/events\",status=\"202\"} 1\n",
        "method=\"other\",route=\"page\"",
        "ongoing_database_commit_seconds_bucket{le=\"+Inf\"}",
        "ongoing_database_lock_seconds_sum",
        &format!("ongoing_events_total {}\n", chat.history().await.len()),
    ] {
        assert_has(metrics, line);
    }
    assert!(!metrics.contains(&chat.id));
    let on_the_main_origin = admin.call("GET", "/metrics", Value::Null).await;
    assert!(!on_the_main_origin.body.to_string().contains("ongoing_turns_total"));
}

#[tokio::test(flavor = "multi_thread")]
async fn the_log_is_json_and_names_the_client_but_no_token() {
    let mut installation = SETUP.prepare().await;
    let file = installation.scratch.path().join("log");
    installation.settings += NO_DOCKER;
    installation.settings += "log_format = 'json'\nlog_level = 'debug'\n";
    installation.log = Some(file.clone());

    for (trusted, forwarded, client) in [
        ("", "203.0.113.9", "127.0.0.1"),
        ("127.0.0.1", "198.51.100.1, 203.0.113.9", "203.0.113.9"),
        ("127.0.0.1, 10.0.0.0/8", "198.51.100.1, [2001:db8::1]:443, 10.1.2.3", "2001:db8::1"),
        ("127.0.0.1", "203.0.113.9, unknown", "127.0.0.1"),
    ] {
        installation.start_with(&[("ONGOING_TRUSTED_PROXIES", trusted)]).await;
        let request = installation.anonymous().request("GET", "/sign-in/link?token=hush-hush");
        let answer = Answer::to(request.header("x-forwarded-for", forwarded)).await;
        installation.kill();

        let log = fs::read_to_string(&file).unwrap();
        let lines = Vec::from_iter(log.lines().map(|line| line.parse::<Value>().unwrap()));
        let id = answer.header("x-ongoing-request-id");
        let line = lines.iter().rfind(|line| line["span"]["id"] == id).expect(&log);
        assert_eq!(line["span"]["client"], client);
        assert_eq!(
            (&line["span"]["route"], &line["status"]),
            (&json!("/sign-in/link"), &json!(303))
        );
        assert!(!log.contains("hush-hush"));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn behind_a_proxy_one_client_does_not_use_up_another_s_sign_ins() {
    let settings = format!("{NO_DOCKER}trusted_proxies = ['127.0.0.1']\n");
    let (installation, _) = SETUP.start_with(&settings).await;
    let visitor = installation.anonymous();
    let sign_in = |from: &str, email: &str| {
        let request = visitor.request("POST", "auth/sign-in").header("x-forwarded-for", from);
        Answer::to(request.json(&json!({ "email": email, "password": "forgotten" })))
    };
    for _ in 0..200 {
        sign_in("203.0.113.1", "a@example.com").await;
    }
    sign_in("203.0.113.1", "b@example.com").await.expect(429);
    sign_in("203.0.113.2", "b@example.com").await.expect(401);
}

#[tokio::test(flavor = "multi_thread")]
async fn every_answer_has_the_security_headers() {
    for public_url in ["https://ongoing.example", "http://ongoing.example"] {
        let (_installation, admin) =
            SETUP.start_with(&format!("{NO_DOCKER}public_url = '{public_url}'\n")).await;
        for path in ["/", "/sign-in", "/healthz", "/api/docs", "/favicon.svg", "me", "missing"] {
            let answer = admin.call("GET", path, Value::Null).await;
            let policy = answer.header("content-security-policy");
            assert!(policy.starts_with("default-src 'none'"), "{path}: {policy}");
            assert_has(policy, "frame-ancestors 'none'");
            let scripts = policy.split(';').find(|part| part.contains("script-src"));
            assert!(!scripts.unwrap_or_default().contains("'unsafe-"), "{path}: {policy}");
            assert_eq!(answer.header("x-content-type-options"), "nosniff");
            assert_eq!(answer.header("referrer-policy"), "same-origin");
            let only_https = !answer.header("strict-transport-security").is_empty();
            assert_eq!(only_https, public_url.starts_with("https:"));
        }
    }
}
