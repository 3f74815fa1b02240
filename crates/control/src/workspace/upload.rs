//! A request's body as it arrives, and a file's way from there to a runner.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use axum::body::{Body, BodyDataStream, Bytes, HttpBody};
use futures::{StreamExt, stream};
use ongoing_types::{ApiError, ErrorCode, WorkspacePath};
use serde::de::DeserializeOwned;
use tokio::time::timeout;

use super::Runner;
use crate::{Control, Result, threads::ThreadRow};

/// A client that sends nothing for this long is taken to be gone.
const SILENCE: Duration = Duration::from_secs(60);
/// How long the rest of a refused upload is still read.
const LINGER: Duration = Duration::from_secs(5);

pub struct Upload {
    announced: u64,
    received: u64,
    /// `None` once the body has ended.
    rest: Option<BodyDataStream>,
}

impl Upload {
    pub fn new(body: Body) -> Self {
        Self {
            announced: body.size_hint().lower(),
            received: 0,
            rest: Some(body.into_data_stream()),
        }
    }

    /// The runner keeps nothing of a body that ends in an error.
    pub(super) async fn send<T: DeserializeOwned>(
        self,
        control: &Control,
        thread: &ThreadRow,
        operation: &str,
        path: WorkspacePath,
    ) -> Result<T> {
        let limit = control.options.max_file_bytes;
        within(self.announced, limit)?;
        let runner = Runner::of(control, thread).await?;

        let fault = Arc::new(OnceLock::new());
        let parts =
            stream::try_unfold((self, fault.clone()), move |(mut upload, fault)| async move {
                let part = upload
                    .next()
                    .await
                    .and_then(|part| within(upload.received, limit).map(|()| part));
                let part = part.map_err(|error| fault.get_or_init(|| error).clone())?;
                Ok::<_, ApiError>(part.map(|part| (part, (upload, fault))))
            });
        let answer = runner.put(operation, path.as_str(), Body::from_stream(parts)).await;
        // A turn may have begun meanwhile.
        super::note_outsider(control, thread).await?;
        match fault.get() {
            Some(fault) => Err(fault.clone().into()),
            None => answer?.json().await,
        }
    }

    /// For a body that may be held in memory. None of it is, if it announces more than `limit`.
    pub async fn whole(mut self, limit: u64) -> Result<Vec<u8>, ApiError> {
        let mut bytes = Vec::new();
        while self.announced.max(self.received) <= limit {
            let Some(part) = self.next().await? else { return Ok(bytes) };
            bytes.reserve((self.announced as usize).saturating_sub(bytes.len()));
            bytes.extend_from_slice(&part);
        }
        let limit = match limit % (1 << 20) {
            0 => format!("{} MiB", limit >> 20),
            _ => format!("{} KiB", limit >> 10),
        };
        let message = format!("The body is over the limit of {limit}. Send less at once.");
        Err(ErrorCode::TooLarge.because(message))
    }

    pub fn received(&self) -> u64 {
        self.received
    }

    pub async fn next(&mut self) -> Result<Option<Bytes>, ApiError> {
        let Some(rest) = &mut self.rest else { return Ok(None) };
        match timeout(SILENCE, rest.next()).await {
            Ok(Some(Ok(part))) => {
                self.received += part.len() as u64;
                Ok(Some(part))
            }
            Ok(None) => {
                self.rest = None;
                Ok(None)
            }
            Ok(Some(Err(_))) | Err(_) => Err(ErrorCode::UploadBroken.because(format!(
                "The upload broke off after {} bytes, so nothing was changed. Send it again.",
                self.received
            ))),
        }
    }
}

/// Most clients miss an answer if the connection closes while they are still sending.
impl Drop for Upload {
    fn drop(&mut self) {
        if let Some(mut rest) = self.rest.take() {
            tokio::spawn(timeout(
                LINGER,
                async move { while let Some(Ok(_)) = rest.next().await {} },
            ));
        }
    }
}

fn within(bytes: u64, limit: u64) -> Result<(), ApiError> {
    if bytes <= limit {
        return Ok(());
    }
    Err(ErrorCode::FileTooLarge.because(format!(
        "The file is over the limit of {} MiB, so nothing was changed. Split it, or ask the \
         operator to raise `max_file_mib`.",
        limit >> 20
    )))
}
