//! Drives a real installation from outside, through its commands and its public API. Everything
//! here panics rather than returning an error, as a test would.

mod cable;
mod chat;
mod client;
mod cluster;
mod database;
mod installation;
mod issuer;
mod mailpit;
mod peer;
mod preview;
mod remote_engine;
mod s3;
mod terminal;

use std::{process::Command, time::Duration};

pub use cable::Cable;
pub use chat::{Chat, Log};
pub use client::{Answer, Client};
pub use cluster::Namespace;
pub use database::{Database, Scratch};
pub use installation::{Installation, MODEL_KEY};
pub use issuer::Issuer;
pub use mailpit::Mailpit;
pub use preview::Preview;
pub use remote_engine::RemoteEngine;
pub use s3::{S3, S3_SECRET};
pub use terminal::Terminal;
use tokio::net::TcpSocket;

/// Only there so that a broken test fails instead of hanging.
const PATIENCE: Duration = Duration::from_secs(90);

pub async fn patiently<T>(what: &str, work: impl Future<Output = T>) -> T {
    tokio::time::timeout(PATIENCE, work)
        .await
        .unwrap_or_else(|_| panic!("gave up waiting for {what}"))
}

/// For the few things that no event announces.
pub async fn eventually(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    patiently(what, async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    })
    .await;
}

/// A port for a server that sets `SO_REUSEADDR`, as Go's and Tokio's do. For as long as the socket
/// is kept, the system gives the port to nobody who asks for a free one. The socket never listens.
pub fn reserve_port() -> (TcpSocket, u16) {
    let socket = TcpSocket::new_v4().expect("a socket");
    // Only beside the wildcard does macOS let the server bind.
    let bound = socket.set_reuseaddr(true).and_then(|()| socket.bind(([0; 4], 0).into()));
    let address = bound.and_then(|()| socket.local_addr()).expect("a free port");
    (socket, address.port())
}

/// Runs the Docker command line, and gives its output's lines.
pub fn docker(arguments: &[&str]) -> Vec<String> {
    let output = Command::new("docker").args(arguments).output().expect("the `docker` command");
    assert!(
        output.status.success(),
        "docker {arguments:?}: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8_lossy(&output.stdout).lines().map(str::to_owned).collect()
}
