//! Makes a new installation from a backup. Files go to a folder of their own, rows into one
//! transaction, and volumes under a new installation id, so that a failure can undo them all.

use std::{
    fs::{self, DirBuilder, File},
    io::{self, BufReader, IsTerminal, Read},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::{Component, Path, PathBuf},
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use flate2::read::GzDecoder;
use ongoing_control::store::{KEY_FILE, dump::Blank};
use ongoing_sandbox::Volume;

use super::{
    BLOBS, DATABASE, Engines, FORMAT, MANIFEST, Manifest, PIPE,
    archive::{Reader, damaged},
    engines_of, interruptible, prepare_images, volume_of,
};
use crate::Config;

#[derive(clap::Args)]
pub struct Restore {
    /// What `ongoing backup` wrote, or `-` for standard input
    file: PathBuf,
}

/// The volumes made so far, by region.
#[derive(Default)]
struct Made {
    engines: Engines,
    volumes: Vec<(String, Volume)>,
}

impl Restore {
    pub async fn run(self, config: &Config) -> Result<()> {
        let (file, data_dir) = (&self.file, &config.data_dir);
        let input: Box<dyn Read> = match file == Path::new(PIPE) {
            true if io::stdin().is_terminal() => {
                bail!("name a file, or send one to standard input")
            }
            true => Box::new(io::stdin().lock()),
            false => Box::new(
                File::open(file).with_context(|| format!("cannot read {}", file.display()))?,
            ),
        };
        create_empty(data_dir)?;
        let staging = tempfile::Builder::new().prefix("restoring-").tempdir_in(data_dir)?;
        let mut made = Made::default();
        if let Err(error) = interruptible(unpack(config, input, staging.path(), &mut made)).await {
            made.remove().await;
            return Err(error.context("nothing was restored"));
        }
        for entry in fs::read_dir(staging.path())? {
            let entry = entry?;
            fs::rename(entry.path(), data_dir.join(entry.file_name()))?;
        }
        File::open(data_dir)?.sync_all()?;
        eprintln!(
            "Restored into {}, with {} volumes. Stop the original before you run `ongoing serve`, or \
             both will run the same schedules and send the same mail.",
            data_dir.display(),
            made.volumes.len(),
        );
        Ok(())
    }
}

async fn unpack(config: &Config, input: impl Read, staging: &Path, made: &mut Made) -> Result<()> {
    let mut archive = tar::Archive::new(GzDecoder::new(input));
    let mut reader = Reader::new(&mut archive)?;
    let manifest = read_manifest(&mut reader, config)?;
    let mut database = Blank::open(staging, config.database_url.as_deref()).await?;

    while let Some(name) = reader.next_member()?.filter(|name| name != DATABASE) {
        write_file(staging, &name, &mut reader)?;
    }
    ensure!(staging.join(KEY_FILE).exists(), "the backup lacks {KEY_FILE}");
    let mut loaded = database.load(manifest.schema, BufReader::new(&mut reader)).await?;

    made.engines = engines_of(config, &loaded.set_apart().await?, &manifest.regions)?;
    prepare_images(&made.engines).await?;
    while let Some(name) = reader.next_member()? {
        let (region, volume) = volume_of(&name).ok_or_else(|| unknown(&name))?;
        let engine = made.engines.get(region).ok_or_else(|| unknown(&name))?;
        made.volumes.push((region.to_owned(), volume.clone()));
        let copied = engine.import_volume(&volume, &mut reader).await;
        copied.with_context(|| format!("cannot copy {name}"))?;
    }
    // Gzip compares its checksum only at the very end.
    io::copy(&mut archive.into_inner(), &mut io::sink()).map_err(damaged)?;
    loaded.commit().await?;
    database.close().await
}

fn read_manifest(reader: &mut Reader<impl Read>, config: &Config) -> Result<Manifest> {
    let is_ours = reader.next_member().is_ok_and(|name| name.as_deref() == Some(MANIFEST));
    let manifest = is_ours.then(|| serde_json::from_reader(reader).ok()).flatten();
    let manifest: Manifest = manifest.context("this is not a file that `ongoing backup` wrote")?;
    ensure!(
        manifest.format == FORMAT,
        "the backup was made by release {}; restore it with that one",
        manifest.release.escape_debug()
    );
    for id in &manifest.regions {
        ensure!(
            config.regions.iter().any(|region| region.id == *id),
            "the backup has volumes in the region `{}`; add it to `regions`",
            id.escape_debug()
        );
    }
    Ok(manifest)
}

fn create_empty(data_dir: &Path) -> Result<()> {
    let cannot = || format!("cannot create the data folder {}", data_dir.display());
    private_folders().create(data_dir).with_context(cannot)?;
    for entry in fs::read_dir(data_dir).with_context(cannot)? {
        // A new file system has this one.
        let name = entry?.file_name();
        if name != "lost+found" {
            bail!(
                "{} is not empty (it has {}); move it away, or choose another --data-dir",
                data_dir.display(),
                name.display()
            );
        }
    }
    Ok(())
}

fn write_file(staging: &Path, name: &str, mut contents: impl Read) -> Result<()> {
    let path = Path::new(name);
    let stays_inside = path.components().all(|part| matches!(part, Component::Normal(_)));
    ensure!(stays_inside && (name == KEY_FILE || path.starts_with(BLOBS)), unknown(name));
    let path = staging.join(path);
    private_folders().create(path.with_file_name(""))?;
    let mut file = File::options().write(true).create_new(true).mode(0o600).open(path)?;
    io::copy(&mut contents, &mut file)?;
    Ok(file.sync_all()?)
}

fn private_folders() -> DirBuilder {
    let mut builder = DirBuilder::new();
    builder.recursive(true).mode(0o700);
    builder
}

fn unknown(name: &str) -> anyhow::Error {
    anyhow!("the backup is damaged: `{}` does not belong in it", name.escape_debug())
}

impl Made {
    async fn remove(&self) {
        for (region, volume) in &self.volumes {
            if let Err(error) = self.engines[region].discard_import(volume).await {
                eprintln!("A volume is left over. {error}");
            }
        }
    }
}
