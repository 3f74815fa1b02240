//! The server's end of a link.

use std::{
    hash::{BuildHasher, RandomState},
    io,
};

use futures::{StreamExt, stream};
use tokio::{
    io::{AsyncRead, AsyncWrite, AsyncWriteExt},
    sync::mpsc::{self, error::TrySendError},
};

use crate::{
    Encoded, Opener, Stream, VERSION, control,
    mux::Mux,
    protocol::{FromRunner, ToRunner},
    wire::{self, Wire},
};

/// How many messages may wait for the runner. It is more than a whole inbox.
const BACKLOG: usize = 4096;

/// The server's end of a link. Dropping it closes the link and leaves the sandbox running.
pub struct Link {
    pub to_runner: mpsc::Sender<ToRunner>,
    /// Bounded, so that a runner cannot fill the server's memory. It ends when the link does, after
    /// an error if the protocol was broken. The link lasts for as long as this half is kept.
    pub from_runner: mpsc::Receiver<io::Result<FromRunner>>,
    /// One stream for each connection that the runner relays; each carries HTTP/1.1.
    pub connections: mpsc::Receiver<Stream>,
    /// Opens streams to the runner's own HTTP/1.1 service.
    pub opener: Opener,
}

impl Link {
    /// Never waits. A runner that has stopped reading loses its link, which `from_runner` tells.
    pub fn send(&mut self, message: ToRunner) {
        if !self.from_runner.is_closed()
            && let Err(TrySendError::Full(_)) = self.to_runner.try_send(message)
        {
            self.from_runner.close();
        }
    }
}

/// Links to the runner behind a byte stream, which ends any earlier link to it. A silent runner is
/// waited for without limit, and one of another `VERSION` is an `Unsupported` error.
pub async fn connect(
    input: impl AsyncRead + Send + Unpin + 'static,
    output: impl AsyncWrite + Send + Unpin + 'static,
) -> io::Result<Link> {
    let mut wire = Wire::new(input, output);
    // The nonce is no secret. It only has to differ from those of earlier connections.
    let nonce = RandomState::new().hash_one(());
    wire.open(nonce).await?;
    let version = loop {
        let opening = wire.next_opening().await?;
        if opening.nonce == nonce {
            break opening.version;
        }
    };
    if version != VERSION {
        let problem =
            format!("the runner speaks link version {version}, and this server {VERSION}");
        return Err(io::Error::new(io::ErrorKind::Unsupported, problem));
    }

    let (near, far) = wire::pipe();
    tokio::spawn(async move { wire.carry(nonce, far).await });
    let Mux { opener, inbound: connections, task } = Mux::spawn(near, yamux::Mode::Client);
    let mut stream = opener.open().await?;
    // The runner learns of the control stream from this byte, before there is anything to say.
    stream.write_u8(0).await?;

    let (to_runner, mut outgoing) = mpsc::channel(BACKLOG);
    let (incoming, from_runner) = mpsc::channel(control::QUEUE_LENGTH);
    tokio::spawn(async move {
        let outgoing = stream::poll_fn(|cx| outgoing.poll_recv(cx));
        let outgoing = outgoing.map(|message: ToRunner| Encoded::new(&message));
        let outcome = control::exchange(stream, outgoing, &incoming).await;
        drop(task);
        if let Err(error) = outcome {
            incoming.send(Err(error)).await.ok();
        }
    });
    Ok(Link { to_runner, from_runner, connections, opener })
}
