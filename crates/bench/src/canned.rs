//! A model that reads a request and gives one fixed stream at once. The scripted one parses and
//! keeps each request, which would take longer than the gateway that is measured.

use axum::{Router, http::header::CONTENT_TYPE, routing::post, serve::ListenerExt};
use bytes::Bytes;
use serde_json::{Value, json};
use tokio::net::TcpListener;

pub const LAST_WORD: &str = "Finished.";
const WORDS: usize = 20;

/// Its address.
pub async fn start() -> String {
    let answer = |stream: String| {
        let stream = Bytes::from(stream);
        post(async move |_request: Bytes| ([(CONTENT_TYPE, "text/event-stream")], stream))
    };
    let router = Router::new()
        .route("/v1/messages", answer(messages()))
        .route("/v1/chat/completions", answer(chat_completions()));
    let listener = TcpListener::bind("127.0.0.1:0").await.expect("a free port");
    let address = listener.local_addr().expect("an address").to_string();
    let listener = listener.tap_io(|connection| _ = connection.set_nodelay(true));
    tokio::spawn(axum::serve(listener, router).into_future());
    address
}

fn words() -> impl Iterator<Item = &'static str> {
    std::iter::repeat_n("word ", WORDS - 1).chain([LAST_WORD])
}

fn messages() -> String {
    let usage = json!({ "input_tokens": 25_000, "output_tokens": WORDS });
    let message = json!({
        "id": "msg_1", "type": "message", "role": "assistant", "model": "canned", "content": [],
        "usage": usage,
    });
    let start = [
        json!({ "type": "message_start", "message": message }),
        json!({ "type": "content_block_start", "index": 0, "content_block": { "type": "text", "text": "" } }),
    ];
    let delta = |word| json!({ "type": "content_block_delta", "index": 0, "delta": { "type": "text_delta", "text": word } });
    let end = [
        json!({ "type": "content_block_stop", "index": 0 }),
        json!({ "type": "message_delta", "delta": { "stop_reason": "end_turn" }, "usage": usage }),
        json!({ "type": "message_stop" }),
    ];
    let framed = |event: Value| {
        format!("event: {}\ndata: {event}\n\n", event["type"].as_str().expect("a type"))
    };
    start.into_iter().chain(words().map(delta)).chain(end).map(framed).collect()
}

fn chat_completions() -> String {
    let chunk = |choice: Value, usage: Value| {
        let chunk = json!({
            "id": "chat_1", "object": "chat.completion.chunk", "created": 1, "model": "canned",
            "choices": [choice], "usage": usage,
        });
        format!("data: {chunk}\n\n")
    };
    let delta = |word| chunk(json!({ "index": 0, "delta": { "content": word } }), Value::Null);
    let end = chunk(
        json!({ "index": 0, "delta": {}, "finish_reason": "stop" }),
        json!({ "prompt_tokens": 25_000, "completion_tokens": WORDS, "total_tokens": 25_000 + WORDS }),
    );
    words().map(delta).chain([end, "data: [DONE]\n\n".to_owned()]).collect()
}
