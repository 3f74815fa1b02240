//! sandbox-agent and OpenHands' agent server, driving the image's Claude Code. Each round has a new
//! container with no network, in which `inside` does the measuring.

use std::{fs, io::Read, path::Path};

use clap::ValueEnum;
use ongoing_testkit::harness::docker;
use serde::{Deserialize, Serialize};

use crate::measure::Samples;

pub const ROUNDS: usize = 3;
/// Where a container has the peers' packages.
pub const PACKAGES: &str = "/peers";

#[derive(Clone, Copy, ValueEnum)]
pub enum Server {
    SandboxAgent,
    Openhands,
}

/// In milliseconds and MiB.
#[derive(Default, Serialize, Deserialize)]
pub struct Figures {
    pub start: Samples,
    pub idle_memory: Samples,
    pub first_message: Samples,
    pub warmed_message: Samples,
    pub follow_up: Samples,
    pub chunks: Samples,
    pub live_memory: Samples,
}

pub fn measure(packages: &Path, image: &str, server: Server) -> Figures {
    let itself = std::env::current_exe().expect("a path");
    let mounts = [
        format!("--volume={}:/bench:ro", itself.display()),
        format!("--volume={}:{PACKAGES}:ro", packages.display()),
    ];
    let name = server.to_possible_value().expect("a name");
    let mut arguments = vec!["run", "--rm", "--network=none", "--cap-drop=ALL"];
    arguments.extend(mounts.iter().map(String::as_str));
    arguments.extend(["--entrypoint=/bench", image, "--drive", name.get_name()]);

    let mut all = Figures::default();
    for _ in 0..ROUNDS {
        let round: Figures = serde_json::from_str(&docker(&arguments).concat()).expect("figures");
        all.start.0.extend(round.start.0);
        all.idle_memory.0.extend(round.idle_memory.0);
        all.first_message.0.extend(round.first_message.0);
        all.warmed_message.0.extend(round.warmed_message.0);
        all.follow_up.0.extend(round.follow_up.0);
        all.chunks.0.extend(round.chunks.0);
        all.live_memory.0.extend(round.live_memory.0);
    }
    all
}

/// The kB of brotli in the scripts and styles that a site's `index.html` names. What those then
/// load is left out, so it is a lower bound.
pub fn page_weight(site: &Path) -> f64 {
    let page = fs::read_to_string(site.join("index.html")).expect("a peer's page");
    let is_code = |path: &&str| path.ends_with(".js") || path.ends_with(".css");
    let paths = page.split(['"', '\\']).filter_map(|it| it.strip_prefix("/assets/"));
    let compressed = |path| {
        let file = fs::File::open(site.join("assets").join(path)).expect("a peer's file");
        let mut bytes = Vec::new();
        brotli::CompressorReader::new(file, 1 << 16, 11, 22).read_to_end(&mut bytes).expect("bytes")
    };
    let paths = std::collections::BTreeSet::from_iter(paths.filter(is_code));
    paths.into_iter().map(compressed).sum::<usize>() as f64 / 1000.0
}
