//! Leases: the right of one server to do one thing, until it gives that up or its term ends. On
//! SQLite there is no other server, so every lease is had for the asking, and none is stored.

use std::{
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use super::{Member, Term};
use crate::{Control, Result, store::Connection, tokens};

const RETRY_AFTER: Duration = Duration::from_secs(1);
/// The token of a lease that its server has not taken yet.
const RESERVED: &str = "";

/// Dropping it gives it up.
pub struct Lease {
    control: Control,
    name: String,
    term: Term,
    /// `None` on SQLite.
    token: Option<String>,
    is_released: AtomicBool,
}

impl Control {
    /// Takes the lease, or else names the other server that has it. This server's own tasks are not
    /// kept apart: the later one fences the earlier one out.
    pub async fn lease(&self, name: &str) -> Result<Result<Lease, Member>> {
        let mut lease = Lease {
            control: self.clone(),
            name: name.to_owned(),
            term: self.term(),
            token: None,
            is_released: false.into(),
        };
        if !self.store.is_shared() {
            return Ok(Ok(lease));
        }
        if lease.term.is_over() {
            return Err(crate::Error::database_away());
        }
        let mut tx = self.store.write().await?;
        if let Some(other) = self.other_holder(&mut tx, name).await? {
            return Ok(Err(other));
        }
        let token = lease.token.insert(tokens::random_text::<10>());
        let us = Member { term: lease.term.number as i64, ..self.as_member() };
        us.assign(&mut tx, name, token).await?;
        tx.spare_memos();
        tx.commit().await?;
        Ok(Ok(lease))
    }

    /// The live server that has the lease, unless it is this one.
    pub(crate) async fn other_holder(
        &self,
        db: &mut Connection,
        name: &str,
    ) -> Result<Option<Member>> {
        Ok(self.holder(db, name).await?.filter(|holder| holder.id != self.server_id()))
    }

    pub(crate) async fn holder(&self, db: &mut Connection, name: &str) -> Result<Option<Member>> {
        let query = sql!(
            "SELECT s.id, s.term, s.address
             FROM server_leases l JOIN servers s ON s.id = l.server_id AND s.term = l.term
             WHERE l.name = $1",
            name,
        );
        query.optional(db).await
    }

    /// Those that are reserved for this server, and those whose term is over, which it clears away.
    pub(crate) async fn unattended_leases(&self) -> Result<Vec<String>> {
        let mut tx = self.store.write().await?;
        let query = sql!(
            "WITH lapsed AS (
                 DELETE FROM server_leases l
                 WHERE NOT EXISTS (SELECT 1 FROM servers s WHERE s.id = l.server_id AND s.term = l.term)
                 RETURNING name
             )
             SELECT name FROM lapsed
             UNION SELECT name FROM server_leases WHERE server_id = $1 AND token = $2",
            self.server_id(),
            RESERVED,
        );
        let names: Vec<(String,)> = query.all(&mut tx).await?;
        tx.spare_memos();
        tx.commit().await?;
        Ok(names.into_iter().map(|(name,)| name).collect())
    }

    /// Runs an endless job on one live server at a time. It is dropped where it stands if this server
    /// loses touch with the database, and begun anew by whichever gets the lease next.
    pub fn spawn_alone<F>(&self, name: &'static str, job: impl Fn(Self) -> F + Send + 'static)
    where
        F: Future<Output = ()> + Send,
    {
        let (control, mut members) = (self.clone(), self.members());
        self.spawn(async move {
            loop {
                members.mark_unchanged();
                match control.lease(name).await {
                    Ok(Ok(lease)) => {
                        let work = job(control.clone());
                        if lease.run(work).await.is_some() {
                            return;
                        }
                    }
                    Ok(Err(_)) => drop(members.changed().await),
                    Err(_) => tokio::time::sleep(RETRY_AFTER).await,
                }
            }
        });
    }
}

impl Lease {
    /// Drops `work` before another server may take the lease.
    pub async fn run<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        self.term.run(work).await
    }

    /// The fence. Asked in a transaction, the answer holds until that commits.
    pub async fn is_held(&self, db: &mut Connection) -> Result<bool> {
        let Some(token) = &self.token else { return Ok(true) };
        sql!("SELECT term FROM server_leases WHERE name = $1 AND token = $2", self.name, token)
            .exists(db)
            .await
    }

    /// For a holder that has to know when it is done.
    pub async fn release(&self) -> Result<()> {
        if let Some(token) = &self.token {
            release(&self.control, &self.name, token).await?;
        }
        self.is_released.store(true, Ordering::Relaxed);
        Ok(())
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let Some(token) = self.token.take().filter(|_| !*self.is_released.get_mut()) else {
            return;
        };
        let (control, name, term) = (self.control.clone(), self.name.clone(), self.term.clone());
        self.control.spawn(async move {
            while let Some(Err(_)) = term.run(release(&control, &name, &token)).await {
                tokio::time::sleep(RETRY_AFTER).await;
            }
        });
    }
}

impl Member {
    /// Keeps a free lease for this server to take.
    pub(crate) async fn reserve(&self, db: &mut Connection, name: &str) -> Result<()> {
        self.assign(db, name, RESERVED).await
    }

    async fn assign(&self, db: &mut Connection, name: &str, token: &str) -> Result<()> {
        let statement = sql!(
            "INSERT INTO server_leases VALUES ($1, $2, $3, $4)
             ON CONFLICT (name) DO UPDATE SET server_id = $2, term = $3, token = $4",
            name,
            self.id,
            self.term,
            token,
        );
        statement.run(db).await.map(drop)
    }
}

async fn release(control: &Control, name: &str, token: &str) -> Result<()> {
    let mut tx = control.store.write().await?;
    sql!("DELETE FROM server_leases WHERE name = $1 AND token = $2", name, token)
        .run(&mut tx)
        .await?;
    tx.spare_memos();
    tx.commit().await
}
