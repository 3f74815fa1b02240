//! Leaves out reasoning that a provider cannot verify. A client resends all of it in every request,
//! so one block from another provider or account would otherwise end the conversation for good.

use axum::{body::Bytes, http::StatusCode};
use memchr::memmem;
use serde_json::Value;

use crate::{
    Call, Failure,
    translate::{MARK, read},
};

const KINDS: [&str; 3] = ["thinking", "redacted_thinking", "reasoning"];
const REFUSALS: [&str; 3] = [
    "invalid_encrypted_content",
    "Invalid `signature` in `thinking` block",
    "Invalid `data` in `redacted_thinking` block",
];
/// OpenAI knows by their ids which reasoning these followed, and would miss it.
const SEQUELS: [&str; 3] = ["message", "function_call", "custom_tool_call"];

/// The call's body without the reasoning of translated answers, if it has any.
pub fn without_translated(call: &Call) -> Option<Bytes> {
    memmem::find(&call.body, format!("\"{MARK}").as_bytes())?;
    without(call, |block| {
        let tokens = ["signature", "data", "encrypted_content"].map(|name| block[name].as_str());
        tokens.into_iter().flatten().any(|token| token.starts_with(MARK))
    })
}

/// The call's body without any reasoning, if that is what was refused. Nothing tells whose it is.
pub fn without_refused(call: &Call, failure: &Failure) -> Option<Bytes> {
    let answer = failure.answer.as_ref().filter(|it| it.status == StatusCode::BAD_REQUEST)?;
    REFUSALS.iter().find_map(|words| memmem::find(&answer.body, words.as_bytes()))?;
    without(call, |block| is_among(block, KINDS))
}

fn without(call: &Call, is_foreign: fn(&Value) -> bool) -> Option<Bytes> {
    let mut body: Value = read("body", &call.body).ok()?;
    let mut has_changed = false;
    let mut sift = |blocks: &mut Vec<Value>| {
        has_changed |= blocks.extract_if(.., |block| is_foreign(block)).count() > 0;
        !blocks.is_empty()
    };
    if let Some(Value::Array(items)) = body.get_mut("input") {
        sift(items);
        let sequels = items.iter_mut().filter(|item| is_among(item, SEQUELS));
        sequels.filter_map(Value::as_object_mut).for_each(|item| drop(item.remove("id")));
    }
    if let Some(Value::Array(messages)) = body.get_mut("messages") {
        messages.retain_mut(|message| match message.get_mut("content") {
            Some(Value::Array(blocks)) if !blocks.is_empty() => sift(blocks),
            _ => true,
        });
    }
    has_changed.then(|| body.to_string().into())
}

fn is_among(block: &Value, kinds: [&str; 3]) -> bool {
    kinds.iter().any(|kind| block["type"] == *kind)
}
