//! One request to a provider, and the words for each way that it can fail.

use std::{error::Error, time::Duration};

use axum::{
    body::{Body, Bytes, to_bytes},
    http::{HeaderMap, HeaderValue, Method, StatusCode, header},
};
use ongoing_types::{
    ApiError, ErrorCode, ProviderKind,
    limits::{FIRST_BYTE_TIMEOUT_SECONDS, MODEL_IDLE_TIMEOUT_SECONDS},
};
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;
use url::Url;

use crate::{Answer, Failure, Gateway, headers::passed_on};

/// The pauses before each further attempt to connect, which carry a turn over a brief outage.
const RECONNECT_PAUSES: [Duration; 2] = [Duration::from_millis(250), Duration::from_secs(1)];
const MAX_ERROR_BYTES: usize = 1024 * 1024;
const QUOTED_CHARS: usize = 300;

#[derive(Clone)]
pub struct Upstream {
    pub name: String,
    pub kind: ProviderKind,
    pub base_url: Url,
    pub api_key: Option<SecretString>,
    /// The key is an OAuth 2 access token.
    pub is_oauth: bool,
    /// The installation's owner entered the address, so it may be a private one.
    pub vouched_for: bool,
    pub patience: Patience,
}

#[derive(Clone, Copy)]
pub struct Patience {
    /// For a streamed answer to begin.
    pub first_byte: Duration,
    /// Between two pieces of an answer.
    pub idle: Duration,
    /// Whether a failed connection is tried again, which is a waste of time if there is a fallback.
    pub reconnects: bool,
}

impl Default for Patience {
    fn default() -> Self {
        Self {
            first_byte: Duration::from_secs(FIRST_BYTE_TIMEOUT_SECONDS.into()),
            idle: Duration::from_secs(MODEL_IDLE_TIMEOUT_SECONDS.into()),
            reconnects: true,
        }
    }
}

impl Gateway {
    /// Refuses an address that the gateway would not dial.
    pub async fn vet(&self, upstream: &Upstream) -> Result<(), ApiError> {
        let vetted = self.vet_url(&upstream.base_url, upstream.vouched_for).await;
        vetted.map_err(|why| ApiError::invalid("baseUrl", format_args!("is refused: {why}.")))
    }

    /// Sends a request with the provider's key. The caller sets the limits of time.
    pub(crate) async fn send(
        &self,
        upstream: &Upstream,
        method: Method,
        path_and_query: &str,
        mut headers: HeaderMap,
        body: Bytes,
    ) -> Result<reqwest::Response, Failure> {
        let client = self.client_with(&upstream.base_url, upstream.vouched_for, None).await;
        let client = client.map_err(|why| upstream.unreachable(&why))?;
        upstream.authorize(&mut headers);
        let url = format!("{}{path_and_query}", upstream.base_url.as_str().trim_end_matches('/'));

        let mut pauses = RECONNECT_PAUSES.into_iter().filter(|_| upstream.patience.reconnects);
        let response = loop {
            let request = client.request(method.clone(), &url).headers(headers.clone());
            match (request.body(body.clone()).send().await, pauses.next()) {
                (Ok(response), _) => break response,
                (Err(error), Some(pause)) if !error.is_timeout() => tokio::time::sleep(pause).await,
                (Err(error), _) => return Err(upstream.unreachable(&error).into()),
            }
        };
        upstream.inspect(response).await
    }
}

impl Upstream {
    async fn error_body(&self, response: reqwest::Response) -> String {
        let body = to_bytes(Body::from_stream(response.bytes_stream()), MAX_ERROR_BYTES).await;
        self.without_key(String::from_utf8_lossy(&body.unwrap_or_default()).into_owned())
    }

    /// Some providers quote the key back.
    pub(crate) fn without_key(&self, body: String) -> String {
        match &self.api_key {
            // A short key is a placeholder for a local server, and may well be part of a word.
            Some(key) if key.expose_secret().len() >= 8 => {
                body.replace(key.expose_secret(), "[key]")
            }
            _ => body,
        }
    }

    pub(crate) fn failed(&self, status: StatusCode, body: &str) -> ApiError {
        let (name, number, quote) = (&self.name, status.as_u16(), quote(body));
        if matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) {
            let (what, remedy, field) = match self.is_oauth {
                true => ("access token", "Check its OAuth client and scopes", "oauth.scopes"),
                false => ("API key", "Enter a valid key", "apiKey"),
            };
            let message = format!(
                "The provider “{name}” refused the {what} with status {number}{quote}. {remedy} in \
                 Settings → Providers."
            );
            return ErrorCode::ProviderRefusedKey.because(message).at(field);
        }
        let remedy = match status {
            StatusCode::NOT_FOUND => {
                "Check the thread's model, and the base URL in Settings → Providers."
            }
            StatusCode::TOO_MANY_REQUESTS => {
                "Wait a while, or check the account's limits and credit."
            }
            _ if status.is_server_error() => "Try again in a moment.",
            _ => "Check the thread's model and effort, then try again.",
        };
        ErrorCode::ProviderFailed
            .because(format!("The provider “{name}” answered {number}{quote}. {remedy}"))
    }

    pub(crate) fn silent(&self, how: &str, limit: Duration) -> ApiError {
        ErrorCode::ProviderTimedOut.because(format!(
            "The provider “{}” {how}: nothing came for {} s. Try again, or give it more time under \
             Routing in Settings → Providers.",
            self.name,
            limit.as_secs()
        ))
    }

    pub(crate) fn not_an_api(&self, how: &str) -> ApiError {
        let (name, vendor, example) =
            (&self.name, self.kind.vendor(), self.kind.default_base_url());
        let message = format!(
            "The provider “{name}” {how}. Its base URL must be that of an {vendor}-compatible API, \
             like {example}; change it in Settings → Providers."
        );
        ErrorCode::ProviderFailed.because(message).at("baseUrl")
    }

    fn authorize(&self, headers: &mut HeaderMap) {
        let Some(key) = self.api_key.as_ref().map(ExposeSecret::expose_secret) else { return };
        let (name, value) = match self.kind {
            ProviderKind::Anthropic if !self.is_oauth => ("x-api-key", key.to_owned()),
            _ => ("authorization", format!("Bearer {key}")),
        };
        let mut value =
            HeaderValue::try_from(value).expect("keys are checked when they are entered");
        value.set_sensitive(true);
        headers.insert(name, value);
    }

    async fn inspect(&self, response: reqwest::Response) -> Result<reqwest::Response, Failure> {
        let status = response.status();
        let media_type = response.headers().get(header::CONTENT_TYPE);
        if status.is_redirection() {
            Err(self.not_an_api("answered with a redirect").into())
        } else if !status.is_success() {
            let headers = passed_on(response.headers().clone());
            let body = self.error_body(response).await;
            let error = self.failed(status, &body);
            let answer = Answer { status, headers, body: body.into() };
            Err(Failure { error, answer: Some(Box::new(answer)) })
        } else if media_type.is_some_and(|it| it.as_bytes().starts_with(b"text/html")) {
            Err(self.not_an_api("answered with a web page").into())
        } else {
            Ok(response)
        }
    }

    pub(crate) fn unreachable(&self, error: &(dyn Error + 'static)) -> ApiError {
        let cause = root_cause(error);
        let message = format!(
            "The provider “{}” could not be reached at {}: {cause}. Check that it is up, and its \
             base URL in Settings → Providers.",
            self.name,
            self.base_url.origin().ascii_serialization(),
        );
        ErrorCode::ProviderUnreachable.because(message).at("baseUrl")
    }
}

/// What a failed request comes down to, such as a refused connection.
pub fn root_cause<'a>(error: &'a (dyn Error + 'static)) -> &'a (dyn Error + 'static) {
    std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error)
}

/// The provider's own explanation, in brackets, if it gave one.
pub(crate) fn quote(body: &str) -> String {
    explanation(body)
        .map_or_else(String::new, |message| format!(" ({})", message.trim_end_matches('.')))
}

pub(crate) fn explanation(body: &str) -> Option<String> {
    let body: Value = serde_json::from_str(body).unwrap_or_default();
    let message = [&body["error"]["message"], &body["error"], &body["message"], &body["detail"]];
    Some(message.into_iter().find_map(Value::as_str)?.chars().take(QUOTED_CHARS).collect())
}
