//! What the server knows of a login.

use ongoing_types::{Agent, LoginId, LoginStatus, Model, Timestamp, UserId, VendorAccount};

use super::Key;
use crate::{
    Control, Result,
    accounts::users,
    providers::catalogue::MAX_CATALOGUE_BYTES,
    store::{Connection, Flag, Json},
    tokens::new_id,
};

#[derive(sqlx::FromRow)]
pub struct LoginRow {
    pub id: LoginId,
    pub agent: Agent,
    pub region_id: String,
    pub signed_in_at: Option<Timestamp>,
    #[sqlx(try_from = "Flag")]
    lapsed: bool,
    pub account: Json<Option<VendorAccount>>,
    pub models: Json<Vec<Model>>,
}

impl LoginRow {
    pub(super) async fn everywhere(
        db: &mut Connection,
        user: &UserId,
        agent: Agent,
    ) -> Result<Vec<Self>> {
        sql!("SELECT * FROM logins WHERE user_id = $1 AND agent = $2", user, agent).all(db).await
    }

    pub(super) async fn find(db: &mut Connection, key: &Key) -> Result<Option<Self>> {
        let all = Self::everywhere(db, &key.user, key.agent).await?;
        Ok(all.into_iter().find(|login| login.region_id == key.region))
    }

    /// Its volume is made with the first sandbox that mounts it.
    pub(super) async fn ensure(control: &Control, key: &Key) -> Result<Self> {
        let mut tx = control.store.write().await?;
        let login = match Self::find(&mut tx, key).await? {
            Some(login) => login,
            None => {
                users::require_present(&mut tx, &key.user).await?;
                let statement = sql!(
                    "INSERT INTO logins (id, user_id, agent, region_id) VALUES ($1, $2, $3, $4) RETURNING *",
                    new_id::<LoginId>(),
                    key.user,
                    key.agent,
                    key.region,
                );
                statement.one(&mut tx).await?
            }
        };
        tx.commit().await.map(|()| login)
    }

    pub(super) async fn store_models(&self, db: &mut Connection, models: &[Model]) -> Result<()> {
        let models = serde_json::to_string(models).expect("models are plain data");
        if models.len() <= MAX_CATALOGUE_BYTES {
            sql!("UPDATE logins SET models = $2 WHERE id = $1", self.id, models).run(db).await?;
        }
        Ok(())
    }

    pub(super) fn status(&self) -> LoginStatus {
        match (self.signed_in_at, self.lapsed) {
            (None, _) => LoginStatus::SignedOut,
            (Some(_), true) => LoginStatus::Expired,
            (Some(_), false) => LoginStatus::SignedIn,
        }
    }

    pub(super) fn is_signed_in(&self) -> bool {
        self.status() == LoginStatus::SignedIn
    }
}
