//! A server loses its database.

use super::*;

async fn a_turn_outlives_a_lost_connection(setup: Setup, breaks: fn(&Cable)) {
    let mut server = setup.prepare().await;
    let cable = Cable::lay(&mut server).await;
    server.start().await;
    let admin = server.admin("first").await;
    let mut chat = setup.thread(&admin).await;
    chat.send(HELD_TURN).await;
    chat.until("tool.result").await;
    chat.until("assistant.delta").await;
    let container = server.container_of(&chat.id);
    let rename = async |title: &str| chat.post("thread.title", json!({ "title": title })).await;
    rename("Acknowledged").await.expect(202);

    breaks(&cable);
    let away = "cannot reach its database";
    // These two begin before the server knows.
    let (write, read) = tokio::join!(rename("Refused"), admin.call("GET", &chat.path, Value::Null));
    write.refused(503, "unavailable", away);
    read.refused(503, "unavailable", away);
    until_health(&server, 503).await;
    assert_has(text(&admin.call("GET", "/", Value::Null).await.expect(503)), away);
    server.model.release("gate");

    cable.mend();
    until_health(&server, 200).await;
    finish_held_turn(&server, &mut chat, &container).await;
    let titles = chat.history().await.joined("thread.title", "title");
    assert!(titles.contains("Acknowledged") && !titles.contains("Refused"), "{titles}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_turn_outlives_a_database_that_hangs_up() {
    a_turn_outlives_a_lost_connection(CODEX, Cable::cut).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_turn_outlives_a_database_that_falls_silent() {
    a_turn_outlives_a_lost_connection(CLAUDE, Cable::silence).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_server_that_is_cut_off_while_it_writes_gives_up_the_lock_and_its_threads() {
    let (other, admin) = CODEX.start().await;
    let mut driver = other.peer().await;
    let cable = Cable::lay(&mut driver).await;
    driver.start().await;
    let mut near = CODEX.thread(&driver.client(&admin)).await;
    near.send(HELD_TURN).await;
    near.until("assistant.delta").await;
    let (container, mut far) = (driver.container_of(&near.id), Chat::new(&admin, &near.id));
    assert!(drives(&driver, &near).await);

    // It gets the writers' lock just after its connection has fallen silent.
    let mut holder = other.scratch.connect().await;
    sqlx::raw_sql("SELECT 1 FROM pg_advisory_lock(1)").execute(&mut holder).await.unwrap();
    let waiting = format!(
        "SELECT pid::text FROM pg_stat_activity
         WHERE datname = current_database() AND application_name = '{}' AND wait_event = 'advisory'",
        Cable::NAME
    );
    let (stuck, ()) = tokio::join!(near.post("thread.title", json!({ "title": "Stuck" })), async {
        eventually("it to wait", async || !select(&other, &waiting).await.is_empty()).await;
        cable.silence();
        drop(holder);
    });
    stuck.refused(503, "unavailable", "cannot reach its database");
    far.post("thread.title", json!({ "title": "Free" })).await.expect(202);
    finish_held_turn(&other, &mut far, &container).await;

    cable.mend();
    until_health(&driver, 200).await;
    assert_has(near.turn("say: Back.").await.text(), "Back.");
    assert!(drives(&other, &near).await);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_server_catches_up_when_only_its_listener_has_fallen_silent() {
    let mut driver = CODEX.prepare().await;
    let direct = driver.settings.clone();
    let cable = Cable::lay(&mut driver).await;
    driver.start().await;
    let admin = driver.admin("first").await;
    let mut near = CODEX.thread(&admin).await;
    near.until_state("live").await;
    driver.settings = direct;
    let other = driver.start_peer().await;

    let ports =
        format!("SELECT client_port::text {LISTENERS} AND application_name = '{}'", Cable::NAME);
    eventually("it to listen", async || !select(&other, &ports).await.is_empty()).await;
    cable.silence_one(select(&other, &ports).await[0].parse().unwrap());
    let far = Chat::new(&other.client(&admin), &near.id);
    far.post("thread.title", json!({ "title": "Missed" })).await.expect(202);
    assert_eq!(near.next_of("thread.title").await["title"], "Missed");
    far.send("say: Announced again.").await;
    assert_has(near.until("thread.settled").await.text(), "Announced again.");
    assert!(drives(&driver, &near).await);
}
