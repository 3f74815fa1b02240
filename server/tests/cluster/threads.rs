//! Threads on one server.

use std::process::Command;

use crate::{region::*, support::*};

const SETUP: Setup = Setup { agent: "claude", database: Database::Sqlite };

scenarios! {
    async fn a_thread_works_sleeps_and_wakes_with_its_files_and_memory(setup) {
        let region = Region::new().await;
        let (_installation, admin) = setup.start_with(&region.settings()).await;
        let mut chat = setup.thread(&admin).await;
        let log = chat.turn("The code word is word-heron.\n\
            run: git init -q && git status -s && echo work > a; echo home > ~/a; echo gone > /tmp/a\nsay: Done.").await;
        assert_has(log.text(), "Done.");
        let first = region.pod_of(&chat).await.unwrap();

        chat.sleep().await;
        eventually("the pod to go", async || region.pod_of(&chat).await.is_none()).await;
        let log = chat.turn("recall: word-\nrun: cat a ~/a /tmp/a 2>/dev/null; true").await;
        assert_has(log.text(), "word-heron");
        assert!(log.all("notice").is_empty(), "the agent's own memory was lost: {log:?}");
        assert_eq!(log.output().trim(), "work\nhome");
        assert_ne!(region.pod_of(&chat).await.unwrap(), first);

        admin.delete(&chat.path).await;
        eventually("its pod and home to go", async || {
            let left = region.namespace.kubectl(&["get", "pods,pvc", "--output=name"]).await;
            !left.contains(chat.id.trim_start_matches("thr_"))
        })
        .await;
    }

    async fn a_turn_outlives_the_server(setup) {
        let region = Region::new().await;
        let (mut installation, admin) = setup.start_with(&region.settings()).await;
        let mut chat = setup.thread(&admin).await;
        chat.send("run: touch started; until [ -e go ]; do sleep 0.1; done; echo ran >> log; cat log; touch finished\n\
                   say: The end.").await;
        chat.until("tool.call").await;
        let pod = region.pod_of(&chat).await.unwrap();

        region.namespace.sh(&pod.0, "until [ -e started ]; do sleep 0.1; done").await;
        installation.kill();
        region.namespace.sh(&pod.0, "touch go; until [ -e finished ]; do sleep 0.1; done").await;
        installation.start().await;

        assert_has(chat.until("thread.settled").await.text(), "The end.");
        let log = chat.history().await;
        assert_eq!(log.only("turn.completed")["status"], "completed");
        assert_eq!(log.output().trim(), "ran");
        assert_eq!(region.pod_of(&chat).await.unwrap(), pod);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_thread_that_no_node_can_take_says_so_and_starts_when_one_can() {
    let region = Region::new().await;
    let namespace = &region.namespace;
    namespace.offer_node(true).await;
    let with_runtime = format!("id = 'cluster'\nruntime = '{}'", namespace.name);
    let (_installation, admin) =
        SETUP.start_with(&region.settings().replace("id = 'cluster'", &with_runtime)).await;
    until_healthy(&admin).await;
    namespace.offer_node(false).await;

    let says_so =
        |event: &Value| event["payload"]["reason"].to_string().contains("No node can take");
    let [mut patient, mut impatient] = [SETUP.thread(&admin).await, SETUP.thread(&admin).await];
    for chat in [&mut patient, &mut impatient] {
        chat.send("say: At last.").await;
        assert_eq!(
            chat.until_event("the reason", says_so).await.last_payload()["state"],
            "starting"
        );
    }
    admin.delete(&impatient.path).await;
    eventually("its pod to go", async || region.pod_of(&impatient).await.is_none()).await;

    namespace.offer_node(true).await;
    assert_has(patient.until("thread.settled").await.text(), "At last.");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_region_refuses_until_its_cluster_enforces_the_policy() {
    let region = Region::new().await;
    let label = async |change| {
        region.namespace.kubectl(&["label", "namespace", &region.namespace.name, change]).await
    };
    label("unenforced=").await;
    let (_installation, admin) = SETUP.start_with(&region.settings()).await;
    let refusal = "does not enforce network policies";
    eventually("the verdict", async || {
        health(&admin).await["problem"].to_string().contains(refusal)
    })
    .await;
    assert_eq!(health(&admin).await["health"], "not_ready");

    let mut chat = SETUP.thread(&admin).await;
    chat.send("say: Hello.").await;
    chat.until_event("the refusal", |event| event.to_string().contains(refusal)).await;
    assert_eq!(region.pod_of(&chat).await, None);

    label("unenforced-").await;
    until_healthy(&admin).await;
    assert_has(SETUP.thread(&admin).await.turn("say: Confined.").await.text(), "Confined.");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_backup_from_docker_is_restored_on_the_cluster_and_back() {
    let region = Region::new().await;
    let on_docker = "[[regions]]\nid = 'cluster'\n";
    let (mut installation, admin) = SETUP.start_with(on_docker).await;
    let mut chat = SETUP.thread(&admin).await;
    chat.turn("The code word is word-heron.\nrun: echo first > log").await;

    for (settings, line) in [(&*region.settings(), "second"), (on_docker, "third")] {
        let [backup, file] =
            ["backup.tar.gz", "next.toml"].map(|it| installation.scratch.path().join(it));
        assert_succeeds(installation.command().arg("backup").arg(&backup));
        let mut next = SETUP.prepare().await;
        next.model = installation.model.clone();
        next.allow_private(next.model.url().to_owned().trim_start_matches("http://"));
        next.settings += settings;
        // The harness would put the settings in the data folder, which must be empty.
        std::fs::write(&file, &next.settings).unwrap();
        assert_succeeds(Command::new(BINARY).arg("--config").arg(file).arg("restore").arg(backup));
        installation = next;
        installation.start().await;

        chat = Chat::new(&installation.client(&admin), &chat.id);
        chat.seen = chat.history().await.len() as u64;
        let log = chat.turn(&format!("recall: word-\nrun: echo {line} >> log; cat log")).await;
        assert_has(log.text(), "word-heron");
        assert!(log.all("notice").is_empty(), "the agent's own memory was lost: {log:?}");
    }
    assert_has(chat.history().await.output(), "first\nsecond\nthird");
}
