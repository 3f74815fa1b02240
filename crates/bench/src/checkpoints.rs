//! Checkpoints, diffs and rewinds, in a workspace of a usual size and one ten times as large.

use std::time::Instant;

use ongoing_testkit::harness::{Chat, Client, Installation, docker};
use serde_json::{Value, json};

use crate::measure::{Samples, Target::AtMost, figure, heading, millis, now_micros, row, settle};

const ROUNDS: usize = 9;
/// Of which a hundredth change in a turn.
const SIZES: [usize; 2] = [10_000, 100_000];
const ALLOWED_MS: f64 = 30.0;

pub async fn run(installation: &Installation, admin: &Client) {
    heading("Checkpoints");
    let mut chat = admin.new_thread(json!({ "permissionMode": "skip" })).await;
    chat.turn("say: Hello.").await;
    let container = installation.container_of(&chat.id);
    let (request_floor, answer_floor) = follow_ups(installation, &mut chat).await;

    for (folders, files) in SIZES.map(|files| (files / 100, files)) {
        // A hundred files to a folder, beside the rules that a project usually has.
        let fill = format!(
            "rm -rf src ~/.checkpoints; printf '%s\\n' node_modules/ /dist '*.log' '.env*' >.gitignore
             for folder in src/{{1..{folders}}}; do mkdir -p $folder
               for file in $folder/{{1..100}}; do echo $file >$file; done
             done"
        );
        docker(&["exec", &container, "bash", "-c", &fill]);
        let size = format!("{},000 files", files / 1_000);
        let start = Instant::now();
        chat.turn("say: Hello.").await;
        figure(
            &format!("A turn with the first checkpoint of {size}"),
            "ms",
            millis(start.elapsed()),
        );

        let (request, answer) = follow_ups(installation, &mut chat).await;
        let what = format!("Follow-up message to model request, {size} unchanged");
        row(&what, "ms", request, Some(request_floor), AtMost(request_floor + ALLOWED_MS));
        figure("What its checkpoint adds before the first word", "ms", answer - answer_floor);
        diff_and_rewind(&mut chat, folders).await;
    }
}

/// The medians from a message to its model request, and to the first word of the answer.
async fn follow_ups(installation: &Installation, chat: &mut Chat) -> (f64, f64) {
    let (mut requests, mut answers) = (Samples::default(), Samples::default());
    for _ in 0..ROUNDS {
        settle(100).await;
        let start = now_micros();
        let word = format!("word-{start}");
        chat.send(&format!("say: {word}")).await;
        chat.until("assistant.delta").await;
        answers.between(start, now_micros());
        requests.between(start, installation.model.wait_for_request(&word).await.at_micros);
        chat.until("thread.settled").await;
    }
    (requests.median(), answers.median())
}

async fn diff_and_rewind(chat: &mut Chat, changed: usize) {
    let log = chat.turn("run: for file in src/*/1; do echo more >>$file; done").await;
    let turn = log.only("turn.completed");
    assert_eq!(turn["changedFiles"], changed);
    let (client, path) = (&chat.client, &chat.path);
    let id = turn["turnId"].as_str().expect("an id");
    for (what, part) in
        [("Diff of a turn that changed", "diff"), ("Preview of a rewind of", "rewind")]
    {
        let get = async |_| client.get(&format!("{path}/turns/{id}/{part}")).await;
        figure(&format!("{what} {changed} of them"), "ms", Samples::of(3, get).await.median());
    }
    let post = async |part: &str, body: Value| {
        let start = Instant::now();
        client.post(&format!("{path}/{part}"), body).await;
        millis(start.elapsed())
    };
    figure("That rewind", "ms", post("rewind", json!({ "turnId": id })).await);
    figure("Undoing it", "ms", post("rewind/undo", json!({})).await);
}
