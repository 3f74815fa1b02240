//! What `--peers` measures beside Ongoing. nginx and LiteLLM stand in front of a model, each as one
//! process on loopback.

pub mod agents;
pub mod inside;

use std::{fs, net::TcpListener, path::PathBuf, process::Stdio, sync::OnceLock};

use ongoing_testkit::harness::{Client, MODEL_KEY, eventually};
use serde_json::json;
use tempfile::TempDir;
use tokio::process::{Child, Command};

use agents::{Figures, Server};

#[derive(clap::Args)]
pub struct Peers {
    /// The nginx binary, for `--peers`
    #[arg(long, env = "OG_NGINX", default_value = "nginx")]
    nginx: PathBuf,
    /// LiteLLM's command, for `--peers`
    #[arg(long, env = "OG_LITELLM", default_value = "litellm")]
    litellm: PathBuf,
    /// The folder with the agents' servers and the peers' sites, for `--peers`
    #[arg(long, env = "OG_AGENT_PEERS", default_value = "peers")]
    agent_peers: PathBuf,
    #[arg(skip)]
    measured: OnceLock<[Figures; 2]>,
}

/// Dropping it stops the process.
pub struct Peer {
    pub client: Client,
    process: Child,
    _folder: TempDir,
}

impl Peers {
    /// Of sandbox-agent and of OpenHands. They are measured once, for all sections.
    pub fn agent_servers(&self, image: &str) -> &[Figures; 2] {
        let measure = |server| agents::measure(&self.agent_peers, image, server);
        self.measured.get_or_init(|| [Server::SandboxAgent, Server::Openhands].map(measure))
    }

    pub fn page_weight(&self, site: &str) -> f64 {
        agents::page_weight(&self.agent_peers.join("sites").join(site))
    }

    /// It only passes bytes on, so it is the floor.
    pub async fn nginx(&self, model: &str) -> Peer {
        let port = free_port();
        let paths = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"];
        let paths = paths.map(|kind| format!("{kind}_temp_path {kind};")).concat();
        // One process stays whose it is, but as root it looks up the group, and Debian has no `nobody`.
        let settings = format!(
            "user nobody root; daemon off; master_process off; pid nginx.pid; events {{}}
             http {{
                 {paths} access_log off; client_body_buffer_size 1m; keepalive_requests 1000000;
                 upstream model {{ server {model}; keepalive 32; keepalive_requests 1000000; }}
                 server {{
                     listen 127.0.0.1:{port};
                     location / {{
                         proxy_pass http://model; proxy_http_version 1.1; proxy_buffering off;
                         proxy_set_header Connection '';
                     }}
                 }}
             }}"
        );
        let mut command = Command::new(&self.nginx);
        command.env_clear().args(["-p", ".", "-e", "stderr", "-c", "settings"]);
        Peer::start(command, port, &settings).await
    }

    /// With the models `plain` and `translated`, and without a database or guardrails.
    pub async fn litellm(&self, model: &str) -> Peer {
        let route = |name: &str, upstream: &str, path: &str| {
            let base = format!("http://{model}{path}");
            let params = json!({ "model": upstream, "api_base": base, "api_key": MODEL_KEY });
            json!({ "model_name": name, "litellm_params": params })
        };
        let settings = json!({
            "model_list": [route("plain", "anthropic/canned", ""), route("translated", "hosted_vllm/canned", "/v1")],
            "general_settings": { "master_key": MODEL_KEY },
            "litellm_settings": { "telemetry": false },
        });
        let (mut command, port) = (Command::new(&self.litellm), free_port());
        command.args(["--host", "127.0.0.1", "--port", &port.to_string(), "--config", "settings"]);
        // Otherwise it fetches these tables from its makers.
        let local = [
            "MODEL_COST_MAP",
            "ANTHROPIC_BETA_HEADERS",
            "AUTOROUTER_PRESETS",
            "BLOG_POSTS",
            "POLICY_TEMPLATES",
        ];
        command.env_clear().envs(local.map(|table| (format!("LITELLM_LOCAL_{table}"), "True")));
        command.env("LITELLM_LOG", "ERROR");
        Peer::start(command, port, &settings.to_string()).await
    }
}

impl Peer {
    pub fn process_id(&self) -> u32 {
        self.process.id().expect("a running peer")
    }

    async fn start(mut command: Command, port: u16, settings: &str) -> Self {
        let folder = tempfile::tempdir().expect("a folder");
        fs::write(folder.path().join("settings"), settings).expect("a writable folder");
        command.current_dir(&folder).stdout(Stdio::null()).kill_on_drop(true);
        let mut process = command.spawn().expect("a peer, which `scripts/bench --peers` installs");
        let address = format!("127.0.0.1:{port}");
        eventually("a peer to listen", async || {
            assert!(matches!(process.try_wait(), Ok(None)), "a peer has exited");
            tokio::net::TcpStream::connect(&address).await.is_ok()
        })
        .await;
        Self { client: Client::new(&address, Some(MODEL_KEY)), process, _folder: folder }
    }
}

fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").and_then(|it| it.local_addr()).expect("a free port").port()
}
