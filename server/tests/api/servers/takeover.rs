//! The server that drives a thread dies, stops or freezes.

use super::*;
use crate::git::Git;

async fn a_turn_goes_on_when_its_server_is_killed(setup: Setup) {
    let split = &mut Split::start(setup).await;
    let Split { other, driver, far, .. } = split;
    far.send(HELD_TURN).await;
    far.until("tool.result").await;
    far.until("assistant.delta").await;
    let container = driver.container_of(&far.id);
    assert!(drives(driver, far).await);

    driver.kill();
    let killed = std::time::Instant::now();
    // A request waits for the next driver.
    assert_eq!(get_file(far, "log").await.success(), "ran\n");
    println!("The other server took over after {:.1?}.", killed.elapsed());
    assert!(drives(other, far).await);
    finish_held_turn(other, far, &container).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_turn_of_claude_goes_on_when_its_server_is_killed() {
    a_turn_goes_on_when_its_server_is_killed(CLAUDE).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_turn_of_codex_goes_on_when_its_server_is_killed() {
    a_turn_goes_on_when_its_server_is_killed(CODEX).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn nobody_waits_for_a_server_that_has_stopped_or_restarted() {
    let split = &mut Split::start(CLAUDE).await;
    let Split { other, driver, far, .. } = split;
    far.send(HELD_TURN).await;
    far.until("assistant.delta").await;
    let container = driver.container_of(&far.id);

    driver.terminate();
    assert!(driver.exited().await.success());
    assert_eq!(select(other, "SELECT address FROM servers").await, [&*other.address]);
    eventually("the takeover", async || drives(other, far).await).await;

    other.kill();
    other.start().await;
    assert_eq!(select(other, "SELECT address FROM servers").await, [&*other.address]);
    finish_held_turn(other, far, &container).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_request_waits_for_a_server_that_is_slow_to_stop() {
    let mut driver = CODEX.prepare().await;
    // Longer than a server keeps calling a wrong address.
    driver.settings += "shutdown_seconds = 20\n";
    let split = &mut Split::of(CODEX, driver).await;
    let Split { other, driver, near, far } = split;
    put_file(near, "note", "Kept").await.success();
    put_file(near, "large", vec![0; 32 << 20]).await.success();
    let download = near.client.request("GET", &format!("{}/files/content?path=large", near.path));
    let _unread = download.send().await.unwrap();

    driver.terminate();
    let stopping = "SELECT id FROM servers WHERE is_stopping = 1";
    eventually("it to say so", async || !select(other, stopping).await.is_empty()).await;
    assert_eq!(get_file(far, "note").await.success(), "Kept");
    assert!(drives(other, far).await);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_server_that_was_frozen_leaves_the_thread_to_its_new_driver() {
    let split = &mut Split::start(CLAUDE).await;
    let Split { other, driver: stale, near, far } = split;
    far.send(HELD_TURN).await;
    far.until("assistant.delta").await;
    let container = stale.container_of(&far.id);

    // It stays attached to the container, and reads nothing.
    stale.pause();
    eventually("the takeover", async || drives(other, far).await).await;
    let large = "0123456789".repeat(2_000_000);
    put_file(far, "large", large.clone()).await.success();
    assert!(get_file(far, "large").await.success() == large);
    finish_held_turn(other, far, &container).await;
    // The way by which the new driver came in gives the agent no answer to a link's opening.
    let opening = r"printf '\300\0\0\0\0\0\0\0\0\1\0\0\0\1\301'; sleep 1";
    let attempt = format!("({opening}) | /opt/ongoing/runner side-door | wc -c");
    assert_eq!(far.shell(other, &attempt), "0");
    // It will wake to find its link closed, and the notice that the sandbox is to go.
    far.sleep().await;
    far.turn("say: Anew.").await;
    let (container, before) = (other.container_of(&far.id), far.history().await.len());
    let links = format!("SELECT lease_epoch::text FROM threads WHERE id = '{}'", far.id);
    let linked = select(other, &links).await;

    stale.resume();
    let rejoined = format!("SELECT id FROM servers WHERE address = '{}'", stale.address);
    eventually("it to join again", async || !select(other, &rejoined).await.is_empty()).await;
    until_health(stale, 200).await;
    assert_has(near.turn("say: Through the old one.").await.text(), "Through the old one.");
    assert_eq!(get_file(near, "log").await.success(), "ran\n");

    assert!(drives(other, far).await);
    assert_eq!((other.container_of(&far.id), select(other, &links).await), (container, linked));
    assert_eq!(far.history().await[before]["kind"], "input.text");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_driver_whose_lease_is_gone_stores_nothing_and_removes_nothing() {
    let (installation, admin) = CODEX.start().await;
    let mut chat = CODEX.thread(&admin).await;
    chat.send(HELD_TURN).await;
    chat.until("tool.result").await;
    chat.until("assistant.delta").await;
    let container = installation.container_of(&chat.id);
    let mut terminal = Terminal::open(&chat).await;

    // Behind its back, as if the database's clock had jumped and another had taken over.
    let usurp = format!(
        "WITH joined AS (INSERT INTO servers SELECT 'usurper', 1, address, 2 * seen_at FROM servers)
         UPDATE server_leases SET server_id = 'usurper', term = 1, token = 'new'
         WHERE name = '{}' RETURNING name",
        chat.id
    );
    select(&installation, &usurp).await;
    let before = chat.history().await.len();
    installation.model.release("gate");
    terminal.message("close").await;
    assert_eq!(chat.history().await.len(), before);

    select(&installation, "DELETE FROM servers WHERE id = 'usurper' RETURNING id").await;
    assert_eq!(get_file(&chat, "log").await.success(), "ran\n");
    finish_held_turn(&installation, &mut chat, &container).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn threads_spread_although_one_server_gets_every_request() {
    let split = &mut Split::start(CODEX).await;
    for _ in 0..12 {
        let mut chat = CODEX.thread_with(&split.near.client, json!({ "ephemeral": true })).await;
        chat.until_state("live").await;
        if drives(&split.other, &chat).await {
            return assert_has(chat.turn("say: From afar.").await.text(), "From afar.");
        }
    }
    panic!("one server drives every thread");
}
