//! Passes a sandbox's model requests into the pipeline, and words a failure so that the CLI ends
//! its turn.

use std::sync::Arc;

use axum::{
    body::HttpBody,
    extract::{Request, State},
    http::StatusCode,
    response::{IntoResponse, Response},
};
use ongoing_gateway::{BRIEF_WAIT, Endpoint, Failure, MAX_REQUEST_BYTES, Wire, vendor_error};
use ongoing_types::{ApiError, ErrorCode, ProviderKind};

use super::relay::Sandbox;
use crate::{
    threads::ThreadRow,
    traffic::{self, Route, Source},
};

pub async fn serve(State(mut sandbox): State<Sandbox>, request: Request) -> Response {
    let wire = Wire::of(&request);
    // A CLI lists models and counts tokens on the side, which says nothing about its turn.
    if !Endpoint::of(&request).is_ok_and(Endpoint::generates) {
        sandbox.faults = Arc::default();
    }
    let outcome = pass(&sandbox, request).await;
    sandbox.faults.request_ended(outcome.as_ref().err().map(|failure| failure.error.clone()));
    match outcome {
        Ok(response) => response,
        Err(failure) if failure.retry_after().is_some_and(|wait| wait > BRIEF_WAIT) => {
            refusal(wire, &failure.error)
        }
        Err(failure) if failure.answer_for_client().is_some() => failure.into_response(),
        Err(failure) if failure.error.code == ErrorCode::NotFound => failure.into_response(),
        Err(failure) => refusal(wire, &failure.error),
    }
}

async fn pass(
    Sandbox { control, thread, room, faults }: &Sandbox,
    request: Request,
) -> Result<Response, Failure> {
    control.catch_up().await?;
    let length = request.body().size_hint().exact().unwrap_or(u64::MAX);
    let _held = room.acquire_many(length.min(MAX_REQUEST_BYTES as u64) as u32).await;
    let thread = async { ThreadRow::load(&mut *control.store.read().await?, thread).await };
    let (call, thread) = tokio::join!(traffic::read(request), thread);
    let (call, thread) = (call?, thread?.ok_or_else(|| ApiError::not_found("thread"))?);
    faults.admit()?;
    let routes = Route::of_thread(control, &thread).await?;
    // A CLI asks for its vendor's small model for side tasks, which another provider does not have.
    let is_translated = routes[0].provider().is_some_and(|it| it.kind == ProviderKind::OpenAiChat);
    let call = match &thread.model {
        Some(model) if is_translated && call.model.as_ref() != Some(model) => {
            call.with_model(model)
        }
        _ => call,
    };
    let app = thread.running_app().cloned();
    let source = Source {
        org: thread.org_id,
        user: thread.owner_id,
        thread: Some(thread.id),
        app,
        faults: Some(faults.clone()),
    };
    let answer = traffic::pass(control, source, &routes, call).await;
    answer.map_err(|failure| failure.or_usage_limit(routes[0].name()))
}

/// The response that makes a CLI end its turn at once, with no retry.
fn refusal(wire: Wire, error: &ApiError) -> Response {
    let status = match wire {
        Wire::Messages => StatusCode::BAD_GATEWAY,
        // Codex ignores `x-should-retry`, and retries every other status.
        Wire::Responses | Wire::Chat => StatusCode::BAD_REQUEST,
    };
    vendor_error(status, error)
}
