//! Puts back into a reply the values that its own request held, and no others. So a reply never
//! tells a client anything that it did not send.

use std::{borrow::Cow, collections::BTreeMap, ops::Bound};

use axum::{BoxError, body::Body, http::header::CONTENT_LENGTH, response::Response};
use futures::{Stream, StreamExt};
use memchr::memmem;

use super::{
    document,
    placeholder::{FIRST_BYTE, MASKED},
    stream::Events,
};

/// Of a reply that is not streamed, or of the events that wait.
const MAX_HELD_BYTES: usize = 64 * 1024 * 1024;

#[derive(Default)]
pub struct Restorer {
    by_placeholder: BTreeMap<String, Original>,
    longest: usize,
}

struct Original {
    value: String,
    /// A stored secret is for tools, and not for the conversation.
    only_in_arguments: bool,
}

impl Restorer {
    /// Leaves the reply alone if the request had nothing masked.
    pub fn restore(self, response: Response) -> Response {
        if self.by_placeholder.is_empty() || !response.status().is_success() {
            return response;
        }
        let (mut head, body) = response.into_parts();
        head.headers.remove(CONTENT_LENGTH);
        Response::from_parts(head, Body::from_stream(self.in_body(body)))
    }

    pub(super) fn add(&mut self, placeholder: String, value: &str, only_in_arguments: bool) {
        self.longest = self.longest.max(placeholder.len());
        let original = || Original { value: value.to_owned(), only_in_arguments };
        self.by_placeholder.entry(placeholder).or_insert_with(original);
    }

    /// Thinking keeps its placeholders, since its signature covers them. `is_call` says that the
    /// whole document is about a tool's arguments.
    pub(super) fn in_json<'a>(&self, json: &'a [u8], is_call: bool) -> Cow<'a, [u8]> {
        if memmem::find(json, MASKED.as_bytes()).is_none() {
            return json.into();
        }
        let texts = document::texts(json).into_iter().filter(|text| !text.place.thinking);
        let replacements = texts.filter_map(|document::Text { span, spelt, place, .. }| {
            let spelt = str::from_utf8(spelt).ok()?;
            Some((span, self.in_text(spelt, is_call || place.arguments)?))
        });
        document::splice(json, replacements.collect()).into()
    }

    /// `None` if nothing changes. The text may be escaped, since no value needs to be.
    pub(super) fn in_text(&self, text: &str, is_arguments: bool) -> Option<String> {
        let (mut restored, mut done) = (String::new(), 0);
        for start in memmem::find_iter(text.as_bytes(), MASKED) {
            let rest = &text[start..];
            let mut up_to =
                self.by_placeholder.range::<str, _>((Bound::Unbounded, Bound::Included(rest)));
            if let Some((placeholder, original)) = up_to.next_back()
                && start >= done
                && rest.starts_with(placeholder)
                && (is_arguments || !original.only_in_arguments)
            {
                restored.extend([&text[done..start], &original.value]);
                done = start + placeholder.len();
            }
        }
        (done > 0).then(|| restored + &text[done..])
    }

    /// Where the end of `text` that may be the start of a placeholder begins.
    pub(super) fn open_end(&self, text: &str) -> usize {
        let starts_placeholder = |&start: &usize| {
            let rest = &text[start..];
            let mut longer =
                self.by_placeholder.range::<str, _>((Bound::Excluded(rest), Bound::Unbounded));
            longer.next().is_some_and(|(placeholder, _)| placeholder.starts_with(rest))
        };
        let starts = text.len().saturating_sub(self.longest)..text.len();
        let mut starts = starts.filter(|&start| text.as_bytes()[start] == FIRST_BYTE);
        starts.find(starts_placeholder).unwrap_or(text.len())
    }

    /// The first byte tells JSON from events, since some providers name no media type.
    fn in_body(self, body: Body) -> impl Stream<Item = Result<Vec<u8>, BoxError>> {
        async_stream::try_stream! {
            let (mut chunks, mut events) = (body.into_data_stream(), Events::new(&self));
            let (mut json, mut is_json) = (Vec::new(), None);
            while let Some(chunk) = chunks.next().await {
                let chunk = chunk?;
                is_json = is_json.or(chunk.trim_ascii_start().first().map(|&first| first == b'{'));
                match is_json {
                    Some(true) => json.extend_from_slice(&chunk),
                    _ => yield events.feed(&chunk),
                }
                if json.len() + events.held_bytes() > MAX_HELD_BYTES {
                    Err("the provider's answer is too large")?;
                }
            }
            yield [&events.finish(), &*self.in_json(&json, false)].concat();
        }
    }
}
