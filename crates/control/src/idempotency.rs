//! `Idempotency-Key`. An answer is stored in the transaction that does the work, so a request that
//! is sent again has either happened exactly once or not at all.

use std::time::Duration;

use ongoing_types::{ApiError, ErrorCode};
use serde::Serialize;

use crate::{Caller, Control, Result, store::Tx, tokens};

pub(crate) const KEPT_FOR: Duration = Duration::from_secs(7 * 24 * 60 * 60);
const MAX_KEY_BYTES: usize = 255;

#[derive(Clone)]
pub(crate) struct Claim {
    pub key: String,
    request_hash: String,
}

/// Ties a key to the request that the caller is making.
pub fn claim(mut caller: Caller, key: &[u8], path: &str, body: &[u8]) -> Result<Caller> {
    let key = self::key(key)?;
    let request_hash = tokens::hash([path.as_bytes(), b" ", body].concat());
    caller.claim = Some(Claim { key, request_hash });
    Ok(caller)
}

/// Checks the header's value.
pub(crate) fn key(key: &[u8]) -> Result<String> {
    let key = str::from_utf8(key).ok().filter(|key| (1..=MAX_KEY_BYTES).contains(&key.len()));
    let key = key.ok_or_else(|| {
        ApiError::invalid(
            "Idempotency-Key",
            format_args!("must be 1 to {MAX_KEY_BYTES} bytes of text."),
        )
    })?;
    Ok(key.to_owned())
}

/// The JSON that this request was answered with before, if it was.
pub async fn recall(control: &Control, caller: &Caller) -> Result<Option<String>> {
    let Some(claim) = &caller.claim else { return Ok(None) };
    let earlier: Option<(String,)> = sql!(
        "SELECT sealed_answer FROM idempotent_answers
         WHERE user_id = $1 AND idempotency_key = $2",
        caller.id(),
        claim.key,
    )
    .optional(&mut *control.store.read().await?)
    .await?;
    let Some((sealed,)) = earlier else { return Ok(None) };
    Ok(Some(control.store.vault.unseal(&claim.request_hash, &sealed).ok_or_else(conflict)?))
}

/// The same, once a copy of the request that is being committed right now has been.
pub async fn recall_twin(control: &Control, caller: &Caller) -> Result<Option<String>> {
    let mut tx = control.store.write().await?;
    tx.spare_memos();
    tx.commit().await?;
    recall(control, caller).await
}

/// Commits a POST's transaction together with its answer.
pub(crate) async fn commit<T: Serialize>(
    control: &Control,
    caller: &Caller,
    mut tx: Tx,
    answer: T,
) -> Result<T> {
    if let Some(claim) = &caller.claim {
        // An answer may hold a new secret. It opens only for the same request, whose hash is not
        // stored, because a password in it could be guessed from that.
        let json = serde_json::to_string(&answer).expect("answers are plain data");
        let stored = sql!(
            "INSERT INTO idempotent_answers VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING",
            caller.id(),
            claim.key,
            control.store.vault.seal(&claim.request_hash, &json),
            control.now() + KEPT_FOR,
        );
        if stored.run(&mut tx).await? == 0 {
            return Err(conflict().into());
        }
    }
    tx.commit().await?;
    Ok(answer)
}

/// Stores the answer of a POST whose work lies outside the database.
pub(crate) async fn remember<T: Serialize>(
    control: &Control,
    caller: &Caller,
    answer: T,
) -> Result<T> {
    match caller.claim {
        Some(_) => commit(control, caller, control.store.write().await?, answer).await,
        None => Ok(answer),
    }
}

fn conflict() -> ApiError {
    ErrorCode::IdempotencyConflict
        .because("This `Idempotency-Key` was used for a different request. Send a new key.")
}
