//! What the server asks about the workspace, whether or not a CLI runs: HTTP/1.1, on streams that
//! the server opens. Every request is a POST, and every failure is an `ApiError` in JSON.

pub mod checkpoints;
pub mod git;

mod conversations;
mod files;

use std::{convert::Infallible, io};

use bytes::Bytes;
use http_body_util::{BodyExt, Full, Limited, combinators::UnsyncBoxBody};
use hyper::{StatusCode, body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use ongoing_types::{ApiError, ErrorCode};
use serde::{Serialize, de::DeserializeOwned};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    task,
};

use crate::{ports, terminals};

const JSON_BYTES: usize = 4 * 1024 * 1024;

type Request = hyper::Request<Incoming>;
type Response = hyper::Response<UnsyncBoxBody<Bytes, io::Error>>;
type Result<T, E = ApiError> = std::result::Result<T, E>;

/// Answers one stream. A handler is dropped if the server gives up on it.
pub async fn serve(mut stream: impl AsyncRead + AsyncWrite + Unpin) {
    let service = service_fn(|request| async {
        Ok::<_, Infallible>(dispatch(request).await.unwrap_or_else(|error| refuse(&error)))
    });
    http1::Builder::new().serve_connection(TokioIo::new(&mut stream), service).await.ok();
    // A server that is still sending would otherwise fail before it has read an early refusal.
    tokio::io::copy(&mut stream, &mut tokio::io::sink()).await.ok();
}

/// The path is `/{feature}/{operation}`.
async fn dispatch(request: Request) -> Result<Response> {
    let path = request.uri().path().trim_start_matches('/').to_owned();
    match path.split_once('/').unwrap_or_default() {
        ("conversations", operation) => conversations::dispatch(operation, request).await,
        ("files", operation) => files::dispatch(operation, request).await,
        ("secrets", "release") => {
            Ok(json(&crate::secrets::release(read_json(request).await?).map_err(failed)?))
        }
        ("checkpoints", "call") => checkpoints::serve(request).await,
        ("ports", "list") => Ok(json(&blocking(|| Ok(ports::list())).await?)),
        ("terminals", "list") => Ok(json(&terminals::list(&read_json(request).await?))),
        ("terminals", "open") => Ok(json(&terminals::open(read_json(request).await?)?)),
        ("terminals", "close") => Ok(json(&terminals::close(&read_json(request).await?))),
        ("git", "call") => git::serve(request).await,
        _ => Err(unknown_operation()),
    }
}

async fn read_json<T: DeserializeOwned>(request: Request) -> Result<T> {
    let body = Limited::new(request.into_body(), JSON_BYTES).collect().await.map_err(failed)?;
    serde_json::from_slice(&body.to_bytes()).map_err(failed)
}

fn json(answer: &impl Serialize) -> Response {
    let json = serde_json::to_vec(answer).expect("answers are plain data");
    Response::new(Full::from(json).map_err(io::Error::other).boxed_unsync())
}

/// Runs work that waits for the disk, apart from the thread that carries the agent's words.
async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    task::spawn_blocking(work).await.map_err(failed)?
}

fn unknown_operation() -> ApiError {
    failed("it does not know this operation")
}

/// For a failure that is not the request's fault.
fn failed(cause: impl std::fmt::Display) -> ApiError {
    ErrorCode::Unavailable.because(format!(
        "The sandbox could not do this: {cause}. Try again, or put the thread to sleep first."
    ))
}

fn refuse(error: &ApiError) -> Response {
    let mut response = json(error);
    *response.status_mut() = StatusCode::UNPROCESSABLE_ENTITY;
    response
}
