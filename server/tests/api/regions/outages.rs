//! A region that is out of reach, and comes back.

use std::net::TcpListener;

use super::*;
use crate::apps::{App, OK};

/// Reads up to the event that says what the thread waits for, and gives its state.
async fn until_waiting(chat: &mut Chat) -> Value {
    let says_so = |event: &Value| {
        event["payload"]["reason"].as_str().is_some_and(|it| it.contains("by itself"))
    };
    let said = chat.until_event("the outage", says_so).await.last_payload().clone();
    assert_has(text(&said["reason"]), "Docker does not answer in the region “Far away”");
    assert_eq!(chat.get().await["awaitsRegion"], true);
    said["state"].clone()
}

async fn held_turn(setup: Setup, admin: &Client, place: &Value, gate: &str) -> Chat {
    let mut chat = setup.thread_with(admin, place.clone()).await;
    chat.send(&format!("say: Begun.\nhold: {gate}")).await;
    chat.until("assistant.delta").await;
    chat
}

scenarios! {
    async fn what_is_sent_or_deleted_during_an_outage_is_carried_out_after_it(setup) {
        let remote = RemoteEngine::start().await;
        let (mut installation, admin) = setup.start_with(&two_regions(&remote)).await;
        let (place, doomed_place) = (far_project(&admin).await, far_project(&admin).await);
        let mut doomed = setup.thread_with(&admin, doomed_place.clone()).await;
        doomed.until_state("live").await;
        let mut interrupted = held_turn(setup, &admin, &place, "never").await;

        remote.cut();
        assert_eq!(until_waiting(&mut interrupted).await, "live");
        let files = format!("{}/files?path=", interrupted.path);
        admin.call("GET", &files, Value::Null).await.refused(503, "unavailable", "Far away");
        interrupted.post("input.interrupt", json!({})).await.expect(202);
        let project = text(&doomed_place["projectId"]);
        admin.delete(&format!("agents/projects/{project}")).await;

        let new = json!({ "projectId": place["projectId"], "message": "say: At last." });
        let (mut kept, mut stopped) = (setup.thread_with(&admin, new.clone()).await, setup.thread_with(&admin, new).await);
        assert_eq!(until_waiting(&mut kept).await, "spawn_failed");
        until_waiting(&mut stopped).await;
        stopped.post("input.interrupt", json!({})).await.expect(202);
        assert_eq!(stopped.next_of("input.undelivered").await["status"], "cancelled");

        // The waits are in the database.
        installation.kill();
        installation.start().await;
        until_health(&admin, "far", "unreachable").await;
        assert!(installation.sandboxes().contains(&doomed.id));
        remote.mend();

        assert_has(kept.until("thread.settled").await.text(), "At last.");
        assert_ne!(interrupted.next_of("turn.completed").await["status"], "failed");
        assert_eq!(interrupted.get().await["awaitsRegion"], false);
        assert_eq!(stopped.get().await["state"], "spawn_failed");
        let is_left = |name: &String| name.contains(project) || name.contains(&doomed.id);
        eventually("the deletion", async || !installation.volumes().iter().any(is_left)).await;
        assert!(!installation.sandboxes().contains(&doomed.id));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_turn_outlives_an_engine_that_hangs_and_the_other_region_works_on() {
    let remote = RemoteEngine::start().await;
    let (installation, admin) = SETUP.start_with(&two_regions(&remote)).await;
    let mut far = SETUP.thread_with(&admin, far_project(&admin).await).await;
    let gated = "run: touch /tmp/begun; until [ -e /tmp/go ]; do sleep 0.1; done; echo survived";
    far.send(gated).await;
    far.until("tool.call").await;
    let container = installation.container_of(&far.id);
    docker(&["exec", &container, "sh", "-c", "until [ -e /tmp/begun ]; do sleep 0.1; done"]);

    remote.hang();
    let mut late = SETUP
        .thread_with(
            &admin,
            json!({ "ephemeral": true, "regionId": "far", "message": "say: Late." }),
        )
        .await;
    let mut near = SETUP.thread(&admin).await;
    assert_has(near.turn("say: Unharmed.").await.text(), "Unharmed.");
    admin.delete(&near.path).await;
    eventually("the clearing up", async || {
        !installation.volumes().iter().any(|it| it.contains(&near.id))
    })
    .await;
    assert_eq!(until_waiting(&mut far).await, "live");
    assert_eq!(until_waiting(&mut late).await, "spawn_failed");
    assert_eq!(region(&admin, "near").await["health"], "healthy");
    docker(&["exec", &container, "touch", "/tmp/go"]);

    remote.mend();
    let rest = far.until("thread.settled").await;
    assert_has(rest.output(), "survived");
    assert_eq!(rest.only("turn.completed")["status"], "completed");
    assert_has(late.until("thread.settled").await.text(), "Late.");
}

async fn one_sandbox_makes_room_however_long_it_takes_to_go(is_visit: bool) {
    let remote = RemoteEngine::start().await;
    let regions = format!("id = 'far', name = 'Far away', capacity = 2, {}", remote.settings());
    let (installation, admin) = SETUP.start_with(&format!("regions = [{{ {regions} }}]\n")).await;
    let mut idlest = SETUP.thread(&admin).await;
    idlest.until_state("live").await;
    if is_visit {
        idlest.sleep().await;
        admin.get(&format!("{}/files?path=", idlest.path)).await;
    }
    let mut spared = SETUP.thread(&admin).await;
    spared.until_state("live").await;
    let container = installation.container_of(&spared.id);

    remote.hang();
    let mut late = SETUP.thread_with(&admin, json!({ "message": "say: Late." })).await;
    until_waiting(&mut late).await;
    remote.mend();
    assert_has(late.until("thread.settled").await.text(), "Late.");
    assert_eq!(spared.get().await["state"], "live");
    assert_eq!(installation.container_of(&spared.id), container);
}

#[tokio::test(flavor = "multi_thread")]
async fn one_idle_thread_makes_room_however_long_it_takes_to_go() {
    one_sandbox_makes_room_however_long_it_takes_to_go(false).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn one_visit_makes_room_however_long_it_takes_to_go() {
    one_sandbox_makes_room_however_long_it_takes_to_go(true).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_server_starts_beside_an_engine_that_hangs_and_only_its_owner_learns_where_that_is() {
    let remote = RemoteEngine::start().await;
    let metrics = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    remote.hang();
    let first = format!("regions = [{{ id = 'far', {} }}, {{ id = 'near' }}]", remote.settings());
    let (installation, admin) =
        SETUP.start_with(&format!("{first}\nmetrics_listen = '{metrics}'\n")).await;
    let mut near =
        SETUP.thread_with(&admin, json!({ "ephemeral": true, "regionId": "near" })).await;
    assert_has(near.turn("say: First.").await.text(), "First.");

    remote.cut();
    let (owner, address) = (installation.owner("first"), remote.address.to_string());
    let is_told = async |client| region(client, "far").await.to_string().contains(&address);
    eventually("the cause", async || is_told(&owner).await).await;
    assert_eq!(region(&admin, "far").await["health"], "unreachable");
    assert!(!is_told(&admin).await);
    let measured = Client::new(&metrics, None).get("/metrics").await;
    for line in [
        "reachable{region=\"far\"} 0",
        "healthy{region=\"near\"} 1",
        "capacity{region=\"near\"} 128",
    ] {
        assert_has(text(&measured), line);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_run_waits_an_hour_for_its_region_and_is_not_held_against_the_app() {
    let remote = RemoteEngine::start().await;
    let (timed, admin) = SETUP.start_with_clock_and(&two_regions(&remote)).await;
    let mut chat = SETUP.thread_with(&admin, far_project(&admin).await).await;
    let app = App::register(&mut chat, "report", OK, "").await;
    chat.sleep().await;

    remote.cut();
    app.act("run").await;
    until_waiting(&mut chat).await;
    timed.clock.advance(61 * MINUTE);
    let result = chat.next_of("app.run_result").await;
    assert_eq!(result["status"], "failed");
    assert_has(text(&result["summary"]), "region was out of reach");
    assert_eq!(app.get().await["failuresInARow"], 0);

    app.act("run").await;
    until_waiting(&mut chat).await;
    timed.clock.advance(30 * MINUTE);
    remote.mend();
    assert_eq!(chat.next_of("app.run_result").await["status"], "ok");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_run_stays_queued_until_what_its_app_received_can_be_saved() {
    let remote = RemoteEngine::start().await;
    let (timed, admin) = SETUP.start_with_clock_and(&two_regions(&remote)).await;
    let mut chat = SETUP.thread_with(&admin, far_project(&admin).await).await;
    let instruction = format!("run: cat ingest/ticks/*/*/*/*.jsonl\n{OK}");
    let trigger = "[[triggers]]\ntype = 'webhook'\nname = 'ticks'\nmode = 'ingest'";
    let app = App::register(&mut chat, "watch", &instruction, trigger).await;
    let hook = timed.installation.anonymous().request("POST", &format!("hooks/apps/{}", app.id));
    let hook = hook.header("x-outgate-hook-token", app.token("ticks").await);

    remote.cut();
    until_waiting(&mut chat).await;
    Answer::to(hook.body(r#"{"tick":"kept"}"#)).await.expect(202);
    app.act("run").await;
    for _ in 0..5 {
        timed.clock.advance(MINUTE);
        assert_eq!(app.list("runs").await[0]["status"], "queued");
    }
    remote.mend();
    let run = chat.until("app.run_result").await;
    assert_has(run.output(), "kept");
    assert_eq!(run.last_payload()["status"], "ok");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_removed_members_thread_does_not_start_when_its_region_is_back() {
    let remote = RemoteEngine::start().await;
    let (installation, admin) = SETUP.start_with(&two_regions(&remote)).await;
    let member = installation.user("member@example.com", "first");
    remote.cut();
    let mut theirs = SETUP
        .thread_with(
            &member,
            json!({ "ephemeral": true, "regionId": "far", "message": "say: No." }),
        )
        .await;
    until_waiting(&mut theirs).await;

    admin.delete(&format!("members/{}", text(&member.get("me").await["id"]))).await;
    assert_eq!(admin.get(&theirs.path).await["awaitsRegion"], false);
}
