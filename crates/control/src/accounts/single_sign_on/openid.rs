//! Who an OpenID Connect provider says that a person is.

use oauth2::AuthType;
use serde::Deserialize;
use serde_json::Value;

use super::{
    Identity,
    id_token::{self, Expected},
    remote::{Remote, Tokens},
};
use crate::Result;

pub const DISCOVERY_PATH: &str = "/.well-known/openid-configuration";

#[derive(Clone, Deserialize)]
pub struct Discovery {
    pub authorization_endpoint: String,
    pub token_endpoint: String,
    issuer: String,
    jwks_uri: String,
    userinfo_endpoint: Option<String>,
    #[serde(default)]
    token_endpoint_auth_methods_supported: Vec<String>,
    #[serde(default)]
    authorization_response_iss_parameter_supported: bool,
}

impl Discovery {
    pub async fn fetch(remote: &Remote) -> Result<Self> {
        let url = &remote.provider.url;
        let found: Self = remote.get(&format!("{url}{DISCOVERY_PATH}"), None).await?;
        if found.issuer.trim_end_matches('/') != url {
            return Err(remote.failed(format_args!("it gives {} as its issuer", found.issuer)));
        }
        Ok(found)
    }

    /// The body is preferred, because providers disagree on how a secret is encoded in the header.
    pub fn auth_type(&self) -> AuthType {
        match self.token_endpoint_auth_methods_supported.iter().any(|it| it == "client_secret_post")
        {
            true => AuthType::RequestBody,
            false => AuthType::BasicAuth,
        }
    }

    /// Judges the `iss` that a browser came back with.
    pub fn is_issuer(&self, named: Option<&str>) -> bool {
        named.map_or(!self.authorization_response_iss_parameter_supported, |it| it == self.issuer)
    }
}

pub(super) async fn identify(
    remote: &Remote,
    discovery: &Discovery,
    tokens: &Tokens,
    nonce: &str,
) -> Result<Identity> {
    let token = tokens.extra_fields().id_token.as_deref().unwrap_or_default();
    let keys: Value = remote.get(&discovery.jwks_uri, None).await?;
    let expected = Expected {
        issuer: &discovery.issuer,
        client_id: &remote.provider.client_id,
        client_secret: &remote.client_secret()?,
        nonce,
        now: remote.control.now(),
    };
    let mut claims = id_token::verify(token, &keys, &expected)
        .map_err(|why| remote.failed(format_args!("its ID token {why}")))?;
    let subject = claims["sub"].as_str().unwrap_or_default().to_owned();

    // Many providers keep the address out of the token.
    let is_complete = claims["email"].is_string() && says_verified(&claims).is_some();
    if let Some(url) = discovery.userinfo_endpoint.as_ref().filter(|_| !is_complete) {
        let described: Value = remote.get(url, Some(tokens)).await?;
        if described["sub"] != subject {
            return Err(remote.failed("it described another person than its ID token"));
        }
        if described["email"].is_string() {
            claims = described;
        }
    }
    let text = |name: &str| claims[name].as_str().map(str::to_owned);
    let is_verified = says_verified(&claims).unwrap_or(remote.provider.trust_emails);
    Ok(Identity {
        subject,
        name: text("name"),
        emails: text("email").filter(|_| is_verified).into_iter().collect(),
    })
}

/// Microsoft Entra ID has a claim of its own for this, and Amazon Cognito sends it as text.
fn says_verified(claims: &Value) -> Option<bool> {
    let claim =
        [&claims["email_verified"], &claims["xms_edov"]].into_iter().find(|it| !it.is_null())?;
    Some(claim == true || claim == "true" || claim == "1")
}
