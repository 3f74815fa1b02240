//! Tells this process's readers what was just committed, and holds each thread's unfinished block.
//! Of another server's commits it only knows how far the log reaches, and readers fetch them.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
};

use ongoing_types::{Delta, Event, EventBody, OrgId, StreamMessage, ThreadId};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::{Notify, broadcast};

use super::feed::Feed;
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

/// How far a thread's log is known to reach.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Position {
    last_seq: u64,
    /// The latest event that ended an unfinished block.
    draft_ended_at: u64,
}

/// One thread's live events. It exists while a reader or the thread's driver holds it.
pub struct Channel {
    pub(super) id: ThreadId,
    pub(super) feed: Mutex<Weak<Feed>>,
    /// Tells the feed to look up again which server drives the thread.
    pub(super) driver_changed: Notify,
    registry: Arc<Channels>,
    live: Mutex<Live>,
}

#[derive(Default)]
struct Live {
    /// Gone once the thread is deleted.
    sender: Option<broadcast::Sender<News>>,
    /// To the feeds of other servers. What came from one never goes to another.
    exports: Option<broadcast::Sender<Arc<Update>>>,
    position: Position,
    /// How often commits may have gone unannounced.
    doubts: u64,
    /// The unfinished block, as one delta.
    draft: Option<Event>,
    is_draft_imported: bool,
    scrubbing: Streaming,
}

#[derive(Clone, Default)]
pub(super) struct News {
    /// The events up to this one come first. A reader that lacks some finds them in the log.
    pub after: u64,
    /// The event that has just ended the unfinished block.
    pub draft_ended_at: Option<u64>,
    pub frame: Option<Frame>,
}

/// What the driving server tells a feed.
#[derive(Serialize, Deserialize)]
pub(super) struct Update {
    position: Position,
    delta: Option<Event>,
}

/// What a reader needs in order to join without missing or repeating anything.
pub(super) struct Subscription {
    pub receiver: broadcast::Receiver<News>,
    pub last_seq: u64,
    pub draft: Option<Event>,
}

impl Hub {
    pub fn channel(&self, id: &ThreadId) -> Arc<Channel> {
        let mut threads = self.threads.lock();
        threads.get(id).and_then(Weak::upgrade).unwrap_or_else(|| {
            let live = Live { sender: Some(broadcast::Sender::new(BACKLOG)), ..Live::default() };
            let channel = Arc::new(Channel {
                id: id.clone(),
                feed: Mutex::default(),
                driver_changed: Notify::new(),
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
            let position = Position::after(std::slice::from_ref(&frame));
            let (after, draft_ended_at) = (position.last_seq - 1, live.reach(position));
            live.send(News { after, draft_ended_at, frame: Some(frame) });
        }
        live.export(None);
    }

    /// For events that another server has committed.
    pub fn advance(&self, id: &ThreadId, position: Position) {
        if let Some(channel) = self.existing(id) {
            channel.live.lock().advance(position);
        }
    }

    /// A driver, here or elsewhere, has linked to the thread's runner.
    pub fn linked(&self, id: &ThreadId, last_seq: u64) {
        if let Some(channel) = self.existing(id) {
            channel.live.lock().advance(Position { last_seq, draft_ended_at: 0 });
            channel.driver_changed.notify_one();
        }
    }

    pub fn look_for_drivers(&self) {
        self.all().iter().for_each(|channel| channel.driver_changed.notify_one());
    }

    /// Sends every reader back to the database, because commits may have gone unannounced.
    pub fn doubt(&self) {
        for channel in self.all() {
            let mut live = channel.live.lock();
            live.doubts += 1;
            if let Some(sender) = &mut live.sender {
                *sender = broadcast::Sender::new(BACKLOG);
            }
        }
        let orgs = Vec::from_iter(self.orgs.lock().keys().cloned());
        orgs.iter().for_each(|org| self.announce(org, &StreamMessage::Ready));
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

    fn all(&self) -> Vec<Arc<Channel>> {
        self.threads.lock().values().filter_map(Weak::upgrade).collect()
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
        live.is_draft_imported = false;
        live.extend_draft(event);
    }

    pub(super) fn doubts(&self) -> u64 {
        self.live.lock().doubts
    }

    pub(super) fn subscribe(&self) -> Option<Subscription> {
        let live = self.live.lock();
        let (receiver, last_seq) = (live.sender.as_ref()?.subscribe(), live.position.last_seq);
        Some(Subscription { receiver, last_seq, draft: live.draft.clone() })
    }

    /// How things stand, and what happens from then on.
    pub(super) fn export(&self) -> (Arc<Update>, broadcast::Receiver<Arc<Update>>) {
        let live = &mut *self.live.lock();
        let delta = live.draft.clone().filter(|_| !live.is_draft_imported);
        let exports = live.exports.get_or_insert_with(|| broadcast::Sender::new(BACKLOG));
        (Arc::new(Update { position: live.position, delta }), exports.subscribe())
    }

    pub(super) fn import(&self, Update { position, delta }: Update) {
        let mut live = self.live.lock();
        live.advance(position);
        // The notice of its block's end may have been faster.
        if let Some(delta) = delta.filter(|_| position.last_seq >= live.position.draft_ended_at) {
            live.is_draft_imported = true;
            live.extend_draft(delta);
        }
    }

    /// Without its feed, nothing would keep such a block current.
    pub(super) fn forget_imported(&self) {
        let mut live = self.live.lock();
        if live.is_draft_imported {
            live.draft = None;
        }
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
    fn extend_draft(&mut self, event: Event) {
        let EventBody::Delta(delta) = &event.body else { return };
        let mut draft = match self.draft.take() {
            Some(Event { body: EventBody::Delta(draft), .. }) => draft,
            _ => Delta { reset: true, ..Delta::default() },
        };
        if delta.reset || draft.text.len() + delta.text.len() <= MAX_DRAFT_BYTES {
            draft.extend(delta);
            self.send(News { frame: Some(Frame::of(&event)), ..News::default() });
            if !self.is_draft_imported {
                self.export(Some(&event));
            }
        }
        self.draft =
            (!draft.text.is_empty()).then_some(Event { body: EventBody::Delta(draft), ..event });
    }

    fn advance(&mut self, position: Position) {
        let is_further = position.last_seq > self.position.last_seq;
        let draft_ended_at = self.reach(position);
        if is_further || draft_ended_at.is_some() {
            self.send(News { after: position.last_seq, draft_ended_at, frame: None });
        }
    }

    /// Several servers' commits become known in any order. Returns what ended the block, if it ends.
    fn reach(&mut self, Position { last_seq, draft_ended_at }: Position) -> Option<u64> {
        self.position.last_seq = self.position.last_seq.max(last_seq);
        (draft_ended_at > self.position.draft_ended_at).then(|| {
            (self.draft, self.scrubbing) = (None, Streaming::default());
            self.position.draft_ended_at = draft_ended_at;
            draft_ended_at
        })
    }

    fn send(&self, news: News) {
        if let Some(sender) = &self.sender {
            let _ = sender.send(news);
        }
    }

    fn export(&mut self, delta: Option<&Event>) {
        let update = || Arc::new(Update { position: self.position, delta: delta.cloned() });
        self.exports.take_if(|exports| exports.send(update()).is_err());
    }
}

impl Position {
    /// Of events that are committed together.
    pub(crate) fn after(frames: &[Frame]) -> Self {
        let seq = |frame: Option<&Frame>| frame.and_then(|frame| frame.seq).unwrap_or(0);
        let draft_ended_at = seq(frames.iter().rfind(|frame| frame.ends_draft));
        Self { last_seq: seq(frames.last()), draft_ended_at }
    }
}

impl Frame {
    pub(crate) fn of(event: &Event) -> Self {
        let json = serde_json::to_string(event).expect("events are plain data").into();
        Self { seq: event.seq, json, ends_draft: event.body.ends_draft() }
    }
}
