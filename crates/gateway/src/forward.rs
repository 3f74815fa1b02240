//! Passes a call to one provider, and streams the answer back untouched.

use std::time::Duration;

use axum::{
    body::{Body, Bytes},
    response::Response,
};
use futures::Stream;
use ongoing_types::{ApiError, ErrorCode, ProviderKind};
use tokio::time::timeout;

use crate::{
    Call, Endpoint, Failure, Gateway, Upstream, Wire, foreign_reasoning, headers::passed_on,
};

/// An answer that is not streamed begins only when the model has finished.
const WHOLE_ANSWER_TIMEOUT: Duration = Duration::from_secs(10 * 60);

impl Gateway {
    /// The answer is in the call's own format, and has begun. If its body breaks off or stalls, it
    /// ends with an [`ApiError`] that says so.
    pub async fn forward(&self, upstream: &Upstream, call: &Call) -> Result<Response, Failure> {
        if upstream.kind == ProviderKind::OpenAiChat {
            return Box::pin(self.translate(upstream, call)).await;
        }
        match (upstream.kind, call.wire, call.endpoint) {
            (ProviderKind::Anthropic, Wire::Messages, _)
            | (ProviderKind::Anthropic, _, Endpoint::Models) => {
                self.exchange(upstream, &format!("/v1{}", call.path), call).await
            }
            (ProviderKind::OpenAi, Wire::Responses | Wire::Chat, _)
            | (ProviderKind::OpenAi, _, Endpoint::Models) => {
                self.exchange(upstream, &call.path, call).await
            }
            (kind, wire, _) => Err(Failure::from(ErrorCode::NotFound.because(format!(
                "The provider “{}” is of the kind `{kind}`, which does not serve {}. Choose \
                 another provider.",
                upstream.name,
                wire.name()
            )))),
        }
    }

    /// Sends the call to `path` under the provider's base URL.
    pub(crate) async fn exchange(
        &self,
        upstream: &Upstream,
        path: &str,
        call: &Call,
    ) -> Result<Response, Failure> {
        let body = foreign_reasoning::without_translated(call).unwrap_or_else(|| call.body.clone());
        let failure = match self.begin(upstream, path, call, body).await {
            Ok(answer) => return Ok(answer),
            Err(failure) => failure,
        };
        let body = foreign_reasoning::without_refused(call, &failure).ok_or(failure)?;
        self.begin(upstream, path, call, body).await
    }

    async fn begin(
        &self,
        upstream: &Upstream,
        path: &str,
        call: &Call,
        body: Bytes,
    ) -> Result<Response, Failure> {
        let begun = async {
            let headers = passed_on(call.headers.clone());
            let mut response = self.send(upstream, call.method(), path, headers, body).await?;
            let first = response.chunk().await.map_err(|error| upstream.unreachable(&error))?;
            match first.filter(|first| may_begin_answer(first)) {
                Some(first) => Ok((first, response)),
                None => Err(Failure::from(upstream.not_an_api("answered with no model's reply"))),
            }
        };
        let limit = upstream.patience.first_byte;
        let limit = if call.streams { limit } else { limit.max(WHOLE_ANSWER_TIMEOUT) };
        let (first, mut response) =
            timeout(limit, begun).await.map_err(|_| upstream.silent("did not answer", limit))??;

        let (status, headers) = (response.status(), std::mem::take(response.headers_mut()));
        let mut answer = Response::new(Body::from_stream(rest(upstream.clone(), first, response)));
        (*answer.status_mut(), *answer.headers_mut()) = (status, passed_on(headers));
        Ok(answer)
    }
}

fn rest(
    upstream: Upstream,
    first: Bytes,
    mut response: reqwest::Response,
) -> impl Stream<Item = Result<Bytes, ApiError>> {
    async_stream::try_stream! {
        yield first;
        let limit = upstream.patience.idle;
        while let Some(chunk) = timeout(limit, response.chunk())
            .await
            .map_err(|_| upstream.silent("stalled in the middle of its answer", limit))?
            .map_err(|_| broke_off(&upstream.name))?
        {
            yield chunk;
        }
    }
}

pub(crate) fn broke_off(provider: &str) -> ApiError {
    ErrorCode::ProviderFailed.because(format!(
        "The provider “{provider}” broke off in the middle of its answer. Try again in a moment."
    ))
}

/// JSON or server-sent events. The media type is no guide, since some providers send none.
fn may_begin_answer(first: &[u8]) -> bool {
    let first = first.trim_ascii_start();
    ["{", ":", "data:", "event:", "id:", "retry:", "\u{FEFF}"]
        .iter()
        .any(|opening| first.iter().zip(opening.as_bytes()).all(|(seen, wanted)| seen == wanted))
}
