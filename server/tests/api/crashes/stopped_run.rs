//! A race that random kills do not meet: the server hears of a run's CLI only when the run is over.

use super::Links;
use crate::{
    apps::{App, OK},
    support::*,
};

/// Claude Code would wait half a minute for its tools before it takes the prompt.
#[tokio::test(flavor = "multi_thread")]
async fn a_run_that_is_stopped_as_it_takes_its_prompt_leaves_the_chats_memory() {
    let setup = Setup { agent: "codex", database: Database::Sqlite };
    let links = Links::start();
    let (installation, admin) = setup.start_with(&links.setting()).await;
    let mut chat = setup.thread(&admin).await;
    let app = App::register(&mut chat, "watch", &format!("hold: never\n{OK}"), "").await;
    chat.turn("Remember word-stork.").await;
    chat.sleep().await;

    app.act("run").await;
    let running =
        || docker(&["ps", "--quiet", "--filter", &format!("label=ongoing.thread={}", chat.id)]);
    eventually("the sandbox", async || !running().is_empty()).await;
    let container = installation.container_of(&chat.id);
    let until = |condition: &str| {
        docker(&[
            "exec",
            &container,
            "sh",
            "-c",
            &format!("until {condition}; do sleep 0.01; done"),
        ])
    };
    until("pgrep -x codex");
    links.stall(true);
    until("grep -qrs 'This is a run' ~/.codex/sessions");
    chat.post("input.interrupt", json!({})).await.expect(202);
    links.stall(false);
    assert_eq!(chat.next_of("app.run_result").await["summary"], "A person stopped it.");

    chat.sleep().await;
    assert_has(chat.turn("recall: word-").await.text(), "word-stork");
    assert!(!chat.history().await.joined("notice", "message").contains("recap"));
}
