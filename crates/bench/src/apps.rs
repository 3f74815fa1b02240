//! Apps: many schedules, the triggers' throughput, and published files.

use std::time::{Duration, Instant};

use futures::{StreamExt, stream};
use ongoing_testkit::harness::{Answer, Chat, Client, Installation, eventually};
use serde_json::{Value, json};

use crate::{
    measure::{Samples, Target::AtMost, cpu_seconds, figure, heading, now_micros, row, settle},
    seed::{numbers, seed},
};

/// The plans' rates are far below what the server can take.
const SETTINGS: &str = "limits = { run_hooks_per_minute = 1000, ingest_hooks_per_minute = 1000000, \
                        ingest_hooks_per_hour = 1000000, waiting_ingests = 1000000 }\n";
const MANIFEST: &str = r#"
version = 1
name = "bench"
instruction = 'tool: mcp__og-thread__og_app_report {"status":"ok","summary":"Done."}'
triggers = [
    { type = "cron", cron = "0 0 29 2 *" },
    { type = "webhook", name = "run" },
    { type = "webhook", name = "ingest", mode = "ingest", schema = '{"required":["n"]}' },
    { type = "upload", name = "upload", mode = "ingest" },
]
assets.files = ["10.html", "100.html"]
"#;
const SET_UP: &str = r#"run: for kb in 10 100; do seq 1000000 | head -c ${kb}000 > $kb.html; done
tool: mcp__og-thread__og_app_register {"path": "app.toml"}
tool: mcp__og-thread__og_app_publish {"name": "bench"}"#;
const AT_ONCE: usize = 32;

struct Bench {
    chat: Chat,
    app: Value,
    anonymous: Client,
}

pub async fn run(installation: &mut Installation, admin: &Client) {
    heading("Apps");
    installation.kill();
    installation.settings += SETTINGS;
    installation.start().await;
    let mut chat = admin.new_thread(json!({ "permissionMode": "skip" })).await;
    let manifest = admin.request("PUT", &format!("{}/files/content?path=app.toml", chat.path));
    Answer::to(manifest.body(MANIFEST)).await.expect(200);
    chat.turn(SET_UP).await;
    let app = admin.list(&format!("{}/apps", chat.path)).await.remove(0);

    let mut bench = Bench { chat, app, anonymous: installation.anonymous() };
    bench.run_hooks(installation).await;
    bench.ingest_hooks().await;
    bench.uploads().await;
    bench.pages().await;
    bench.chat.sleep().await;
    schedules(installation, &bench.chat.id).await;
}

impl Bench {
    async fn run_hooks(&mut self, installation: &Installation) {
        let (token, mut times) = (self.token("run").await, Samples::default());
        for round in 0..10 {
            settle(500).await;
            let (marker, sent) = (format!("hook-{round}"), now_micros());
            self.fire(&token, json!(marker)).await;
            times.between(sent, installation.model.wait_for_request(&marker).await.at_micros);
            self.chat.until("thread.settled").await;
        }
        figure("Run hook → model request, from a fresh CLI", "ms", times.median());
    }

    async fn ingest_hooks(&self) {
        const CALLS: usize = 10_000;
        let token = self.token("ingest").await;
        for bytes in [1_000, 10_000] {
            let payload = json!({ "n": 1, "text": "x".repeat(bytes) });
            let rate = rate(CALLS, async || self.fire(&token, payload.clone()).await).await;
            figure(
                &format!("Ingest hooks of {} kB, checked and durable", bytes / 1000),
                "/s",
                rate,
            );
        }
    }

    async fn uploads(&self) {
        let path = format!("uploads/apps/{}?api_key={}", self.id(), self.token("upload").await);
        for megabytes in [5, 50] {
            let grant = self.anonymous.post(&path, json!({ "filename": "data.bin" })).await;
            let part = |name: &str| {
                format!("--cut\r\ncontent-disposition: form-data; name={name}\r\n\r\n")
            };
            let field = |name| format!("{}{}\r\n", part(name), word(&grant["fields"][name]));
            let file = "x".repeat(megabytes * 1_000_000);
            let form =
                [&field("key"), &field("Policy"), &part("file"), &file, "\r\n--cut--\r\n"].concat();
            let request = self.anonymous.request("POST", "uploads/files").body(form);
            let start = Instant::now();
            Answer::to(request.header("content-type", "multipart/form-data; boundary=cut"))
                .await
                .expect(202);
            let rate = megabytes as f64 / start.elapsed().as_secs_f64();
            figure(&format!("An upload of {megabytes} MB, durable"), "MB/s", rate);
        }
    }

    async fn pages(&self) {
        let url = word(&self.app["url"]).trim_start_matches("http://");
        let (address, path) = url.split_at(url.find('/').expect("a path"));
        let reader = Client::new(address, None);
        for (kilobytes, encoding) in
            [(10, "identity"), (100, "identity"), (10, "gzip"), (100, "gzip")]
        {
            let path = format!("{path}{kilobytes}.html");
            let read = async || {
                let response =
                    reader.request("GET", &path).header("accept-encoding", encoding).send();
                let response = response.await.and_then(|it| it.error_for_status()).expect("a page");
                response.bytes().await.expect("its bytes");
            };
            let how = if encoding == "gzip" { ", compressed" } else { "" };
            figure(
                &format!("A published file of {kilobytes} kB{how}"),
                "/s",
                rate(5_000, read).await,
            );
        }
    }

    async fn fire(&self, token: &str, payload: Value) {
        let request = self.anonymous.request("POST", &format!("hooks/apps/{}", self.id()));
        Answer::to(request.bearer_auth(token).json(&payload)).await.expect(202);
    }

    async fn token(&self, trigger: &str) -> String {
        let path = format!("{}/apps/{}/tokens", self.chat.path, self.id());
        word(&self.chat.client.post(&path, json!({ "trigger": trigger })).await["token"]).to_owned()
    }

    fn id(&self) -> &str {
        word(&self.app["id"])
    }
}

/// Each copy of the app has a sleeping thread of its own. Five of them fall due, a moment apart.
async fn schedules(installation: &mut Installation, thread: &str) {
    const IDLE: Duration = Duration::from_secs(10);
    const DUE: u64 = 5;
    const APART_MILLIS: u64 = 1_500;
    let mut made = 0;
    for apps in [1_000, 10_000] {
        let first_due = now_micros() / 1000 + IDLE.as_millis() as u64 + 6_000;
        let copies = format!(
            "CREATE TEMP TABLE t AS {numbers} SELECT threads.* FROM numbers, threads WHERE n > {made} AND id = '{thread}';
             UPDATE t SET id = 'thr_' || (rowid + {made}), last_seq = 0, conversation = NULL;
             INSERT INTO threads SELECT * FROM t;
             CREATE TEMP TABLE a AS SELECT apps.* FROM t, apps WHERE thread_id = '{thread}';
             UPDATE a SET id = 'app_' || (rowid + {made}), thread_id = 'thr_' || (rowid + {made}), address = rowid + {made},
                 version_id = NULL, next_run_at = IIF(rowid <= {DUE}, {first_due} + (rowid - 1) * {APART_MILLIS}, next_run_at + rowid);
             INSERT INTO apps SELECT * FROM a",
            numbers = numbers(apps),
        );
        seed(installation, copies).await;
        made = apps;
        let (count, seen) =
            (format!("{},000 apps", apps / 1_000), installation.model.requests().len());

        settle(2_000).await;
        let before = cpu_seconds(installation.process_id());
        tokio::time::sleep(IDLE).await;
        let used = (cpu_seconds(installation.process_id()) - before) / IDLE.as_secs_f64();
        row(
            &format!("Idle server with {count}, of one core"),
            "%",
            100.0 * used,
            None,
            AtMost(1.0),
        );

        // A run makes two requests: one for its report, and one after it.
        let all = seen + 2 * DUE as usize;
        eventually("the runs", async || installation.model.requests().len() >= all).await;
        let mut times = Samples::default();
        for (slot, request) in (0..DUE).zip(installation.model.requests()[seen..].iter().step_by(2))
        {
            times.between((first_due + slot * APART_MILLIS) * 1000, request.at_micros);
        }
        let what = format!("A slot of one of {count} → model request, asleep, slowest of {DUE}");
        row(&what, "ms", times.percentile(100), None, AtMost(1_000.0));
    }
}

async fn rate(count: usize, call: impl AsyncFn()) -> f64 {
    let start = Instant::now();
    stream::iter(0..count).for_each_concurrent(AT_ONCE, |_| call()).await;
    (count as f64 / start.elapsed().as_secs_f64()).round()
}

fn word(value: &Value) -> &str {
    value.as_str().expect("text")
}
