//! Reading a thread's log. `threads::Edit` is the only writer.

pub mod outputs;

mod follow;
mod hub;

use ongoing_types::{Event, EventQuery, OrgId, Page, StreamMessage, ThreadId};

pub use follow::{follow, watch_threads};
pub use hub::Frame;
pub(crate) use hub::{Channel, Hub};

use crate::{
    Caller, Control, Result, fields,
    store::{Connection, Json, Tx},
    threads::ThreadRow,
};

const DEFAULT_LIMIT: u32 = 200;

pub async fn history(
    control: &Control,
    caller: &Caller,
    id: &ThreadId,
    query: EventQuery,
) -> Result<Page<Event>> {
    let EventQuery { mut since, mut before, cursor, limit } = query;
    let limit = fields::page_size(limit, DEFAULT_LIMIT)? as u64;
    let mut backwards = since.is_none() && before.is_some();
    if let Some(cursor) = cursor {
        let (direction, seq) = cursor.split_once('-').ok_or_else(fields::bad_cursor)?;
        backwards = direction == "before";
        *(if backwards { &mut before } else { &mut since }) =
            Some(seq.parse().map_err(|_| fields::bad_cursor())?);
    }

    let mut db = control.store.read().await?;
    let thread = ThreadRow::find(&mut db, caller, id).await?;
    // The log has no gaps, so a page is a range of numbers.
    let low = since.unwrap_or(0).min(thread.last_seq);
    let high = before.map_or(u64::MAX, |seq| seq.saturating_sub(1)).clamp(low, thread.last_seq);
    let (after, until, next_cursor) = if high - low <= limit {
        (low, high, None)
    } else if backwards {
        (high - limit, high, Some(format!("before-{}", high - limit + 1)))
    } else {
        (low, low + limit, Some(format!("since-{}", low + limit)))
    };
    Ok(Page { items: range(&mut db, id, after, until).await?, next_cursor })
}

impl Control {
    /// Tells the organization's open sockets, once the transaction has committed.
    pub(crate) fn announce(&self, tx: &mut Tx, org: &OrgId, message: StreamMessage) {
        let (control, org) = (self.clone(), org.clone());
        tx.after_commit(move || control.hub.announce(&org, &message));
    }
}

/// The events after `after`, up to and including `until`.
pub(crate) async fn range(
    db: &mut Connection,
    id: &ThreadId,
    after: u64,
    until: u64,
) -> Result<Vec<Event>> {
    let query = sql!(
        "SELECT event FROM events WHERE thread_id = $1 AND seq > $2 AND seq <= $3 ORDER BY seq",
        id,
        after,
        until,
    );
    Ok(query.all(db).await?.into_iter().map(|(Json(event),)| event).collect())
}
