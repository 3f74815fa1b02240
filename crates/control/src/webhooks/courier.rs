//! Each subscription has a task of its own that sends its deliveries, so a slow receiver holds up no
//! other. It sends one thread's events one at a time, and several threads' at once.

use std::{collections::HashMap, sync::Arc, time::Duration};

use ongoing_types::{DeliveryId, OrgId, WebhookId};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::{WebhookRow, deliveries, request};
use crate::{
    Control, Result,
    alarm::Alarm,
    courier::{Courier, Queue},
    store::{Sql, Tx},
};

const FORGET_EVERY: Duration = Duration::from_hours(1);

#[derive(Default)]
pub struct Couriers(Mutex<HashMap<OrgId, HashMap<WebhookId, Hired>>>);

struct Hired {
    courier: Arc<Courier<Deliveries>>,
    dismissed: CancellationToken,
}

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
    let (courier, dismissed) =
        (Courier::new(Deliveries(webhook.clone())), CancellationToken::new());
    let rounds = dismissed.clone().run_until_cancelled_owned(courier.clone().run(control.clone()));
    control.couriers.0.lock().entry(org).or_default().insert(webhook, Hired { courier, dismissed });
    control.spawn(async { _ = rounds.await });
}

/// Has the courier look at its queue, once the transaction has committed.
pub(super) fn rouse(control: &Control, tx: &mut Tx, org: &OrgId, webhook: &WebhookId) {
    let (control, org, webhook) = (control.clone(), org.clone(), webhook.clone());
    tx.after_commit(move || {
        if let Some(hired) = control.couriers.0.lock().get(&org).and_then(|it| it.get(&webhook)) {
            hired.courier.rouse();
        }
    });
}

pub(super) fn dismiss(control: &Control, tx: &mut Tx, org: &OrgId, webhook: &WebhookId) {
    let (control, org, webhook) = (control.clone(), org.clone(), webhook.clone());
    tx.after_commit(move || {
        let mut couriers = control.couriers.0.lock();
        if let Some(hired) = couriers.get_mut(&org).and_then(|it| it.remove(&webhook)) {
            hired.dismissed.cancel();
        }
    });
}

struct Deliveries(WebhookId);

impl Queue for Deliveries {
    type Id = DeliveryId;
    const LANES_AT_ONCE: usize = 8;

    fn next(&self, busy: &[String]) -> Sql {
        let query = sql!(
            "SELECT id, thread_id, due_at FROM webhook_deliveries
             WHERE webhook_id = $1 AND due_at IS NOT NULL
             AND (SELECT paused FROM webhooks WHERE id = $1) = 0",
            self.0,
        );
        (busy.iter().fold(query, |query, thread| query.push_with(" AND thread_id <> ", thread)))
            .push(" ORDER BY due_at, position LIMIT 1")
    }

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
