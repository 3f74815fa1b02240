//! A term: one unbroken stretch in which a server is sure that the others count it as alive.

use std::{
    future::poll_fn,
    pin::pin,
    sync::Arc,
    task::Poll,
    time::{Duration, Instant, SystemTime},
};

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

/// How long a heartbeat vouches for its server, from when it was sent.
pub const GOOD_FOR: Duration = Duration::from_secs(8);

#[derive(Clone)]
pub struct Term {
    pub number: u64,
    /// `None` on SQLite, where no other server could take over.
    renewed: Option<Arc<Mutex<Moment>>>,
    ended: CancellationToken,
}

/// By two clocks, since the steady one stands still while a machine is suspended.
#[derive(Clone, Copy)]
pub struct Moment(Instant, SystemTime);

impl Term {
    pub fn endless() -> Self {
        Self { number: 0, renewed: None, ended: CancellationToken::new() }
    }

    pub fn begun(number: u64, at: Moment) -> Self {
        Self { number, renewed: Some(Arc::new(at.into())), ended: CancellationToken::new() }
    }

    /// One that has run out stays over.
    pub fn renew(&self, at: Moment) {
        if let (Some(renewed), false) = (&self.renewed, self.is_over()) {
            *renewed.lock() = at;
        }
    }

    pub fn end(&self) {
        self.ended.cancel();
    }

    pub fn is_over(&self) -> bool {
        if self.left().is_zero() {
            self.end();
        }
        self.ended.is_cancelled()
    }

    /// Ends the term when its time runs out.
    pub async fn expire(&self) {
        while !self.is_over() {
            self.ended.run_until_cancelled(tokio::time::sleep(self.left())).await;
        }
    }

    /// Drops `work` when the term ends. The time is checked before each of its steps, so a process
    /// that was paused for too long takes no further one, whichever of its tasks wakes first.
    pub async fn run<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let mut work = pin!(self.ended.run_until_cancelled(work));
        poll_fn(|cx| if self.is_over() { Poll::Ready(None) } else { work.as_mut().poll(cx) }).await
    }

    fn left(&self) -> Duration {
        let left = |renewed: &Arc<Mutex<Moment>>| GOOD_FOR.saturating_sub(renewed.lock().elapsed());
        self.renewed.as_ref().map_or(GOOD_FOR, left)
    }
}

impl Moment {
    pub fn now() -> Self {
        Self(Instant::now(), SystemTime::now())
    }

    fn elapsed(self) -> Duration {
        self.0.elapsed().max(self.1.elapsed().unwrap_or_default())
    }
}
