//! One transaction on one thread. Every event is numbered, committed and then broadcast here, and
//! nowhere else.

use ongoing_types::{
    Actor, ErrorCode, Event, EventBody, StreamMessage, Thread, ThreadId, Timestamp,
};
use serde::Serialize;

use super::ThreadRow;
use crate::{Caller, Control, Result, events::Frame, idempotency, store::Tx};

pub struct Edit<'a> {
    pub control: &'a Control,
    pub tx: Tx,
    pub thread: ThreadRow,
    pub now: Timestamp,
    /// Whether the thread's driver has something new to do.
    pub rouse: bool,
    before: Thread,
    frames: Vec<Frame>,
}

impl<'a> Edit<'a> {
    pub fn new(control: &'a Control, tx: Tx, thread: ThreadRow) -> Self {
        Self {
            control,
            tx,
            now: control.now(),
            rouse: false,
            before: thread.view(),
            thread,
            frames: Vec::new(),
        }
    }

    /// `None` if the thread was deleted.
    pub async fn by_platform(control: &'a Control, id: &ThreadId) -> Result<Option<Self>> {
        let mut tx = control.store.write().await?;
        Ok(ThreadRow::load(&mut tx, id).await?.map(|thread| Self::new(control, tx, thread)))
    }

    pub async fn by_member(control: &'a Control, caller: &Caller, id: &ThreadId) -> Result<Self> {
        let mut tx = control.store.write().await?;
        let thread = ThreadRow::find(&mut tx, caller, id).await?;
        Ok(Self::new(control, tx, thread))
    }

    pub async fn by_owner(control: &'a Control, caller: &Caller, id: &ThreadId) -> Result<Self> {
        Self::by_member(control, caller, id).await?.if_allowed(caller, false)
    }

    /// For stopping and removing, which an admin may do to anyone's thread.
    pub async fn by_owner_or_admin(
        control: &'a Control,
        caller: &Caller,
        id: &ThreadId,
    ) -> Result<Self> {
        Self::by_member(control, caller, id).await?.if_allowed(caller, caller.is_admin())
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
            body,
        };
        self.frames.extend((!thread.spare).then(|| Frame::of(&event)));
        event
    }

    pub fn notice(&mut self, message: impl Into<String>) {
        self.log(Actor::Platform, EventBody::Notice { message: message.into() });
    }

    pub async fn commit(self) -> Result<ThreadRow> {
        let (tx, thread) = self.finish().await?;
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

    async fn finish(mut self) -> Result<(Tx, ThreadRow)> {
        if self.before.busy && !self.thread.is_busy() && self.thread.waiting_messages == 0 {
            self.thread.quiet_since = self.now;
            self.log(Actor::Platform, EventBody::Settled { open_decisions: 0 });
        }
        let Self { control, mut tx, mut thread, rouse, before, frames, .. } = self;
        // A longer log alone is no news for a list of threads.
        let is_news =
            !thread.spare && thread.view() != Thread { last_seq: thread.last_seq, ..before };
        thread.revision += 1;

        thread.save().run(&mut tx).await?;
        for frame in &frames {
            sql!("INSERT INTO events VALUES ($1, $2, $3)", thread.id, frame.seq, &*frame.json)
                .run(&mut tx)
                .await?;
        }

        let news = is_news.then(|| StreamMessage::Thread { thread: Box::new(thread.view()) });
        let (control, id, org, due_at) =
            (control.clone(), thread.id.clone(), thread.org_id.clone(), thread.due_at());
        tx.after_commit(move || {
            if rouse {
                control.rouse(&id);
            }
            control.hub.publish(&id, frames);
            if let Some(news) = news {
                control.hub.announce(&org, &news);
            }
            control.alarm.set(due_at);
        });
        Ok((tx, thread))
    }

    fn if_allowed(self, caller: &Caller, anyway: bool) -> Result<Self> {
        if anyway || self.thread.owner_id == *caller.id() {
            return Ok(self);
        }
        let message =
            "You can read this thread, but only its owner acts in it. Start one of your own.";
        Err(ErrorCode::Forbidden.because(message).into())
    }
}
