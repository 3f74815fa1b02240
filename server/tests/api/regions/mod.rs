//! Two regions: the test's Docker engine, and the same engine as a remote one.

mod capacity;
mod outages;
mod settings;

use crate::support::*;

const SETUP: Setup = Setup { agent: "claude", database: Database::Sqlite };

fn two_regions(remote: &RemoteEngine) -> String {
    let far = format!("id = 'far', name = 'Far away', capacity = 7, {}", remote.settings());
    format!("regions = [{{ id = 'near' }}, {{ {far} }}]\n")
}

async fn region(client: &Client, id: &str) -> Value {
    client.list("agents/regions").await.into_iter().find(|it| it["id"] == id).expect("the region")
}

async fn until_health(client: &Client, id: &str, health: &str) {
    eventually(health, async || region(client, id).await["health"] == health).await;
}

/// The settings of a thread in a new project in the remote region.
async fn far_project(client: &Client) -> Value {
    let project = client.post("agents/projects", json!({ "name": "Far", "regionId": "far" })).await;
    json!({ "projectId": project["id"] })
}

scenarios! {
    async fn a_thread_follows_its_project_and_an_ephemeral_one_chooses(setup) {
        let remote = RemoteEngine::start().await;
        let (mut installation, admin) = setup.start_with(&two_regions(&remote)).await;
        until_health(&admin, "far", "healthy").await;
        assert_eq!(region(&admin, "far").await, json!({
            "id": "far", "name": "Far away", "kind": "docker", "isDefault": false, "health": "healthy",
            "problem": null, "runtime": null, "capacity": 7, "used": 0, "queued": 0,
        }));
        assert_eq!(region(&admin, "near").await["isDefault"], true);

        // A spare in one region is of no use in another.
        admin.call("POST", "agents/warm", json!({ "agent": setup.agent, "ephemeral": true })).await.expect(204);
        eventually("the spare", async || !installation.sandboxes().is_empty()).await;
        let spare = installation.sandboxes().remove(0);
        let ephemeral = setup.thread_with(&admin, json!({ "ephemeral": true, "regionId": "far" })).await;
        assert_ne!(ephemeral.id, spare);
        assert_eq!(ephemeral.get().await["regionId"], "far");
        admin.delete(&ephemeral.path).await;

        let place = far_project(&admin).await;
        let (mut far, mut near) = (setup.thread_with(&admin, place.clone()).await, setup.thread(&admin).await);
        far.turn("run: echo far > /tmp/where").await;
        near.turn("run: echo near > /tmp/where").await;
        assert_eq!((&far.get().await["regionId"], &near.get().await["regionId"]), (&json!("far"), &json!("near")));
        for (path, body, words) in [
            ("agents/threads", json!({ "projectId": place["projectId"], "regionId": "near" }), "which is `far`"),
            ("agents/threads", json!({ "regionId": "moon" }), "near, far"),
            ("agents/projects", json!({ "name": "Lost", "regionId": "moon" }), "near, far"),
        ] {
            admin.call("POST", path, body).await.refused(400, "invalid_input", words);
        }

        // Each region's reconciliation sees the other's containers, and leaves them alone.
        installation.kill();
        installation.start().await;
        assert_has(far.turn("run: cat /tmp/where").await.output(), "far");
        assert_has(near.turn("run: cat /tmp/where").await.output(), "near");
        assert_eq!(admin.post(&format!("{}/fork", far.path), json!({})).await["regionId"], "far");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_client_names_a_region_that_needs_no_tls_on_this_machine() {
    let remote = RemoteEngine::start_without_tls().await;
    let (installation, admin) = SETUP.start_with(&two_regions(&remote)).await;
    let run = async |flags: &[&str]| {
        let mut command = tokio::process::Command::new(BINARY);
        command.args(["run", "--agent", "claude"]).args(flags);
        command
            .env("ONGOING_URL", &admin.origin)
            .env("ONGOING_API_KEY", admin.key.as_ref().unwrap());
        Ran::fed(&mut command, "say: From afar.").await
    };
    assert_has(run(&["--ephemeral", "--region", "far away"]).await.expect(0), "From afar.");
    assert_eq!(admin.list("agents/threads").await[0]["regionId"], "far");
    assert_has(run(&["--region", "moon"]).await.stderr, "far  Far away");
    assert_has(run(&["--region", "far"]).await.stderr, "make the thread ephemeral");
    assert_has(
        assert_succeeds(installation.command().arg("doctor")),
        "ok    image of the region `far`",
    );
}
