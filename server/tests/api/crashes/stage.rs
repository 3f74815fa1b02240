//! What a bout's actors share: three threads, an app, and the record of what was acknowledged.

use std::{
    cell::{Cell, RefCell},
    fmt::Display,
    time::Instant,
};

use reqwest::RequestBuilder;
use tokio::sync::Notify;

use crate::{
    apps::{App, OK},
    support::*,
};

pub const LIMITS: &str = "limits.run_hooks_per_minute = 9999\nlimits.run_hooks_per_hour = 9999\n\
                          limits.ingest_hooks_per_minute = 9999\nlimits.ingest_hooks_per_hour = 9999\n";
/// How the word begins by which each text for the agent is known at the model.
pub const MARK: &str = "crashmark-";

const TRIGGERS: &str = "triggers = [
    { type = 'cron', cron = '0 0 29 2 *' },
    { type = 'webhook', name = 'run-hook' }, { type = 'webhook', name = 'lines', mode = 'ingest' },
    { type = 'upload', name = 'run-upload' }, { type = 'upload', name = 'files', mode = 'ingest' },
]";

pub struct Stage {
    pub admin: Client,
    /// Its path in the API.
    pub project: String,
    pub threads: [Thread; 3],
    /// Of the last thread.
    pub app: App,
    tokens: Vec<(&'static str, String)>,
    pub accepted: RefCell<Accepted>,
    /// Told as a change is sent to the server.
    pub sending: Notify,
    pub is_over: Cell<bool>,
    began: Instant,
}

pub struct Thread {
    pub name: &'static str,
    pub chat: Chat,
    /// Only the server and its link are killed, which must cost it nothing.
    pub is_spared: bool,
    pub asks: bool,
    /// What a reader of its stream has got.
    pub streamed: RefCell<Vec<Value>>,
}

/// All that the server has answered with a 2xx.
#[derive(Default)]
pub struct Accepted {
    /// As they were in the answers.
    pub events: Vec<Value>,
    pub decisions: Vec<Value>,
    /// Of messages and of answers to decisions.
    pub marks: Vec<String>,
    /// The mark of each run's payload, and its id unless that answer was lost.
    pub runs: Vec<(String, Value)>,
    /// When the app was due, in milliseconds.
    pub slots: Vec<i64>,
    pub lines: Vec<String>,
    /// Each path, and the content.
    pub files: Vec<(String, String)>,
}

impl Stage {
    pub async fn set(setup: Setup, admin: Client) -> Self {
        let project =
            admin.post("agents/projects", json!({ "name": "Crashes" })).await["id"].take();
        let thread = async |name, mode| {
            let settings = json!({ "projectId": project, "title": name, "permissionMode": mode });
            let mut chat = setup.thread_with(&admin, settings).await;
            chat.until_state("live").await;
            let (is_spared, asks) = (name == "spared", mode == "ask");
            Thread { name, chat, is_spared, asks, streamed: RefCell::default() }
        };
        let (spared, asking, mut host) =
            tokio::join!(thread("spared", "ask"), thread("asking", "ask"), thread("app", "skip"));
        let instruction = format!("run: echo ran >> runs\n{OK}");
        let app = App::register(&mut host.chat, "busy", &instruction, TRIGGERS).await;
        let mut tokens = Vec::new();
        for trigger in ["run-hook", "lines", "run-upload", "files"] {
            tokens.push((trigger, app.token(trigger).await));
        }
        Self {
            admin,
            project: format!("agents/projects/{}", text(&project)),
            threads: [spared, asking, host],
            app,
            tokens,
            accepted: RefCell::default(),
            sending: Notify::new(),
            is_over: Cell::new(false),
            began: Instant::now(),
        }
    }

    /// Adds a line to the trace, among those of the server's log.
    pub fn note(&self, who: &str, what: impl Display) {
        eprintln!("{:7.3} {who:6} {:.240}", self.began.elapsed().as_secs_f32(), what.to_string());
    }

    /// One that has only this trigger's token.
    pub fn sender(&self, trigger: &str) -> Client {
        let (_, token) = self.tokens.iter().find(|(name, _)| *name == trigger).unwrap();
        let mut sender = self.admin.clone();
        sender.key = Some(token.clone());
        sender
    }

    pub async fn read(&self, path: &str) -> Value {
        until_answered(&self.admin.request("GET", path)).await.success()
    }

    /// Sends it under this idempotency key until it is answered.
    pub async fn insist(&self, key: &str, request: RequestBuilder) -> Answer {
        self.sending.notify_waiters();
        let answer = until_answered(&request.header("idempotency-key", key)).await;
        self.note("client", format_args!("{key}: {} {}", answer.status, answer.body["error"]));
        answer
    }

    /// The app's records, newest first.
    pub async fn runs(&self) -> Vec<Value> {
        let page = self.read(&format!("{}/runs?limit=1000", self.app.path)).await;
        page["items"].as_array().unwrap().clone()
    }

    /// Waits until the app has no run left to do. One that kills have disabled is resumed.
    pub async fn catch_up(&self) {
        let is_over = |run: &Value| !matches!(text(&run["status"]), "queued" | "running");
        let has_caught_up = async || {
            if self.read(&self.app.path).await["state"] != "active" {
                let resume = self.admin.request("POST", &format!("{}/resume", self.app.path));
                until_answered(&resume).await.success();
            }
            self.runs().await.iter().all(is_over)
        };
        self.threads[2].until("finish its runs", has_caught_up).await;
    }
}

impl Thread {
    /// Waits for as long as its log grows, since kills and a slow machine can draw any work out.
    pub async fn until(&self, what: &str, mut holds: impl AsyncFnMut() -> bool) {
        let mut has_held = false;
        while !has_held {
            let length = self.streamed.borrow().len();
            eventually(&format!("the thread `{}` to {what}", self.name), async || {
                has_held = holds().await;
                has_held || self.streamed.borrow().len() > length
            })
            .await;
        }
    }
}

async fn until_answered(request: &RequestBuilder) -> Answer {
    let mut answer = None;
    eventually(&format!("an answer to {request:?}"), async || {
        answer = Answer::if_any(request.try_clone().unwrap()).await.ok();
        let says_again = |it: &Answer| it.status == 503 || it.body["error"]["code"] == "conflict";
        answer.as_ref().is_some_and(|answer| !says_again(answer))
    })
    .await;
    answer.unwrap()
}
