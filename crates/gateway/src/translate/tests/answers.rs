use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

use super::*;
use crate::{
    Tokens,
    foreign_reasoning::without_translated,
    translate::{answer::Fault, answer_to},
};

/// The events without their dates, and the whole answer.
pub fn read(wire: Wire, chunks: &[&[u8]]) -> Result<(Vec<Value>, Value), Fault> {
    let patch = json!({ "type": "custom", "name": "patch" });
    let body = json!({
        "messages": [{ "role": "assistant", "content": [{ "type": "tool_use", "id": "used", "name": "a" }] }],
        "tools": [{ "type": "namespace", "name": "edit", "tools": [patch] }, { "type": "custom", "name": "x" }],
    });
    let call = call(wire, body);
    let mut answer = answer_to(&call, &mut to_chat(&call).unwrap(), 400, 0);
    chunks.iter().try_for_each(|chunk| answer.feed(chunk))?;
    answer.end()?;
    let lines = str::from_utf8(&answer.events.0).unwrap().lines();
    let mut events: Vec<Value> = lines
        .filter_map(|line| line.strip_prefix("data: "))
        .map(|it| serde_json::from_str(it).unwrap())
        .collect();
    let mut whole = answer.writer.whole().clone();
    for response in events.iter_mut().filter_map(|it| it.get_mut("response")).chain([&mut whole]) {
        response.as_object_mut().unwrap().remove("created_at");
    }
    Ok((events, whole))
}

fn stream(deltas: &[Value], finish_reason: &str) -> String {
    let choices = deltas.iter().map(|delta| json!({ "delta": delta }));
    let choices = choices.chain([json!({ "delta": {}, "finish_reason": finish_reason })]);
    let events = choices.map(|choice| format!("data: {}\n\n", json!({ "choices": [choice] })));
    events.chain(["data: [DONE]\n\n".into()]).collect()
}

fn whole(wire: Wire, body: &str) -> Value {
    read(wire, &[body.as_bytes()]).unwrap().1
}

fn fragment(index: Option<u64>, id: Option<&str>, name: Option<&str>, arguments: Value) -> Value {
    json!({ "tool_calls": [{ "index": index, "id": id, "function": { "name": name, "arguments": arguments } }] })
}

/// What a client puts together from the events of a message: each block's text, in order.
pub fn streamed_texts(events: &[Value]) -> Vec<String> {
    let (mut texts, mut open) = (Vec::new(), None);
    for event in events.iter().filter(|event| event["index"].is_u64()) {
        assert_eq!(event["index"], texts.len());
        match event["type"].as_str().unwrap() {
            "content_block_start" => assert!(open.replace(String::new()).is_none()),
            "content_block_stop" => texts.push(open.take().unwrap()),
            _ => {
                let more =
                    ["text", "thinking", "partial_json"].map(|name| event["delta"][name].as_str());
                open.as_mut().unwrap().extend(more.into_iter().flatten());
            }
        }
    }
    texts
}

#[test]
fn two_calls_are_told_apart_however_a_server_marks_them() {
    let (one, two, a) = (json!(r#"{"n":1}"#), json!(r#"{"n":2}"#), Some("a"));
    let f = fragment;
    for deltas in [
        // No indexes, no ids, neither, and the same of each.
        vec![
            f(None, Some("1"), a, one.clone()),
            f(None, Some("2"), a, json!("{\"n\"")),
            f(None, None, None, json!(":2}")),
        ],
        vec![f(Some(0), None, a, one.clone()), f(Some(1), None, a, two.clone())],
        vec![f(None, Some(""), a, one.clone()), f(None, Some(""), a, two.clone())],
        vec![f(Some(0), Some("used"), a, one.clone()), f(Some(0), Some("used"), a, two.clone())],
        // Arguments as objects, and a last call that is sent again.
        vec![
            f(Some(0), Some("1"), a, json!({ "n": 1 })),
            f(Some(0), Some("2"), a, json!({ "n": 2 })),
        ],
        vec![
            f(Some(1), Some("1"), a, one.clone()),
            f(Some(2), Some("2"), a, two.clone()),
            f(Some(2), Some("2"), a, two),
        ],
        // The name in every fragment, and blank text around the calls.
        vec![
            json!({ "content": "\n\n" }),
            f(Some(0), Some("1"), a, json!("{\"n\":")),
            f(Some(0), Some(""), a, json!("1}")),
            json!({ "content": "\n" }),
            f(Some(1), Some("2"), a, json!("{\"n\":2}")),
            f(Some(1), Some("2"), a, json!("")),
        ],
    ] {
        let message = whole(Wire::Messages, &stream(&deltas, "stop"));
        let blocks = message["content"].as_array().unwrap();
        assert_eq!(
            Value::from_iter(blocks.iter().map(|it| it["input"].clone())),
            json!([{ "n": 1 }, { "n": 2 }]),
            "{deltas:?}"
        );
        assert!(
            blocks[0]["id"] != blocks[1]["id"]
                && blocks.iter().all(|it| it["id"] != "used" && it["id"] != "")
        );
        assert_eq!(message["stop_reason"], "tool_use");
    }
}

#[test]
fn a_freeform_tool_gets_its_text_and_its_namespace_back() {
    for (name, arguments) in
        [("edit__patch", r#"{"input":"a\nb"}"#), ("patch", r#"{"text":"a\nb"}"#), ("patch", "a\nb")]
    {
        let response = whole(
            Wire::Responses,
            &stream(&[fragment(Some(0), Some("1"), Some(name), arguments.into())], "tool_calls"),
        );
        assert_eq!(
            response["output"],
            json!([{
                "type": "custom_tool_call", "id": "ctc_0000000000000000_0", "call_id": "1", "status": "completed",
                "namespace": "edit", "name": "patch", "input": "a\nb",
            }])
        );
    }
}

#[test]
fn reasoning_goes_back_as_it_came_and_to_no_other_vendor() {
    let detail = |text, signature| json!({ "type": "reasoning.text", "index": 0, "text": text, "signature": signature });
    let mut signed_call = chat_call("1", "a", "{}");
    signed_call["extra_content"] = json!({ "google": { "thought_signature": "g" } });
    for field in ["reasoning", "reasoning_content"] {
        let deltas = [
            json!({ field: "Hm", "reasoning_details": [detail("Hm", "")] }),
            json!({ field: "m.", "reasoning_details": [detail("m.", ""), detail("", "s")] }),
            json!({ "tool_calls": [signed_call] }),
        ];
        let body = stream(&deltas, "tool_calls");
        let content = &whole(Wire::Messages, &body)["content"];
        for (wire, request) in [
            (Wire::Messages, json!({ "messages": [{ "role": "assistant", "content": content }] })),
            (Wire::Responses, json!({ "input": whole(Wire::Responses, &body)["output"] })),
        ] {
            assert_eq!(
                translated(wire, request.clone())["messages"][0],
                json!({
                    "role": "assistant", "content": null, field: "Hmm.",
                    "reasoning_details": [detail("Hmm.", "s")], "tool_calls": [signed_call],
                })
            );
            let sifted = without_translated(&call(wire, request)).unwrap();
            let rest = str::from_utf8(&sifted).unwrap();
            assert!(!rest.contains("Hmm.") && rest.contains(r#""name":"a""#), "{rest}");
            assert!(without_translated(&call(wire, serde_json::from_str(rest).unwrap())).is_none());
        }
    }
}

#[test]
fn usage_and_the_reason_for_stopping_carry_over() {
    let answer = |usage: Value| {
        let choice = json!({ "message": { "content": "12345678" }, "finish_reason": "length" });
        format!("{:#}", json!({ "choices": [choice], "usage": usage }))
    };
    for usage in [
        json!({ "prompt_tokens": 100, "completion_tokens": 7, "prompt_tokens_details": { "cached_tokens": 40 } }),
        json!({ "prompt_tokens": 100, "completion_tokens": 7, "prompt_cache_hit_tokens": 40 }),
    ] {
        let message = whole(Wire::Messages, &answer(usage.clone()));
        let counts = ["input_tokens", "cache_read_input_tokens", "output_tokens"]
            .map(|it| &message["usage"][it]);
        assert_eq!(
            (json!(counts), &message["stop_reason"]),
            (json!([60, 40, 7]), &json!("max_tokens"))
        );
        let response = whole(Wire::Responses, &answer(usage));
        assert_eq!(response["incomplete_details"]["reason"], "max_output_tokens");
        assert_eq!(response["usage"]["total_tokens"], 107);
        assert_eq!(response["usage"]["input_tokens_details"]["cached_tokens"], 40);
    }
    let guess = Tokens { fresh_input: 100, output: 2, estimated: true, ..Tokens::default() };
    for wire in [Wire::Messages, Wire::Responses] {
        assert_eq!(Tokens::in_report(&whole(wire, &answer(Value::Null))["usage"]), Some(guess));
    }
}

#[test]
fn an_id_suits_every_vendor_and_goes_back_as_it_came() {
    for id in ["functions.mcp__og-thread__x:0", "esc-d", "a-d.-c:-h", "call_1"] {
        let body = stream(&[json!({ "tool_calls": [chat_call(id, "a", "{}")] })], "tool_calls");
        let content = &whole(Wire::Messages, &body)["content"];
        let seen = content[0]["id"].as_str().unwrap();
        assert!(seen.bytes().all(|it| it.is_ascii_alphanumeric() || b"_-".contains(&it)), "{seen}");

        let result = json!({ "type": "tool_result", "tool_use_id": seen, "content": "Done." });
        let messages = json!([{ "role": "assistant", "content": content }, { "role": "user", "content": [result] }]);
        let back = &translated(Wire::Messages, json!({ "messages": messages }))["messages"];
        assert_eq!(back[0]["tool_calls"][0]["id"], id);
        assert_eq!(back[1], json!({ "role": "tool", "tool_call_id": id, "content": "Done." }));
    }
}

#[test]
fn only_an_answer_that_is_known_to_be_complete_ends_well() {
    let text = r#"data: {"choices":[{"delta":{"content":"a"}}]}"#;
    let outcome = |body: String| read(Wire::Messages, &[body.as_bytes()]).map(drop);
    assert_eq!(outcome(format!("{text}\n\ndata: [DONE]")), Ok(()));
    assert_eq!(outcome(stream(&[], "stop").replace("data: [DONE]\n\n", "")), Ok(()));
    assert_eq!(outcome(format!("{text}\n\n")), Err(Fault::CutOff));
    assert_eq!(outcome(format!("{text}\n\n{}", &text[..20])), Err(Fault::CutOff));
    for garbage in
        ["{}", "{\"choices\":", "data: [DONE]\n\n", ": waiting\n\n", "data: {nonsense\n\n"]
    {
        assert_eq!(outcome(garbage.into()), Err(Fault::Garbled), "{garbage}");
    }
    for error in [r#"data: {"error":{"message":"m"}}"#, r#"error: {"message":"m"}"#] {
        let report = json!({ "error": { "message": "m" } });
        assert_eq!(outcome(format!("{text}\n\n{error}\n\n")), Err(Fault::Reported(report)));
    }
}

prop_compose! {
    /// A stream whose calls take turns at random, and the texts of its blocks.
    fn answers()(
        thoughts in vec("[a-z é\n\"😀]{1,6}", 1..4),
        words in vec("[a-z][ é\n\"😀]{0,4}", 1..4),
        inputs in vec("[a-z{}\"\\\\é]{0,8}", 0..4),
        turns in vec((0..4usize, 1..6usize), 0..30),
        line_end in prop_oneof!["\n", "\r\n"],
    ) -> (String, Vec<String>) {
        let arguments = Vec::from_iter(inputs.iter().map(|input| json!({ "input": input }).to_string()));
        let mut deltas = Vec::from_iter(thoughts.iter().map(|it| json!({ "reasoning": it, "content": "" })));
        deltas.extend(words.iter().map(|it| json!({ "content": it, "tool_calls": null })));
        let mut unsent = Vec::new();
        for (turn, length) in turns.into_iter().chain((0..4).map(|turn| (turn, usize::MAX))) {
            if let Some(next) = arguments.get(turn).filter(|_| turn == unsent.len()) {
                unsent.push(next.chars());
                deltas.push(fragment(Some(turn as u64), None, Some("x"), "".into()));
            }
            if let Some(rest) = unsent.get_mut(turn) {
                deltas.push(fragment(Some(turn as u64), None, None, String::from_iter(rest.take(length)).into()));
            }
        }
        let body = format!("\u{FEFF}{}", stream(&deltas, "stop").replace("\n\n", "\n\n: alive\n\n"));
        (body.replace('\n', &line_end), [vec![thoughts.concat(), words.concat()], arguments].concat())
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(6), ..ProptestConfig::default() })]

    #[test]
    fn any_chunking_gives_the_same_events((body, texts) in answers(), sizes in vec(1..200usize, 1..20)) {
        let (mut rest, mut chunks) = (body.as_bytes(), Vec::new());
        for size in sizes.into_iter().cycle() {
            let Some(chunk) = rest.split_off(..size) else { break };
            chunks.push(chunk);
        }
        chunks.push(rest);
        for wire in [Wire::Messages, Wire::Responses] {
            prop_assert_eq!(read(wire, &chunks), read(wire, &[body.as_bytes()]));
        }
        prop_assert_eq!(streamed_texts(&read(Wire::Messages, &chunks).unwrap().0), texts);
    }

    #[test]
    fn an_answer_in_the_history_reads_as_the_model_wrote_it((body, texts) in answers()) {
        let content = &whole(Wire::Messages, &body)["content"];
        let by_messages = translated(Wire::Messages, json!({ "messages": [{ "role": "assistant", "content": content }] }));
        let by_responses = translated(Wire::Responses, json!({ "input": whole(Wire::Responses, &body)["output"] }));
        prop_assert_eq!(&by_messages, &by_responses);
        let answer = &by_messages["messages"][0];
        let arguments = answer["tool_calls"].as_array().into_iter().flatten().map(|it| &it["function"]["arguments"]);
        let read_back = [&answer["reasoning"], &answer["content"]].into_iter().chain(arguments);
        prop_assert_eq!(Value::from_iter(read_back.cloned()), json!(texts));
    }
}
