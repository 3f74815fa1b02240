//! Serves the Messages and Responses APIs from a provider that has only Chat Completions.
//!
//! A request is read into a [`chat::Request`] that borrows its texts. The provider's reply is read
//! as an [`Answer`], whose blocks a [`Writer`] puts into the client's format.

mod answer;
mod call_ids;
mod calls;
mod chat;
mod conversation;
mod errors;
mod frames;
mod messages;
mod quirks;
mod reasoning;
mod reply;
mod responses;
#[cfg(test)]
mod tests;
mod text;
mod tools;
mod transfer;

use std::{
    hash::{BuildHasher, RandomState},
    time::SystemTime,
};

use axum::{
    Json,
    http::{HeaderMap, HeaderValue, header},
    response::{IntoResponse, Response},
};
use ongoing_types::{ApiError, ErrorCode};
use serde_json::{Value, json};

pub use chat::effort as chat_effort;
pub(crate) use quirks::Quirks;
pub(crate) use reasoning::MARK;
pub(crate) use text::read;

use self::{answer::Answer, call_ids::Ids, quirks::Quirk, reply::Writer};
use crate::{Call, Endpoint, Failure, Gateway, Upstream, Wire};

const PATH: &str = "/chat/completions";

/// The prefixes of headers that describe the client's format, not the provider's.
const FORMAT_HEADERS: [&str; 5] =
    ["anthropic-", "openai-beta", "x-claude-", "x-codex-", "x-openai-internal-"];

impl Gateway {
    pub(crate) async fn translate(
        &self,
        upstream: &Upstream,
        call: &Call,
    ) -> Result<Response, Failure> {
        match (call.wire, call.endpoint) {
            (Wire::Messages, Endpoint::Models) => {
                Ok(self.models_for_messages(upstream, call).await?)
            }
            (Wire::Chat, _) | (_, Endpoint::Models) => {
                self.exchange(upstream, &call.path, call).await
            }
            (_, Endpoint::Generate) => self
                .generate(upstream, call)
                .await
                .map_err(|failure| errors::for_client(failure, call)),
            (_, Endpoint::CountTokens) => {
                let mut request = to_chat(call)?;
                let tokens = request.estimate_tokens(request.to_json().len());
                Ok(Json(match call.wire {
                    Wire::Messages => json!({ "input_tokens": tokens }),
                    _ => json!({ "object": "response.input_tokens", "input_tokens": tokens }),
                })
                .into_response())
            }
            (_, Endpoint::Compact) => Err(Failure::from(ErrorCode::NotFound.because(format!(
                "The provider “{}” cannot compact a conversation. Ask its model for a summary.",
                upstream.name
            )))),
        }
    }

    /// A request that was adapted to a quirk cannot meet it again, so this ends.
    async fn generate(&self, upstream: &Upstream, call: &Call) -> Result<Response, Failure> {
        let mut request = to_chat(call)?;
        self.quirks.adapt(upstream, &mut request);
        let mut lasting = Vec::new();
        loop {
            let body = request.to_json();
            let answer = answer_to(call, &mut request, body.len(), RandomState::new().hash_one(()));
            let translated = Call {
                wire: Wire::Chat,
                path: PATH.to_owned(),
                headers: headers(&call.headers),
                body: body.into(),
                model: call.model.clone(),
                ..*call
            };
            let attempt = async {
                let response = self.exchange(upstream, PATH, &translated).await?;
                transfer::begin(upstream, response, answer, call.streams).await
            };
            let failure = match attempt.await {
                Ok(response) => {
                    self.quirks.remember(upstream, &request, &lasting);
                    return Ok(response);
                }
                Err(failure) => failure,
            };
            let Some(complaint) = errors::complaint(&failure) else { return Err(failure) };
            let quirk = Quirk::behind(&complaint, &mut request).ok_or(failure)?;
            quirk.adapt(&mut request);
            lasting.extend(quirk.is_lasting(&complaint).then_some(quirk));
        }
    }

    async fn models_for_messages(
        &self,
        upstream: &Upstream,
        call: &Call,
    ) -> Result<Response, ApiError> {
        let listed = self.models(upstream).await?.unwrap_or_default();
        let mut models = listed.iter().map(|model| {
            let name = model.display_name.as_ref().unwrap_or(&model.id);
            json!({ "type": "model", "id": model.id, "display_name": name, "created_at": "1970-01-01T00:00:00Z" })
        });
        let path = call.path.split('?').next().unwrap_or_default();
        let body = match path.strip_prefix("/models/") {
            Some(id) => models
                .find(|model| model["id"] == id)
                .ok_or_else(|| ApiError::not_found("model"))?,
            None => json!({
                "data": Value::from_iter(models), "has_more": false,
                "first_id": listed.first().map(|it| &it.id), "last_id": listed.last().map(|it| &it.id),
            }),
        };
        Ok(Json(body).into_response())
    }
}

fn to_chat(call: &Call) -> Result<chat::Request<'_>, ApiError> {
    let request = match call.wire {
        Wire::Messages => messages::to_chat(&call.body)?,
        Wire::Responses | Wire::Chat => responses::to_chat(&call.body)?,
    };
    let stream_options = call.streams.then_some(chat::StreamOptions { include_usage: true });
    Ok(chat::Request { stream: call.streams, stream_options, ..request })
}

/// Every id that the answer needs is made from `random`.
fn answer_to(call: &Call, request: &mut chat::Request, json_bytes: usize, random: u64) -> Answer {
    let (id, model) = (format!("{random:016x}"), call.model.as_deref().unwrap_or_default());
    let writer: Box<dyn Writer> = match call.wire {
        Wire::Messages => Box::new(messages::Message::new(&id, model)),
        Wire::Responses | Wire::Chat => Box::new(responses::Response::new(&id, model, now())),
    };
    let taken = request.answers().flat_map(|it| &it.tool_calls).map(|it| it.id.clone()).collect();
    let ids = Ids { taken, seed: random as u32 };
    Answer::new(writer, request.tools.names.clone(), ids, request.estimate_tokens(json_bytes))
}

fn headers(given: &HeaderMap) -> HeaderMap {
    let kept = given
        .iter()
        .filter(|(name, _)| !FORMAT_HEADERS.iter().any(|it| name.as_str().starts_with(it)));
    let mut headers = HeaderMap::from_iter(kept.map(|(name, value)| (name.clone(), value.clone())));
    headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
    headers.remove(header::ACCEPT);
    headers
}

/// In seconds. It only labels a response.
fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()
}
