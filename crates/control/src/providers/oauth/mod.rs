//! OAuth 2 as a provider's credential, in place of a key.

pub mod consent;

mod issuer;
mod renewal;
mod tokens;

use ongoing_types::{ApiError, OAuthClient, OAuthGrant, ProviderId, ProviderOAuth};
use serde::{Deserialize, Serialize};

pub(crate) use renewal::{Renewals, send, upstream};
pub(crate) use tokens::{learn_stored, upstream_for_check};

use super::{ProviderRow, seal};
use crate::{Caller, Control, Result, fields};

const MAX_SCOPES: usize = 50;
const MAX_PARAMETERS: usize = 20;
const MAX_VALUE_CHARS: usize = 1_000;
/// The server sets these itself, and a second one could undo PKCE or leak a secret.
const RESERVED: &str = "client_id client_secret code code_challenge code_challenge_method code_verifier \
                        grant_type redirect_uri refresh_token response_type scope state";

/// A client as it is stored.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Registration {
    /// Without its secret.
    client: OAuthClient,
    sealed_secret: Option<String>,
    /// The installation's owner entered the token URL, so it may be a private one.
    vouched_for: bool,
}

pub async fn get(control: &Control, caller: &Caller, id: &ProviderId) -> Result<ProviderOAuth> {
    let registration =
        ProviderRow::find(&mut *control.store.read().await?, caller.org(), id).await?.oauth.0;
    Ok(ProviderOAuth {
        has_secret: registration.as_ref().is_some_and(Registration::has_secret),
        client: registration.map(|it| it.client),
        redirect_url: consent::redirect_url(control),
    })
}

/// Makes `client` the provider's credential. `has_moved` says that its base URL has another host now.
pub(super) async fn set(
    control: &Control,
    caller: &Caller,
    provider: &mut ProviderRow,
    mut client: OAuthClient,
    has_moved: bool,
) -> Result<()> {
    check(&mut client)?;
    let token_url = fields::url("oauth.tokenUrl", &client.token_url)?;
    client.token_url = token_url.to_string();
    let old = provider.oauth.0.as_ref();
    let old_url = old.and_then(|old| url::Url::parse(&old.client.token_url).ok());
    let vouched_for = caller.me.is_owner
        || (old.is_some_and(|old| old.vouched_for) && old_url.as_ref() == Some(&token_url));
    let vetted = control.options.gateway.vet_url(&token_url, vouched_for).await;
    vetted
        .map_err(|why| ApiError::invalid("oauth.tokenUrl", format_args!("is refused: {why}.")))?;

    let kept = old.and_then(|old| old.sealed_secret.clone());
    let sealed_secret = match client.client_secret.take() {
        Some(secret) => seal(control, provider, "oauth.clientSecret", &secret)?,
        None if kept.is_some()
            && (has_moved || old_url.is_some_and(|it| it.origin() != token_url.origin())) =>
        {
            return Err(ApiError::invalid(
                "oauth.clientSecret",
                "must be entered again for another host.",
            )
            .into());
        }
        None => kept,
    };
    if sealed_secret.is_none() && client.grant == OAuthGrant::ClientCredentials {
        return Err(
            ApiError::invalid("oauth.clientSecret", "is required for client credentials.").into()
        );
    }
    provider.sealed_key = None;
    provider.oauth.0 = Some(Registration { client, sealed_secret, vouched_for });
    Ok(())
}

impl Registration {
    pub fn client(&self) -> &OAuthClient {
        &self.client
    }

    fn has_secret(&self) -> bool {
        self.sealed_secret.is_some()
    }
}

fn check(client: &mut OAuthClient) -> Result<()> {
    client.client_id = client.client_id.trim().to_owned();
    if client.client_id.is_empty() {
        return Err(ApiError::invalid("oauth.clientId", "is empty.").into());
    }
    fields::at_most("oauth.clientId", &client.client_id, MAX_VALUE_CHARS)?;
    client.authorization_url = match client.grant {
        OAuthGrant::ClientCredentials => None,
        OAuthGrant::AuthorizationCode => {
            let url = client.authorization_url.as_deref().unwrap_or_default();
            Some(fields::url("oauth.authorizationUrl", url)?.into())
        }
    };
    let is_word = |word: &String| {
        (1..=MAX_VALUE_CHARS).contains(&word.len()) && word.bytes().all(|it| it.is_ascii_graphic())
    };
    if client.scopes.len() > MAX_SCOPES || !client.scopes.iter().all(is_word) {
        let problem = format_args!("must be at most {MAX_SCOPES} words, each without spaces.");
        return Err(ApiError::invalid("oauth.scopes", problem).into());
    }
    if client.parameters.len() > MAX_PARAMETERS || !client.parameters.keys().all(is_word) {
        let problem =
            format_args!("must be at most {MAX_PARAMETERS}, each with a name without spaces.");
        return Err(ApiError::invalid("oauth.parameters", problem).into());
    }
    if let Some(name) = RESERVED.split(' ').find(|name| client.parameters.contains_key(*name)) {
        let problem = format_args!("must not hold `{name}`, which the server sets itself.");
        return Err(ApiError::invalid("oauth.parameters", problem).into());
    }
    client
        .parameters
        .values()
        .try_for_each(|it| fields::at_most("oauth.parameters", it, MAX_VALUE_CHARS))
}
