//! Makes a new installation from a backup. Files go to a folder of their own, blobs into an empty
//! store, rows into one transaction, and volumes under a new installation id, so that a failure can
//! undo them all.

use std::{
    fs::{self, DirBuilder, File},
    io::{self, BufReader, IsTerminal, Read, Write},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use flate2::read::GzDecoder;
use ongoing_control::store::{KEY_FILE, KeySource, blobs::Blobs, dump::Blank};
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

/// What a failure has to remove.
#[derive(Default)]
struct Made {
    blobs: Option<Blobs>,
    engines: Engines,
    /// By region.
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
    let blobs = config.open_blobs(staging)?;
    blobs.require_empty().await?;
    made.blobs = Some(blobs.clone());

    ensure!(reader.next_member()?.as_deref() == Some(KEY_FILE), "the backup lacks {KEY_FILE}");
    take_key(config, staging, &mut reader)?;
    while let Some(name) = reader.next_member()?.filter(|name| name != DATABASE) {
        write_blob(&blobs, &name, &mut reader).await?;
    }
    let mut loaded = database.load(manifest.schema, BufReader::new(&mut reader)).await?;

    let id = loaded.set_apart().await?;
    blobs.mark(&id).await?;
    made.engines = engines_of(config, &id, &manifest.regions)?;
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
    DirBuilder::new().recursive(true).mode(0o700).create(data_dir).with_context(cannot)?;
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

/// A key that the settings give is only compared, and is not written to the data folder.
fn take_key(config: &Config, staging: &Path, contents: impl Read) -> Result<()> {
    let (mut key, source) = (Vec::new(), config.key());
    contents.take(1024).read_to_end(&mut key)?;
    if !matches!(source, KeySource::Own(_)) {
        ensure!(
            source.read()?[..] == key,
            "{source} is not the backup's key; leave the setting out to get it as {KEY_FILE}"
        );
        return Ok(());
    }
    let path = staging.join(KEY_FILE);
    let mut file = File::options().write(true).create_new(true).mode(0o600).open(path)?;
    file.write_all(&key)?;
    Ok(file.sync_all()?)
}

async fn write_blob(blobs: &Blobs, member: &str, mut contents: impl Read) -> Result<()> {
    let stays_inside = |name: &&str| name.split('/').all(|part| !matches!(part, "" | "." | ".."));
    let name = member.strip_prefix(BLOBS).filter(stays_inside).ok_or_else(|| unknown(member))?;
    let parts = std::iter::from_fn(|| {
        let mut part = Vec::new();
        match (&mut contents).take(1 << 20).read_to_end(&mut part) {
            Ok(0) => None,
            read => Some(read.map(|_| part.into())),
        }
    });
    Ok(blobs.write(name, futures::stream::iter(parts)).await.context("cannot store a blob")??)
}

fn unknown(name: &str) -> anyhow::Error {
    anyhow!("the backup is damaged: `{}` does not belong in it", name.escape_debug())
}

impl Made {
    async fn remove(&self) {
        if let Some(blobs) = &self.blobs
            && let Err(error) = blobs.clear().await
        {
            eprintln!("Blobs are left over. {error}");
        }
        for (region, volume) in &self.volumes {
            if let Err(error) = self.engines[region].discard_import(volume).await {
                eprintln!("A volume is left over. {error}");
            }
        }
    }
}
