//! The pipeline for model requests: direct use, failures, routing, records and budgets.

mod budgets;
mod direct;
mod failures;
mod records;
mod routing;

use std::sync::{Arc, Mutex};

use axum::{
    Router,
    body::Bytes,
    extract::State,
    http::{HeaderMap, StatusCode, Uri},
    response::{Html, IntoResponse, Response},
};
use tokio_util::task::AbortOnDropHandle;

use crate::support::*;

/// Direct use of the provider that serves a setup's agent, in that provider's format.
struct Direct {
    client: Client,
    provider: String,
    endpoint: &'static str,
}

impl Direct {
    async fn new(setup: Setup, client: &Client) -> Self {
        let provider = text(&setup.provider(client).await["id"]).to_owned();
        let endpoint = if setup.agent == "claude" { "v1/messages" } else { "responses" };
        Self { client: client.clone(), provider, endpoint }
    }

    fn with(&self, client: &Client) -> Self {
        Self { client: client.clone(), provider: self.provider.clone(), ..*self }
    }

    fn request(&self, model: &str, script: &str) -> reqwest::RequestBuilder {
        let field = if self.endpoint == "responses" { "input" } else { "messages" };
        let message = json!({ "type": "message", "role": "user", "content": script });
        self.post().json(&json!({ "model": model, "stream": true, field: [message] }))
    }

    fn post(&self) -> reqwest::RequestBuilder {
        self.client.request("POST", &format!("/gateway/{}/{}", self.provider, self.endpoint))
    }

    async fn ask(&self, model: &str, script: &str) -> Answer {
        Answer::to(self.request(model, script)).await
    }

    async fn change(&self, change: Value) -> Answer {
        self.client.call("PATCH", &format!("gateway/providers/{}", self.provider), change).await
    }

    /// Only the installation's owner may enter another loopback address.
    async fn move_to(&self, base_url: &str) {
        self.change(json!({ "baseUrl": base_url, "apiKey": MODEL_KEY })).await.expect(200);
    }
}

/// A provider that behaves as the first segment of its base URL says.
struct Odd {
    url: String,
    seen: Seen,
    _server: AbortOnDropHandle<std::io::Result<()>>,
}

type Seen = Arc<Mutex<Vec<(Uri, HeaderMap, Bytes)>>>;

const FOREIGN_SEAL: &str = "Zm9yZWlnbg==";
const UNUSUAL_ANSWER: &str =
    ": hello\r\n\r\nevent: novel\ndata: {\"type\": \"novel\", \"n\": 1.50}\n\n";

impl Odd {
    async fn start() -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (url, seen) = (format!("http://{}", listener.local_addr().unwrap()), Seen::default());
        let router = Router::new().fallback(Self::answer).with_state(seen.clone());
        let server = tokio::spawn(axum::serve(listener, router).into_future());
        Self { url, seen, _server: AbortOnDropHandle::new(server) }
    }

    fn at(&self, behaviour: &str) -> String {
        format!("{}/{behaviour}", self.url)
    }

    /// The requests since it was last asked.
    fn take(&self) -> Vec<(Uri, HeaderMap, Bytes)> {
        std::mem::take(&mut self.seen.lock().unwrap())
    }

    async fn answer(seen: State<Seen>, uri: Uri, headers: HeaderMap, body: Bytes) -> Response {
        let is_sealed = String::from_utf8_lossy(&body).contains(FOREIGN_SEAL);
        seen.lock().unwrap().push((uri.clone(), headers, body));
        let error = axum::Json(json!({ "error": { "message": "Not now" } }));
        match uri.path().split('/').nth(1).unwrap() {
            "silent" => std::future::pending().await,
            "garbage" => b"\x00\xff nonsense".into_response(),
            "stray-json" => r#"{"hello": "world"}"#.into_response(),
            "page" => Html("<h1>Welcome</h1>").into_response(),
            "strict" if is_sealed => {
                let error = match uri.path().ends_with("/responses") {
                    true => json!({ "code": "invalid_encrypted_content" }),
                    false => {
                        json!({ "message": "messages.0.content.0: Invalid `signature` in `thinking` block" })
                    }
                };
                (StatusCode::BAD_REQUEST, axum::Json(json!({ "error": error }))).into_response()
            }
            "unusual" | "strict" => {
                ([("x-novel", "answer"), ("set-cookie", "a=b")], UNUSUAL_ANSWER).into_response()
            }
            "wait" => {
                (StatusCode::TOO_MANY_REQUESTS, [("retry-after", "45")], error).into_response()
            }
            "busy" => {
                (StatusCode::SERVICE_UNAVAILABLE, [("retry-after", "45")], error).into_response()
            }
            status => (status.parse::<StatusCode>().unwrap(), error).into_response(),
        }
    }
}

/// The newest entry of the log.
async fn latest(client: &Client) -> Value {
    client.list("gateway/requests?limit=1").await.remove(0)
}

#[track_caller]
fn assert_fields(actual: &Value, expected: Value) {
    for (field, value) in expected.as_object().unwrap() {
        assert_eq!(&actual[field], value, "{field} of {actual}");
    }
}
