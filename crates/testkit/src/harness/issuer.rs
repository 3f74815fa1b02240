//! An OAuth 2 and OpenID Connect issuer: oauth2-mock-server, as `issuer.cjs` sets it up.

use std::process::Stdio;

use serde_json::Value;
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::{Child, Command},
};

use super::{Client, patiently};

/// Dropping it stops the server.
pub struct Issuer {
    /// Such as `http://127.0.0.1:4000`. Below it are `/authorize`, `/token`, `/userinfo`, `/jwks`
    /// and `/.well-known/openid-configuration`.
    pub url: String,
    client: Client,
    _server: Child,
}

impl Issuer {
    pub async fn start() -> Self {
        let mut command = Command::new("node");
        command.args(["--eval", include_str!("issuer.cjs")]);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true);
        let mut server = command.spawn().expect("`node`");
        let mut lines = BufReader::new(server.stdout.take().expect("piped")).lines();
        let url = patiently("the issuer", lines.next_line()).await.ok().flatten();
        let url = url.expect("oauth2-mock-server, which `scripts/env` installs");
        Self { client: Client::new(url.trim_start_matches("http://"), None), url, _server: server }
    }

    /// Changes some of `claims`, `tokens`, `tokenError` and `authorizeError`.
    pub async fn set(&self, settings: Value) {
        self.client.post("/test/settings", settings).await;
    }

    /// Opens an authorization URL as a browser would, and gives the URL that it is sent back to.
    pub async fn authorize(&self, url: &str) -> String {
        let path = url.strip_prefix(&self.url).expect("a URL of this issuer");
        let answer = self.client.call("GET", path, Value::Null).await;
        assert_eq!(answer.status, 302, "{}", answer.body);
        answer.header("location").to_owned()
    }

    /// The requests for tokens, oldest first. Each has `form`, `authorization` and `answer`.
    pub async fn exchanges(&self) -> Vec<Value> {
        self.client.get("/test/exchanges").await.as_array().expect("a list").clone()
    }
}
