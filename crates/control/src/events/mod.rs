//! Reading a thread's log. `threads::Edit` is the only writer.

pub mod outputs;

pub(crate) mod feed;

mod follow;
mod hub;

use ongoing_types::{Event, EventQuery, OrgId, Page, SeqRange, StreamMessage, ThreadId};

pub use follow::{follow, watch_threads};
pub use hub::Frame;
pub(crate) use hub::{Channel, Hub, Position};

use crate::{
    Caller, Control, Result, fields,
    servers::Notice,
    store::{Connection, Json, Sql, Tx},
    threads::ThreadRow,
};

const DEFAULT_LIMIT: u32 = 200;
/// The most that is read at once. It is several times the largest event.
const READ_BYTES: usize = 32 * 1024 * 1024;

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
    let rows = match backwards {
        true => stored(id, high.saturating_sub(limit).max(low), high, Keep::Last),
        false => stored(id, low, (low + limit).min(high), Keep::First),
    };
    let items = parsed(rows.all(&mut db).await?);
    let count = items.len() as u64;
    let next_cursor = (count < high - low).then(|| match backwards {
        true => format!("before-{}", high - count + 1),
        false => format!("since-{}", low + count),
    });
    Ok(Page { items, next_cursor })
}

impl Control {
    /// Tells the organization's open sockets, once the transaction has committed.
    pub(crate) fn announce(&self, tx: &mut Tx, org: &OrgId, message: StreamMessage) {
        tx.notify(Notice::Announced(org.clone(), message.into()));
    }
}

/// The latest events that no rewind has undone, up to so many.
pub(crate) async fn tail(
    db: &mut Connection,
    thread: &ThreadRow,
    count: u64,
) -> Result<Vec<Event>> {
    let (mut log, mut room) = (Vec::new(), count);
    for SeqRange { from, to } in thread.timeline.0.kept(thread.last_seq).into_iter().rev() {
        let wanted = room.min(to - from + 1);
        let part = parsed(stored(&thread.id, to - wanted, to, Keep::Last).all(db).await?);
        room -= wanted;
        let is_last = room == 0 || part.len() as u64 != wanted;
        log.splice(..0, part);
        if is_last {
            break;
        }
    }
    Ok(log)
}

pub(crate) async fn at(db: &mut Connection, id: &ThreadId, seq: u64) -> Result<Option<Event>> {
    Ok(parsed(stored(id, seq.saturating_sub(1), seq, Keep::First).all(db).await?).pop())
}

/// Which end of a range to keep when not all of it fits in `READ_BYTES`.
enum Keep {
    First,
    Last,
}

/// Selects `seq` and the JSON of the events after `after`, up to and including `until`.
fn stored(id: &ThreadId, after: u64, until: u64, keep: Keep) -> Sql {
    let order = match keep {
        Keep::First => "seq",
        Keep::Last => "seq DESC",
    };
    sql!(
        "SELECT seq, event FROM events WHERE thread_id = $1 AND seq IN (SELECT seq FROM (",
        id,
        after,
        until,
        READ_BYTES
    )
    .push("SELECT seq, SUM(octet_length(event)) OVER (ORDER BY ")
    .push(order)
    .push(") AS total FROM events WHERE thread_id = $1 AND seq > $2 AND seq <= $3")
    .push(") AS sizes WHERE total <= $4) ORDER BY seq")
}

fn parsed(rows: Vec<(i64, Json<Event>)>) -> Vec<Event> {
    rows.into_iter().map(|(_, Json(event))| event).collect()
}
