//! API keys, which act as their user. A key is shown once, and stored as a hash.

use std::time::Duration;

use ongoing_types::{ApiError, ApiKey, ApiKeyId, ErrorCode, NewApiKey, Page, Timestamp, UserId};

use super::{
    Caller,
    access::{self, Validity},
    caller::{Proof, UserRow},
};
use crate::{
    Control, Result, fields, idempotency,
    store::{Connection, Flag},
    tokens::{self, new_id},
};

const PREFIX: &str = "ogk_";
const HINT_CHARS: usize = PREFIX.len() + 4;
const MAX_PER_USER: u32 = 200;
/// A key in use is written at most this often.
const USE_NOTED_EVERY: Duration = Duration::from_mins(1);

pub async fn list(control: &Control, caller: &Caller) -> Result<Page<ApiKey>> {
    let rows: Vec<(_, _, _, Flag, _, _, _)> = sql!(
        "SELECT id, name, hint, read_only, created_at, expires_at, last_used_at FROM api_keys
         WHERE user_id = $1 ORDER BY created_at",
        caller.id(),
    )
    .all(&mut *control.store.read().await?)
    .await?;
    let keys = rows.into_iter().map(
        |(id, name, hint, read_only, created_at, expires_at, last_used_at)| ApiKey {
            id,
            name,
            hint,
            read_only: read_only.into(),
            created_at,
            expires_at,
            last_used_at,
            key: None,
        },
    );
    Ok(keys.collect())
}

pub async fn create(control: &Control, caller: &Caller, new: NewApiKey) -> Result<ApiKey> {
    require_lasting(caller)?;
    let mut tx = control.store.write().await?;
    if count(&mut tx, caller.id()).await? >= MAX_PER_USER {
        let message = format!("A person has at most {MAX_PER_USER} API keys. Revoke one.");
        return Err(ErrorCode::TooLarge.because(message).into());
    }
    let key = issue(&mut tx, caller.id(), new, control.now()).await?;
    idempotency::commit(control, caller, tx, key).await
}

pub async fn delete(control: &Control, caller: &Caller, id: &ApiKeyId) -> Result<()> {
    let mut tx = control.store.write().await?;
    let statement = sql!("DELETE FROM api_keys WHERE id = $1 AND user_id = $2", id, caller.id());
    if statement.run(&mut tx).await? == 0 {
        return Err(ApiError::not_found("API key").into());
    }
    access::changed(&mut tx);
    tx.commit().await
}

pub async fn authenticate(control: &Control, key: &str) -> Result<Caller> {
    holder_of(control, tokens::hash(key)).await
}

pub(super) async fn holder_of(control: &Control, hash: String) -> Result<Caller> {
    let refuse = |why: &str| {
        ErrorCode::Unauthenticated
            .because(format!("The API key {why}. Make one in Settings → API keys."))
    };
    let query = sql!(
        "SELECT users.*, orgs.name AS org_name, api_keys.id AS key_id, read_only, expires_at, last_used_at
         FROM api_keys JOIN users ON users.id = user_id JOIN orgs ON orgs.id = org_id
         WHERE key_hash = $1 AND removed_at IS NULL",
        hash
    );
    let mut validity = Validity::from_now(control);
    let holder = query.optional(&mut *control.store.read().await?).await?;
    let Holder { user, key_id, read_only, expires_at, last_used_at } =
        holder.ok_or_else(|| refuse("is wrong or was revoked"))?;
    if expires_at.is_some_and(|expiry| expiry <= control.now()) {
        return Err(refuse("has expired").into());
    }
    if last_used_at.is_none_or(|last| last + USE_NOTED_EVERY <= control.now()) {
        note_use(control, &key_id, last_used_at);
    }
    validity.until = validity.until.min(expires_at.unwrap_or(validity.until));
    let proof = Proof::ApiKey { id: key_id, hash, expires: expires_at.is_some() };
    Ok(Caller { read_only: read_only.into(), ..user.into_caller(proof, validity) })
}

pub(super) async fn count(db: &mut Connection, user: &UserId) -> Result<u32> {
    let query = sql!("SELECT COUNT(*) FROM api_keys WHERE user_id = $1", user);
    Ok(query.one::<(i64,)>(db).await?.0 as u32)
}

pub(super) async fn revoke_all(db: &mut Connection, user: &UserId) -> Result<()> {
    sql!("DELETE FROM api_keys WHERE user_id = $1", user).run(db).await.map(drop)
}

/// For making another way in, by which a key could outlive its own expiry.
pub(super) fn require_lasting(caller: &Caller) -> Result<()> {
    if !matches!(caller.proof, Proof::ApiKey { expires: true, .. }) {
        return Ok(());
    }
    let message = "An API key that expires cannot make keys or set a password. Sign in to do that.";
    Err(ErrorCode::Forbidden.because(message).into())
}

#[derive(sqlx::FromRow)]
struct Holder {
    #[sqlx(flatten)]
    user: UserRow,
    key_id: ApiKeyId,
    read_only: Flag,
    expires_at: Option<Timestamp>,
    last_used_at: Option<Timestamp>,
}

/// The request does not wait for it. Of several at once, only the first changes the row.
fn note_use(control: &Control, id: &ApiKeyId, last: Option<Timestamp>) {
    let statement = sql!(
        "UPDATE api_keys SET last_used_at = $1 WHERE id = $2 AND COALESCE(last_used_at, 0) = $3",
        control.now(),
        id,
        last.unwrap_or_default()
    );
    let store = control.store.clone();
    control.spawn(async move { drop(store.execute(statement).await) });
}

pub(super) async fn issue(
    db: &mut Connection,
    user: &UserId,
    new: NewApiKey,
    now: Timestamp,
) -> Result<ApiKey> {
    let NewApiKey { name, read_only, expires_at } = new;
    let name = fields::name("name", &name)?;
    if expires_at.is_some_and(|expiry| expiry <= now) {
        return Err(ApiError::invalid("expiresAt", "must be in the future.").into());
    }
    let (id, key): (ApiKeyId, _) = (new_id(), format!("{PREFIX}{}", tokens::new_secret()));
    let hint = key[..HINT_CHARS].to_owned();
    sql!(
        "INSERT INTO api_keys VALUES ($1, $2, $3, $4, $5, $6, $7, $8, NULL)",
        id,
        user,
        tokens::hash(&key),
        name,
        hint,
        read_only,
        now,
        expires_at,
    )
    .run(db)
    .await?;
    Ok(ApiKey {
        id,
        name,
        hint,
        read_only,
        created_at: now,
        expires_at,
        last_used_at: None,
        key: Some(key),
    })
}
