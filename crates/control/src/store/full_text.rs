//! The search index's tables, and what differs about them: FTS5 on SQLite, and GIN on PostgreSQL.
//! Both get terms that are already folded and split, so they find the same.
//!
//! The index is derived from the log. So it is in no migration and no backup, and is simply made
//! where it is missing.

use ongoing_types::MatchKind;
use serde::Serialize;
use sqlx::AssertSqlSafe;

use super::{Connection, Json, Sql, dialect::Dialect};
use crate::Result;

const TABLES: &str = "
    CREATE TABLE search_progress (
        thread_id TEXT PRIMARY KEY REFERENCES threads (id) ON DELETE CASCADE,
        seq BIGINT NOT NULL,
        title TEXT NOT NULL
    );
    -- A later entry has a greater id. A title's `seq` is 0.
    CREATE TABLE search_entries (
        id BIGINT PRIMARY KEY,
        thread_id TEXT NOT NULL REFERENCES threads (id) ON DELETE CASCADE,
        seq BIGINT NOT NULL,
        UNIQUE (thread_id, seq)
    );";

/// With an index for a prefix's length, the newest matches are read without gathering all of them.
const SQLITE_TERMS: &str = "
    CREATE VIRTUAL TABLE {table} USING fts5(
        terms, content = '', contentless_delete = 1, detail = none, tokenize = ascii,
        prefix = '1 2 3 4 5 6 7 8 9 10 11 12'
    );
    CREATE TRIGGER {table}_removal AFTER DELETE ON search_entries
    BEGIN DELETE FROM {table} WHERE rowid = old.id; END;";

/// Every search reads the pending list, and a writer waits while it is merged, so it is kept short.
const POSTGRES_TERMS: &str = "
    CREATE TABLE {table} (
        rowid BIGINT PRIMARY KEY REFERENCES search_entries (id) ON DELETE CASCADE,
        terms TSVECTOR NOT NULL
    );
    CREATE INDEX {table}_by_term ON {table} USING GIN (terms) WITH (gin_pending_list_limit = 256);";

#[derive(Clone, Copy)]
pub enum FullText {
    Fts5,
    Gin,
}

impl FullText {
    pub(super) fn of(dialect: &Dialect) -> Self {
        match dialect {
            Dialect::Sqlite(_) => Self::Fts5,
            Dialect::Postgres(_) => Self::Gin,
        }
    }

    pub(super) async fn create_if_missing(self, db: &mut Connection) -> Result<()> {
        let (present, terms) = match self {
            Self::Fts5 => {
                ("SELECT 1 FROM sqlite_master WHERE name = 'search_entries'", SQLITE_TERMS)
            }
            Self::Gin => {
                ("SELECT 1 WHERE to_regclass('search_entries') IS NOT NULL", POSTGRES_TERMS)
            }
        };
        if !sql!(present).exists(db).await? {
            let terms = MatchKind::ALL.iter().map(|kind| terms.replace("{table}", table(*kind)));
            let statements = TABLES.to_owned() + &String::from_iter(terms);
            sqlx::raw_sql(AssertSqlSafe(statements)).execute(db).await?;
        }
        Ok(())
    }

    /// Begins a statement that has `rows`, which are tuples, as the table `given`. The first field
    /// of each is `value ->> 0`. So one prepared statement serves a batch of any size.
    pub fn given(self, rows: &[impl Serialize]) -> Sql {
        let text = match self {
            Self::Fts5 => "WITH given AS (SELECT value FROM json_each($1)) ",
            Self::Gin => "WITH given AS (SELECT value FROM jsonb_array_elements($1::jsonb)) ",
        };
        sql!(text, Json(rows))
    }

    /// Stores terms, which have spaces between them, for those of the entries that exist.
    pub fn insert(self, kind: MatchKind, terms: &[(i64, &str)]) -> Sql {
        let select = match self {
            Self::Fts5 => " (rowid, terms) SELECT id, value ->> 1",
            Self::Gin => " (rowid, terms) SELECT id, (value ->> 1)::tsvector",
        };
        (self.given(terms).push("INSERT INTO ").push(table(kind)).push(select))
            .push(" FROM given CROSS JOIN search_entries WHERE id = CAST(value ->> 0 AS BIGINT)")
    }

    /// Begins a query that has the table `found (entry_id)`: the last `limit` entries below `before`
    /// with the term `exact`, and with a term for each of the prefixes. No term holds punctuation.
    pub fn found(
        self,
        kind: MatchKind,
        exact: &str,
        prefixes: &[String],
        before: i64,
        limit: usize,
    ) -> Sql {
        let table = table(kind);
        match self {
            Self::Fts5 => {
                let query = format!("\"{exact}\" \"{}\"*", prefixes.join("\"* \""));
                (sql!("WITH found (entry_id) AS (SELECT rowid FROM ", query, before, limit))
                    .push(table)
                    .push("($1) WHERE rowid < $2 ORDER BY rowid DESC LIMIT $3) ")
            }
            // GIN yields all matches or none. A word that is everywhere fills the page from the
            // latest entries instead. The `+ 0` keeps a rare one from being sought in that way too.
            Self::Gin => {
                let query = format!("'{exact}' & '{}':*", prefixes.join("':* & '"));
                (sql!("WITH recent AS (SELECT rowid FROM (SELECT * FROM ", query, before, limit))
                    .push(table)
                    .push(
                        " WHERE rowid < $2 ORDER BY rowid DESC LIMIT 2000) AS latest
                           WHERE terms @@ (SELECT $1::tsquery) ORDER BY rowid DESC LIMIT $3
                         ), found (entry_id) AS (SELECT rowid FROM recent UNION (SELECT rowid FROM ",
                    )
                    .push(table)
                    .push(
                        " WHERE (SELECT COUNT(*) FROM recent) < $3 AND terms @@ (SELECT $1::tsquery)
                           AND rowid + 0 < $2 ORDER BY rowid + 0 DESC LIMIT $3)) ",
                    )
            }
        }
    }
}

fn table(kind: MatchKind) -> &'static str {
    match kind {
        MatchKind::Title => "search_titles",
        MatchKind::Message => "search_messages",
    }
}
