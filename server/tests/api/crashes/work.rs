//! The people and programs that use the installation. Each notes what the server has acknowledged,
//! and waits for its work now and then, so that a slow machine gets less of it.

use rand::{RngExt, rngs::StdRng};

use super::{
    pause,
    stage::{MARK, Stage, Thread},
};
use crate::{apps, decisions, support::*};

/// Sends messages, some of them in the middle of a turn.
pub async fn chat(stage: &Stage, thread: &Thread, mut dice: StdRng) {
    for number in (1..).take_while(|_| !stage.is_over.get()) {
        let name = format!("{}-{number}", thread.name);
        let script = match dice.random_range(0..4) {
            0 => "stream: 40 every 10".to_owned(),
            1 => decisions::request(&name, json!({ "type": "text" })),
            _ => format!("stream: 10 every 10\nrun: echo deed-{name} >> deeds && echo deed-{name}"),
        };
        let event = say(stage, thread, &name, &script).await;
        pause(&mut dice, 400).await;
        if dice.random_ratio(1, 4) {
            assert_eq!(say(stage, thread, &name, &script).await, event);
        }
        if dice.random() || number % 2 == 0 {
            let is_idle = async || stage.read(&thread.chat.path).await["busy"] == false;
            thread.until("settle", is_idle).await;
            pause(&mut dice, 300).await;
        }
    }
}

pub async fn say(stage: &Stage, thread: &Thread, name: &str, script: &str) -> Value {
    let mark = format!("{MARK}{name}");
    let payload = json!({ "text": format!("{mark}\n{script}") });
    let event = post(stage, thread, name, "input.text", payload).await.expect(202);
    stage.accepted.borrow_mut().marks.push(mark);
    event
}

/// Follows the thread's stream, which `Chat` checks for gaps and repeats, and answers all it asks.
pub async fn answer(stage: &Stage, thread: &Thread, mut dice: StdRng) {
    let mut reader = Chat::new(&stage.admin, &thread.chat.id);
    loop {
        let event = reader.next().await;
        if event["seq"].is_null() {
            continue;
        }
        let (kind, payload) = (text(&event["kind"]), &event["payload"]);
        stage.note(thread.name, format_args!("{} {kind} {payload}", event["seq"]));
        match kind {
            "permission_request" => permit(stage, thread, payload, &mut dice).await,
            "decision.requested" => decide(stage, thread, payload, &mut dice).await,
            _ => {}
        }
        thread.streamed.borrow_mut().push(event);
    }
}

/// Adds to the workspace in each way that starts no run.
pub async fn send_files(stage: &Stage, mut dice: StdRng) {
    for number in (1..).take_while(|_| !stage.is_over.get()) {
        let name = format!("file-{number}");
        match dice.random_range(0..3) {
            0 => {
                fire(stage, "lines", &name).await.expect(202);
                stage.accepted.borrow_mut().lines.push(name);
            }
            1 => assert!(upload(stage, "files", &name).await.is_some()),
            _ => {
                let thread = &stage.threads[dice.random_range(0..stage.threads.len())];
                let path = format!("{}/files/content?path={name}", thread.chat.path);
                let request = stage.admin.request("PUT", &path).body(content(&name));
                stage.insist(&name, request).await.success();
                stage.accepted.borrow_mut().files.push((name.clone(), content(&name)));
            }
        }
        pause(&mut dice, 1_000).await;
    }
}

pub async fn start_runs(stage: &Stage, mut dice: StdRng) {
    for number in (1..).take_while(|_| !stage.is_over.get()) {
        let mark = format!("{MARK}run-{number}");
        let accepted = match dice.random() {
            true => unless_disabled(fire(stage, "run-hook", &mark).await),
            false => upload(stage, "run-upload", &mark).await,
        };
        stage.accepted.borrow_mut().runs.extend(accepted.map(|it| (mark, it["runId"].clone())));
        if dice.random() || number % 2 == 0 {
            stage.catch_up().await;
        }
        pause(&mut dice, 2_000).await;
    }
}

async fn permit(stage: &Stage, thread: &Thread, request: &Value, dice: &mut StdRng) {
    let behavior = if dice.random_ratio(3, 4) { "allow" } else { "deny" };
    pause(dice, 200).await;
    let id = text(&request["requestId"]);
    let payload = json!({ "requestId": id, "behavior": behavior });
    let answer = post(stage, thread, id, "permission_response", payload).await;
    if answer.status != 202 {
        answer.refused(409, "permission_closed", "denied");
    }
}

async fn decide(stage: &Stage, thread: &Thread, decision: &Value, dice: &mut StdRng) {
    pause(dice, 200).await;
    let (id, mark) = (text(&decision["id"]), format!("{MARK}answer-{}", text(&decision["title"])));
    let request =
        stage.admin.request("POST", &format!("{}/decisions/{id}/answer", thread.chat.path));
    let answered = stage.insist(id, request.json(&json!({ "text": mark }))).await.expect(200);
    let mut accepted = stage.accepted.borrow_mut();
    accepted.decisions.push(answered);
    accepted.marks.push(mark);
}

async fn post(stage: &Stage, thread: &Thread, key: &str, kind: &str, payload: Value) -> Answer {
    let request = stage.admin.request("POST", &format!("{}/events", thread.chat.path));
    let answer =
        stage.insist(key, request.json(&json!({ "kind": kind, "payload": payload }))).await;
    stage.accepted.borrow_mut().events.extend((answer.status == 202).then(|| answer.body.clone()));
    answer
}

async fn fire(stage: &Stage, trigger: &str, word: &str) -> Answer {
    let request = stage.sender(trigger).request("POST", &format!("hooks/apps/{}", stage.app.id));
    stage.insist(word, request.json(&json!(word))).await
}

/// `None` if it was refused, and null if it was accepted in an answer that was lost.
async fn upload(stage: &Stage, trigger: &str, word: &str) -> Option<Value> {
    let sender = stage.sender(trigger);
    let request = sender.request("POST", &format!("uploads/apps/{}", stage.app.id));
    let grant = stage.insist(word, request.json(&json!({ "filename": "sent.txt" }))).await;
    let grant = unless_disabled(grant)?;

    let (key, content) = (text(&grant["fields"]["key"]), content(word));
    let fields = [("key", key), ("Policy", text(&grant["fields"]["Policy"])), ("file", &content)];
    let request = sender.request("POST", "uploads/files").header("content-type", apps::FORM);
    let request = request.body(apps::form_start(&fields) + "--edge--\r\n");
    let accepted = match stage.insist(word, request).await {
        answer if answer.body["error"]["code"] == "upload_used" => Value::Null,
        answer => unless_disabled(answer)?,
    };
    stage.accepted.borrow_mut().files.push((key.to_owned(), content));
    Some(accepted)
}

/// Kills may make three runs in a row fail.
fn unless_disabled(answer: Answer) -> Option<Value> {
    (answer.body["error"]["code"] != "app_paused").then(|| answer.success())
}

/// Long enough to travel in several parts.
fn content(word: &str) -> String {
    format!("{word}\n{}", "Some more of it.\n".repeat(10_000))
}
