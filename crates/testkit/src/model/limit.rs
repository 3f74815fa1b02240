//! A usage limit, in each vendor's words.

use axum::{
    Json,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use serde_json::json;

use super::{anthropic, record::now_micros};

const MESSAGE: &str = "The scripted account has used up its allowance.";

pub fn refusal(is_anthropic: bool, seconds_to_reset: u64) -> Response {
    let (status, reset) =
        (StatusCode::TOO_MANY_REQUESTS, now_micros() / 1_000_000 + seconds_to_reset);
    if is_anthropic {
        let headers = [
            ("anthropic-ratelimit-unified-status", "rejected".to_owned()),
            ("anthropic-ratelimit-unified-reset", reset.to_string()),
        ];
        return (status, headers, Json(anthropic::error(429, MESSAGE))).into_response();
    }
    let error = json!({ "type": "usage_limit_reached", "message": MESSAGE, "resets_at": reset });
    (status, Json(json!({ "error": error }))).into_response()
}
