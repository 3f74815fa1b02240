//! Copies the whole database out and in, as lines of JSON: a table's name and columns, and then its
//! rows. The tables are read from the schema, and a dump of either database loads into either.
//!
//! These block on their reader or writer, so they are for commands and not for the server.

use std::{
    io::{BufRead, Write},
    iter,
    path::Path,
    pin::pin,
};

use anyhow::{Result, ensure};
use futures::{TryStreamExt, stream};
use ongoing_sandbox::Volume;
use ongoing_types::{ProjectId, ThreadId};
use sqlx::{Any, Connection as _, Transaction, query_as, query_scalar, raw_sql};

use super::{
    Connection, KeySource, MIGRATIONS,
    dialect::Dialect,
    table::{Table, run_all},
};
use crate::tokens;

/// How the names of the tables begin that a backup lacks. Devices are signed out of a copy, whose
/// cookie has another name, and so get no notifications. A copy has none of the original's servers,
/// nor its logins.
const LEFT_OUT: [&str; 3] = ["login_attempts", "push_", "server"];

/// The database as it was at one moment. It holds no writer up, and it is never migrated, so a newer
/// release can back up beside an older server.
pub struct Snapshot {
    pub(super) dialect: Dialect,
    pub(super) connection: Connection,
    pub(super) tables: Vec<Table>,
    /// The number of its latest migration.
    pub schema: i64,
}

/// A database that holds nothing yet. Dropped before `commit`, it stays so.
pub struct Blank {
    dialect: Dialect,
    pub(super) connection: Connection,
}

/// A dump that is loaded, and not committed.
pub struct Loaded<'a>(Transaction<'a, Any>);

impl Snapshot {
    pub async fn take(data_dir: &Path, url: Option<&str>) -> Result<Self> {
        Self::begin(Dialect::new(data_dir, url)?, Dialect::begin_snapshot, &LEFT_OUT).await
    }

    pub(super) async fn begin(
        dialect: Dialect,
        begin: fn(&Dialect) -> &'static str,
        left_out: &[&str],
    ) -> Result<Self> {
        let mut connection = dialect.connect().await?;
        raw_sql(begin(&dialect)).execute(&mut connection).await?;
        let tables = Table::all(&dialect, &mut connection, left_out).await?;
        ensure!(!tables.is_empty(), "the database is empty; check `data_dir` and `database_url`");
        let latest = query_scalar("SELECT MAX(version) FROM _sqlx_migrations");
        Ok(Self { schema: latest.fetch_one(&mut connection).await?, dialect, connection, tables })
    }

    pub async fn installation_id(&mut self) -> Result<String> {
        let id = query_scalar("SELECT value FROM installation WHERE name = 'id'");
        Ok(id.fetch_one(&mut self.connection).await?)
    }

    /// With another key, no secret in the copy could be read.
    pub async fn require_key(&mut self, key: &KeySource) -> Result<()> {
        key.require_own(&mut self.connection).await.map(drop)
    }

    pub async fn has_marked_blobs(&mut self) -> Result<bool> {
        let query = sql!("SELECT 1 FROM installation WHERE name = $1", super::blobs::IS_MARKED);
        Ok(query.exists(&mut self.connection).await?)
    }

    /// Every workspace and home, with its region. A vendor's login is left out on purpose: its
    /// refresh token rotates, so a copy and its original would sign each other out.
    pub async fn volumes(&mut self) -> Result<Vec<(String, Volume)>> {
        let db = &mut self.connection;
        let projects: Vec<(String, ProjectId)> =
            sql!("SELECT region_id, id FROM projects").all(db).await?;
        let threads: Vec<(String, ThreadId)> =
            sql!("SELECT region_id, id FROM threads WHERE project_id IS NOT NULL AND spare = 0")
                .all(db)
                .await?;
        let workspaces = projects.into_iter().map(|(region, id)| (region, Volume::Workspace(id)));
        let homes = threads.into_iter().map(|(region, id)| (region, Volume::Home(id)));
        Ok(workspaces.chain(homes).collect())
    }

    pub async fn dump(mut self, mut lines: impl Write) -> Result<()> {
        for table in &self.tables {
            writeln!(lines, "{}", serde_json::to_string(table)?)?;
            let mut rows = pin!(table.rows(&self.dialect, &mut self.connection));
            while let Some(row) = rows.try_next().await? {
                serde_json::to_writer(&mut lines, &row.values)?;
                writeln!(lines)?;
            }
        }
        Ok(self.connection.close().await?)
    }
}

impl Blank {
    pub async fn open(data_dir: &Path, url: Option<&str>) -> Result<Self> {
        let dialect = Dialect::new(data_dir, url)?;
        let mut connection = dialect.connect().await?;
        ensure!(
            Table::all(&dialect, &mut connection, &[]).await?.is_empty(),
            "the PostgreSQL database is not empty; create a new one, and run no other command on it first"
        );
        if let Dialect::Sqlite(_) = dialect {
            raw_sql("PRAGMA foreign_keys = OFF").execute(&mut connection).await?;
        }
        Ok(Self { dialect, connection })
    }

    pub async fn load(&mut self, schema: i64, lines: impl BufRead) -> Result<Loaded<'_>> {
        self.fill(schema, &LEFT_OUT, async |_, db, tables| insert_all(db, &tables, lines).await)
            .await
    }

    /// Makes the tables as they were at `schema`, for `insert`. The next start migrates them further.
    pub(super) async fn fill(
        &mut self,
        schema: i64,
        left_out: &[&str],
        insert: impl AsyncFnOnce(&Dialect, &mut Connection, Vec<Table>) -> Result<()>,
    ) -> Result<Loaded<'_>> {
        ensure!(
            MIGRATIONS.version_exists(schema),
            "the data is from a newer release; run this command with that one"
        );
        let mut tx = self.connection.begin().await?;
        MIGRATIONS.run_to(schema, &mut *tx).await?;
        // References may form circles, so no order of tables would satisfy them on the way.
        let references: Vec<(String, String)> = match self.dialect {
            Dialect::Sqlite(_) => Vec::new(),
            Dialect::Postgres(_) => query_as(POSTGRES_REFERENCES).fetch_all(&mut *tx).await?,
        };
        let (drops, additions): (Vec<_>, Vec<_>) = references.into_iter().unzip();
        run_all(&mut tx, drops).await?;
        let tables = Table::all(&self.dialect, &mut tx, left_out).await?;
        insert(&self.dialect, &mut tx, tables).await?;
        run_all(&mut tx, additions).await?;
        Ok(Loaded(tx))
    }

    pub async fn close(self) -> Result<()> {
        Ok(self.connection.close().await?)
    }
}

impl Loaded<'_> {
    /// Makes it an installation of its own, which shares no container or volume with the original.
    /// Returns its new id.
    pub async fn set_apart(&mut self) -> Result<String> {
        let (db, id) = (&mut *self.0, tokens::installation_id());
        sql!("UPDATE installation SET value = $1 WHERE name = 'id'", id).run(db).await?;
        // Refresh tokens rotate, so whichever of the two used one would sign the other out.
        sql!("DELETE FROM logins").run(db).await?;
        sql!("UPDATE providers SET sealed_tokens = NULL").run(db).await?;
        // What waited for an agent may have reached the original's since, so it is not sent unasked.
        sql!(
            "UPDATE threads SET sleep_after_seq = last_seq, wake_again = 0, state_reason = $1
             WHERE state IN ('starting', 'live')",
            "It was restored from a backup. A message wakes it.",
        )
        .run(db)
        .await?;
        Ok(id)
    }

    pub async fn commit(self) -> Result<()> {
        Ok(self.0.commit().await?)
    }
}

/// For each foreign key, the statement that drops it and the one that adds it again.
const POSTGRES_REFERENCES: &str = "
    SELECT format('ALTER TABLE %s DROP CONSTRAINT %I', conrelid::regclass, conname),
           format('ALTER TABLE %s ADD CONSTRAINT %I %s', conrelid::regclass, conname, pg_get_constraintdef(c.oid))
    FROM pg_constraint c JOIN pg_namespace n ON n.oid = connamespace
    WHERE contype = 'f' AND nspname = current_schema()";

async fn insert_all(db: &mut Connection, tables: &[Table], lines: impl BufRead) -> Result<()> {
    let mut lines = lines.lines().peekable();
    let is_row = |line: &std::io::Result<String>| line.as_ref().is_ok_and(|it| it.starts_with('['));
    for table in tables {
        // Only names from the schema become SQL, never those in the dump.
        let heading = lines.next().transpose()?.unwrap_or_default();
        ensure!(
            serde_json::from_str(&heading).is_ok_and(|dumped: Table| dumped == *table),
            "the backup's table `{}` is not as this release expects; restore it with the release that made it",
            table.name
        );
        let rows = iter::from_fn(|| lines.next_if(is_row));
        table.fill(db, stream::iter(rows.map(|line| Ok(serde_json::from_str(&line?)?)))).await?;
    }
    ensure!(lines.next().transpose()?.is_none(), "the backup has tables that are not Ongoing's");
    Ok(())
}
