//! `ongoing migrate-database`.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use ongoing_control::store::transfer::{BlobCopy, Copied, Progress, Transfer};

use super::interruptible;
use crate::{Config, server::lock_data_dir};

const PROGRESS_EVERY: Duration = Duration::from_secs(2);
const UNCHANGED: &str = "nothing was moved";

#[derive(clap::Args)]
pub struct Migrate {
    /// An empty PostgreSQL database [default: the setting `database_url`]
    #[arg(long, value_name = "URL")]
    to: Option<String>,
}

impl Migrate {
    pub async fn run(self, config: &Config) -> Result<()> {
        let data_dir = &config.data_dir;
        let url = self.to.as_ref().or(config.database_url.as_ref()).context(
            "name an empty PostgreSQL database, in `database_url` or with --to postgres://…",
        )?;
        let _lock = lock_data_dir(data_dir).context(UNCHANGED)?;
        let mut transfer = Transfer::open(data_dir, url).await.context(UNCHANGED)?;
        let mut blobs = None;
        if config.blobs.folder.is_some() || config.blobs.bucket.is_some() {
            let store = config.open_blobs(data_dir)?;
            blobs = Some(transfer.plan_blobs(store).await.context(UNCHANGED)?);
        }
        let copied = copy(&mut transfer, blobs.as_ref()).await.context(UNCHANGED)?;
        let (rows, mended) = (copied.rows, copied.mended.clone());
        copied.commit().await?;

        eprintln!("Moved {rows} rows to PostgreSQL, and verified them.");
        if let Some(blobs) = blobs.filter(|blobs| !blobs.names.is_empty()) {
            eprintln!(
                "Copied {} blobs, and verified them. Keep the `blobs` settings. The data folder's \
                 own blobs are no longer used.",
                blobs.names.len()
            );
        }
        for (table, rows) in mended {
            eprintln!(
                "In `{table}`, {rows} of the rows had NUL or bytes that are not UTF-8, which \
                 PostgreSQL refuses. Each is now U+FFFD."
            );
        }
        let verb = if config.database_url.as_ref() == Some(url) { "Keep" } else { "Set" };
        eprintln!(
            "{verb} `database_url` (or ONGOING_DATABASE_URL) to name that database, keep the data \
             folder, and start the server. Search fills again in the background.\n\
             The SQLite file in {} is as it was, and is refused from now on. Delete it once you \
             have a backup of PostgreSQL.",
            data_dir.display()
        );
        Ok(())
    }
}

/// After a failure, the rows undo themselves.
async fn copy<'a>(transfer: &'a mut Transfer, blobs: Option<&BlobCopy>) -> Result<Copied<'a>> {
    let copied = interruptible(async move {
        if let Some(blobs) = blobs {
            blobs.run(progress_printer()).await?;
        }
        transfer.copy(progress_printer()).await
    });
    let copied = copied.await;
    if let Some(blobs) = blobs.filter(|_| copied.is_err())
        && let Err(error) = blobs.undo().await
    {
        eprintln!("Blobs are left over, which the next attempt will use. {error}");
    }
    copied
}

fn progress_printer() -> impl FnMut(Progress) {
    let mut printed = Instant::now();
    move |Progress { what, done, total }| {
        if done == total || printed.elapsed() >= PROGRESS_EVERY {
            eprintln!("{what}: {done} of {total}");
            printed = Instant::now();
        }
    }
}
