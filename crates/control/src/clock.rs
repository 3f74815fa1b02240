//! The one source of the time.

use std::time::Duration;

use ongoing_types::Timestamp;
use time::OffsetDateTime;
use tokio::sync::watch;

/// The system's time, plus however far it was advanced. Clones share that.
#[derive(Clone, Default)]
pub struct Clock {
    ahead: watch::Sender<Duration>,
}

impl Clock {
    pub fn now(&self) -> Timestamp {
        Timestamp::from(OffsetDateTime::now_utc()) + *self.ahead.borrow()
    }

    /// Lets a test pass days at once. Nothing in the product calls it.
    pub fn advance(&self, by: Duration) {
        self.ahead.send_modify(|ahead| *ahead += by);
    }

    pub async fn sleep_until(&self, time: Timestamp) {
        // Tokio's timers stand still while a laptop is suspended, so look up now and then.
        const LONGEST_NAP: Duration = Duration::from_secs(30);
        let mut advanced = self.ahead.subscribe();
        while self.now() < time {
            let nap = time.since(self.now()).min(LONGEST_NAP);
            let _ = tokio::time::timeout(nap, advanced.changed()).await;
        }
    }
}
