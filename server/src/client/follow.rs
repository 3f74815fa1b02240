//! A thread's events, each once and in order, over as many connections as that takes.

use anyhow::Result;
use eventsource_stream::Eventsource;
use futures::{Stream, StreamExt, stream::LocalBoxStream};
use ongoing_types::{ApiError, EventBody, ThreadId};
use reqwest::Method;

use super::api::{Api, RETRY_AFTER, thread_path};

pub struct Received {
    /// None for a delta.
    pub seq: Option<u64>,
    /// None for a kind that only a later release knows.
    pub body: Option<EventBody>,
    pub json: String,
}

/// It never ends, but for an error.
pub fn follow<'a>(
    api: &'a Api,
    thread: &ThreadId,
    mut since: u64,
) -> LocalBoxStream<'a, Result<Received>> {
    let path = thread_path(thread);
    Box::pin(async_stream::try_stream! {
        loop {
            let opened = api.open(Method::GET, &format!("{path}/stream?since={since}")).await;
            if !opened.as_ref().is_err_and(is_passing) {
                for await event in until_broken(opened?) {
                    since = event.seq.unwrap_or(since);
                    yield event;
                }
            }
            tokio::time::sleep(RETRY_AFTER).await;
        }
    })
}

/// As when the server is stopping, or has lost its database for a moment.
fn is_passing(error: &anyhow::Error) -> bool {
    error.downcast_ref::<ApiError>().is_some_and(|error| error.code.status() >= 500)
}

fn until_broken(response: reqwest::Response) -> impl Stream<Item = Received> {
    response.bytes_stream().eventsource().scan((), |(), message| {
        let received = message.ok().map(|message| {
            let event: serde_json::Value = serde_json::from_str(&message.data).unwrap_or_default();
            let seq = event["seq"].as_u64();
            Received { seq, body: serde_json::from_value(event).ok(), json: message.data }
        });
        std::future::ready(received)
    })
}
