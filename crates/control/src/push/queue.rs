//! The messages that wait. The transaction that logs an event queues them, one for each device.

use std::time::Duration;

use ongoing_types::{DeliveryId, Event, PushKind, SubscriptionId, Timestamp};

use super::{
    message::Message,
    request::{self, Outcome},
};
use crate::{
    Control, Result,
    courier::{self, Queue},
    servers::Notice,
    store::{Flag, Json, Sql},
    threads::Edit,
    tokens::new_id,
};

/// A page that shows a thread marks it as read within this time, and so calls the message off.
const TIME_TO_SEE: Duration = Duration::from_secs(3);

/// Tells the thread's owner of an event that was just logged, on the devices that want its kind.
pub async fn announce(edit: &mut Edit<'_>, event: &Event) -> Result<()> {
    let Some((message, kind, expires_at)) = Message::of(edit, event) else { return Ok(()) };
    let devices = sql!(
        "SELECT device.id, kinds FROM push_subscriptions AS device
         LEFT JOIN sessions ON id_hash = session_hash LEFT JOIN api_keys ON api_keys.id = api_key_id
         WHERE device.user_id = $1 AND COALESCE(sessions.expires_at, api_keys.expires_at, $2) >= $2",
        edit.thread.owner_id,
        edit.now,
    );
    let devices: Vec<(SubscriptionId, Json<Vec<PushKind>>)> = devices.all(&mut edit.tx).await?;
    let due_at = if kind == PushKind::FinishedTurn { edit.now + TIME_TO_SEE } else { edit.now };
    for (device, _) in devices.iter().filter(|(_, Json(kinds))| kinds.contains(&kind)) {
        let statement = sql!(
            "INSERT INTO push_messages VALUES ($1, $2, $3, $4, $5, 0, $6, $7)",
            new_id::<DeliveryId>(),
            device,
            edit.thread.id,
            kind.as_str(),
            Json(&message),
            due_at,
            expires_at,
        );
        statement.run(&mut edit.tx).await?;
        edit.tx.notify(Notice::PushQueued);
    }
    Ok(())
}

/// Each device is a lane.
#[derive(Default)]
pub struct Messages;

impl Queue for Messages {
    type Id = DeliveryId;
    const LANES_AT_ONCE: usize = 32;

    fn next(&self, busy: &[String]) -> Sql {
        let query = sql!("SELECT id, subscription_id, due_at FROM push_messages WHERE TRUE");
        (busy.iter().fold(query, |query, id| query.push_with(" AND subscription_id <> ", id)))
            .push(" ORDER BY due_at LIMIT 1")
    }

    async fn attempt(&self, control: &Control, id: &DeliveryId) -> Result<()> {
        let query = sql!(
            "SELECT queued.*, sealed_address, unread FROM push_messages AS queued
             JOIN push_subscriptions ON push_subscriptions.id = subscription_id
             JOIN threads ON threads.id = thread_id WHERE queued.id = $1",
            id,
        );
        let queued = query.optional::<Queued>(&mut *control.store.read().await?).await?;
        let Some(queued) = queued else { return Ok(()) };
        let statement = match queued.send(control).await? {
            Some(Outcome::Postponed(_, asked_for)) => sql!(
                "UPDATE push_messages SET failures = failures + 1, due_at = $2 WHERE id = $1",
                id,
                control.now() + courier::pause(queued.failures, asked_for),
            ),
            _ => sql!("DELETE FROM push_messages WHERE id = $1", id),
        };
        let mut tx = control.store.write().await?;
        tx.spare_memos();
        statement.run(&mut tx).await?;
        tx.commit().await
    }
}

#[derive(sqlx::FromRow)]
struct Queued {
    subscription_id: SubscriptionId,
    sealed_address: String,
    kind: PushKind,
    message: Json<Message>,
    #[sqlx(try_from = "i64")]
    failures: u32,
    expires_at: Timestamp,
    #[sqlx(try_from = "Flag")]
    unread: bool,
}

impl Queued {
    /// `None` if it has nothing to tell any more.
    async fn send(&self, control: &Control) -> Result<Option<Outcome>> {
        let (Self { subscription_id: device, sealed_address, message, .. }, now) =
            (self, control.now());
        if self.expires_at <= now || !self.is_news(control).await? {
            return Ok(None);
        }
        let lasts = self.expires_at.since(now);
        let outcome = request::send(control, device, sealed_address, &message.0, lasts).await?;
        if let Outcome::Refused(why) | Outcome::Postponed(why, _) = &outcome {
            tracing::warn!(subscription = %device, "A notification was not sent. {why}");
        }
        Ok(Some(outcome))
    }

    async fn is_news(&self, control: &Control) -> Result<bool> {
        let still_open = match self.kind {
            PushKind::FailedRun => return Ok(true),
            PushKind::FinishedTurn => return Ok(self.unread),
            PushKind::Permission => "SELECT 1 FROM permissions",
            PushKind::Decision => "SELECT 1 FROM decisions",
        };
        let query = sql!(still_open)
            .push_with(" WHERE expires_at IS NOT NULL AND id = ", &self.message.0.tag);
        query.exists(&mut *control.store.read().await?).await
    }
}
