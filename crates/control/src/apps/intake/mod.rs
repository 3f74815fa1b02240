//! What comes to an app from outside, under a trigger's token: webhooks and uploads.

pub mod hooks;
pub mod uploads;

pub(crate) mod parcels;

use ongoing_types::*;
use time::OffsetDateTime;

use super::{AppRow, manifest::Endpoint, receipts::Receipt, require_open};
use crate::{Control, Result, idempotency, store::Connection, threads::Edit, tokens::hash};

/// Below the API's prefix.
pub const HOOK_PATH: &str = "hooks/apps/{appId}";
pub const GRANT_PATH: &str = "uploads/apps/{appId}";
pub const FILE_PATH: &str = "uploads/files";

/// A caller whose token is good, with the trigger as the manifest has it now.
pub struct Sender {
    token: TokenId,
    app: AppRow,
    endpoint: Endpoint,
    idempotency_key: Option<String>,
}

impl Sender {
    /// An unknown app gets the same answer as a wrong token.
    pub async fn authenticate(
        control: &Control,
        kind: TriggerType,
        app: &str,
        token: &str,
        idempotency_key: Option<&[u8]>,
    ) -> Result<Self> {
        let mut db = control.store.read().await?;
        let query = sql!("SELECT id FROM app_tokens WHERE token_hash = $1", hash(token.trim()));
        let sender = match query.optional(&mut db).await? {
            Some((token,)) => Self::of(&mut db, token).await?,
            None => None,
        };
        let sender = sender.filter(|it| it.app.id.as_str() == app && it.endpoint.kind == kind);
        let sender = sender.ok_or_else(|| bad_token(kind))?;
        let idempotency_key = idempotency_key.map(idempotency::key).transpose()?;
        Ok(Self { idempotency_key, ..sender })
    }

    pub fn max_bytes(&self, control: &Control) -> u64 {
        max_bytes(control, &self.endpoint)
    }

    async fn of(db: &mut Connection, token: TokenId) -> Result<Option<Self>> {
        let query = sql!(
            "SELECT apps.*, trigger_name FROM app_tokens JOIN apps ON apps.id = app_id
             WHERE app_tokens.id = $1",
            token
        );
        Ok(query.optional(db).await?.and_then(|Holder { app, trigger_name }| {
            let endpoint = app.manifest.0.endpoint(&trigger_name)?.clone();
            Some(Self { token, app, endpoint, idempotency_key: None })
        }))
    }

    /// Opens the app's thread, and looks again at the token and the app, which may have changed
    /// while the request's body came.
    async fn open<'a>(&mut self, control: &'a Control) -> Result<Edit<'a>> {
        let refusal = bad_token(self.endpoint.kind);
        let edit = Edit::by_platform(control, &self.app.thread_id).await?;
        let mut edit = edit.ok_or_else(|| refusal.clone())?;
        let used =
            sql!("UPDATE app_tokens SET last_used_at = $2 WHERE id = $1", self.token, edit.now);
        if used.run(&mut edit.tx).await? == 0 {
            return Err(refusal.into());
        }
        self.app = AppRow::in_thread(&mut edit.tx, &edit.thread.id, &self.app.id).await?;
        require_open(&edit.thread).map(|()| edit)
    }

    fn receipt<'a>(&self, control: &'a Control) -> Receipt<'a> {
        let scope = format!("{} {}", self.endpoint.kind, self.endpoint.name);
        Receipt::new(control, &self.app.id, &scope, self.idempotency_key.as_deref())
    }

    /// `rest` is the path's end, below the trigger's folder and the day's.
    fn path(
        &self,
        now: Timestamp,
        rest: impl FnOnce(OffsetDateTime) -> String,
    ) -> Result<WorkspacePath> {
        let time = OffsetDateTime::UNIX_EPOCH + now.since(Timestamp(0));
        let day = time.date().to_string().replace('-', "/");
        Ok(WorkspacePath::parse(
            "filename",
            &format!("{}/{day}/{}", self.endpoint.dir, rest(time)),
        )?)
    }
}

#[derive(sqlx::FromRow)]
struct Holder {
    #[sqlx(flatten)]
    app: AppRow,
    trigger_name: String,
}

pub(super) fn url(control: &Control, kind: TriggerType, app: &AppId) -> String {
    let path = if kind == TriggerType::Upload { GRANT_PATH } else { HOOK_PATH };
    api_url(control, &path.replace("{appId}", app.as_str()))
}

pub(super) fn max_bytes(control: &Control, endpoint: &Endpoint) -> u64 {
    let limits = &control.options.limits;
    match endpoint.kind {
        TriggerType::Upload => {
            endpoint.max_bytes.unwrap_or(u64::MAX).min(u64::from(limits.upload_mib) << 20)
        }
        _ => u64::from(limits.payload_kib) << 10,
    }
}

fn api_url(control: &Control, path: &str) -> String {
    format!("{}/api/v1/{path}", control.options.origin)
}

fn bad_token(kind: TriggerType) -> ApiError {
    let place = match kind {
        TriggerType::Upload => "as `?api_key=oup_…`",
        _ => "in the header `X-Outgate-Hook-Token: oghk_…`",
    };
    ErrorCode::InvalidToken.because(format!(
        "The token is missing, revoked or not for a {kind} trigger of this app. Mint one on the \
         app's card, and send it {place}."
    ))
}
