//! Bytes between a request and a thread that may wait for the disk, with only a few parts in memory.

use std::{
    io::{self, BufWriter, Write},
    pin::pin,
};

use bytes::{Bytes, BytesMut};
use futures::stream;
use http_body_util::{BodyExt, StreamBody};
use hyper::{body::Frame, header::CONTENT_LENGTH};
use ongoing_link::files::Destination;
use ongoing_types::WorkspacePath;
use tokio::{sync::mpsc, task};

use super::super::{Request, Response, Result, blocking, failed};
use crate::pacing;

/// Below the size from which musl asks the kernel for each allocation.
const PART_BYTES: usize = 64 * 1024;
const QUEUED_PARTS: usize = 4;

/// A body's parts. It ends with an error unless the whole body came.
pub struct Upload(mpsc::Receiver<Option<Bytes>>);

/// Gives the request's path and body to `store`, which need not read it all.
pub async fn receive<T: Send + 'static>(
    request: Request,
    store: impl FnOnce(&WorkspacePath, Upload) -> Result<T> + Send + 'static,
) -> Result<T> {
    let query = request.uri().query().unwrap_or_default();
    let Destination { path } = serde_urlencoded::from_str(query).map_err(failed)?;
    let (parts, upload) = mpsc::channel(QUEUED_PARTS);
    let pump = async move {
        // The link's frames are small, and waking the other thread for each would slow it down.
        let (mut body, mut part) = (request.into_body(), BytesMut::new());
        while let Some(frame) = body.frame().await {
            part.extend_from_slice(&frame.ok()?.into_data().unwrap_or_default());
            if part.len() >= PART_BYTES {
                parts.send(Some(part.split().freeze())).await.ok()?;
            }
        }
        parts.send(Some(part.freeze())).await.ok()?;
        parts.send(None).await.ok()
    };
    let mut stored = pin!(blocking(move || store(&path, Upload(upload))));
    tokio::select! {
        stored = &mut stored => stored,
        _ = pump => stored.await,
    }
}

/// Answers with what `produce` writes. If that fails, the answer breaks off.
pub fn send(
    length: Option<u64>,
    produce: impl FnOnce(&mut BufWriter<Download>) -> io::Result<()> + Send + 'static,
) -> Response {
    let (parts, mut download) = mpsc::channel(QUEUED_PARTS);
    task::spawn_blocking(move || {
        let mut out = BufWriter::with_capacity(PART_BYTES, Download(parts.clone()));
        if let Err(error) = produce(&mut out).and_then(|()| out.flush()) {
            parts.blocking_send(Err(error)).ok();
        }
    });
    let body = StreamBody::new(stream::poll_fn(move |cx| download.poll_recv(cx)));
    let mut response = Response::new(body.boxed_unsync());
    response.headers_mut().extend(length.map(|length| (CONTENT_LENGTH, length.into())));
    response
}

pub struct Download(mpsc::Sender<io::Result<Frame<Bytes>>>);

impl Write for Download {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        pacing::give_way(bytes.len());
        let sent = self.0.blocking_send(Ok(Frame::data(Bytes::copy_from_slice(bytes))));
        sent.map(|()| bytes.len()).map_err(|_| io::ErrorKind::BrokenPipe.into())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Iterator for Upload {
    type Item = io::Result<Bytes>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.blocking_recv().ok_or_else(|| io::Error::other("the upload broke off")).transpose()
    }
}
