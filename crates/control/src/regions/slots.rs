//! A region's capacity, which all servers share. Each sandbox that runs, or waits to, has a ticket,
//! and the lowest tickets, as many as the capacity, may run. So the queue is fair, and a place that
//! is given up needs no handing on.

use std::time::Duration;

use ongoing_types::ThreadId;

use super::Region;
use crate::{
    Control, Result,
    servers::{Notice, Term},
    store::Connection,
    tokens,
};

const RETRY_AFTER: Duration = Duration::from_secs(1);

/// A place in a region, or in its queue. Dropping it gives it up.
pub struct Slot {
    pub ticket: i64,
    control: Control,
    region: String,
    capacity: u32,
    sandbox: ThreadId,
    term: Term,
    token: String,
}

impl Slot {
    /// Joins the queue, and says whether the sandbox may run at once.
    pub async fn queue(
        control: &Control,
        region: &Region,
        sandbox: &ThreadId,
    ) -> Result<(Self, bool)> {
        let last = "SELECT COALESCE(MAX(ticket), 0) + 1 FROM server_slots WHERE region_id = $1";
        Self::take(control, region, sandbox, last).await
    }

    /// For a sandbox that is there already, whether or not the region has room for it.
    pub async fn occupy(control: &Control, region: &Region, sandbox: &ThreadId) -> Result<Self> {
        let first = "SELECT COALESCE(MIN(ticket), 0) - 1 FROM server_slots WHERE region_id = $1";
        Ok(Self::take(control, region, sandbox, first).await?.0)
    }

    pub async fn may_run(&self, db: &mut Connection) -> Result<bool> {
        let last = last_admitted(db, &self.region, self.capacity).await?;
        Ok(last.is_none_or(|last| self.ticket <= last))
    }

    /// For a slot that goes on being used, although its sandbox may have been told to leave.
    pub async fn keep(&self) -> Result<()> {
        let mut tx = self.control.store.write().await?;
        set_leaving(&mut tx, &self.sandbox, false).await?;
        tx.spare_memos();
        tx.commit().await
    }

    /// A sandbox that is taken over from another server keeps its ticket.
    async fn take(
        control: &Control,
        region: &Region,
        sandbox: &ThreadId,
        next_ticket: &'static str,
    ) -> Result<(Self, bool)> {
        // Made first, so that the row goes also if this is called off while it commits.
        let mut slot = Self {
            ticket: 0,
            control: control.clone(),
            region: region.id.clone(),
            capacity: region.profile.capacity,
            sandbox: sandbox.clone(),
            term: control.term(),
            token: tokens::random_text::<10>(),
        };
        let mut tx = control.store.write().await?;
        let (ticket,): (i64,) = sql!(next_ticket, region.id).one(&mut tx).await?;
        let statement = sql!(
            "INSERT INTO server_slots VALUES ($1, $2, $3, $4, $5, $6, 0)
             ON CONFLICT (sandbox_id) DO UPDATE
             SET server_id = $4, term = $5, token = $6, is_leaving = 0, ticket = CASE
                 WHEN server_slots.server_id = $4 AND server_slots.term = $5 THEN $3 ELSE server_slots.ticket
             END RETURNING ticket",
            sandbox,
            region.id,
            ticket,
            control.server_id(),
            slot.term.number,
            slot.token,
        );
        (slot.ticket,) = statement.one(&mut tx).await?;
        let may_run = slot.may_run(&mut tx).await?;
        tx.spare_memos();
        tx.commit().await?;
        Ok((slot, may_run))
    }
}

/// How many sandboxes run in the region, and how many wait.
pub async fn count(db: &mut Connection, region: &Region) -> Result<(u32, u32)> {
    let query = sql!("SELECT COUNT(*) FROM server_slots WHERE region_id = $1", region.id);
    let (all,): (i64,) = query.one(db).await?;
    let used = region.profile.capacity.min(all as u32);
    Ok((used, all as u32 - used))
}

/// How many slots are about to be free. An engine may take a while to remove a sandbox.
pub async fn count_leaving(db: &mut Connection, region: &Region) -> Result<i64> {
    let query = sql!(
        "SELECT COUNT(*) FROM server_slots WHERE region_id = $1
         AND (is_leaving = 1 OR EXISTS (SELECT 1 FROM deleted_threads WHERE id = sandbox_id))",
        region.id,
    );
    query.one(db).await.map(|(count,)| count)
}

pub async fn set_leaving(db: &mut Connection, sandbox: &ThreadId, is_leaving: bool) -> Result<()> {
    let statement =
        sql!("UPDATE server_slots SET is_leaving = $2 WHERE sandbox_id = $1", sandbox, is_leaving);
    statement.run(db).await.map(drop)
}

/// Frees the slots of servers that are gone. A thread that is awake keeps its own, for the server
/// that takes it over.
pub async fn sweep(control: &Control, db: &mut Connection, region: &Region) -> Result<()> {
    let statement = sql!(
        "DELETE FROM server_slots WHERE region_id = $1 AND NOT (server_id = $2 AND term = $3)
         AND NOT EXISTS (SELECT 1 FROM servers WHERE id = server_id AND servers.term = server_slots.term)
         AND NOT EXISTS (SELECT 1 FROM threads WHERE id = sandbox_id AND state IN ('starting', 'live'))",
        region.id,
        control.server_id(),
        control.term().number,
    );
    statement.run(db).await.map(drop)
}

/// The highest ticket that may run, unless there is room to spare.
async fn last_admitted(db: &mut Connection, region: &str, capacity: u32) -> Result<Option<i64>> {
    let query = sql!(
        "SELECT ticket FROM server_slots WHERE region_id = $1 ORDER BY ticket LIMIT 1 OFFSET $2",
        region,
        capacity - 1,
    );
    Ok(query.optional(db).await?.map(|(ticket,)| ticket))
}

impl Drop for Slot {
    fn drop(&mut self) {
        let (control, region, capacity) =
            (self.control.clone(), self.region.clone(), self.capacity);
        let (sandbox, token, term) = (self.sandbox.clone(), self.token.clone(), self.term.clone());
        self.control.spawn(async move {
            let release = async || {
                let mut tx = control.store.write().await?;
                sql!(
                    "DELETE FROM server_slots WHERE sandbox_id = $1 AND token = $2",
                    sandbox,
                    token
                )
                .run(&mut tx)
                .await?;
                if let Some(ticket) = last_admitted(&mut tx, &region, capacity).await? {
                    tx.notify(Notice::Admitted { region: region.clone(), ticket });
                }
                tx.spare_memos();
                tx.commit().await
            };
            // Once the term is over, the sandbox may run on for another server.
            while term.run(release()).await.is_some_and(|outcome| outcome.is_err()) {
                tokio::time::sleep(RETRY_AFTER).await;
            }
        });
    }
}
