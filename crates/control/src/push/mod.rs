//! Notifications by Web Push. A subscription belongs to the session or the key that made it, so
//! whatever takes that away, from signing out to a member's removal, ends it too.

mod encryption;
mod message;
mod queue;
mod request;
mod vapid;

use std::sync::Arc;

use ongoing_types::*;
use tokio::sync::OnceCell;

pub(crate) use queue::announce;

use crate::{
    Caller, Control, Result,
    courier::Courier,
    fields, idempotency,
    store::{Connection, Json},
    tokens::{self, new_id},
};
use message::Message;
use request::{Address, Outcome};

const MAX_PER_PERSON: i64 = 20;

#[derive(Default)]
pub(crate) struct State {
    pub courier: Arc<Courier<queue::Messages>>,
    identity: OnceCell<vapid::Identity>,
}

pub(crate) fn start(control: &Control) {
    control.spawn_alone("push", |control| control.push.courier.clone().run(control));
}

pub async fn key(control: &Control) -> Result<PushKey> {
    Ok(PushKey { public_key: vapid::Identity::of(control).await?.public_key() })
}

pub async fn list(control: &Control, caller: &Caller) -> Result<Page<PushSubscription>> {
    let query = sql!(
        "SELECT * FROM push_subscriptions WHERE user_id = $1 ORDER BY created_at",
        caller.id()
    );
    let rows: Vec<Row> = query.all(&mut *control.store.read().await?).await?;
    Ok(rows.into_iter().map(|row| row.view(caller)).collect())
}

/// It replaces the caller's subscription with the same endpoint, or of the same session.
pub async fn subscribe(
    control: &Control,
    caller: &Caller,
    new: NewPushSubscription,
) -> Result<PushSubscription> {
    let address = Address::check(control, &new.endpoint, new.keys).await?;
    let (id, endpoint_hash): (SubscriptionId, _) = (new_id(), tokens::hash(&address.endpoint));
    let row = Row {
        name: fields::name("name", &new.name.unwrap_or_else(|| address.host()))?,
        kinds: in_order(new.kinds.as_deref().unwrap_or(PushKind::ALL)),
        session_hash: caller.session_hash(),
        sealed_address: address.seal(control, &id),
        created_at: control.now(),
        id,
    };

    let mut tx = control.store.write().await?;
    let replaced = sql!(
        "DELETE FROM push_subscriptions
         WHERE user_id = $1 AND (endpoint_hash = $2 OR session_hash = $3)",
        caller.id(),
        endpoint_hash,
        row.session_hash,
    );
    replaced.run(&mut tx).await?;
    let count = sql!("SELECT COUNT(*) FROM push_subscriptions WHERE user_id = $1", caller.id());
    if count.one::<(i64,)>(&mut tx).await?.0 >= MAX_PER_PERSON {
        let message = format!("You may be notified on {MAX_PER_PERSON} devices. Remove one first.");
        return Err(ErrorCode::Conflict.because(message).into());
    }
    let insert = sql!(
        "INSERT INTO push_subscriptions SELECT $1, $2, $3, $4, $5, $6, $7, $8, $9
         WHERE $3 IN (SELECT id_hash FROM sessions) OR $4 IN (SELECT id FROM api_keys)",
        row.id,
        caller.id(),
        row.session_hash,
        caller.key_id(),
        row.name,
        row.kinds,
        endpoint_hash,
        row.sealed_address,
        row.created_at,
    );
    if insert.run(&mut tx).await? == 0 {
        let message = "Your session or key has just ended. Sign in again.";
        return Err(ErrorCode::Unauthenticated.because(message).into());
    }
    idempotency::commit(control, caller, tx, row.view(caller)).await
}

pub async fn change(
    control: &Control,
    caller: &Caller,
    id: &SubscriptionId,
    change: PushSubscriptionChange,
) -> Result<PushSubscription> {
    let mut tx = control.store.write().await?;
    let mut row = Row::find(&mut tx, caller, id).await?;
    row.kinds = change.kinds.as_deref().map_or(row.kinds, in_order);
    sql!("UPDATE push_subscriptions SET kinds = $2 WHERE id = $1", id, row.kinds)
        .run(&mut tx)
        .await?;
    tx.commit().await?;
    Ok(row.view(caller))
}

pub async fn unsubscribe(control: &Control, caller: &Caller, id: &SubscriptionId) -> Result<()> {
    Row::find(&mut *control.store.read().await?, caller, id).await?;
    remove(control, id).await
}

/// Sent at once rather than queued, so that the person sees why it fails.
pub async fn send_test(
    control: &Control,
    caller: &Caller,
    id: &SubscriptionId,
) -> Result<PushTest> {
    let row = Row::find(&mut *control.store.read().await?, caller, id).await?;
    let message = Message::test();
    let outcome = request::send(control, id, &row.sealed_address, &message, message::TEST_LASTS);
    let error = match outcome.await? {
        Outcome::Taken => None,
        Outcome::Gone => {
            Some("The device's subscription has ended. Turn it on again there.".into())
        }
        Outcome::Refused(why) | Outcome::Postponed(why, _) => Some(why),
    };
    idempotency::remember(control, caller, PushTest { error }).await
}

async fn remove(control: &Control, id: &SubscriptionId) -> Result<()> {
    control.store.execute(sql!("DELETE FROM push_subscriptions WHERE id = $1", id)).await.map(drop)
}

fn in_order(kinds: &[PushKind]) -> Json<Vec<PushKind>> {
    Json(PushKind::ALL.iter().copied().filter(|kind| kinds.contains(kind)).collect())
}

#[derive(sqlx::FromRow)]
struct Row {
    id: SubscriptionId,
    session_hash: Option<String>,
    name: String,
    kinds: Json<Vec<PushKind>>,
    sealed_address: String,
    created_at: Timestamp,
}

impl Row {
    async fn find(db: &mut Connection, caller: &Caller, id: &SubscriptionId) -> Result<Self> {
        let query = sql!(
            "SELECT * FROM push_subscriptions WHERE id = $1 AND user_id = $2",
            id,
            caller.id()
        );
        Ok(query.optional(db).await?.ok_or_else(|| ApiError::not_found("subscription"))?)
    }

    fn view(self, caller: &Caller) -> PushSubscription {
        let Self { id, session_hash, name, kinds: Json(kinds), created_at, .. } = self;
        let is_current = session_hash.is_some() && session_hash == caller.session_hash();
        PushSubscription { id, name, kinds, is_current, created_at }
    }
}
