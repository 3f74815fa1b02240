//! The client of a runner's HTTP service. A runner is not trusted: what is read from it is bounded,
//! and none of its headers is passed on.

use std::{sync::Arc, time::Duration};

use axum::{
    body::{Body, Bytes, HttpBody, to_bytes},
    http::Request,
};
use futures::StreamExt;
use hyper::client::conn::http1;
use hyper_util::rt::TokioIo;
use ongoing_link::files::Read;
use ongoing_types::{ApiError, ErrorCode, ThreadState, WorkspacePath};
use serde::{Serialize, de::DeserializeOwned};
use tokio::{
    sync::Notify,
    time::{sleep, timeout},
};
use tokio_util::task::AbortOnDropHandle;
use url::form_urlencoded;

use crate::{
    Control, Error, Result,
    driver::Pass,
    fields::shorten,
    threads::{Edit, ThreadRow},
};

const JSON_BYTES: usize = 16 * 1024 * 1024;
const ERROR_BYTES: usize = 256 * 1024;
const MESSAGE_CHARS: usize = 4_000;
const FIELD_CHARS: usize = 100;
/// How long a request waits for a sandbox, and then for its turn on the link.
const PATIENCE: Duration = Duration::from_secs(120);
/// An answer that makes no progress for this long is given up, so that its sandbox may stop.
const STALL: Duration = Duration::from_secs(10 * 60);
const LOOK_AGAIN: Duration = Duration::from_millis(50);

/// The sandbox stays for as long as this, or an answer from it, is kept.
pub struct Runner(pub(crate) Pass);

pub struct Answer {
    /// If the runner announced it. The body fails rather than have another length.
    pub length: Option<u64>,
    pub body: Body,
}

impl Runner {
    /// Waits for the thread's sandbox. A thread without one gets one in which no CLI runs, and does
    /// not change for that. Only an ephemeral thread is woken.
    pub(crate) async fn of(control: &Control, thread: &ThreadRow) -> Result<Self> {
        let entered = async {
            if thread.project_id.is_none() {
                wake(control, thread.clone()).await?;
            }
            control.enter(&thread.id).await
        };
        let late = "The sandbox is not ready yet: its image is being prepared, or every sandbox is \
                    at work. Try again in a few minutes.";
        timeout(PATIENCE, entered)
            .await
            .map_err(|_| ErrorCode::Unavailable.because(late))?
            .map(Self)
    }

    /// Has the workspace measured soon.
    pub(crate) fn note_change(&self) {
        self.0.changed.notify_one();
    }

    pub(crate) async fn json<T: DeserializeOwned>(
        &self,
        path: &str,
        body: &impl Serialize,
    ) -> Result<T> {
        self.download(path, body).await?.json().await
    }

    /// Like `json`, for an answer of raw bytes.
    pub(crate) async fn download(&self, path: &str, body: &impl Serialize) -> Result<Answer> {
        self.request(path, serde_json::to_vec(body).expect("requests are plain data").into()).await
    }

    /// Up to so many bytes from the start of a file.
    pub(crate) async fn read_start(&self, path: &WorkspacePath, limit: usize) -> Result<Bytes> {
        let read = Read { path: path.clone(), limit: Some(limit as u64) };
        Ok(to_bytes(self.download("/files/read", &read).await?.body, limit).await.map_err(lost)?)
    }

    /// For an operation that takes a file's bytes.
    pub(crate) async fn put(&self, operation: &str, path: &str, body: Body) -> Result<Answer> {
        let path: String = form_urlencoded::byte_serialize(path.as_bytes()).collect();
        let answer = self.request(&format!("{operation}?path={path}"), body).await;
        self.note_change();
        answer
    }

    /// Streams both ways. Dropping the future or the answer cancels the runner's work.
    pub(crate) async fn request(&self, path: &str, body: Body) -> Result<Answer> {
        let crowded = "Too many transfers are under way in this thread. Try again after them.";
        let opened = timeout(PATIENCE, self.0.open()).await;
        let (stream, place) =
            opened.map_err(|_| ErrorCode::RateLimited.because(crowded))?.map_err(lost)?;
        let (mut sender, connection) =
            http1::handshake(TokioIo::new(stream)).await.map_err(lost)?;

        let progress = Arc::new(Notify::new());
        let (pass, watched) = (self.0.clone(), progress.clone());
        let connection = AbortOnDropHandle::new(tokio::spawn(async move {
            let _held = (pass, place);
            tokio::select! {
                _ = connection => {}
                () = stalled(&watched) => {}
            }
        }));

        let request = Request::post(path).body(body).map_err(Error::internal)?;
        let (head, body) = sender.send_request(request).await.map_err(lost)?.into_parts();
        progress.notify_one();
        let length = body.size_hint().exact();
        let parts = Body::new(body).into_data_stream().inspect(move |_| {
            let _kept = &connection;
            progress.notify_one();
        });
        let body = Body::from_stream(parts);
        if head.status.is_success() {
            return Ok(Answer { length, body });
        }
        Err(vetted(read(body, ERROR_BYTES).await?).into())
    }
}

impl Answer {
    pub(crate) async fn json<T: DeserializeOwned>(self) -> Result<T> {
        read(self.body, JSON_BYTES).await
    }
}

/// An ephemeral thread has files only in the sandbox of its agent.
async fn wake(control: &Control, mut thread: ThreadRow) -> Result<()> {
    let gone = || ApiError::not_found("thread");
    if !thread.is_awake() || thread.sleep_after_seq.is_some() {
        let mut edit = Edit::by_platform(control, &thread.id).await?.ok_or_else(gone)?;
        if edit.thread.state == ThreadState::Ended {
            let message = "This ephemeral thread has ended, and its files went with its sandbox.";
            return Err(ErrorCode::ThreadEnded.because(message).into());
        }
        edit.wake()?;
        thread = edit.commit().await?;
    }
    // What went into the sandbox that is stopping would be lost with it.
    while thread.sleep_after_seq.is_some() {
        sleep(LOOK_AGAIN).await;
        let mut db = control.store.read().await?;
        thread = ThreadRow::load(&mut db, &thread.id).await?.ok_or_else(gone)?;
    }
    Ok(())
}

/// Counts from the answer's head on, because the work before it may rightly take long.
async fn stalled(progress: &Notify) {
    progress.notified().await;
    while timeout(STALL, progress.notified()).await.is_ok() {}
}

async fn read<T: DeserializeOwned>(body: Body, limit: usize) -> Result<T> {
    let json = to_bytes(body, limit).await.ok();
    json.and_then(|json| serde_json::from_slice(&json).ok()).ok_or_else(|| {
        let message = "The sandbox's answer was cut off, too long or malformed. Try again.";
        ErrorCode::Unavailable.because(message).into()
    })
}

/// A runner has no say on who the caller is, or on the state of the server and the thread.
fn vetted(error: ApiError) -> ApiError {
    use ErrorCode::*;
    let code = match error.code {
        Unauthenticated | WrongCredentials | LinkExpired | Forbidden | CrossOrigin
        | ReadOnlyKey | IdempotencyConflict | ThreadEnded | RateLimited | Internal => Unavailable,
        code => code,
    };
    let field = error.field.map(|field| shorten(&field, FIELD_CHARS));
    ApiError { field, ..code.because(shorten(&error.message, MESSAGE_CHARS)) }
}

pub(super) fn lost<E>(_: E) -> ApiError {
    ErrorCode::Unavailable.because("The sandbox stopped before it had answered. Try again.")
}
