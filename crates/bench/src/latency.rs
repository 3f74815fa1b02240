//! How long a person waits: from sending a message to its model request, and from a model's chunk
//! to their client. Each round measures the floor and the product in turn, so both meet the same
//! noise.

use bollard::Docker;
use futures::StreamExt;
use ongoing_testkit::harness::{Chat, Client, Installation, docker};
use serde_json::{Value, json};

use crate::{
    bare::Bare,
    measure::{Samples, Target::AtMost, comparison, heading, now_micros, row, settle},
    peers::{Peers, agents::Figures},
};

const ROUNDS: usize = 9;
pub const FOLLOW_UPS: usize = 30;
pub const CHUNKS: usize = 1_500;
/// Long enough for a sandbox or a CLI that was just asked for to be ready and quiet.
pub const WARM_UP_MS: u64 = 1_500;

#[derive(Default)]
struct Pair {
    product: Samples,
    floor: Samples,
}

pub async fn run(
    installation: &Installation,
    admin: &Client,
    agent: &'static str,
    peers: Option<&Peers>,
) {
    let mut bench = Bench::new(installation, admin, agent).await;
    let (mut warmed, mut spare, mut cold) = (Pair::default(), Pair::default(), Pair::default());
    for _ in 0..ROUNDS {
        bench.cold_start(&mut cold).await;
        bench.with_a_spare(&mut spare).await;
        bench.warmed(&mut warmed).await;
    }
    let (follow_up, chunks, beside_download, waking) = bench.in_one_thread().await;

    heading(if agent == "claude" { "Claude Code" } else { "Codex" });
    let median = |what, product: &Samples, floor: &Samples, limit: fn(f64) -> f64| {
        row(what, "ms", product.median(), Some(floor.median()), AtMost(limit(floor.median())));
    };
    // Claude Code's 50 ms is twice its floor, and Codex has the same ratio.
    let warm_limit = if agent == "claude" { |_| 50.0 } else { |floor| 2.0 * floor };
    median("First message, warmed on intent", &warmed.product, &warmed.floor, warm_limit);
    median("New thread in a project used lately", &spare.product, &spare.floor, |floor| {
        1.4 * floor
    });
    median("New thread from nothing", &cold.product, &cold.floor, |floor| 1.2 * floor);
    median("Waking a thread of 200 messages", &waking, &cold.floor, |floor| 1.2 * floor);
    median("Follow-up message", &follow_up.product, &follow_up.floor, |floor| floor + 4.0);
    let floor = Some(chunks.floor.percentile(99));
    row("Model chunk to client, p99", "ms", chunks.product.percentile(99), floor, AtMost(3.0));
    row("The same beside a download", "ms", beside_download.percentile(99), floor, AtMost(3.0));

    let Some(theirs) = peers.map(|peers| peers.agent_servers(&bench.image)) else { return };
    let beside = |ours: &Samples, percent, of: fn(&Figures) -> &Samples| {
        [ours, of(&theirs[0]), of(&theirs[1])].map(|it| Some(it.percentile(percent)))
    };
    let starts = theirs.each_ref().map(|it| Some(it.start.median()));
    comparison(
        ["Ongoing", "sandbox-agent", "OpenHands"],
        &[
            ("First message, warmed", "ms", beside(&warmed.product, 50, |it| &it.warmed_message)),
            (
                "New thread, its container ready",
                "ms",
                beside(&spare.product, 50, |it| &it.first_message),
            ),
            ("Starting the server in that container", "ms", [None, starts[0], starts[1]]),
            ("Follow-up message", "ms", beside(&follow_up.product, 50, |it| &it.follow_up)),
            ("Model chunk to client, p99", "ms", beside(&chunks.product, 99, |it| &it.chunks)),
        ],
    );
}

pub fn timed_stream(chunks: usize) -> String {
    format!("stream: {chunks} every 2 timed")
}

pub fn image_of(installation: &Installation, chat: &Chat) -> String {
    let container = installation.container_of(&chat.id);
    docker(&["inspect", "--format", "{{.Config.Image}}", &container]).remove(0)
}

struct Bench<'a> {
    installation: &'a Installation,
    admin: &'a Client,
    agent: &'static str,
    engine: Docker,
    image: String,
    /// The project that has the user's spare.
    project: Value,
    messages: usize,
}

impl<'a> Bench<'a> {
    async fn new(installation: &'a Installation, admin: &'a Client, agent: &'static str) -> Self {
        let mut first = admin.new_thread(json!({ "agent": agent, "message": "say: Hello." })).await;
        first.until("thread.settled").await;
        let image = image_of(installation, &first);
        admin.delete(&first.path).await;
        let engine = Docker::connect_with_defaults()
            .expect("Docker")
            .negotiate_version()
            .await
            .expect("Docker");
        Self { installation, admin, agent, engine, image, project: Value::Null, messages: 0 }
    }

    async fn cold_start(&mut self, pair: &mut Pair) {
        settle(WARM_UP_MS).await;
        let start = now_micros();
        let mut bare = self.bare().await;
        bare.start_cli().await;
        self.bare_message(&mut bare, start, &mut pair.floor).await;
        drop(bare);

        // Deleting the last project takes its spare along.
        if let Some(last) = self.project.as_str() {
            self.admin.delete(&format!("agents/projects/{last}")).await;
        }
        self.project =
            self.admin.post("agents/projects", json!({ "name": "New" })).await["id"].take();
        settle(WARM_UP_MS).await;
        self.new_thread(&mut pair.product).await;
    }

    async fn with_a_spare(&mut self, pair: &mut Pair) {
        let mut bare = self.bare().await;
        settle(WARM_UP_MS).await;
        let start = now_micros();
        bare.start_cli().await;
        self.bare_message(&mut bare, start, &mut pair.floor).await;
        drop(bare);
        settle(200).await;
        self.new_thread(&mut pair.product).await;
    }

    async fn warmed(&mut self, pair: &mut Pair) {
        let mut bare = self.bare().await;
        bare.start_cli().await;
        self.admin
            .post("agents/warm", json!({ "agent": self.agent, "projectId": self.project }))
            .await;
        settle(WARM_UP_MS).await;
        self.bare_message(&mut bare, now_micros(), &mut pair.floor).await;
        drop(bare);
        settle(200).await;
        self.new_thread(&mut pair.product).await;
    }

    async fn in_one_thread(&mut self) -> (Pair, Pair, Samples, Samples) {
        let mut chat =
            self.admin.new_thread(json!({ "agent": self.agent, "projectId": self.project })).await;
        let mut bare = self.bare().await;
        bare.start_cli().await;
        tokio::join!(bare.turn("say: Hello."), chat.turn("say: Hello."));
        settle(WARM_UP_MS).await;

        let mut follow_up = Pair::default();
        for _ in 0..FOLLOW_UPS {
            settle(100).await;
            self.bare_message(&mut bare, now_micros(), &mut follow_up.floor).await;
            settle(100).await;
            self.message(&mut chat, &mut follow_up.product).await;
        }

        let chunks = Pair {
            floor: bare.turn(&timed_stream(CHUNKS)).await,
            product: stream(&mut chat).await,
        };
        drop(bare);
        docker(&[
            "exec",
            &self.installation.container_of(&chat.id),
            "truncate",
            "-s",
            "1G",
            "large",
        ]);
        let path = format!("{}/files/content?path=large", chat.path);
        let admin = self.admin.clone();
        let downloads = tokio::spawn(async move {
            loop {
                let download =
                    admin.request("GET", &path).send().await.and_then(|it| it.error_for_status());
                download.expect("a download").bytes_stream().count().await;
            }
        });
        let beside_download = stream(&mut chat).await;
        assert!(!downloads.is_finished());
        downloads.abort();

        // A turn is two messages.
        for _ in FOLLOW_UPS + 3..100 {
            chat.turn("say: More.").await;
        }
        let mut waking = Samples::default();
        for _ in 0..ROUNDS {
            chat.sleep().await;
            settle(500).await;
            self.message(&mut chat, &mut waking).await;
        }
        (follow_up, chunks, beside_download, waking)
    }

    async fn bare(&self) -> Bare {
        Bare::container(&self.engine, &self.image, self.agent).await
    }

    async fn bare_message(&mut self, bare: &mut Bare, start: u64, samples: &mut Samples) {
        let word = self.word();
        bare.turn(&format!("say: {word}")).await;
        samples.between(start, bare.arrival(&word));
    }

    async fn new_thread(&mut self, samples: &mut Samples) {
        let (word, start) = (self.word(), now_micros());
        let settings = json!({ "agent": self.agent, "projectId": self.project, "message": format!("say: {word}") });
        let mut chat = self.admin.new_thread(settings).await;
        samples.between(start, self.installation.model.wait_for_request(&word).await.at_micros);
        chat.until("thread.settled").await;
        chat.sleep().await;
    }

    async fn message(&mut self, chat: &mut Chat, samples: &mut Samples) {
        let (word, start) = (self.word(), now_micros());
        chat.turn(&format!("say: {word}")).await;
        samples.between(start, self.installation.model.wait_for_request(&word).await.at_micros);
    }

    fn word(&mut self) -> String {
        self.messages += 1;
        format!("word{}x", self.messages)
    }
}

pub async fn stream(chat: &mut Chat) -> Samples {
    let mut ages = Samples::default();
    chat.send(&timed_stream(CHUNKS)).await;
    loop {
        let event = chat.next().await;
        match event["kind"].as_str() {
            Some("assistant.delta") => {
                ages.chunks_in(event["payload"]["text"].as_str().unwrap_or_default())
            }
            Some("thread.settled") => return ages,
            _ => {}
        }
    }
}
