//! Following a thread, or an organization's thread list, as it changes. A slow reader holds nobody
//! back: it drops out of the broadcast and catches up from the log.

use std::sync::Arc;

use async_stream::{stream, try_stream};
use futures::Stream;
use ongoing_types::{ApiError, Delta, Event, EventBody, StreamMessage, ThreadId};
use tokio::sync::broadcast::error::RecvError;

use super::{Frame, Keep, hub::Subscription, stored};
use crate::{Caller, Control, Result, threads::ThreadRow};

const CATCH_UP_EVENTS: u64 = 200;

/// Every event after `since`, once and in order, with the deltas between them. The stream ends
/// with an error when the thread is deleted.
pub async fn follow(
    control: &Control,
    caller: &Caller,
    id: &ThreadId,
    since: u64,
) -> Result<impl Stream<Item = Result<Frame>> + Send + use<>> {
    // Held from before the first read, so that it knows of every event that the read misses.
    let channel = control.hub.channel(id);
    ThreadRow::find(&mut *control.store.read().await?, caller, id).await?;
    let (control, id, mut seen) = (control.clone(), id.clone(), since);

    Ok(try_stream! {
        loop {
            let frames = stored_after(&control, &id, seen).await?;
            let more = !frames.is_empty();
            for frame in frames {
                seen += 1;
                yield frame;
            }
            let Subscription { mut receiver, last_seq, draft } =
                channel.subscribe().ok_or_else(|| ApiError::not_found("thread"))?;
            if more || last_seq > seen {
                continue;
            }
            if let Some(draft) = &draft {
                yield Frame::of(draft);
            }
            while let Ok(frame) = receiver.recv().await {
                match (frame.seq, &draft) {
                    // Committed before the read, but broadcast after it: so that draft was over.
                    (Some(seq), Some(draft)) if seq <= seen && frame.ends_draft => yield cleared(draft),
                    (Some(seq), _) if seq <= seen => {}
                    (seq, _) => {
                        seen = seq.unwrap_or(seen);
                        yield frame;
                    }
                }
            }
        }
    })
}

/// The JSON of each `StreamMessage` about the organization's threads, starting with `Ready`.
pub fn watch_threads(
    control: &Control,
    caller: &Caller,
) -> impl Stream<Item = Arc<str>> + Send + use<> {
    let mut changes = control.hub.listen(caller.org());
    let ready: Arc<str> = serde_json::to_string(&StreamMessage::Ready).expect("plain data").into();
    stream! {
        yield ready.clone();
        loop {
            match changes.recv().await {
                Ok(message) => yield message,
                Err(RecvError::Lagged(_)) => yield ready.clone(),
                Err(RecvError::Closed) => break,
            }
        }
    }
}

async fn stored_after(control: &Control, id: &ThreadId, seq: u64) -> Result<Vec<Frame>> {
    let query = stored(id, seq, seq.saturating_add(CATCH_UP_EVENTS), Keep::First);
    let rows: Vec<(i64, String)> = control.store.read_apart(query).await?;
    let frame = |(seq, json): (i64, String)| Frame {
        seq: Some(seq as u64),
        json: json.into(),
        ends_draft: false,
    };
    Ok(rows.into_iter().map(frame).collect())
}

fn cleared(draft: &Event) -> Frame {
    Frame::of(&Event {
        body: EventBody::Delta(Delta { reset: true, ..Delta::default() }),
        ..draft.clone()
    })
}
