//! The runner's end: one link after another, as servers come and go.

use std::io;

use futures::{StreamExt, stream};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite},
    sync::mpsc,
};

use crate::{
    Encoded, Opener, Stream, VERSION, control,
    mux::Mux,
    protocol::ToRunner,
    wire::{self, Wire},
};

/// The runner's end of one link. Dropping it closes the link.
pub struct RunnerLink {
    /// Takes encoded `FromRunner` messages.
    pub to_server: mpsc::Sender<Encoded>,
    /// It ends when the link is closed or replaced. A server that is killed goes unnoticed.
    pub from_server: mpsc::Receiver<io::Result<ToRunner>>,
    pub opener: Opener,
    /// The streams that the server opens; each carries HTTP/1.1 or a `tunnel`.
    pub requests: mpsc::Receiver<Stream>,
}

/// Yields a link for each server that connects, and ends when the byte stream does.
pub fn listen(
    input: impl AsyncRead + Send + Unpin + 'static,
    output: impl AsyncWrite + Send + Unpin + 'static,
) -> mpsc::Receiver<RunnerLink> {
    let (links, receiver) = mpsc::channel(1);
    tokio::spawn(accept(Wire::new(input, output), links));
    receiver
}

pub(crate) async fn accept(
    mut wire: Wire<impl AsyncRead + Unpin, impl AsyncWrite + Unpin>,
    links: mpsc::Sender<RunnerLink>,
) -> io::Result<()> {
    let mut replacement = None;
    loop {
        let opening = match replacement.take() {
            Some(opening) => opening,
            None => wire.next_opening().await?,
        };
        // A server of another version gets its answer too, so that it can say what is wrong.
        wire.open(opening.nonce).await?;
        if opening.version == VERSION {
            let (near, far) = wire::pipe();
            tokio::spawn(serve(Mux::spawn(near, yamux::Mode::Server), links.clone()));
            replacement = wire.carry(opening.nonce, far).await?;
        }
    }
}

async fn serve(mut mux: Mux, links: mpsc::Sender<RunnerLink>) -> Option<()> {
    let mut stream = mux.inbound.recv().await?;
    stream.read_u8().await.ok()?;

    let (to_server, mut outgoing) = mpsc::channel(control::QUEUE_LENGTH);
    let (incoming, from_server) = mpsc::channel(control::QUEUE_LENGTH);
    let link = RunnerLink { to_server, from_server, opener: mux.opener, requests: mux.inbound };
    links.send(link).await.ok()?;
    drop(links);

    let outgoing = stream::poll_fn(|cx| outgoing.poll_recv(cx)).map(Ok);
    let error = control::exchange(stream, outgoing, &incoming).await.err()?;
    incoming.send(Err(error)).await.ok()
}
