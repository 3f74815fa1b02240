//! Leases: the right of one server to do one thing, until it gives that up or its term ends. On
//! SQLite there is no other server, so every lease is had for the asking, and none is stored.

use std::time::Duration;

use super::{Member, Term};
use crate::{Control, Result, store::Connection, tokens};

const RETRY_AFTER: Duration = Duration::from_secs(1);

/// Dropping it gives it up.
pub struct Lease {
    control: Control,
    name: String,
    term: Term,
    /// `None` on SQLite.
    token: Option<String>,
}

impl Control {
    /// Takes the lease, or else names the other server that has it. This server's own tasks are not
    /// kept apart: the later one fences the earlier one out.
    pub async fn lease(&self, name: &str) -> Result<Result<Lease, Member>> {
        let mut lease =
            Lease { control: self.clone(), name: name.to_owned(), term: self.term(), token: None };
        if !self.may_have_peers() {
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
        sql!(
            "INSERT INTO server_leases VALUES ($1, $2, $3, $4)
             ON CONFLICT (name) DO UPDATE SET server_id = $2, term = $3, token = $4",
            name,
            self.server_id(),
            lease.term.number,
            *token,
        )
        .run(&mut tx)
        .await?;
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
        let query = sql!(
            "SELECT s.id, s.term, s.address
             FROM server_leases l JOIN servers s ON s.id = l.server_id AND s.term = l.term
             WHERE l.name = $1 AND s.id <> $2",
            name,
            self.server_id(),
        );
        query.optional(db).await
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
}

impl Drop for Lease {
    fn drop(&mut self) {
        let Some(token) = self.token.take() else { return };
        let (control, name, term) = (self.control.clone(), self.name.clone(), self.term.clone());
        self.control.spawn(async move {
            let release = async || {
                let mut tx = control.store.write().await?;
                sql!("DELETE FROM server_leases WHERE name = $1 AND token = $2", name, token)
                    .run(&mut tx)
                    .await?;
                tx.spare_memos();
                tx.commit().await
            };
            while term.run(release()).await.is_some_and(|outcome| outcome.is_err()) {
                tokio::time::sleep(RETRY_AFTER).await;
            }
        });
    }
}
