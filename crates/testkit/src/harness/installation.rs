//! An `ongoing` server with its own data, beside a scripted model.

use std::{
    fs,
    path::PathBuf,
    process::{Child, Command, ExitStatus, Stdio},
    sync::Arc,
};

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};

use super::{Client, Database, Scratch, docker, eventually, patiently};
use crate::ScriptedModel;

/// The only key that the scripted model accepts.
pub const MODEL_KEY: &str = "sk-scripted-0123456789abcdef";

/// Dropping it stops the server, and removes its containers and volumes.
pub struct Installation {
    pub model: Arc<ScriptedModel>,
    pub scratch: Scratch,
    /// TOML, which the next start reads.
    pub settings: String,
    /// The same from one start to the next.
    pub address: String,
    /// The first-run link, or else the address to open.
    pub link: String,
    /// A file for the next start's log, in place of the test's own output.
    pub log: Option<PathBuf>,
    binary: PathBuf,
    id: Option<String>,
    server: Option<Child>,
    is_peer: bool,
}

impl Installation {
    /// Not started yet. Its settings let any admin add the scripted model as a provider.
    pub async fn new(binary: impl Into<PathBuf>, database: Database) -> Self {
        let (model, scratch) =
            (ScriptedModel::start(Some(MODEL_KEY)).await, Scratch::new(database).await);
        let mut settings = format!(
            "data_dir = {}\nnetwork.allow_private = [{}]\n",
            json!(scratch.path()),
            json!(model.url().trim_start_matches("http://")),
        );
        settings.extend(
            scratch.database_url.iter().map(|url| format!("database_url = {}\n", json!(url))),
        );
        let address = "127.0.0.1:0".to_owned();
        Self {
            model: Arc::new(model),
            scratch,
            settings,
            address,
            link: String::new(),
            log: None,
            binary: binary.into(),
            id: None,
            server: None,
            is_peer: false,
        }
    }

    pub(super) fn beside(&self, scratch: Scratch, settings: String) -> Self {
        Self {
            model: self.model.clone(),
            scratch,
            settings,
            address: "127.0.0.1:0".to_owned(),
            link: String::new(),
            log: None,
            binary: self.binary.clone(),
            id: self.id.clone(),
            server: None,
            is_peer: true,
        }
    }

    /// Lets the next start reach one more of the test's own servers.
    pub fn allow_private(&mut self, address: &str) {
        let with_it = format!("allow_private = ['{address}', ");
        self.settings = self.settings.replace("allow_private = [", &with_it);
    }

    /// An `ongoing` command with these settings, and none of the developer's own keys.
    pub fn command(&self) -> Command {
        let file = self.scratch.path().join("settings.toml");
        fs::write(&file, &self.settings).expect("a writable folder");
        let mut command = Command::new(&self.binary);
        command
            .env_remove("ANTHROPIC_API_KEY")
            .env_remove("OPENAI_API_KEY")
            .arg("--config")
            .arg(file);
        command
    }

    pub async fn start(&mut self) {
        self.start_with(&[]).await;
    }

    pub async fn start_with(&mut self, variables: &[(&str, &str)]) {
        let mut command = self.command();
        command.args(["serve", "--listen", &self.address]).envs(variables.iter().copied());
        if let Some(log) = &self.log {
            command.stderr(fs::File::create(log).expect("a writable folder"));
        }
        let server =
            self.server.insert(command.stdout(Stdio::piped()).spawn().expect("the binary"));
        let stdout = tokio::process::ChildStdout::from_std(server.stdout.take().expect("piped"));
        let mut lines = BufReader::new(stdout.expect("a pipe")).lines();
        let mut last_word = async || {
            let line = patiently("the server to start", lines.next_line()).await.ok().flatten();
            line.expect("the server exited").rsplit(' ').next().unwrap_or_default().to_owned()
        };
        let address = last_word().await;
        self.link = last_word().await;
        self.serves_at(address.trim_start_matches("http://")).await;
    }

    /// For a server that runs inside the test, on these settings.
    pub async fn serves_at(&mut self, address: &str) {
        self.address = address.to_owned();
        let query = sqlx::query_scalar("SELECT value FROM installation WHERE name = 'id'");
        self.id = Some(
            query.fetch_one(&mut self.scratch.connect().await).await.expect("an installation"),
        );
    }

    /// As a crash would, with SIGKILL.
    pub fn kill(&mut self) {
        if let Some(mut server) = self.server.take() {
            let _ = server.kill().and_then(|()| server.wait());
        }
    }

    /// Asks the server to stop, with SIGTERM.
    pub fn terminate(&self) {
        self.signal("TERM");
    }

    pub(super) fn signal(&self, name: &str) {
        let process = self.process_id().to_string();
        let sent = Command::new("sh").args(["-c", "kill -s $0 $1", name, &process]).status();
        assert!(sent.expect("a shell").success());
    }

    pub async fn exited(&mut self) -> ExitStatus {
        let server = self.server.as_mut().expect("a running server");
        eventually("the server to exit", async || !matches!(server.try_wait(), Ok(None))).await;
        server.wait().expect("a status")
    }

    pub fn process_id(&self) -> u32 {
        self.server.as_ref().expect("a running server").id()
    }

    pub fn anonymous(&self) -> Client {
        Client::new(&self.address, None)
    }

    /// What `ongoing user add` prints.
    pub fn add_user(&self, email: &str, org: &str, flags: &[&str]) -> Value {
        let output = self.command().args(["user", "add", email, "--org", org]).args(flags).output();
        let output = output.expect("the binary");
        serde_json::from_slice(&output.stdout)
            .unwrap_or_else(|_| panic!("`user add` failed: {output:?}"))
    }

    pub fn user(&self, email: &str, org: &str) -> Client {
        Client::new(&self.address, self.add_user(email, org, &[])["apiKey"].as_str())
    }

    /// The installation's owner, as an admin of this organization.
    pub fn owner(&self, org: &str) -> Client {
        let added = self.add_user(&format!("owner@{org}.example"), org, &["--owner"]);
        Client::new(&self.address, added["apiKey"].as_str())
    }

    /// The admin of a new organization that has the scripted model as a provider of each kind.
    pub async fn admin(&self, org: &str) -> Client {
        let admin = self.user(&format!("admin@{org}.example"), org);
        for (kind, path) in [("anthropic", ""), ("openai", "/v1")] {
            let base_url = format!("{}{path}", self.model.url());
            let provider = json!({ "name": "Scripted", "kind": kind, "baseUrl": base_url, "apiKey": MODEL_KEY });
            admin.post("gateway/providers", provider).await;
        }
        admin
    }

    /// The ids of the threads that have a container, spares included.
    pub fn sandboxes(&self) -> Vec<String> {
        docker(&[
            "ps",
            "--all",
            "--filter",
            &self.label(),
            "--format",
            "{{.Label \"ongoing.thread\"}}",
        ])
    }

    pub fn container_of(&self, thread: &str) -> String {
        let mut found =
            docker(&["ps", "--quiet", "--filter", &format!("label=ongoing.thread={thread}")]);
        found.pop().expect("a running container")
    }

    pub fn volumes(&self) -> Vec<String> {
        docker(&["volume", "ls", "--quiet", "--filter", &self.label()])
    }

    /// Kills the server, and removes its containers and volumes.
    pub fn wipe(&mut self) {
        self.kill();
        // Twice, since the engine may still be finishing a request of the server's.
        let script = "for attempt in 1 2; do
            for id in $(docker ps --all --quiet --filter \"$0\"); do docker rm --force $id; done
            docker volume ls --quiet --filter \"$0\" | xargs docker volume rm && break
        done";
        let _ = Command::new("sh").args(["-c", script, &self.label()]).output();
    }

    fn label(&self) -> String {
        format!("label=ongoing.installation={}", self.id.as_deref().unwrap_or("none"))
    }
}

impl Drop for Installation {
    fn drop(&mut self) {
        if self.is_peer { self.kill() } else { self.wipe() }
    }
}
