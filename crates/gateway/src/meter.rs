//! Reads an answer as it passes, in the client's format: its tokens, and whether it was whole.

use std::error::Error;

use ongoing_types::{ApiError, ErrorCode};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::value::RawValue;

use crate::{
    Call, Tokens, failure::vendor_shape, forward::broke_off, tokens::BYTES_PER_TOKEN,
    upstream::quote,
};

/// The end of a longer event, or of a longer answer that is not streamed, goes unread.
const MAX_EVENT_BYTES: usize = 16 * 1024 * 1024;
const MAX_USAGE_BYTES: usize = 64 * 1024;

pub struct Meter {
    provider: String,
    streams: bool,
    /// Only then is there a reply to expect, and tokens to pay for.
    generates: bool,
    guessed_input: u64,
    /// Known from the first byte.
    is_json: Option<bool>,
    line: Vec<u8>,
    data: Vec<u8>,
    /// Stream events, which hold about a token each.
    pieces: u64,
    reported: Option<Tokens>,
    has_reply: bool,
    is_over: bool,
    pub model: Option<String>,
    pub fault: Option<ApiError>,
}

impl Meter {
    pub fn new(provider: &str, call: &Call) -> Self {
        // Images are long and have no spaces, and cost far less than text of their length.
        let words = memchr::memchr_iter(b' ', &call.body).count();
        Self {
            provider: provider.to_owned(),
            streams: call.streams,
            generates: call.endpoint.generates(),
            guessed_input: (call.body.len() / BYTES_PER_TOKEN).min(3 * words + 10_000) as u64,
            is_json: None,
            line: Vec::new(),
            data: Vec::new(),
            pieces: 0,
            reported: None,
            has_reply: false,
            is_over: false,
            model: None,
            fault: None,
        }
    }

    pub fn feed(&mut self, mut chunk: &[u8]) {
        self.is_json = self.is_json.or(chunk.trim_ascii_start().first().map(|&it| it == b'{'));
        while self.is_json == Some(false)
            && let Some(end) = memchr::memchr(b'\n', chunk)
        {
            append(&mut self.line, &chunk[..end]);
            self.end_line();
            chunk = &chunk[end + 1..];
        }
        if self.generates || self.is_json == Some(false) {
            append(&mut self.line, chunk);
        }
    }

    /// Whether the stream's last event has come. A client may leave as soon as it has that.
    pub fn is_over(&self) -> bool {
        self.is_over
    }

    /// The body has ended in good order.
    pub fn end(&mut self) {
        if self.is_json == Some(true) {
            let body = std::mem::take(&mut self.line);
            self.read(&body);
            self.pieces = if self.has_reply { (body.len() / BYTES_PER_TOKEN) as u64 } else { 0 };
            self.has_reply &= !self.streams;
        } else {
            self.end_line();
            self.end_line();
        }
        if self.generates && !self.has_reply && self.fault.is_none() {
            self.fault = Some(match self.is_json == Some(false) && self.pieces > 0 {
                true => broke_off(&self.provider),
                false => self.failed(
                    "answered with no model's reply",
                    "Check its base URL in Settings → Providers.",
                ),
            });
        }
    }

    /// The body has failed. If it did so between two events, this gives one that says why.
    pub fn fail(&mut self, error: &(dyn Error + 'static)) -> Option<String> {
        let mut causes = std::iter::successors(Some(error), |&error| error.source());
        let known = causes.find_map(|cause| cause.downcast_ref::<ApiError>().cloned());
        let fault = self.fault.insert(known.unwrap_or_else(|| broke_off(&self.provider)));
        (self.is_json == Some(false) && self.line.is_empty() && self.data.is_empty())
            .then(|| format!("event: error\ndata: {}\n\n", vendor_shape(fault)))
    }

    /// An answer that was left early, or that names no usage, is paid for all the same.
    pub fn tokens(&self) -> Tokens {
        match self.reported {
            Some(reported) if self.has_reply => reported,
            _ if !self.generates || self.pieces == 0 => Tokens::default(),
            reported => {
                let guessed = Tokens { fresh_input: self.guessed_input, ..Tokens::default() };
                let known = reported.filter(|it| it.input() > 0).unwrap_or(guessed);
                Tokens { output: known.output.max(self.pieces), estimated: true, ..known }
            }
        }
    }

    fn end_line(&mut self) {
        let line = self.line.strip_suffix(b"\r").unwrap_or(&self.line);
        if let Some(more) = line.strip_prefix(b"data:") {
            append(&mut self.data, more);
        } else if line.is_empty() && !self.data.is_empty() {
            let mut data = std::mem::take(&mut self.data);
            self.read(&data);
            data.clear();
            self.data = data;
        }
        self.line.clear();
    }

    fn read(&mut self, data: &[u8]) {
        if data.trim_ascii() == b"[DONE]" {
            self.has_reply |= self.pieces > 0;
            self.is_over = self.has_reply;
        }
        let Ok(event) = serde_json::from_slice::<Event>(data) else { return };
        self.note(&event);
        let inner = event.message.or(event.response);
        if let Some(answer) = inner.and_then(|it| serde_json::from_str(it.get()).ok()) {
            self.note(&answer);
        }
        self.pieces += u64::from(event.kind.is_some() || event.choices.is_some());
        let is_json = self.is_json == Some(true);
        match event.kind {
            Some("message_stop" | "response.completed" | "response.incomplete") => {
                (self.has_reply, self.is_over) = (true, true);
            }
            Some("response.failed") => self.report(inner.map_or(&[], |it| it.get().as_bytes())),
            Some("error") => self.report(data),
            _ if event.error.is_some() => self.report(data),
            _ if is_json => {
                self.has_reply = event.content.or(event.output).is_some() || event.choices.is_some()
            }
            _ => {
                self.has_reply |=
                    event.choices.iter().flatten().any(|it| it.finish_reason.is_some())
            }
        }
    }

    fn note(&mut self, answer: &Event) {
        if self.model.is_none() {
            self.model = answer.model.and_then(|it| serde_json::from_str(it.get()).ok());
        }
        let usage = answer.usage.map(RawValue::get).filter(|it| it.len() <= MAX_USAGE_BYTES);
        let latest = usage.and_then(|it| Tokens::in_report(&serde_json::from_str(it).ok()?));
        if let Some(latest) = latest {
            self.reported = Some(self.reported.unwrap_or_default().updated_by(latest));
        }
    }

    fn report(&mut self, error: &[u8]) {
        let how =
            format!("reported an error in its answer{}", quote(&String::from_utf8_lossy(error)));
        (self.fault, self.is_over) = (Some(self.failed(&how, "Try again in a moment.")), true);
    }

    fn failed(&self, how: &str, remedy: &str) -> ApiError {
        ErrorCode::ProviderFailed
            .because(format!("The provider “{}” {how}. {remedy}", self.provider))
    }
}

/// An event or a whole answer, in any of the three formats.
#[derive(Deserialize)]
struct Event<'a> {
    #[serde(rename = "type")]
    kind: Option<&'a str>,
    #[serde(borrow)]
    model: Option<&'a RawValue>,
    #[serde(borrow)]
    usage: Option<&'a RawValue>,
    #[serde(borrow)]
    message: Option<&'a RawValue>,
    #[serde(borrow)]
    response: Option<&'a RawValue>,
    error: Option<IgnoredAny>,
    content: Option<IgnoredAny>,
    output: Option<IgnoredAny>,
    choices: Option<Vec<Choice>>,
}

#[derive(Deserialize)]
struct Choice {
    finish_reason: Option<IgnoredAny>,
}

fn append(buffer: &mut Vec<u8>, more: &[u8]) {
    buffer.extend_from_slice(&more[..more.len().min(MAX_EVENT_BYTES - buffer.len())]);
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;
    use crate::{Endpoint, Wire};

    const MESSAGES: &str = concat!(
        "event: message_start\r\n",
        r#"data: {"type":"message_start","message":{"model":"m","content":[],"usage":"#,
        r#"{"input_tokens":60,"cache_read_input_tokens":40,"output_tokens":1}}}"#,
        "\r\n\r\n: a comment\n\n",
        r#"data: {"type":"message_delta","usage":{"output_tokens":20}}"#,
        "\n\ndata: {\"type\":\ndata: \"message_stop\"}\n\n",
    );
    const RESPONSES: &str = concat!(
        r#"data: {"type":"response.created","response":{"model":"m","usage":null,"error":null}}"#,
        "\n\n",
        r#"data: {"type":"response.completed","response":{"usage":"#,
        r#"{"input_tokens":100,"input_tokens_details":{"cached_tokens":40},"output_tokens":20}}}"#,
    );
    const CHAT: &str = concat!(
        r#"data: {"model":"m","choices":[{"delta":{"content":"é"},"finish_reason":null}]}"#,
        "\n\n",
        r#"data: {"choices":[],"usage":"#,
        r#"{"prompt_tokens":100,"prompt_tokens_details":{"cached_tokens":40},"completion_tokens":20}}"#,
        "\n\ndata: [DONE]\n\n",
    );
    const WHOLE: &str = r#"
        {"model":"m","content":[],"usage":{"input_tokens":60,"cache_read_input_tokens":40,"output_tokens":20}}"#;

    fn measure(answer: &str, streams: bool, chunk: usize) -> Meter {
        let call = Call {
            wire: Wire::Messages,
            endpoint: Endpoint::Generate,
            path: String::new(),
            headers: Default::default(),
            body: "word ".repeat(80).into(),
            model: None,
            streams,
        };
        let mut meter = Meter::new("P", &call);
        answer.as_bytes().chunks(chunk).for_each(|chunk| meter.feed(chunk));
        meter.end();
        meter
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn every_format_gives_its_tokens_under_any_chunking(chunk in 1..300_usize) {
            let expected = Tokens { fresh_input: 60, cache_read: 40, output: 20, ..Tokens::default() };
            for answer in [MESSAGES, RESPONSES, CHAT, WHOLE] {
                let meter = measure(answer, answer != WHOLE, chunk);
                prop_assert_eq!((meter.tokens(), meter.model.as_deref(), &meter.fault), (expected, Some("m"), &None));
            }
        }
    }

    #[test]
    fn an_answer_that_is_not_whole_has_a_fault() {
        for (answer, cause) in [
            (&MESSAGES[..MESSAGES.len() - 20], "broke off"),
            (WHOLE, "no model's reply"),
            ("data: nonsense\n\ndata: [DONE]\n\n", "no model's reply"),
            (
                "data: {\"type\":\"error\",\"error\":{\"message\":\"Overloaded\"}}\n\n",
                "(Overloaded)",
            ),
            (
                r#"data: {"type":"response.failed","response":{"error":{"message":"Long"}}}"#,
                "(Long)",
            ),
        ] {
            let fault = measure(answer, true, 7).fault;
            assert!(fault.is_some_and(|it| it.message.contains(cause)), "{answer}");
        }
    }

    #[test]
    fn tokens_that_are_not_reported_are_estimated() {
        let answer = "data: {\"choices\":[{\"finish_reason\":\"stop\"}]}\n\n";
        let expected = Tokens { fresh_input: 100, output: 1, estimated: true, ..Tokens::default() };
        assert_eq!(measure(answer, true, 7).tokens(), expected);
    }
}
