//! A provider as it is stored.

use ongoing_gateway::Upstream;
use ongoing_types::{
    ApiError, Credential, ErrorCode, OAuthGrant, OrgId, Provider, ProviderId, ProviderKind,
    Routing, Timestamp,
};

use super::oauth::Registration;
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
    pub oauth: Json<Option<Registration>>,
    pub sealed_tokens: Option<String>,
    pub default_model: Option<String>,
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
            "INSERT INTO providers (id, name, base_url, sealed_key, vouched_for, routing, oauth, sealed_tokens,
                                    default_model, org_id, kind, created_at)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)",
        );
        statement.bind(&self.org_id).bind(&self.kind).bind(&self.created_at).run(db).await.map(drop)
    }

    pub fn update(&self) -> Sql {
        self.with_changeable(
            "UPDATE providers SET name = $2, base_url = $3, sealed_key = $4, vouched_for = $5, routing = $6,
                                  oauth = $7, sealed_tokens = $8, default_model = $9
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
            credential: self.credential(),
            default_model: self.default_model.clone(),
            routing: self.routing.0.clone(),
            created_at: self.created_at,
        }
    }

    /// With its key. An OAuth token is added by [`super::oauth::upstream`].
    pub fn upstream(&self, store: &Store) -> Result<Upstream> {
        let key = self.sealed_key.as_ref().map(|sealed| self.unseal(store, sealed));
        Ok(Upstream {
            name: self.name.clone(),
            kind: self.kind,
            base_url: self.base_url.parse().map_err(Error::internal)?,
            api_key: key.transpose()?.map(Into::into),
            is_oauth: false,
            vouched_for: self.vouched_for,
            patience: super::routing::patience(&self.routing.0),
        })
    }

    pub fn unseal(&self, store: &Store, sealed: &str) -> Result<String> {
        let secret = store.vault.unseal(self.id.as_str(), sealed).ok_or_else(|| {
            ErrorCode::ProviderRefusedKey.because(format!(
                "The credential of the provider “{}” cannot be read, because the data folder's \
                 secret.key has changed. Enter it again in Settings → Providers.",
                self.name
            ))
        });
        Ok(secret?)
    }

    pub fn credential(&self) -> Credential {
        match self.oauth.0.as_ref().map(|it| it.client().grant) {
            Some(OAuthGrant::AuthorizationCode) if self.sealed_tokens.is_none() => {
                Credential::NeedsConsent
            }
            Some(_) => Credential::OAuth,
            None if self.sealed_key.is_some() => Credential::ApiKey,
            None => Credential::None,
        }
    }

    /// Stands for the OAuth client that asks for tokens, and the host that they are shown to.
    pub fn audience(&self) -> String {
        let host =
            url::Url::parse(&self.base_url).ok().map(|url| url.origin().ascii_serialization());
        let client = self.oauth.0.as_ref().map(Registration::client);
        crate::tokens::hash(serde_json::to_string(&(host, client)).expect("plain data"))
    }

    /// Takes over the tokens of the row that it replaces, if they are still for the same audience.
    pub fn inherit_tokens(&mut self, stored: &Self) {
        self.sealed_tokens =
            stored.sealed_tokens.clone().filter(|_| self.audience() == stored.audience());
    }

    fn with_changeable(&self, statement: &'static str) -> Sql {
        sql!(
            statement,
            self.id,
            self.name,
            self.base_url,
            self.sealed_key,
            self.vouched_for,
            self.routing,
            self.oauth,
            self.sealed_tokens,
            self.default_model
        )
    }
}
