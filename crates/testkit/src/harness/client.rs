//! A client of the public API that knows nothing of the product's own types.

use reqwest::{Method, RequestBuilder, header::HeaderMap, redirect::Policy};
use serde_json::Value;

use super::{Chat, patiently};

#[derive(Clone)]
pub struct Client {
    pub origin: String,
    pub key: Option<String>,
    http: reqwest::Client,
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    /// Text that is not JSON is a string.
    pub body: Value,
}

impl Client {
    pub fn new(address: &str, key: Option<&str>) -> Self {
        // Plain HTTP needs no certificates, and loading the system's takes a while.
        let http =
            reqwest::Client::builder().tls_certs_only([]).no_proxy().redirect(Policy::none());
        Self {
            origin: format!("http://{address}"),
            key: key.map(str::to_owned),
            http: http.build().expect("a client"),
        }
    }

    /// A path without a leading slash is below `/api/v1`.
    pub fn request(&self, method: &str, path: &str) -> RequestBuilder {
        let prefix = if path.starts_with('/') { "" } else { "/api/v1/" };
        let method = Method::from_bytes(method.as_bytes()).expect("a method");
        let request = self.http.request(method, format!("{}{prefix}{path}", self.origin));
        self.key.iter().fold(request, RequestBuilder::bearer_auth)
    }

    /// Null sends no body.
    pub async fn call(&self, method: &str, path: &str, body: Value) -> Answer {
        let request = self.request(method, path);
        Answer::to(if body.is_null() { request } else { request.json(&body) }).await
    }

    pub async fn get(&self, path: &str) -> Value {
        self.call("GET", path, Value::Null).await.success()
    }

    pub async fn post(&self, path: &str, body: Value) -> Value {
        self.call("POST", path, body).await.success()
    }

    pub async fn patch(&self, path: &str, body: Value) -> Value {
        self.call("PATCH", path, body).await.success()
    }

    pub async fn delete(&self, path: &str) {
        self.call("DELETE", path, Value::Null).await.expect(204);
    }

    /// The first page of a list.
    pub async fn list(&self, path: &str) -> Vec<Value> {
        self.get(path).await["items"].as_array().expect("a list").clone()
    }

    pub async fn new_thread(&self, settings: Value) -> Chat {
        let thread = self.call("POST", "agents/threads", settings).await.expect(201);
        Chat::new(self, thread["id"].as_str().expect("an id"))
    }
}

impl Answer {
    pub async fn to(request: RequestBuilder) -> Self {
        Self::if_any(request).await.expect("a running server, and a whole body")
    }

    pub async fn if_any(request: RequestBuilder) -> reqwest::Result<Self> {
        let response = patiently("an answer", request.send()).await?;
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        let text = response.text().await?;
        Ok(Self {
            status,
            headers,
            body: serde_json::from_str(&text).unwrap_or(Value::String(text)),
        })
    }

    #[track_caller]
    pub fn success(self) -> Value {
        assert!((200..300).contains(&self.status), "status {}: {}", self.status, self.body);
        self.body
    }

    #[track_caller]
    pub fn expect(self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.body);
        self.body
    }

    /// Asserts that it is an error in the API's one shape, whose message has these words.
    #[track_caller]
    pub fn refused(self, status: u16, code: &str, words: &str) {
        let error = &self.expect(status)["error"];
        assert_eq!(error["code"], code, "{error}");
        assert!(
            error["message"].as_str().is_some_and(|message| message.contains(words)),
            "{error}"
        );
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
    }
}
