//! A workspace's files: the API, attachments, and reaching them whatever state the thread is in.

mod attachments;
mod content;
mod reach;

use futures::{SinkExt, channel::mpsc};
use reqwest::{Body, RequestBuilder, Response};
use tokio::task::JoinHandle;

use crate::support::*;

const MIB: usize = 1024 * 1024;
/// For the tests in which neither the agent nor the database makes a difference.
const ANY: Setup = Setup { agent: "codex", database: Database::Sqlite };
const BREAK_THE_CLI: &str = "rm -rf ~/.codex; touch ~/.codex";

/// A thread's files.
#[derive(Clone)]
struct Files {
    client: Client,
    thread: String,
}

/// An upload that has begun.
struct Unfinished {
    parts: mpsc::Sender<std::io::Result<Vec<u8>>>,
    answer: JoinHandle<reqwest::Result<Response>>,
}

impl Files {
    fn of(chat: &Chat) -> Self {
        Self { client: chat.client.clone(), thread: chat.path.clone() }
    }

    fn request(&self, method: &str, endpoint: &str, path: &str) -> RequestBuilder {
        self.request_with(method, endpoint, path, "")
    }

    fn request_with(&self, method: &str, endpoint: &str, path: &str, more: &str) -> RequestBuilder {
        let path: String = url::form_urlencoded::byte_serialize(path.as_bytes()).collect();
        self.client.request(method, &format!("{}/{endpoint}?path={path}{more}", self.thread))
    }

    async fn list(&self, path: &str) -> Answer {
        Answer::to(self.request("GET", "files", path)).await
    }

    async fn names(&self, path: &str) -> Vec<String> {
        names(&self.list(path).await.success())
    }

    async fn get(&self, path: &str) -> Answer {
        Answer::to(self.request("GET", "files/content", path)).await
    }

    async fn read(&self, path: &str) -> String {
        text(&self.get(path).await.success()).to_owned()
    }

    /// The body is left unread.
    async fn begin_download(&self, path: &str) -> Response {
        let response = self.request("GET", "files/content", path).send().await.unwrap();
        response.error_for_status().unwrap()
    }

    async fn put(&self, path: &str, content: impl Into<Body>) -> Answer {
        Answer::to(self.request("PUT", "files/content", path).body(content)).await
    }

    /// Sends more than all buffers hold, so the runner has the upload when this returns.
    async fn begin_upload(&self, path: &str) -> Unfinished {
        let (mut parts, body) = mpsc::channel(0);
        let request = self.request("PUT", "files/content", path).body(Body::wrap_stream(body));
        let answer = tokio::spawn(request.send());
        for _ in 0..Unfinished::BYTES / MIB {
            parts.send(Ok(vec![b'x'; MIB])).await.unwrap();
        }
        Unfinished { parts, answer }
    }

    async fn delete(&self, path: &str) -> Answer {
        Answer::to(self.request("DELETE", "files/content", path)).await
    }

    async fn rename(&self, from: &str, to: &str) -> Answer {
        let path = format!("{}/files/move", self.thread);
        self.client.call("POST", &path, json!({ "from": from, "to": to })).await
    }

    async fn attach(&self, path: &str, content: impl Into<Body>) -> String {
        let answer = Answer::to(self.request("POST", "attachments", path).body(content)).await;
        text(&answer.expect(201)["path"]).to_owned()
    }
}

impl Unfinished {
    const BYTES: usize = 48 * MIB;

    async fn finish(self) -> Value {
        drop(self.parts);
        self.answer.await.unwrap().unwrap().error_for_status().unwrap().json().await.unwrap()
    }
}

fn names(page: &Value) -> Vec<String> {
    page["items"].as_array().unwrap().iter().map(|it| text(&it["name"]).to_owned()).collect()
}

/// A sleeping thread whose sandbox runs for its files.
async fn visited(admin: &Client) -> (Chat, Files) {
    let mut chat = ANY.thread(admin).await;
    chat.sleep().await;
    let files = Files::of(&chat);
    files.names("").await;
    (chat, files)
}

/// Runs a script as the agent's user, in the workspace.
fn shell(installation: &Installation, chat: &Chat, script: &str) -> Vec<String> {
    docker(&["exec", &installation.container_of(&chat.id), "sh", "-ec", script])
}
