//! `ongoing serve`.

use ongoing_control::{Clock, accounts::setup};

use crate::{Config, Server, memory, signals::StopSignals};

pub async fn run(config: Config) -> anyhow::Result<()> {
    // Each stream's reader and each sandbox holds a descriptor, and shells allow as few as 256.
    rlimit::increase_nofile_limit(65_536)?;
    memory::return_large_blocks();
    let mut signals = StopSignals::catch()?;
    let server = Server::start(config, Clock::default()).await?;

    println!("Listening on http://{}", server.address);
    match setup::invite_owner(&server.control).await? {
        Some(token) => println!(
            "Open this link to create the owner's account: {}/setup?token={token}",
            server.origin
        ),
        None => println!("Open {}", server.origin),
    }
    tracing::info!(release = env!("CARGO_PKG_VERSION"), address = %server.address, "Started");

    signals.next().await;
    tracing::info!("Stopping once the requests under way are done, or at a second signal");
    tokio::select! {
        () = server.stop() => {}
        () = signals.next() => {}
    }
    Ok(())
}
