//! Requests to a sign-in provider, all through the guarded client.

use std::fmt::Display;

use axum::http::{self, header};
use oauth2::{
    AuthType, AuthUrl, AuthorizationCode, ClientId, ClientSecret, EndpointNotSet, EndpointSet,
    ExtraTokenFields, HttpRequest, HttpResponse, PkceCodeVerifier, RedirectUrl, RequestTokenError,
    StandardRevocableToken, StandardTokenResponse, TokenResponse, TokenUrl,
    basic::{
        BasicErrorResponse, BasicRevocationErrorResponse, BasicTokenIntrospectionResponse,
        BasicTokenType,
    },
};
use ongoing_types::{ErrorCode, SignInKind};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use url::Url;

use super::{
    openid::Discovery,
    providers::{Provider, callback_url, is_confidential},
};
use crate::{Control, Error, Result, fields, token_answer};

pub type Tokens = StandardTokenResponse<WithIdToken, BasicTokenType>;

type Client = oauth2::Client<
    BasicErrorResponse,
    Tokens,
    BasicTokenIntrospectionResponse,
    StandardRevocableToken,
    BasicRevocationErrorResponse,
    EndpointSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointSet,
>;

#[derive(Debug, Serialize, Deserialize)]
pub struct WithIdToken {
    pub id_token: Option<String>,
}

impl ExtraTokenFields for WithIdToken {}

#[derive(Clone)]
pub struct Remote {
    pub control: Control,
    pub provider: Provider,
    /// GitHub has none.
    pub discovery: Option<Discovery>,
}

impl Remote {
    pub async fn of(control: &Control, provider: &Provider) -> Result<Self> {
        let mut remote =
            Self { control: control.clone(), provider: provider.clone(), discovery: None };
        if provider.kind == SignInKind::OpenIdConnect {
            remote.discovery = Some(Discovery::fetch(&remote).await?);
        }
        Ok(remote)
    }

    pub fn client(&self) -> Result<Client> {
        let Provider { url, client_id, .. } = &self.provider;
        let (authorize, token, auth_type) = match &self.discovery {
            Some(it) => {
                (it.authorization_endpoint.clone(), it.token_endpoint.clone(), it.auth_type())
            }
            None => (
                format!("{url}/login/oauth/authorize"),
                format!("{url}/login/oauth/access_token"),
                AuthType::RequestBody,
            ),
        };
        Ok(oauth2::Client::new(ClientId::new(client_id.clone()))
            .set_client_secret(ClientSecret::new(self.client_secret()?))
            .set_auth_type(auth_type)
            .set_auth_uri(AuthUrl::from_url(self.vet(&authorize)?))
            .set_token_uri(TokenUrl::from_url(self.vet(&token)?))
            .set_redirect_uri(
                RedirectUrl::new(callback_url(&self.control)).map_err(Error::internal)?,
            ))
    }

    pub fn client_secret(&self) -> Result<String> {
        self.provider.client_secret(&self.control).ok_or_else(|| {
            self.failed("its client secret has to be entered again, as secret.key has changed")
        })
    }

    pub async fn exchange(
        &self,
        code: AuthorizationCode,
        verifier: PkceCodeVerifier,
    ) -> Result<Tokens> {
        let send = |request| {
            let remote = self.clone();
            async move { remote.send(request).await.map(token_answer::standardize) }
        };
        let client = self.client()?;
        let tokens =
            client.exchange_code(code).set_pkce_verifier(verifier).request_async(&send).await;
        tokens.map_err(|error| match error {
            RequestTokenError::Request(error) => error,
            RequestTokenError::ServerResponse(refusal) => {
                self.failed(format_args!("it answered `{}`", refusal.error()))
            }
            _ => self.failed("it gave no readable tokens"),
        })
    }

    pub async fn get<T: DeserializeOwned>(&self, url: &str, tokens: Option<&Tokens>) -> Result<T> {
        let mut request =
            http::Request::get(self.vet(url)?.as_str()).header(header::ACCEPT, "application/json");
        if let Some(tokens) = tokens {
            request = request.header(
                header::AUTHORIZATION,
                format!("Bearer {}", tokens.access_token().secret()),
            );
        }
        let answer = self.send(request.body(Vec::new()).map_err(|why| self.failed(why))?).await?;
        if !answer.status().is_success() {
            return Err(self.failed(format_args!("{url} answered {}", answer.status())));
        }
        serde_json::from_slice(answer.body())
            .map_err(|_| self.failed(format_args!("{url} gave an unexpected answer")))
    }

    pub fn failed(&self, why: impl Display) -> Error {
        let (name, why) = (&self.provider.name, fields::shorten(&why.to_string(), 500));
        let message = format!(
            "{name} cannot be used to sign in: {why}. Check its address and its client's id and secret."
        );
        ErrorCode::SignInProviderFailed.because(message).into()
    }

    fn vet(&self, url: &str) -> Result<Url> {
        Url::parse(url)
            .ok()
            .filter(is_confidential)
            .ok_or_else(|| self.failed(format_args!("{url} is not an https address")))
    }

    async fn send(&self, request: HttpRequest) -> Result<HttpResponse> {
        // The owner vouches for the address that they entered, and not for others that it names.
        let origin = |url: &str| Url::parse(url).ok().map(|url| url.origin());
        let vouched_for = origin(&self.provider.url) == origin(&request.uri().to_string());
        self.control
            .options
            .gateway
            .fetch(request, vouched_for)
            .await
            .map_err(|why| self.failed(why))
    }
}
