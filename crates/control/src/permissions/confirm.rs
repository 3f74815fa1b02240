//! A permission request that one of the platform's own tools makes, and waits for.

use ongoing_types::{Behavior, ErrorCode, ThreadId};
use tokio::sync::watch;

use super::{Ask, raise};
use crate::{Result, store::Connection, threads::Edit};

/// Told whenever a request has closed, or a decision that something waits for.
#[derive(Default)]
pub(crate) struct Closings(pub watch::Sender<()>);

/// Asks whatever the thread's mode and rules say, unless the thread has a request with this key
/// already. Anything but an approval is an error.
pub(crate) async fn confirm(mut edit: Edit<'_>, ask: Ask) -> Result<()> {
    let (control, thread, key) = (edit.control, edit.thread.id.clone(), ask.key.clone());
    let mut closings = control.closings.0.subscribe();
    if outcome(&mut edit.tx, &thread, &key).await?.is_none() {
        raise(&mut edit, ask).await?;
    }
    edit.commit().await?;
    let reason = loop {
        let outcome = outcome(&mut *control.store.read().await?, &thread, &key).await?;
        match outcome {
            Some((None, _)) => drop(closings.changed().await),
            Some((Some(Behavior::Allow), _)) => return Ok(()),
            denied => break denied.and_then(|(_, reason)| reason),
        }
    };
    let message =
        format!("This was not allowed, so nothing changed. {}", reason.unwrap_or_default());
    Err(ErrorCode::Forbidden.because(message.trim_end()).into())
}

/// The answer and its reason, which an open request lacks.
async fn outcome(
    db: &mut Connection,
    thread: &ThreadId,
    key: &str,
) -> Result<Option<(Option<Behavior>, Option<String>)>> {
    sql!(
        "SELECT outcome, reason FROM permissions WHERE thread_id = $1 AND runner_key = $2",
        thread,
        key
    )
    .optional(db)
    .await
}
