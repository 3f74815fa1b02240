//! Rewinds in a workspace that others change too.

use futures::{SinkExt, StreamExt};
use tokio_tungstenite::tungstenite::Message;

use super::*;
use crate::apps::put_file;

/// Has a turn during which this happens, and says whether the turn counts as shared.
async fn is_shared(
    installation: &Installation,
    chat: &mut Chat,
    gate: &str,
    meanwhile: impl Future<Output = ()>,
) -> bool {
    chat.send(&format!("say: Waiting.\nhold: {gate}")).await;
    chat.until("assistant.delta").await;
    meanwhile.await;
    installation.model.release(gate);
    chat.until("thread.settled").await;
    get(chat, "turns").await.success()["items"][0]["shared"] == true
}

scenarios! {
    async fn what_a_person_sends_over_a_previews_socket_may_be_theirs(setup) {
        let (installation, admin) = setup.start().await;
        let mut chat = setup.thread(&admin).await;
        turn(&mut chat, "say: Up.").await;
        put_file(&chat, "server.cjs", Preview::DEV_SERVER).await;
        docker(&["exec", "--detach", &installation.container_of(&chat.id), "node", "/workspace/server.cjs", "5173"]);
        let preview = Preview::enter(&chat, 5173).await;
        eventually("the dev server", async || preview.get("/").await.status == 200).await;

        for (gate, path, message, may_store) in [
            ("pong", "/", Message::Pong("beat".into()), false),
            ("reloading", "/_next/webpack-hmr", "ping".into(), false),
            ("saving", "/", "save".into(), true),
        ] {
            let mut socket = preview.socket_at(path, &preview.origin).await.unwrap();
            let echoed = async {
                socket.send(message.clone()).await.unwrap();
                assert_eq!(socket.next().await.unwrap().unwrap(), message);
            };
            assert_eq!(is_shared(&installation, &mut chat, gate, echoed).await, may_store, "{gate}");
        }
    }

    async fn anothers_background_command_counts_although_it_ends_first(setup) {
        let (installation, admin) = setup.start().await;
        let (mut chat, mut other) = (setup.thread(&admin).await, setup.thread(&admin).await);
        other.send("background: sleep 1000").await;
        eventually("the command", async || other.get().await["background"] == true).await;
        assert!(is_shared(&installation, &mut chat, "gate", other.sleep()).await);
    }

    async fn what_others_changed_since_is_kept_or_overwritten_only_when_told(setup) {
        let (_installation, admin) = setup.start().await;
        let (mut chat, mut other) = (setup.thread(&admin).await, setup.thread(&admin).await);
        let first = turn(&mut chat, "run: echo mine | tee by-hand by-thread >own").await;
        put_file(&chat, "by-hand", "theirs").await;
        turn(&mut chat, "say: In between.").await;
        turn(&mut other, "run: echo theirs | tee by-thread >unrelated").await;
        let files = ["own", "by-hand", "by-thread", "unrelated"];

        let preview = get(&chat, &format!("turns/{first}/rewind")).await.success();
        assert_eq!(preview["conflicts"], json!(["by-hand", "by-thread"]));
        rewind(&chat, &first).await.refused(409, "rewind_conflict", "by-hand, by-thread");
        assert_eq!(contents(&chat, files).await, ["mine", "theirs", "theirs", "theirs"]);
        assert_eq!(chat.get().await["undone"], json!([]));

        post(&chat, "rewind", json!({ "turnId": first, "force": true })).await.success();
        assert_eq!(contents(&chat, files).await, ["-", "-", "-", "theirs"]);
        put_file(&other, "own", "later").await;
        assert_eq!(get(&chat, "rewind/undo").await.success()["conflicts"], json!(["own"]));
        undo(&chat).await.refused(409, "rewind_conflict", "own");
        post(&chat, "rewind/undo", json!({ "force": true })).await.success();
        assert_eq!(contents(&chat, files).await, ["mine", "theirs", "theirs", "theirs"]);
    }

    async fn what_changed_during_a_turn_in_company_may_be_anothers(setup) {
        let (installation, admin) = setup.start().await;
        let (mut chat, mut other) = (setup.thread(&admin).await, setup.thread(&admin).await);
        let mut terminal = Terminal::open(&other).await;
        for company in ["person", "terminal", "thread"] {
            chat.send(&format!("say: Waiting.\nhold: {company}")).await;
            let started = chat.next_of("turn.started").await;
            chat.until("assistant.delta").await;
            match company {
                "person" => put_file(&other, company, "theirs").await,
                "terminal" => drop(terminal.run("echo theirs >terminal").await),
                _ => drop(turn(&mut other, "write: thread theirs").await),
            }
            installation.model.release(company);
            chat.until("thread.settled").await;
            assert_eq!(get(&chat, "turns").await.success()["items"][0]["shared"], true);
            rewind(&chat, text(&started["turnId"])).await.refused(409, "rewind_conflict", company);
        }
        let alone = turn(&mut chat, "write: thread mine").await;
        rewind(&chat, &alone).await.success();
        assert_eq!(contents(&chat, ["person", "thread"]).await, ["theirs", "theirs"]);
    }

    async fn a_turn_whose_sandbox_died_is_rewound_only_when_told(setup) {
        let (installation, admin) = setup.start().await;
        let mut chat = setup.thread(&admin).await;
        turn(&mut chat, "memo-one").await;
        chat.send("memo-two\nwrite: a 1\nsay: Waiting.\nhold: never").await;
        chat.until("assistant.delta").await;
        docker(&["rm", "--force", &installation.container_of(&chat.id)]);
        let died = chat.next_of("turn.completed").await["turnId"].take();

        rewind(&chat, text(&died)).await.refused(409, "rewind_conflict", "changed a.");
        post(&chat, "rewind", json!({ "turnId": died, "force": true })).await.success();
        assert_eq!(contents(&chat, ["a"]).await, ["-"]);
        assert_eq!(memory(&mut chat).await, "I recall memo-one.");
    }
}
