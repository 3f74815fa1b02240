//! `ongoing serve`.

use ongoing_control::{Clock, accounts::setup};
use tokio::signal::unix::{SignalKind, signal};

use crate::{Config, Server};

pub async fn run(config: Config) -> anyhow::Result<()> {
    // Each stream's reader and each sandbox holds a descriptor, and shells allow as few as 256.
    rlimit::increase_nofile_limit(65_536)?;
    let (mut interrupt, mut terminate) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let server = Server::start(config, Clock::default()).await?;

    println!("Listening on http://{}", server.address);
    match setup::invite_owner(&server.control).await? {
        Some(token) => println!(
            "Open this link to create the owner's account: {}/setup?token={token}",
            server.origin
        ),
        None => println!("Open {}", server.origin),
    }
    tokio::select! {
        _ = interrupt.recv() => {}
        _ = terminate.recv() => {}
    }
    server.stop().await;
    Ok(())
}
