//! Stores entries. All that gather while the writer is busy go in one transaction.

use std::{collections::HashMap, time::Duration};

use ongoing_types::{AuditEntry, OrgId};
use parking_lot::Mutex;
use tokio::{sync::oneshot, task::JoinHandle};
use tokio_util::task::TaskTracker;

use crate::{
    Control, Result,
    store::{Connection, Json, ROWS_PER_STATEMENT},
};

#[derive(Default)]
pub struct Queue {
    waiting: Mutex<Waiting>,
    tasks: TaskTracker,
}

#[derive(Default)]
struct Waiting {
    entries: HashMap<OrgId, Vec<AuditEntry>>,
    /// Each is dropped when the transaction is over.
    followers: Vec<oneshot::Sender<()>>,
}

pub async fn insert(db: &mut Connection, org: &OrgId, entries: &[AuditEntry]) -> Result<()> {
    let last = sql!("SELECT COALESCE(MAX(seq), 0) FROM audit_entries WHERE org_id = $1", org);
    let (mut seq,): (i64,) = last.one(db).await?;
    for entries in entries.chunks(ROWS_PER_STATEMENT) {
        let statement = sql!("INSERT INTO audit_entries").values(entries, |sql, start, entry| {
            seq += 1;
            sql.push_with(start, org)
                .push_with(", ", &seq)
                .push_with(", ", &entry.created_at)
                .push_with(", ", &entry.user_id)
                .push_with(", ", &entry.area)
                .push_with(", ", &entry.action)
                .push_with(", ", &entry.outcome.as_str())
                .push_with(", ", &entry.thread_id)
                .push_with(", ", &entry.target_id)
                .push_with(", ", &entry.target_name)
                .push_with(", ", &Json(entry))
        });
        statement.run(db).await?;
    }
    Ok(())
}

/// In a task of its own, which goes on if the request is dropped. A failure is in the server's log.
pub fn insert_apart(
    control: &Control,
    org: OrgId,
    entry: AuditEntry,
    delay: Duration,
) -> JoinHandle<()> {
    let (tasks, control) = (&control.audit.tasks, control.clone());
    tasks.spawn(async move {
        if !delay.is_zero() {
            control.stopping.run_until_cancelled(tokio::time::sleep(delay)).await;
        }
        match control.audit.join(org, entry) {
            Some(stored) => drop(stored.await),
            None => drop(store_waiting(&control).await),
        }
    })
}

/// Waits for the entries that are not stored yet, when the server is stopping.
pub async fn flush(control: &Control) {
    control.audit.tasks.close();
    control.audit.tasks.wait().await;
}

impl Queue {
    /// `None` for the first in the queue, who has to store it.
    fn join(&self, org: OrgId, entry: AuditEntry) -> Option<oneshot::Receiver<()>> {
        let mut waiting = self.waiting.lock();
        let is_first = waiting.entries.is_empty();
        waiting.entries.entry(org).or_default().push(entry);
        (!is_first).then(|| {
            let (follower, stored) = oneshot::channel();
            waiting.followers.push(follower);
            stored
        })
    }
}

async fn store_waiting(control: &Control) -> Result<()> {
    let tx = control.store.write().await;
    let waiting = std::mem::take(&mut *control.audit.waiting.lock());
    let mut tx = tx?;
    tx.spare_memos();
    for (org, entries) in &waiting.entries {
        insert(&mut tx, org, entries).await?;
    }
    tx.commit().await
}
