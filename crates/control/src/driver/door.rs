//! Where requests for a thread's workspace wait for its driver to have a link, and where the driver
//! sees whether any of them still uses it.

use std::{io, sync::Arc};

use ongoing_link::{
    MAX_STREAMS, Opener, Stream,
    tunnel::{Destination, MAX_PORT_TUNNELS, MAX_TERMINALS},
};
use ongoing_types::{ApiError, Timestamp};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore, oneshot, watch};

use crate::{
    Control,
    servers::{Member, calls},
};

/// More wait their turn. Most of a link's streams are for the connections that the runner relays.
const MAX_REQUESTS: usize = MAX_STREAMS / 12;

#[derive(Default)]
pub struct Door {
    pub activity: Activity,
    pub changed: Arc<Notify>,
    /// Told when a visit is to make room for another sandbox.
    pub crowded: Notify,
    state: Mutex<State>,
    /// Each pass holds a receiver.
    passes: watch::Sender<()>,
    entered: Notify,
}

/// The use of a link. Unless the sandbox has to stop at once, it stays while a pass is held.
#[derive(Clone)]
pub struct Pass {
    /// Told when the workspace's size may have changed.
    pub changed: Arc<Notify>,
    pub activity: Activity,
    opener: Opener,
    places: Arc<Semaphore>,
    terminal_places: Arc<Semaphore>,
    port_places: Arc<Semaphore>,
    /// Keeps the call, if `opener` leads to another server.
    call: Option<watch::Receiver<()>>,
    _counted: Option<watch::Receiver<()>>,
}

/// A stream's share of its link, to be held for as long as the stream.
pub struct Place {
    _permit: OwnedSemaphorePermit,
    _call: Option<watch::Receiver<()>>,
}

/// Tunnels last, so they take no places from requests, or from the other kind.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Lane {
    Request,
    Terminal,
    Port,
}

/// A pass, or else the other server that drives the thread.
pub type Answer = Result<Result<Pass, Member>, ApiError>;

/// When a person last did something in the sandbox, which puts off its sleep.
#[derive(Clone, Default)]
pub struct Activity(watch::Sender<Option<Timestamp>>);

#[derive(Default)]
struct State {
    open: Option<Pass>,
    waiting: Vec<oneshot::Sender<Answer>>,
}

impl Door {
    pub fn knock(&self) -> oneshot::Receiver<Answer> {
        let (reply, answer) = oneshot::channel();
        let mut state = self.state.lock();
        state.waiting.retain(|reply| !reply.is_closed());
        state.waiting.push(reply);
        self.admit(&mut state);
        answer
    }

    /// A door that is still open keeps its link. The pass that it returns keeps no sandbox.
    pub fn open(&self, opener: &Opener) -> Pass {
        let mut state = self.state.lock();
        state.open.take_if(|pass| pass.opener.is_closed());
        let pass = state
            .open
            .get_or_insert_with(|| Pass {
                changed: self.changed.clone(),
                opener: opener.clone(),
                places: Arc::new(Semaphore::new(MAX_REQUESTS)),
                activity: self.activity.clone(),
                // A connection comes before the one that it displaces goes.
                terminal_places: Arc::new(Semaphore::new(2 * MAX_TERMINALS)),
                port_places: Arc::new(Semaphore::new(MAX_PORT_TUNNELS)),
                call: None,
                _counted: None,
            })
            .clone();
        self.admit(&mut state);
        pass
    }

    /// The one pass of a door that stands in for another server's.
    pub fn forwarded(&self, opener: &Opener, call: watch::Receiver<()>) -> Pass {
        Pass { call: Some(call), _counted: Some(self.passes.subscribe()), ..self.open(opener) }
    }

    /// Requests wait from now on.
    pub fn close(&self) {
        self.state.lock().open = None;
    }

    /// Says whether it did.
    pub fn close_if_vacant(&self) -> bool {
        let mut state = self.state.lock();
        let is_vacant = !self.is_in_use();
        state.open.take_if(|_| is_vacant);
        is_vacant
    }

    pub async fn close_when_vacant(&self) {
        while !self.close_if_vacant() {
            self.vacant().await;
        }
    }

    /// Fails the requests that wait.
    pub fn refuse(&self, error: &ApiError) {
        self.turn_away(&Err(error.clone()));
    }

    pub fn redirect(&self, to: Member) {
        self.turn_away(&Ok(Err(to)));
    }

    pub fn is_awaited(&self) -> bool {
        self.state.lock().waiting.iter().any(|reply| !reply.is_closed())
    }

    pub fn is_in_use(&self) -> bool {
        !self.passes.is_closed()
    }

    pub async fn vacant(&self) {
        self.passes.closed().await;
    }

    /// Finishes if a pass was given since it last finished.
    pub async fn entered(&self) {
        self.entered.notified().await;
    }

    fn turn_away(&self, answer: &Answer) {
        for reply in self.state.lock().waiting.drain(..) {
            reply.send(answer.clone()).ok();
        }
    }

    fn admit(&self, State { open, waiting }: &mut State) {
        let Some(pass) = open.as_ref().filter(|pass| !pass.opener.is_closed()) else { return };
        for reply in waiting.drain(..) {
            let pass = Pass { _counted: Some(self.passes.subscribe()), ..pass.clone() };
            reply.send(Ok(Ok(pass))).ok();
            self.entered.notify_one();
        }
    }
}

impl Pass {
    pub async fn open(&self) -> io::Result<(Stream, Place)> {
        self.open_in(Lane::Request).await
    }

    pub async fn open_tunnel(&self, to: &Destination) -> io::Result<(Stream, Place)> {
        match to {
            Destination::Terminal(_) => self.open_in(Lane::Terminal).await,
            Destination::Port(_) => self.open_in(Lane::Port).await,
        }
    }

    /// One that keeps no sandbox.
    pub fn uncounted(self) -> Self {
        Self { _counted: None, ..self }
    }

    pub(super) async fn open_in(&self, lane: Lane) -> io::Result<(Stream, Place)> {
        let places = match lane {
            Lane::Request => &self.places,
            Lane::Terminal => &self.terminal_places,
            Lane::Port => &self.port_places,
        };
        let permit = places.clone().acquire_owned().await.map_err(io::Error::other)?;
        let mut stream = self.opener.open().await?;
        if self.call.is_some() {
            // The driving server answers when it has a place on the link too.
            calls::send(&mut stream, &lane).await?;
            calls::receive::<()>(&mut stream).await?;
        }
        Ok((stream, Place { _permit: permit, _call: self.call.clone() }))
    }
}

impl Activity {
    pub fn note(&self, control: &Control) {
        self.0.send_replace(Some(control.now()));
    }

    pub(super) fn last(&self) -> Option<Timestamp> {
        *self.0.borrow()
    }

    pub(super) fn watch(&self) -> watch::Receiver<Option<Timestamp>> {
        self.0.subscribe()
    }
}
