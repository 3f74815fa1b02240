//! What an installation keeps: its database, and the key that seals the secrets in it.

#[macro_use]
mod sql;

pub mod blobs;
pub mod dump;
pub mod transfer;

mod bus;
mod dialect;
mod editions;
mod full_text;
mod key;
mod line;
mod memo;
mod sqlite;
mod table;
mod vault;
mod writer;

#[cfg(test)]
mod tests;

use std::{
    fs::DirBuilder,
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::Context;
use sqlx::{Any, migrate::Migrator, pool::PoolConnection};

pub(crate) use bus::Audience;
pub(crate) use full_text::FullText;
pub use key::{KEY_FILE, KeySource};
pub(crate) use memo::Memo;
pub(crate) use sql::{Connection, Flag, Json, Param, ROWS_PER_STATEMENT, Row, Sql};
pub(crate) use vault::Vault;
pub(crate) use writer::Tx;

use crate::{Error, Result, tokens};
use dialect::Dialect;
use line::Line;
use writer::Writer;

static MIGRATIONS: Migrator = sqlx::migrate!("../../migrations");

#[derive(Clone)]
pub struct Store {
    /// Labels this installation's containers and names its cookie.
    pub installation_id: String,
    pub(crate) data_dir: PathBuf,
    pub(crate) vault: Vault,
    pub(crate) full_text: FullText,
    dialect: Dialect,
    pub(crate) line: Line,
    writer: Writer,
}

impl Store {
    /// Opens the database at `url`, or else the SQLite file in `data_dir`, and migrates it.
    pub async fn open(data_dir: &Path, url: Option<&str>, key: &KeySource) -> anyhow::Result<Self> {
        Self::open_with(data_dir, url, key, false).await
    }

    /// Makes `key` the installation's, in place of one that is lost.
    pub async fn adopt_key(
        data_dir: &Path,
        url: Option<&str>,
        key: &KeySource,
    ) -> anyhow::Result<()> {
        Self::open_with(data_dir, url, key, true).await.map(drop)
    }

    async fn open_with(
        data_dir: &Path,
        url: Option<&str>,
        key: &KeySource,
        adopt: bool,
    ) -> anyhow::Result<Self> {
        make_data_dir(data_dir)?;
        let dialect = Dialect::new(data_dir, url)?;
        let readers = dialect.pool().await?;
        MIGRATIONS.run(&readers).await.context(
            "cannot migrate the database (a newer release's database needs that release)",
        )?;
        let full_text = FullText::of(&dialect);
        let line = Line::new(readers);
        let writer = Writer::start(dialect.clone(), line.clone());

        let mut tx = writer.begin().await?;
        full_text.create_if_missing(&mut tx).await?;
        let id = tokens::installation_id();
        sql!("INSERT INTO installation VALUES ('id', $1) ON CONFLICT DO NOTHING", id)
            .run(&mut tx)
            .await?;
        let (installation_id,) =
            sql!("SELECT value FROM installation WHERE name = 'id'").one(&mut tx).await?;
        // Inside the transaction, so that two first starts cannot each make a key.
        let vault = key.open_vault(&mut tx, adopt).await?;
        writer.bus.editions.skip_past(&mut tx).await?;
        tx.commit().await?;
        Ok(Self {
            installation_id,
            data_dir: data_dir.to_owned(),
            vault,
            full_text,
            dialect,
            line,
            writer,
        })
    }

    /// Where the server that last started said that it can be reached.
    pub async fn public_url(&self) -> Result<Option<String>> {
        self.get("public_url").await
    }

    pub async fn set_public_url(&self, url: &str) -> Result<()> {
        self.execute(Self::put("public_url", url)).await.map(drop)
    }

    /// The port that was chosen for published pages, where the operator chose none.
    pub async fn apps_port(&self) -> Result<Option<u16>> {
        Ok(self.get("apps_port").await?.and_then(|port| port.parse().ok()))
    }

    pub async fn set_apps_port(&self, port: u16) -> Result<()> {
        self.execute(Self::put("apps_port", &port.to_string())).await.map(drop)
    }

    /// One of the installation's own values.
    pub(crate) async fn get(&self, name: &str) -> Result<Option<String>> {
        let query = sql!("SELECT value FROM installation WHERE name = $1", name);
        Ok(query.optional(&mut *self.read().await?).await?.map(|(value,)| value))
    }

    pub(crate) fn put(name: &str, value: &str) -> Sql {
        sql!(
            "INSERT INTO installation VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = $2",
            name,
            value
        )
    }

    /// Who acts on the notices of this process's transactions, and on those that `listen` hears.
    pub(crate) fn set_audience(&self, audience: Arc<dyn Audience>) {
        self.writer.bus.audience.get_or_init(|| audience);
    }

    /// Passes on the notices of other servers, for ever. On SQLite it returns at once.
    pub(crate) async fn listen(&self) {
        self.writer.bus.listen().await;
    }

    /// Whether other servers may be using the database.
    pub(crate) fn is_shared(&self) -> bool {
        self.writer.bus.is_shared()
    }

    /// Reloads the caches that other servers have outdated. A transaction has done so already.
    pub(crate) async fn catch_up(&self, db: &mut Connection) -> Result<()> {
        self.writer.bus.catch_up(db).await
    }

    pub(crate) fn outdate_memos(&self) {
        self.writer.outdate_memos();
    }

    /// Fails, and drops `work`, once the database is known to be out of reach.
    pub async fn while_in_reach<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        self.line.unless_cut(work).await
    }

    /// For when commits may have gone unheard.
    pub(crate) fn look_again(&self) {
        self.writer.bus.look_again();
    }

    /// A connection for reading what is committed.
    pub(crate) async fn read(&self) -> Result<PoolConnection<Any>> {
        self.line.acquire().await
    }

    /// Reads in a task of its own, for a response's stream. A client that stalls stops that from
    /// being polled, and must not keep a connection by it.
    pub(crate) async fn read_apart<T: Row + 'static>(&self, query: Sql) -> Result<Vec<T>> {
        let line = self.line.clone();
        let read = tokio::spawn(async move {
            let mut db = line.acquire().await?;
            line.unless_cut(query.all(&mut db)).await?
        });
        read.await.map_err(Error::internal)?
    }

    /// A transaction. They run one at a time, so do nothing slow in one, and never open a second.
    pub(crate) async fn write(&self) -> Result<Tx> {
        self.writer.begin().await
    }

    /// A transaction, and the row that `query` finds at its start. This holds the writer for less
    /// time than asking afterwards. A query that fails takes its whole batch along, so keep it plain.
    pub(crate) async fn write_with<T: Row>(&self, query: Sql) -> Result<(Tx, Option<T>)> {
        let (tx, rows) = self.writer.begin_with(Some(query)).await?;
        Ok((tx, rows.first().map(T::from_row).transpose()?))
    }

    /// Lets another change be appended to `first`. It must not read what `first` writes.
    pub(crate) fn chain(&self, first: Sql) -> Sql {
        self.dialect.chain(first)
    }

    /// Commits one statement, and says how many rows it changed.
    pub(crate) async fn execute(&self, statement: Sql) -> Result<u64> {
        let mut tx = self.write().await?;
        let changed = statement.run(&mut tx).await?;
        tx.commit().await?;
        Ok(changed)
    }
}

/// Unless it exists.
pub fn make_data_dir(path: &Path) -> anyhow::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path).with_context(|| {
        format!("cannot create the data folder {}; choose another with --data-dir", path.display())
    })
}
