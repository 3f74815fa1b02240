//! The browser's half of the protocol: a call becomes a `fetch`.

use gloo_net::http::RequestBuilder;
use http::Method;
use ongoing_types::{ApiError, ErrorBody, ErrorCode};
use serde::{Serialize, de::DeserializeOwned};

use super::PREFIX;

pub(crate) struct Outgoing {
    method: Method,
    url: String,
    body: Option<String>,
    idempotency_key: Option<String>,
}

impl Outgoing {
    /// The parameters are ids and plain names, which need no escaping.
    pub fn new(method: Method, template: &str, params: &[&str]) -> Self {
        let mut params = params.iter().copied();
        let mut url = PREFIX.to_owned();
        for segment in template.split('/') {
            url.push('/');
            url.extend(if segment.starts_with('{') { params.next() } else { Some(segment) });
        }
        Self { method, url, body: None, idempotency_key: None }
    }

    pub fn input(mut self, input: &impl Serialize) -> Self {
        if self.method == Method::GET {
            self.url.push('?');
            self.url += &serde_urlencoded::to_string(input).expect("queries are flat");
        } else {
            self.body = Some(serde_json::to_string(input).expect("requests are plain data"));
        }
        self
    }

    pub fn idempotency_key(self, idempotency_key: Option<String>) -> Self {
        Self { idempotency_key, ..self }
    }

    pub async fn send<O: DeserializeOwned>(self) -> Result<O, ApiError> {
        let body = self.fetch().await?;
        crate::json::parse(if body.is_empty() { "null" } else { &body }).map_err(|_| {
            ErrorCode::Internal.because("The server's answer was not understood. Reload the page.")
        })
    }

    /// Apart from `send`, so that the WASM holds it once rather than once for each answer's type.
    async fn fetch(self) -> Result<String, ApiError> {
        let mut builder = RequestBuilder::new(&self.url).method(self.method);
        if let Some(key) = &self.idempotency_key {
            builder = builder.header("Idempotency-Key", key);
        }
        let request = match self.body {
            Some(body) => builder.header("Content-Type", "application/json").body(body),
            None => builder.build(),
        };
        let response = request.map_err(unreachable)?.send().await.map_err(unreachable)?;
        let body = response.text().await.map_err(unreachable)?;
        if response.ok() {
            return Ok(body);
        }
        // An error in another shape comes from a proxy that could not reach the server.
        Err(crate::json::parse(&body).map_or_else(unreachable, |body: ErrorBody| body.error))
    }
}

fn unreachable<E>(_: E) -> ApiError {
    ErrorCode::Unavailable
        .because("The server could not be reached. Check your connection, then try again.")
}
