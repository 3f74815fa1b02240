//! The two-step upload in both modes, by the real `curl`.

use super::*;

const TRIGGERS: &str = "
[[triggers]]
type = 'upload'
name = 'orders'
[[triggers]]
type = 'upload'
name = 'lists'
mode = 'ingest'
dir = 'supplier-lists'
max_bytes = 12000000";

async fn ask(app: &App, token: &str, filename: &str) -> Answer {
    let url = format!("{}/api/v1/uploads/apps/{}?api_key={token}", app.client.origin, app.id);
    curl(&["-d", &json!({ "filename": filename }).to_string(), &url]).await
}

async fn send(installation: &Installation, grant: &Value, content: &[u8]) -> Answer {
    let file = installation.scratch.path().join("to-send");
    std::fs::write(&file, content).unwrap();
    let key = format!("KEY={}", text(&grant["fields"]["key"]));
    let policy = format!("policy={}", text(&grant["fields"]["Policy"]));
    let file = format!("file=@{}", file.display());
    curl(&["-F", &key, "-F", &policy, "-F", &file, text(&grant["url"])]).await
}

scenarios! {
    async fn an_upload_lands_and_wakes_the_agent_once(setup) {
        let (mut installation, admin) = setup.start().await;
        let mut chat = setup.thread(&admin).await;
        let app = App::register(&mut chat, "intake", &format!("run: cd uploads/orders/*/*/* && echo ,edited | tee -a * >/dev/null && cat * && rm *\n{OK}"), TRIGGERS).await;
        let token = app.token("orders").await;
        chat.sleep().await;

        let grant = ask(&app, &token, "../März \"list\".csv").await.expect(201);
        assert!(token.starts_with("oup_") && grant["maxBytes"] == 52_428_800);
        let accepted = send(&installation, &grant, b"apples,3").await.expect(202);
        installation.kill();
        installation.start().await;
        let run = next_run(&mut chat).await;
        assert_eq!(run.last_payload()["runId"], accepted["runId"]);
        assert_has(run.output(), "apples,3,edited");
        let prompt = installation.model.wait_for_request("was uploaded to").await;
        assert!(prompt.contains(&format!("/{}_März", text(&grant["uploadId"]))) && prompt.contains("\\napples,3\\n</untrusted-data-"));

        send(&installation, &grant, b"pears,4").await.refused(409, "upload_used", "new ones");
        assert_eq!(app.statuses().await, ["ok"]);
        ask(&app, "oup_wrong", "a.csv").await.refused(401, "invalid_token", "api_key");
        ask(&app, &token, "..").await.refused(400, "invalid_input", "filename");
        let early = ask(&app, &token, "a.csv").await.expect(201);
        app.act("pause").await;
        ask(&app, &token, "a.csv").await.refused(409, "app_paused", "resume");
        send(&installation, &early, b"plums,5").await.refused(409, "app_paused", "resume");
        eventually("no blob to be left", async || blobs(&installation) == 0).await;
    }

    async fn a_damaged_request_or_form_is_refused_or_lands_in_its_folder(setup) {
        let (installation, admin) = setup.start().await;
        let mut chat = setup.thread(&admin).await;
        let app = App::register(&mut chat, "intake", OK, TRIGGERS).await;
        let (token, stranger) = (app.token("lists").await, installation.anonymous());
        let mut kept = Vec::new();
        for seed in ongoing_fuzz::seeds(50) {
            let mut fuzzer = ongoing_fuzz::Fuzzer::new(seed);
            let name = String::from_utf8_lossy(&fuzzer.bytes("a/../März \"list\".csv".as_bytes())).into_owned();
            let asking = stranger.request("POST", &format!("uploads/apps/{}", app.id)).bearer_auth(&token);
            let grant = Answer::to(asking.json(&json!({ "filename": name }))).await;
            if grant.status != 201 {
                assert!(matches!(grant.status, 400 | 429), "seed {seed}: {}", grant.body);
                continue;
            }
            let fields = &grant.body["fields"];
            let parts = [("key", text(&fields["key"])), ("Policy", text(&fields["Policy"])), ("file", "apples")];
            let parts = parts.map(|(name, value)| format!("--cut\r\nContent-Disposition: form-data; name=\"{name}\"\r\n\r\n{value}\r\n"));
            let sound = (parts.concat() + "--cut--\r\n").into_bytes();
            let mut statuses = Vec::new();
            for form in [fuzzer.bytes(&sound), fuzzer.bytes(&sound), fuzzer.bytes(&sound), sound] {
                let sending = stranger.request("POST", "uploads/files").header("content-type", "multipart/form-data; boundary=cut");
                statuses.push(Answer::to(sending.body(form)).await.status);
            }
            assert!(statuses.iter().all(|it| *it < 500), "seed {seed}: {statuses:?}");
            assert_eq!(statuses.iter().filter(|it| **it == 202).count(), 1, "seed {seed}: {statuses:?}");
            kept.push(grant.body["uploadId"].clone());
        }
        eventually("every file to be written", async || blobs(&installation) == 0).await;
        let log = chat.turn("run: echo $(find supplier-lists -mindepth 4 -maxdepth 4 -type f | wc -l) of $(find . -type f | wc -l)").await;
        assert_has(log.output(), &format!("{} of {}", kept.len(), kept.len() + 1));
        assert!(kept.len() > 10);
    }

    async fn a_crash_during_an_upload_leaves_no_file_and_the_grant_unused(setup) {
        use futures::{StreamExt, stream};
        let (mut installation, admin) = setup.start().await;
        let app = App::register(&mut setup.thread(&admin).await, "intake", OK, TRIGGERS).await;
        let grant = ask(&app, &app.token("lists").await, "big.bin").await.expect(201);
        let fields = [("key", text(&grant["fields"]["key"])), ("Policy", text(&grant["fields"]["Policy"])), ("file", &"x".repeat(8 << 20))];
        let start = stream::iter([std::io::Result::Ok(form_start(&fields))]);
        let endless = reqwest::Body::wrap_stream(start.chain(stream::pending()));
        tokio::spawn(admin.request("POST", "uploads/files").header("content-type", FORM).body(endless).send());
        eventually("the first part", async || blobs(&installation) == 1).await;

        installation.kill();
        let lapse = sqlx::query("UPDATE blobs SET spared_until = 0");
        lapse.execute(&mut installation.scratch.connect().await).await.unwrap();
        installation.start().await;
        eventually("no blob to be left", async || blobs(&installation) == 0).await;
        eventually("the file to be taken", async || {
            let answer = send(&installation, &grant, b"again").await;
            assert!(answer.status == 202 || answer.body["error"]["code"] == "conflict", "{answer:?}");
            answer.status == 202
        }).await;
    }

    async fn a_grant_is_for_one_file_of_its_size_within_the_hour(setup) {
        let (timed, admin) = setup.start_with_clock().await;
        let installation = &timed.installation;
        let mut chat = setup.thread(&admin).await;
        let app = App::register(&mut chat, "intake", OK, TRIGGERS).await;
        let token = app.token("lists").await;
        let (grant, late) = (ask(&app, &token, "big.bin").await.expect(201), ask(&app, &token, "late.bin").await.expect(201));

        let content: Vec<u8> = (0..12_000_001u32).map(|n| (n % 251) as u8).collect();
        send(installation, &grant, &content).await.refused(413, "file_too_large", "12000000 bytes");
        eventually("no blob to be left", async || blobs(installation) == 0).await;
        let mut moved = grant.clone();
        moved["fields"]["key"] = json!("elsewhere/big.bin");
        send(installation, &moved, b"x").await.refused(401, "invalid_token", "unchanged");
        curl(&["-F", "key=a", text(&grant["url"])]).await.refused(400, "invalid_input", "`file` is missing");
        curl(&["-d", "{}", text(&grant["url"])]).await.refused(400, "upload_broken", "multipart");

        assert!(send(installation, &grant, &content[1..]).await.expect(202)["runId"].is_null());
        let key = text(&grant["fields"]["key"]);
        assert!(key.starts_with("supplier-lists/2") && key.ends_with("_big.bin"), "{key}");
        let download = async || admin.request("GET", &format!("{}/files/content?path={key}", chat.path)).send().await.unwrap();
        eventually("the file", async || download().await.status() == 200).await;
        assert!(download().await.bytes().await.unwrap() == content[1..]);

        timed.clock.advance(60 * MINUTE);
        send(installation, &late, b"x").await.refused(410, "upload_expired", "an hour");
        assert!(app.statuses().await.is_empty());
    }
}
