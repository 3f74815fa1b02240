//! A loop that sleeps until its next deadline. The deadlines themselves are columns, so a server
//! that starts simply finds what fell due while none ran.

use std::{
    sync::atomic::{AtomicI64, Ordering},
    time::Duration,
};

use ongoing_types::Timestamp;
use tokio::sync::Notify;

use crate::{Clock, Result};

const RETRY_AFTER: Duration = Duration::from_secs(1);
const NEVER: Timestamp = Timestamp(i64::MAX);

#[derive(Default)]
pub struct Alarm {
    set_for: AtomicI64,
    earlier: Notify,
}

impl Alarm {
    /// Tells the loop of a deadline that has been committed.
    pub fn set(&self, time: Timestamp) {
        if time.0 < self.set_for.load(Ordering::SeqCst) {
            self.earlier.notify_one();
        }
    }

    /// `pass` does what is due, and returns the next deadline.
    pub async fn keep<F>(&self, clock: &Clock, pass: impl Fn() -> F)
    where
        F: Future<Output = Result<Option<Timestamp>>>,
    {
        loop {
            // During a pass every new deadline rings, since the pass may have read too early for it.
            self.set_for.store(NEVER.0, Ordering::SeqCst);
            let next = pass().await.map_or(clock.now() + RETRY_AFTER, |next| next.unwrap_or(NEVER));
            self.set_for.store(next.0, Ordering::SeqCst);
            tokio::select! {
                () = clock.sleep_until(next) => {}
                () = self.earlier.notified() => {}
            }
        }
    }
}
