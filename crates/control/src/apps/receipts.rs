//! The first answer to a call that may come again: a trigger with an `Idempotency-Key`, or a tool
//! call that the runner repeats after a lost link.

use ongoing_types::AppId;
use serde::{Serialize, de::DeserializeOwned};

use crate::{Control, Result, idempotency::KEPT_FOR, store::Tx, tokens};

pub struct Receipt<'a> {
    control: &'a Control,
    app: AppId,
    /// Without a key, nothing is kept.
    key_hash: Option<String>,
}

impl<'a> Receipt<'a> {
    /// Equal keys are the same call only within one `scope`.
    pub fn new(control: &'a Control, app: &AppId, scope: &str, key: Option<&str>) -> Self {
        let key_hash = key.map(|key| tokens::hash(format!("{scope} {key}")));
        Self { control, app: app.clone(), key_hash }
    }

    /// Commit before you pass it on: the first call may be in the same batch.
    pub async fn recall<T: DeserializeOwned>(&self, tx: &mut Tx) -> Result<Option<T>> {
        let Some(hash) = &self.key_hash else { return Ok(None) };
        let query = sql!(
            "SELECT sealed_answer FROM app_receipts WHERE app_id = $1 AND key_hash = $2",
            self.app,
            hash
        );
        let sealed: Option<(String,)> = query.optional(tx).await?;
        Ok(sealed.and_then(|(sealed,)| self.control.store.vault.unseal_json(hash, &sealed)))
    }

    pub async fn keep(&self, tx: &mut Tx, answer: &impl Serialize) -> Result<()> {
        let Some(hash) = &self.key_hash else { return Ok(()) };
        let statement = sql!(
            "INSERT INTO app_receipts VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING",
            self.app,
            hash,
            self.control.store.vault.seal_json(hash, answer),
            self.control.now() + KEPT_FOR
        );
        statement.run(tx).await.map(drop)
    }
}
