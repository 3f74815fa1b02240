//! Gives every slot that falls due its one record. The transaction that writes the record moves the
//! app's `next_run_at` on, so a crash at any moment neither drops nor doubles a slot.

use futures::{StreamExt, TryStreamExt, stream};
use ongoing_types::{AppId, AppState, RunStatus, ThreadId, Timestamp, TriggerType};

use super::{
    AppRow,
    runs::{self, Cause},
    schedule::Slots,
};
use crate::{Control, Result, threads::Edit};

pub const PAUSED: &str = "The app was paused.";

/// So many share one commit.
const AT_ONCE: usize = 32;

/// Returns the time of the next slot.
pub async fn fire_due(control: &Control) -> Result<Option<Timestamp>> {
    let due = sql!(
        "SELECT thread_id, id FROM apps WHERE next_run_at <= $1 ORDER BY next_run_at LIMIT 1000",
        control.now()
    );
    let due: Vec<(ThreadId, AppId)> = due.all(&mut *control.store.read().await?).await?;
    let fired = stream::iter(due).map(Ok);
    fired.try_for_each_concurrent(AT_ONCE, |(thread, app)| fire(control, thread, app)).await?;

    let next = sql!("SELECT MIN(next_run_at) FROM apps WHERE next_run_at IS NOT NULL");
    Ok(next.one::<(_,)>(&mut *control.store.read().await?).await?.0)
}

async fn fire(control: &Control, thread: ThreadId, app: AppId) -> Result<()> {
    let Some(mut edit) = Edit::by_platform(control, &thread).await? else { return Ok(()) };
    let Some(mut app) = AppRow::load(&mut edit.tx, &app).await? else { return Ok(()) };
    record_due(&mut edit, &mut app).await?;
    app.save(&mut edit).await?;
    edit.commit().await.map(drop)
}

/// Of several slots that are due, only the latest can run.
pub async fn record_due(edit: &mut Edit<'_>, app: &mut AppRow) -> Result<()> {
    let slots = Slots::of(&app.manifest.0.schedules);
    while let Some(slot) = app.next_run_at.filter(|slot| *slot <= edit.now) {
        app.next_run_at = slots.after(slot);
        let cause = Cause { trigger: TriggerType::Cron, name: None, input: None, due_at: slot };
        let obstacle = if app.next_run_at.is_some_and(|next| next <= edit.now) {
            Some((RunStatus::Missed, "The server was down."))
        } else if app.state != AppState::Active {
            Some((RunStatus::Skipped, PAUSED))
        } else if runs::is_behind(edit, &app.id).await? {
            Some((RunStatus::Skipped, "The app was still running."))
        } else {
            None
        };
        match obstacle {
            Some((status, why)) => runs::record(edit, &app.id, cause, status, Some(why)).await?,
            None => runs::enqueue(edit, &app.id, cause).await?,
        };
    }
    Ok(())
}
