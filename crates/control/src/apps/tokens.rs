//! The tokens of webhook and upload triggers. Each can fire one trigger and do nothing else.

use ongoing_types::*;

use super::{AppRow, manifest::Manifest, open, open_to_stop};
use crate::{
    Caller, Control, Result,
    threads::Edit,
    tokens::{HOOK_PREFIX, UPLOAD_PREFIX, hash, new_id, new_secret},
};

const MAX_TOKENS: i64 = 100;
/// Of the token's random part.
const HINT_CHARS: usize = 4;

pub async fn list(
    control: &Control,
    caller: &Caller,
    thread: &ThreadId,
    app: &AppId,
) -> Result<Page<AppToken>> {
    let mut db = control.store.read().await?;
    AppRow::find(&mut db, caller, thread, app).await?;
    let query = sql!(
        "SELECT id, trigger_name, hint, sealed_token, created_at, last_used_at FROM app_tokens
         WHERE app_id = $1 ORDER BY created_at, id",
        app
    );
    let token = |(id, trigger, hint, sealed, created_at, last_used_at): Listed| AppToken {
        id,
        trigger,
        hint,
        revealable: sealed.is_some(),
        created_at,
        last_used_at,
    };
    Ok(query.all(&mut db).await?.into_iter().map(token).collect())
}

pub async fn create(
    control: &Control,
    caller: &Caller,
    thread: &ThreadId,
    app: &AppId,
    new: NewToken,
) -> Result<MintedToken> {
    let (mut edit, app) = open(control, caller, thread, app).await?;
    let minted = mint(&mut edit, &app, new.trigger).await?;
    edit.answer(caller, |_| minted).await
}

pub async fn reveal(
    control: &Control,
    caller: &Caller,
    thread: &ThreadId,
    app: &AppId,
    id: &TokenId,
) -> Result<MintedToken> {
    let (mut edit, app) = open(control, caller, thread, app).await?;
    if edit.thread.owner_id != *caller.id() {
        let message = "Only the thread's owner can reveal it. Mint a token of your own.";
        return Err(ErrorCode::Forbidden.because(message).into());
    }
    let query = sql!(
        "SELECT trigger_name, sealed_token FROM app_tokens WHERE id = $1 AND app_id = $2",
        id,
        app.id
    );
    let (trigger, sealed): (String, Option<String>) =
        query.optional(&mut edit.tx).await?.ok_or_else(|| ApiError::not_found("token"))?;
    let token = sealed.and_then(|sealed| control.store.vault.unseal(id.as_str(), &sealed));
    let gone = "This token was shown already. Mint another on the app's card.";
    let token = token.ok_or_else(|| ErrorCode::Conflict.because(gone))?;
    keep_for_owner(&mut edit, id, None).await?;
    edit.answer(caller, |_| MintedToken { id: id.clone(), trigger, token }).await
}

pub async fn revoke(
    control: &Control,
    caller: &Caller,
    thread: &ThreadId,
    app: &AppId,
    id: &TokenId,
) -> Result<()> {
    let (mut edit, app) = open_to_stop(control, caller, thread, app).await?;
    let statement = sql!("DELETE FROM app_tokens WHERE id = $1 AND app_id = $2", id, app.id);
    if statement.run(&mut edit.tx).await? == 0 {
        return Err(ApiError::not_found("token").into());
    }
    edit.announce_apps();
    edit.answer(caller, |_| ()).await
}

/// The log never holds a token, so the chat gets a button that reveals it.
pub(crate) async fn mint_for_agent(
    edit: &mut Edit<'_>,
    app: &AppRow,
    trigger: String,
) -> Result<MintedToken> {
    let minted = mint(edit, app, trigger).await?;
    let sealed = edit.control.store.vault.seal(minted.id.as_str(), &minted.token);
    keep_for_owner(edit, &minted.id, Some(sealed)).await?;
    let (token_id, trigger_name) = (minted.id.clone(), minted.trigger.clone());
    edit.log(Actor::Agent, EventBody::AppToken { app_id: app.id.clone(), token_id, trigger_name });
    Ok(minted)
}

/// Says how many the trigger had.
pub(crate) async fn revoke_all(edit: &mut Edit<'_>, app: &AppRow, trigger: &str) -> Result<u64> {
    app.endpoint(trigger)?;
    edit.announce_apps();
    sql!("DELETE FROM app_tokens WHERE app_id = $1 AND trigger_name = $2", app.id, trigger)
        .run(&mut edit.tx)
        .await
}

/// A token goes with its trigger, and must not come back to life with a later one of that name.
pub(super) async fn follow(edit: &mut Edit<'_>, app: &AppRow, new: &Manifest) -> Result<()> {
    for old in &app.manifest.0.endpoints {
        if new.endpoint(&old.name).is_none_or(|new| new.kind != old.kind) {
            revoke_all(edit, app, &old.name).await?;
        }
    }
    Ok(())
}

type Listed = (TokenId, String, String, Option<String>, Timestamp, Option<Timestamp>);

async fn mint(edit: &mut Edit<'_>, app: &AppRow, trigger: String) -> Result<MintedToken> {
    let prefix = match app.endpoint(&trigger)?.kind {
        TriggerType::Upload => UPLOAD_PREFIX,
        _ => HOOK_PREFIX,
    };
    let others = sql!("SELECT COUNT(*) FROM app_tokens WHERE app_id = $1", app.id);
    if others.one::<(i64,)>(&mut edit.tx).await?.0 >= MAX_TOKENS {
        let message = format!("An app has at most {MAX_TOKENS} tokens. Revoke one.");
        return Err(ErrorCode::Conflict.because(message).into());
    }
    let minted = MintedToken { id: new_id(), trigger, token: [prefix, &new_secret()].concat() };
    let statement = sql!(
        "INSERT INTO app_tokens (id, app_id, trigger_name, token_hash, hint, created_at)
         VALUES ($1, $2, $3, $4, $5, $6)",
        minted.id,
        app.id,
        minted.trigger,
        hash(&minted.token),
        &minted.token[..prefix.len() + HINT_CHARS],
        edit.now
    );
    statement.run(&mut edit.tx).await?;
    edit.announce_apps();
    Ok(minted)
}

async fn keep_for_owner(edit: &mut Edit<'_>, id: &TokenId, sealed: Option<String>) -> Result<()> {
    edit.announce_apps();
    let statement = sql!("UPDATE app_tokens SET sealed_token = $2 WHERE id = $1", id, sealed);
    statement.run(&mut edit.tx).await.map(drop)
}
