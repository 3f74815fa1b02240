//! The first process of every sandbox. It drives the agent's CLI, and is the sandbox's only way out.

mod agents;
mod images;
mod init;
mod outbox;
mod pacing;
mod pause;
mod pod;
mod ports;
mod processes;
mod relay;
mod secrets;
mod session;
mod side_door;
mod terminals;
mod tunnels;
mod workspace;

use std::io;

use ongoing_link::RunnerLink;
use tokio::{
    net::unix::pipe,
    sync::{mpsc, oneshot, watch},
    task::LocalSet,
};

/// How far an adapter may run ahead of the outbox.
const OUTPUT_QUEUE_LENGTH: usize = 16;

fn main() -> io::Result<()> {
    if let Some(served) =
        workspace::git::helper::serve_if_asked().or_else(side_door::carry_if_asked)
    {
        return served;
    }
    let (input, output) = init::take_link()?;
    let dialling = pod::enter()?;
    init::supervise(move |stop| {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let outcome = LocalSet::new().block_on(&runtime, async {
            let links = match dialling {
                Some((address, greeting)) => ongoing_link::dial::dial(address, greeting),
                // Unchecked, because some engines connect a container with sockets, which work as well.
                None => side_door::open(ongoing_link::listen(
                    pipe::Receiver::from_owned_fd_unchecked(input)?,
                    pipe::Sender::from_owned_fd_unchecked(output)?,
                ))?,
            };
            run(links, stop).await
        });
        runtime.shutdown_background();
        outcome
    })
}

async fn run(links: mpsc::Receiver<RunnerLink>, stop: oneshot::Receiver<()>) -> io::Result<()> {
    let listener = ports::listen().await?;
    let relay_url = format!("http://localhost:{}", listener.local_addr()?.port());
    workspace::git::RELAY_URL.get_or_init(|| relay_url.clone());
    let (opener, openers) = watch::channel(None);
    relay::proxy::start(openers.clone()).await?;
    tokio::task::spawn_local(relay::serve(listener, openers));

    let (commands, for_agent) = mpsc::unbounded_channel();
    let (from_agent, outputs) = mpsc::channel(OUTPUT_QUEUE_LENGTH);
    let (from_turns, with_checkpoints) = mpsc::channel(OUTPUT_QUEUE_LENGTH);
    tokio::task::spawn_local(workspace::checkpoints::turns::add_checkpoints(outputs, from_turns));
    let session = session::Session::new(commands, opener)?;
    tokio::join!(
        agents::run(for_agent, from_agent, relay_url),
        session.run(links, with_checkpoints, stop)
    );
    Ok(())
}
