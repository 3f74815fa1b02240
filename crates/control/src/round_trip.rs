//! The `state` that a browser carries to another site and back. It is sealed for one person and one
//! step, so nobody can make their browser finish what somebody else began.

use std::time::Duration;

use data_encoding::BASE64URL_NOPAD;
use ongoing_types::{ErrorCode, Timestamp};
use serde::{Serialize, de::DeserializeOwned};

use crate::{Caller, Control, Result};

/// As long as GitHub keeps a new app's code.
const VALID_FOR: Duration = Duration::from_mins(60);

/// What a step has to remember.
pub trait Step: Serialize + DeserializeOwned {
    const NAME: &str;
}

pub fn seal<S: Step>(control: &Control, caller: &Caller, step: S) -> String {
    let state = (control.now() + VALID_FOR, step);
    BASE64URL_NOPAD.encode(control.store.vault.seal_json(&owner::<S>(caller), &state).as_bytes())
}

pub fn open<S: Step>(
    control: &Control,
    caller: &Caller,
    state: Option<&str>,
    site: &str,
) -> Result<S> {
    let unseal = |state: &str| {
        let sealed = String::from_utf8(BASE64URL_NOPAD.decode(state.as_bytes()).ok()?).ok()?;
        let (expiry, step): (Timestamp, S) =
            control.store.vault.unseal_json(&owner::<S>(caller), &sealed)?;
        (control.now() < expiry && !caller.read_only).then_some(step)
    };
    state.and_then(unseal).ok_or_else(|| {
        let message = format!(
            "This visit to {site} was not started here by you, or took too long. Start again."
        );
        ErrorCode::LinkExpired.because(message).into()
    })
}

fn owner<S: Step>(caller: &Caller) -> String {
    format!("{} {}", S::NAME, caller.id())
}
