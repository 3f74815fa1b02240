//! Apps, set up by the real CLIs from manifests whose instructions are scripts for the model.

mod hooks;
mod publishing;
mod registration;
mod restored;
mod runs;
mod schedules;
mod secrets;
mod uploads;

use crate::support::*;

pub const OK: &str = r#"tool: mcp__og-thread__og_app_report {"status":"ok","summary":"Done."}"#;
pub const FAILED: &str =
    r#"tool: mcp__og-thread__og_app_report {"status":"failed","summary":"No luck."}"#;

/// The content type of `form_start`.
pub const FORM: &str = "multipart/form-data; boundary=edge";

/// A registered app.
pub struct App {
    pub id: String,
    pub path: String,
    client: Client,
}

impl App {
    /// In a thread that does not ask.
    pub async fn register(chat: &mut Chat, name: &str, instruction: &str, rest: &str) -> Self {
        let log = try_to_register(chat, &manifest(name, instruction, rest)).await;
        assert_eq!(log.only("tool.result")["isError"], false, "{log:?}");
        Self::named(chat, name).await
    }

    pub async fn named(chat: &Chat, name: &str) -> Self {
        let apps = chat.client.list(&format!("{}/apps", chat.path)).await;
        let id =
            text(&apps.iter().find(|app| app["name"] == name).expect("the app")["id"]).to_owned();
        Self { path: format!("{}/apps/{id}", chat.path), id, client: chat.client.clone() }
    }

    pub async fn get(&self) -> Value {
        self.client.get(&self.path).await
    }

    pub async fn act(&self, action: &str) -> Value {
        self.client.post(&format!("{}/{action}", self.path), Value::Null).await
    }

    pub async fn list(&self, what: &str) -> Vec<Value> {
        self.client.list(&format!("{}/{what}", self.path)).await
    }

    /// Runs it by hand, and gives the events from the run's start to its result.
    pub async fn run(&self, chat: &mut Chat) -> Log {
        let path = format!("{}/run", self.path);
        self.client.call("POST", &path, Value::Null).await.expect(202);
        next_run(chat).await
    }

    /// Of its records, oldest first.
    async fn statuses(&self) -> Vec<String> {
        let runs = self.list("runs?limit=1000").await;
        runs.iter().rev().map(|run| text(&run["status"]).to_owned()).collect()
    }

    pub async fn token(&self, trigger: &str) -> String {
        let path = format!("{}/tokens", self.path);
        let minted = self.client.call("POST", &path, json!({ "trigger": trigger })).await;
        text(&minted.expect(201)["token"]).to_owned()
    }
}

pub fn manifest(name: &str, instruction: &str, rest: &str) -> String {
    format!("version = 1\nname = '{name}'\ninstruction = {}\n{rest}\n", json!(instruction))
}

/// A line of a script that calls `og_app_NAME`.
pub fn tool(name: &str, arguments: Value) -> String {
    format!("tool: mcp__og-thread__og_app_{name} {arguments}\n")
}

/// A form of these fields, which lacks only its last line, `--edge--`.
pub fn form_start(fields: &[(&str, &str)]) -> String {
    let part = |(name, value): &(&str, &str)| {
        format!("--edge\r\nContent-Disposition: form-data; name=\"{name}\"\r\n\r\n{value}\r\n")
    };
    fields.iter().map(part).collect()
}

pub async fn put_file(chat: &Chat, path: &str, content: impl Into<reqwest::Body>) {
    let path = format!("{}/files/content?path={path}", chat.path);
    Answer::to(chat.client.request("PUT", &path).body(content)).await.expect(200);
}

pub async fn try_to_register(chat: &mut Chat, manifest: &str) -> Log {
    put_file(chat, "app.toml", manifest.to_owned()).await;
    chat.turn(&register()).await
}

fn register() -> String {
    tool("register", json!({ "path": "app.toml" }))
}

async fn next_run(chat: &mut Chat) -> Log {
    let start = chat.until("app.run").await.0.pop();
    Log(start.into_iter().chain(chat.until("app.run_result").await.0).collect())
}

/// The JSON with which the last tool answered.
fn answer(log: &Log) -> Value {
    let output = text(&log.all("tool.result").pop().expect("a result")["output"]);
    serde_json::from_str(output).unwrap_or_else(|_| panic!("{output} is not JSON"))
}

/// Runs the real `curl`.
pub async fn curl(arguments: &[&str]) -> Answer {
    let mut command = tokio::process::Command::new("curl");
    command.args(["--silent", "--show-error", "--noproxy", "*", "--write-out", "\n%{http_code}"]);
    let output = Ran::fed(command.args(arguments), "").await.expect(0);
    let (body, status) = output.rsplit_once('\n').unwrap();
    let body = serde_json::from_str(body).unwrap_or(body.into());
    Answer { status: status.parse().unwrap(), headers: Default::default(), body }
}

fn blobs(installation: &Installation) -> usize {
    let files = std::fs::read_dir(installation.scratch.path().join("blobs")).unwrap();
    files.filter(|file| file.as_ref().unwrap().file_name() != "installation").count()
}
