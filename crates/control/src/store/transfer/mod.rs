//! Moves an installation's rows from SQLite into PostgreSQL, in one transaction. Unlike a restored
//! backup, it stays the same installation, so nothing is left out or cleared.

mod blobs;

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use futures::{TryStreamExt, future};
use serde_json::Value;
use sha2::{Digest, Sha256};
use sqlx::query_scalar;

pub use blobs::BlobCopy;

use super::{
    dialect::{Dialect, MOVED_FILE, SQLITE_FILE},
    dump::{Blank, Loaded, Snapshot},
    table::run_all,
};

const NOTE: &str = "`ongoing migrate-database` moved this installation to PostgreSQL. While this \
                    file is here, Ongoing refuses the SQLite database beside it.\n";

/// Nothing else can write to the SQLite file while this lasts.
pub struct Transfer {
    source: Snapshot,
    target: Blank,
    data_dir: PathBuf,
}

/// A copy that is verified, and not committed.
pub struct Copied<'a> {
    pub rows: u64,
    /// The tables that had text which PostgreSQL does not take, each with how many rows did.
    pub mended: Vec<(String, u64)>,
    loaded: Loaded<'a>,
    data_dir: &'a Path,
}

pub struct Progress {
    pub what: &'static str,
    pub done: u64,
    pub total: u64,
}

/// Says whether two tables hold the same rows, in whichever order.
#[derive(Default, PartialEq)]
struct Checksum {
    rows: u64,
    sum: u128,
}

impl Transfer {
    pub async fn open(data_dir: &Path, url: &str) -> Result<Self> {
        ensure!(
            data_dir.join(SQLITE_FILE).exists(),
            "there is no {SQLITE_FILE} in {}; check --data-dir",
            data_dir.display()
        );
        let sqlite = Dialect::new(data_dir, None)?;
        let source = Snapshot::begin(sqlite, Dialect::begin_exclusive, &[]).await?;
        let mut target = Blank::open(data_dir, Some(url)).await?;
        let encoding = query_scalar("SELECT current_setting('server_encoding')");
        let encoding: String = encoding.fetch_one(&mut target.connection).await?;
        ensure!(
            encoding == "UTF8",
            "the PostgreSQL database has the encoding {encoding}; create it with ENCODING 'UTF8'"
        );
        Ok(Self { source, target, data_dir: data_dir.to_owned() })
    }

    /// Copies every row, and then reads every row back.
    pub async fn copy(&mut self, mut report: impl FnMut(Progress)) -> Result<Copied<'_>> {
        let Snapshot { dialect, connection: source, tables, schema } = &mut self.source;
        let mut total = 0;
        for table in tables.iter() {
            total += table.count(source).await?;
        }
        let mut advance = |what, done: &mut u64| {
            *done += 1;
            report(Progress { what, done: *done, total });
        };

        let mut mended = Vec::new();
        let loaded = self.target.fill(*schema, &[], async |postgres, target, expected| {
            ensure!(
                *tables == expected,
                "the tables in {SQLITE_FILE} are not those that Ongoing made; undo what changed them"
            );
            let (mut checksums, mut done) = (Vec::new(), 0);
            for table in &expected {
                let (mut checksum, mut mended_rows) = (Checksum::default(), 0);
                let rows = table.rows(dialect, source).map_ok(|row| {
                    checksum.add(&row.values);
                    mended_rows += u64::from(row.is_mended);
                    advance("Rows copied", &mut done);
                    row.values
                });
                table.fill(target, rows).await?;
                checksums.push(checksum);
                mended.extend((mended_rows > 0).then(|| (table.name.clone(), mended_rows)));
            }

            done = 0;
            for (table, copied) in expected.iter().zip(checksums) {
                let mut found = Checksum::default();
                let read = table.rows(postgres, target).try_for_each(|row| {
                    found.add(&row.values);
                    advance("Rows verified", &mut done);
                    future::ok(())
                });
                read.await?;
                ensure!(
                    found == copied,
                    "PostgreSQL did not give `{}` back as it was written; try a new database",
                    table.name
                );
            }
            // Until it has statistics, PostgreSQL plans as if the tables were small.
            run_all(target, expected.iter().map(|it| format!("ANALYZE \"{}\"", it.name))).await
        });
        let loaded = loaded.await?;
        Ok(Copied { rows: total, mended, loaded, data_dir: &self.data_dir })
    }
}

impl Copied<'_> {
    /// From here on, the SQLite file is refused.
    pub async fn commit(self) -> Result<()> {
        // The note follows the commit, so that a crash never leaves neither database usable. It is
        // drafted first, so that a full disk is met while all can still be undone.
        let note = self.data_dir.join(MOVED_FILE);
        let draft = note.with_extension("new");
        let drafted = fs::write(&draft, NOTE).and_then(|()| File::open(&draft)?.sync_all());
        drafted.with_context(|| format!("cannot write {}", draft.display()))?;
        self.loaded.commit().await.inspect_err(|_| drop(fs::remove_file(&draft)))?;
        fs::rename(draft, note)?;
        Ok(File::open(self.data_dir)?.sync_all()?)
    }
}

impl Checksum {
    fn add(&mut self, values: &[Value]) {
        let hash = Sha256::digest(serde_json::to_vec(values).expect("plain data"));
        let start = hash.first_chunk().expect("32 bytes");
        self.sum = self.sum.wrapping_add(u128::from_le_bytes(*start));
        self.rows += 1;
    }
}
