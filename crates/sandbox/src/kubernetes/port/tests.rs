//! The port with the runner's own dialler, on the loopback.

use ongoing_link::dial::dial;
use tokio::io::{AsyncWriteExt, split};

use super::*;

async fn port_listing(token: &str, server: Option<SocketAddr>) -> LinkPort {
    let port = LinkPort::open(([127, 0, 0, 1], 0).into()).await.unwrap();
    port.list("pod", listing(1, token, server));
    port
}

fn listing(version: u64, token: &str, server: Option<SocketAddr>) -> Listing {
    Listing { version, token: fingerprint(token), server }
}

fn greeting(sandbox: &str, ticket: &str, secret: &str) -> Greeting {
    let [sandbox, ticket, secret, runner] = [sandbox, ticket, secret, ""].map(String::from);
    Greeting { sandbox, ticket, secret, runner, was_blocked: false }
}

async fn greet(port: &LinkPort, greeting: Greeting) -> BufReader<TcpStream> {
    let mut line = BufReader::new(TcpStream::connect(port.address()).await.unwrap());
    dial::send(&mut line, &greeting).await.unwrap();
    line
}

async fn answer(line: &mut BufReader<TcpStream>) -> Option<Answer> {
    dial::receive(line).await.ok()
}

#[tokio::test]
async fn only_the_token_that_is_good_now_gets_an_answer() {
    let port = port_listing("ticket", None).await;
    let mut early = greet(&port, greeting("pod", "ticket", "guess")).await;
    assert_eq!(answer(&mut early).await, Some(Answer::Wait));

    port.list("pod", listing(3, "secret", None));
    port.list("pod", listing(2, "ticket", None));
    while answer(&mut early).await.is_some() {}
    let listed = fingerprint("secret");
    for wrong in [("pod", "ticket", "ticket"), ("pod", &listed, &listed), ("other", "", "secret")] {
        assert_eq!(
            answer(&mut greet(&port, greeting(wrong.0, wrong.1, wrong.2)).await).await,
            None
        );
    }
    let mut right = greet(&port, greeting("pod", "ticket", "secret")).await;
    assert_eq!(answer(&mut right).await, Some(Answer::Wait));
}

#[tokio::test]
async fn one_line_is_kept_and_only_while_there_is_a_link() {
    let port = port_listing("secret", None).await;
    let (near, far) = tokio::io::duplex(1024);
    let ((input, output), (its_input, its_output)) = (split(near), split(far));
    let _links = ongoing_link::listen(its_input, its_output);
    let link = ongoing_link::connect(input, output).await.unwrap();
    port.note_link("pod", &link);

    let mut first = greet(&port, greeting("pod", "", "secret")).await;
    assert_eq!(answer(&mut first).await, Some(Answer::Wait));
    let mut second = greet(&port, greeting("pod", "", "secret")).await;
    while answer(&mut first).await.is_some() {}
    for _ in 0..2 {
        assert_eq!(answer(&mut second).await, Some(Answer::Wait));
    }
    drop(link);
    while answer(&mut second).await.is_some() {}
}

#[tokio::test]
async fn strangers_are_dropped_and_keep_no_runner_out() {
    let port = port_listing("secret", None).await;
    let mut silent = Vec::new();
    for _ in 0..MAX_STRANGERS + 1 {
        silent.push(TcpStream::connect(port.address()).await.unwrap());
    }
    let mut runner = greet(&port, greeting("pod", "", "secret")).await;
    assert_eq!(answer(&mut runner).await, Some(Answer::Wait));

    let mut endless = TcpStream::connect(port.address()).await.unwrap();
    while endless.write_all(&[b' '; 1024]).await.is_ok() {}
    for mut stranger in silent {
        assert!(stranger.read_u8().await.is_err());
    }
}

#[tokio::test]
async fn a_runner_follows_its_sandbox_from_a_frozen_server_to_the_next() {
    let frozen = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let entrance = port_listing("secret", frozen.local_addr().ok()).await;
    let mut links = dial(entrance.address(), greeting("pod", "", "secret"));
    let (mut line, _) = frozen.accept().await.unwrap();
    dial::send(&mut line, &Answer::Wait).await.unwrap();

    let next = port_listing("secret", None).await;
    entrance.list("pod", listing(2, "secret", Some(next.address())));
    let Dial { line, greeting } = next.call("pod").await;
    assert!(!greeting.was_blocked);
    let _link = super::super::links::open(line).await.unwrap();
    assert!(links.recv().await.is_some());
}
