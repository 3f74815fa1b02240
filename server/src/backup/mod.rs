//! The commands that copy an installation: `ongoing backup`, `restore` and `migrate-database`. A
//! backup's members are, in this order, the manifest, the key, the blobs, the database, and a tar
//! archive of each volume.
//!
//! The commands read and write on the main thread, which has nothing else to do.

mod archive;
mod create;
mod migrate;
mod restore;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use anyhow::anyhow;
use ongoing_sandbox::{Engine, Volume};
use serde::{Deserialize, Serialize};

pub use create::Backup;
pub use migrate::Migrate;
pub use restore::Restore;

use crate::{Config, engines, signals::StopSignals};

const MANIFEST: &str = "ongoing-backup.json";
const DATABASE: &str = "database.jsonl";
const BLOBS: &str = "blobs/";
/// Rises when an older release could no longer read a backup.
const FORMAT: u32 = 1;
/// Stands for standard input or output.
const PIPE: &str = "-";

/// By region.
type Engines = BTreeMap<String, Arc<dyn Engine>>;

#[derive(Serialize, Deserialize)]
struct Manifest {
    format: u32,
    release: String,
    schema: i64,
    /// Those that have volumes.
    regions: BTreeSet<String>,
}

fn member_of(region: &str, volume: &Volume) -> Option<String> {
    match volume {
        Volume::Workspace(project) => Some(format!("volumes/{region}/{project}.tar")),
        Volume::Home(thread) => Some(format!("volumes/{region}/{thread}.tar")),
        // Refresh tokens rotate, so a copy would sign the original out.
        Volume::Login(_) => None,
    }
}

fn volume_of(member: &str) -> Option<(&str, Volume)> {
    let (region, id) = member.strip_prefix("volumes/")?.strip_suffix(".tar")?.rsplit_once('/')?;
    let volume = id.parse().map(Volume::Workspace).or_else(|_| id.parse().map(Volume::Home));
    Some((region, volume.ok()?))
}

/// Those of `regions` that are configured.
fn engines_of(
    config: &Config,
    installation: &str,
    regions: &BTreeSet<String>,
) -> anyhow::Result<Engines> {
    let engines = engines::Engines::new(config, installation)?;
    let wanted = config.regions.iter().filter(|region| regions.contains(&region.id));
    wanted.map(|region| Ok((region.id.clone(), engines.of(region)?))).collect()
}

/// It is the sandbox image that copies volumes.
async fn prepare_images(engines: &Engines) -> anyhow::Result<()> {
    for engine in engines.values() {
        engine.prepare(None, &|step| eprintln!("{step}")).await?;
    }
    Ok(())
}

/// Turns a signal into a failure, so that what is unfinished gets removed.
async fn interruptible<T>(work: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    let mut signals = StopSignals::catch()?;
    tokio::select! {
        outcome = work => outcome,
        () = signals.next() => Err(anyhow!("it was interrupted")),
    }
}
