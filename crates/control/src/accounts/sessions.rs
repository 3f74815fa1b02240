//! Keeps `tower-sessions` records in the database, under a hash of the cookie.

use std::collections::HashMap;

use async_trait::async_trait;
use ongoing_types::Timestamp;
use time::OffsetDateTime;
use tower_sessions::{
    SessionStore,
    session::{Id, Record},
    session_store::{Error, Result},
};

use crate::{Control, store::Json, tokens};

pub(super) type Data = HashMap<String, serde_json::Value>;

#[derive(Clone)]
pub struct Sessions(pub Control);

#[async_trait]
impl SessionStore for Sessions {
    async fn create(&self, record: &mut Record) -> Result<()> {
        self.write("INSERT INTO sessions VALUES ($1, $2, $3, $4)", record).await
    }

    /// Only updates, so that a request still under way cannot bring back a session that has ended.
    async fn save(&self, record: &Record) -> Result<()> {
        self.write(
            "UPDATE sessions SET data = $2, expires_at = $3, user_id = $4 WHERE id_hash = $1",
            record,
        )
        .await
    }

    async fn load(&self, id: &Id) -> Result<Option<Record>> {
        let found = stored(&self.0, &tokens::hash(id.to_string())).await.map_err(failed)?;
        Ok(found.map(|(data, expiry_date)| Record { id: *id, data, expiry_date }))
    }

    async fn delete(&self, id: &Id) -> Result<()> {
        let statement =
            sql!("DELETE FROM sessions WHERE id_hash = $1", tokens::hash(id.to_string()));
        self.0.store.execute(statement).await.map(drop).map_err(failed)
    }
}

impl Sessions {
    async fn write(&self, statement: &'static str, record: &Record) -> Result<()> {
        let statement = sql!(
            statement,
            tokens::hash(record.id.to_string()),
            Json((&record.data, record.expiry_date)),
            Timestamp::from(record.expiry_date),
            super::sign_in::user_of(record),
        );
        self.0.store.execute(statement).await.map(drop).map_err(failed)
    }
}

impl std::fmt::Debug for Sessions {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Sessions")
    }
}

/// With its expiry, unless that is past.
pub(super) async fn stored(
    control: &Control,
    hash: &str,
) -> crate::Result<Option<(Data, OffsetDateTime)>> {
    let query = sql!(
        "SELECT data FROM sessions WHERE id_hash = $1 AND expires_at > $2",
        hash,
        control.now()
    );
    Ok(query.optional(&mut *control.store.read().await?).await?.map(|(Json(stored),)| stored))
}

fn failed(error: crate::Error) -> Error {
    Error::Backend(error.to_string())
}
