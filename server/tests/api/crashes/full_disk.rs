//! The data folder runs out of space. The test runs itself again with a small disk of its own.

use std::{fs, io, path::PathBuf};

use crate::{
    apps::{App, OK},
    support::*,
};

const SETUP: Setup = Setup { agent: "claude", database: Database::Sqlite };
const SMALL_DISK: &str =
    r#"mount -t tmpfs -o size=32m none "$CONFINED"; export TMPDIR="$CONFINED""#;
const HOOK: &str = "triggers = [{ type = 'webhook', name = 'lines', mode = 'ingest' }]";

#[tokio::test(flavor = "multi_thread")]
async fn it_says_so_loses_nothing_and_recovers() {
    let name = "crashes::full_disk::it_says_so_loses_nothing_and_recovers";
    let Some(disk) = confine(name, &[], SMALL_DISK).await else { return };
    let (mut installation, admin) = SETUP.start().await;
    let mut chat = SETUP.thread(&admin).await;
    let app = App::register(&mut chat, "watch", OK, HOOK).await;
    let sender = Client::new(&installation.address, Some(&app.token("lines").await));
    let fire =
        async |word| sender.call("POST", &format!("hooks/apps/{}", app.id), json!(word)).await;
    let mut accepted = Vec::new();

    for restarts in [false, true] {
        let gate = format!("gate-{restarts}");
        chat.send(&format!("say: Waiting.\nhold: {gate}\nstream: 5000\nrun: echo {gate}")).await;
        chat.until("assistant.delta").await;
        let filler = fill(&disk);
        // What fits in the room that the database has already is still taken.
        let refusal = loop {
            match chat.post("thread.title", json!({ "title": "A title" })).await {
                answer if answer.status == 202 => accepted.push(answer.body),
                refusal => break refusal,
            }
        };
        refusal.refused(507, "storage_full", "Free some space");
        let message = chat.post("input.text", json!({ "text": "say: Refused." })).await;
        message.refused(507, "storage_full", "disk is full");
        fire("refused").await.refused(507, "storage_full", "disk is full");

        // Reading still works, and the agent's next words wait in its sandbox.
        installation.model.release(&gate);
        assert_eq!(chat.history().await.all("thread.title").len(), accepted.len());
        assert_eq!(chat.get().await["busy"], true);
        if restarts {
            installation.kill();
        }
        fs::remove_file(filler).unwrap();
        if restarts {
            installation.start().await;
        }
        let log = chat.until("thread.settled").await;
        assert_eq!(
            (log.output().trim(), text(&log.only("turn.completed")["status"])),
            (&*gate, "completed")
        );
    }

    fire("taken").await.expect(202);
    let log = chat
        .turn("run: until grep -hr taken ingest; do sleep 0.1; done; cat ingest/*/*/*/*/*")
        .await;
    assert!(log.output().contains("\"taken\"") && !log.output().contains("refused"), "{log:?}");
    let history = chat.history().await;
    assert!(accepted.iter().all(|event| history.contains(event)));
    assert_eq!(history.all("thread.title").len(), accepted.len());
    assert!(!history.joined("input.text", "text").contains("Refused"));
}

fn fill(disk: &std::path::Path) -> PathBuf {
    let path = disk.join("filler");
    let failure = io::copy(&mut io::repeat(0), &mut fs::File::create(&path).unwrap()).unwrap_err();
    assert_eq!(failure.kind(), io::ErrorKind::StorageFull);
    path
}
