//! Reads what is left of a request that was refused early. Otherwise its connection is closed
//! without a word, and a client that is still sending, or that uses it again, gets an error of the
//! network in place of an answer.

use std::{
    pin::Pin,
    task::{Context, Poll},
    time::Duration,
};

use axum::{
    body::{Body, Bytes, HttpBody},
    extract::Request,
    http::header::EXPECT,
};
use futures::TryStreamExt;
use hyper::body::{Frame, SizeHint};

/// As long as a request to a model. A longer body costs more than a new connection.
const MAX_BYTES: u64 = 32 * 1024 * 1024;
const PATIENCE: Duration = Duration::from_secs(10);

pub async fn drain_when_dropped(request: Request) -> Request {
    let is_short =
        request.body().size_hint().exact().is_some_and(|it| (1..=MAX_BYTES).contains(&it));
    // A client that asks first sends nothing after a refusal.
    match is_short && !request.headers().contains_key(EXPECT) {
        true => request.map(|body| Body::new(Draining(body))),
        false => request,
    }
}

struct Draining(Body);

impl HttpBody for Draining {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        Pin::new(&mut self.0).poll_frame(context)
    }

    fn size_hint(&self) -> SizeHint {
        self.0.size_hint()
    }
}

impl Drop for Draining {
    fn drop(&mut self) {
        if !self.0.is_end_stream() {
            let rest = std::mem::take(&mut self.0).into_data_stream();
            tokio::spawn(tokio::time::timeout(PATIENCE, rest.try_for_each(|_| async { Ok(()) })));
        }
    }
}
