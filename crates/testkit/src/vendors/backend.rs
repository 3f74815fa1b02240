//! What a valid access token opens: the account, its catalogue, and the scripted model.

use std::sync::Arc;

use axum::{
    Json, Router,
    body::{Body, Bytes},
    extract,
    http::{HeaderMap, StatusCode, Uri, header::AUTHORIZATION},
    response::{IntoResponse, Response},
};
use serde_json::{Value, json};

use super::{EMAIL, State, issuer::ACCOUNT};

pub(super) fn routes() -> Router<Arc<State>> {
    Router::new().fallback(serve)
}

async fn serve(
    state: extract::State<Arc<State>>,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let token = headers.get(AUTHORIZATION).and_then(|it| it.to_str().ok()?.strip_prefix("Bearer "));
    if !token.is_some_and(|token| state.issuer().accepts(token)) {
        let error = json!({ "type": "authentication_error", "message": "The token is not valid." });
        let body = Json(json!({ "type": "error", "error": error }));
        return (StatusCode::UNAUTHORIZED, body).into_response();
    }
    let answer = match uri.path() {
        "/v1/messages" => return think(&state, "messages", headers, body).await,
        "/backend-api/codex/responses" => return think(&state, "responses", headers, body).await,
        "/api/oauth/profile" => json!({
            "account": { "uuid": ACCOUNT, "email": EMAIL },
            "organization": { "uuid": ACCOUNT, "organization_type": "claude_max" },
        }),
        "/backend-api/wham/accounts/check" => json!({ "accounts": [{
            "id": ACCOUNT,
            "workspace_backend_origin": "https://chatgpt.com",
            "account_routing_override": "NO_CONSTRAINT",
        }] }),
        "/backend-api/codex/models" => json!({ "models": [codex_model()] }),
        _ => return StatusCode::NOT_FOUND.into_response(),
    };
    Json(answer).into_response()
}

async fn think(state: &State, endpoint: &str, headers: HeaderMap, body: Bytes) -> Response {
    let request = state.client.post(format!("{}/v1/{endpoint}", state.model.url()));
    match request.headers(headers).body(body).send().await {
        Ok(answer) => {
            (answer.status(), answer.headers().clone(), Body::from_stream(answer.bytes_stream()))
                .into_response()
        }
        Err(_) => StatusCode::BAD_GATEWAY.into_response(),
    }
}

/// One that Codex can know of only from here.
fn codex_model() -> Value {
    json!({
        "slug": "gpt-subscriber",
        "display_name": "GPT Subscriber",
        "description": "For subscribers only.",
        "default_reasoning_level": "low",
        "supported_reasoning_levels":
            [{ "effort": "low", "description": "Quick" }, { "effort": "high", "description": "Thorough" }],
        "shell_type": "unified_exec",
        "visibility": "list",
        "supported_in_api": false,
        "priority": 0,
        "base_instructions": "You are a coding agent.",
        "support_verbosity": false,
        "apply_patch_tool_type": "freeform",
        "truncation_policy": { "mode": "tokens", "limit": 10_000 },
        "context_window": 272_000,
        "experimental_supported_tools": [],
    })
}
