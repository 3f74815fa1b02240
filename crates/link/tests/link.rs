//! Both ends of the link, joined as an engine joins them: the runner's input and output last, and
//! servers attach to them one after another.

use std::io::ErrorKind;

use ongoing_link::{
    Encoded, Link, MAX_STREAMS, RunnerLink,
    protocol::{FromRunner, MAX_MESSAGE_BYTES, Report, ToRunner},
};
use proptest::{prelude::*, test_runner::RngSeed};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, DuplexStream, duplex, split},
    sync::{broadcast, mpsc},
    task::JoinHandle,
};

struct Container {
    stdin: mpsc::UnboundedSender<Vec<u8>>,
    stdout: broadcast::Sender<Vec<u8>>,
    links: mpsc::Receiver<RunnerLink>,
    chunk_size: usize,
}

impl Container {
    /// Bytes travel in pieces of at most `chunk_size`.
    fn start(chunk_size: usize) -> Self {
        let (outside, inside) = duplex(chunk_size);
        let (input, output) = split(inside);
        let (mut from_runner, mut to_runner) = split(outside);
        let (stdin, mut written) = mpsc::unbounded_channel::<Vec<u8>>();
        let stdout = broadcast::Sender::new(1 << 14);
        tokio::spawn(async move {
            while let Some(chunk) = written.recv().await {
                to_runner.write_all(&chunk).await.unwrap();
            }
        });
        let attached = stdout.clone();
        tokio::spawn(async move {
            let mut chunk = vec![0; chunk_size];
            while let Ok(length @ 1..) = from_runner.read(&mut chunk).await {
                attached.send(chunk[..length].to_vec()).ok();
            }
        });
        Self { stdin, stdout, links: ongoing_link::listen(input, output), chunk_size }
    }

    /// A server that is killed once it has written `budget` bytes, and the moment of its death.
    fn attach(&self, mut budget: usize) -> (DuplexStream, JoinHandle<()>) {
        let (server, engine) = duplex(self.chunk_size);
        let (mut from_server, mut to_server) = split(engine);
        let (stdin, mut stdout) = (self.stdin.clone(), self.stdout.subscribe());
        let mut chunk = vec![0; self.chunk_size];
        let upload = async move {
            while let Ok(length @ 1..) = from_server.read(&mut chunk).await {
                stdin.send(chunk[..length.min(budget)].to_vec()).ok();
                let Some(rest) = budget.checked_sub(length) else { break };
                budget = rest;
            }
        };
        let download = async move {
            while let Ok(chunk) = stdout.recv().await {
                to_server.write_all(&chunk).await.ok();
            }
        };
        let death = tokio::spawn(async move {
            tokio::select! { () = upload => {}, () = download => {} }
        });
        (server, death)
    }

    /// Links a server that is never killed, and passes over the links of earlier ones.
    async fn link(&mut self) -> (Link, RunnerLink) {
        let link = connect(self.attach(usize::MAX).0).await.unwrap();
        link.to_runner.try_send(ToRunner::Ack(u64::MAX)).unwrap();
        loop {
            let mut runner = self.links.recv().await.unwrap();
            if let Some(Ok(ToRunner::Ack(u64::MAX))) = runner.from_server.recv().await {
                return (link, runner);
            }
        }
    }
}

async fn connect(stream: DuplexStream) -> std::io::Result<Link> {
    let (input, output) = split(stream);
    ongoing_link::connect(input, output).await
}

async fn assert_reports_arrive(server: &mut Link, runner: &RunnerLink) {
    let message = FromRunner::Report { number: 1, report: Report::Ready };
    runner.to_server.send(Encoded::new(&message).unwrap()).await.unwrap();
    assert_eq!(server.from_runner.recv().await.unwrap().unwrap(), message);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn a_server_killed_after_any_byte_can_be_followed(budget in 0..600usize, chunk_size in 1..100usize) {
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        runtime.block_on(async {
            let mut container = Container::start(chunk_size);
            let (stream, death) = container.attach(budget);
            let doomed = connect(stream).await;
            if let Ok(doomed) = &doomed {
                (0..100).for_each(|number| drop(doomed.to_runner.try_send(ToRunner::Ack(number))));
            }
            death.await.unwrap();

            let (mut server, runner) = container.link().await;
            assert_reports_arrive(&mut server, &runner).await;
        });
    }
}

#[tokio::test]
async fn a_new_link_ends_both_ends_of_the_old_one() {
    let mut container = Container::start(4096);
    let (mut old_server, mut old_runner) = container.link().await;
    let (mut server, runner) = container.link().await;
    assert!(old_server.from_runner.recv().await.is_none());
    assert!(old_runner.from_server.recv().await.is_none());
    old_runner.opener.closed().await;
    assert_reports_arrive(&mut server, &runner).await;
}

#[tokio::test]
async fn a_runner_that_stops_reading_loses_its_link() {
    let mut container = Container::start(4096);
    let (mut server, _deaf) = container.link().await;
    for number in 0..100_000 {
        server.send(ToRunner::Ack(number));
        tokio::task::yield_now().await;
    }
    assert!(server.from_runner.is_closed());

    let (mut server, runner) = container.link().await;
    assert_reports_arrive(&mut server, &runner).await;
}

#[tokio::test]
async fn the_runner_notices_a_dropped_link() {
    let mut container = Container::start(4096);
    let (server, mut runner) = container.link().await;
    drop(server);
    assert!(runner.from_server.recv().await.is_none());
}

#[tokio::test]
async fn a_stalled_transfer_holds_up_nothing_and_arrives_intact() {
    let mut container = Container::start(16 * 1024);
    let (mut server, runner) = container.link().await;
    let sent: Vec<u8> = (0..=255).cycle().take(2 << 20).collect();
    let mut upload = runner.opener.open().await.unwrap();
    let copy = sent.clone();
    let uploading = tokio::spawn(async move {
        upload.write_all(&copy).await.unwrap();
        upload.shutdown().await.unwrap();
    });

    let mut download = server.connections.recv().await.unwrap();
    assert_reports_arrive(&mut server, &runner).await;
    assert!(!uploading.is_finished());
    let mut received = Vec::new();
    download.read_to_end(&mut received).await.unwrap();
    assert!(received == sent);
}

#[tokio::test]
async fn a_malformed_message_ends_the_link_with_an_error() {
    let mut container = Container::start(4096);
    let (mut server, runner) = container.link().await;
    runner.to_server.send(Encoded::new(&"nonsense").unwrap()).await.unwrap();
    assert!(server.from_runner.recv().await.unwrap().is_err());
    assert!(server.from_runner.recv().await.is_none());
}

#[tokio::test]
async fn too_many_streams_end_the_link() {
    let mut container = Container::start(4096);
    let (mut server, runner) = container.link().await;
    let mut streams = Vec::new();
    for _ in 0..MAX_STREAMS {
        streams.push(runner.opener.open().await);
    }
    assert!(server.from_runner.recv().await.is_none());
}

#[test]
fn an_overlong_message_cannot_be_sent() {
    assert!(Encoded::new(&"x".repeat(MAX_MESSAGE_BYTES)).is_err());
}

#[tokio::test]
async fn a_runner_of_another_version_is_named() {
    let (server, mut runner) = duplex(4096);
    tokio::spawn(async move {
        // An opening ends with the last byte of its version and the end marker.
        let mut opening = Vec::new();
        runner.read_buf(&mut opening).await.unwrap();
        let last = opening.len() - 2;
        opening[last] = 99;
        runner.write_all(&[b"earlier output", &opening[..]].concat()).await.unwrap();
    });
    let error = connect(server).await.err().unwrap();
    assert_eq!(error.kind(), ErrorKind::Unsupported);
    assert!(error.to_string().contains("link version 99"), "{error}");
}
