//! Passes a sandbox's model requests to the thread's provider.

use axum::{
    body::{HttpBody, to_bytes},
    extract::{Request, State},
    response::Response,
};
use ongoing_gateway::refusal;
use ongoing_types::{ErrorCode, ProviderKind};

use super::relay::Sandbox;
use crate::{Result, providers::ProviderRow};

/// The vendors take no more than this either.
pub const MAX_REQUEST_BYTES: usize = 32 * 1024 * 1024;

pub async fn serve(State(sandbox): State<Sandbox>, request: Request) -> Response {
    let kind = match request.uri().path().starts_with("/v1/") {
        true => ProviderKind::Anthropic,
        false => ProviderKind::OpenAi,
    };
    let response =
        forward(&sandbox, request).await.unwrap_or_else(|error| refusal(kind, error.into()));
    *sandbox.fault.lock() = response.extensions().get().cloned();
    response
}

async fn forward(
    Sandbox { control, thread, room, .. }: &Sandbox,
    request: Request,
) -> Result<Response> {
    let (request, body) = request.into_parts();
    let length = body.size_hint().exact().unwrap_or(u64::MAX).min(MAX_REQUEST_BYTES as u64);
    let _held = room.acquire_many(length as u32).await;
    let provider =
        async { ProviderRow::of_thread(&mut *control.store.read().await?, thread).await };
    let (body, provider) = tokio::join!(to_bytes(body, MAX_REQUEST_BYTES), provider);
    let body = body.map_err(|_| {
        ErrorCode::TooLarge.because(format!(
            "The request to the model is over {} MiB. Start a new thread in the same project.",
            MAX_REQUEST_BYTES >> 20
        ))
    })?;
    let provider = provider?;
    let (upstream, body) =
        (provider.upstream(&control.store)?, control.secrets.of(&provider.org_id).json(body));
    Ok(control.options.gateway.forward(&upstream, Request::from_parts(request, body)).await)
}
