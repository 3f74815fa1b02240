//! What the product promises, whatever was killed and when.
//!
//! It does not promise that a turn or a run outlives its CLI, that an ingested line is written only
//! once, or that a message which the log calls undelivered was or was not read.

use std::collections::{HashMap, HashSet};

use futures::future::join_all;
use ongoing_types::Timestamp;

use super::{
    stage::{MARK, Stage, Thread},
    work,
};
use crate::support::*;

pub async fn all(stage: &Stage, installation: &Installation) {
    come_to_rest(stage).await;
    // This also wakes a thread that was killed as it started, which by itself it need not.
    for thread in &stage.threads {
        work::say(stage, thread, &format!("{}-last", thread.name), "say: Still here.").await;
    }
    come_to_rest(stage).await;
    let is_drained = async || dump(installation, &["inbox", "parcels"]).await.is_empty();
    eventually("all that was accepted to be delivered", is_drained).await;

    let logs = join_all(stage.threads.iter().map(whole_log)).await;
    let container = installation.container_of(&stage.threads[0].chat.id);
    let lines = |files: &str| docker(&["exec", &container, "sh", "-c", &format!("cat {files}; :")]);
    let deeds = lines("deeds");
    for (thread, log) in stage.threads.iter().zip(&logs) {
        log_repeats_nothing(log);
        log_has_what_was_accepted(stage, thread, log);
        deeds_match_the_log(thread, log, &deeds);
        let last_turn = log.all("turn.completed").pop().unwrap();
        assert_eq!(last_turn["status"], "completed", "`{}` no longer works", thread.name);
        if thread.is_spared {
            nothing_was_noticed(log);
        }
    }
    let heard = heard_by_the_model(installation);
    messages_were_heard(stage, &logs, &heard);
    runs_have_one_record_each(stage, logs.last().unwrap(), &heard, lines("runs").len()).await;
    files_are_whole(stage, &lines("ingest/lines/*/*/*/*")).await;
}

pub async fn nothing_is_left(stage: &Stage, installation: &Installation) {
    join_all(stage.threads.iter().map(|thread| thread.chat.act("sleep"))).await;
    eventually("only a spare to have a container", async || {
        let mut database = installation.scratch.connect().await;
        let spares = sqlx::query_scalar("SELECT id FROM threads WHERE spare = 1");
        let spares: Vec<String> = spares.fetch_all(&mut database).await.unwrap();
        installation.sandboxes() == spares
    })
    .await;
    stage.admin.delete(&stage.project).await;
    let is_clear =
        async || installation.sandboxes().is_empty() && installation.volumes().is_empty();
    eventually("the project's containers and volumes to go", is_clear).await;
}

async fn come_to_rest(stage: &Stage) {
    eventually("a record for the last slot", async || {
        let (recorded, accepted) = (slots(&stage.runs().await), stage.accepted.borrow());
        accepted.slots.iter().all(|slot| recorded.contains(slot))
    })
    .await;
    stage.catch_up().await;
    for followed in &stage.threads {
        let is_at_rest = async || {
            let thread = followed.chat.get().await;
            let is_asking = thread["openPermissions"] != 0 || thread["openDecisions"] != 0;
            thread["busy"] == false && thread["state"] != "starting" && !is_asking
        };
        followed.until("rest", is_at_rest).await;
    }
}

/// The stored log, which is also what the stream has carried.
async fn whole_log(thread: &Thread) -> Log {
    let log = thread.chat.history().await;
    eventually("the stream", async || thread.streamed.borrow().len() >= log.len()).await;
    for ((stored, streamed), seq) in log.iter().zip(&*thread.streamed.borrow()).zip(1..) {
        assert_eq!((&stored["seq"], stored), (&json!(seq), streamed));
    }
    log
}

fn log_repeats_nothing(log: &Log) {
    for (kind, field) in [
        ("input.text", "clientId"),
        ("input.undelivered", "inputId"),
        ("turn.started", "turnId"),
        ("tool.call", "callId"),
        ("tool.result", "callId"),
        ("permission_request", "requestId"),
        ("decision.requested", "title"),
        ("app.run", "runId"),
    ] {
        assert_distinct(kind, log.joined(kind, field).lines());
    }
    for (opening, closing, id) in [
        ("turn.started", "turn.completed", "turnId"),
        ("permission_request", "permission_response", "requestId"),
        ("decision.requested", "decision.closed", "id"),
        ("app.run", "app.run_result", "runId"),
    ] {
        let [opened, closed] = [opening, closing].map(|kind| {
            let mut ids = Vec::from_iter(log.all(kind).into_iter().map(|it| text(&it[id])));
            ids.sort();
            ids
        });
        assert_eq!(opened, closed, "each {opening} has one {closing}");
    }
}

fn log_has_what_was_accepted(stage: &Stage, thread: &Thread, log: &Log) {
    let accepted = stage.accepted.borrow();
    let is_own = |it: &&Value| it["threadId"] == thread.chat.id;
    for event in accepted.events.iter().filter(is_own) {
        assert!(log.contains(event), "the log lacks {event}");
    }
    for decision in accepted.decisions.iter().filter(is_own) {
        assert!(log.all("decision.closed").contains(&decision), "the log lacks {decision}");
    }
}

/// A command writes its deed to a file, and then prints it.
fn deeds_match_the_log(thread: &Thread, log: &Log, deeds: &[String]) {
    let prefix = format!("deed-{}-", thread.name);
    let done =
        Vec::from_iter(deeds.iter().map(String::as_str).filter(|it| it.starts_with(&prefix)));
    assert_distinct("a deed", done.iter().copied());
    for deed in log.output().lines().filter(|line| line.starts_with(&prefix)) {
        assert!(done.contains(&deed), "the workspace lacks {deed}");
    }

    let responses = log.all("permission_response");
    let is_allowed = |request: &&Value| {
        responses
            .iter()
            .any(|it| it["requestId"] == request["requestId"] && it["behavior"] == "allow")
    };
    let allowed = log.all("permission_request").into_iter().filter(is_allowed);
    let allowed =
        Vec::from_iter(allowed.filter_map(|it| text(&it["action"]["command"]).split(' ').nth(1)));
    for deed in done.iter().filter(|_| thread.asks) {
        assert!(allowed.contains(deed), "{deed} was never allowed");
    }
    for deed in allowed.iter().filter(|_| thread.is_spared) {
        assert!(done.contains(deed), "{deed} was allowed, and not done");
    }
}

fn nothing_was_noticed(log: &Log) {
    let states = log.joined("thread.state", "state");
    assert!(states.ends_with("starting\nlive") && !states.contains("idle"), "{states}");
    assert!(log.all("input.undelivered").is_empty());
    for turn in log.all("turn.completed") {
        assert_eq!(turn["status"], "completed", "{turn}");
    }
}

/// The marks in the model's requests. A request holds its conversation so far, so none has one twice.
fn heard_by_the_model(installation: &Installation) -> HashSet<String> {
    let mut heard = HashSet::new();
    for request in installation.model.requests() {
        let marks = Vec::from_iter(marks_in(&request.text));
        assert_distinct("a mark in one request to the model", marks.iter().copied());
        // Those in a run's recap are only hearsay.
        let is_run = request.text.contains("This is a run");
        let own = marks.into_iter().filter(|mark| mark.contains("-run-") == is_run);
        heard.extend(own.map(str::to_owned));
    }
    heard
}

fn messages_were_heard(stage: &Stage, logs: &[Log], heard: &HashSet<String>) {
    let undelivered =
        Vec::from_iter(logs.iter().map(|log| log.joined("input.undelivered", "text")));
    let undelivered = Vec::from_iter(undelivered.iter().flat_map(|texts| marks_in(texts)));
    for mark in &stage.accepted.borrow().marks {
        assert!(heard.contains(mark) || undelivered.contains(&&**mark), "{mark} has vanished");
    }
}

async fn runs_have_one_record_each(stage: &Stage, log: &Log, heard: &HashSet<String>, ran: usize) {
    let mut records = stage.runs().await;
    records.reverse();
    let (accepted, recorded) = (stage.accepted.borrow(), slots(&records));
    for slot in &accepted.slots {
        assert_eq!(recorded.iter().filter(|it| *it == slot).count(), 1, "the slot at {slot}");
    }
    let triggered = Vec::from_iter(records.iter().filter(|record| record["trigger"] != "cron"));
    assert_eq!(triggered.len(), accepted.runs.len(), "{triggered:#?} for {:#?}", accepted.runs);
    for (record, (mark, id)) in triggered.into_iter().zip(&accepted.runs) {
        assert!(id.is_null() || record["id"] == *id, "{record} for {id}");
        match text(&record["status"]) {
            "ok" => assert!(heard.contains(mark), "{mark} has vanished"),
            status => assert_eq!(status, "failed", "{record}"),
        }
    }

    let begun = records.iter().filter(|record| !record["startedAt"].is_null());
    let begun = HashMap::<_, _>::from_iter(begun.map(|it| (text(&it["id"]), &it["status"])));
    let logged =
        log.all("app.run_result").into_iter().map(|it| (text(&it["runId"]), &it["status"]));
    assert_eq!(begun, HashMap::from_iter(logged));
    let good = begun.values().filter(|status| **status == "ok").count();
    assert!((good..=begun.len()).contains(&ran), "the instruction ran {ran} times for {begun:#?}");
}

async fn files_are_whole(stage: &Stage, ingested: &[String]) {
    let ingested = ingested.iter().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let ingested = Vec::from_iter(ingested.map(|mut line| line["payload"].take()));
    for line in &stage.accepted.borrow().lines {
        assert!(ingested.contains(&json!(line)), "the workspace lacks the line {line}");
    }
    let files = stage.accepted.borrow().files.clone();
    for (path, content) in files {
        let path = format!("{}/files/content?path={path}", stage.threads[0].chat.path);
        assert!(stage.read(&path).await == content, "{path} is not what was sent");
    }
}

/// When the records of the schedule were due.
fn slots(records: &[Value]) -> Vec<i64> {
    let scheduled = records.iter().filter(|record| record["trigger"] == "cron");
    scheduled
        .map(|it| serde_json::from_value::<Timestamp>(it["dueAt"].clone()).unwrap().0)
        .collect()
}

fn marks_in(text: &str) -> impl Iterator<Item = &str> {
    let is_outside = |character: char| !character.is_alphanumeric() && character != '-';
    text.match_indices(MARK).filter_map(move |(start, _)| text[start..].split(is_outside).next())
}

#[track_caller]
fn assert_distinct<'a>(what: &str, items: impl Iterator<Item = &'a str>) {
    let mut seen = HashSet::new();
    for item in items {
        assert!(seen.insert(item), "{what} is there twice: {item}");
    }
}
