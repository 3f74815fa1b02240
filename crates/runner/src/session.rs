//! Joins the agent's adapter, which lasts as long as the sandbox, to links that come and go.

use std::{collections::HashSet, fs, io, time::Duration};

use ongoing_link::{
    Encoded, Opener, RunnerLink,
    protocol::{Report, ToRunner},
};
use ongoing_types::InputId;
use tokio::{
    sync::{mpsc, oneshot, watch},
    task, time,
};

use crate::{
    agents::{Command, Output},
    outbox::Outbox,
    terminals::busy,
    workspace,
};

/// The server may have been killed, and then no acknowledgement will come.
const FAREWELL_TIMEOUT: Duration = Duration::from_millis(250);

pub struct Session {
    /// `None` once the agent has been told to stop.
    commands: Option<mpsc::UnboundedSender<Command>>,
    opener: watch::Sender<Option<Opener>>,
    outbox: Outbox,
    delivered: HashSet<InputId>,
}

impl Session {
    /// `opener` is kept pointing at the latest link.
    pub fn new(
        commands: mpsc::UnboundedSender<Command>,
        opener: watch::Sender<Option<Opener>>,
    ) -> io::Result<Self> {
        let boot = fs::read_to_string("/proc/sys/kernel/random/uuid")?.trim().to_owned();
        let outbox = Outbox::new(boot)?;
        Ok(Self { commands: Some(commands), opener, outbox, delivered: HashSet::new() })
    }

    /// Runs until the adapter has ended and the server has its last words.
    pub async fn run(
        mut self,
        mut links: mpsc::Receiver<RunnerLink>,
        mut outputs: mpsc::Receiver<Output>,
        mut stop: oneshot::Receiver<()>,
    ) {
        let mut link: Option<RunnerLink> = None;
        let mut terminal_is_busy = false;
        loop {
            let is_stopping = self.commands.is_none();
            // Stopping must not wait for a server to make room.
            let has_room = is_stopping || !self.outbox.is_full();
            let (to_server, incoming) = (link.as_mut())
                .map(|link| (&link.to_server, (&mut link.from_server, &mut link.requests)))
                .unzip();
            let (from_server, requests) = incoming.unzip();
            tokio::select! {
                biased;
                _ = &mut stop, if !is_stopping => self.commands = None,
                next = links.recv(), if !is_stopping => match next {
                    Some(next) => {
                        self.opener.send_replace(Some(next.opener.clone()));
                        self.outbox.connect();
                        link = Some(next);
                    }
                    // With standard input closed, no server can reach this sandbox again.
                    None => self.commands = None,
                },
                Some(message) = async { Some(from_server?.recv().await) } => match message {
                    Some(Ok(message)) => self.obey(message),
                    _ => {
                        self.outbox.disconnect();
                        link = None;
                    }
                },
                Some(stream) = async { requests?.recv().await } => {
                    task::spawn_local(crate::tunnels::serve(stream));
                }
                Some(()) = send_next(&mut self.outbox, to_server) => {}
                is_busy = busy::changed_from(terminal_is_busy), if has_room => {
                    terminal_is_busy = is_busy;
                    self.outbox.push_report(Report::TerminalBusy(is_busy));
                }
                output = outputs.recv(), if has_room => match output {
                    Some(Output::Delta(delta)) => {
                        crate::pacing::note_word();
                        self.outbox.push_delta(delta);
                    }
                    Some(Output::Report(report)) => self.outbox.push_report(report),
                    None => break,
                },
            }
        }
        if let Some(link) = link {
            time::timeout(FAREWELL_TIMEOUT, self.flush(link)).await.ok();
        }
    }

    async fn flush(&mut self, mut link: RunnerLink) -> Option<()> {
        while send_next(&mut self.outbox, Some(&link.to_server)).await.is_some() {}
        while !self.outbox.is_empty() {
            self.obey(link.from_server.recv().await?.ok()?);
        }
        Some(())
    }

    fn obey(&mut self, message: ToRunner) {
        let command = match message {
            ToRunner::Ack(number) => return self.outbox.acknowledge(number),
            ToRunner::Network(setup) => return crate::relay::configure(&setup),
            ToRunner::Login(task) => Command::Login(task),
            ToRunner::Start(mut launch) => {
                // On a full disk, an agent without git's defaults can still make room.
                workspace::git::helper::configure(&mut launch).ok();
                Command::Start(launch)
            }
            ToRunner::Deliver { id, .. } if !self.delivered.insert(id.clone()) => return,
            ToRunner::Deliver { id, item } => Command::Deliver { id, item },
        };
        if let Some(commands) = &self.commands {
            commands.send(command).ok();
        }
    }
}

/// `None` if there is nothing to send, or nobody to send it to.
async fn send_next(outbox: &mut Outbox, to_server: Option<&mpsc::Sender<Encoded>>) -> Option<()> {
    let permit = to_server?.reserve().await.ok()?;
    permit.send(outbox.take_unsent()?);
    Some(())
}
