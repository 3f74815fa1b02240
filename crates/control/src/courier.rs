//! Sends the rows of a queue to other servers as they fall due. Rows of one lane go one at a time,
//! and several lanes at once, so a slow receiver holds up no other.

use std::{sync::Arc, time::Duration};

use ongoing_types::Timestamp;
use parking_lot::Mutex;
use reqwest::header::{HeaderMap, RETRY_AFTER};
use sqlx::{Any, Decode, Type};

use crate::{Control, Result, alarm::Alarm, store::Sql};

const FIRST_RETRY: Duration = Duration::from_secs(5);
const LONGEST_RETRY: Duration = Duration::from_hours(4);
/// Keeps a row from being sent over and over while its result cannot be stored.
const PAUSE_WITHOUT_DATABASE: Duration = Duration::from_secs(30);

pub trait Queue: Send + Sync + 'static {
    type Id: for<'r> Decode<'r, Any> + Type<Any> + Send + Sync + Unpin;
    const LANES_AT_ONCE: usize;

    /// Selects the id, the lane and the time of the first row that is in none of these lanes.
    fn next(&self, busy: &[String]) -> Sql;

    /// The row stays due until its result is stored, so a crash means that it is sent again.
    fn attempt(&self, control: &Control, id: &Self::Id) -> impl Future<Output = Result<()>> + Send;
}

#[derive(Default)]
pub struct Courier<Q> {
    queue: Q,
    alarm: Alarm,
    /// The lanes of which a row is being sent.
    under_way: Mutex<Vec<String>>,
}

impl<Q: Queue> Courier<Q> {
    pub fn new(queue: Q) -> Arc<Self> {
        Arc::new(Self { queue, alarm: Alarm::default(), under_way: Mutex::default() })
    }

    /// Has it look at its queue, after a commit.
    pub fn rouse(&self) {
        self.alarm.set(Timestamp::default());
    }

    pub async fn run(self: Arc<Self>, control: Control) {
        self.alarm.keep(&control.options.clock, || self.send_due(&control)).await
    }

    /// Starts on what is due, and returns when the next row is.
    async fn send_due(self: &Arc<Self>, control: &Control) -> Result<Option<Timestamp>> {
        loop {
            // Taken before the read, which so sees the result of every attempt that is not in it.
            let under_way = self.under_way.lock().clone();
            if under_way.len() >= Q::LANES_AT_ONCE {
                return Ok(None);
            }
            let next: Option<(Q::Id, String, Timestamp)> =
                self.queue.next(&under_way).optional(&mut *control.store.read().await?).await?;
            let Some((id, lane, due_at)) = next else { return Ok(None) };
            if due_at > control.now() {
                return Ok(Some(due_at));
            }

            self.under_way.lock().push(lane.clone());
            let (courier, own) = (self.clone(), control.clone());
            control.spawn(async move {
                // Another server may take the queue over once this one's term has ended.
                if let Some(Err(_)) = own.term().run(courier.queue.attempt(&own, &id)).await {
                    own.sleep(PAUSE_WITHOUT_DATABASE).await;
                }
                courier.under_way.lock().retain(|other| *other != lane);
                courier.rouse();
            });
        }
    }
}

/// Before the next attempt. The jitter keeps all that failed together from coming back together.
pub fn pause(earlier_failures: u32, asked_for: Option<Duration>) -> Duration {
    let backoff = FIRST_RETRY.saturating_mul(3_u32.saturating_pow(earlier_failures));
    let pause = backoff.max(asked_for.unwrap_or_default()).min(LONGEST_RETRY);
    pause.mul_f64(rand::random_range(1.0..1.25))
}

/// The pause that a receiver asks for.
pub fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    headers.get(RETRY_AFTER)?.to_str().ok()?.parse().ok().map(Duration::from_secs)
}
