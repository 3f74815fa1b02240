//! The little that differs between SQLite and PostgreSQL.

use std::{path::Path, time::Duration};

use anyhow::{anyhow, ensure};
use sqlx::{
    AnyConnection, AnyPool, ConnectOptions, Connection,
    any::{AnyConnectOptions, AnyPoolOptions},
};
use url::Url;

use super::Sql;

pub const SQLITE_FILE: &str = "ongoing.db";
/// Lies beside a SQLite file whose installation has moved to PostgreSQL.
pub const MOVED_FILE: &str = "moved-to-postgresql.txt";
const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);

/// FULL syncs the log at every commit, so that what was acknowledged survives a power cut.
const SQLITE_PRAGMAS: &str = "
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    PRAGMA foreign_keys = ON;
    PRAGMA journal_size_limit = 67108864;
    PRAGMA temp_store = MEMORY;";

#[derive(Clone)]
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
        let note = data_dir.join(MOVED_FILE);
        ensure!(
            !note.exists(),
            "this installation has moved to PostgreSQL, and its SQLite file is out of date; set \
             `database_url`, or delete {} to go back to the data as it was before the move",
            note.display()
        );
        let file = std::path::absolute(data_dir.join(SQLITE_FILE))?;
        let file =
            Url::from_file_path(&file).map_err(|()| anyhow!("bad path {}", file.display()))?;
        Ok(Self::Sqlite(format!("sqlite://{}?mode=rwc", file.path())))
    }

    /// One connection, with none of the server's own settings.
    pub async fn connect(&self) -> anyhow::Result<AnyConnection> {
        sqlx::any::install_default_drivers();
        super::sqlite::configure();
        let (Self::Sqlite(url) | Self::Postgres(url)) = self;
        // Reading a whole table is slow by nature, and no cause for a warning.
        let connect =
            async { url.parse::<AnyConnectOptions>()?.disable_statement_logging().connect().await };
        let connected = tokio::time::timeout(CONNECT_TIMEOUT, connect).await;
        connected
            .unwrap_or(Err(sqlx::Error::Io(std::io::ErrorKind::TimedOut.into())))
            .map_err(|error| self.explain(&error))
    }

    pub async fn pool(&self) -> anyhow::Result<AnyPool> {
        // A pool would keep trying, and then report a timeout in place of the cause.
        self.connect().await?.close().await?;
        let pool = match self {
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
        };
        pool.map_err(|error| self.explain(&error))
    }

    /// Begins a transaction that sees the database as it is at its first read.
    pub fn begin_snapshot(&self) -> &'static str {
        match self {
            Self::Sqlite(_) => "BEGIN",
            Self::Postgres(_) => "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
        }
    }

    /// Selects the table, name and type of every column.
    pub fn list_columns(&self) -> &'static str {
        match self {
            Self::Sqlite(_) => {
                "SELECT t.name, c.name, c.type FROM sqlite_master t, pragma_table_info(t.name) c
                 WHERE t.type = 'table' AND t.name NOT LIKE 'sqlite_%'"
            }
            Self::Postgres(_) => {
                "SELECT table_name::text, column_name::text, data_type::text
                 FROM information_schema.columns JOIN information_schema.tables USING (table_schema, table_name)
                 WHERE table_schema = current_schema() AND table_type = 'BASE TABLE'"
            }
        }
    }

    /// Selects a text column as bytes, which can be read even if they are not UTF-8.
    pub fn bytes_of(&self, column: &str) -> String {
        match self {
            Self::Sqlite(_) => format!("CAST(\"{column}\" AS BLOB)"),
            Self::Postgres(_) => format!("convert_to(\"{column}\", 'UTF8')"),
        }
    }

    /// Begins a transaction that excludes every other writer, in any process. What it reads stays
    /// true until it commits, so both databases settle races in the same way.
    pub fn begin_exclusive(&self) -> &'static str {
        match self {
            Self::Sqlite(_) => "BEGIN IMMEDIATE",
            // A server that freezes or is cut off must not keep the lock.
            Self::Postgres(_) => {
                "BEGIN; SET LOCAL idle_in_transaction_session_timeout = '8s';
                 DO $$ BEGIN PERFORM pg_advisory_xact_lock(1); END $$"
            }
        }
    }

    /// After a failed statement, PostgreSQL answers a bare `COMMIT` by rolling back, without an error.
    pub fn commit(&self) -> &'static str {
        match self {
            Self::Sqlite(_) => "COMMIT",
            Self::Postgres(_) => "SELECT 1; COMMIT",
        }
    }

    /// Lets a second change be appended to `first`, so that both make one trip to the database.
    pub fn chain(&self, first: Sql) -> Sql {
        match self {
            Self::Sqlite(_) => first.push("; "),
            Self::Postgres(_) => first.prepend("WITH chained AS (").push(") "),
        }
    }

    fn explain(&self, error: &sqlx::Error) -> anyhow::Error {
        let remedy = match self {
            Self::Sqlite(_) => {
                "check that this user can write to the data folder, and restore a backup if the file is damaged"
            }
            Self::Postgres(_) => "check that PostgreSQL runs, and that `database_url` is right",
        };
        anyhow!("cannot open the database ({error}); {remedy}")
    }
}
