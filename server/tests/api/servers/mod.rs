//! Two servers on one PostgreSQL: who drives a thread, and how the other one reaches it.

mod calls;
mod database;
mod forwarding;
mod takeover;

use sqlx::AssertSqlSafe;

use crate::support::*;

const CLAUDE: Setup = Setup { agent: "claude", database: Database::Postgres };
const CODEX: Setup = Setup { agent: "codex", database: Database::Postgres };
/// Runs a command that counts its runs, and then stalls in mid-stream.
const HELD_TURN: &str = "Remember bird-heron.\nrun: echo ran >> log; cat log\n\
                         say: Streaming.\nhold: gate\nsay: The end.";
/// The rest of a query for the connections on which servers listen.
const LISTENERS: &str = "FROM pg_stat_activity WHERE datname = current_database()
                         AND (query LIKE 'LISTEN%' OR query = 'SELECT 1')";

/// A live thread that `driver` drives, as a client of either server sees it.
struct Split {
    /// Declared first, so that it stops before the other clears up.
    other: Installation,
    driver: Installation,
    near: Chat,
    far: Chat,
}

impl Split {
    async fn start(setup: Setup) -> Self {
        Self::of(setup, setup.prepare().await).await
    }

    async fn of(setup: Setup, mut driver: Installation) -> Self {
        driver.start().await;
        let admin = driver.admin("first").await;
        let mut near = setup.thread(&admin).await;
        near.until_state("live").await;
        let other = driver.start_peer().await;
        let far = Chat::new(&other.client(&admin), &near.id);
        Self { other, driver, near, far }
    }
}

/// The first column of what a statement selects, past the product.
async fn select(server: &Installation, statement: &str) -> Vec<String> {
    let query = sqlx::query_scalar(AssertSqlSafe(statement));
    query.fetch_all(&mut server.scratch.connect().await).await.unwrap()
}

async fn drives(server: &Installation, chat: &Chat) -> bool {
    let holders = format!(
        "SELECT address FROM server_leases l JOIN servers s ON s.id = server_id AND s.term = l.term
         WHERE name = '{}'",
        chat.id
    );
    select(server, &holders).await == [&*server.address]
}

async fn until_health(server: &Installation, status: u16) {
    let health = async || server.anonymous().call("GET", "/healthz", Value::Null).await.status;
    eventually("the server's health to change", async || health().await == status).await;
}

/// Lets `HELD_TURN` end, and checks that whatever happened to the servers left no mark on it.
async fn finish_held_turn(server: &Installation, chat: &mut Chat, container: &str) {
    server.model.release("gate");
    chat.until("thread.settled").await;
    let log = chat.history().await;
    assert_eq!(log.len() as u64, chat.seen);
    assert_eq!(log.only("turn.completed")["status"], "completed");
    assert_eq!(text(&log.only("tool.result")["output"]).trim(), "ran");
    assert_eq!(log.text().matches("The end.").count(), 1, "{log:?}");
    assert_eq!(log.joined("thread.state", "state"), "starting\nlive");
    assert_eq!(server.container_of(&chat.id), container);
    assert_has(chat.turn("recall: bird-").await.text(), "bird-heron");
}

async fn put_file(chat: &Chat, name: &str, content: impl Into<reqwest::Body>) -> Answer {
    let path = format!("{}/files/content?path={name}", chat.path);
    Answer::to(chat.client.request("PUT", &path).body(content)).await
}

async fn get_file(chat: &Chat, name: &str) -> Answer {
    chat.client.call("GET", &format!("{}/files/content?path={name}", chat.path), Value::Null).await
}
