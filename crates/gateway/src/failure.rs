//! A model request that failed before its answer began, and how a client is told.

use std::time::{Duration, SystemTime};

use axum::{
    Json,
    body::Bytes,
    http::{HeaderMap, StatusCode, header},
    response::{IntoResponse, Response},
};
use ongoing_types::{ApiError, ErrorCode};
use serde_json::{Value, json};

#[derive(Debug)]
pub struct Failure {
    /// Names the provider, the cause and the remedy.
    pub error: ApiError,
    /// The provider's own error, if it gave one.
    pub answer: Option<Box<Answer>>,
}

#[derive(Debug)]
pub struct Answer {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Failure {
    pub fn upstream_status(&self) -> Option<StatusCode> {
        self.answer.as_ref().map(|answer| answer.status)
    }

    pub fn retry_after(&self) -> Option<Duration> {
        self.answer.as_ref()?.retry_after(SystemTime::now())
    }

    /// Whether the provider is down or busy, so that another might do.
    pub fn is_outage(&self) -> bool {
        match self.upstream_status() {
            Some(status) => status == StatusCode::TOO_MANY_REQUESTS || status.is_server_error(),
            None => matches!(
                self.error.code,
                ErrorCode::ProviderUnreachable | ErrorCode::ProviderTimedOut
            ),
        }
    }

    /// A client acts on the provider's own error: it retries, or compacts a long conversation. But
    /// it would take the refusal of the provider's key for a refusal of its own.
    pub fn answer_for_client(&self) -> Option<&Answer> {
        self.answer.as_deref().filter(|_| self.error.code != ErrorCode::ProviderRefusedKey)
    }

    /// The status of [`Self::into_response`].
    pub fn status(&self) -> StatusCode {
        self.answer_for_client().map_or_else(|| status_of(&self.error), |answer| answer.status)
    }
}

impl Answer {
    /// The header holds seconds or a date.
    pub(crate) fn retry_after(&self, now: SystemTime) -> Option<Duration> {
        let text = self.headers.get(header::RETRY_AFTER)?.to_str().ok()?;
        match text.parse() {
            Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
            Err(_) => httpdate::parse_http_date(text).ok()?.duration_since(now).ok(),
        }
    }
}

impl From<ApiError> for Failure {
    fn from(error: ApiError) -> Self {
        Self { error, answer: None }
    }
}

impl From<Failure> for ApiError {
    fn from(failure: Failure) -> Self {
        failure.error
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        match self.answer_for_client() {
            Some(Answer { status, headers, body }) => {
                (*status, headers.clone(), body.clone()).into_response()
            }
            None => vendor_error(self.status(), &self.error),
        }
    }
}

/// An error of the gateway's own, which trying again at once would not mend.
pub fn vendor_error(status: StatusCode, error: &ApiError) -> Response {
    (status, [("x-should-retry", "false")], Json(vendor_shape(error))).into_response()
}

/// A shape that both vendors' clients read.
pub(crate) fn vendor_shape(error: &ApiError) -> Value {
    let (ApiError { code, message, .. }, kind) = (error, error_type(error.code.status()));
    json!({ "type": "error", "error": { "type": kind, "code": code, "message": message, "param": null } })
}

/// Anthropic's name for the errors of a status.
pub(crate) fn error_type(status: u16) -> &'static str {
    match status {
        401 => "authentication_error",
        402 => "billing_error",
        403 => "permission_error",
        404 => "not_found_error",
        413 => "request_too_large",
        429 => "rate_limit_error",
        400..500 => "invalid_request_error",
        504 => "timeout_error",
        _ => "api_error",
    }
}

fn status_of(error: &ApiError) -> StatusCode {
    StatusCode::from_u16(error.code.status()).expect("every code has a valid status")
}
