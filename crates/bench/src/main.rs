//! The benchmarks. Each section starts an installation of its own with default settings, and prints
//! a Markdown table. docs/performance.md explains the method.

mod apps;
mod bare;
mod browser;
mod canned;
mod checkpoints;
mod files;
mod footprint;
mod forks;
mod gateway;
mod growth;
mod latency;
mod measure;
mod peers;
mod scale;
mod search;
mod seed;
mod survey;
mod terminal;

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use clap::{Parser, ValueEnum};
use ongoing_testkit::{
    ScriptedModel,
    harness::{Client, Database, Installation},
    model::Options,
};

#[derive(Parser)]
struct Arguments {
    /// By default, all of them
    sections: Vec<Section>,
    /// The release binary
    #[arg(long, env = "OG_BINARY", required_unless_present_any = ["serve_model", "drive"])]
    binary: Option<PathBuf>,
    /// Measures the peers too
    #[arg(long = "peers")]
    with_peers: bool,
    #[command(flatten)]
    peers: peers::Peers,
    /// For how long each of the gateway's figures is measured
    #[arg(long, default_value_t = 4_000, value_parser = clap::value_parser!(u64).range(100..))]
    millis: u64,
    /// Only serves the scripted model at this address, as it does inside the floor's container
    #[arg(long, hide = true)]
    serve_model: Option<String>,
    /// Only measures this peer, as it does inside the peer's container
    #[arg(long, hide = true)]
    drive: Option<peers::agents::Server>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Section {
    Claude,
    Codex,
    Footprint,
    Growth,
    Files,
    Forks,
    Checkpoints,
    Apps,
    Search,
    Terminal,
    Gateway,
    Scale,
    Survey,
}

#[tokio::main]
async fn main() {
    let Arguments { sections, binary, with_peers, peers, millis, serve_model, drive } =
        Arguments::parse();
    if let Some(address) = serve_model {
        let _model =
            ScriptedModel::listen(&address, Options::default()).await.expect("a free port");
        return std::future::pending().await;
    }
    if let Some(server) = drive {
        return println!("{}", serde_json::json!(peers::inside::drive(server).await));
    }
    let peers = with_peers.then_some(&peers);
    let binary = binary.expect("clap requires it");
    for section in if sections.is_empty() { Section::value_variants() } else { &sections } {
        let (mut installation, admin) = start(&binary).await;
        match section {
            Section::Claude => latency::run(&installation, &admin, "claude", peers).await,
            Section::Codex => latency::run(&installation, &admin, "codex", None).await,
            Section::Footprint => footprint::run(&installation, &admin, peers).await,
            Section::Growth => growth::run(&mut installation, &admin).await,
            Section::Files => files::run(&installation, &admin).await,
            Section::Forks => forks::run(&installation, &admin).await,
            Section::Checkpoints => checkpoints::run(&installation, &admin).await,
            Section::Apps => apps::run(&mut installation, &admin).await,
            Section::Search => search::run(&mut installation, &admin).await,
            Section::Terminal => terminal::run(&admin).await,
            // It has an installation on PostgreSQL in place of this one.
            Section::Scale => {
                drop(installation);
                scale::run(&binary).await;
            }
            Section::Survey => survey::run(&mut installation, &admin).await,
            Section::Gateway => {
                let time = Duration::from_millis(millis);
                gateway::run(&installation, peers, time).await;
            }
        }
    }
}

async fn start(binary: &Path) -> (Installation, Client) {
    let mut installation = Installation::new(binary, Database::Sqlite).await;
    installation.start().await;
    let admin = installation.admin("bench").await;
    (installation, admin)
}
