//! Passes a CLI's model request to its provider, and streams the answer back untouched.

use axum::{
    Json,
    body::{Body, Bytes},
    http::{HeaderMap, Method, Request, StatusCode},
    response::{IntoResponse, Response},
};
use ongoing_types::{ApiError, ErrorCode, ProviderKind};
use serde_json::json;

use crate::{Gateway, Upstream};

/// Headers that belong to one hop, or that would carry a credential or a cookie across the gateway.
/// Without `accept-encoding`, error bodies arrive readable and nothing waits for a compressor.
const NOT_PASSED_ON: [&str; 13] = [
    "accept-encoding",
    "authorization",
    "connection",
    "content-length",
    "cookie",
    "host",
    "keep-alive",
    "proxy-authorization",
    "set-cookie",
    "te",
    "transfer-encoding",
    "upgrade",
    "x-api-key",
];

impl Gateway {
    /// The response to a request that failed has an [`ApiError`] among its extensions, which names
    /// the provider, the cause and the remedy.
    pub async fn forward(&self, upstream: &Upstream, request: Request<Bytes>) -> Response {
        let (request, body) = request.into_parts();
        if !is_model_call(upstream.kind, &request.method, request.uri.path()) {
            let message = "The gateway passes on only requests to a model.";
            return vendor_error(StatusCode::NOT_FOUND, &ErrorCode::NotFound.because(message));
        }
        let path = request.uri.path_and_query().map_or("", |path| path.as_str());
        let headers = passed_on(request.headers);
        let response = match self.send(upstream, request.method, path, headers, body).await {
            Ok(response) => response,
            Err(fault) => return refusal(upstream.kind, fault),
        };

        let (status, headers) = (response.status(), passed_on(response.headers().clone()));
        if status.is_success() {
            return (status, headers, Body::from_stream(response.bytes_stream())).into_response();
        }
        // The CLI acts on the provider's own error: it retries, or compacts a long conversation.
        let body = upstream.error_body(response).await;
        let fault = upstream.failed(status, &body);
        (status, headers, axum::Extension(fault), body).into_response()
    }
}

/// The response that makes a CLI end its turn at once, with no retry.
pub fn refusal(kind: ProviderKind, fault: ApiError) -> Response {
    let status = match kind {
        ProviderKind::Anthropic => StatusCode::BAD_GATEWAY,
        // Codex ignores `x-should-retry`, and retries every other status.
        ProviderKind::OpenAi => StatusCode::BAD_REQUEST,
    };
    let response = vendor_error(status, &fault);
    (axum::Extension(fault), response).into_response()
}

/// A key can do more than call models, such as read an account's files, which an agent may not.
fn is_model_call(kind: ProviderKind, method: &Method, path: &str) -> bool {
    use ProviderKind::*;
    matches!(
        (kind, method.as_str(), path),
        (Anthropic, "POST", "/v1/messages" | "/v1/messages/count_tokens")
            | (Anthropic, "GET", "/v1/models")
            | (OpenAi, "POST", "/responses" | "/responses/compact")
            | (OpenAi, "GET", "/models")
    )
}

fn passed_on(mut headers: HeaderMap) -> HeaderMap {
    for name in NOT_PASSED_ON {
        headers.remove(name);
    }
    headers
}

/// A shape that both vendors' clients read.
fn vendor_error(status: StatusCode, fault: &ApiError) -> Response {
    let error = json!({ "type": "api_error", "code": fault.code, "message": fault.message });
    let body = Json(json!({ "type": "error", "error": error }));
    (status, [("x-should-retry", "false")], body).into_response()
}
