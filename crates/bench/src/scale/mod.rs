//! What a live sandbox and a turn cost on PostgreSQL, with one server and with two. These are the
//! inputs of the sizing in docs/deployment.md.

mod relay;
mod server;
mod sizing;

use std::{fs, path::Path, sync::atomic::Ordering, time::Instant};

use futures::{StreamExt, future::join_all, stream};
use ongoing_testkit::harness::{Chat, Client, Database, Installation, docker};
use serde_json::json;

use self::{
    relay::count_round_trips,
    server::{Server, Work},
    sizing::Inputs,
};
use crate::{
    growth::{asleep_after, rename},
    latency,
    measure::{resident, settle, status_of},
};

const SANDBOXES: usize = 50;
const TURNS: usize = 10;
/// Five commands with 2 kB of output each, a file, and an answer of 200 words.
const TURN: &str = "think: First a look.\nrun: seq 1 500\nrun: seq 2 501\nrun: seq 3 502\n\
                    run: seq 4 503\nrun: seq 5 504 | tee -a notes.txt\nstream: 200";
/// So that it holds one pass of each periodic job.
const IDLE_SECONDS: u64 = 60;
const WRITE_SECONDS: u64 = 5;
/// For the request log and the search index, which follow a turn.
const AFTERMATH_MS: u64 = 2_000;

pub async fn run(binary: &Path) {
    let inputs = &mut Inputs::begin();
    let mut installation = Installation::new(binary, Database::Postgres).await;
    let is_durable = number(&installation, "SELECT current_setting('fsync')::bool::int::bigint");
    assert_eq!(
        is_durable.await,
        1.0,
        "PostgreSQL must have `fsync` on, as `scripts/bench` sets it"
    );
    let (relayed, round_trips) = count_round_trips(&installation).await;
    installation.start_with(&[("ONGOING_DATABASE_URL", &relayed)]).await;
    let admin = installation.admin("bench").await;
    let mut chats = join_all(["claude", "codex"].map(|agent| warm_thread(&admin, agent))).await;

    let before = round_trips.load(Ordering::Relaxed);
    take_turns(&mut chats).await;
    let each = (round_trips.load(Ordering::Relaxed) - before) as f64 / TURNS as f64;
    inputs.add("turn_trips", "A turn's round trips to the database under the write lock", "", each);
    installation.kill();
    let mut first = Server::start(installation).await;
    cost_of_a_turn(inputs, &first, &mut chats).await;
    cost_of_a_sandbox(inputs, &first, &admin).await;

    let asleep = join_all((0..8).map(|_| asleep_after(&admin, "say: Hello."))).await;
    writes("one server", &[&first], &asleep).await;
    let second = Server::start(first.installation.peer().await).await;
    writes("two servers", &[&first, &second], &asleep).await;

    // The first server drives this thread, which it had before there was another.
    let mut near = chats.remove(0);
    chunks("the server that drives it", &[&first, &second], &mut near).await;
    let mut far = Chat::new(&second.installation.client(&admin), &near.id);
    far.seen = near.seen;
    far.connect().await;
    near.disconnect();
    let each = chunks("the other server", &[&first, &second], &mut far).await;
    inputs.add("chunk_cpu", "Such a chunk's CPU time in both servers", "ms", each);
    takeover(&mut first, &mut far).await;
    inputs.work_out();
}

async fn cost_of_a_turn(inputs: &mut Inputs, server: &Server, chats: &mut [Chat]) {
    // The new process has to link to each sandbox, and to prepare its statements.
    join_all(chats.iter_mut().map(|chat| chat.turn(TURN))).await;
    settle(AFTERMATH_MS).await;
    let size = || number(&server.installation, "SELECT pg_database_size(current_database())");
    let (bytes, before) = (size().await, server.work().await);
    take_turns(chats).await;
    let (done, turns) = (server.work().await.since(&before), TURNS as f64);
    inputs.add("turn_events", "A turn's events", "", done.events / turns);
    inputs.add("turn_commits", "A turn's commits", "", done.commits / turns);
    inputs.add(
        "turn_lock",
        "A turn's time under the write lock",
        "ms",
        1000.0 * done.lock_seconds / turns,
    );
    inputs.add(
        "turn_cpu",
        "A turn's CPU time in the server",
        "ms",
        1000.0 * done.cpu_seconds / turns,
    );
    inputs.add(
        "turn_bytes",
        "A turn's growth of the database",
        "kB",
        (size().await - bytes) / 1000.0 / turns,
    );
}

async fn cost_of_a_sandbox(inputs: &mut Inputs, server: &Server, admin: &Client) {
    let process = server.installation.process_id();
    let held = || {
        let descriptors = fs::read_dir(format!("/proc/{process}/fd")).expect("Linux's /proc");
        (resident(&status_of(process), "VmRSS"), descriptors.count() as f64)
    };
    let ((memory, descriptors), before, count) = (held(), server.work().await, SANDBOXES as f64);
    let agents = stream::iter(["claude", "codex"].into_iter().cycle().take(SANDBOXES));
    let start = async |agent| {
        let mut chat = admin.new_thread(json!({ "agent": agent })).await;
        chat.turn("say: Hello.").await;
        server.installation.container_of(&chat.id)
    };
    let containers: Vec<_> = agents.map(start).buffer_unordered(2).collect().await;
    settle(AFTERMATH_MS).await;
    let started = server.work().await;
    let each = 1000.0 * started.since(&before).lock_seconds / count;
    inputs.add(
        "start_lock",
        "A new thread's time under the write lock, with one short turn",
        "ms",
        each,
    );

    settle(1000 * IDLE_SECONDS).await;
    let (idle, minutes) = (server.work().await.since(&started), IDLE_SECONDS as f64 / 60.0);
    let per_minute = |seconds| 1000.0 * seconds / minutes / count;
    inputs.add(
        "idle_cpu",
        "An idle sandbox's CPU time in the server",
        "ms/min",
        per_minute(idle.cpu_seconds),
    );
    inputs.add(
        "idle_lock",
        "An idle sandbox's time under the write lock",
        "ms/min",
        per_minute(idle.lock_seconds),
    );
    inputs.add(
        "link_memory",
        "A sandbox's memory in the server",
        "MiB",
        (held().0 - memory) / count,
    );
    inputs.add(
        "link_files",
        "A sandbox's descriptors in the server",
        "",
        (held().1 - descriptors) / count,
    );
    inputs.add(
        "sandbox_memory",
        "An idle sandbox's own memory",
        "MiB",
        memory_of(&containers) / count,
    );
}

async fn writes(by: &str, servers: &[&Server], threads: &[Chat]) {
    let at = |server: &&Server, chat: &Chat| {
        Chat::new(&server.installation.client(&chat.client), &chat.id)
    };
    let chats = threads.iter().flat_map(|chat| servers.iter().map(move |it| at(it, chat)));
    let chats = Vec::from_iter(chats);
    let (before, start) = (Work::of(servers).await, Instant::now());
    let posts = chats.iter().cycle().take_while(|_| start.elapsed().as_secs() < WRITE_SECONDS);
    stream::iter(posts).for_each_concurrent(64, rename).await;
    let (seconds, done) = (start.elapsed().as_secs_f64(), Work::of(servers).await.since(&before));
    sizing::aside(&format!("Durable events, one to a request, {by}"), "/s", done.events / seconds);
    sizing::aside(&format!("Their commits, {by}"), "/s", done.commits / seconds);
}

/// Gives the servers' CPU time for each, in milliseconds.
async fn chunks(through: &str, servers: &[&Server], chat: &mut Chat) -> f64 {
    let before = Work::of(servers).await;
    let ages = latency::stream(chat).await;
    let cpu_ms = 1000.0 * Work::of(servers).await.since(&before).cpu_seconds;
    sizing::aside(&format!("Model chunk to a client of {through}, p50"), "ms", ages.median());
    sizing::aside("The same, p99", "ms", ages.percentile(99));
    cpu_ms / ages.0.len() as f64
}

async fn takeover(driver: &mut Server, chat: &mut Chat) {
    chat.send("run: until [ -e go ]; do sleep 0.05; done").await;
    chat.until("tool.call").await;
    let container = driver.installation.container_of(&chat.id);
    let start = Instant::now();
    driver.installation.kill();
    docker(&["exec", &container, "touch", "go"]);
    chat.until("tool.result").await;
    let what = format!("Killing a server with {SANDBOXES} sandboxes → a turn goes on at the other");
    sizing::aside(&what, "s", start.elapsed().as_secs_f64());
}

async fn warm_thread(admin: &Client, agent: &str) -> Chat {
    let mut chat = admin.new_thread(json!({ "agent": agent, "permissionMode": "skip" })).await;
    chat.turn(TURN).await;
    settle(AFTERMATH_MS).await;
    chat
}

/// One at a time, so that none waits for a processor while it holds the lock.
async fn take_turns(chats: &mut [Chat]) {
    for turn in 0..TURNS {
        chats[turn % chats.len()].turn(TURN).await;
    }
    settle(AFTERMATH_MS).await;
}

/// In MiB, as the engine counts it.
fn memory_of(containers: &[String]) -> f64 {
    let mut arguments = vec!["stats", "--no-stream", "--format", "{{.MemUsage}}"];
    arguments.extend(containers.iter().map(String::as_str));
    let mib = |line: &String| line.split_once("MiB /")?.0.parse::<f64>().ok();
    docker(&arguments).iter().map(|line| mib(line).expect("a size in MiB")).sum()
}

async fn number(installation: &Installation, query: &'static str) -> f64 {
    let mut database = installation.scratch.connect().await;
    let number: i64 = sqlx::query_scalar(query).fetch_one(&mut database).await.expect("a number");
    number as f64
}
