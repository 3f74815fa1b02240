//! The little that differs between SQLite and PostgreSQL.

use std::path::Path;

use anyhow::{anyhow, ensure};
use sqlx::{AnyPool, any::AnyPoolOptions};
use url::Url;

const SQLITE_FILE: &str = "ongoing.db";

/// FULL syncs the log at every commit, so that what was acknowledged survives a power cut.
const SQLITE_PRAGMAS: &str = "
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    PRAGMA foreign_keys = ON;
    PRAGMA journal_size_limit = 67108864;
    PRAGMA temp_store = MEMORY;";

pub enum Dialect {
    Sqlite(String),
    Postgres(String),
}

impl Dialect {
    pub fn new(data_dir: &Path, url: Option<&str>) -> anyhow::Result<Self> {
        if let Some(url) = url {
            ensure!(
                url.starts_with("postgres://") || url.starts_with("postgresql://"),
                "`database_url` must start with `postgres://`; leave it out to use SQLite"
            );
            return Ok(Self::Postgres(url.to_owned()));
        }
        let file = std::path::absolute(data_dir.join(SQLITE_FILE))?;
        let file =
            Url::from_file_path(&file).map_err(|()| anyhow!("bad path {}", file.display()))?;
        Ok(Self::Sqlite(format!("sqlite://{}?mode=rwc", file.path())))
    }

    pub async fn pool(&self) -> sqlx::Result<AnyPool> {
        sqlx::any::install_default_drivers();
        match self {
            Self::Sqlite(url) => {
                let options = AnyPoolOptions::new().max_connections(4).test_before_acquire(false);
                let options = options.after_connect(|connection, _| {
                    Box::pin(async {
                        sqlx::raw_sql(SQLITE_PRAGMAS).execute(connection).await.map(drop)
                    })
                });
                options.connect(url).await
            }
            Self::Postgres(url) => AnyPoolOptions::new().max_connections(10).connect(url).await,
        }
    }

    /// Begins a transaction that excludes every other writer, in any process. What it reads stays
    /// true until it commits, so both databases settle races in the same way.
    pub fn begin_exclusive(&self) -> &'static str {
        match self {
            Self::Sqlite(_) => "BEGIN IMMEDIATE",
            Self::Postgres(_) => "BEGIN; DO $$ BEGIN PERFORM pg_advisory_xact_lock(1); END $$",
        }
    }
}
