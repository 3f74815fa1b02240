//! What each server keeps in memory of the database, and may not use once another has changed it.
//!
//! A notice could come too late for that. So the change is listed in the transaction that makes it,
//! and a server catches up with the list before each transaction, request and call to a model.

use ongoing_types::OrgId;
use serde::{Deserialize, Serialize};

use crate::{Control, Result, accounts::access, store::Connection, webhooks};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Cache {
    Memos,
    Access,
    Secrets(OrgId),
    Guardrails(OrgId),
    Webhooks(OrgId),
    /// Of one subject, with what has been used of them.
    Budgets(String),
}

impl Control {
    /// Returns once all that other servers have committed holds on this one. On SQLite, at once.
    pub async fn catch_up(&self) -> Result<()> {
        match self.store.is_shared() {
            true => self.store.catch_up(&mut *self.store.read().await?).await,
            false => Ok(()),
        }
    }
}

/// The writer may be waiting for this, so it reads only through `db`, and writes nothing.
pub(super) async fn reload(control: &Control, db: &mut Connection, cache: Cache) -> Result<()> {
    match cache {
        Cache::Memos => control.store.outdate_memos(),
        Cache::Access => access::doubt_everyone(control),
        Cache::Secrets(org) => control.secrets.learn_stored(&control.store, db, Some(&org)).await?,
        Cache::Guardrails(org) => control.guardrails.read(db, Some(&org)).await?,
        Cache::Webhooks(org) => webhooks::reload(control, db, &org).await?,
        Cache::Budgets(subject) => control.ledger.outdate(subject),
    }
    Ok(())
}
