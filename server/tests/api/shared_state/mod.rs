//! What is done on one server holds on the others, and what is to happen once does so in all.

mod access;
mod once;
mod storage;

use crate::support::*;

const SETUP: Setup = Setup { agent: "claude", database: Database::Postgres };

/// Two running servers, and the same admin at each.
struct Pair {
    /// Declared first, so that it stops before the other clears up.
    second: Installation,
    first: Installation,
    here: Client,
    there: Client,
}

impl Pair {
    async fn start(settings: &str) -> Self {
        let mut first = SETUP.prepare().await;
        first.settings += settings;
        Self::of(first).await
    }

    async fn of(mut first: Installation) -> Self {
        first.start().await;
        let here = first.admin("first").await;
        let second = first.start_peer().await;
        Self { there: second.client(&here), second, first, here }
    }

    /// The two servers in turn.
    fn at(&self, turn: usize) -> &Client {
        [&self.here, &self.there][turn % 2]
    }
}

/// A model request through the gateway.
async fn ask_model(client: &Client, provider: &Value, text_sent: &str) -> Answer {
    let request = json!({ "model": "m", "messages": [{ "role": "user", "content": text_sent }] });
    client.call("POST", &format!("/gateway/{}/v1/messages", text(&provider["id"])), request).await
}

async fn rename(chat: &Chat, title: &str) {
    chat.post("thread.title", json!({ "title": title })).await.expect(202);
}
