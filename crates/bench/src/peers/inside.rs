//! One round with a peer's server. This runs in its container, as its model and as its client.

use std::{
    fs,
    process::{Command, Stdio},
    time::Instant,
};

use eventsource_stream::Eventsource;
use futures::{StreamExt, stream::BoxStream};
use ongoing_testkit::{
    ScriptedModel,
    harness::{Client, eventually, patiently},
};
use serde_json::{Value, json};

use super::agents::{Figures, PACKAGES, ROUNDS, Server};
use crate::{
    latency::{CHUNKS, FOLLOW_UPS, WARM_UP_MS, timed_stream},
    measure::{Samples, millis, now_micros, resident, settle},
};

const ADDRESS: &str = "127.0.0.1:4001";
const CLAUDE_FOLDER: &str = "/opt/ongoing/claude";

/// The peer's processes end with the container, when this returns.
pub async fn drive(server: Server) -> Figures {
    let (model, client) = (ScriptedModel::start(None).await, Client::new(ADDRESS, None));
    let mut figures = Figures::default();
    let started = Instant::now();
    start(server, model.url(), &client).await;
    figures.start.0.push(millis(started.elapsed()));
    settle(WARM_UP_MS).await;
    figures.idle_memory.0.push(memory());

    let mut count = 0;
    let mut message = async |session: &mut Session, sent, samples: &mut Samples| {
        count += 1;
        let word = format!("word{count}x");
        session.turn(&format!("say: {word}")).await;
        samples.between(sent, model.wait_for_request(&word).await.at_micros);
    };
    let sent = now_micros();
    let mut session = Session::open(server, &client, "first").await;
    message(&mut session, sent, &mut figures.first_message).await;
    settle(WARM_UP_MS).await;
    for _ in 0..FOLLOW_UPS / ROUNDS {
        settle(100).await;
        message(&mut session, now_micros(), &mut figures.follow_up).await;
    }
    settle(100).await;
    figures.chunks = session.turn(&timed_stream(CHUNKS / ROUNDS)).await;
    figures.live_memory.0.push(memory());

    let mut warmed = Session::open(server, &client, "warmed").await;
    settle(WARM_UP_MS).await;
    message(&mut warmed, now_micros(), &mut figures.warmed_message).await;
    figures
}

async fn start(server: Server, model: &str, client: &Client) {
    let (command, health) = match server {
        Server::SandboxAgent => ("sandbox-agent server --no-token --no-telemetry", "/v1/health"),
        Server::Openhands => ("python -m openhands.agent_server", "/ready"),
    };
    let port = ADDRESS.rsplit(':').next().expect("a port");
    let mut process = Command::new("sh")
        .args(["-c", &format!("exec {command} --port {port}")])
        .current_dir("/workspace")
        .env("PATH", format!("{PACKAGES}/native:{PACKAGES}/bin:{CLAUDE_FOLDER}:/usr/bin:/bin"))
        .env("CLAUDE_CODE_EXECUTABLE", format!("{CLAUDE_FOLDER}/claude"))
        .envs([
            ("ANTHROPIC_BASE_URL", model),
            ("ANTHROPIC_API_KEY", "dummy"),
            ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
            // They would otherwise try to download things.
            ("SANDBOX_AGENT_REQUIRE_PREINSTALL", "1"),
            ("LITELLM_LOCAL_MODEL_COST_MAP", "True"),
            ("OH_ENABLE_VSCODE", "false"),
            // Node.js looks for it in the folder that it was installed in.
            ("OPENSSL_CONF", "/dev/null"),
        ])
        .stdout(Stdio::null())
        .spawn()
        .expect("a shell");
    eventually("a peer to be ready", async || {
        assert!(matches!(process.try_wait(), Ok(None)), "a peer has exited");
        client.request("GET", health).send().await.is_ok_and(|it| it.status().is_success())
    })
    .await;
}

/// Of every process in the container but this one and the CLI.
fn memory() -> f64 {
    let of_peer = |process: fs::DirEntry| {
        let program = fs::read_link(process.path().join("exe")).ok()?;
        let status = fs::read_to_string(process.path().join("status")).ok()?;
        program.starts_with(PACKAGES).then(|| resident(&status, "VmRSS"))
    };
    fs::read_dir("/proc").expect("Linux's /proc").flatten().filter_map(of_peer).sum()
}

struct Session {
    server: Server,
    client: Client,
    /// Where messages are posted.
    path: String,
    /// The agent's name for it, which sandbox-agent's client has to know.
    id: Value,
    events: BoxStream<'static, String>,
}

impl Session {
    async fn open(server: Server, client: &Client, name: &str) -> Self {
        let (path, id, events) = match server {
            Server::SandboxAgent => {
                let path = format!("/v1/acp/{name}");
                let hello = json!({ "protocolVersion": 1, "clientCapabilities": {} });
                client.post(&format!("{path}?agent=claude"), rpc("initialize", hello)).await;
                let new = rpc("session/new", json!({ "cwd": "/workspace", "mcpServers": [] }));
                let id = client.post(&path, new).await["result"]["sessionId"].take();
                let stream = client.request("GET", &path).header("accept", "text/event-stream");
                let events = stream.send().await.expect("a stream").bytes_stream().eventsource();
                (path, id, events.map(|event| event.expect("an event").data).boxed())
            }
            Server::Openhands => {
                let new = json!({
                    "agent": { "kind": "ACPAgent", "acp_command": ["claude-agent-acp"] },
                    "workspace": { "working_dir": "/workspace" },
                    "autotitle": false,
                });
                let id = client.post("/api/conversations", new).await["id"].take();
                let name = id.as_str().expect("an id");
                let url = format!("ws://{ADDRESS}/sockets/events/{name}");
                let (socket, _) = tokio_tungstenite::connect_async(url).await.expect("a socket");
                let events = socket.map(|message| message.expect("a message").to_string());
                (format!("/api/conversations/{name}/events"), id, events.boxed())
            }
        };
        Self { server, client: client.clone(), path, id, events }
    }

    /// Sends a message and reads its turn, giving the ages of its timed chunks.
    async fn turn(&mut self, text: &str) -> Samples {
        let content = json!([{ "type": "text", "text": text }]);
        let message = match self.server {
            Server::SandboxAgent => {
                rpc("session/prompt", json!({ "sessionId": self.id, "prompt": content }))
            }
            Server::Openhands => json!({ "role": "user", "content": content, "run": true }),
        };
        let read = async {
            let (mut ages, mut has_answered) = (Samples::default(), false);
            loop {
                let event = patiently("a peer", self.events.next()).await.expect("an open stream");
                let event: Value = serde_json::from_str(&event).unwrap_or_default();
                let chunk = event["params"]["update"]["content"]["text"].as_str();
                if let Some(chunk) = chunk.or(event["content"].as_str()) {
                    ages.chunks_in(chunk);
                    has_answered = true;
                }
                let has_ended =
                    event["result"]["stopReason"].is_string() || event["value"] == "finished";
                if has_answered && has_ended {
                    return ages;
                }
            }
        };
        tokio::join!(self.client.post(&self.path, message), read).1
    }
}

/// A request of the Agent Client Protocol.
fn rpc(method: &str, params: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": now_micros(), "method": method, "params": params })
}
