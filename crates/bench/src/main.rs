//! The benchmarks. Each section starts an installation of its own with default settings, and prints
//! a Markdown table. docs/performance.md explains the method.

mod bare;
mod browser;
mod files;
mod footprint;
mod growth;
mod latency;
mod measure;

use std::path::{Path, PathBuf};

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
    #[arg(long, env = "OG_BINARY", required_unless_present = "serve_model")]
    binary: Option<PathBuf>,
    /// Only serves the scripted model at this address, as it does inside the floor's container
    #[arg(long, hide = true)]
    serve_model: Option<String>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Section {
    Claude,
    Codex,
    Footprint,
    Growth,
    Files,
}

#[tokio::main]
async fn main() {
    let Arguments { sections, binary, serve_model } = Arguments::parse();
    if let Some(address) = serve_model {
        let _model =
            ScriptedModel::listen(&address, Options::default()).await.expect("a free port");
        return std::future::pending().await;
    }
    let binary = binary.expect("clap requires it");
    for section in if sections.is_empty() { Section::value_variants() } else { &sections } {
        let (mut installation, admin) = start(&binary).await;
        match section {
            Section::Claude => latency::run(&installation, &admin, "claude").await,
            Section::Codex => latency::run(&installation, &admin, "codex").await,
            Section::Footprint => footprint::run(&installation, &admin).await,
            Section::Growth => growth::run(&mut installation, &admin).await,
            Section::Files => files::run(&installation, &admin).await,
        }
    }
}

async fn start(binary: &Path) -> (Installation, Client) {
    let mut installation = Installation::new(binary, Database::Sqlite).await;
    installation.start().await;
    let admin = installation.admin("bench").await;
    (installation, admin)
}
