//! A stand-in for both vendors' models, driven by a [`script`] in the latest user message.
//!
//! An `anthropic` provider's base URL is [`ScriptedModel::url`], and that of an `openai` or
//! `openai-chat` one is that with `/v1`. Clients in other languages steer it under `/script/`:
//!
//! | request | does |
//! |---|---|
//! | `GET /script/requests?contains=TEXT&since=INDEX` | lists the recorded requests |
//! | `GET /script/wait?contains=TEXT&since=INDEX` | waits for the first such request |
//! | `DELETE /script/requests` | forgets the recorded requests |
//! | `POST /script/release/GATE` | opens a gate for good |

pub mod script;

mod anthropic;
mod chat;
mod chat_rules;
mod claude_tools;
mod codex_tools;
mod limit;
mod openai;
mod record;
mod reply;
mod serve;
mod tour;
mod wire;

use std::{io, sync::Arc};

use axum::serve::ListenerExt;
use tokio::{net::TcpListener, task::JoinHandle};

pub use record::Recorded;

/// Stops taking connections when dropped.
pub struct ScriptedModel {
    url: String,
    state: Arc<State>,
    server: JoinHandle<io::Result<()>>,
}

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The only key that is accepted. Without one, any is.
    pub key: Option<String>,
    /// Answers a message that has no directives with a tour of what an agent does.
    pub tour: bool,
}

impl ScriptedModel {
    /// Listens on a free loopback port.
    pub async fn start(key: Option<&str>) -> Self {
        let options = Options { key: key.map(str::to_owned), tour: false };
        Self::listen("127.0.0.1:0", options).await.expect("a free loopback port")
    }

    pub async fn listen(address: &str, options: Options) -> io::Result<Self> {
        let listener = TcpListener::bind(address).await?;
        let url = format!("http://{}", listener.local_addr()?);
        let listener = listener.tap_io(|connection| _ = connection.set_nodelay(true));
        let state = Arc::new(State {
            options,
            log: Default::default(),
            gates: Default::default(),
            limit: Default::default(),
        });
        let server =
            tokio::spawn(axum::serve(listener, serve::router(state.clone())).into_future());
        Ok(Self { url, state, server })
    }

    /// Such as `http://127.0.0.1:4000`.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// The requests so far, oldest first.
    pub fn requests(&self) -> Vec<Recorded> {
        self.state.log.matching("", 0)
    }

    /// The first request whose body holds this text, past or future. The caller sets the deadline.
    pub async fn wait_for_request(&self, text: &str) -> Recorded {
        self.state.log.wait(text, 0).await
    }

    /// Until this is called with `None`, reports a usage limit that resets after so many seconds.
    pub fn limit(&self, seconds_to_reset: Option<u64>) {
        *self.state.limit.lock().expect("nothing panics with it") = seconds_to_reset;
    }

    /// Opens a gate for good, also for answers that have not reached it yet.
    pub fn release(&self, gate: &str) {
        self.state.gates.release(gate);
    }
}

impl Drop for ScriptedModel {
    fn drop(&mut self) {
        self.server.abort();
    }
}

struct State {
    options: Options,
    log: record::Log,
    gates: record::Gates,
    limit: std::sync::Mutex<Option<u64>>,
}
