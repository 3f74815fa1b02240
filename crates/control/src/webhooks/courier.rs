//! Each subscription has a task of its own that sends its deliveries, so a slow receiver holds up no
//! other. It sends one thread's events one at a time, and several threads' at once.

use std::{collections::HashMap, sync::Arc, time::Duration};

use ongoing_types::{DeliveryId, OrgId, ThreadId, Timestamp, WebhookId};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::{WebhookRow, deliveries, request};
use crate::{Control, Result, alarm::Alarm, store::Tx};

const THREADS_AT_ONCE: usize = 8;
const FORGET_EVERY: Duration = Duration::from_hours(1);
/// Keeps a delivery from being sent over and over while its result cannot be stored.
const PAUSE_WITHOUT_DATABASE: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Couriers(Mutex<HashMap<OrgId, HashMap<WebhookId, Arc<Courier>>>>);

impl Couriers {
    /// Whether the organization has any subscription, which spares the others a query.
    pub fn serve(&self, org: &OrgId) -> bool {
        self.0.lock().get(org).is_some_and(|couriers| !couriers.is_empty())
    }
}

/// Has to finish before the first event is logged.
pub async fn start(control: &Control) -> Result<()> {
    let query = sql!("SELECT org_id, id FROM webhooks");
    for (org, id) in query.all(&mut *control.store.read().await?).await? {
        hire(control, org, id);
    }
    let sweeper = control.clone();
    control.spawn(async move {
        let pass = async || {
            let next = sweeper.now() + FORGET_EVERY;
            deliveries::forget_old(&sweeper).await.map(|()| Some(next))
        };
        Alarm::default().keep(&sweeper.options.clock, pass).await
    });
    Ok(())
}

pub(super) fn hire(control: &Control, org: OrgId, webhook: WebhookId) {
    let courier = Arc::new(Courier {
        webhook: webhook.clone(),
        alarm: Alarm::default(),
        under_way: Mutex::default(),
        dismissed: CancellationToken::new(),
    });
    control.couriers.0.lock().entry(org).or_default().insert(webhook, courier.clone());
    let own = control.clone();
    control.spawn(async move {
        let rounds = courier.alarm.keep(&own.options.clock, || courier.send_due(&own));
        courier.dismissed.run_until_cancelled(rounds).await;
    });
}

/// Has the courier look at its queue, once the transaction has committed.
pub(super) fn rouse(control: &Control, tx: &mut Tx, org: &OrgId, webhook: &WebhookId) {
    let (control, org, webhook) = (control.clone(), org.clone(), webhook.clone());
    tx.after_commit(move || {
        if let Some(courier) = control.couriers.0.lock().get(&org).and_then(|it| it.get(&webhook)) {
            courier.rouse();
        }
    });
}

pub(super) fn dismiss(control: &Control, tx: &mut Tx, org: &OrgId, webhook: &WebhookId) {
    let (control, org, webhook) = (control.clone(), org.clone(), webhook.clone());
    tx.after_commit(move || {
        let mut couriers = control.couriers.0.lock();
        if let Some(courier) = couriers.get_mut(&org).and_then(|it| it.remove(&webhook)) {
            courier.dismissed.cancel();
        }
    });
}

struct Courier {
    webhook: WebhookId,
    alarm: Alarm,
    /// The threads of which an event is being sent.
    under_way: Mutex<Vec<ThreadId>>,
    dismissed: CancellationToken,
}

impl Courier {
    fn rouse(&self) {
        self.alarm.set(Timestamp::default());
    }

    /// Starts on what is due, and returns when the next delivery is.
    async fn send_due(self: &Arc<Self>, control: &Control) -> Result<Option<Timestamp>> {
        loop {
            // Taken before the read, which so sees the result of every attempt that is not in it.
            let under_way = self.under_way.lock().clone();
            if under_way.len() >= THREADS_AT_ONCE {
                return Ok(None);
            }
            let query = sql!(
                "SELECT id, thread_id, due_at FROM webhook_deliveries
                 WHERE webhook_id = $1 AND due_at IS NOT NULL
                 AND (SELECT paused FROM webhooks WHERE id = $1) = 0",
                self.webhook,
            );
            let query = (under_way.iter())
                .fold(query, |query, thread| query.push_with(" AND thread_id <> ", thread))
                .push(" ORDER BY due_at, position LIMIT 1");
            let next: Option<(DeliveryId, ThreadId, Timestamp)> =
                query.optional(&mut *control.store.read().await?).await?;
            let Some((id, thread, due_at)) = next else { return Ok(None) };
            if due_at > control.now() {
                return Ok(Some(due_at));
            }

            self.under_way.lock().push(thread.clone());
            let (courier, own) = (self.clone(), control.clone());
            control.spawn(async move {
                if courier.attempt(&own, &id).await.is_err() {
                    own.sleep(PAUSE_WITHOUT_DATABASE).await;
                }
                courier.under_way.lock().retain(|other| *other != thread);
                courier.rouse();
            });
        }
    }

    /// The delivery stays due until its result is stored, so a crash means that it is sent again.
    async fn attempt(&self, control: &Control, id: &DeliveryId) -> Result<()> {
        #[derive(sqlx::FromRow)]
        struct Parcel {
            #[sqlx(flatten)]
            webhook: WebhookRow,
            event: String,
        }

        let query = sql!(
            "SELECT webhooks.*, event FROM webhook_deliveries AS delivery
             JOIN webhooks ON webhooks.id = webhook_id
             JOIN events ON events.thread_id = delivery.thread_id AND events.seq = delivery.seq
             WHERE delivery.id = $1",
            id,
        );
        let parcel = query.optional(&mut *control.store.read().await?).await?;
        // Its thread or its subscription has just been deleted.
        let Some(Parcel { webhook, event }) = parcel else { return Ok(()) };
        deliveries::record(control, id, request::send(control, &webhook, id, event).await).await
    }
}
