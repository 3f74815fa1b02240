//! Turns' diffs and rewinds, with real files and the real CLIs' conversations.

mod conflicts;
mod diffs;
mod rewinds;

use crate::support::*;

/// What the log says when the conversation could not go back by the CLI's own means.
const BY_RECAP: &str = "continues from a recap";

/// Has a turn, and gives its id.
async fn turn(chat: &mut Chat, script: &str) -> String {
    let log = chat.turn(script).await;
    assert_eq!(log.only("turn.completed")["status"], "completed", "{log:?}");
    text(&log.only("turn.completed")["turnId"]).to_owned()
}

async fn get(chat: &Chat, path: &str) -> Answer {
    chat.client.call("GET", &format!("{}/{path}", chat.path), Value::Null).await
}

async fn post(chat: &Chat, path: &str, body: Value) -> Answer {
    chat.client.call("POST", &format!("{}/{path}", chat.path), body).await
}

async fn rewind(chat: &Chat, turn: &str) -> Answer {
    post(chat, "rewind", json!({ "turnId": turn })).await
}

async fn undo(chat: &Chat) -> Answer {
    post(chat, "rewind/undo", json!({})).await
}

/// The words with the prefix `memo-` that the model is given, in a turn that changes no file.
async fn memory(chat: &mut Chat) -> String {
    chat.turn("recall: memo-").await.text()
}

/// Each file's content without its line break, or `-` if it is missing.
async fn contents<const N: usize>(chat: &Chat, paths: [&str; N]) -> [String; N] {
    let mut contents = Vec::new();
    for path in paths {
        let request =
            chat.client.request("GET", &format!("{}/files/content?path={path}", chat.path));
        let answer = request.send().await.unwrap();
        contents.push(match answer.status().as_u16() {
            404 => "-".to_owned(),
            _ => answer.error_for_status().unwrap().text().await.unwrap().trim_end().to_owned(),
        });
    }
    contents.try_into().unwrap()
}

/// Such as `added a.txt`.
fn changes(diff: &Value) -> Vec<String> {
    let files = diff["files"].as_array().unwrap().iter();
    files.map(|file| format!("{} {}", text(&file["status"]), text(&file["path"]))).collect()
}

/// Has the sandbox's git run a command first whenever its arguments match a shell pattern.
fn delay_git(container: &str, pattern: &str, command: &str) {
    let wrapper = format!(r#"case "$*" in {pattern}) {command};; esac; exec /usr/bin/git "$@""#);
    let install =
        r#"printf '#!/bin/sh\n%s\n' "$0" >/usr/local/bin/git; chmod 755 /usr/local/bin/git"#;
    docker(&["exec", "--user", "root", container, "sh", "-c", install, &wrapper]);
}
