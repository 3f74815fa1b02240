//! The connections to the database, as one thing that can be cut and mended. A connection whose
//! other end has silently gone never fails by itself, so after an outage none of them is used again.

use std::{io, sync::Arc, time::Duration};

use parking_lot::RwLock;
use sqlx::{Any, AnyPool, pool::PoolConnection};
use tokio_util::sync::CancellationToken;

use super::Connection;
use crate::{Error, Result};

/// Far longer than any statement takes. It frees a task that no cut has reached.
const STATEMENT_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub struct Line(Arc<RwLock<State>>);

struct State {
    pool: AnyPool,
    cut: CancellationToken,
    mendings: u64,
}

impl Line {
    pub fn new(pool: AnyPool) -> Self {
        Self(Arc::new(RwLock::new(State { pool, cut: CancellationToken::new(), mendings: 0 })))
    }

    pub async fn acquire(&self) -> Result<PoolConnection<Any>> {
        let pool = self.0.read().pool.clone();
        Ok(self.unless_cut(pool.acquire()).await??)
    }

    /// One that is no part of the line, and so can find out whether to cut or mend it.
    pub async fn connect_apart(&self) -> sqlx::Result<Connection> {
        let options = self.0.read().pool.connect_options();
        sqlx::ConnectOptions::connect(&*options).await
    }

    /// Drops `work` when the line is cut, and does not begin it while it is.
    pub async fn unless_cut<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        let cut = self.0.read().cut.clone();
        tokio::select! {
            biased;
            () = cut.cancelled() => Err(Error::database_away()),
            outcome = work => Ok(outcome),
        }
    }

    pub fn cut(&self) {
        self.0.read().cut.cancel();
    }

    /// Every connection from now on is a new one.
    pub fn mend(&self) {
        let State { pool, cut, mendings } = &mut *self.0.write();
        *pool = pool.options().clone().connect_lazy_with((*pool.connect_options()).clone());
        *mendings += 1;
        if cut.is_cancelled() {
            *cut = CancellationToken::new();
        }
    }

    /// For one who keeps a connection, to see whether it is from before.
    pub fn mendings(&self) -> u64 {
        self.0.read().mendings
    }
}

/// How long to wait for the answer to a statement on this connection.
pub struct Patience(Option<Duration>);

impl Patience {
    pub fn with(db: &Connection) -> Self {
        Self((db.backend_name() == "PostgreSQL").then_some(STATEMENT_TIMEOUT))
    }

    pub async fn wait<T>(self, answer: impl Future<Output = sqlx::Result<T>>) -> sqlx::Result<T> {
        let Some(limit) = self.0 else { return answer.await };
        tokio::time::timeout(limit, answer).await.map_err(io::Error::from)?
    }
}
