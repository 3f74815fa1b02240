//! Webhook subscriptions. The transaction that logs an event queues its deliveries, and each
//! subscription's courier sends them.

pub mod deliveries;

mod courier;
mod kinds;
mod request;
mod row;

use ongoing_types::{
    ApiError, DeliveryAttempt, ErrorCode, EventKind, NewWebhook, Page, Webhook, WebhookChange,
    WebhookId,
};
use serde_json::json;

pub(crate) use courier::{Couriers, reload, start};
use row::WebhookRow;

use crate::{
    Caller, Control, Result, fields, idempotency,
    store::{Json, Tx},
    threads::ThreadRow,
    tokens::new_id,
};

const MANAGE: &str = "manage webhooks";
const MAX_PER_ORGANIZATION: i64 = 100;

pub async fn list(control: &Control, caller: &Caller) -> Result<Page<Webhook>> {
    caller.require_admin(MANAGE)?;
    let query = sql!("SELECT * FROM webhooks WHERE org_id = $1 ORDER BY created_at", caller.org());
    let rows: Vec<WebhookRow> = query.all(&mut *control.store.read().await?).await?;
    Ok(rows.into_iter().map(WebhookRow::view).collect())
}

pub async fn list_kinds() -> Result<Page<EventKind>> {
    Ok(kinds::STORED.iter().map(|kind| EventKind { kind: kind.clone() }).collect())
}

pub async fn get(control: &Control, caller: &Caller, id: &WebhookId) -> Result<Webhook> {
    Ok(WebhookRow::find(&mut *control.store.read().await?, caller, id).await?.view())
}

pub async fn create(control: &Control, caller: &Caller, new: NewWebhook) -> Result<Webhook> {
    caller.require_admin(MANAGE)?;
    let (id, secret): (WebhookId, _) = (new_id(), request::new_secret());
    let webhook = WebhookRow {
        kinds: Json(kinds::check(new.kinds)?),
        url: check_url(control, &new.url, caller.me.is_owner).await?,
        vouched_for: caller.me.is_owner,
        org_id: caller.org().clone(),
        thread_id: new.thread_id,
        paused: false,
        sealed_secret: control.store.vault.seal(id.as_str(), &secret),
        sealed_old_secret: None,
        rotated_at: None,
        last_attempt: Json(None),
        created_at: control.now(),
        id,
    };

    let mut tx = control.store.write().await?;
    if let Some(thread) = &webhook.thread_id {
        ThreadRow::find(&mut tx, caller, thread).await.map_err(|error| error.0.at("threadId"))?;
    }
    let count = sql!("SELECT COUNT(*) FROM webhooks WHERE org_id = $1", caller.org());
    if count.one::<(i64,)>(&mut tx).await?.0 >= MAX_PER_ORGANIZATION {
        let message =
            format!("An organization may have {MAX_PER_ORGANIZATION} webhooks. Delete one first.");
        return Err(ErrorCode::Conflict.because(message).into());
    }
    webhook.insert().run(&mut tx).await?;
    courier::changed(control, &mut tx, caller.org()).await?;
    let answer = Webhook { secret: Some(secret), ..webhook.view() };
    idempotency::commit(control, caller, tx, answer).await
}

pub async fn change(
    control: &Control,
    caller: &Caller,
    id: &WebhookId,
    change: WebhookChange,
) -> Result<Webhook> {
    let before = get(control, caller, id).await?;
    let kinds = change.kinds.map(kinds::check).transpose()?;
    // An address that the owner vouched for stays when another admin saves it as it is.
    let url = match change.url.filter(|url| url.trim() != before.url) {
        Some(url) => Some(check_url(control, &url, caller.me.is_owner).await?),
        None => None,
    };

    let mut tx = control.store.write().await?;
    let mut webhook = WebhookRow::find(&mut tx, caller, id).await?;
    if let Some(url) = url {
        (webhook.url, webhook.vouched_for) = (url, caller.me.is_owner);
        deliveries::hasten(&mut tx, id, control.now()).await?;
    }
    webhook.kinds = kinds.map_or(webhook.kinds, Json);
    webhook.paused = change.paused.unwrap_or(webhook.paused);
    webhook.update().run(&mut tx).await?;
    courier::rouse(&mut tx, caller.org(), id);
    tx.commit().await?;
    Ok(webhook.view())
}

pub async fn delete(control: &Control, caller: &Caller, id: &WebhookId) -> Result<()> {
    let mut tx = control.store.write().await?;
    WebhookRow::find(&mut tx, caller, id).await?;
    sql!("DELETE FROM webhooks WHERE id = $1", id).run(&mut tx).await?;
    courier::changed(control, &mut tx, caller.org()).await?;
    tx.commit().await
}

pub async fn rotate_secret(control: &Control, caller: &Caller, id: &WebhookId) -> Result<Webhook> {
    let mut tx = control.store.write().await?;
    let mut webhook = WebhookRow::find(&mut tx, caller, id).await?;
    let secret = request::new_secret();
    let sealed = control.store.vault.seal(id.as_str(), &secret);
    webhook.sealed_old_secret = Some(std::mem::replace(&mut webhook.sealed_secret, sealed));
    webhook.rotated_at = Some(control.now());
    webhook.update().run(&mut tx).await?;
    let answer = Webhook { secret: Some(secret), ..webhook.view() };
    idempotency::commit(control, caller, tx, answer).await
}

/// Sent at once rather than queued, so that the person sees why it fails.
pub async fn send_test(
    control: &Control,
    caller: &Caller,
    id: &WebhookId,
) -> Result<DeliveryAttempt> {
    let webhook = WebhookRow::find(&mut *control.store.read().await?, caller, id).await?;
    let body = json!({
        "ts": control.now(),
        "actor": caller.actor(),
        "kind": "webhook.test",
        "payload": { "webhookId": id },
    });
    let outcome = request::send(control, &webhook, &new_id(), body.to_string()).await;
    idempotency::remember(control, caller, outcome.attempt).await
}

/// Ends the subscriptions to a thread that is being deleted.
pub(crate) async fn forget_thread(
    control: &Control,
    tx: &mut Tx,
    thread: &ThreadRow,
) -> Result<()> {
    if control.couriers.serve(&thread.org_id) {
        let statement = sql!("DELETE FROM webhooks WHERE thread_id = $1", thread.id);
        if statement.run(tx).await? > 0 {
            courier::changed(control, tx, &thread.org_id).await?;
        }
    }
    Ok(())
}

async fn check_url(control: &Control, text: &str, vouched_for: bool) -> Result<String> {
    let url = fields::url("url", text)?;
    let vetted = control.options.gateway.vet_url(&url, vouched_for).await;
    vetted.map_err(|why| ApiError::invalid("url", format_args!("is refused: {why}.")))?;
    Ok(url.into())
}
