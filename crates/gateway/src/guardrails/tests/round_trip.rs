//! A model repeats what it was sent, as text and as a tool's arguments, in each vendor's format.

use axum::{
    body::{Body, to_bytes},
    response::Response,
};
use futures::executor::block_on;
use proptest::{collection::vec, prelude::*, test_runner::RngSeed};
use serde_json::json;

use super::{super::stream::Events, *};

/// Events for a piece of text, of arguments and of thinking, each with the pointer to the piece.
type Format = [(fn(&str) -> Value, &'static str); 3];

const MESSAGES: Format = [
    (
        |it| json!({ "type": "content_block_delta", "index": 0, "delta": { "text": it } }),
        "/delta/text",
    ),
    (
        |it| json!({ "type": "content_block_delta", "index": 1, "delta": { "partial_json": it } }),
        "/delta/partial_json",
    ),
    (
        |it| json!({ "type": "content_block_delta", "index": 2, "delta": { "thinking": it } }),
        "/delta/thinking",
    ),
];
const RESPONSES: Format = [
    (
        |it| json!({ "type": "response.output_text.delta", "output_index": 0, "delta": it }),
        "/delta",
    ),
    (
        |it| json!({ "type": "response.function_call_arguments.delta", "output_index": 1, "delta": it }),
        "/delta",
    ),
    (
        |it| json!({ "type": "response.reasoning_summary_text.delta", "output_index": 2, "delta": it }),
        "/delta",
    ),
];
const CHAT: Format = [
    (
        |it| json!({ "choices": [{ "index": 0, "delta": { "content": it } }] }),
        "/choices/0/delta/content",
    ),
    (
        |it| json!({ "choices": [{ "index": 0, "delta": { "tool_calls": [{ "index": 0, "function": { "arguments": it } }] } }] }),
        "/choices/0/delta/tool_calls/0/function/arguments",
    ),
    (
        |it| json!({ "choices": [{ "index": 0, "delta": { "reasoning_content": it } }] }),
        "/choices/0/delta/reasoning_content",
    ),
];

/// What the model saw of the text, and what restores its reply.
fn ask(text: &str) -> (String, Restorer) {
    let screened = screen(with_personal_data(), &Value::from(text).to_string());
    (serde_json::from_slice(&screened.body).unwrap(), screened.restorer)
}

fn restored(restorer: Restorer, chunks: Vec<Vec<u8>>) -> String {
    let chunks = futures::stream::iter(chunks.into_iter().map(Ok::<_, std::io::Error>));
    let body = restorer.restore(Response::new(Body::from_stream(chunks))).into_body();
    String::from_utf8(block_on(to_bytes(body, usize::MAX)).unwrap().into()).unwrap()
}

fn cut<T: Clone>(mut whole: &[T], lengths: &[usize]) -> Vec<Vec<T>> {
    let mut lengths = lengths.iter().cycle();
    std::iter::from_fn(|| {
        let piece = whole.split_off(..whole.len().min(*lengths.next()?))?;
        (!piece.is_empty()).then(|| piece.to_vec())
    })
    .collect()
}

/// A text with values in it, and the same as it comes back outside a tool's arguments.
fn texts() -> impl Strategy<Value = (String, String)> {
    let values = vec![
        github_token(),
        private_key(),
        SECRET.to_owned(),
        "a://u:pä\"ss\\word@h".to_owned(),
        "owner@example.com".to_owned(),
        "MASKED_GITHUB_TOKEN_".to_owned(),
    ];
    vec(prop_oneof!["[MA_\"\\\\\né😀]{0,4}", proptest::sample::select(values)], 1..6).prop_map(
        |words| {
            let text = words.join(" ");
            (text.clone(), text.replace(SECRET, &ask(SECRET).0))
        },
    )
}

fn arguments(text: &str) -> String {
    json!({ "content": text }).to_string()
}

#[test]
fn a_reply_gets_only_what_its_own_request_held() {
    let (foreign, _) = ask("owner@example.com");
    let reply = json!({ "content": [{ "input": { "to": foreign } }] }).to_string();
    assert_eq!(restored(ask(&github_token()).1, vec![reply.clone().into()]), reply);
}

#[test]
fn only_an_open_end_waits_and_only_until_its_block_ends() {
    let restorer = ask(&github_token()).1;
    let line = |event: Value| format!("data:  {event}\r\n");
    let ends = [
        (MESSAGES, json!({ "type": "content_block_stop", "index": 0 })),
        (RESPONSES, json!({ "type": "response.output_text.done", "output_index": 0 })),
        (CHAT, json!({ "choices": [{ "index": 0, "finish_reason": "stop" }] })),
    ];
    for ([(text, _), ..], end) in ends {
        let mut events = Events::new(&restorer);
        let [plain, open, end] = [text("It is 9 "), text("AM"), end].map(line);
        assert_eq!(events.feed(plain.as_bytes()), plain.as_bytes());
        assert_eq!(events.feed(open.as_bytes()), b"");
        assert_eq!(events.feed(end.as_bytes()), (open + &end).as_bytes());
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 128, ..ProptestConfig::default() })]

    #[test]
    fn a_stream_gives_back_the_original_under_any_chunking(
        (text, spoken) in texts(),
        format in proptest::sample::select(vec![MESSAGES, RESPONSES, CHAT]),
        deltas in vec(1..40_usize, 1..8),
        chunks in vec(1..300_usize, 1..8),
        turns in vec(0..3_usize, 0..200),
        newline in "\r?\n",
    ) {
        let (seen, restorer) = ask(&text);
        for value in [&RUN[2..30], "0192837465", "word", "owner@"] {
            prop_assert!(!seen.contains(value), "{}", seen);
        }
        // The three lanes take turns at random.
        let mut pieces = [seen.clone(), arguments(&seen), seen.clone()]
            .map(|text| cut(&Vec::from_iter(text.chars()), &deltas).into_iter().map(String::from_iter));
        let rest = (0..3).flat_map(|lane| vec![lane; pieces[lane].len()]);
        let turns = [turns, rest.collect()].concat();
        let played = Vec::from_iter(turns.into_iter().filter_map(|lane| Some((lane, pieces[lane].next()?))));
        let event = |(lane, piece): &(usize, String)| format!("event: e{newline}data: {}{newline}{newline}", format[*lane].0(piece));
        let stream = String::from_iter(played.iter().map(event));

        let stream = restored(restorer, cut(stream.as_bytes(), &chunks));
        let events = Vec::from_iter(stream.split_terminator(&newline.repeat(2)));
        prop_assert_eq!(events.len(), played.len());
        let mut joined = [const { String::new() }; 3];
        for (event, (lane, _)) in events.into_iter().zip(played) {
            let event: Value = serde_json::from_str(event.split_once("data: ").unwrap().1).unwrap();
            joined[lane] += event.pointer(format[lane].1).unwrap().as_str().unwrap();
        }
        prop_assert_eq!(joined, [spoken, arguments(&text), seen]);
    }

    #[test]
    fn whole_replies_and_items_give_back_the_original((text, spoken) in texts(), chunks in vec(1..300_usize, 1..8)) {
        let seen = ask(&text).0;
        let replies = |text: &str, call: &str| {
            let code = format!("tools.write({})", arguments(call));
            let output = json!([
                { "type": "reasoning", "summary": [{ "text": seen }] },
                { "type": "message", "content": [{ "text": text }] },
                { "type": "function_call", "arguments": arguments(call) },
                { "type": "custom_tool_call", "input": code },
            ]);
            let content = json!([
                { "type": "thinking", "thinking": seen, "signature": "c2ln" },
                { "type": "text", "text": text },
                { "type": "tool_use", "input": { "name": [call] } },
            ]);
            let calls = json!([{ "function": { "arguments": arguments(call) } }]);
            [
                json!({ "content": content }).to_string(),
                json!({ "output": output }).to_string(),
                json!({ "choices": [{ "message": { "content": text, "reasoning": seen, "tool_calls": calls } }] }).to_string(),
                format!("data: {}\n\n", json!({ "type": "response.completed", "response": { "output": output } })),
                format!("data: {}", json!({ "type": "response.custom_tool_call_input.done", "input": code })),
            ]
        };
        for (reply, original) in replies(&seen, &seen).into_iter().zip(replies(&spoken, &text)) {
            prop_assert_eq!(restored(ask(&text).1, cut(reply.as_bytes(), &chunks)), original);
        }
    }
}
