//! Copies the whole database out and in, as lines of JSON: a table's name and columns, and then its
//! rows. The tables are read from the schema, and a dump of either database loads into either.
//!
//! These block on their reader or writer, so they are for commands and not for the server.

use std::{
    io::{BufRead, Write},
    path::Path,
};

use anyhow::{Context, Result, bail, ensure};
use ongoing_sandbox::Volume;
use ongoing_types::{ProjectId, ThreadId};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sqlx::{
    Any, AssertSqlSafe, Connection as _, Row, Transaction, any::AnyRow, query, query_as,
    query_scalar, raw_sql,
};

use super::{Connection, MIGRATIONS, dialect::Dialect};
use crate::tokens;

/// One statement inserts this many rows, or fewer once they hold this many bytes.
const BATCH_ROWS: usize = 100;
const BATCH_BYTES: usize = 1 << 20;
/// How the names of the tables begin that are not copied. The search index is made again from the
/// log. Devices are signed out of a copy, whose cookie has another name, and so get no notifications.
/// A copy has none of the original's servers.
const LEFT_OUT: [&str; 4] = ["_sqlx_migrations", "search_", "push_", "server"];

/// The database as it was at one moment. It holds no writer up, and it is never migrated, so a newer
/// release can back up beside an older server.
pub struct Snapshot {
    connection: Connection,
    tables: Vec<Table>,
    /// The number of its latest migration.
    pub schema: i64,
}

/// A database that holds nothing yet. Dropped before `commit`, it stays so.
pub struct Blank {
    dialect: Dialect,
    connection: Connection,
}

/// A dump that is loaded, and not committed.
pub struct Loaded<'a>(Transaction<'a, Any>);

#[derive(PartialEq, Serialize, Deserialize)]
struct Table {
    table: String,
    /// By name, each with whether it holds integers.
    columns: Vec<(String, bool)>,
}

impl Snapshot {
    pub async fn take(data_dir: &Path, url: Option<&str>) -> Result<Self> {
        let dialect = Dialect::new(data_dir, url)?;
        let mut connection = dialect.connect().await?;
        raw_sql(dialect.begin_snapshot()).execute(&mut connection).await?;
        let tables = tables(&dialect, &mut connection).await?;
        ensure!(!tables.is_empty(), "the database is empty; check `data_dir` and `database_url`");
        let latest = query_scalar("SELECT MAX(version) FROM _sqlx_migrations");
        Ok(Self { schema: latest.fetch_one(&mut connection).await?, connection, tables })
    }

    pub async fn installation_id(&mut self) -> Result<String> {
        let id = query_scalar("SELECT value FROM installation WHERE name = 'id'");
        Ok(id.fetch_one(&mut self.connection).await?)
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
            let select = format!("SELECT {} FROM \"{}\"", table.column_list(), table.table);
            let mut rows = query(AssertSqlSafe(select)).fetch(&mut self.connection);
            while let Some(row) = futures::TryStreamExt::try_next(&mut rows).await? {
                serde_json::to_writer(&mut lines, &table.values(&row)?)?;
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
            tables(&dialect, &mut connection).await?.is_empty(),
            "the database at `database_url` is not empty; create a new one to restore into"
        );
        if let Dialect::Sqlite(_) = dialect {
            raw_sql("PRAGMA foreign_keys = OFF").execute(&mut connection).await?;
        }
        Ok(Self { dialect, connection })
    }

    /// Makes the tables as they were at `schema`. The next start migrates them further.
    pub async fn load(&mut self, schema: i64, lines: impl BufRead) -> Result<Loaded<'_>> {
        ensure!(
            MIGRATIONS.version_exists(schema),
            "the backup was made by a newer release; restore it with that one"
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
        let tables = tables(&self.dialect, &mut tx).await?;
        insert_all(&mut tx, &tables, lines).await?;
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

async fn tables(dialect: &Dialect, db: &mut Connection) -> Result<Vec<Table>> {
    let mut columns: Vec<(String, String, String)> =
        query_as(dialect.list_columns()).fetch_all(db).await?;
    columns.retain(|(table, ..)| !LEFT_OUT.iter().any(|start| table.starts_with(start)));
    columns.sort();
    let table = |columns: &[(String, String, String)]| {
        let typed = columns.iter().map(|(table, name, kind)| match &*kind.to_lowercase() {
            kind @ ("bigint" | "text") => Ok((name.clone(), kind == "bigint")),
            _ => bail!("the column {table}.{name} is not Ongoing's; give it a database of its own"),
        });
        Ok(Table { table: columns[0].0.clone(), columns: typed.collect::<Result<_>>()? })
    };
    columns.chunk_by(|one, next| one.0 == next.0).map(table).collect()
}

async fn insert_all(db: &mut Connection, tables: &[Table], lines: impl BufRead) -> Result<()> {
    let mut lines = lines.lines().peekable();
    let is_row = |line: &std::io::Result<String>| line.as_ref().is_ok_and(|it| it.starts_with('['));
    for table in tables {
        // Only names from the schema become SQL, never those in the dump.
        let heading = lines.next().transpose()?.unwrap_or_default();
        ensure!(
            serde_json::from_str(&heading).is_ok_and(|dumped: Table| dumped == *table),
            "the backup's table `{}` is not as this release expects; restore it with the release that made it",
            table.table
        );
        // A migration may have put rows there.
        run_all(db, [format!("DELETE FROM \"{}\"", table.table)]).await?;
        while lines.peek().is_some_and(is_row) {
            let (mut rows, mut bytes) = (Vec::new(), 0);
            while rows.len() < BATCH_ROWS
                && bytes < BATCH_BYTES
                && let Some(line) = lines.next_if(is_row).transpose()?
            {
                bytes += line.len();
                rows.push(serde_json::from_str(&line)?);
            }
            table
                .insert(db, rows)
                .await
                .with_context(|| format!("cannot fill `{}`", table.table))?;
        }
    }
    ensure!(lines.next().transpose()?.is_none(), "the backup has tables that are not Ongoing's");
    Ok(())
}

async fn run_all(db: &mut Connection, statements: impl IntoIterator<Item = String>) -> Result<()> {
    for statement in statements {
        raw_sql(AssertSqlSafe(statement)).execute(&mut *db).await?;
    }
    Ok(())
}

impl Table {
    fn column_list(&self) -> String {
        Vec::from_iter(self.columns.iter().map(|(name, _)| format!("\"{name}\""))).join(", ")
    }

    fn values(&self, row: &AnyRow) -> sqlx::Result<Vec<Value>> {
        let value = |(index, (_, is_integer)): (usize, &(String, bool))| match is_integer {
            true => row.try_get::<Option<i64>, _>(index).map(Value::from),
            false => row.try_get::<Option<String>, _>(index).map(Value::from),
        };
        self.columns.iter().enumerate().map(value).collect()
    }

    async fn insert(&self, db: &mut Connection, rows: Vec<Vec<Value>>) -> Result<()> {
        let width = self.columns.len();
        let places = |row| Vec::from_iter((1..=width).map(|at| format!("${}", row * width + at)));
        let tuples = Vec::from_iter((0..rows.len()).map(|row| places(row).join(", ")));
        let (table, columns, tuples) = (&self.table, self.column_list(), tuples.join("), ("));
        let insert = format!("INSERT INTO \"{table}\" ({columns}) VALUES ({tuples})");
        let mut insert = query(AssertSqlSafe(insert));
        for row in rows {
            ensure!(row.len() == width, "a row does not fit its table");
            for (value, (_, is_integer)) in row.into_iter().zip(&self.columns) {
                insert = match is_integer {
                    true => insert.bind(serde_json::from_value::<Option<i64>>(value)?),
                    false => insert.bind(serde_json::from_value::<Option<String>>(value)?),
                };
            }
        }
        Ok(insert.execute(db).await.map(drop)?)
    }
}
