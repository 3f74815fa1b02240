//! The runner as a container's first process, while servers come and go.

use ongoing_link::{
    Link,
    protocol::{Conversation, FromRunner, Item, Launch, Report, ToRunner, Tuning},
};
use ongoing_types::Agent;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use super::harness::{Installation, assert_has, next};

pub fn launch() -> ToRunner {
    ToRunner::Start(Launch {
        run: None,
        rewinds: 0,
        agent: Agent::Claude,
        subscription: false,
        tuning: Tuning::default(),
        conversation: Conversation::Fresh { recap: None },
        instructions: String::new(),
        trust_workspace: false,
        environment: Vec::new(),
        git: Default::default(),
    })
}

/// The reports up to and including the first that is wanted.
async fn reports_until(link: &mut Link, is_wanted: impl Fn(&Report) -> bool) -> Vec<(u64, Report)> {
    let mut reports = Vec::new();
    while !reports.last().is_some_and(|(_, report)| is_wanted(report)) {
        if let FromRunner::Report { number, report } = next(link).await.expect("the link lasts") {
            reports.push((number, report));
        }
    }
    reports
}

pub async fn until_ready(link: &mut Link) -> Vec<(u64, Report)> {
    reports_until(link, |report| *report == Report::Ready).await
}

#[tokio::test]
async fn reports_are_repeated_until_acknowledged_and_input_is_taken_once() {
    let installation = Installation::new().await;
    let (mut old_link, boot) = installation.start().await;
    old_link.to_runner.try_send(launch()).unwrap();
    let reports = until_ready(&mut old_link).await;
    assert_eq!(reports[0].0, 1);

    let (mut link, same_boot) = installation.connect().await;
    assert_eq!(same_boot, boot);
    assert_eq!(until_ready(&mut link).await, reports);
    while next(&mut old_link).await.is_some() {}

    let stored = reports.len() as u64;
    link.to_runner.try_send(ToRunner::Ack(stored)).unwrap();
    for id in ["inp_1", "inp_1", "inp_2"] {
        let deliver = ToRunner::Deliver { id: id.parse().unwrap(), item: Item::Interrupt };
        link.to_runner.try_send(deliver).unwrap();
    }
    let consumed = |id: &str| Report::Consumed(id.parse().unwrap());
    let later = reports_until(&mut link, |report| *report == consumed("inp_2")).await;
    assert_eq!(later.iter().filter(|(_, report)| *report == consumed("inp_1")).count(), 1);

    drop(link);
    let (mut link, _) = installation.connect().await;
    assert_eq!(reports_until(&mut link, |_| true).await[0].0, stored + 1);
}

#[tokio::test]
async fn a_request_waits_for_the_next_server() {
    let installation = Installation::new().await;
    let (mut link, _) = installation.start().await;
    // Of the two listening sockets, the relay's repeats its request and the proxy's does not.
    let request =
        "for port in $(sed -n 's/.* 0100007F:\\(....\\) 00000000:0000 0A.*/\\1/p' /proc/net/tcp)
        do curl -s http://127.0.0.1:$((16#$port))/model/ping & done; wait";

    let servers = async {
        let _unanswered =
            [link.connections.recv().await.unwrap(), link.connections.recv().await.unwrap()];
        let (mut link, _) = installation.connect().await;
        let mut stream = BufReader::new(link.connections.recv().await.unwrap());
        let mut line = String::new();
        stream.read_line(&mut line).await.unwrap();
        assert_eq!(line, "GET /model/ping HTTP/1.1\r\n");
        stream.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 4\r\n\r\npong").await.unwrap();
        (link, stream)
    };
    assert_eq!(tokio::join!(installation.sh(request), servers).0, "pong");
}

#[tokio::test]
async fn orphans_are_reaped_and_the_cli_keeps_its_exit_status() {
    let installation = Installation::new().await;
    let (mut link, _) = installation.start().await;
    link.to_runner.try_send(launch()).unwrap();
    until_ready(&mut link).await;

    let orphan = "orphan=$(sleep 0.1 >/dev/null & echo $!)
        timeout 60 sh -c \"while [ -e /proc/$orphan ]; do sleep 0.05; done\" && echo reaped";
    assert_eq!(installation.sh(orphan).await, "reaped");

    installation.sh("pkill -KILL --parent 1").await;
    let reports = reports_until(&mut link, |report| matches!(report, Report::Exited { .. })).await;
    let cause = format!("{:?}", reports.last());
    assert!(cause.contains("signal"), "{cause}");
}

#[tokio::test]
async fn a_stop_ends_the_cli_and_the_runner_in_good_order() {
    let installation = Installation::new().await;
    let (mut link, _) = installation.start().await;
    link.to_runner.try_send(launch()).unwrap();
    until_ready(&mut link).await;

    installation.backend.signal("SIGTERM").await;
    assert_has(installation.cause_of_death(link).await, "stopped from outside");
}
