mod answers;
mod fuzz;
mod refusals;
mod requests;

use axum::http::HeaderMap;
use serde_json::{Value, json};

use super::to_chat;
use crate::{Call, Endpoint, Wire};

fn call(wire: Wire, mut body: Value) -> Call {
    body["model"] = json!("open");
    Call {
        wire,
        endpoint: Endpoint::Generate,
        path: String::new(),
        headers: HeaderMap::new(),
        model: Some("open".into()),
        streams: body["stream"] == true,
        body: body.to_string().into(),
    }
}

fn translated(wire: Wire, body: Value) -> Value {
    serde_json::from_slice(&to_chat(&call(wire, body)).unwrap().to_json()).unwrap()
}

fn chat_call(id: &str, name: &str, arguments: &str) -> Value {
    json!({ "type": "function", "id": id, "function": { "name": name, "arguments": arguments } })
}
