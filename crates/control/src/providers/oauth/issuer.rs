//! Requests to the issuer of a provider's tokens, all through the guarded client.

use std::io;

use futures::future::BoxFuture;
use oauth2::{
    AsyncHttpClient, AuthType, AuthUrl, AuthorizationCode, ClientId, ClientSecret, CsrfToken,
    EndpointNotSet, EndpointSet, HttpRequest, HttpResponse, PkceCodeChallenge, PkceCodeVerifier,
    RedirectUrl, RefreshToken, RequestTokenError, Scope, TokenUrl,
    basic::{BasicClient, BasicErrorResponseType, BasicRequestTokenError, BasicTokenResponse},
};
use ongoing_gateway::Gateway;
use ongoing_types::{ApiError, ErrorCode, OAuthGrant};

use super::Registration;
use crate::{Error, Result, fields, providers::ProviderRow, store::Store, token_answer};

const QUOTED_CHARS: usize = 300;

type Client =
    BasicClient<EndpointNotSet, EndpointNotSet, EndpointNotSet, EndpointNotSet, EndpointSet>;

pub struct Issuer<'a> {
    gateway: &'a Gateway,
    provider: &'a ProviderRow,
    registration: &'a Registration,
    client: Client,
}

impl<'a> Issuer<'a> {
    pub fn of(store: &Store, gateway: &'a Gateway, provider: &'a ProviderRow) -> Result<Self> {
        let registration = provider.oauth.0.as_ref().ok_or_else(|| {
            ErrorCode::Conflict
                .because(format!("The provider “{}” does not use OAuth 2.", provider.name))
        })?;
        let settings = &registration.client;
        let mut client = BasicClient::new(ClientId::new(settings.client_id.clone()))
            .set_token_uri(TokenUrl::new(settings.token_url.clone()).map_err(Error::internal)?)
            .set_auth_type(if settings.secret_in_body {
                AuthType::RequestBody
            } else {
                AuthType::BasicAuth
            });
        if let Some(sealed) = &registration.sealed_secret {
            client = client.set_client_secret(ClientSecret::new(provider.unseal(store, sealed)?));
        }
        Ok(Self { gateway, provider, registration, client })
    }

    pub fn consent_url(
        &self,
        redirect: String,
        state: String,
        challenge: PkceCodeChallenge,
    ) -> Result<String> {
        let url = self.registration.client.authorization_url.clone().ok_or_else(|| {
            let name = &self.provider.name;
            ErrorCode::Conflict.because(format!(
                "The provider “{name}” uses client credentials, and needs no consent."
            ))
        })?;
        let client =
            self.redirected_to(redirect)?.set_auth_uri(AuthUrl::new(url).map_err(Error::internal)?);
        let request = client.authorize_url(|| CsrfToken::new(state)).add_scopes(self.scopes());
        let request =
            self.parameters().fold(request, |it, (name, value)| it.add_extra_param(name, value));
        Ok(request.set_pkce_challenge(challenge).url().0.into())
    }

    pub async fn redeem(
        &self,
        redirect: String,
        code: String,
        verifier: String,
    ) -> Result<BasicTokenResponse> {
        let client = self.redirected_to(redirect)?;
        let request = client.exchange_code(AuthorizationCode::new(code));
        let answer =
            request.set_pkce_verifier(PkceCodeVerifier::new(verifier)).request_async(self).await;
        Ok(answer.map_err(|error| self.explain(error))?)
    }

    /// New tokens, without a person's help.
    pub async fn renew(&self, refresh_token: Option<&str>) -> Result<BasicTokenResponse> {
        let answer = match (self.registration.client.grant, refresh_token) {
            (OAuthGrant::ClientCredentials, _) => {
                let mut request =
                    self.client.exchange_client_credentials().add_scopes(self.scopes());
                for (name, value) in self.parameters() {
                    request = request.add_extra_param(name, value);
                }
                request.request_async(self).await
            }
            (OAuthGrant::AuthorizationCode, Some(token)) => {
                self.client
                    .exchange_refresh_token(&RefreshToken::new(token.to_owned()))
                    .request_async(self)
                    .await
            }
            (OAuthGrant::AuthorizationCode, None) => {
                return Err(needs_consent(self.provider).into());
            }
        };
        Ok(answer.map_err(|error| self.explain(error))?)
    }

    fn redirected_to(&self, url: String) -> Result<Client> {
        Ok(self.client.clone().set_redirect_uri(RedirectUrl::new(url).map_err(Error::internal)?))
    }

    fn scopes(&self) -> Vec<Scope> {
        self.registration.client.scopes.iter().cloned().map(Scope::new).collect()
    }

    fn parameters(&self) -> std::collections::btree_map::Iter<'a, String, String> {
        self.registration.client.parameters.iter()
    }

    /// Only the issuer's error code is quoted, since its own words may hold what it was sent.
    fn explain(&self, error: BasicRequestTokenError<io::Error>) -> ApiError {
        let failed = |code: ErrorCode, field, why: &str, remedy| {
            let (name, why) = (&self.provider.name, fields::shorten(why, QUOTED_CHARS));
            code.because(format!(
                "The provider “{name}” got no token: {why}. {remedy} in Settings → Providers."
            ))
            .at(field)
        };
        let unusable = |why: &str| {
            failed(
                ErrorCode::ProviderUnreachable,
                "oauth.tokenUrl",
                why,
                "Check that the issuer is up, and its token URL",
            )
        };
        match error {
            RequestTokenError::ServerResponse(refusal) => match refusal.error() {
                BasicErrorResponseType::InvalidGrant
                    if self.registration.client.grant == OAuthGrant::AuthorizationCode =>
                {
                    needs_consent(self.provider)
                }
                code => {
                    let why = format!("its issuer answered “{code}”");
                    let remedy = "Check the client's id, secret and scopes";
                    failed(ErrorCode::ProviderRefusedKey, "oauth.clientSecret", &why, remedy)
                }
            },
            RequestTokenError::Request(why) => unusable(&why.to_string()),
            _ => unusable("its issuer answered with something else"),
        }
    }
}

impl<'c> AsyncHttpClient<'c> for Issuer<'_> {
    type Error = io::Error;
    type Future = BoxFuture<'c, io::Result<HttpResponse>>;

    fn call(&'c self, request: HttpRequest) -> Self::Future {
        let answer = self.gateway.fetch(request, self.registration.vouched_for);
        Box::pin(async {
            let answer = answer.await.map_err(io::Error::other)?;
            // Whatever its body says, this is no verdict on the grant.
            if answer.status().is_server_error() || answer.status() == 429 {
                return Err(io::Error::other(format!(
                    "its issuer answered {}",
                    answer.status().as_u16()
                )));
            }
            Ok(token_answer::standardize(answer))
        })
    }
}

pub fn needs_consent(provider: &ProviderRow) -> ApiError {
    ErrorCode::ProviderNeedsConsent.because(format!(
        "The provider “{}” needs an admin's consent, which was never given, has expired or was \
         withdrawn. Press Authorize in Settings → Providers.",
        provider.name
    ))
}
