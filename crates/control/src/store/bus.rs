//! Carries notices between servers, by PostgreSQL's LISTEN and NOTIFY. They are sent in the batch
//! that they speak of, so they arrive if it commits, and in the order of the commits.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use anyhow::Context;
use async_trait::async_trait;
use sqlx::{Executor, postgres::PgListener};
use tokio::time::timeout;

use super::{
    Connection,
    dialect::Dialect,
    editions::{self, Editions},
};
use crate::{
    Result,
    servers::{Cache, Notice},
    tokens,
};

const CHANNEL: &str = "ongoing";
/// With its head, a piece stays under the 8,000 bytes that PostgreSQL allows.
const PIECE_BYTES: usize = 7_900;
/// A connection that was cut without a word looks like a quiet one, until it is asked something.
const ASK_AFTER: Duration = Duration::from_secs(2);
const ANSWER_WITHIN: Duration = Duration::from_secs(5);
const RECONNECT_AFTER: Duration = Duration::from_millis(500);

/// The writer and the listener call it, and wait for it.
#[async_trait]
pub trait Audience: Send + Sync {
    fn hear(&self, notice: Notice);

    /// Notices may have been missed. Those from now on will not be.
    fn look_again(&self);

    async fn reload(&self, db: &mut Connection, cache: Cache) -> Result<()>;
}

pub struct Bus {
    /// `None` on SQLite, which has one server.
    url: Option<String>,
    /// Lets a process pass over what it has sent itself.
    sender: String,
    /// A command that changes the database has none.
    pub audience: OnceLock<Arc<dyn Audience>>,
    pub editions: Editions,
}

impl Bus {
    pub fn new(dialect: &Dialect) -> Self {
        let url = match dialect {
            Dialect::Sqlite(_) => None,
            Dialect::Postgres(url) => Some(url.clone()),
        };
        Self {
            url,
            sender: tokens::random_text::<5>(),
            audience: OnceLock::new(),
            editions: Editions::default(),
        }
    }

    pub fn is_shared(&self) -> bool {
        self.url.is_some()
    }

    pub fn hear(&self, notice: Notice) {
        if let Some(audience) = self.audience.get() {
            audience.hear(notice);
        }
    }

    pub async fn catch_up(&self, db: &mut Connection) -> Result<()> {
        match self.shared_audience() {
            Some(audience) => self.editions.catch_up(db, &self.sender, audience).await,
            None => Ok(()),
        }
    }

    pub async fn reload(&self, db: &mut Connection, cache: Cache) -> Result<()> {
        match self.shared_audience() {
            Some(audience) => audience.reload(db, cache).await,
            None => Ok(()),
        }
    }

    pub async fn outdate(&self, db: &mut Connection, caches: Vec<&Cache>) -> Result<()> {
        for (index, cache) in caches.iter().enumerate() {
            if self.is_shared() && !caches[..index].contains(cache) {
                editions::raise(db, cache, &self.sender).await?;
            }
        }
        Ok(())
    }

    pub fn look_again(&self) {
        if let Some(audience) = self.shared_audience() {
            audience.look_again();
        }
    }

    /// `lines` holds a notice in each.
    pub async fn send(&self, db: &mut Connection, lines: &str) -> Result<()> {
        for payload in payloads(&self.sender, lines) {
            sql!("SELECT 1 FROM pg_notify($1, $2)", CHANNEL, payload).run(db).await?;
        }
        Ok(())
    }

    pub async fn listen(&self) {
        let (Some(url), Some(audience)) = (&self.url, self.audience.get()) else { return };
        let mut has_warned = false;
        loop {
            if let Ok(Ok(listener)) = timeout(ANSWER_WITHIN, connect(url)).await {
                audience.look_again();
                let Err(error) = self.receive(listener).await;
                tracing::debug!("stopped listening: {error:#}");
                has_warned = false;
            } else if !std::mem::replace(&mut has_warned, true) {
                tracing::warn!("Cannot listen to the database for other servers. Trying again.");
            }
            tokio::time::sleep(RECONNECT_AFTER).await;
        }
    }

    /// `None` on SQLite too, where the audience hears of every change as it is made.
    fn shared_audience(&self) -> Option<&dyn Audience> {
        self.audience.get().filter(|_| self.is_shared()).map(Arc::as_ref)
    }

    async fn receive(&self, mut listener: PgListener) -> anyhow::Result<std::convert::Infallible> {
        let mut lines = Lines::default();
        loop {
            let Ok(received) = timeout(ASK_AFTER, listener.try_recv()).await else {
                timeout(ANSWER_WITHIN, (&mut listener).execute("SELECT 1")).await??;
                continue;
            };
            let received = received?.context("the connection was closed")?;
            for line in lines.complete(&self.sender, received.payload()).lines() {
                match serde_json::from_str(line) {
                    Ok(notice) => self.hear(notice),
                    Err(error) => {
                        tracing::warn!("Does another server run another release? {error}")
                    }
                }
            }
        }
    }
}

async fn connect(url: &str) -> sqlx::Result<PgListener> {
    let mut listener = PgListener::connect(url).await?;
    listener.eager_reconnect(false);
    listener.listen(CHANNEL).await?;
    Ok(listener)
}

/// Each has a number, because PostgreSQL drops a payload that equals another of its transaction.
fn payloads(sender: &str, mut lines: &str) -> Vec<String> {
    let mut payloads = Vec::new();
    while !lines.is_empty() {
        let (piece, rest) = lines.split_at(lines.floor_char_boundary(PIECE_BYTES));
        payloads.push(format!("{sender}-{} {piece}", payloads.len()));
        lines = rest;
    }
    payloads
}

/// The start of a line whose end is in the next payload. Those of one transaction come together.
#[derive(Default)]
struct Lines(String);

impl Lines {
    fn complete(&mut self, own: &str, payload: &str) -> String {
        match payload.split_once(' ') {
            Some((head, piece)) if !head.starts_with(own) => self.0.push_str(piece),
            _ => {}
        }
        let end = self.0.rfind('\n').map_or(0, |last| last + 1);
        self.0.drain(..end).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_notices_arrive_whole_and_only_at_the_others() {
        let sent = format!("short\n{}\nlast\n", "é€".repeat(10_000));
        let payloads = payloads("one", &sent);
        assert!(payloads.iter().all(|payload| payload.len() < 8_000));
        let heard_by = |own| {
            let mut lines = Lines::default();
            Vec::from_iter(payloads.iter().map(|payload| lines.complete(own, payload)))
        };
        assert!(heard_by("other").iter().all(|lines| lines.is_empty() || lines.ends_with('\n')));
        assert_eq!(heard_by("other").concat(), sent);
        assert_eq!(heard_by("one").concat(), "");
    }
}
