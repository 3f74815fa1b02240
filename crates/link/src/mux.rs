//! Divides one connection into streams, each with flow control of its own.

use std::{future::poll_fn, io};

use tokio::{
    io::{AsyncRead, AsyncWrite},
    sync::{mpsc, oneshot},
};
use tokio_util::{
    compat::{Compat, FuturesAsyncReadCompatExt, TokioAsyncReadCompatExt},
    task::AbortOnDropHandle,
};
use yamux::{Config, Connection, Mode};

/// A side that opens more than this many streams at once loses the connection.
pub const MAX_STREAMS: usize = 192;

pub type Stream = Compat<yamux::Stream>;

/// Opens streams on one connection. The other side learns of a stream with its first bytes.
#[derive(Clone)]
pub struct Opener(mpsc::Sender<oneshot::Sender<Stream>>);

impl Opener {
    pub async fn open(&self) -> io::Result<Stream> {
        let (reply, stream) = oneshot::channel();
        // A refused request drops `reply`, which the next line reports.
        self.0.send(reply).await.ok();
        stream.await.map_err(|_| io::Error::new(io::ErrorKind::NotConnected, "the link is closed"))
    }

    /// Waits until the connection has ended.
    pub async fn closed(&self) {
        self.0.closed().await;
    }

    pub fn is_closed(&self) -> bool {
        self.0.is_closed()
    }
}

pub struct Mux {
    pub opener: Opener,
    pub inbound: mpsc::Receiver<Stream>,
    /// Dropping it ends the connection.
    pub task: AbortOnDropHandle<()>,
}

impl Mux {
    pub fn spawn(pipe: impl AsyncRead + AsyncWrite + Send + Unpin + 'static, mode: Mode) -> Self {
        // Windows never grow. That bounds what a runner can make the server hold, and how much of
        // a large transfer can queue ahead of a token.
        let mut config = Config::default();
        config.set_max_num_streams(MAX_STREAMS);
        config
            .set_max_connection_receive_window(Some(MAX_STREAMS * yamux::DEFAULT_CREDIT as usize));

        let (opener, requests) = mpsc::channel(1);
        let (accepted, inbound) = mpsc::channel(MAX_STREAMS);
        let connection = Connection::new(pipe.compat(), config, mode);
        let task = AbortOnDropHandle::new(tokio::spawn(drive(connection, requests, accepted)));
        Self { opener: Opener(opener), inbound, task }
    }
}

async fn drive(
    mut connection: Connection<Compat<impl AsyncRead + AsyncWrite + Unpin>>,
    mut requests: mpsc::Receiver<oneshot::Sender<Stream>>,
    accepted: mpsc::Sender<Stream>,
) {
    // A stream that nobody takes is dropped, which resets it.
    loop {
        tokio::select! {
            inbound = poll_fn(|cx| connection.poll_next_inbound(cx)) => {
                let Some(Ok(stream)) = inbound else { return };
                accepted.try_send(stream.compat()).ok();
            }
            Some(reply) = requests.recv() => {
                // This never waits: yamux does so only with more streams than `MAX_STREAMS`.
                let Ok(stream) = poll_fn(|cx| connection.poll_new_outbound(cx)).await else { return };
                reply.send(stream.compat()).ok();
            }
        }
    }
}
