//! Keeps an upload, a download or a stream from outlasting its caller's access.

use std::{
    io,
    pin::Pin,
    task::{Context, Poll},
};

use axum::body::{Body, Bytes, HttpBody};
use futures::StreamExt;
use hyper::body::{Frame, SizeHint};

use super::Caller;
use crate::Control;

/// An answer this short is in the socket's buffer before anything could stop it.
const SHORT_BYTES: u64 = 64 * 1024;

#[derive(Clone, Copy, PartialEq)]
pub enum Transfer {
    /// However short it is, its sender can hold it back for days. It would then be carried out with
    /// the role that they had at its start, so it also fails when that changes.
    Request,
    /// Ends with an error, since a part of it must not pass for the whole.
    Answer,
    /// Ends cleanly. Its reader then tries to reconnect, and is told why it cannot.
    Events,
}

impl Caller {
    /// A body that stops when they lose access.
    pub fn guard(&self, control: &Control, body: Body, transfer: Transfer) -> Body {
        let (length, is_request) = (body.size_hint().exact(), transfer == Transfer::Request);
        if length.is_some_and(|length| length <= if is_request { 0 } else { SHORT_BYTES }) {
            return body;
        }
        let (mut caller, control, mut parts) =
            (self.clone(), control.clone(), body.into_data_stream());
        let rank = (self.me.role, self.me.is_owner);
        let body = Body::from_stream(async_stream::stream! {
            while let Some(part) = caller.while_allowed(&control, parts.next()).await {
                if is_request && rank != (caller.me.role, caller.me.is_owner) {
                    break;
                }
                let Some(part) = part else { return };
                yield part;
            }
            if transfer != Transfer::Events {
                yield Err(axum::Error::new(io::Error::other("the caller has lost access")));
            }
        });
        Body::new(Measured { body, left: length })
    }
}

/// Keeps the length that a body loses when it is made from a stream.
struct Measured {
    body: Body,
    left: Option<u64>,
}

impl HttpBody for Measured {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        let polled = Pin::new(&mut self.body).poll_frame(context);
        if let (Poll::Ready(Some(Ok(frame))), Some(left)) = (&polled, &mut self.left) {
            *left = left.saturating_sub(frame.data_ref().map_or(0, |part| part.len() as u64));
        }
        polled
    }

    fn size_hint(&self) -> SizeHint {
        self.left.map_or_else(SizeHint::default, SizeHint::with_exact)
    }
}
