//! Relays HTTP from the sandbox's loopback to the server, one link stream for each connection.
//!
//! A server's restart is hidden from the CLI where that is safe. A request that has had no answer
//! is held, and repeated on the next link. One that was cut in the middle of its answer cannot be,
//! so its connection is closed and the CLI tries again.

pub mod proxy;

mod environment;

use std::{cell::RefCell, io, sync::Arc, time::Duration};

use ongoing_link::{MAX_STREAMS, Opener, Stream};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    sync::{Semaphore, watch},
    time,
};

pub use environment::{configure, proxy_environment};

/// More wait their turn. The proxy has a third of the link's streams, and the server the rest.
const MAX_CONNECTIONS: usize = MAX_STREAMS / 6;
/// A longer request is relayed too, but not repeated.
const REPLAY_BYTES: usize = 8 * 1024 * 1024;
const CHUNK_BYTES: usize = 16 * 1024;
/// A server that shuts down drops its streams just ahead of its link.
const SHUTDOWN_LAG: Duration = Duration::from_millis(500);
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);

/// `openers` holds the latest link, which may have ended.
pub async fn serve(listener: TcpListener, openers: watch::Receiver<Option<Opener>>) {
    accept(listener, MAX_CONNECTIONS, |client| relay(client, openers.clone())).await;
}

async fn accept<F>(listener: TcpListener, at_once: usize, serve: impl Fn(TcpStream) -> F)
where
    F: Future<Output = io::Result<()>> + 'static,
{
    let places = Arc::new(Semaphore::new(at_once));
    while let Ok(place) = places.clone().acquire_owned().await {
        let Ok((client, _)) = listener.accept().await else {
            time::sleep(ACCEPT_PAUSE).await;
            continue;
        };
        client.set_nodelay(true).ok();
        let serving = serve(client);
        tokio::task::spawn_local(async move {
            serving.await.ok();
            drop(place);
        });
    }
}

/// Waits for a link, if there is none.
async fn open(openers: &mut watch::Receiver<Option<Opener>>) -> io::Result<(Opener, Stream)> {
    loop {
        let is_up = |opener: &Option<Opener>| opener.as_ref().is_some_and(|it| !it.is_closed());
        let opener = openers.wait_for(is_up).await.map_err(io::Error::other)?.clone();
        if let Some(opener) = opener
            && let Ok(stream) = opener.open().await
        {
            return Ok((opener, stream));
        }
    }
}

async fn relay(
    mut client: TcpStream,
    mut openers: watch::Receiver<Option<Opener>>,
) -> io::Result<()> {
    let mut unanswered = Vec::new();
    loop {
        let (opener, stream) = open(&mut openers).await?;
        match exchange(&mut client, stream, unanswered).await? {
            Some(request) if time::timeout(SHUTDOWN_LAG, opener.closed()).await.is_ok() => {
                unanswered = request;
            }
            _ => return Ok(()),
        }
    }
}

/// Sends `unanswered`, then copies both ways until the stream ends. Returns what there is of a
/// request that has had no answer, if there is one.
async fn exchange(
    client: &mut TcpStream,
    stream: Stream,
    unanswered: Vec<u8>,
) -> io::Result<Option<Vec<u8>>> {
    let (mut from_client, mut to_client) = client.split();
    let (mut from_server, mut to_server) = tokio::io::split(stream);
    let repeated = unanswered.clone();
    let replay = RefCell::new(Replay::Request(unanswered));

    let upload = async {
        let mut is_open = to_server.write_all(&repeated).await.is_ok();
        drop(repeated);
        let mut chunk = vec![0; CHUNK_BYTES];
        while is_open {
            let length = from_client.read(&mut chunk).await?;
            if length == 0 {
                replay.replace(Replay::Impossible);
                to_server.shutdown().await.ok();
                break;
            }
            replay.borrow_mut().record(&chunk[..length]);
            is_open = to_server.write_all(&chunk[..length]).await.is_ok();
        }
        // The answer may still be on its way.
        std::future::pending::<io::Result<()>>().await
    };
    let download = async {
        let mut chunk = vec![0; CHUNK_BYTES];
        while let Ok(length @ 1..) = from_server.read(&mut chunk).await {
            replay.replace(Replay::Answered);
            crate::workspace::checkpoints::turns::until_taken().await;
            to_client.write_all(&chunk[..length]).await?;
        }
        io::Result::Ok(())
    };
    tokio::select! {
        failed = upload => failed?,
        ended = download => ended?,
    }
    Ok(match replay.into_inner() {
        Replay::Request(bytes) => Some(bytes),
        Replay::Answered | Replay::Impossible => None,
    })
}

/// What could be repeated of a connection that carries one request after another.
enum Replay {
    /// All that the client has sent since the connection began or the server last spoke.
    Request(Vec<u8>),
    Answered,
    Impossible,
}

impl Replay {
    fn record(&mut self, bytes: &[u8]) {
        match self {
            Self::Request(request) if request.len() + bytes.len() <= REPLAY_BYTES => {
                request.extend_from_slice(bytes);
            }
            // Anything else is the rest of a request that was answered early, or a tunnel's bytes.
            Self::Answered if begins_request(bytes) => *self = Self::Request(bytes.to_vec()),
            _ => *self = Self::Impossible,
        }
    }
}

fn begins_request(bytes: &[u8]) -> bool {
    let line = bytes.split(|byte| *byte == b'\n').next().unwrap_or_default();
    line.first().is_some_and(u8::is_ascii_uppercase) && line.ends_with(b" HTTP/1.1\r")
}

#[cfg(test)]
mod tests;
