//! Keeps an organization's secrets out of its log, and tells the guardrails what they are.

mod github_token;
mod scrubber;
mod shapes;

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
};

use ongoing_types::{ApiError, OrgId, ProviderId};
use parking_lot::{Mutex, RwLock};

pub use scrubber::{Scrubber, Streaming};

use crate::{
    Result,
    providers::oauth,
    store::{Connection, Store},
};

/// A shorter key is a local server's stand-in for one, such as `ollama`.
const MIN_KEY_BYTES: usize = 20;
const KEY_LABEL: &str = "API key";
const TOKEN_LABEL: &str = "access token";
/// The current access and refresh tokens, and those that they replaced.
const TOKENS_KEPT: usize = 4;
const MAX_VALUE_BYTES: usize = 16 * 1024;
/// Hiding a shorter value everywhere, or a short word or number, would garble ordinary text.
const MIN_SECRET_BYTES: usize = 8;
const MIN_PLAIN_BYTES: usize = 14;

/// A secret that is replaced or deleted stays known until the server stops, because a running
/// sandbox and its agent's conversation may still hold it.
#[derive(Default)]
pub struct Secrets {
    by_org: RwLock<HashMap<OrgId, Arc<Scrubber>>>,
    /// For the organizations that have no secrets of their own.
    bare: Arc<Scrubber>,
    /// Each provider's latest tokens, oldest first.
    tokens: Mutex<HashMap<ProviderId, VecDeque<String>>>,
}

impl Secrets {
    pub async fn load(store: &Store) -> Result<Self> {
        let secrets = Self::default();
        secrets.learn_stored(store, &mut *store.read().await?, None).await.map(|()| secrets)
    }

    /// Those of one organization, or else of all.
    pub async fn learn_stored(
        &self,
        store: &Store,
        db: &mut Connection,
        org: Option<&OrgId>,
    ) -> Result<()> {
        let query = sql!(
            "SELECT * FROM (
             SELECT org_id, project_id, variables.name, value FROM variables
             JOIN projects ON id = project_id WHERE secret = 1
             UNION ALL SELECT org_id, app_id, app_secrets.name, sealed_value FROM app_secrets
             JOIN apps ON apps.id = app_id JOIN threads ON threads.id = thread_id
             UNION ALL SELECT org_id, id, NULL, sealed_key FROM providers WHERE sealed_key IS NOT NULL
             ) AS stored WHERE org_id = COALESCE($1, org_id)",
            org
        );
        let rows: Vec<(OrgId, String, Option<String>, String)> = query.all(db).await?;
        for (org, owner, name, sealed) in rows {
            match (name, store.vault.unseal(&owner, &sealed)) {
                (Some(name), Some(value)) => self.learn(&org, &name, &value),
                (None, Some(key)) => self.learn_key(&org, &key),
                (_, None) => {}
            }
        }
        oauth::learn_stored(store, db, org, self).await
    }

    pub fn of(&self, org: &OrgId) -> Arc<Scrubber> {
        self.by_org.read().get(org).unwrap_or(&self.bare).clone()
    }

    /// From now on, `value` shows as `[hidden: LABEL]`. The transaction that stores it has to
    /// outdate `Cache::Secrets`, for the other servers.
    pub fn learn(&self, org: &OrgId, label: &str, value: &str) {
        let mut by_org = self.by_org.write();
        let scrubber = by_org.entry(org.clone()).or_default();
        *scrubber = Arc::new(scrubber.with(label, value));
    }

    pub fn learn_key(&self, org: &OrgId, key: &str) {
        if key.len() >= MIN_KEY_BYTES {
            self.learn(org, KEY_LABEL, key);
        }
    }

    /// Tokens are replaced without end, so old ones are forgotten. No sandbox was ever given one.
    pub fn learn_token(&self, org: &OrgId, provider: &ProviderId, token: &str) {
        if token.len() < MIN_KEY_BYTES {
            return;
        }
        let mut tokens = self.tokens.lock();
        let latest = tokens.entry(provider.clone()).or_default();
        latest.retain(|known| known != token);
        latest.push_back(token.to_owned());
        if latest.len() > TOKENS_KEPT
            && let Some(oldest) = latest.pop_front()
            && !tokens.values().any(|others| others.contains(&oldest))
            && let Some(scrubber) = self.by_org.write().get_mut(org)
        {
            *scrubber = Arc::new(scrubber.without(TOKEN_LABEL, &oldest));
        }
        self.learn(org, TOKEN_LABEL, token);
    }
}

/// For a request's `value`, which may or may not be secret.
pub fn check_text(value: &str) -> Result<(), ApiError> {
    if value.len() <= MAX_VALUE_BYTES && !value.contains('\0') {
        return Ok(());
    }
    Err(ApiError::invalid(
        "value",
        format!("must be text of at most {} KiB.", MAX_VALUE_BYTES >> 10),
    ))
}

/// Refuses a `value` that could not be kept secret.
pub fn check(value: &str) -> Result<(), ApiError> {
    check_text(value)?;
    let problem = if value.trim().len() < MIN_SECRET_BYTES {
        format!("needs at least {MIN_SECRET_BYTES} characters to be kept secret.")
    } else if is_ordinary(value.trim()) {
        "is a plain word or a number, which cannot be hidden wherever it occurs. Use a stronger \
         secret, or a setting that is not secret."
            .to_owned()
    } else {
        return Ok(());
    };
    Err(ApiError::invalid("value", problem))
}

fn is_ordinary(value: &str) -> bool {
    let is_word = value.chars().all(|c| c.is_lowercase() || c == '_');
    let is_number = value.chars().all(|c| c.is_ascii_digit() || ".-".contains(c));
    value.len() < MIN_PLAIN_BYTES && (is_word || is_number)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tokens::new_id;

    #[test]
    fn only_a_providers_latest_tokens_are_known() {
        let (secrets, org, provider) = (Secrets::default(), new_id(), new_id());
        let token = |number: u32| format!("token-{number:020}");
        for number in 1..10 {
            secrets.learn_token(&org, &provider, &token(0));
            secrets.learn_token(&org, &provider, &token(number));
        }
        let is_known = |&number: &u32| secrets.of(&org).text(&token(number)) != token(number);
        assert_eq!(Vec::from_iter((0..10).filter(is_known)), [0, 7, 8, 9]);
    }
}
