//! Tells this process's readers what was just committed, and holds each thread's unfinished block.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
};

use ongoing_types::{Delta, Event, EventBody, OrgId, StreamMessage, ThreadId};
use parking_lot::Mutex;
use tokio::sync::broadcast;

use crate::secrets::{Scrubber, Streaming};

/// How far a reader may fall behind before it has to catch up from the database.
const BACKLOG: usize = 1024;
const MAX_DRAFT_BYTES: usize = ongoing_link::protocol::MAX_MESSAGE_BYTES;

type Channels = Mutex<HashMap<ThreadId, Weak<Channel>>>;

#[derive(Default)]
pub struct Hub {
    threads: Arc<Channels>,
    orgs: Mutex<HashMap<OrgId, broadcast::Sender<Arc<str>>>>,
}

/// An event, serialized once for all of its readers.
#[derive(Clone)]
pub struct Frame {
    pub seq: Option<u64>,
    pub json: Arc<str>,
    pub(super) ends_draft: bool,
}

/// One thread's live events. It exists while a reader or the thread's driver holds it.
pub struct Channel {
    id: ThreadId,
    registry: Arc<Channels>,
    live: Mutex<Live>,
}

struct Live {
    /// Gone once the thread is deleted.
    sender: Option<broadcast::Sender<Frame>>,
    last_seq: u64,
    /// The unfinished block, as one delta.
    draft: Option<Event>,
    scrubbing: Streaming,
}

/// What a reader needs in order to join without missing or repeating anything.
pub(super) struct Subscription {
    pub receiver: broadcast::Receiver<Frame>,
    pub last_seq: u64,
    pub draft: Option<Event>,
}

impl Hub {
    pub fn channel(&self, id: &ThreadId) -> Arc<Channel> {
        let mut threads = self.threads.lock();
        threads.get(id).and_then(Weak::upgrade).unwrap_or_else(|| {
            let live = Live {
                sender: Some(broadcast::Sender::new(BACKLOG)),
                last_seq: 0,
                draft: None,
                scrubbing: Streaming::default(),
            };
            let channel = Arc::new(Channel {
                id: id.clone(),
                registry: self.threads.clone(),
                live: live.into(),
            });
            threads.insert(id.clone(), Arc::downgrade(&channel));
            channel
        })
    }

    pub fn publish(&self, id: &ThreadId, frames: Vec<Frame>) {
        let Some(channel) = self.existing(id) else { return };
        let mut live = channel.live.lock();
        for frame in frames {
            live.last_seq = frame.seq.unwrap_or(live.last_seq);
            if frame.ends_draft {
                (live.draft, live.scrubbing) = (None, Streaming::default());
            }
            live.send(frame);
        }
    }

    pub fn close(&self, id: &ThreadId) {
        if let Some(channel) = self.existing(id) {
            channel.live.lock().sender = None;
        }
    }

    /// Tells an organization's open thread lists.
    pub fn announce(&self, org: &OrgId, message: &StreamMessage) {
        let mut orgs = self.orgs.lock();
        let json = || serde_json::to_string(message).expect("messages are plain data");
        if orgs.get(org).is_some_and(|listeners| listeners.send(json().into()).is_err()) {
            orgs.remove(org);
        }
    }

    pub(super) fn listen(&self, org: &OrgId) -> broadcast::Receiver<Arc<str>> {
        self.orgs
            .lock()
            .entry(org.clone())
            .or_insert_with(|| broadcast::Sender::new(BACKLOG))
            .subscribe()
    }

    fn existing(&self, id: &ThreadId) -> Option<Arc<Channel>> {
        self.threads.lock().get(id).and_then(Weak::upgrade)
    }
}

impl Channel {
    /// Passes on an `assistant.delta`, and adds it to the unfinished block.
    pub fn stream(&self, mut event: Event, scrubber: &Scrubber) {
        let EventBody::Delta(delta) = &mut event.body else { return };
        let mut live = self.live.lock();
        if delta.reset {
            live.scrubbing = Streaming::default();
        }
        delta.text = live.scrubbing.feed(scrubber, &delta.text);
        let mut draft = match live.draft.take() {
            Some(Event { body: EventBody::Delta(draft), .. }) => draft,
            _ => Delta { reset: true, ..Delta::default() },
        };
        if delta.reset || draft.text.len() + delta.text.len() <= MAX_DRAFT_BYTES {
            draft.extend(delta);
            live.send(Frame::of(&event));
        }
        live.draft =
            (!draft.text.is_empty()).then_some(Event { body: EventBody::Delta(draft), ..event });
    }

    pub(super) fn subscribe(&self) -> Option<Subscription> {
        let live = self.live.lock();
        let receiver = live.sender.as_ref()?.subscribe();
        Some(Subscription { receiver, last_seq: live.last_seq, draft: live.draft.clone() })
    }
}

impl Drop for Channel {
    fn drop(&mut self) {
        let mut threads = self.registry.lock();
        // A newer channel may have taken this one's place already.
        if threads.get(&self.id).is_some_and(|channel| channel.strong_count() == 0) {
            threads.remove(&self.id);
        }
    }
}

impl Live {
    fn send(&self, frame: Frame) {
        if let Some(sender) = &self.sender {
            let _ = sender.send(frame);
        }
    }
}

impl Frame {
    pub(crate) fn of(event: &Event) -> Self {
        let json = serde_json::to_string(event).expect("events are plain data").into();
        Self { seq: event.seq, json, ends_draft: event.body.ends_draft() }
    }
}
