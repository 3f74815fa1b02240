//! A provider as it is stored.

use ongoing_gateway::Upstream;
use ongoing_types::{
    ApiError, ErrorCode, OrgId, Provider, ProviderId, ProviderKind, Routing, Timestamp,
};

use crate::{
    Error, Result,
    store::{Connection, Flag, Json, Sql, Store},
};

#[derive(Clone, PartialEq, sqlx::FromRow)]
pub struct ProviderRow {
    pub id: ProviderId,
    pub org_id: OrgId,
    pub name: String,
    pub kind: ProviderKind,
    pub base_url: String,
    pub sealed_key: Option<String>,
    #[sqlx(try_from = "Flag")]
    pub vouched_for: bool,
    pub routing: Json<Routing>,
    pub created_at: Timestamp,
}

impl ProviderRow {
    pub async fn all(db: &mut Connection, org: &OrgId) -> Result<Vec<Self>> {
        sql!("SELECT * FROM providers WHERE org_id = $1 ORDER BY created_at, id", org).all(db).await
    }

    pub async fn find(db: &mut Connection, org: &OrgId, id: &ProviderId) -> Result<Self> {
        let query = sql!("SELECT * FROM providers WHERE id = $1 AND org_id = $2", id, org);
        Ok(query.optional(db).await?.ok_or_else(|| ApiError::not_found("provider"))?)
    }

    pub async fn insert(&self, db: &mut Connection) -> Result<()> {
        let statement = self.with_changeable(
            "INSERT INTO providers (id, name, base_url, sealed_key, vouched_for, routing, org_id, kind, created_at)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)",
        );
        statement.bind(&self.org_id).bind(&self.kind).bind(&self.created_at).run(db).await.map(drop)
    }

    pub fn update(&self) -> Sql {
        self.with_changeable(
            "UPDATE providers SET name = $2, base_url = $3, sealed_key = $4, vouched_for = $5, routing = $6
             WHERE id = $1",
        )
    }

    pub fn view(&self) -> Provider {
        Provider {
            id: self.id.clone(),
            name: self.name.clone(),
            kind: self.kind,
            base_url: self.base_url.trim_end_matches('/').to_owned(),
            has_key: self.sealed_key.is_some(),
            routing: self.routing.0.clone(),
            created_at: self.created_at,
        }
    }

    pub fn upstream(&self, store: &Store) -> Result<Upstream> {
        let unseal = |sealed: &String| {
            store.vault.unseal(self.id.as_str(), sealed).ok_or_else(|| {
                ErrorCode::ProviderRefusedKey.because(format!(
                    "The key of the provider “{}” cannot be read, because the data folder's \
                     secret.key has changed. Enter it again in Settings → Providers.",
                    self.name
                ))
            })
        };
        Ok(Upstream {
            name: self.name.clone(),
            kind: self.kind,
            base_url: self.base_url.parse().map_err(Error::internal)?,
            api_key: self.sealed_key.as_ref().map(unseal).transpose()?.map(Into::into),
            vouched_for: self.vouched_for,
            patience: super::routing::patience(&self.routing.0),
        })
    }

    fn with_changeable(&self, statement: &'static str) -> Sql {
        sql!(
            statement,
            self.id,
            self.name,
            self.base_url,
            self.sealed_key,
            self.vouched_for,
            self.routing
        )
    }
}
