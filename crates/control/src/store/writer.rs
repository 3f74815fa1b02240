//! The one writer. It lends its connection to each transaction in turn, and commits all that have
//! queued up with one sync. Each is a savepoint, so one that fails does not undo its neighbours.

use std::{
    ops::{Deref, DerefMut},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Instant,
};

use sqlx::any::AnyRow;
use tokio::sync::{mpsc, oneshot};

use super::{
    Connection, Sql,
    bus::Bus,
    dialect::Dialect,
    line::{Line, Patience},
};
use crate::{
    Error, Result,
    metrics::{COMMIT_SECONDS, LOCK_SECONDS},
    servers::{Cache, Notice},
};

/// Bounds how long the first transaction of a batch waits for the last.
const MAX_BATCH: usize = 64;

#[derive(Clone)]
pub struct Writer {
    queue: mpsc::UnboundedSender<Borrower>,
    generation: Arc<AtomicU64>,
    pub bus: Arc<Bus>,
}

/// A transaction. Dropping it rolls it back.
pub struct Tx {
    loan: Option<(Connection, oneshot::Sender<Returned>)>,
    bus: Arc<Bus>,
    hooks: Vec<Hook>,
    /// For the other servers, one in each line.
    notices: String,
    outdated: Vec<Cache>,
    outdates_memos: bool,
}

type Hook = Box<dyn FnOnce() + Send + Sync>;

struct Borrower {
    /// What it wants to have read as its transaction begins.
    query: Option<Sql>,
    loan: oneshot::Sender<Result<(Tx, Vec<AnyRow>)>>,
}

struct Returned {
    connection: Connection,
    commit: Option<Commit>,
}

struct Commit {
    hooks: Vec<Hook>,
    notices: String,
    outdated: Vec<Cache>,
    outdates_memos: bool,
    done: oneshot::Sender<Result<()>>,
}

impl Writer {
    pub fn start(dialect: Dialect, line: Line) -> Self {
        let (queue, borrowers) = mpsc::unbounded_channel();
        let generation = Arc::<AtomicU64>::default();
        let bus = Arc::new(Bus::new(&dialect));
        let lender = Lender {
            dialect,
            line,
            bus: bus.clone(),
            borrowers,
            idle: None,
            mendings: 0,
            in_doubt: Vec::new(),
        };
        tokio::spawn(lender.run(generation.clone()));
        Self { queue, generation, bus }
    }

    /// Grows before anyone hears of a commit that may have outdated a memo.
    pub fn generation(&self) -> u64 {
        self.generation.load(Ordering::Acquire)
    }

    pub fn outdate_memos(&self) {
        self.generation.fetch_add(1, Ordering::Release);
    }

    pub async fn begin(&self) -> Result<Tx> {
        Ok(self.begin_with(None).await?.0)
    }

    pub async fn begin_with(&self, query: Option<Sql>) -> Result<(Tx, Vec<AnyRow>)> {
        let (loan, lent) = oneshot::channel();
        self.queue.send(Borrower { query, loan }).map_err(gone)?;
        lent.await.map_err(|_| Error::database_away())?
    }
}

impl Tx {
    /// Runs `hook` once the transaction is durable. Hooks run in the order of their transactions,
    /// and also when the request that committed has been cancelled meanwhile.
    pub fn after_commit(&mut self, hook: impl FnOnce() + Send + Sync + 'static) {
        self.hooks.push(Box::new(hook));
    }

    /// Has every server act on `notice` once the transaction is durable: this one as in a hook.
    pub fn notify(&mut self, notice: Notice) {
        self.notify_others(&notice);
        let bus = self.bus.clone();
        self.after_commit(move || bus.hear(notice));
    }

    /// For where this server does something better in a hook.
    pub fn notify_others(&mut self, notice: &Notice) {
        if self.bus.is_shared() {
            self.notices += &serde_json::to_string(notice).expect("notices are plain data");
            self.notices.push('\n');
        }
    }

    /// Has the other servers reload `cache` before they use it again. This one sees to its own.
    pub fn outdate(&mut self, cache: Cache) {
        if self.bus.is_shared() {
            self.outdated.push(cache);
            self.notify_others(&Notice::CacheOutdated);
        }
    }

    /// For the frequent writes that change nothing which a [`super::Memo`] holds.
    pub fn spare_memos(&mut self) {
        self.outdates_memos = false;
    }

    pub async fn commit(mut self) -> Result<()> {
        let (done, durable) = oneshot::channel();
        let (hooks, notices) = (std::mem::take(&mut self.hooks), std::mem::take(&mut self.notices));
        let outdated = std::mem::take(&mut self.outdated);
        self.give_back(Some(Commit {
            hooks,
            notices,
            outdated,
            outdates_memos: self.outdates_memos,
            done,
        }));
        // The writer abandons a transaction when the line is cut.
        durable.await.map_err(|_| Error::database_away())?
    }

    fn give_back(&mut self, commit: Option<Commit>) {
        if let Some((connection, lender)) = self.loan.take() {
            let _ = lender.send(Returned { connection, commit });
        }
    }
}

impl Drop for Tx {
    fn drop(&mut self) {
        self.give_back(None);
    }
}

impl Deref for Tx {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        &self.loan.as_ref().expect("held until the end").0
    }
}

impl DerefMut for Tx {
    fn deref_mut(&mut self) -> &mut Connection {
        &mut self.loan.as_mut().expect("held until the end").0
    }
}

struct Lender {
    dialect: Dialect,
    line: Line,
    bus: Arc<Bus>,
    borrowers: mpsc::UnboundedReceiver<Borrower>,
    /// The connection between batches. One that failed is dropped, which rolls its batch back.
    idle: Option<Connection>,
    /// The line's count when that connection was made.
    mendings: u64,
    /// The caches that a batch may have outdated, whose commit got no answer.
    in_doubt: Vec<Cache>,
}

impl Lender {
    async fn run(mut self, generation: Arc<AtomicU64>) {
        let line = self.line.clone();
        while let Some(first) = self.borrowers.recv().await {
            let connection = match line.unless_cut(self.begin_caught_up()).await.flatten() {
                Ok(connection) => connection,
                Err(error) => {
                    let _ = first.loan.send(Err(error));
                    continue;
                }
            };
            let mut commits = Vec::new();
            let outcome =
                line.unless_cut(self.batch(connection, first, &mut commits)).await.flatten();
            if outcome.is_err() && !commits.is_empty() {
                // It may have committed all the same, and then its hooks are missed.
                self.in_doubt.extend(commits.iter().flat_map(|commit| commit.outdated.clone()));
                self.bus.look_again();
            }
            if commits.iter().any(|commit| commit.outdates_memos) {
                generation.fetch_add(1, Ordering::Release);
            }
            for Commit { hooks, done, .. } in commits {
                if outcome.is_ok() {
                    hooks.into_iter().for_each(|hook| hook());
                }
                let _ = done.send(outcome.clone());
            }
        }
    }

    async fn begin_caught_up(&mut self) -> Result<Connection> {
        let mut connection = self.begin().await?;
        self.bus.catch_up(&mut connection).await?;
        // Catching up passes over this server's own changes. With the lock, their fate is settled.
        while let Some(cache) = self.in_doubt.last() {
            self.bus.reload(&mut connection, cache.clone()).await?;
            self.in_doubt.pop();
        }
        Ok(connection)
    }

    async fn begin(&mut self) -> Result<Connection> {
        let begin = self.dialect.begin_exclusive();
        // The database may have restarted since the last batch.
        if let Some(mut connection) = self.idle.take()
            && self.mendings == self.line.mendings()
            && execute(&mut connection, begin).await.is_ok()
        {
            return Ok(connection);
        }
        self.mendings = self.line.mendings();
        let mut connection = self.line.acquire().await?.detach();
        execute(&mut connection, begin).await?;
        Ok(connection)
    }

    async fn batch(
        &mut self,
        connection: Connection,
        first: Borrower,
        commits: &mut Vec<Commit>,
    ) -> Result<()> {
        let locked = Instant::now();
        // The first needs no savepoint: if it fails, there is nothing else to keep.
        let Returned { mut connection, commit } = self.lend(connection, first, false).await?;
        commits.extend(commit);
        // Those that fail count too, or a flood of them would keep the others from ever committing.
        let mut room = if commits.is_empty() { 0 } else { MAX_BATCH - 1 };
        while room > 0
            && let Ok(next) = self.borrowers.try_recv()
        {
            room -= 1;
            let returned = self.lend(connection, next, true).await?;
            connection = returned.connection;
            match returned.commit {
                Some(commit) => commits.push(commit),
                None => execute(&mut connection, "ROLLBACK TO lent; RELEASE lent").await?,
            }
        }
        let memos = commits.iter().any(|commit| commit.outdates_memos).then_some(&Cache::Memos);
        let outdated = commits.iter().flat_map(|commit| &commit.outdated).chain(memos).collect();
        self.bus.outdate(&mut connection, outdated).await?;
        let notices = String::from_iter(commits.iter().map(|commit| &*commit.notices));
        self.bus.send(&mut connection, &notices).await?;
        let started = Instant::now();
        let end = if commits.is_empty() { "ROLLBACK" } else { self.dialect.commit() };
        execute(&mut connection, end).await?;
        metrics::histogram!(COMMIT_SECONDS).record(started.elapsed());
        metrics::histogram!(LOCK_SECONDS).record(locked.elapsed());
        self.idle = Some(connection);
        Ok(())
    }

    async fn lend(
        &mut self,
        mut connection: Connection,
        Borrower { query, loan }: Borrower,
        has_neighbours: bool,
    ) -> Result<Returned> {
        let rows = match open(&self.dialect, &mut connection, query, has_neighbours).await {
            Ok(rows) => rows,
            Err(error) => {
                let error = Error::from(error);
                drop(loan.send(Err(error.clone())));
                return Err(error);
            }
        };
        let (lender, returned) = oneshot::channel();
        let tx = Tx {
            loan: Some((connection, lender)),
            bus: self.bus.clone(),
            hooks: Vec::new(),
            notices: String::new(),
            outdated: Vec::new(),
            outdates_memos: true,
        };
        // If the borrower has left, the transaction is dropped here and comes straight back.
        drop(loan.send(Ok((tx, rows))));
        returned.await.map_err(gone)
    }
}

/// Each trip to the database keeps the whole queue waiting, so SQLite gets both statements in one.
async fn open(
    dialect: &Dialect,
    connection: &mut Connection,
    mut query: Option<Sql>,
    needs_savepoint: bool,
) -> sqlx::Result<Vec<AnyRow>> {
    // Savepoints nest, and the commit releases them all, which saves a statement for each.
    const SAVEPOINT: &str = "SAVEPOINT lent;";
    if needs_savepoint {
        match query.take_if(|_| matches!(dialect, Dialect::Sqlite(_))) {
            Some(query) => return query.prepend(SAVEPOINT).raw_rows(connection).await,
            None => execute(connection, SAVEPOINT).await?,
        }
    }
    let Some(query) = query else { return Ok(Vec::new()) };
    query.raw_rows(connection).await
}

async fn execute(connection: &mut Connection, statements: &'static str) -> sqlx::Result<()> {
    Patience::with(connection).wait(sqlx::raw_sql(statements).execute(connection)).await.map(drop)
}

fn gone<E>(_: E) -> Error {
    Error::internal("the database's writer has stopped")
}
