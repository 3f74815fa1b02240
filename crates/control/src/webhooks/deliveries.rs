//! The queue of deliveries, and the record of what became of them.

use std::time::Duration;

use ongoing_types::{
    ApiError, Delivery, DeliveryAttempt, DeliveryId, DeliveryQuery, DeliveryStatus, Page, ThreadId,
    Timestamp, WebhookId,
};
use serde::Deserialize;

use super::{WebhookRow, courier, kinds, request::Outcome};
use crate::{
    Caller, Control, Result,
    courier::pause,
    events::Frame,
    fields, idempotency,
    store::{Connection, Json, Tx},
    threads::ThreadRow,
    tokens::new_id,
};

const DEFAULT_LIMIT: u32 = 50;
const GIVE_UP_AFTER: Duration = Duration::from_hours(24);
const KEPT_FOR: Duration = Duration::from_hours(7 * 24);
const KEPT_ATTEMPTS: usize = 20;
/// By this status a receiver says that it wants no more.
const GONE: u16 = 410;

/// The newest first.
pub async fn list(
    control: &Control,
    caller: &Caller,
    webhook: &WebhookId,
    query: DeliveryQuery,
) -> Result<Page<Delivery>> {
    let mut db = control.store.read().await?;
    WebhookRow::find(&mut db, caller, webhook).await?;
    let limit = fields::page_size(query.limit, DEFAULT_LIMIT)?;
    let mut sql = sql!("SELECT * FROM webhook_deliveries WHERE webhook_id = $1", webhook);
    if let Some(status) = query.status {
        sql = sql.push_with(" AND status = ", &status.as_str());
    }
    if let Some((position, _)) = fields::cursor::<DeliveryId>(query.cursor)? {
        sql = sql.push_with(" AND position < ", &position);
    }
    let rows = sql.push_with(" ORDER BY position DESC LIMIT ", &(limit + 1)).all(&mut db).await?;
    let Page { items, next_cursor } =
        fields::page(rows, limit, |last: &DeliveryRow| (last.position, last.id.to_string()));
    Ok(Page { items: items.into_iter().map(DeliveryRow::view).collect(), next_cursor })
}

pub async fn get(
    control: &Control,
    caller: &Caller,
    webhook: &WebhookId,
    id: &DeliveryId,
) -> Result<Delivery> {
    Ok(DeliveryRow::find(&mut *control.store.read().await?, caller, webhook, id).await?.view())
}

pub async fn redeliver(
    control: &Control,
    caller: &Caller,
    webhook: &WebhookId,
    id: &DeliveryId,
) -> Result<Delivery> {
    let (mut tx, now) = (control.store.write().await?, control.now());
    let mut delivery = DeliveryRow::find(&mut tx, caller, webhook, id).await?;
    (delivery.status, delivery.queued_at, delivery.due_at) =
        (DeliveryStatus::Pending, now, Some(now));
    delivery.save(&mut tx).await?;
    courier::rouse(&mut tx, caller.org(), webhook);
    idempotency::commit(control, caller, tx, delivery.view()).await
}

/// Queues the events that this transaction logs, for each subscription that wants them.
pub(crate) async fn enqueue(
    control: &Control,
    tx: &mut Tx,
    thread: &ThreadRow,
    frames: &[Frame],
) -> Result<()> {
    #[derive(Deserialize)]
    struct Logged<'a> {
        kind: &'a str,
    }

    if frames.is_empty() || !control.couriers.serve(&thread.org_id) {
        return Ok(());
    }
    let query = sql!(
        "SELECT id, kinds,
           (SELECT COALESCE(MAX(position), 0) FROM webhook_deliveries WHERE webhook_id = webhooks.id)
         FROM webhooks WHERE org_id = $1 AND paused = 0 AND (thread_id IS NULL OR thread_id = $2)",
        thread.org_id,
        thread.id,
    );
    let mut webhooks: Vec<(WebhookId, Json<Vec<String>>, i64)> = query.all(tx).await?;
    for frame in frames {
        let Logged { kind } = serde_json::from_str(&frame.json).expect("an event");
        for (webhook, _, position) in webhooks.iter_mut().filter(|it| kinds::include(&it.1.0, kind))
        {
            *position += 1;
            let statement = sql!(
                "INSERT INTO webhook_deliveries
                 VALUES ($1, $2, $3, $4, $5, $6, 'pending', '[]', $7, $7, $7)",
                new_id::<DeliveryId>(),
                *webhook,
                *position,
                thread.id,
                frame.seq,
                kind,
                control.now(),
            );
            statement.run(tx).await?;
            courier::rouse(tx, &thread.org_id, webhook);
        }
    }
    Ok(())
}

/// Makes all that wait for a retry due now.
pub(super) async fn hasten(tx: &mut Tx, webhook: &WebhookId, now: Timestamp) -> Result<()> {
    let statement =
        "UPDATE webhook_deliveries SET due_at = $2 WHERE webhook_id = $1 AND due_at > $2";
    sql!(statement, webhook, now).run(tx).await.map(drop)
}

/// Stores an attempt, and with it whether and when there is another.
pub(super) async fn record(control: &Control, id: &DeliveryId, outcome: Outcome) -> Result<()> {
    let Outcome { attempt, retry_after } = outcome;
    let (mut tx, now) = (control.store.write().await?, control.now());
    tx.spare_memos();
    let query = sql!("SELECT * FROM webhook_deliveries WHERE id = $1", id);
    let Some(mut delivery) = query.optional::<DeliveryRow>(&mut tx).await? else { return Ok(()) };

    let gone = attempt.response_status == Some(GONE);
    let statement = sql!(
        "UPDATE webhooks SET last_attempt = $2, paused = paused | $3 WHERE id = $1",
        delivery.webhook_id,
        Json(&attempt),
        gone,
    );
    statement.run(&mut tx).await?;

    let (attempts, deadline) = (&mut delivery.attempts.0, delivery.queued_at + GIVE_UP_AFTER);
    let failures = attempts.iter().filter(|it| it.at >= delivery.queued_at).count();
    (delivery.status, delivery.due_at) = match attempt.error {
        None => (DeliveryStatus::Delivered, None),
        Some(_) if gone || now >= deadline => (DeliveryStatus::Failed, None),
        Some(_) => {
            (DeliveryStatus::Pending, Some(deadline.min(now + pause(failures as u32, retry_after))))
        }
    };
    attempts.push(attempt);
    attempts.drain(..attempts.len().saturating_sub(KEPT_ATTEMPTS));
    delivery.save(&mut tx).await?;
    tx.commit().await
}

/// In batches, so that the writer is never held for long.
pub(super) async fn forget_old(control: &Control) -> Result<()> {
    let statement = "DELETE FROM webhook_deliveries WHERE id IN
         (SELECT id FROM webhook_deliveries WHERE queued_at <= $1 LIMIT 500)";
    let cutoff = control.now() - KEPT_FOR;
    while control.store.execute(sql!(statement, cutoff)).await? > 0 {}
    Ok(())
}

#[derive(sqlx::FromRow)]
struct DeliveryRow {
    id: DeliveryId,
    webhook_id: WebhookId,
    position: i64,
    thread_id: ThreadId,
    #[sqlx(try_from = "i64")]
    seq: u64,
    kind: String,
    status: DeliveryStatus,
    attempts: Json<Vec<DeliveryAttempt>>,
    created_at: Timestamp,
    queued_at: Timestamp,
    due_at: Option<Timestamp>,
}

impl DeliveryRow {
    async fn find(
        db: &mut Connection,
        caller: &Caller,
        webhook: &WebhookId,
        id: &DeliveryId,
    ) -> Result<Self> {
        WebhookRow::find(db, caller, webhook).await?;
        let query =
            sql!("SELECT * FROM webhook_deliveries WHERE id = $1 AND webhook_id = $2", id, webhook);
        Ok(query.optional(db).await?.ok_or_else(|| ApiError::not_found("delivery"))?)
    }

    async fn save(&self, tx: &mut Tx) -> Result<()> {
        let statement = sql!(
            "UPDATE webhook_deliveries SET status = $2, attempts = $3, queued_at = $4, due_at = $5
             WHERE id = $1",
            self.id,
            self.status.as_str(),
            self.attempts,
            self.queued_at,
            self.due_at,
        );
        statement.run(tx).await.map(drop)
    }

    fn view(self) -> Delivery {
        Delivery {
            id: self.id,
            thread_id: self.thread_id,
            seq: self.seq,
            kind: self.kind,
            status: self.status,
            attempts: self.attempts.0,
            next_attempt_at: self.due_at,
            created_at: self.created_at,
        }
    }
}
