//! Each subscription has a task of its own that sends its deliveries, so a slow receiver holds up no
//! other. It sends one thread's events one at a time, and several threads' at once.

use std::{collections::HashMap, sync::Arc, time::Duration};

use ongoing_types::{DeliveryId, OrgId, WebhookId};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::{WebhookRow, deliveries, request};
use crate::{
    Control, Result,
    alarm::Alarm,
    courier::{Courier, Queue},
    servers::{Cache, Notice},
    store::{Connection, Sql, Tx},
};

const FORGET_EVERY: Duration = Duration::from_hours(1);

/// Every server knows the subscriptions, and one runs their couriers.
#[derive(Default)]
pub struct Couriers(watch::Sender<HashMap<OrgId, Hired>>);

type Hired = HashMap<WebhookId, Arc<Courier<Deliveries>>>;

impl Couriers {
    /// Whether the organization has any subscription, which spares the others a query.
    pub fn serve(&self, org: &OrgId) -> bool {
        self.0.borrow().get(org).is_some_and(|couriers| !couriers.is_empty())
    }

    pub fn rouse(&self, org: &OrgId, webhook: &WebhookId) {
        if let Some(courier) = self.0.borrow().get(org).and_then(|it| it.get(webhook)) {
            courier.rouse();
        }
    }

    pub fn rouse_all(&self) {
        self.0.borrow().values().flat_map(Hired::values).for_each(|courier| courier.rouse());
    }

    fn set(&self, org: OrgId, webhooks: Vec<(WebhookId,)>) {
        self.0.send_modify(|by_org| {
            let mut before = by_org.remove(&org).unwrap_or_default();
            let hire = |(id,): (WebhookId,)| {
                (id.clone(), before.remove(&id).unwrap_or_else(|| Courier::new(Deliveries(id))))
            };
            by_org.insert(org, webhooks.into_iter().map(hire).collect());
        });
    }
}

/// Has to finish before the first event is logged.
pub async fn start(control: &Control) -> Result<()> {
    // In a transaction, so that no reload for another server's change is overwritten.
    let mut tx = control.store.write().await?;
    for (org,) in sql!("SELECT DISTINCT org_id FROM webhooks").all(&mut tx).await? {
        reload(control, &mut tx, &org).await?;
    }
    drop(tx);
    control.spawn_alone("webhooks", run_couriers);
    control.spawn_alone("old deliveries", async |sweeper| {
        let pass = async || {
            let next = sweeper.now() + FORGET_EVERY;
            deliveries::forget_old(&sweeper).await.map(|()| Some(next))
        };
        Alarm::default().keep(&sweeper.options.clock, pass).await
    });
    Ok(())
}

pub async fn reload(control: &Control, db: &mut Connection, org: &OrgId) -> Result<()> {
    control.couriers.set(org.clone(), subscriptions(org).all(db).await?);
    Ok(())
}

/// For a transaction that has added or removed a subscription.
pub(super) async fn changed(control: &Control, tx: &mut Tx, org: &OrgId) -> Result<()> {
    let (control, org, webhooks) =
        (control.clone(), org.clone(), subscriptions(org).all(tx).await?);
    tx.outdate(Cache::Webhooks(org.clone()));
    tx.after_commit(move || control.couriers.set(org, webhooks));
    Ok(())
}

/// Has the courier look at its queue, once the transaction has committed.
pub(super) fn rouse(tx: &mut Tx, org: &OrgId, webhook: &WebhookId) {
    tx.notify(Notice::DeliveriesDue(org.clone(), webhook.clone()));
}

async fn run_couriers(control: Control) {
    let (mut hired, mut running) = (control.couriers.0.subscribe(), HashMap::new());
    loop {
        let mut before = std::mem::take(&mut running);
        for (id, courier) in hired.borrow_and_update().values().flatten() {
            let start = || {
                let dismissed = CancellationToken::new();
                let rounds = courier.clone().run(control.clone());
                let rounds = dismissed.clone().run_until_cancelled_owned(rounds);
                control.spawn(async { _ = rounds.await });
                dismissed.drop_guard()
            };
            running.insert(id.clone(), before.remove(id).unwrap_or_else(start));
        }
        drop(before);
        _ = hired.changed().await;
    }
}

fn subscriptions(org: &OrgId) -> Sql {
    sql!("SELECT id FROM webhooks WHERE org_id = $1", org)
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
