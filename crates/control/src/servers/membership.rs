//! Which servers are alive, as far as this one knows. `heart` keeps that current.

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::{Notify, watch};

use super::{Notice, Term};
use crate::{Control, Result, store::Connection, tokens};

/// A server keeps a new sandbox unless it has this many more than another, and a quarter besides.
const SLACK: i64 = 4;

pub struct Membership {
    pub(super) id: String,
    /// The latest, which may be over.
    pub(super) term: Mutex<Term>,
    pub(super) members: watch::Sender<Vec<Member>>,
    /// How many sandboxes each has, of those that were heard from just now and are not stopping.
    pub(super) loads: Mutex<Vec<(Member, i64)>>,
    /// Brings the next heartbeat forward.
    pub(super) hurry: Notify,
}

/// A server in one of its terms.
#[derive(Clone, PartialEq, Serialize, Deserialize, sqlx::FromRow)]
pub struct Member {
    pub id: String,
    pub term: i64,
    pub address: String,
}

impl Control {
    /// New each time that a server starts.
    pub fn server_id(&self) -> &str {
        &self.membership.id
    }

    /// A dead server counts as alive for some ten seconds.
    pub async fn is_alive(&self, db: &mut Connection, server_id: &str) -> Result<bool> {
        let query = sql!("SELECT term FROM servers WHERE id = $1", server_id);
        Ok(server_id == self.server_id() || query.exists(db).await?)
    }

    /// Whether it has closed its port to finish its requests, or has left already.
    pub(super) async fn is_stopping(&self, server: &Member) -> Result<bool> {
        let query = sql!("SELECT term FROM servers WHERE id = $1 AND is_stopping = 0", server.id);
        Ok(!query.exists(&mut *self.store.read().await?).await?)
    }

    /// The live servers, as of the last heartbeat. It changes when one comes, goes or joins again,
    /// and when one may have.
    pub(crate) fn members(&self) -> watch::Receiver<Vec<Member>> {
        self.membership.members.subscribe()
    }

    /// The latest term, which is over while the database is out of reach.
    pub(crate) fn term(&self) -> Term {
        self.membership.term.lock().clone()
    }

    pub(crate) fn as_member(&self) -> Member {
        let address = self.options.peer_address.clone();
        Member { id: self.server_id().to_owned(), term: self.term().number as i64, address }
    }

    /// Drops `work` when either server's term ends. One that has frozen closes no connection.
    pub(crate) async fn while_member<T>(
        &self,
        other: &Member,
        work: impl Future<Output = T>,
    ) -> Option<T> {
        let (mut members, term) = (self.members(), self.term());
        let departure = async {
            loop {
                // It may have joined since the last heartbeat.
                let is_known = members.borrow_and_update().contains(other);
                if !is_known && self.member(&other.id).await.ok().flatten().as_ref() != Some(other)
                {
                    break;
                }
                _ = members.changed().await;
            }
        };
        let mut work = Box::pin(term.run(work));
        tokio::select! {
            biased;
            outcome = &mut work => outcome,
            () = departure => None,
        }
    }

    /// Counts it for this server, or else for the far less busy one that this returns.
    pub(crate) fn count_new_sandbox(&self) -> Option<Member> {
        let mut loads = self.membership.loads.lock();
        let own = loads.iter().position(|(member, _)| member.id == self.server_id())?;
        let idlest = (0..loads.len()).min_by_key(|&index| loads[index].1)?;
        let least = loads[idlest].1;
        let chosen = if loads[own].1 < least + SLACK + least / 4 { own } else { idlest };
        loads[chosen].1 += 1;
        (chosen != own).then(|| loads[chosen].0.clone())
    }

    /// Gives up every lease at once. For a server that has stopped its work.
    pub async fn leave(&self) -> Result<()> {
        if !self.store.is_shared() {
            return Ok(());
        }
        self.term().end();
        let mut tx = self.store.write().await?;
        sql!("DELETE FROM servers WHERE id = $1", self.server_id()).run(&mut tx).await?;
        tx.notify_others(&Notice::ServerLeft);
        tx.commit().await
    }

    pub(crate) async fn member(&self, id: &str) -> Result<Option<Member>> {
        let query = sql!("SELECT id, term, address FROM servers WHERE id = $1", id);
        query.optional(&mut *self.store.read().await?).await
    }
}

impl Default for Membership {
    fn default() -> Self {
        Self {
            id: format!("srv_{}", tokens::random_text::<10>()),
            term: Term::endless().into(),
            members: watch::Sender::default(),
            loads: Mutex::default(),
            hurry: Notify::new(),
        }
    }
}
