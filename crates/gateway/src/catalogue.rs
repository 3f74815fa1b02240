//! Asks a provider which models it has.

use std::time::Duration;

use axum::{
    body::{Body, Bytes, to_bytes},
    http::{HeaderMap, HeaderValue, Method, StatusCode},
};
use ongoing_types::{ApiError, ErrorCode, ProviderKind};
use serde::Deserialize;
use serde_json::Value;

use crate::{Gateway, Upstream};

const TIMEOUT: Duration = Duration::from_secs(15);
const MAX_BYTES: usize = 16 * 1024 * 1024;

#[derive(Deserialize)]
pub struct ListedModel {
    pub id: String,
    pub display_name: Option<String>,
    #[serde(default)]
    capabilities: Value,
}

impl ListedModel {
    /// Whether the model takes this effort level, if the provider says.
    pub fn takes_effort(&self, level: &str) -> Option<bool> {
        let efforts = self.capabilities.get("effort")?;
        Some(efforts[level]["supported"] == true)
    }
}

impl Gateway {
    /// `None` if the provider has no such list, as some compatible ones do not.
    pub async fn models(&self, upstream: &Upstream) -> Result<Option<Vec<ListedModel>>, ApiError> {
        tokio::time::timeout(TIMEOUT, self.fetch_models(upstream)).await.unwrap_or_else(|_| {
            Err(ErrorCode::ProviderUnreachable.because(format!(
                "The provider “{}” did not answer within {} seconds. Check that it is up.",
                upstream.name,
                TIMEOUT.as_secs()
            )))
        })
    }

    async fn fetch_models(
        &self,
        upstream: &Upstream,
    ) -> Result<Option<Vec<ListedModel>>, ApiError> {
        let mut headers = HeaderMap::new();
        let path = match upstream.kind {
            ProviderKind::Anthropic => {
                headers.insert("anthropic-version", HeaderValue::from_static("2023-06-01"));
                "/v1/models?limit=1000"
            }
            ProviderKind::OpenAi | ProviderKind::OpenAiChat => "/models",
        };
        let response = match self.send(upstream, Method::GET, path, headers, Bytes::new()).await {
            Ok(response) => response,
            Err(failure) => {
                return match failure.upstream_status() {
                    Some(StatusCode::NOT_FOUND | StatusCode::METHOD_NOT_ALLOWED) => Ok(None),
                    _ => Err(failure.error),
                };
            }
        };
        let body = to_bytes(Body::from_stream(response.bytes_stream()), MAX_BYTES).await;
        let listed = listed_in(&body.unwrap_or_default());
        listed.ok_or_else(|| upstream.not_an_api("did not answer with a list of models")).map(Some)
    }
}

/// Together sends the bare list, and Ollama `null` for it until it has a model.
fn listed_in(body: &[u8]) -> Option<Vec<ListedModel>> {
    #[derive(Deserialize)]
    struct List {
        #[serde(deserialize_with = "Option::deserialize")]
        data: Option<Vec<ListedModel>>,
    }

    let wrapped = serde_json::from_slice(body).map(|List { data }| data.unwrap_or_default());
    wrapped.or_else(|_| serde_json::from_slice(body)).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_servers_list_is_read_and_nothing_else() {
        for (body, models) in [
            (r#"{"data": [{"id": "a"}]}"#, Some(1)),
            (r#"[{"id": "a"}]"#, Some(1)),
            (r#"{"object": "list", "data": null}"#, Some(0)),
            (r#"{"hello": "world"}"#, None),
        ] {
            assert_eq!(listed_in(body.as_bytes()).map(|it| it.len()), models, "{body}");
        }
    }
}
