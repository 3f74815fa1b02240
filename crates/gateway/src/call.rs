//! A request to a model, as a CLI or a vendor's SDK made it.

use std::ops::Range;

use axum::{
    body::Bytes,
    http::{HeaderMap, Method, Request, header},
};
use ongoing_types::{ApiError, ErrorCode};
use serde::Deserialize;
use serde_json::{Value, value::RawValue};

/// The vendors take no more than this either.
pub const MAX_REQUEST_BYTES: usize = 32 * 1024 * 1024;

/// The format that a client writes and expects back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wire {
    Messages,
    Responses,
    Chat,
}

/// All that is passed on. A key can do more, such as read an account's files, which a client of the
/// gateway may not.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Endpoint {
    /// `/messages`, `/responses` or `/chat/completions`.
    Generate,
    CountTokens,
    Compact,
    /// The list, or one of its entries.
    Models,
}

#[derive(Clone)]
pub struct Call {
    pub wire: Wire,
    pub endpoint: Endpoint,
    /// With its query, and without `/v1`, which some clients send and some leave to the base URL.
    pub path: String,
    /// As they came, the client's credentials among them.
    pub headers: HeaderMap,
    pub body: Bytes,
    pub model: Option<String>,
    /// It asks for server-sent events.
    pub streams: bool,
}

impl Wire {
    pub fn of<B>(request: &Request<B>) -> Self {
        match without_version(request.uri().path()) {
            "/chat/completions" => Self::Chat,
            path if path.starts_with("/responses") => Self::Responses,
            path if path.starts_with("/messages") => Self::Messages,
            _ if request.headers().contains_key("anthropic-version") => Self::Messages,
            _ => Self::Responses,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Messages => "Anthropic's Messages API",
            Self::Responses => "OpenAI's Responses API",
            Self::Chat => "OpenAI's Chat Completions API",
        }
    }
}

impl Endpoint {
    pub fn of<B>(request: &Request<B>) -> Result<Self, ApiError> {
        let is_name = |name: &str| {
            name.starts_with(char::is_alphanumeric)
                && name.chars().all(|it| it.is_ascii_alphanumeric() || "-_.:@".contains(it))
        };
        // Open models are named with their publisher, and some SDKs escape that slash.
        let is_model = |id: &str| id.replace("%2F", "/").split('/').all(is_name);
        Ok(match (request.method().as_str(), without_version(request.uri().path())) {
            ("POST", "/messages" | "/responses" | "/chat/completions") => Self::Generate,
            ("POST", "/messages/count_tokens" | "/responses/input_tokens") => Self::CountTokens,
            ("POST", "/responses/compact") => Self::Compact,
            ("GET", "/models") => Self::Models,
            ("GET", path) if path.strip_prefix("/models/").is_some_and(is_model) => Self::Models,
            _ => {
                return Err(ErrorCode::NotFound.because(
                    "The gateway passes on only requests to a model: POST /v1/messages, /v1/responses \
                     and /v1/chat/completions, and GET /v1/models.",
                ));
            }
        })
    }

    /// Whether it has a model write, and so uses tokens.
    pub fn generates(self) -> bool {
        matches!(self, Self::Generate | Self::Compact)
    }
}

impl Call {
    /// The request's path is what follows the base URL.
    pub fn new(request: Request<Bytes>) -> Result<Self, ApiError> {
        let (wire, endpoint) = (Wire::of(&request), Endpoint::of(&request)?);
        let (request, body) = request.into_parts();
        if request.headers.get(header::CONTENT_ENCODING).is_some_and(|it| it != "identity") {
            let problem =
                "is not taken, since guardrails must read the body. Send it uncompressed.";
            return Err(ApiError::invalid("Content-Encoding", problem));
        }
        let head = Head::of(&body);
        Ok(Self {
            wire,
            endpoint,
            path: without_version(request.uri.path_and_query().map_or("", |it| it.as_str())).into(),
            headers: request.headers,
            model: head.model.and_then(|model| serde_json::from_str(model.get()).ok()),
            streams: head.stream == Some(true),
            body,
        })
    }

    pub fn method(&self) -> Method {
        if self.endpoint == Endpoint::Models { Method::GET } else { Method::POST }
    }

    /// The same call for another model. Every other byte stays.
    pub fn with_model(&self, model: &str) -> Self {
        let Some(place) = model_place(&self.body) else { return self.clone() };
        let name = Value::from(model).to_string();
        let body = [&self.body[..place.start], name.as_bytes(), &self.body[place.end..]].concat();
        Self { body: body.into(), model: Some(model.to_owned()), ..self.clone() }
    }
}

/// The little that the gateway needs of a body. The rest is skipped, not built.
#[derive(Default, Deserialize)]
struct Head<'a> {
    #[serde(borrow)]
    model: Option<&'a RawValue>,
    stream: Option<bool>,
}

impl<'a> Head<'a> {
    /// It is for the provider to refuse a body that makes no sense.
    fn of(body: &'a [u8]) -> Self {
        serde_json::from_slice(body).unwrap_or_default()
    }
}

fn model_place(body: &[u8]) -> Option<Range<usize>> {
    let model = Head::of(body).model?.get();
    let start = model.as_ptr().addr() - body.as_ptr().addr();
    Some(start..start + model.len())
}

fn without_version(path: &str) -> &str {
    path.strip_prefix("/v1").filter(|rest| rest.starts_with('/')).unwrap_or(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(method: &str, path: &str, body: &'static str) -> Result<Call, ApiError> {
        let request = Request::builder().method(method).uri(path).body(body.into());
        Call::new(request.unwrap())
    }

    #[test]
    fn another_model_changes_nothing_else() {
        let body = r#"{"input": [{"model": "a"}], "model" : "\u0061", "n": 1.50}"#;
        let call = read("POST", "/v1/responses?x=1", body).unwrap();
        assert_eq!((call.model.as_deref(), &*call.path), (Some("a"), "/responses?x=1"));
        assert_eq!(call.with_model("b\"").body, body.replace(r"\u0061", r#"b\""#));
    }

    #[test]
    fn no_path_leads_out_of_the_models() {
        for path in ["/models/gpt-5.5", "/models/qwen/qwen3", "/models/qwen%2Fqwen3"] {
            assert!(read("GET", path, "").is_ok(), "{path}");
        }
        let upwards = ["/models/..", "/models/a/../../files", "/models/%2e%2e", "/models/a%2F.."];
        for path in upwards.into_iter().chain(["/files", "/messages"]) {
            assert!(read("GET", path, "").is_err(), "{path}");
        }
    }
}
