//! Where requests for a thread's workspace wait for its driver to have a link, and where the driver
//! sees whether any of them still uses it.

use std::{io, sync::Arc};

use ongoing_link::{MAX_STREAMS, Opener, Stream};
use ongoing_types::ApiError;
use parking_lot::Mutex;
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore, oneshot, watch};

/// More wait their turn. Most of a link's streams are for the connections that the runner relays.
const MAX_REQUESTS: usize = MAX_STREAMS / 8;

#[derive(Default)]
pub struct Door {
    state: Mutex<State>,
    /// Each pass holds a receiver.
    passes: watch::Sender<()>,
    entered: Notify,
    changed: Arc<Notify>,
}

/// The use of a link. Unless the sandbox has to stop at once, it stays while a pass is held.
#[derive(Clone)]
pub struct Pass {
    /// Told when the workspace's size may have changed.
    pub changed: Arc<Notify>,
    opener: Opener,
    places: Arc<Semaphore>,
    _counted: Option<watch::Receiver<()>>,
}

#[derive(Default)]
struct State {
    open: Option<Pass>,
    waiting: Vec<oneshot::Sender<Result<Pass, ApiError>>>,
}

impl Door {
    pub fn knock(&self) -> oneshot::Receiver<Result<Pass, ApiError>> {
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
                _counted: None,
            })
            .clone();
        self.admit(&mut state);
        pass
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
        for reply in self.state.lock().waiting.drain(..) {
            reply.send(Err(error.clone())).ok();
        }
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

    fn admit(&self, State { open, waiting }: &mut State) {
        let Some(pass) = open.as_ref().filter(|pass| !pass.opener.is_closed()) else { return };
        for reply in waiting.drain(..) {
            reply.send(Ok(Pass { _counted: Some(self.passes.subscribe()), ..pass.clone() })).ok();
            self.entered.notify_one();
        }
    }
}

impl Pass {
    /// The permit is to be held for as long as the stream.
    pub async fn open(&self) -> io::Result<(Stream, OwnedSemaphorePermit)> {
        let place = self.places.clone().acquire_owned().await.map_err(io::Error::other)?;
        Ok((self.opener.open().await?, place))
    }
}
