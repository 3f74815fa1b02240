//! The link: one multiplexed byte stream between the server and a runner, and what they say on it.

pub mod protocol;

use std::io;

use protocol::{FromRunner, ToRunner};
use tokio::sync::mpsc;

/// The server's end of a link. Dropping it closes the link and leaves the sandbox running.
pub struct Link {
    pub to_runner: mpsc::UnboundedSender<ToRunner>,
    /// Bounded, so that a runner cannot fill the server's memory. It ends when the link does.
    pub from_runner: mpsc::Receiver<io::Result<FromRunner>>,
    /// One stream for each connection that the runner relays; each carries HTTP/1.1.
    pub connections: mpsc::Receiver<Stream>,
}

pub type Stream = tokio_util::compat::Compat<yamux::Stream>;
