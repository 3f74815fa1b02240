//! Writes a backup, beside a running server or without one.

use std::{
    fs::File,
    io::{self, IsTerminal, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use futures::TryStreamExt;
use ongoing_control::store::{KEY_FILE, blobs::Blobs, dump::Snapshot};

use super::{
    BLOBS, DATABASE, FORMAT, MANIFEST, Manifest, PIPE, archive::Writer, engines_of, interruptible,
    member_of, prepare_images,
};
use crate::Config;

#[derive(clap::Args)]
pub struct Backup {
    /// The archive to write, such as ongoing.tar.gz, or `-` for standard output
    file: PathBuf,
    /// Leaves out workspaces and agents' memories, and so needs no Docker
    #[arg(long)]
    without_volumes: bool,
}

impl Backup {
    pub async fn run(self, config: &Config) -> Result<()> {
        let file = &self.file;
        if file == Path::new(PIPE) {
            ensure!(!io::stdout().is_terminal(), "name a file, or send standard output to one");
            return self.write(config, io::stdout().lock()).await;
        }
        let cannot_write = || format!("cannot write {}", file.display());
        ensure!(!file.exists() || file.is_file(), "{} is not a file; name one", file.display());
        // Only its owner can read it, and it replaces an earlier backup only once it is whole.
        let folder = std::path::absolute(file)?.with_file_name("");
        let draft = tempfile::NamedTempFile::new_in(&folder).with_context(cannot_write)?;
        interruptible(self.write(config, draft.as_file())).await.context("no backup was made")?;
        draft.as_file().sync_all().with_context(cannot_write)?;
        draft.persist(file).with_context(cannot_write)?;
        File::open(folder)?.sync_all()?;
        eprintln!("Wrote {}. It holds every stored secret, so keep it private.", file.display());
        Ok(())
    }

    async fn write(&self, config: &Config, output: impl Write) -> Result<()> {
        let data_dir = &config.data_dir;
        let key = config.key().read()?;
        let mut snapshot = Snapshot::take(data_dir, config.database_url.as_deref()).await?;
        snapshot.require_key(&config.key()).await?;
        let (id, blobs) = (snapshot.installation_id().await?, config.open_blobs(data_dir)?);
        blobs.require_marked(&id, snapshot.has_marked_blobs().await?).await?;
        let volumes = if self.without_volumes { Vec::new() } else { snapshot.volumes().await? };
        let regions = volumes.iter().map(|(region, _)| region.clone()).collect();
        let engines = engines_of(config, &id, &regions)?;
        for region in regions.iter().filter(|&region| !engines.contains_key(region)) {
            eprintln!(
                "The region `{region}` is no longer configured, so its volumes are left out."
            );
        }

        let manifest = Manifest {
            format: FORMAT,
            release: env!("CARGO_PKG_VERSION").to_owned(),
            schema: snapshot.schema,
            regions: engines.keys().cloned().collect(),
        };
        let mut archive = Writer::new(output);
        archive.add(MANIFEST, &serde_json::to_vec(&manifest)?[..])?;
        archive.add(KEY_FILE, &key[..])?;
        // First, since the server may soon delete a blob that the snapshot still names.
        add_blobs(&mut archive, &blobs).await.context("cannot copy the blobs")?;
        let mut database = archive.member(DATABASE);
        snapshot.dump(&mut database).await.context("cannot copy the database")?;
        database.finish()?;

        prepare_images(&engines).await?;
        for (region, volume) in volumes {
            // A volume is made with the first sandbox that mounts it.
            if let (Some(engine), Some(name)) = (engines.get(&region), member_of(&region, &volume))
                && engine.has_volume(&volume).await?
            {
                let mut member = archive.member(&name);
                let copied = engine.export_volume(&volume, &mut member).await;
                copied.with_context(|| format!("cannot copy {name}"))?;
                member.finish()?;
            }
        }
        Ok(archive.finish()?)
    }
}

async fn add_blobs(archive: &mut Writer<impl Write>, blobs: &Blobs) -> Result<()> {
    for name in blobs.names().await? {
        let Some(mut parts) = blobs.read(&name, None).await? else { continue };
        let mut member = archive.member(&format!("{BLOBS}{name}"));
        while let Some(part) = parts.try_next().await? {
            member.write_all(&part)?;
        }
        member.finish()?;
    }
    Ok(())
}
