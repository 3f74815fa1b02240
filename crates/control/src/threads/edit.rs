//! One transaction on one thread. Every event is scrubbed, numbered, committed and then broadcast here, and
//! nowhere else.

use std::sync::Arc;

use ongoing_types::{Actor, Event, EventBody, StreamMessage, Thread, ThreadId, Timestamp};
use serde::Serialize;

use super::{ThreadRow, row::Seen};
use crate::{
    Caller, Control, Result, apps,
    decisions::waiting,
    events::{Frame, Position},
    idempotency,
    secrets::Scrubber,
    servers::Notice,
    store::{ROWS_PER_STATEMENT, Tx},
    webhooks::deliveries,
};

pub struct Edit<'a> {
    pub control: &'a Control,
    pub tx: Tx,
    pub thread: ThreadRow,
    pub now: Timestamp,
    /// Whether the thread's driver has something new to do.
    pub rouse: bool,
    pub scrubber: Arc<Scrubber>,
    before: Thread,
    /// The row in the database, where that is known.
    stored: Option<Box<ThreadRow>>,
    frames: Vec<Frame>,
}

impl<'a> Edit<'a> {
    pub fn new(control: &'a Control, tx: Tx, thread: ThreadRow) -> Self {
        Self {
            control,
            tx,
            now: control.now(),
            rouse: false,
            scrubber: control.secrets.of(&thread.org_id),
            before: thread.view(),
            stored: None,
            thread,
            frames: Vec::new(),
        }
    }

    /// `None` if the thread was deleted.
    pub async fn by_platform(control: &'a Control, id: &ThreadId) -> Result<Option<Self>> {
        let (tx, thread) = control.store.write_with(ThreadRow::query(id)).await?;
        Ok(thread.map(|thread| Self::of_stored(control, tx, thread)))
    }

    pub async fn by_member(control: &'a Control, caller: &Caller, id: &ThreadId) -> Result<Self> {
        let (tx, seen) = control.store.write_with(Seen::query(caller, id)).await?;
        Ok(Self::of_stored(control, tx, Seen::require(seen)?.thread))
    }

    pub async fn by_participant(
        control: &'a Control,
        caller: &Caller,
        id: &ThreadId,
    ) -> Result<Self> {
        let (tx, seen) = control.store.write_with(Seen::query(caller, id)).await?;
        Ok(Self::of_stored(control, tx, Seen::require(seen)?.for_participant(caller)?))
    }

    /// For stopping, which an admin may do to anyone's thread.
    pub async fn by_participant_or_admin(
        control: &'a Control,
        caller: &Caller,
        id: &ThreadId,
    ) -> Result<Self> {
        match caller.is_admin() {
            true => Self::by_member(control, caller, id).await,
            false => Self::by_participant(control, caller, id).await,
        }
    }

    /// Appends an event to the log. A spare has no log yet.
    pub fn log(&mut self, actor: Actor, body: EventBody) -> Event {
        let thread = &mut self.thread;
        thread.last_seq += u64::from(!thread.spare);
        let event = Event {
            seq: Some(thread.last_seq),
            ts: self.now,
            thread_id: thread.id.clone(),
            turn_id: thread.turn_id.clone(),
            actor,
            body: self.scrubber.value(body),
        };
        self.frames.extend((!thread.spare).then(|| Frame::of(&event)));
        event
    }

    pub fn notice(&mut self, message: impl Into<String>) {
        self.log(Actor::Platform, EventBody::Notice { message: message.into() });
    }

    pub async fn commit(self) -> Result<ThreadRow> {
        // Boxed, or every future that may commit would carry its size, and deep ones fill the stack.
        let (tx, thread) = Box::pin(self.finish()).await?;
        tx.commit().await?;
        Ok(thread)
    }

    /// Commits a request's change, together with its answer.
    pub async fn answer<T: Serialize>(
        self,
        caller: &Caller,
        answer: impl FnOnce(&ThreadRow) -> T,
    ) -> Result<T> {
        let control = self.control;
        let (tx, thread) = self.finish().await?;
        idempotency::commit(control, caller, tx, answer(&thread)).await
    }

    /// Makes sure that the timers wake for a deadline that this transaction stores.
    pub fn set_alarm(&mut self, time: Timestamp) {
        self.tx.notify(Notice::Deadline(time));
    }

    pub fn announce(&mut self, message: StreamMessage) {
        self.control.announce(&mut self.tx, &self.thread.org_id, message);
    }

    /// Writes the row as it is by now, for a query that reads it.
    pub async fn save_early(&mut self) -> Result<()> {
        self.stored = None;
        self.thread.save().run(&mut self.tx).await.map(drop)
    }

    /// Writes the changes, and gives the transaction back uncommitted.
    pub(crate) async fn finish(mut self) -> Result<(Tx, ThreadRow)> {
        apps::runs::advance(&mut self).await?;
        let was_at_work = self.before.busy || self.before.hold.is_some();
        if was_at_work && !self.thread.is_busy() && self.thread.waiting_messages == 0 {
            self.thread.quiet_since = self.now;
            self.log(
                Actor::Platform,
                EventBody::Settled { open_decisions: self.thread.open_decisions },
            );
        }
        if self.thread.title != self.before.title {
            self.thread.title = self.scrubber.text(&self.thread.title);
        }
        self.thread.revision += 1;
        self.save().await?;
        deliveries::enqueue(self.control, &mut self.tx, &self.thread, &self.frames).await?;

        let (control, id, rouse) = (self.control.clone(), self.thread.id.clone(), self.rouse);
        let frames = std::mem::take(&mut self.frames);
        if !frames.is_empty() {
            self.tx.notify_others(&Notice::Logged(id.clone(), Position::after(&frames)));
        }
        if rouse {
            self.tx.notify_others(&Notice::Roused(id.clone()));
        }
        let is_news = !frames.is_empty() || self.thread.title != self.before.title;
        self.tx.after_commit(move || {
            if rouse {
                control.rouse(&id);
            }
            if is_news {
                control.indexer.note(&id);
            }
            metrics::counter!(crate::metrics::EVENTS).increment(frames.len() as u64);
            control.hub.publish(&id, frames);
        });
        if let Some(due_at) = self.thread.due_at() {
            self.set_alarm(due_at);
        }
        if !self.thread.spare {
            self.announce_changes().await?;
        }
        Ok((self.tx, self.thread))
    }

    /// For a transaction that is the edit's alone, and so changes no key, provider or price.
    fn of_stored(control: &'a Control, mut tx: Tx, thread: ThreadRow) -> Self {
        tx.spare_memos();
        Self { stored: Some(thread.clone().into()), ..Self::new(control, tx, thread) }
    }

    /// The row and the first events go to the database together.
    async fn save(&mut self) -> Result<()> {
        let Self { control, tx, thread, stored, frames, .. } = self;
        let row = stored.as_ref().map_or_else(|| thread.save(), |old| thread.save_changes(old));
        if frames.is_empty() {
            return row.run(tx).await.map(drop);
        }
        let mut first = Some(control.store.chain(row));
        for frames in frames.chunks(ROWS_PER_STATEMENT) {
            let insert = first.take().unwrap_or_else(|| sql!("")).push("INSERT INTO events");
            let insert = insert.values(frames, |sql, start, Frame { seq, json, .. }| {
                sql.push_with(start, &thread.id).push_with(", ", seq).push_with(", ", &&**json)
            });
            insert.run(tx).await?;
        }
        Ok(())
    }

    async fn announce_changes(&mut self) -> Result<()> {
        let (thread, before) = (self.thread.view(), self.before.clone());
        if (thread.open_decisions, thread.open_permissions)
            != (before.open_decisions, before.open_permissions)
        {
            let badges = waiting::badges_of(&mut self.tx, &thread.owner_id).await?;
            self.announce(StreamMessage::Badges { badges });
        }
        // A longer log alone is no news for a list of threads.
        if thread != (Thread { last_seq: thread.last_seq, revision: thread.revision, ..before }) {
            self.announce(StreamMessage::Thread { thread: Box::new(thread) });
        }
        Ok(())
    }
}
