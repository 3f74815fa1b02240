//! What waits for a decision to close. It is a row, since the decision may close on another server,
//! which has to know whether anything still waits.

use std::{pin::pin, time::Duration};

use ongoing_types::{DecisionId, Timestamp};

use crate::{Control, Result, servers::Notice, store::Sql, threads::Edit, tokens};

/// Dropping it ends the wait.
pub struct Waiter {
    control: Control,
    /// Gone with its row.
    id: Option<String>,
    until: Timestamp,
}

impl Waiter {
    /// Inside the transaction that found the decision open, so that no answer can come first.
    pub async fn join(
        edit: &mut Edit<'_>,
        decision: &DecisionId,
        until: Timestamp,
    ) -> Result<Self> {
        let (control, id) = (edit.control.clone(), tokens::random_text::<12>());
        // What crashes have left.
        let yesterday = edit.now - Duration::from_hours(24);
        sql!("DELETE FROM decision_waiters WHERE waits_until < $1", yesterday)
            .run(&mut edit.tx)
            .await?;
        let statement = sql!(
            "INSERT INTO decision_waiters VALUES ($1, $2, $3, $4, NULL)",
            id,
            decision,
            control.server_id(),
            until
        );
        statement.run(&mut edit.tx).await?;
        Ok(Self { control, id: Some(id), until })
    }

    /// Whether the decision's subject is granted. `None` if the time is up first.
    pub async fn wait(mut self) -> Result<Option<bool>> {
        let control = self.control.clone();
        let mut closings = control.closings.0.subscribe();
        let mut time_up = pin!(control.options.clock.sleep_until(self.until));
        let released = || {
            sql!("SELECT 1 FROM decision_waiters WHERE id = $1 AND granted IS NOT NULL", self.id)
        };
        while !released().exists(&mut *control.store.read().await?).await? {
            tokio::select! {
                _ = closings.changed() => {}
                () = &mut time_up => break,
            }
        }
        // A decision that closes before this has counted on the waiter, and tells the agent nothing.
        let mut tx = control.store.write().await?;
        let left: Option<(Option<i64>,)> = leave(&self.id).optional(&mut tx).await?;
        tx.spare_memos();
        tx.commit().await?;
        self.id = None;
        Ok(left.and_then(|(granted,)| Some(granted? != 0)))
    }
}

/// Lets the waiters go when the transaction is committed. Says whether there are any.
pub async fn release(edit: &mut Edit<'_>, decision: &DecisionId, granted: bool) -> Result<bool> {
    let statement = sql!(
        "UPDATE decision_waiters SET granted = $2
         WHERE decision_id = $1 AND granted IS NULL AND waits_until > $3
         AND (server_id = $4 OR server_id IN (SELECT id FROM servers))",
        decision,
        granted,
        edit.now,
        edit.control.server_id()
    );
    let are_any = statement.run(&mut edit.tx).await? > 0;
    if are_any {
        edit.tx.notify(Notice::RequestClosed);
    }
    Ok(are_any)
}

impl Drop for Waiter {
    fn drop(&mut self) {
        if self.id.is_some() {
            let (store, statement) = (self.control.store.clone(), leave(&self.id));
            self.control.spawn(async move { drop(store.execute(statement).await) });
        }
    }
}

fn leave(id: &Option<String>) -> Sql {
    sql!("DELETE FROM decision_waiters WHERE id = $1 RETURNING granted", *id)
}
