//! The work that nobody asks for: meeting deadlines, and matching containers to rows. Deadlines are
//! columns, so a server that starts simply finds what fell due while none ran.

use std::{
    sync::atomic::{AtomicI64, Ordering},
    time::Duration,
};

use ongoing_types::{ThreadId, Timestamp};
use tokio::sync::Notify;

use crate::{Control, Result, permissions, threads::Edit};

const RECONCILE_EVERY: Duration = Duration::from_secs(60);
const RETRY_AFTER: Duration = Duration::from_secs(1);
const NEVER: Timestamp = Timestamp(i64::MAX);

/// Wakes the timer loop when a commit sets a deadline earlier than the one that it waits for.
#[derive(Default)]
pub struct Alarm {
    set_for: AtomicI64,
    earlier: Notify,
}

impl Alarm {
    pub fn set(&self, time: Option<Timestamp>) {
        if time.is_some_and(|time| time.0 < self.set_for.load(Ordering::SeqCst)) {
            self.earlier.notify_one();
        }
    }
}

pub fn start(control: &Control) {
    control.spawn(keep_time(control.clone()));
    control.spawn(reconcile_forever(control.clone()));
    control.spawn(prepare_images(control.clone()));
}

async fn keep_time(control: Control) {
    loop {
        // During the pass every new deadline rings, since the pass may have read too early to see it.
        control.alarm.set_for.store(NEVER.0, Ordering::SeqCst);
        let next = meet_deadlines(&control).await.unwrap_or(control.now() + RETRY_AFTER);
        control.alarm.set_for.store(next.0, Ordering::SeqCst);
        tokio::select! {
            () = control.options.clock.sleep_until(next) => {}
            () = control.alarm.earlier.notified() => {}
        }
    }
}

/// Returns the time of the next one.
async fn meet_deadlines(control: &Control) -> Result<Timestamp> {
    let asked =
        sql!("SELECT DISTINCT thread_id FROM permissions WHERE expires_at <= $1", control.now());
    for id in ids(control, asked).await? {
        if let Some(mut edit) = Edit::by_platform(control, &id).await? {
            permissions::expire(&mut edit).await?;
            edit.commit().await?;
        }
    }
    for id in
        ids(control, sql!("SELECT id FROM threads WHERE due_at <= $1 LIMIT 500", control.now()))
            .await?
    {
        if let Some(edit) = Edit::by_platform(control, &id).await? {
            edit.meet_deadline().await?;
        }
    }

    let next: Vec<(Option<Timestamp>,)> = sql!(
        "SELECT MIN(due_at) FROM threads WHERE due_at IS NOT NULL
         UNION ALL SELECT MIN(expires_at) FROM permissions WHERE expires_at IS NOT NULL"
    )
    .all(&mut *control.store.read().await?)
    .await?;
    Ok(next.into_iter().filter_map(|(time,)| time).min().unwrap_or(NEVER))
}

async fn reconcile_forever(control: Control) {
    loop {
        let pause = if reconcile(&control).await.is_ok() { RECONCILE_EVERY } else { RETRY_AFTER };
        control.sleep(pause).await;
    }
}

/// Gives a driver to every thread that should have a sandbox, or that has one. Recovering from a
/// crash is this same pass.
async fn reconcile(control: &Control) -> Result<()> {
    let wanted = sql!(
        "SELECT id FROM threads WHERE state IN ('starting', 'live') UNION SELECT id FROM deleted_threads"
    );
    ids(control, wanted).await?.iter().for_each(|id| control.rouse(id));
    for region in &control.options.regions {
        region.engine.list().await.iter().flatten().for_each(|id| control.rouse(id));
    }

    let mut tx = control.store.write().await?;
    for statement in [
        "DELETE FROM sessions WHERE expires_at <= $1",
        "DELETE FROM links WHERE expires_at <= $1",
        "DELETE FROM idempotent_answers WHERE expires_at <= $1",
    ] {
        sql!(statement, control.now()).run(&mut tx).await?;
    }
    tx.commit().await
}

async fn prepare_images(control: Control) {
    for region in &control.options.regions {
        if let Err(error) = region.ensure_image().await {
            tracing::warn!("Sandboxes cannot start in the region `{}`. {error}", region.id);
        }
    }
}

async fn ids(control: &Control, query: crate::store::Sql) -> Result<Vec<ThreadId>> {
    Ok(query.all(&mut *control.store.read().await?).await?.into_iter().map(|(id,)| id).collect())
}
