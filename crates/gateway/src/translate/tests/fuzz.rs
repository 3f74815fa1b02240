use ongoing_fuzz::fuzz;

use super::{
    answers::{read, streamed_texts},
    *,
};
use crate::foreign_reasoning::without_translated;

#[test]
fn a_damaged_request_is_refused_or_becomes_a_sound_one() {
    let image = json!({ "type": "image", "source": { "type": "base64", "media_type": "image/png", "data": "QUJD" } });
    let messages = json!({
        "stream": true, "max_tokens": 9, "system": [{ "type": "text", "text": "Be \"brief\"." }],
        "tools": [{ "name": "Read", "input_schema": { "type": "object" } }],
        "tool_choice": { "type": "tool", "name": "Read" },
        "messages": [
            { "role": "user", "content": "Look." },
            { "role": "assistant", "content": [
                { "type": "thinking", "thinking": "Hm.", "signature": "c2ln" },
                { "type": "tool_use", "id": "a", "name": "Read", "input": { "path": "é\n" } },
            ] },
            { "role": "user", "content": [{ "type": "tool_result", "tool_use_id": "a", "content": [image] }] },
        ],
    });
    let responses = json!({
        "instructions": "Work.", "reasoning": { "effort": "low" },
        "tools": [{ "type": "namespace", "name": "edit", "tools": [{ "type": "custom", "name": "patch" }] }],
        "input": [
            { "role": "user", "content": [{ "type": "input_text", "text": "Gö." }] },
            { "type": "reasoning", "summary": [], "encrypted_content": "c2ln" },
            { "type": "custom_tool_call", "call_id": "a", "namespace": "edit", "name": "patch", "input": "a" },
            { "type": "function_call", "call_id": "b", "name": "title", "arguments": "{\"a\":1}" },
            { "type": "custom_tool_call_output", "call_id": "a", "output": "1" },
            { "type": "function_call_output", "call_id": "b", "output": "2" },
        ],
    });
    let mut accepted = 0;
    fuzz(2_000, |fuzzer| {
        let (wire, sound) =
            *fuzzer.pick(&[(Wire::Messages, &messages), (Wire::Responses, &responses)]);
        let mut call = call(wire, sound.clone());
        call.body = match fuzzer.one_in(4) {
            true => fuzzer.bytes(&call.body).into(),
            false => fuzzer.json(&serde_json::from_slice(&call.body).unwrap()).to_string().into(),
        };
        without_translated(&call);
        match to_chat(&call) {
            Ok(request) => {
                accepted += 1;
                assert_calls_are_answered(&request.to_json());
            }
            Err(refusal) => assert!(refusal.code.status() < 500, "{refusal}"),
        }
    });
    assert!(accepted > 200, "the cases hardly get past the first check");
}

#[test]
fn a_damaged_answer_is_refused_or_becomes_whole_blocks_however_it_is_cut() {
    let delta = |delta| json!({ "choices": [{ "delta": delta }] });
    let called = |index, id, name, arguments| {
        delta(
            json!({ "tool_calls": [{ "index": index, "id": id, "function": { "name": name, "arguments": arguments } }] }),
        )
    };
    let usage = json!({ "prompt_tokens": 9, "completion_tokens": 7, "prompt_tokens_details": { "cached_tokens": 4 } });
    let sound = [
        delta(
            json!({ "reasoning": "Hm", "reasoning_details": [{ "type": "reasoning.text", "index": 0, "text": "Hm" }] }),
        ),
        delta(json!({ "content": "Héllo" })),
        called(0, "a", "x", "{\"input\":"),
        called(1, "b", "edit__patch", "{}"),
        called(0, "", "", "\"é\"}"),
        json!({ "choices": [{ "delta": {}, "finish_reason": "tool_calls" }], "usage": usage }),
    ];
    let mut accepted = 0;
    fuzz(1_000, |fuzzer| {
        let events = fuzzer.messages(&sound).into_iter().map(|it| format!("data: {it}\n\n"));
        let mut body = (events.collect::<String>() + "data: [DONE]\n\n").into_bytes();
        if fuzzer.one_in(4) {
            body = fuzzer.bytes(&body);
        }
        let wire = *fuzzer.pick(&[Wire::Messages, Wire::Responses]);
        let outcome = read(wire, &[&body]);
        assert_eq!(read(wire, &fuzzer.chunks(&body)), outcome);
        if let (Wire::Messages, Ok((events, whole))) = (wire, outcome) {
            accepted += 1;
            assert_eq!(streamed_texts(&events).len(), whole["content"].as_array().unwrap().len());
        }
    });
    assert!(accepted > 100, "the cases hardly get past the first check");
}

/// Servers refuse a conversation in which a call is not followed by its result.
fn assert_calls_are_answered(request: &[u8]) {
    // What is passed on unread may be nested deeper than a `Value` can be.
    let Ok(request) = serde_json::from_slice::<Value>(request) else {
        return assert!(serde_json::from_slice::<serde::de::IgnoredAny>(request).is_ok());
    };
    let mut open = Vec::new();
    for message in request["messages"].as_array().unwrap() {
        if message["role"] == "tool" {
            assert_eq!(open.pop(), Some(&message["tool_call_id"]), "{request}");
        } else {
            assert!(open.is_empty(), "{request}");
            open.extend(
                message["tool_calls"].as_array().into_iter().flatten().rev().map(|it| &it["id"]),
            );
        }
    }
    assert!(open.is_empty(), "{request}");
}
