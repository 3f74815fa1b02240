//! Copies the blobs from the data folder to the store that the settings name.

use std::collections::HashSet;

use anyhow::{Context, Result, ensure};
use futures::TryStreamExt;
use sha2::{Digest, Sha256};

use super::{Progress, Transfer};
use crate::store::blobs::{Blobs, MARK, Settings};

/// The folder keeps its files.
pub struct BlobCopy {
    from: Blobs,
    to: Blobs,
    /// Those that the folder has and the store lacks.
    pub names: Vec<String>,
    /// The installation's id, unless the store has it already.
    mark: Option<String>,
}

impl Transfer {
    /// The store may be in use already, or hold what an attempt that was killed has left.
    pub async fn plan_blobs(&mut self, to: Blobs) -> Result<BlobCopy> {
        let from = Blobs::open(&Settings::default(), &self.data_dir, "")?;
        let id = self.source.installation_id().await?;
        let listed = sql!("SELECT name FROM blobs").all(&mut self.source.connection).await?;
        let listed: HashSet<String> = listed.into_iter().map(|(name,)| name).collect();
        let present: HashSet<_> = to.names().await?.into_iter().collect();

        to.require_marked(&id, false).await?;
        let is_new = to.text(MARK).await?.is_none();
        if is_new {
            from.require_marked(&id, self.source.has_marked_blobs().await?).await?;
            if !present.is_subset(&listed) {
                to.require_empty().await?;
            }
        }
        let mut names = from.names().await?;
        names.retain(|name| listed.contains(name) && !present.contains(name));
        Ok(BlobCopy { from, to, names, mark: is_new.then_some(id) })
    }
}

impl BlobCopy {
    pub async fn run(&self, mut report: impl FnMut(Progress)) -> Result<()> {
        for (done, name) in (1..).zip(&self.names) {
            self.copy(name).await.with_context(|| format!("cannot copy the blob {name}"))?;
            report(Progress { what: "Blobs copied", done, total: self.names.len() as u64 });
        }
        match &self.mark {
            Some(id) => self.to.mark(id).await,
            None => Ok(()),
        }
    }

    /// Leaves the store as it was found.
    pub async fn undo(&self) -> Result<()> {
        let mark = self.mark.as_ref().map(|_| MARK);
        for name in mark.into_iter().chain(self.names.iter().map(String::as_str)) {
            self.to.delete(name).await?;
        }
        Ok(())
    }

    async fn copy(&self, name: &str) -> Result<()> {
        let (mut sent, mut found) = (Sha256::new(), Sha256::new());
        let parts = self.from.read(name, None).await?.context("it is gone")?;
        self.to.write(name, parts.inspect_ok(|part| sent.update(part))).await??;
        let mut parts = self.to.read(name, None).await?.context("the store did not keep it")?;
        while let Some(part) = parts.try_next().await? {
            found.update(part);
        }
        ensure!(found.finalize() == sent.finalize(), "the store gave other bytes back");
        Ok(())
    }
}
