//! The floors: a CLI alone in a container with no network, beside a scripted model, spoken to over
//! the container's standard streams.

use std::{io, pin::Pin};

use bollard::{
    Docker,
    models::{ContainerCreateBody, HostConfig},
    query_parameters::AttachContainerOptions,
};
use futures::{StreamExt, TryStreamExt, stream::BoxStream};
use ongoing_testkit::harness::{docker, patiently};
use serde_json::{Value, json};
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio_util::{
    codec::{FramedRead, LinesCodec},
    io::StreamReader,
};

use crate::measure::Samples;

const MODEL: &str = "127.0.0.1:4000";

const CLAUDE: &str = "ANTHROPIC_BASE_URL=http://$MODEL ANTHROPIC_API_KEY=dummy \
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1 exec /opt/ongoing/claude/claude --print --verbose \
    --input-format=stream-json --output-format=stream-json --include-partial-messages";

const CODEX: &str = r#"mkdir -p ~/.codex; printf '%s\n' 'model_provider = "bare"' \
    'analytics.enabled = false' 'features.plugins = false' 'features.apps = false' \
    '[model_providers.bare]' 'name = "bare"' "base_url = 'http://$MODEL/v1'" >~/.codex/config.toml
    exec /opt/ongoing/codex/bin/codex app-server"#;

/// Dropping it removes the container.
pub struct Bare {
    agent: &'static str,
    container: String,
    input: Pin<Box<dyn AsyncWrite + Send>>,
    lines: BoxStream<'static, Value>,
    /// Codex's name for the conversation.
    thread: Value,
}

impl Bare {
    /// Starts the container. Its shell prints a line, and starts the CLI when it has read one.
    pub async fn container(engine: &Docker, image: &str, agent: &'static str) -> Self {
        let cli = if agent == "claude" { CLAUDE } else { CODEX };
        let script =
            format!("MODEL={MODEL}; /bench --serve-model $MODEL & echo '{{}}'; read -r _; {cli}");
        let itself = std::env::current_exe().expect("a path");
        let body = ContainerCreateBody {
            image: Some(image.into()),
            entrypoint: Some(vec!["sh".into(), "-c".into(), script]),
            open_stdin: Some(true),
            host_config: Some(HostConfig {
                network_mode: Some("none".into()),
                cap_drop: Some(vec!["ALL".into()]),
                binds: Some(vec![format!("{}:/bench:ro", itself.display())]),
                ..Default::default()
            }),
            ..Default::default()
        };
        let container = engine.create_container(None, body).await.expect("a container").id;
        let streams = AttachContainerOptions {
            stream: true,
            stdin: true,
            stdout: true,
            ..Default::default()
        };
        let attached =
            engine.attach_container(&container, Some(streams)).await.expect("its streams");
        let (engine, id) = (engine.clone(), container.clone());
        tokio::spawn(async move { engine.start_container(&id, None).await.expect("a start") });

        let output = StreamReader::new(
            attached.output.map_ok(|it| it.into_bytes()).map_err(io::Error::other),
        );
        let lines = FramedRead::new(output, LinesCodec::new());
        let lines = lines
            .map(|line| serde_json::from_str(&line.expect("a line")).unwrap_or_default())
            .boxed();
        let mut bare = Self { agent, container, input: attached.input, lines, thread: Value::Null };
        bare.until(|_| true).await;
        bare
    }

    /// Returns as soon as a message may be written, which Claude Code queues while it starts.
    pub async fn start_cli(&mut self) {
        self.write(json!({})).await;
        if self.agent == "claude" {
            return self.write(json!({ "type": "control_request", "request_id": "1", "request": { "subtype": "initialize" } })).await;
        }
        self.write(json!({ "id": 1, "method": "initialize", "params": { "clientInfo": { "name": "bench", "version": "1" } } })).await;
        self.write(json!({ "method": "initialized" })).await;
        self.write(json!({ "id": 2, "method": "thread/start", "params": { "sandbox": "danger-full-access" } })).await;
        self.thread = self.until(|line| line["id"] == 2).await["result"]["thread"]["id"].take();
    }

    /// Sends a message and reads its turn, giving the ages of its timed chunks.
    pub async fn turn(&mut self, text: &str) -> Samples {
        self.write(match self.agent {
            "claude" => json!({ "type": "user", "message": { "role": "user", "content": text } }),
            _ => json!({ "id": 3, "method": "turn/start", "params": { "threadId": self.thread, "input": [{ "type": "text", "text": text }] } }),
        })
        .await;
        let mut ages = Samples::default();
        self.until(|line| {
            let delta =
                line["event"]["delta"]["text"].as_str().or(line["params"]["delta"].as_str());
            ages.chunks_in(delta.unwrap_or_default());
            line["type"] == "result" || line["method"] == "turn/completed"
        })
        .await;
        ages
    }

    /// When the first model request with this word arrived.
    pub fn arrival(&self, word: &str) -> u64 {
        let url = format!("http://{MODEL}/script/wait?contains={word}");
        let request: Value =
            serde_json::from_str(&docker(&["exec", &self.container, "curl", "-s", &url]).concat())
                .expect("a request");
        request["atMicros"].as_u64().expect("a time")
    }

    async fn write(&mut self, line: Value) {
        self.input.write_all(format!("{line}\n").as_bytes()).await.expect("a running CLI");
    }

    async fn until(&mut self, mut wanted: impl FnMut(&Value) -> bool) -> Value {
        loop {
            let line = patiently("the bare CLI", self.lines.next()).await.expect("a running CLI");
            if wanted(&line) {
                return line;
            }
        }
    }
}

impl Drop for Bare {
    fn drop(&mut self) {
        docker(&["rm", "--force", &self.container]);
    }
}
