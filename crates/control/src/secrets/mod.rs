//! Keeps an organization's secrets out of its log, and tells the guardrails what they are.

mod github_token;
mod scrubber;

use std::{collections::HashMap, sync::Arc};

use ongoing_types::OrgId;
use parking_lot::RwLock;

pub use scrubber::{Scrubber, Streaming};

use crate::{Result, store::Store};

/// A shorter key is a local server's stand-in for one, such as `ollama`.
const MIN_KEY_BYTES: usize = 20;
const KEY_LABEL: &str = "API key";

/// A secret that is replaced or deleted stays known until the server stops, because a running
/// sandbox and its agent's conversation may still hold it.
#[derive(Default)]
pub struct Secrets {
    by_org: RwLock<HashMap<OrgId, Arc<Scrubber>>>,
    /// For the organizations that have no secrets of their own.
    bare: Arc<Scrubber>,
}

impl Secrets {
    pub async fn load(store: &Store) -> Result<Self> {
        let query = sql!(
            "SELECT org_id, project_id, variables.name, value FROM variables
             JOIN projects ON id = project_id WHERE secret = 1
             UNION ALL SELECT org_id, id, NULL, sealed_key FROM providers WHERE sealed_key IS NOT NULL"
        );
        let rows: Vec<(OrgId, String, Option<String>, String)> =
            query.all(&mut *store.read().await?).await?;
        let secrets = Self::default();
        for (org, owner, name, sealed) in rows {
            match (name, store.vault.unseal(&owner, &sealed)) {
                (Some(name), Some(value)) => secrets.learn(&org, &name, &value),
                (None, Some(key)) => secrets.learn_key(&org, &key),
                (_, None) => {}
            }
        }
        Ok(secrets)
    }

    pub fn of(&self, org: &OrgId) -> Arc<Scrubber> {
        self.by_org.read().get(org).unwrap_or(&self.bare).clone()
    }

    /// From now on, `value` shows as `[hidden: LABEL]`.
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
}
