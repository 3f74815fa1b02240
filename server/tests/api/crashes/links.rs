//! A relay in front of Docker, in which a test cuts or stalls the links and nothing else.

use std::{
    io,
    sync::atomic::{AtomicBool, Ordering},
};

use tempfile::TempDir;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{UnixListener, UnixStream},
    sync::watch,
};
use tokio_util::task::AbortOnDropHandle;

const SOCKET: &str = "docker.sock";

pub struct Links {
    folder: TempDir,
    cuts: watch::Sender<()>,
    is_stalled: watch::Sender<bool>,
    _listener: AbortOnDropHandle<()>,
}

impl Links {
    pub fn start() -> Self {
        let folder = TempDir::new().unwrap();
        let listener = UnixListener::bind(folder.path().join(SOCKET)).unwrap();
        let (cuts, is_stalled) = (watch::Sender::new(()), watch::Sender::new(false));
        let senders = (cuts.clone(), is_stalled.clone());
        let listener = AbortOnDropHandle::new(tokio::spawn(async move {
            while let Ok((server, _)) = listener.accept().await {
                tokio::spawn(carry(server, senders.0.subscribe(), senders.1.subscribe()));
            }
        }));
        Self { folder, cuts, is_stalled, _listener: listener }
    }

    /// Has a server reach Docker through this relay.
    pub fn setting(&self) -> String {
        let socket = self.folder.path().join(SOCKET);
        format!("regions = [{{ id = 'local', docker_host = 'unix://{}' }}]\n", socket.display())
    }

    /// Breaks every link. What was on its way is lost.
    pub fn cut(&self) {
        self.cuts.send_replace(());
    }

    /// While they are stalled, what the runners say is kept from the server.
    pub fn stall(&self, is_stalled: bool) {
        self.is_stalled.send_replace(is_stalled);
    }
}

async fn carry(
    mut server: UnixStream,
    mut cuts: watch::Receiver<()>,
    mut is_stalled: watch::Receiver<bool>,
) -> io::Result<()> {
    let host = std::env::var("DOCKER_HOST").expect("DOCKER_HOST, which `scripts/env` sets");
    let mut engine = UnixStream::connect(host.trim_start_matches("unix://")).await?;
    let ((mut from_server, mut to_server), (mut from_engine, mut to_engine)) =
        (server.split(), engine.split());
    let is_link = AtomicBool::new(false);

    let up = async {
        let mut chunk = vec![0; 64 * 1024];
        while let length @ 1.. = from_server.read(&mut chunk).await? {
            if chunk[..length].windows(8).any(|bytes| bytes == b"/attach?") {
                is_link.store(true, Ordering::Relaxed);
            }
            to_engine.write_all(&chunk[..length]).await?;
        }
        Ok(())
    };
    let down = async {
        let mut chunk = vec![0; 64 * 1024];
        while let length @ 1.. = from_engine.read(&mut chunk).await? {
            if is_link.load(Ordering::Relaxed) {
                is_stalled.wait_for(|is_stalled| !is_stalled).await.map_err(io::Error::other)?;
            }
            to_server.write_all(&chunk[..length]).await?;
        }
        Ok(())
    };
    let cut = async { while cuts.changed().await.is_ok() && !is_link.load(Ordering::Relaxed) {} };
    tokio::select! {
        ended = up => ended,
        ended = down => ended,
        () = cut => Ok(()),
    }
}
