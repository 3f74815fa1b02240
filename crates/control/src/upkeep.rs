//! The work that nobody asks for: meeting deadlines, sending mail, and matching containers to rows.

use std::time::Duration;

use ongoing_types::{ThreadId, Timestamp};

use crate::{
    Control, Result, apps, decisions,
    driver::placement::{self, not_driven_elsewhere},
    mail, permissions,
    store::Sql,
    threads::Edit,
};

const RECONCILE_EVERY: Duration = Duration::from_secs(60);
const RETRY_AFTER: Duration = Duration::from_secs(1);

pub fn start(control: &Control) {
    let timers = control.clone();
    control.spawn(async move {
        let pass = || async { timers.store.while_in_reach(meet_deadlines(&timers)).await? };
        timers.alarm.keep(&timers.options.clock, pass).await
    });
    control.spawn_alone("mail", async |post| {
        post.mail_alarm.keep(&post.options.clock, || mail::send_due(&post)).await
    });
    apps::start(control);
    control.spawn(reconcile_forever(control.clone()));
    crate::regions::start(control);
    control.spawn_alone("given-up logins", crate::logins::remove_given_up);
}

/// Returns the time of the next one.
async fn meet_deadlines(control: &Control) -> Result<Option<Timestamp>> {
    let unanswered = sql!(
        "SELECT thread_id FROM permissions WHERE expires_at <= $1
         UNION SELECT thread_id FROM decisions WHERE expires_at <= $1",
        control.now(),
    );
    for id in ids(control, unanswered).await? {
        if let Some(mut edit) = Edit::by_platform(control, &id).await? {
            permissions::expire(&mut edit).await?;
            decisions::expire(&mut edit).await?;
            edit.commit().await?;
        }
    }
    decisions::digest::close_due_windows(control).await?;
    // Only the server that drives a thread knows whether somebody is using its sandbox.
    let due = sql!("SELECT id FROM threads WHERE due_at <= $1", control.now());
    for id in ids(control, not_driven_elsewhere(control, due).push(" LIMIT 500")).await? {
        if let Some(edit) = Edit::by_platform(control, &id).await? {
            edit.meet_deadline().await?;
        }
    }

    let threads = sql!("SELECT (SELECT due_at FROM threads WHERE due_at IS NOT NULL");
    let query = not_driven_elsewhere(control, threads).push(
        " ORDER BY due_at LIMIT 1)
         UNION ALL SELECT MIN(expires_at) FROM permissions WHERE expires_at IS NOT NULL
         UNION ALL SELECT MIN(expires_at) FROM decisions WHERE expires_at IS NOT NULL
         UNION ALL SELECT MIN(closes_at) FROM digest_windows",
    );
    let next: Vec<(Option<Timestamp>,)> = query.all(&mut *control.store.read().await?).await?;
    Ok(next.into_iter().filter_map(|(time,)| time).min())
}

async fn reconcile_forever(control: Control) {
    loop {
        let pause = if reconcile(&control).await.is_ok() { RECONCILE_EVERY } else { RETRY_AFTER };
        control.sleep(pause).await;
    }
}

/// Gives a driver to every thread that should have a sandbox. Recovering from a crash is this same
/// pass. It asks no engine: each region looks over its own containers.
async fn reconcile(control: &Control) -> Result<()> {
    placement::rouse_awake(control).await?;
    apps::tidy(control).await?;

    let mut tx = control.store.write().await?;
    for statement in [
        "DELETE FROM sessions WHERE expires_at <= $1",
        "DELETE FROM links WHERE expires_at <= $1",
        "DELETE FROM password_resets WHERE expires_at <= $1",
        "DELETE FROM idempotent_answers WHERE expires_at <= $1",
    ] {
        sql!(statement, control.now()).run(&mut tx).await?;
    }
    crate::audit::prune(&mut tx, control.now()).await?;
    tx.commit().await
}

pub async fn ids(control: &Control, query: Sql) -> Result<Vec<ThreadId>> {
    Ok(query.all(&mut *control.store.read().await?).await?.into_iter().map(|(id,)| id).collect())
}
