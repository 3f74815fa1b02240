//! A subscription as it is stored.

use ongoing_types::{
    ApiError, DeliveryAttempt, DeliveryId, OrgId, ThreadId, Timestamp, Webhook, WebhookId,
};

use crate::{
    Caller, Result,
    store::{Connection, Flag, Json, Sql},
};

params!(String, |id| id.to_string(), for DeliveryId, WebhookId);

#[derive(sqlx::FromRow)]
pub struct WebhookRow {
    pub id: WebhookId,
    pub org_id: OrgId,
    pub thread_id: Option<ThreadId>,
    pub url: String,
    /// The installation's owner entered the address, so it may be a private one.
    #[sqlx(try_from = "Flag")]
    pub vouched_for: bool,
    pub kinds: Json<Vec<String>>,
    #[sqlx(try_from = "Flag")]
    pub paused: bool,
    pub sealed_secret: String,
    pub sealed_old_secret: Option<String>,
    pub rotated_at: Option<Timestamp>,
    pub last_attempt: Json<Option<DeliveryAttempt>>,
    pub created_at: Timestamp,
}

impl WebhookRow {
    /// For admins only, since a URL may itself be a credential.
    pub async fn find(db: &mut Connection, caller: &Caller, id: &WebhookId) -> Result<Self> {
        let query = sql!("SELECT * FROM webhooks WHERE id = $1 AND org_id = $2", id, caller.org());
        let webhook = query.optional(db).await?.ok_or_else(|| ApiError::not_found("webhook"))?;
        caller.require_admin(super::MANAGE)?;
        Ok(webhook)
    }

    pub fn insert(&self) -> Sql {
        self.bound(
            "INSERT INTO webhooks VALUES ($1, $9, $10, $2, $3, $4, $5, $6, $7, $8, $11, $12)",
        )
        .bind(&self.org_id)
        .bind(&self.thread_id)
        .bind(&self.last_attempt)
        .bind(&self.created_at)
    }

    pub fn update(&self) -> Sql {
        self.bound(
            "UPDATE webhooks SET url = $2, vouched_for = $3, kinds = $4, paused = $5,
             sealed_secret = $6, sealed_old_secret = $7, rotated_at = $8 WHERE id = $1",
        )
    }

    pub fn view(self) -> Webhook {
        Webhook {
            id: self.id,
            url: self.url,
            kinds: self.kinds.0,
            thread_id: self.thread_id,
            paused: self.paused,
            last_attempt: self.last_attempt.0,
            created_at: self.created_at,
            secret: None,
        }
    }

    /// Binds the id, and then what an admin can change.
    fn bound(&self, statement: &'static str) -> Sql {
        sql!(
            statement,
            self.id,
            self.url,
            self.vouched_for,
            self.kinds,
            self.paused,
            self.sealed_secret,
            self.sealed_old_secret,
            self.rotated_at,
        )
    }
}
