//! The tokens that an issuer gave, which are stored sealed and kept out of logs and requests.

use std::time::Duration;

use oauth2::{TokenResponse, basic::BasicTokenResponse};
use ongoing_gateway::{Gateway, Upstream};
use ongoing_types::{ErrorCode, OAuthGrant, OrgId, Timestamp};
use serde::{Deserialize, Serialize};

use super::issuer::Issuer;
use crate::{
    Control, Result,
    providers::{ProviderRow, fits_a_header},
    secrets::Secrets,
    servers::Cache,
    store::{Connection, Store},
};

/// A token is renewed this long before it expires, so that it does not do so on its way.
const MARGIN: Duration = Duration::from_secs(60);
const LONGEST_LIFE: Duration = Duration::from_hours(365 * 24);

#[derive(Serialize, Deserialize)]
pub struct Tokens {
    pub access: String,
    pub refresh: Option<String>,
    pub obtained_at: Timestamp,
    renew_at: Timestamp,
}

impl Tokens {
    /// An issuer that does not rotate refresh tokens leaves the `earlier` one in force.
    pub fn new(
        provider: &ProviderRow,
        answer: &BasicTokenResponse,
        earlier: Option<String>,
        now: Timestamp,
    ) -> Result<Self> {
        let access =
            Some(answer.access_token().secret()).filter(|it| !it.is_empty() && fits_a_header(it));
        let access = access.ok_or_else(|| {
            let message = format!(
                "The issuer of the provider “{}” gave a token that cannot be sent.",
                provider.name
            );
            ErrorCode::ProviderFailed.because(message).at("oauth.tokenUrl")
        })?;
        let life = answer.expires_in().unwrap_or(LONGEST_LIFE).min(LONGEST_LIFE);
        Ok(Self {
            access: access.to_owned(),
            refresh: answer.refresh_token().map(|token| token.secret().clone()).or(earlier),
            obtained_at: now,
            renew_at: now + (life - MARGIN.min(life / 2)),
        })
    }

    pub fn of(store: &Store, provider: &ProviderRow) -> Option<Self> {
        serde_json::from_str(
            &store.vault.unseal(provider.id.as_str(), provider.sealed_tokens.as_ref()?)?,
        )
        .ok()
    }

    pub fn are_fresh(&self, now: Timestamp) -> bool {
        now < self.renew_at
    }

    pub fn upstream(&self, store: &Store, provider: &ProviderRow) -> Result<Upstream> {
        let api_key = Some(self.access.clone().into());
        Ok(Upstream { api_key, is_oauth: true, ..provider.upstream(store)? })
    }

    fn teach(&self, secrets: &Secrets, provider: &ProviderRow) {
        for token in self.refresh.iter().chain([&self.access]) {
            secrets.learn_token(&provider.org_id, &provider.id, token);
        }
    }
}

/// Stores the tokens, unless they are for a client or a host that was replaced meanwhile.
pub async fn store(control: &Control, provider: &ProviderRow, tokens: &Tokens) -> Result<()> {
    tokens.teach(&control.secrets, provider);
    let sealed = control
        .store
        .vault
        .seal(provider.id.as_str(), &serde_json::to_string(tokens).expect("plain data"));
    let mut tx = control.store.write().await?;
    let current = ProviderRow::find(&mut tx, &provider.org_id, &provider.id).await?;
    require_audience(&current, &provider.audience())?;
    sql!("UPDATE providers SET sealed_tokens = $2 WHERE id = $1", provider.id, sealed)
        .run(&mut tx)
        .await?;
    tx.outdate(Cache::Secrets(provider.org_id.clone()));
    tx.commit().await
}

pub fn require_audience(provider: &ProviderRow, expected: &str) -> Result<()> {
    if provider.audience() != expected {
        let message = format!("The provider “{}” has just been changed. Try again.", provider.name);
        return Err(ErrorCode::Conflict.because(message).into());
    }
    Ok(())
}

pub async fn learn_stored(
    store: &Store,
    db: &mut Connection,
    org: Option<&OrgId>,
    secrets: &Secrets,
) -> Result<()> {
    let query = sql!(
        "SELECT * FROM providers WHERE oauth <> 'null' AND org_id = COALESCE($1, org_id)",
        org
    );
    for provider in query.all::<ProviderRow>(db).await? {
        let sealed = provider.oauth.0.as_ref().and_then(|it| it.sealed_secret.as_ref());
        if let Some(secret) = sealed.and_then(|sealed| provider.unseal(store, sealed).ok()) {
            secrets.learn_key(&provider.org_id, &secret);
        }
        if let Some(tokens) = Tokens::of(store, &provider) {
            tokens.teach(secrets, &provider);
        }
    }
    Ok(())
}

/// For a check that stores nothing, perhaps in another process. `None` if that would take the
/// refresh token, which may be good for only one use.
pub async fn upstream_for_check(
    store: &Store,
    gateway: &Gateway,
    provider: &ProviderRow,
    now: Timestamp,
) -> Result<Option<Upstream>> {
    let Some(registration) = &provider.oauth.0 else { return provider.upstream(store).map(Some) };
    let tokens = match (registration.client.grant, Tokens::of(store, provider)) {
        (OAuthGrant::AuthorizationCode, Some(tokens)) => {
            Some(tokens).filter(|it| it.are_fresh(now))
        }
        _ => Some(Tokens::new(
            provider,
            &Issuer::of(store, gateway, provider)?.renew(None).await?,
            None,
            now,
        )?),
    };
    tokens.map(|tokens| tokens.upstream(store, provider)).transpose()
}
