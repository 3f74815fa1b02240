//! Reads and fills a table of either database, knowing only what the schema says about it.

use std::{borrow::Cow, pin::pin};

use anyhow::{Context, Result, bail, ensure};
use futures::{Stream, StreamExt, TryStreamExt};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sqlx::{AssertSqlSafe, Row as _, any::AnyRow, query, query_as, query_scalar, raw_sql};

use super::{Connection, Param, dialect::Dialect};

/// One statement inserts this many rows, or fewer once they hold this many bytes.
const BATCH_ROWS: usize = 100;
const BATCH_BYTES: usize = 1 << 20;
/// How the names of the tables begin that every database makes for itself. The search index is made
/// again from the log.
const NEVER_COPIED: [&str; 2] = ["_sqlx_migrations", "search_"];

#[derive(PartialEq, Serialize, Deserialize)]
pub struct Table {
    #[serde(rename = "table")]
    pub name: String,
    /// By name, each with whether it holds integers.
    columns: Vec<(String, bool)>,
}

pub struct Row {
    pub values: Vec<Value>,
    /// Its text had NUL or bytes that are not UTF-8, which only SQLite stores. Each is now U+FFFD.
    pub is_mended: bool,
}

impl Table {
    /// By name, without those whose names begin as one of `left_out` does.
    pub async fn all(
        dialect: &Dialect,
        db: &mut Connection,
        left_out: &[&str],
    ) -> Result<Vec<Self>> {
        let mut columns: Vec<(String, String, String)> =
            query_as(dialect.list_columns()).fetch_all(db).await?;
        columns.retain(|(table, ..)| {
            !NEVER_COPIED.iter().chain(left_out).any(|start| table.starts_with(start))
        });
        columns.sort();
        let table = |columns: &[(String, String, String)]| {
            let typed = columns.iter().map(|(table, name, kind)| match &*kind.to_lowercase() {
                kind @ ("bigint" | "text") => Ok((name.clone(), kind == "bigint")),
                _ => bail!(
                    "the database is not empty, and its column {table}.{name} is not Ongoing's; \
                     give Ongoing a database of its own"
                ),
            });
            Ok(Self { name: columns[0].0.clone(), columns: typed.collect::<Result<_>>()? })
        };
        columns.chunk_by(|one, next| one.0 == next.0).map(table).collect()
    }

    pub async fn count(&self, db: &mut Connection) -> Result<u64> {
        let count = query_scalar(AssertSqlSafe(format!("SELECT COUNT(*) FROM \"{}\"", self.name)));
        Ok(i64::cast_unsigned(count.fetch_one(db).await?))
    }

    pub fn rows<'a>(
        &'a self,
        dialect: &Dialect,
        db: &'a mut Connection,
    ) -> impl Stream<Item = Result<Row>> + use<'a> {
        let columns = self.columns.iter().map(|(name, is_integer)| match is_integer {
            true => format!("\"{name}\""),
            false => dialect.bytes_of(name),
        });
        let select =
            format!("SELECT {} FROM \"{}\"", Vec::from_iter(columns).join(", "), self.name);
        query(AssertSqlSafe(select)).fetch(db).map(|row| {
            let row = row.and_then(|row| self.read(&row));
            row.with_context(|| format!("cannot read `{}`", self.name))
        })
    }

    /// Replaces the rows that a migration may have put there.
    pub async fn fill(
        &self,
        db: &mut Connection,
        rows: impl Stream<Item = Result<Vec<Value>>>,
    ) -> Result<()> {
        run_all(db, [format!("DELETE FROM \"{}\"", self.name)]).await?;
        let mut rows = pin!(rows.fuse());
        loop {
            let (mut batch, mut bytes) = (Vec::new(), 0);
            while batch.len() < BATCH_ROWS
                && bytes < BATCH_BYTES
                && let Some(row) = rows.try_next().await?
            {
                bytes += row.iter().filter_map(Value::as_str).map(str::len).sum::<usize>();
                batch.push(row);
            }
            if batch.is_empty() {
                return Ok(());
            }
            self.insert(db, batch).await.with_context(|| format!("cannot fill `{}`", self.name))?;
        }
    }

    fn read(&self, row: &AnyRow) -> sqlx::Result<Row> {
        let mut is_mended = false;
        let mut text = |bytes: Vec<u8>| {
            let text = String::from_utf8_lossy(&bytes);
            is_mended |= matches!(text, Cow::Owned(_)) || text.contains('\0');
            str::stored(&text)
        };
        let value = |(index, (_, is_integer)): (usize, &(String, bool))| match is_integer {
            true => row.try_get::<Option<i64>, _>(index).map(Value::from),
            false => row.try_get::<Option<Vec<u8>>, _>(index).map(|it| it.map(&mut text).into()),
        };
        let values = self.columns.iter().enumerate().map(value).collect::<sqlx::Result<_>>()?;
        Ok(Row { values, is_mended })
    }

    async fn insert(&self, db: &mut Connection, rows: Vec<Vec<Value>>) -> Result<()> {
        let width = self.columns.len();
        let places = |row| Vec::from_iter((1..=width).map(|at| format!("${}", row * width + at)));
        let tuples = Vec::from_iter((0..rows.len()).map(|row| places(row).join(", ")));
        let columns = Vec::from_iter(self.columns.iter().map(|(name, _)| format!("\"{name}\"")));
        let (table, columns, tuples) = (&self.name, columns.join(", "), tuples.join("), ("));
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

pub async fn run_all(
    db: &mut Connection,
    statements: impl IntoIterator<Item = String>,
) -> Result<()> {
    for statement in statements {
        raw_sql(AssertSqlSafe(statement)).execute(&mut *db).await?;
    }
    Ok(())
}
