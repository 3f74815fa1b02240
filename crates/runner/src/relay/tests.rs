//! The relay over real links, with the test as both the CLI and the server.

use std::net::{Ipv4Addr, SocketAddr};

use ongoing_link::{Link, RunnerLink};
use tokio::{
    io::{AsyncRead, DuplexStream},
    sync::mpsc,
    task::{LocalSet, spawn_local},
};

use super::*;

const REQUEST: &[u8] = b"POST /model HTTP/1.1\r\ncontent-length: 2\r\n\r\n{}";
const RESPONSE: &[u8] = b"HTTP/1.1 204 No Content\r\n\r\n";

struct Relay {
    address: SocketAddr,
    opener: watch::Sender<Option<Opener>>,
}

impl Relay {
    async fn start() -> Self {
        // Room for all the clients that a test connects before it answers any.
        let socket = tokio::net::TcpSocket::new_v4().unwrap();
        socket.bind((Ipv4Addr::LOCALHOST, 0).into()).unwrap();
        let listener = socket.listen(2 * MAX_STREAMS as u32).unwrap();
        let address = listener.local_addr().unwrap();
        let (opener, openers) = watch::channel(None);
        spawn_local(serve(listener, openers));
        Self { address, opener }
    }

    /// Both ends of a new link. Dropping them is a server's death.
    async fn link(&self) -> (Link, RunnerLink) {
        let listen = |end: DuplexStream| -> mpsc::Receiver<RunnerLink> {
            let (input, output) = tokio::io::split(end);
            ongoing_link::listen(input, output)
        };
        let (near, far) = tokio::io::duplex(4096);
        let mut links = listen(far);
        let (input, output) = tokio::io::split(near);
        let server = ongoing_link::connect(input, output).await.unwrap();
        let runner = links.recv().await.unwrap();
        self.opener.send_replace(Some(runner.opener.clone()));
        (server, runner)
    }

    async fn request(&self) -> TcpStream {
        let mut client = TcpStream::connect(self.address).await.unwrap();
        client.write_all(REQUEST).await.unwrap();
        client
    }
}

async fn expect(reader: &mut (impl AsyncRead + Unpin), expected: &[u8]) {
    let mut read = vec![0; expected.len()];
    reader.read_exact(&mut read).await.unwrap();
    assert!(read == expected, "read {:?}", String::from_utf8_lossy(&read));
}

async fn expect_request(link: &mut Link) -> Stream {
    let mut stream = link.connections.recv().await.unwrap();
    expect(&mut stream, REQUEST).await;
    stream
}

async fn expect_closed(client: &mut TcpStream) {
    assert_eq!(client.read(&mut [0]).await.unwrap_or(0), 0);
}

async fn with_relay(test: impl AsyncFnOnce(Relay)) {
    LocalSet::new().run_until(async { test(Relay::start().await).await }).await;
}

#[tokio::test]
async fn an_unanswered_request_is_held_and_repeated() {
    with_relay(async |relay| {
        let mut client = relay.request().await;
        for _ in 0..2 {
            let mut link = relay.link().await;
            expect_request(&mut link.0).await;
        }
        let mut link = relay.link().await;
        expect_request(&mut link.0).await.write_all(RESPONSE).await.unwrap();
        expect(&mut client, RESPONSE).await;
    })
    .await;
}

#[tokio::test]
async fn only_the_latest_request_of_a_connection_is_repeated() {
    with_relay(async |relay| {
        let mut link = relay.link().await;
        let mut client = relay.request().await;
        let mut stream = expect_request(&mut link.0).await;
        stream.write_all(RESPONSE).await.unwrap();
        expect(&mut client, RESPONSE).await;
        let second = b"GET /second HTTP/1.1\r\n\r\n";
        client.write_all(second).await.unwrap();
        expect(&mut stream, second).await;
        drop(link);

        let mut link = relay.link().await;
        expect(&mut link.0.connections.recv().await.unwrap(), second).await;
    })
    .await;
}

#[tokio::test]
async fn a_connection_that_is_cut_mid_answer_is_closed() {
    with_relay(async |relay| {
        let mut link = relay.link().await;
        let mut client = relay.request().await;
        let mut stream = expect_request(&mut link.0).await;
        stream.write_all(&RESPONSE[..9]).await.unwrap();
        expect(&mut client, &RESPONSE[..9]).await;
        drop(link);
        expect_closed(&mut client).await;
    })
    .await;
}

#[tokio::test]
async fn a_request_that_the_server_drops_is_not_repeated() {
    with_relay(async |relay| {
        let mut link = relay.link().await;
        let mut client = relay.request().await;
        drop(expect_request(&mut link.0).await);
        expect_closed(&mut client).await;
    })
    .await;
}

#[tokio::test]
async fn a_request_that_is_too_long_to_keep_is_relayed_but_not_repeated() {
    with_relay(async |relay| {
        let mut link = relay.link().await;
        let mut client = relay.request().await;
        let mut stream = expect_request(&mut link.0).await;
        let body = vec![b'x'; REPLAY_BYTES];
        let (written, ()) = tokio::join!(client.write_all(&body), expect(&mut stream, &body));
        written.unwrap();
        drop(link);
        expect_closed(&mut client).await;
    })
    .await;
}

#[tokio::test]
async fn more_connections_than_the_link_has_streams_wait_their_turn() {
    with_relay(async |relay| {
        let mut link = relay.link().await;
        let mut clients = Vec::new();
        for _ in 0..MAX_STREAMS + 10 {
            clients.push(relay.request().await);
        }
        for _ in &clients {
            expect_request(&mut link.0).await.write_all(RESPONSE).await.unwrap();
        }
        for client in &mut clients {
            expect(client, RESPONSE).await;
        }
    })
    .await;
}
