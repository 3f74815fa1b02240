//! Links that set a forgotten password: mailed to whoever asks, or given to an admin.

use std::time::Duration;

use ongoing_types::*;

use super::{
    Caller, Visitor, access, api_keys, attempts::Attempt, caller::UserRow, members, passwords,
    sign_in, users,
};
use crate::{
    Control, Result, idempotency, logins,
    mail::{self, Block, Letter},
    store::Connection,
    tokens,
};

const MAILED_VALID_FOR: Duration = Duration::from_hours(1);
const GIVEN_VALID_FOR: Duration = Duration::from_hours(24);

/// The address is looked up after the answer, so that neither that nor its time tells who has an
/// account.
pub async fn request(control: &Control, visitor: &Visitor, request: ResetRequest) -> Result<Empty> {
    let email = users::check_email("email", &request.email)?;
    Attempt::Reset.count(control, Some(&email), Some(visitor.address)).await?;
    let later = control.clone();
    control.spawn(async move { drop(send(&later, email).await) });
    Ok(Empty {})
}

pub async fn make_for(control: &Control, caller: &Caller, id: &UserId) -> Result<ResetLink> {
    let (mut tx, member) = members::manage_one(control, caller, id, "reset a password").await?;
    api_keys::require_lasting(caller)?;
    if member.is_owner {
        let message =
            "The installation's owner resets their password by mail, or through the operator.";
        return Err(ErrorCode::Forbidden.because(message).into());
    }
    sql!("DELETE FROM password_resets WHERE user_id = $1", id).run(&mut tx).await?;
    let link = issue(control, &mut tx, id, Some(caller.id()), GIVEN_VALID_FOR).await?;
    idempotency::commit(control, caller, tx, link).await
}

pub async fn offer(control: &Control, query: TokenQuery) -> Result<ResetOffer> {
    let db = &mut *control.store.read().await?;
    let user = holder(db, &query.token, control.now()).await?;
    Ok(ResetOffer { api_keys: api_keys::count(db, &user.id).await?, email: user.email })
}

pub async fn finish(control: &Control, visitor: &Visitor, reset: PasswordReset) -> Result<Me> {
    // Before the slow hash, which a stranger is not to set going.
    holder(&mut *control.store.read().await?, &reset.token, control.now()).await?;
    let hash = passwords::hash("password", reset.password).await?;

    let mut tx = control.store.write().await?;
    let user = holder(&mut tx, &reset.token, control.now()).await?;
    // The admin who made the link may be the one who uses it, and could then read a login.
    let made_by_another = sql!(
        "SELECT 1 FROM password_resets WHERE token_hash = $1 AND maker_id <> user_id",
        tokens::hash(reset.token.trim())
    );
    if made_by_another.exists(&mut tx).await? {
        tx = logins::give_up_all(control, tx, &user.id).await?;
    }
    let user = users::reset_password(&mut tx, &user.id, Some(hash)).await?;
    if reset.revoke_api_keys {
        api_keys::revoke_all(&mut tx, &user.id).await?;
    }
    access::changed(&mut tx);
    Attempt::Password.forgive(&user.email).run(&mut tx).await?;
    sign_in::complete(control, tx, visitor, user, "reset_password", "link").await
}

async fn send(control: &Control, email: String) -> Result<()> {
    let mut tx = control.store.write().await?;
    let Some(user) = UserRow::by_email(&mut tx, &email).await? else { return Ok(()) };
    let ResetLink { url, .. } = issue(control, &mut tx, &user.id, None, MAILED_VALID_FOR).await?;
    let blocks = vec![
        Block::Paragraph(format!("Someone asked to reset the password of {email} on Ongoing.")),
        Block::Link {
            text: "Choose a new password".to_owned(),
            url,
            detail: "The link works once, within an hour.".to_owned(),
        },
        Block::Paragraph(
            "If that was not you, do nothing, and your password stays as it is.".to_owned(),
        ),
    ];
    let letter = Letter { to: email, subject: "Reset your Ongoing password".to_owned(), blocks };
    mail::enqueue(control, &mut tx, letter).await?;
    tx.commit().await
}

async fn issue(
    control: &Control,
    db: &mut Connection,
    user: &UserId,
    maker: Option<&UserId>,
    valid_for: Duration,
) -> Result<ResetLink> {
    let (token, expires_at) = (tokens::new_secret(), control.now() + valid_for);
    sql!(
        "INSERT INTO password_resets VALUES ($1, $2, $3, $4)",
        tokens::hash(&token),
        user,
        maker,
        expires_at
    )
    .run(db)
    .await?;
    Ok(ResetLink {
        url: format!("{}/reset-password?token={token}", control.options.origin),
        expires_at,
    })
}

async fn holder(db: &mut Connection, token: &str, now: Timestamp) -> Result<UserRow> {
    let query = sql!(
        "SELECT user_id FROM password_resets WHERE token_hash = $1 AND expires_at > $2",
        tokens::hash(token.trim()),
        now
    );
    let user = match query.optional(db).await? {
        Some((id,)) => UserRow::by_id(db, &id).await?,
        None => None,
    };
    let message = "This link has expired or was already used. Ask for a new one.";
    Ok(user.ok_or_else(|| ErrorCode::LinkExpired.because(message))?)
}
