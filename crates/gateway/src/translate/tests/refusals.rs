use axum::http::StatusCode;
use ongoing_types::ErrorCode;

use super::*;
use crate::{
    Answer, Failure,
    translate::{
        errors::for_client,
        quirks::Quirk::{self, *},
        reasoning::{Field, Token},
    },
};

fn told(wire: Wire, status: u16, message: &str) -> (u16, String) {
    let (status, body) =
        (StatusCode::from_u16(status).unwrap(), json!({ "error": { "message": message } }));
    let answer = Answer { status, headers: HeaderMap::new(), body: body.to_string().into() };
    let failure =
        Failure { error: ErrorCode::ProviderFailed.because(""), answer: Some(Box::new(answer)) };
    let answer = for_client(failure, &call(wire, json!({ "stream": true }))).answer.unwrap();
    (answer.status.as_u16(), String::from_utf8(answer.body.into()).unwrap())
}

#[test]
fn a_full_context_is_told_in_the_words_that_each_cli_knows() {
    for (status, message) in [
        (
            400,
            "This model's maximum context length is 8192 tokens. However, your messages resulted in 9000 tokens.",
        ),
        (
            500,
            "request (9000 tokens) exceeds the available context size (8192 tokens), try increasing it",
        ),
        (400, "The input token count (9000) exceeds the maximum number of tokens allowed (8192)."),
    ] {
        let (given, body) = told(Wire::Messages, status, message);
        assert!(
            given == 400 && body.contains("prompt is too long: 9000 tokens > 8192 maximum"),
            "{body}"
        );
        let (given, body) = told(Wire::Responses, status, message);
        assert!(
            given == 200
                && body.starts_with("event: response.failed")
                && body.contains("context_length_exceeded")
        );
    }
    let (status, body) =
        told(Wire::Messages, 429, "Too many tokens a minute for this context length.");
    assert!(status == 429 && body.contains("rate_limit_error"), "{body}");
}

#[test]
fn a_complaint_leads_to_its_remedy_once() {
    let thought = json!({ "type": "thinking", "thinking": "Hm.", "signature": Token::Text(Field::Reasoning).encode() });
    let attached = |kind| json!({ "type": kind, "source": { "type": "base64", "media_type": "a/b", "data": "QUJD" } });
    let call = call(
        Wire::Messages,
        json!({
            "stream": true, "max_tokens": 9, "temperature": 0, "thinking": { "type": "enabled", "budget_tokens": 5000 },
            "messages": [
                { "role": "user", "content": [attached("image"), attached("document")] },
                { "role": "assistant", "content": [thought, { "type": "text", "text": "Yes." }] },
            ],
        }),
    );
    for (complaint, quirk) in [
        (
            "'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.",
            WantsNewNameForLimit,
        ),
        ("'max_tokens' or 'max_completion_tokens' is too large: 9.", RefusesLimit(9)),
        (
            "However, you requested about 14 tokens (5 of text input, 9 in the output).",
            RefusesLimit(9),
        ),
        ("think value \"medium\" is not supported for this model", RefusesEffort("medium")),
        (
            "The `reasoning_content` in the thinking mode must be passed back to the API.",
            WantsReasoningBack,
        ),
        ("'messages.1': property 'reasoning' is unsupported", RefusesReasoningBack),
        ("Unknown parameter: 'stream_options'.", RefusesStreamOptions),
        ("Unsupported value: 'temperature' does not support 0 with this model.", RefusesSampling),
        ("No endpoints found that support image input", RefusesImages),
        ("invalid message format", RefusesFiles),
    ] {
        let mut request = to_chat(&call).unwrap();
        let before = request.to_json();
        assert_eq!(Quirk::behind(complaint, &mut request), Some(quirk));
        quirk.adapt(&mut request);
        assert_ne!(request.to_json(), before);
        assert_ne!(Quirk::behind(complaint, &mut request), Some(quirk));
    }
    assert_eq!(Quirk::behind("model \"open\" not found", &mut to_chat(&call).unwrap()), None);
}

#[test]
fn a_limit_that_only_this_request_had_no_room_for_is_not_remembered() {
    let full = "This model's maximum context length is 8192 tokens (8190 in the messages, 9 in the completion).";
    assert!(!RefusesLimit(9).is_lasting(full));
    assert!(RefusesLimit(9).is_lasting("max_tokens is too large: 9."));
}
