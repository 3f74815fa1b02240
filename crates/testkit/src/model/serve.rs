//! The HTTP side: both vendors' endpoints, and the ones that steer the model.

use std::sync::Arc;

use axum::{
    Json, Router,
    body::Body,
    extract::{self, Path, Query, Request},
    http::{StatusCode, header::CONTENT_TYPE, request::Parts},
    response::{IntoResponse, Response},
    routing::{get, post},
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Recorded, State, anthropic, chat, chat_rules, openai,
    record::now_micros,
    reply::{self, Beat},
    script::Directive,
    wire::{self, Wire},
};

type Shared = extract::State<Arc<State>>;

pub fn router(state: Arc<State>) -> Router {
    Router::new()
        .route("/script/requests", get(requests).delete(forget))
        .route("/script/wait", get(wait))
        .route("/script/release/{gate}", post(release))
        .fallback(vendor)
        .with_state(state)
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Filter {
    contains: String,
    since: usize,
}

async fn requests(state: Shared, Query(filter): Query<Filter>) -> Json<Vec<Recorded>> {
    Json(state.log.matching(&filter.contains, filter.since))
}

async fn wait(state: Shared, Query(filter): Query<Filter>) -> Json<Recorded> {
    Json(state.log.wait(&filter.contains, filter.since).await)
}

async fn forget(state: Shared) -> StatusCode {
    state.log.clear();
    StatusCode::NO_CONTENT
}

async fn release(state: Shared, Path(gate): Path<String>) -> StatusCode {
    state.gates.release(&gate);
    StatusCode::NO_CONTENT
}

async fn vendor(extract::State(state): Shared, request: Request) -> Response {
    let arrived = now_micros();
    let (head, body) = request.into_parts();
    let bytes = axum::body::to_bytes(body, usize::MAX).await.unwrap_or_default();
    let text: Arc<str> = String::from_utf8_lossy(&bytes).into();
    let id = format!("{arrived:x}{:x}", state.log.push(arrived, &head, text.clone()));

    let path = head.uri.path();
    let is_anthropic = path.starts_with("/v1/messages")
        || ["x-api-key", "anthropic-version"].iter().any(|name| head.headers.contains_key(*name));
    let error_body = if is_anthropic { anthropic::error } else { openai::error };
    let error = |status: u16, message: &str| {
        let code = StatusCode::from_u16(status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        (code, Json(error_body(status, message))).into_response()
    };
    if state.options.key.as_deref().is_some_and(|key| key_of(&head) != Some(key)) {
        return error(401, if is_anthropic { anthropic::WRONG_KEY } else { openai::WRONG_KEY });
    }
    let history_of = match (head.method.as_str(), path) {
        ("POST", "/v1/messages") => anthropic::history,
        ("POST", "/v1/responses") => openai::history,
        ("POST", "/v1/chat/completions") => chat::history,
        ("POST", "/v1/messages/count_tokens") => {
            return Json(json!({ "input_tokens": text.len() / 4 })).into_response();
        }
        ("GET", "/v1/models") if is_anthropic => return Json(anthropic::models()).into_response(),
        ("GET", "/v1/models") => return Json(openai::models()).into_response(),
        _ => return error(404, "Not found"),
    };
    let Ok(body) = serde_json::from_str::<Value>(&text) else {
        return error(400, "The request body is not valid JSON.");
    };
    let is_chat = path == "/v1/chat/completions";
    if is_chat && let Err(refusal) = chat_rules::check(&body) {
        return error(400, &refusal);
    }
    if let Some(seconds) = *state.limit.lock().expect("nothing panics with it") {
        return super::limit::refusal(is_anthropic, seconds);
    }
    let beats = reply::next(&history_of(&body), state.options.tour);
    for beat in &beats {
        if is_chat && matches!(beat, Beat::Act(Directive::Overflow(_))) {
            return error(400, chat::TOO_LONG);
        }
        if let Beat::Act(Directive::Fail { status, is_final, until }) = beat
            && !state.gates.is_open(until.as_deref())
        {
            let no_retry = is_final.then_some([("x-should-retry", "false")]);
            let message = format!("The script asked for status {status}.");
            return (no_retry, error(*status, &message)).into_response();
        }
    }
    let tokens = wire::input_tokens(&beats);
    if path == "/v1/messages" {
        answer(anthropic::Message::new(id, &body, tokens), beats, &body, state)
    } else if is_chat {
        answer(chat::Completion::new(id, &body, tokens), beats, &body, state)
    } else {
        answer(openai::Response::new(id, &body, tokens), beats, &body, state)
    }
}

fn answer(wire: impl Wire, beats: Vec<Beat>, request: &Value, state: Arc<State>) -> Response {
    let streamed = request["stream"] == true;
    let content_type = if streamed { "text/event-stream" } else { "application/json" };
    let body = Body::from_stream(wire::play(wire, beats, streamed, state));
    ([(CONTENT_TYPE, content_type)], body).into_response()
}

fn key_of(head: &Parts) -> Option<&str> {
    let header = |name| head.headers.get(name)?.to_str().ok();
    header("x-api-key").or_else(|| header("authorization")?.strip_prefix("Bearer "))
}
