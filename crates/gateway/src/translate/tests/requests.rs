use ongoing_types::ApiError;

use super::*;
use crate::translate::tools::Tool;

fn refusal(wire: Wire, body: Value) -> ApiError {
    to_chat(&call(wire, body)).err().expect("a refusal")
}

#[test]
fn messages_become_what_any_server_takes() {
    let image = json!({ "type": "image", "source": { "type": "base64", "media_type": "image/png", "data": "QUJD" } });
    let chat = translated(
        Wire::Messages,
        json!({
            "stream": true, "max_tokens": 9, "top_k": 5, "stop_sequences": ["END"], "metadata": { "user_id": "u" },
            "output_config": { "effort": "low" },
            "system": [
                { "type": "text", "text": "x-anthropic-billing-header: 1" },
                { "type": "text", "text": "Be \"brief\".", "cache_control": { "type": "ephemeral" } },
            ],
            "tools": [{ "name": "Read", "input_schema": { "type": "object" } }, { "type": "web_search_20250305", "name": "web_search" }],
            "tool_choice": { "type": "any", "disable_parallel_tool_use": true },
            "messages": [
                { "role": "user", "content": "Look." },
                { "role": "system", "content": "It is Monday." },
                { "role": "assistant", "content": [
                    { "type": "thinking", "thinking": "Another vendor's.", "signature": "c2ln" },
                    { "type": "tool_use", "id": "a", "name": "Read", "input": { "path": "é\n" } },
                    { "type": "tool_use", "id": "b", "name": "Read", "input": {} },
                    { "type": "tool_use", "id": "c", "name": "Read", "input": {} },
                ] },
                { "role": "user", "content": [
                    { "type": "tool_result", "tool_use_id": "c", "content": "Denied.", "is_error": true },
                    { "type": "tool_result", "tool_use_id": "a", "content": [image] },
                    { "type": "text", "text": "Well?" },
                ] },
                { "role": "system", "content": "Hurry.", "output_config": { "effort": "max" } },
            ],
        }),
    );
    let text = |text| json!({ "type": "text", "text": text });
    assert_eq!(
        chat,
        json!({
            "model": "open", "stream": true, "stream_options": { "include_usage": true },
            "max_tokens": 9, "stop": ["END"], "reasoning_effort": "high",
            "tools": [{ "type": "function", "function": { "name": "Read", "description": "", "parameters": { "type": "object" } } }],
            "tool_choice": "required", "parallel_tool_calls": false,
            "messages": [
                { "role": "system", "content": "Be \"brief\".\n\nIt is Monday." },
                { "role": "user", "content": "Look." },
                { "role": "assistant", "content": null, "tool_calls": [
                    chat_call("a", "Read", r#"{"path":"é\n"}"#), chat_call("b", "Read", "{}"), chat_call("c", "Read", "{}"),
                ] },
                { "role": "tool", "tool_call_id": "a", "content": "[The result's attachments follow.]" },
                { "role": "tool", "tool_call_id": "b", "content": "The call was interrupted before it had a result." },
                { "role": "tool", "tool_call_id": "c", "content": "Error:\n\nDenied." },
                { "role": "user", "content": [
                    text("[Attached to the result of a:]"),
                    { "type": "image_url", "image_url": { "url": "data:image/png;base64,QUJD" } },
                    text("Well?"),
                    text("<system-reminder>\nHurry.\n</system-reminder>"),
                ] },
            ],
        })
    );
}

#[test]
fn each_kind_of_codex_tool_becomes_a_function() {
    let grammar = json!({ "type": "grammar", "syntax": "lark", "definition": "start: /.+/" });
    let namespace = |name, tool| json!({ "type": "namespace", "name": name, "tools": [tool] });
    let chat = translated(
        Wire::Responses,
        json!({
            "instructions": "Work.", "store": false, "reasoning": { "effort": "minimal", "summary": "auto" },
            "tools": [{ "type": "web_search" }, { "type": "tool_search", "execution": "client" }],
            "input": [
                { "type": "additional_tools", "tools": [namespace("functions", json!({ "type": "custom", "name": "exec", "format": grammar }))] },
                { "role": "user", "content": "Go." },
                { "type": "tool_search_call", "call_id": "a", "arguments": { "query": "title" } },
                { "type": "tool_search_output", "call_id": "a", "tools": [namespace("mcp__og", json!({ "type": "function", "name": "title" }))] },
                { "type": "custom_tool_call", "call_id": "b", "name": "exec", "input": "a(\"b\")" },
                { "type": "function_call", "call_id": "c", "namespace": "mcp__og", "name": "title", "arguments": "{\"cut" },
                { "type": "message", "role": "assistant", "content": [{ "type": "output_text", "text": "Both." }] },
                { "type": "custom_tool_call_output", "call_id": "b", "output": [{ "type": "input_text", "text": "1" }] },
                { "type": "function_call_output", "call_id": "c", "output": "2" },
                { "role": "developer", "content": "Note." },
            ],
        }),
    );
    let functions =
        Vec::from_iter(chat["tools"].as_array().unwrap().iter().map(|tool| &tool["function"]));
    assert_eq!(
        Vec::from_iter(functions.iter().map(|it| &it["name"])),
        ["tool_search", "exec", "mcp__og__title"]
    );
    assert!(
        functions[1]["description"].as_str().unwrap().ends_with("lark grammar:\n\nstart: /.+/")
    );
    assert_eq!(functions[1]["parameters"]["required"], json!(["input"]));
    assert_eq!(chat["reasoning_effort"], "low");
    assert_eq!(
        chat["messages"],
        json!([
            { "role": "system", "content": "Work." },
            { "role": "user", "content": "Go." },
            { "role": "assistant", "content": null, "tool_calls": [chat_call("a", "tool_search", r#"{"query":"title"}"#)] },
            { "role": "tool", "tool_call_id": "a", "content": "Found, and now offered: [mcp__og__title]" },
            { "role": "assistant", "content": "Both.", "tool_calls": [
                chat_call("b", "exec", r#"{"input":"a(\"b\")"}"#), chat_call("c", "mcp__og__title", "{}"),
            ] },
            { "role": "tool", "tool_call_id": "b", "content": "1" },
            { "role": "tool", "tool_call_id": "c", "content": "2\n\n<system-reminder>\nNote.\n</system-reminder>" },
        ])
    );
}

#[test]
fn a_long_or_odd_name_becomes_a_short_plain_one_of_its_own() {
    let long = "n".repeat(70);
    let names = [&format!("a{long}"), &format!("b{long}"), "é.x", "é:x", ""]
        .map(|it| Tool::named(it).function_name());
    for (position, name) in names.iter().enumerate() {
        assert!(
            name.len() <= 64 && name.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'_'),
            "{name}"
        );
        assert!(!names[..position].contains(name));
    }
}

#[test]
fn what_cannot_be_done_is_refused_by_name() {
    let search = json!({ "messages": [], "tools": [{ "type": "web_search_20250305", "name": "web_search" }] });
    assert!(refusal(Wire::Messages, search).message.contains("`web_search_20250305`"));
    for (wire, body, field) in [
        (Wire::Messages, json!({ "messages": [{ "role": "robot" }] }), "body.messages[0].role"),
        (
            Wire::Messages,
            json!({ "messages": [{ "role": "user", "content": [{ "text": 1 }] }] }),
            "content[0].text",
        ),
        (Wire::Responses, json!({ "input": 7 }), "input"),
        (Wire::Responses, json!({ "previous_response_id": "resp_1" }), "previous_response_id"),
    ] {
        assert_eq!(refusal(wire, body).field.as_deref(), Some(field));
    }
}

#[test]
fn an_image_counts_as_tokens_not_as_its_bytes() {
    let image = json!({ "type": "input_image", "image_url": format!("data:image/png;base64,{}", "A".repeat(1 << 20)) });
    let call = call(Wire::Responses, json!({ "input": [{ "role": "user", "content": [image] }] }));
    let mut request = to_chat(&call).unwrap();
    assert!((1_600..1_700).contains(&request.estimate_tokens(request.to_json().len())));
}

#[test]
fn a_flood_of_values_is_refused_but_a_text_full_of_commas_is_not() {
    let flood = refusal(Wire::Responses, json!({ "input": vec![json!({}); 200_001] }));
    assert!(flood.message.contains("more than 200000"), "{flood}");
    let table = "\\\",".repeat(200_001);
    assert_eq!(
        translated(Wire::Responses, json!({ "input": table }))["messages"][0]["content"],
        table
    );
}
