//! Gathers tool calls from their streamed fragments. Servers leave out indexes and ids, give every
//! call the same ones, repeat names, and send arguments whole, or as an object.

use serde::de::IgnoredAny;
use serde_json::Value;

#[derive(Default)]
pub struct Gathered {
    index: Option<u64>,
    pub id: String,
    pub name: String,
    pub arguments: String,
    pub extra_content: Option<Value>,
}

/// Returns whether the fragment began a call.
pub fn gather(calls: &mut Vec<Gathered>, fragment: &Value) -> bool {
    let (index, id) = (fragment["index"].as_u64(), fragment["id"].as_str().unwrap_or_default());
    let name = fragment["function"]["name"].as_str().unwrap_or_default();
    let arguments = match &fragment["function"]["arguments"] {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        object => object.to_string(),
    };
    let latest = match index {
        Some(_) => calls.iter().rposition(|call| call.index == index),
        None => calls
            .iter()
            .rposition(|call| !id.is_empty() && call.id == id)
            .or(calls.len().checked_sub(1)),
    };
    if latest.is_some_and(|at| calls[at].is_repeated_by(id, &arguments)) {
        return false;
    }
    let continued =
        latest.filter(|&at| name.is_empty() || !calls[at].is_over_at(id, name, &arguments));
    let call = match continued {
        Some(at) => &mut calls[at],
        None => calls.push_mut(Gathered { index, ..Gathered::default() }),
    };
    for (known, given) in [(&mut call.id, id), (&mut call.name, name)] {
        if known.is_empty() {
            known.push_str(given);
        }
    }
    call.arguments.push_str(&arguments);
    if fragment["extra_content"].is_object() {
        call.extra_content = Some(fragment["extra_content"].clone());
    }
    continued.is_none()
}

pub fn is_object(json: &str) -> bool {
    json.trim_start().starts_with('{') && serde_json::from_str::<IgnoredAny>(json).is_ok()
}

impl Gathered {
    /// Whether a fragment with a name is the start of another call.
    fn is_over_at(&self, id: &str, name: &str, arguments: &str) -> bool {
        let differ =
            |known: &str, given: &str| !known.is_empty() && !given.is_empty() && known != given;
        differ(&self.id, id)
            || differ(&self.name, name)
            || (arguments.starts_with('{') && is_object(&self.arguments))
    }

    /// Some servers end by sending the whole call again, which must not run twice.
    fn is_repeated_by(&self, id: &str, arguments: &str) -> bool {
        !id.is_empty() && self.id == id && self.arguments == arguments && is_object(arguments)
    }
}
