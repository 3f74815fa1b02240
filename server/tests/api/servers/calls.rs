//! Who may call a server as another one.

use std::fs;

use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::*;

async fn call(server: &Installation) -> reqwest::Response {
    let request = server.anonymous().request("GET", "/servers/call");
    let request = request.header("connection", "upgrade").header("upgrade", "ongoing-server");
    request.send().await.unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_caller_without_the_key_gets_nothing() {
    let (alone, _) = Setup { database: Database::Sqlite, ..CLAUDE }.start_without_docker().await;
    assert_eq!(call(&alone).await.status(), 404);

    let (server, admin) = CLAUDE.start_without_docker().await;
    let chat = CLAUDE.thread(&admin).await;
    let id = select(&server, "SELECT id FROM servers").await.remove(0);
    let caller = json!({ "id": id, "term": 1, "address": server.address });
    let opening = json!([caller, id, { "Deltas": chat.id }]).to_string();
    let mut stranger = call(&server).await.upgrade().await.unwrap();
    let length = (opening.len() as u32).to_be_bytes();
    stranger.write_all(&[&length, opening.as_bytes()].concat()).await.unwrap();

    let mut answer = Vec::new();
    _ = patiently("the server to hang up", stranger.read_to_end(&mut answer)).await;
    const TLS_ALERT: u8 = 21;
    assert!(
        answer.len() <= 7 && answer.first().is_none_or(|kind| *kind == TLS_ALERT),
        "{answer:?}"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_wrong_address_is_named_and_another_installation_is_not_trusted() {
    let (foreign, _) = CLAUDE.start_without_docker().await;
    let mut driver = CLAUDE.prepare().await;
    driver.start_with(&[("ONGOING_PEER_ADDRESS", &foreign.address)]).await;
    let admin = driver.admin("first").await;
    let mut near = CLAUDE.thread(&admin).await;
    near.until_state("live").await;
    let mut other = driver.peer().await;
    let log = other.log.insert(other.scratch.path().join("log")).clone();
    other.start().await;

    let mut far = Chat::new(&other.client(&admin), &near.id);
    assert_has(far.turn("say: Events need no call.").await.text(), "Events need no call.");
    get_file(&far, "any").await.refused(503, "unavailable", "`peer_address`");
    let cause = format!("at {}: the server there does not have this one's key", foreign.address);
    assert_has(fs::read_to_string(log).unwrap(), &cause);

    let mut malformed = other.command();
    assert_fails(
        malformed.arg("serve").env("ONGOING_PEER_ADDRESS", "http://a"),
        "a host and a port",
    );
}
