//! Moves a provider's reply through an [`Answer`] to the client, as it arrives.

use std::{mem::take, time::Duration};

use axum::{
    body::{Body, BodyDataStream, Bytes},
    http::{HeaderValue, header},
    response::Response,
};
use futures::{Stream, StreamExt};
use ongoing_types::ApiError;
use tokio::time::{Instant, timeout};

use super::{
    answer::{Answer, Fault, Progress},
    errors,
};
use crate::{Failure, Upstream, forward::broke_off};

/// How long a client is left without an event while the provider is sending.
const KEEP_ALIVE: Duration = Duration::from_secs(10);
/// A connection serves again only if its body was read to the end, which should follow at once.
const LINGER: Duration = Duration::from_secs(1);

/// Waits for the answer to begin, since some servers send status 200 and then an error.
pub async fn begin(
    upstream: &Upstream,
    response: Response,
    answer: Answer,
    streams: bool,
) -> Result<Response, Failure> {
    let (mut head, body) = response.into_parts();
    let mut transfer =
        Transfer { upstream: upstream.clone(), source: body.into_data_stream(), answer };
    let (started, limit) = (Instant::now(), upstream.patience.first_byte);
    while transfer.answer.progress == Progress::Awaited {
        if streams && started.elapsed() > limit {
            return Err(upstream.silent("did not answer", limit).into());
        }
        transfer.step().await?;
    }
    let (media_type, body) = match streams {
        true => ("text/event-stream", Body::from_stream(transfer.events())),
        false => ("application/json", transfer.whole().await?.into()),
    };
    head.headers.insert(header::CONTENT_TYPE, HeaderValue::from_static(media_type));
    Ok(Response::from_parts(head, body))
}

struct Transfer {
    upstream: Upstream,
    source: BodyDataStream,
    answer: Answer,
}

impl Transfer {
    fn events(mut self) -> impl Stream<Item = Result<Bytes, ApiError>> {
        async_stream::try_stream! {
            let (mut sent_at, mut outcome) = (Instant::now(), Ok::<_, Failure>(()));
            loop {
                if self.answer.events.0.is_empty() && sent_at.elapsed() > KEEP_ALIVE {
                    self.answer.writer.keep_alive(&mut self.answer.events);
                }
                if !self.answer.events.0.is_empty() {
                    yield Bytes::from(take(&mut self.answer.events.0));
                    sent_at = Instant::now();
                }
                outcome?;
                if self.answer.progress == Progress::Complete {
                    break;
                }
                outcome = self.step().await;
            }
            _ = timeout(LINGER, self.source.count()).await;
        }
    }

    async fn whole(mut self) -> Result<String, Failure> {
        while self.answer.progress != Progress::Complete {
            self.answer.events.0.clear();
            self.step().await?;
        }
        Ok(self.answer.writer.whole().to_string())
    }

    async fn step(&mut self) -> Result<(), Failure> {
        let read = match self.source.next().await {
            Some(Ok(bytes)) => self.answer.feed(&bytes),
            None => self.answer.end(),
            // Nothing is lost if the connection breaks after the answer's last word.
            Some(Err(_)) if self.answer.end().is_ok() => Ok(()),
            Some(Err(error)) => {
                let error = error.into_inner().downcast::<ApiError>();
                return Err(error.map_or_else(|_| broke_off(&self.upstream.name), |it| *it).into());
            }
        };
        read.map_err(|fault| match fault {
            Fault::Reported(report) => errors::reported(&self.upstream, &report),
            Fault::Garbled => self.upstream.not_an_api("answered with no model's reply").into(),
            Fault::CutOff => broke_off(&self.upstream.name).into(),
        })
    }
}
