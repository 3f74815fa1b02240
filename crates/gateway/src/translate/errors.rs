//! Puts a provider's errors into words that the client acts on.

use std::sync::LazyLock;

use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use ongoing_types::ErrorCode;
use regex::Regex;
use serde_json::{Value, json};

use super::{reply::Events, responses};
use crate::{Answer, Call, Failure, Upstream, Wire, failure::error_type, upstream::explanation};

/// Some servers go on to quote the whole request, in which anything may stand.
const COMPLAINT_CHARS: usize = 1_000;

static TOO_LONG: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = "(?i)context.(length|size|window)|maximum (prompt|model) length|(prompt|input) (is )?too long|\
                   reduce the length of the messages|input token count.*exceeds|exceeded model token limit";
    Regex::new(pattern).expect("a valid pattern")
});

/// What a provider says is wrong with the request itself. Several say so with status 500.
pub fn complaint(failure: &Failure) -> Option<String> {
    let answer = failure.answer.as_ref()?;
    let is_about_request = matches!(answer.status.as_u16(), 400 | 404 | 413 | 415 | 422 | 500);
    is_about_request
        .then(|| String::from_utf8_lossy(&answer.body).chars().take(COMPLAINT_CHARS).collect())
}

pub fn is_too_long(complaint: &str) -> bool {
    TOO_LONG.is_match(complaint)
}

/// For an error that came with status 200, as the status that it should have had.
pub fn reported(upstream: &Upstream, report: &Value) -> Failure {
    let body = upstream.without_key(report.to_string());
    let codes = [&report["error"]["code"], &report["code"]];
    let code =
        codes.into_iter().find_map(|code| code.as_u64().filter(|code| (400..600).contains(code)));
    let status = code.and_then(|code| StatusCode::from_u16(code as u16).ok());
    let status = status.unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    let error = upstream.failed(status, &body);
    let answer = with_body(status, HeaderMap::new(), "application/json", body.into());
    Failure { error, answer: Some(answer) }
}

pub fn for_client(failure: Failure, call: &Call) -> Failure {
    let is_too_long = complaint(&failure).is_some_and(|it| is_too_long(&it));
    let Failure { error, answer: Some(answer) } = failure else { return failure };
    let said = explanation(&String::from_utf8_lossy(&answer.body));
    let (status, headers) = (answer.status, answer.headers.clone());
    let as_json = |status, body: Value| {
        with_body(status, headers.clone(), "application/json", body.to_string().into())
    };
    let as_messages = |status: StatusCode, message: &str| {
        let error = json!({ "type": error_type(status.as_u16()), "message": message });
        as_json(status, json!({ "type": "error", "error": error }))
    };
    let (said, code) = (said.as_deref().unwrap_or(&error.message), "context_length_exceeded");
    let answer = match (call.wire, is_too_long) {
        (Wire::Messages, false) => as_messages(status, said),
        (Wire::Messages, true) => as_messages(StatusCode::BAD_REQUEST, &prompt_too_long(said)),
        (_, false) => answer,
        // OpenAI reports it inside the stream, and Codex looks for it nowhere else.
        (_, true) if call.streams => {
            let (model, mut events) =
                (call.model.as_deref().unwrap_or_default(), Events::default());
            responses::Response::new("refused", model, super::now()).fail(&mut events, code, said);
            with_body(StatusCode::OK, headers.clone(), "text/event-stream", events.0)
        }
        (_, true) => {
            let error = json!({ "type": "invalid_request_error", "code": code, "message": said, "param": "input" });
            as_json(StatusCode::BAD_REQUEST, json!({ "error": error }))
        }
    };
    let error = match is_too_long {
        true => ErrorCode::ProviderFailed.because(format!(
            "The conversation is too long for the model ({said}). Send a message to have the agent \
             compact it, or choose a model with more context."
        )),
        false => error,
    };
    Failure { error, answer: Some(answer) }
}

/// Claude Code compacts on these words, and reads from the numbers how much has to go.
fn prompt_too_long(said: &str) -> String {
    let numbers =
        said.split(|it: char| !it.is_ascii_digit()).filter_map(|it| it.parse::<u64>().ok());
    match Vec::from_iter(numbers.filter(|number| *number >= 1_000))[..] {
        [a, b, ..] => format!("prompt is too long: {} tokens > {} maximum", a.max(b), a.min(b)),
        _ => format!("prompt is too long: {said}"),
    }
}

fn with_body(
    status: StatusCode,
    mut headers: HeaderMap,
    media_type: &'static str,
    body: Vec<u8>,
) -> Box<Answer> {
    headers.insert(header::CONTENT_TYPE, HeaderValue::from_static(media_type));
    Box::new(Answer { status, headers, body: body.into() })
}
