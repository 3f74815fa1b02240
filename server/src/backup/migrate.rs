//! `ongoing migrate-database`.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use ongoing_control::store::transfer::{Progress, Transfer};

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
        let copied = interruptible(transfer.copy(progress_printer())).await.context(UNCHANGED)?;
        let (rows, mended) = (copied.rows, copied.mended.clone());
        copied.commit().await?;

        eprintln!("Moved {rows} rows to PostgreSQL, and verified them.");
        for (table, rows) in mended {
            eprintln!(
                "In `{table}`, {rows} of the rows had NUL or bytes that are not UTF-8, which \
                 PostgreSQL refuses. Each is now U+FFFD."
            );
        }
        let verb = if config.database_url.as_ref() == Some(url) { "Keep" } else { "Set" };
        eprintln!(
            "{verb} `database_url` (or ONGOING_DATABASE_URL) at that database, keep the data \
             folder, and start the server. Search fills again in the background.\n\
             The SQLite file in {} is as it was, and is refused from now on. Delete it once you \
             have a backup of PostgreSQL.",
            data_dir.display()
        );
        Ok(())
    }
}

fn progress_printer() -> impl FnMut(Progress) {
    let mut printed = Instant::now();
    move |Progress { is_verifying, table, done, total }| {
        if done == total || printed.elapsed() >= PROGRESS_EVERY {
            let verb = if is_verifying { "Verified" } else { "Copied" };
            eprintln!("{verb} {done} of {total} rows, up to `{table}`");
            printed = Instant::now();
        }
    }
}
