//! Starts and ends a browser's session.

use std::time::Duration;

use ongoing_types::{AuditEntry, AuditOutcome, Credentials, ErrorCode, Me, Timestamp, UserId};
use serde::{Deserialize, Serialize};
use tower_sessions::{Session, session::Record};

use super::{
    Caller, Visitor,
    access::{self, Validity},
    attempts::Attempt,
    caller::{Proof, UserRow},
    links, passwords, sessions,
};
use crate::{Control, Result, audit, store::Tx};

const SESSION_KEY: &str = "user";
/// A session in use is written this often, which moves its expiry.
const RENEWAL: Duration = Duration::from_secs(24 * 60 * 60);

#[derive(Serialize, Deserialize)]
struct SignedIn {
    user: UserId,
    generation: i64,
    renewed_at: Timestamp,
}

pub async fn with_password(
    control: &Control,
    visitor: &Visitor,
    credentials: Credentials,
) -> Result<Me> {
    let Credentials { email, password } = credentials;
    Attempt::Password.count(control, Some(&email), Some(visitor.address)).await?;
    let user = UserRow::by_email(&mut *control.store.read().await?, &email).await?;
    let hash = user.as_ref().and_then(|user| user.password_hash.clone());
    match (passwords::verify(password, hash).await?, user) {
        (true, Some(user)) => {
            let mut tx = control.store.write().await?;
            Attempt::Password.forgive(&email).run(&mut tx).await?;
            complete(control, tx, visitor, user, "sign_in", "password").await
        }
        (_, user) => {
            // Not waited for, so that the time does not tell who has an account.
            if let Some(me) = user.map(UserRow::into_me) {
                let entry = AuditEntry {
                    outcome: AuditOutcome::Refused,
                    ..entry(control, visitor, &me, "sign_in", "password")
                };
                audit::insert_apart(control, me.org_id, entry, Duration::ZERO);
            }
            let message = "The email address or the password is wrong. Check both and try again.";
            Err(ErrorCode::WrongCredentials.because(message).into())
        }
    }
}

pub async fn with_link(control: &Control, visitor: &Visitor, token: &str) -> Result<Me> {
    let mut tx = control.store.write().await?;
    let user = match links::redeem(&mut tx, token, control.now()).await?.flatten() {
        Some(id) => UserRow::by_id(&mut tx, &id).await?,
        None => None,
    };
    let user = user.ok_or_else(|| {
        ErrorCode::LinkExpired.because("This link was used or has expired. Ask for a new one.")
    })?;
    complete(control, tx, visitor, user, "sign_in", "link").await
}

pub async fn sign_out(control: &Control, visitor: &Visitor) -> Result<()> {
    if visitor.session.get::<SignedIn>(SESSION_KEY).await?.is_some() {
        visitor.session.flush().await?;
        access::changed_by_browser(control);
    }
    Ok(())
}

/// Who the session belongs to, if anyone.
pub async fn authenticate(control: &Control, session: &Session) -> Result<Option<Caller>> {
    let validity = Validity::from_now(control);
    let Some(signed_in) = session.get::<SignedIn>(SESSION_KEY).await? else { return Ok(None) };
    let Some(user) = signed_in.user(control).await? else { return Ok(None) };
    if signed_in.renewed_at + RENEWAL < control.now() {
        session.insert(SESSION_KEY, SignedIn { renewed_at: control.now(), ..signed_in }).await?;
    }
    Ok(Some(user.into_caller(Proof::Session(session.clone()), validity)))
}

/// The same by the digest of its cookie, which does not renew it.
pub(super) async fn holder_of(control: &Control, hash: String) -> Result<Option<Caller>> {
    let validity = Validity::from_now(control);
    let stored = sessions::stored(control, &hash).await?;
    let Some(signed_in) = stored.and_then(|(data, _)| SignedIn::within(&data)) else {
        return Ok(None);
    };
    let user = signed_in.user(control).await?;
    Ok(user.map(|user| user.into_caller(Proof::SessionHash(hash), validity)))
}

/// Commits `tx` with its entry in the audit log, and signs the user in. `with` is their proof.
pub(super) async fn complete(
    control: &Control,
    mut tx: Tx,
    visitor: &Visitor,
    user: UserRow,
    action: &str,
    with: &str,
) -> Result<Me> {
    let me = user.clone().into_me();
    audit::insert(&mut tx, &me.org_id, &[entry(control, visitor, &me, action, with)]).await?;
    tx.commit().await?;
    begin(control, &visitor.session, &user).await?;
    Ok(me)
}

pub(super) fn user_of(record: &Record) -> Option<UserId> {
    Some(SignedIn::within(&record.data)?.user)
}

pub(super) async fn begin(control: &Control, session: &Session, user: &UserRow) -> Result<()> {
    // A new id, so that a cookie planted before signing in is worth nothing.
    session.cycle_id().await?;
    let (user, generation) = (user.id.clone(), user.session_generation);
    Ok(session
        .insert(SESSION_KEY, SignedIn { user, generation, renewed_at: control.now() })
        .await?)
}

impl SignedIn {
    fn within(data: &sessions::Data) -> Option<Self> {
        Self::deserialize(data.get(SESSION_KEY)?).ok()
    }

    /// `None` if they have been removed, or their sessions ended.
    async fn user(&self, control: &Control) -> Result<Option<UserRow>> {
        let user = UserRow::by_id(&mut *control.store.read().await?, &self.user).await?;
        Ok(user.filter(|user| user.session_generation == self.generation))
    }
}

fn entry(control: &Control, visitor: &Visitor, me: &Me, action: &str, with: &str) -> AuditEntry {
    let entry = audit::entry(Some(me), Some(visitor.address), "Accounts", action, control.now());
    AuditEntry { fields: vec![audit::field("with", with)], ..entry }
}
