//! Where the vendors' SDKs reach the gateway. It takes API keys alone, so it needs no session.

use axum::{
    Extension, Router,
    extract::{Path, Request},
    response::Response,
    routing::any,
};
use ongoing_control::{Control, traffic::direct};
use serde_json::{Value, json};

use super::identity;

/// Each one's method, path, name and purpose.
const OPERATIONS: [[&str; 4]; 8] = [
    ["post", "messages", "send_messages", "Anthropic's Messages API."],
    [
        "post",
        "messages/count_tokens",
        "count_message_tokens",
        "Counts a Messages request's tokens.",
    ],
    ["post", "responses", "send_response_request", "OpenAI's Responses API."],
    [
        "post",
        "responses/input_tokens",
        "count_response_tokens",
        "Counts a Responses request's tokens.",
    ],
    ["post", "responses/compact", "compact_responses", "Compacts a Responses conversation."],
    ["post", "chat/completions", "send_chat_completion", "OpenAI's Chat Completions API."],
    ["get", "models", "get_provider_models", "Lists the provider's models."],
    ["get", "models/{model}", "get_provider_model", "Describes one of the provider's models."],
];

pub fn router() -> Router {
    Router::new().nest_service("/gateway/{provider}", any(serve))
}

/// Adds these operations to the OpenAPI document. Their bodies are the vendors' to describe.
pub fn describe(document: &mut Value) {
    document["components"]["securitySchemes"]["sdkKey"] =
        json!({ "type": "apiKey", "in": "header", "name": "x-api-key" });
    let vendors = json!({ "application/json": { "schema": { "type": "object" } } });
    for [method, path, name, purpose] in OPERATIONS {
        let path = format!("/gateway/{{providerId}}/v1/{path}");
        let parameter = |name| json!({ "name": name, "in": "path", "required": true, "schema": { "type": "string" } });
        let names = path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}'));
        let mut operation = json!({
            "tags": ["Gateway"],
            "operationId": name,
            "description": format!("{purpose} Request, answer and errors are in the vendor's format, and `/v1` may be left out."),
            "security": [{ "apiKey": [] }, { "sdkKey": [] }],
            "parameters": Value::from_iter(names.map(parameter)),
            "responses": {
                "200": { "description": "The provider's answer", "content": vendors },
                "default": { "description": "The provider's error or the gateway's", "content": vendors },
            },
        });
        if method == "post" {
            operation["requestBody"] = json!({ "required": true, "content": vendors });
        }
        if name.starts_with("send_") {
            operation["responses"]["200"]["content"]["text/event-stream"] =
                json!({ "schema": { "type": "string" } });
        }
        document["paths"][&path][method] = operation;
    }
}

async fn serve(
    Extension(control): Extension<Control>,
    Path(provider): Path<String>,
    request: Request,
) -> Response {
    let headers = request.headers();
    // A bearer token beside an `x-api-key` may be meant for a proxy in front of the server.
    let key = headers.get("x-api-key").and_then(|key| key.to_str().ok());
    let key = key.filter(|key| !key.is_empty()).or(identity::bearer(headers)).map(str::to_owned);
    direct::serve(&control, key.as_deref(), &provider, request).await
}
