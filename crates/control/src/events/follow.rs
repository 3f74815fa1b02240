//! Following a thread, or an organization's thread list, as it changes. A slow reader holds nobody
//! back: it drops out of the broadcast and catches up from the log.

use std::{sync::Arc, time::Duration};

use async_stream::{stream, try_stream};
use futures::Stream;
use ongoing_types::{ApiError, Delta, ErrorCode, Event, EventBody, StreamMessage, ThreadId};
use tokio::sync::broadcast::error::RecvError;

use super::{
    Frame, Keep, feed,
    hub::{News, Subscription},
    stored,
};
use crate::{
    Caller, Control, Result,
    store::{Row, Sql},
    threads::ThreadRow,
};

const CATCH_UP_EVENTS: u64 = 200;
const RETRY_AFTER: Duration = Duration::from_millis(500);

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
        let _feed = feed::keep(&control, &channel);
        let gone = || ApiError::not_found("thread");
        loop {
            let doubts = channel.doubts();
            let frames = stored_between(&control, &id, seen, u64::MAX).await?;
            let more = !frames.is_empty();
            for frame in frames {
                seen += 1;
                yield frame;
            }
            let Subscription { mut receiver, last_seq, draft } =
                channel.subscribe().ok_or_else(gone)?;
            if more || last_seq > seen || channel.doubts() != doubts {
                continue;
            }
            let mut last_delta = draft.as_ref().map(Frame::of);
            if let Some(draft) = &last_delta {
                yield draft.clone();
            }
            while let Ok(News { after, draft_ended_at, frame }) = receiver.recv().await {
                // Committed before the read, but broadcast after it: so that draft was over.
                let ended = last_delta.take_if(|_| draft_ended_at.is_some());
                if let Some(delta) = ended.filter(|_| draft_ended_at <= Some(seen)) {
                    yield cleared(&delta);
                }
                while seen < after {
                    let frames = stored_between(&control, &id, seen, after).await?;
                    frames.first().ok_or_else(gone)?;
                    for frame in frames {
                        seen += 1;
                        yield frame;
                    }
                }
                if let Some(frame) = frame.filter(|frame| frame.seq.is_none_or(|seq| seq > seen)) {
                    match frame.seq {
                        Some(seq) => seen = seq,
                        None => last_delta = Some(frame.clone()),
                    }
                    yield frame;
                }
            }
            // Its deletion may be among what was missed.
            let row = || sql!("SELECT last_seq FROM threads WHERE id = $1", id);
            read::<(i64,)>(&control, row).await?.first().ok_or_else(gone)?;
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

/// The first of the events after `after`, up to and including `until`.
async fn stored_between(
    control: &Control,
    id: &ThreadId,
    after: u64,
    until: u64,
) -> Result<Vec<Frame>> {
    let until = until.min(after.saturating_add(CATCH_UP_EVENTS));
    let rows = read(control, || stored(id, after, until, Keep::First)).await?;
    let frame = |(seq, json): (i64, String)| Frame {
        seq: Some(seq as u64),
        json: json.into(),
        ends_draft: false,
    };
    Ok(rows.into_iter().map(frame).collect())
}

/// A stream waits for a database that is away.
async fn read<T: Row + 'static>(control: &Control, query: impl Fn() -> Sql) -> Result<Vec<T>> {
    loop {
        match control.store.read_apart(query()).await {
            Err(error) if error.0.code == ErrorCode::Unavailable => {}
            outcome => return outcome,
        }
        tokio::time::sleep(RETRY_AFTER).await;
    }
}

fn cleared(delta: &Frame) -> Frame {
    let delta: Event = serde_json::from_str(&delta.json).expect("a frame holds an event");
    Frame::of(&Event { body: EventBody::Delta(Delta { reset: true, ..Delta::default() }), ..delta })
}
