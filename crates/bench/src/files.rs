//! Files and git, each at a tenth of its target's size and at that size.

use std::time::Instant;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use ongoing_testkit::harness::{Answer, Chat, Client, Installation, docker};
use serde_json::json;

use crate::measure::{
    Samples,
    Target::{AtLeast, AtMost},
    heading, millis, resident, row, status_of,
};

pub async fn run(installation: &Installation, admin: &Client) {
    heading("Files and git");
    let mut chat = admin.new_thread(json!({})).await;
    chat.turn("say: Hello.").await;
    for count in [50, 500] {
        attach(&mut chat, count).await;
    }

    let peak = || resident(&status_of(installation.process_id()), "VmHWM");
    transfer(&chat, 102).await;
    let before = peak();
    transfer(&chat, 1_024).await;
    row(
        "Growth of the server's peak memory from the smaller to the larger",
        "MiB",
        peak() - before,
        None,
        AtMost(10.0),
    );

    let container = installation.container_of(&chat.id);
    for files in [10_000, 100_000] {
        large_folder(&chat, &container, files).await;
    }
}

/// From as many connections as a browser opens.
async fn attach(chat: &mut Chat, count: usize) {
    let start = Instant::now();
    let upload = async |number| {
        let request = chat
            .client
            .request("POST", &format!("{}/attachments?path=set{count}/{number}.txt", chat.path));
        Answer::to(request.body(vec![b'x'; 10_000])).await.success()["path"].take()
    };
    let paths: Vec<_> = stream::iter(0..count).map(upload).buffered(6).collect().await;
    chat.post("input.text", json!({ "text": "say: Seen.", "attachments": paths }))
        .await
        .expect(202);
    row(
        &format!("{count} files of 10 kB in one message"),
        "ms",
        millis(start.elapsed()),
        None,
        AtMost(3_000.0),
    );
    chat.until("thread.settled").await;
}

async fn transfer(chat: &Chat, mebibytes: usize) {
    let (path, bytes) =
        (format!("{}/files/content?path=large{mebibytes}", chat.path), mebibytes << 20);
    let report = |what: &str, start: Instant| {
        let rate = bytes as f64 / 1e6 / start.elapsed().as_secs_f64();
        row(&format!("{what} of {mebibytes} MiB"), "MB/s", rate, None, AtLeast(150.0));
    };
    // Every byte value occurs, since the link has to escape some.
    let piece = Bytes::from_iter(
        (0..1u32 << 20).map(|index| (index.wrapping_mul(2_654_435_761) >> 13) as u8),
    );
    let body = reqwest::Body::wrap_stream(
        stream::repeat(piece).take(mebibytes).map(Ok::<_, std::io::Error>),
    );
    let start = Instant::now();
    Answer::to(chat.client.request("PUT", &path).header("content-length", bytes).body(body))
        .await
        .success();
    report("Upload", start);

    let start = Instant::now();
    let download =
        chat.client.request("GET", &path).send().await.expect("a download").bytes_stream();
    assert_eq!(
        download.try_fold(0, async |sum, piece| Ok(sum + piece.len())).await.ok(),
        Some(bytes)
    );
    report("Download", start);
    chat.client.delete(&path).await;
}

async fn large_folder(chat: &Chat, container: &str, files: usize) {
    let sh = |script: &str| docker(&["exec", container, "bash", "-c", script]);
    let name = format!("repository{files}");
    sh(&format!(
        "git init -q {name} && cd {name} && seq {files} | xargs touch && sleep 1 && git add . &&
         git -c user.name=Bench -c user.email=bench@example.com commit -qm All && echo more > 1 && sync"
    ));
    let get = async |path: String| {
        Samples::of(9, async |_| chat.client.get(&format!("{}/{path}", chat.path)).await)
            .await
            .median()
    };
    let thousands = files / 1_000;
    row(
        &format!("First page of a folder of {thousands},000 files"),
        "ms",
        get(format!("files?path={name}")).await,
        None,
        AtMost(200.0),
    );

    let timed = format!(
        "cd {name}; TIMEFORMAT=%R; for _ in {{1..9}}; do {{ time git status --porcelain >/dev/null; }} 2>&1; done"
    );
    let git = Samples(
        sh(&timed).iter().map(|seconds| seconds.parse::<f64>().expect("a time") * 1000.0).collect(),
    )
    .median();
    row(
        &format!("Git status of {thousands},000 files"),
        "ms",
        get(format!("git/status?repo={name}")).await,
        Some(git),
        AtMost(git + 50.0),
    );
}
