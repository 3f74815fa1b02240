//! Who may see a preview. A ticket is exchanged, once, for a secret that the browser keeps. Both are
//! good for one preview, and only for as long as the session or the key that asked for the ticket.

use std::{collections::HashMap, time::Duration};

use ongoing_types::{ErrorCode, Timestamp};
use parking_lot::Mutex;

use super::{Address, Visit};
use crate::{Caller, Control, Result, tokens, workspace::Presence};

const TICKET_LIFE: Duration = Duration::from_secs(60);
const SECRET_LIFE: Duration = Duration::from_hours(24);
/// Beyond this, a person's grant that would expire first goes.
const MAX_PER_PERSON: usize = 200;

/// By the hash of the ticket or the secret.
#[derive(Default)]
pub struct Grants(Mutex<HashMap<String, Grant>>);

struct Grant {
    address: Address,
    caller: Caller,
    expires_at: Timestamp,
    /// Where a ticket leads. A secret has none.
    start: Option<String>,
}

pub(super) fn issue(
    control: &Control,
    caller: &Caller,
    address: Address,
    start: String,
) -> (String, Timestamp) {
    let expires_at = control.now() + TICKET_LIFE;
    let grant = Grant { address, caller: caller.clone(), expires_at, start: Some(start) };
    (keep(control, grant), expires_at)
}

/// Uses a ticket up, and gives the secret and the URL to start at.
pub fn redeem(control: &Control, address: &Address, ticket: &str) -> Result<(String, String)> {
    let (key, mut grants) = (tokens::hash(ticket), control.previews.0.lock());
    let is_good =
        grants.get(&key).is_some_and(|it| it.start.is_some() && it.opens(control, address));
    let grant = is_good.then(|| grants.remove(&key)).flatten();
    drop(grants);
    let Some(Grant { address, caller, start: Some(start), .. }) = grant else {
        let message = "This link is used or too old. Open the preview from its thread again.";
        return Err(ErrorCode::LinkExpired.because(message).into());
    };
    let grant = Grant { address, caller, expires_at: control.now() + SECRET_LIFE, start: None };
    Ok((keep(control, grant), start))
}

/// Lets a request in if one of its secrets is for this preview, and its holder still has access.
pub async fn admit(control: &Control, address: &Address, secrets: &[&str]) -> Result<Visit> {
    let refused = || {
        ErrorCode::Unauthenticated.because(
            "This preview is private. Open it from its thread. If you just did, your browser keeps \
             no cookies in frames: use “Open in a new tab” there.",
        )
    };
    let holder = |key: String| {
        let grants = control.previews.0.lock();
        let grant =
            grants.get(&key).filter(|it| it.start.is_none() && it.opens(control, address))?;
        Some((key, grant.caller.clone()))
    };
    for (key, mut caller) in Vec::from_iter(secrets.iter().map(tokens::hash).filter_map(holder)) {
        if caller.while_allowed(control, async {}).await.is_some() {
            // Which spares the next requests the look-up.
            control.previews.0.lock().entry(key).and_modify(|it| it.caller = caller.clone());
            let presence = Presence::of(control, &caller, &address.thread).await?;
            return Ok(Visit { presence, port: address.port });
        }
    }
    Err(refused().into())
}

impl Grant {
    fn opens(&self, control: &Control, address: &Address) -> bool {
        self.address == *address && control.now() < self.expires_at
    }
}

fn keep(control: &Control, grant: Grant) -> String {
    let (now, mut grants) = (control.now(), control.previews.0.lock());
    grants.retain(|_, it| now < it.expires_at);
    let own = Vec::from_iter(grants.iter().filter(|(_, it)| it.caller.id() == grant.caller.id()));
    let first = own.iter().min_by_key(|(_, it)| it.expires_at).map(|&(key, _)| key.clone());
    if let Some(key) = first.filter(|_| own.len() >= MAX_PER_PERSON) {
        grants.remove(&key);
    }
    let secret = tokens::new_secret();
    grants.insert(tokens::hash(&secret), grant);
    secret
}
