//! Who may see a preview. A ticket is exchanged, once, for a secret that the browser keeps. Both are
//! good for one preview, and only for as long as the session or the key that asked for the ticket.

use std::time::Duration;

use ongoing_types::{ErrorCode, Timestamp};

use super::{Address, Visit};
use crate::{
    Caller, Control, Result,
    accounts::Credential,
    store::{Json, Tx},
    tokens,
    workspace::Presence,
};

const TICKET_LIFE: Duration = Duration::from_secs(60);
const SECRET_LIFE: Duration = Duration::from_hours(24);
/// Beyond this, a person's grant that would expire first goes.
const MAX_PER_PERSON: i64 = 200;
/// Of one request, from its end. A page can set as many cookies as it likes, but only with longer
/// paths than the real one's, and browsers send those first.
const MAX_SECRETS: usize = 8;

/// `start` is where the ticket leads.
pub(super) async fn issue(
    control: &Control,
    tx: &mut Tx,
    caller: &Caller,
    address: &Address,
    start: &str,
) -> Result<(String, Timestamp)> {
    let (ticket, expires_at) = (tokens::new_secret(), control.now() + TICKET_LIFE);
    let make_room = sql!(
        "DELETE FROM preview_grants WHERE user_id = $1 AND secret_hash NOT IN
         (SELECT secret_hash FROM preview_grants WHERE user_id = $1 AND expires_at > $2
          ORDER BY expires_at DESC LIMIT $3)",
        caller.id(),
        control.now(),
        MAX_PER_PERSON - 1
    );
    make_room.run(tx).await?;
    let statement = sql!(
        "INSERT INTO preview_grants VALUES ($1, $2, $3, $4, $5, $6, $7)",
        tokens::hash(&ticket),
        address.thread,
        i64::from(address.port),
        caller.id(),
        Json(caller.credential()),
        start,
        expires_at
    );
    statement.run(tx).await.map(|_| (ticket, expires_at))
}

/// Uses a ticket up, and gives the secret and the URL to start at.
pub async fn redeem(
    control: &Control,
    address: &Address,
    ticket: &str,
) -> Result<(String, String)> {
    let (mut tx, secret) = (control.store.write().await?, tokens::new_secret());
    let query = sql!(
        "SELECT start FROM preview_grants WHERE start IS NOT NULL
         AND secret_hash = $1 AND thread_id = $2 AND port = $3 AND expires_at > $4",
        tokens::hash(ticket),
        address.thread,
        i64::from(address.port),
        control.now()
    );
    let Some((start,)) = query.optional(&mut tx).await? else {
        let message = "This link is used or too old. Open the preview from its thread again.";
        return Err(ErrorCode::LinkExpired.because(message).into());
    };
    let exchange = sql!(
        "UPDATE preview_grants SET secret_hash = $2, start = NULL, expires_at = $3
         WHERE secret_hash = $1",
        tokens::hash(ticket),
        tokens::hash(&secret),
        control.now() + SECRET_LIFE
    );
    exchange.run(&mut tx).await?;
    tx.commit().await.map(|()| (secret, start))
}

/// Lets a request in if one of its secrets is for this preview, and its holder still has access.
pub async fn admit(control: &Control, address: &Address, secrets: &[&str]) -> Result<Visit> {
    for secret in secrets.iter().rev().take(MAX_SECRETS) {
        let query = sql!(
            "SELECT credential FROM preview_grants WHERE start IS NULL
             AND secret_hash = $1 AND thread_id = $2 AND port = $3 AND expires_at > $4",
            tokens::hash(secret),
            address.thread,
            i64::from(address.port),
            control.now()
        );
        let grant: Option<(Json<Credential>,)> =
            query.optional(&mut *control.store.read().await?).await?;
        if let Some((Json(credential),)) = grant
            && let Some(caller) = credential.holder(control).await?
        {
            let presence = Presence::of(control, &caller, &address.thread).await?;
            return Ok(Visit { presence, port: address.port });
        }
    }
    let refusal = ErrorCode::Unauthenticated.because(
        "This preview is private. Open it from its thread. If you just did, your browser keeps no \
         cookies in frames: use “Open in a new tab” there.",
    );
    Err(refusal.into())
}
