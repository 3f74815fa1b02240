//! Links over TCP, for engines that cannot hand the server a sandbox's standard input.
//!
//! The runner always keeps one line open, on standby, to the server that has its sandbox. Any other
//! server sends it there. When that server wants a link, the line becomes the link, in place of the
//! one before, and the runner dials again. A line that goes silent is dialled again too, which is
//! how the runner finds the successor of a frozen server. Its link is left alone until then, so a
//! server that merely stalls loses nothing.

use std::{io, net::SocketAddr, time::Duration};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use sha2::{Digest, Sha256};
use tokio::{
    io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader},
    net::TcpStream,
    sync::mpsc,
    time::{sleep, timeout},
};
use tokio_util::task::AbortOnDropHandle;

use crate::{RunnerLink, runner::accept, wire::Wire};

/// The variables that make a runner dial. No other process inherits them.
pub mod variables {
    pub const ADDRESS: &str = "ONGOING_LINK_ADDRESS";
    pub const SANDBOX: &str = "ONGOING_LINK_SANDBOX";
    pub const TICKET: &str = "ONGOING_LINK_TICKET";
    /// A limit that the runner must keep, because the engine cannot.
    pub const PROCESSES: &str = "ONGOING_PROCESSES";
}

/// The runner's exit code when the sandbox goes over that limit.
pub const TOO_MANY_PROCESSES: i32 = 75;

/// How often a server repeats `Answer::Wait`.
pub const HEARTBEAT: Duration = Duration::from_secs(2);

/// All that a runner says on a line.
#[derive(Clone, Serialize, Deserialize)]
pub struct Greeting {
    pub sandbox: String,
    /// From the engine, where others may read it. So it is good only for the first link, which is
    /// made before the agent runs.
    pub ticket: String,
    /// Made by the runner, and good for every later link.
    pub secret: String,
    /// The `fingerprint` of the runner's binary.
    pub runner: String,
    /// Whether its very first dial failed to connect.
    pub was_blocked: bool,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub enum Answer {
    Wait,
    Elsewhere(SocketAddr),
    /// The rest of the connection is a link.
    Link,
}

/// Yields a link for each server that asks for one, and never ends.
pub fn dial(address: SocketAddr, greeting: Greeting) -> mpsc::Receiver<RunnerLink> {
    let (links, receiver) = mpsc::channel(1);
    tokio::spawn(Dialler { greeting, has_connected: false, pause: MIN_PAUSE }.run(address, links));
    receiver
}

pub fn fingerprint(bytes: impl AsRef<[u8]>) -> String {
    Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect()
}

pub async fn send(
    line: &mut (impl AsyncWrite + Unpin),
    message: &impl Serialize,
) -> io::Result<()> {
    let mut json = serde_json::to_vec(message)?;
    json.push(b'\n');
    line.write_all(&json).await
}

pub async fn receive<T: DeserializeOwned>(line: impl AsyncBufRead + Unpin) -> io::Result<T> {
    let mut json = Vec::new();
    line.take(MAX_MESSAGE_BYTES).read_until(b'\n', &mut json).await?;
    Ok(serde_json::from_slice(&json)?)
}

const MAX_MESSAGE_BYTES: u64 = 512;
/// For connecting, and for the first answer. Short, because a frozen server accepts connections.
const PICK_UP_TIMEOUT: Duration = Duration::from_millis(1500);
const SILENCE_TIMEOUT: Duration = Duration::from_secs(5);
const MIN_PAUSE: Duration = Duration::from_millis(25);
const MAX_PAUSE: Duration = Duration::from_millis(500);
/// Two servers may disagree for a moment about which of them has a sandbox.
const MAX_REDIRECTIONS: usize = 2;

struct Dialler {
    greeting: Greeting,
    has_connected: bool,
    pause: Duration,
}

impl Dialler {
    async fn run(mut self, address: SocketAddr, links: mpsc::Sender<RunnerLink>) {
        let mut _link = None;
        loop {
            if let Ok(line) = self.stand_by(address).await {
                let (input, output) = tokio::io::split(line);
                let carried = tokio::spawn(accept(Wire::new(input, output), links.clone()));
                _link = Some(AbortOnDropHandle::new(carried));
                self.pause = MIN_PAUSE;
            }
            self.greeting.was_blocked |= !self.has_connected;
            sleep(self.pause).await;
            self.pause = MAX_PAUSE.min(self.pause * 2);
        }
    }

    /// Returns a line once a server wants it as a link.
    async fn stand_by(&mut self, mut address: SocketAddr) -> io::Result<BufReader<TcpStream>> {
        for _ in 0..=MAX_REDIRECTIONS {
            let line = timeout(PICK_UP_TIMEOUT, TcpStream::connect(address)).await??;
            self.has_connected = true;
            line.set_nodelay(true)?;
            let mut line = BufReader::new(line);
            send(&mut line, &self.greeting).await?;
            let mut patience = PICK_UP_TIMEOUT;
            address = loop {
                match timeout(patience, receive(&mut line)).await?? {
                    Answer::Wait => patience = SILENCE_TIMEOUT,
                    Answer::Elsewhere(other) => break other,
                    Answer::Link => return Ok(line),
                }
            };
        }
        Err(io::Error::other("the servers send the runner to each other"))
    }
}
