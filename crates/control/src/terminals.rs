//! Terminals. The runner alone keeps them, so they outlast a server and go with their sandbox. Each
//! is its opener's, and nobody else finds it.

use std::{sync::Arc, time::Duration};

use ongoing_link::tunnel::{self, Destination, MAX_TERMINALS, NewTerminal, OwnTerminal};
pub use ongoing_link::tunnel::{FRAME_BYTES, Frame, Reader, Writer};
use ongoing_types::*;
use tokio::{
    sync::Notify,
    time::{sleep, timeout},
};
use tokio_util::task::AbortOnDropHandle;

pub use crate::driver::Activity;
use crate::{
    Caller, Control, Result,
    checkpoints::recording::note_outsider,
    driver::Place,
    idempotency,
    projects::variables,
    threads::Edit,
    tokens::new_id,
    workspace::{Presence, Runner, git},
};

const WAKE_PATIENCE: Duration = Duration::from_secs(120);
const LOOK_AGAIN: Duration = Duration::from_millis(20);
/// The turns that run are told of typing at most this often.
const USE_NOTED_EVERY: Duration = Duration::from_millis(100);

/// A terminal that the caller may use, if the runner has it.
pub struct Found {
    presence: Presence,
    runner: Runner,
    terminal: OwnTerminal,
}

/// One connection to a terminal.
pub struct Connection {
    pub keyboard: Writer<TerminalRequest>,
    pub screen: Reader<TerminalMessage>,
    /// To be told of every key and all output.
    pub activity: Activity,
    pub seat: Seat,
}

/// The right to use a connection.
pub struct Seat {
    /// To be told of all input and output, any of which may go with a change to a file.
    pub used: Arc<Notify>,
    found: Found,
    _place: Place,
}

pub async fn list(control: &Control, caller: &Caller, thread: &ThreadId) -> Result<Page<Terminal>> {
    let all: Vec<Terminal> = match Presence::of(control, caller, thread).await?.runner().await? {
        Some(runner) => runner.json("/terminals/list", caller.id()).await?,
        None => Vec::new(),
    };
    Ok(all.into_iter().take(MAX_TERMINALS).collect())
}

pub async fn open(control: &Control, caller: &Caller, id: &ThreadId) -> Result<Terminal> {
    let late = "The sandbox is not ready yet. Try again in a few minutes.";
    let woken = timeout(WAKE_PATIENCE, wake(control, caller, id)).await;
    let (Presence { thread, .. }, runner) =
        woken.map_err(|_| ErrorCode::Unavailable.because(late))??;
    if let Some(run) = &thread.runs.0.current {
        let app = &run.app_name;
        let message = format!("The app {app} is running. Open a terminal when it is done.");
        return Err(ErrorCode::Conflict.because(message).into());
    }

    let terminal = OwnTerminal { id: new_id(), owner: caller.id().clone() };
    let new = {
        let db = &mut *control.store.read().await?;
        let environment = match &thread.project_id {
            Some(project) => variables::environment(&control.store, db, project).await?,
            None => Vec::new(),
        };
        NewTerminal { terminal, environment, git: git::defaults(db, &thread).await? }
    };
    let opened: Terminal = runner.json("/terminals/open", &new).await?;
    runner.0.activity.note(control);
    idempotency::remember(control, caller, Terminal { id: new.terminal.id, ..opened }).await
}

pub async fn close(
    control: &Control,
    caller: &Caller,
    thread: &ThreadId,
    id: &TerminalId,
) -> Result<()> {
    find(control, caller, thread, id).await?.close().await
}

pub async fn find(
    control: &Control,
    caller: &Caller,
    thread: &ThreadId,
    id: &TerminalId,
) -> Result<Found> {
    let presence = Presence::of(control, caller, thread).await?;
    let runner = presence.runner().await?.ok_or_else(unknown)?;
    let terminal = OwnTerminal { id: id.clone(), owner: caller.id().clone() };
    Ok(Found { presence, runner, terminal })
}

impl Found {
    /// Takes the terminal over from any other connection.
    pub async fn connect(self) -> Result<Connection> {
        let opened = self.runner.tunnel(&Destination::Terminal(self.terminal.clone())).await?;
        let (stream, _place) = opened.map_err(|_| unknown())?;
        let (screen, keyboard) = tunnel::frames(stream);
        let activity = self.runner.0.activity.clone();
        Ok(Connection {
            keyboard,
            screen,
            activity,
            seat: Seat { used: Arc::default(), found: self, _place },
        })
    }

    async fn close(self) -> Result<()> {
        let was_open = self.runner.json("/terminals/close", &self.terminal).await?;
        if was_open { Ok(()) } else { Err(unknown().into()) }
    }
}

impl Seat {
    /// Runs `work`. If the person loses access first, their shell ends too.
    pub async fn during<T>(self, work: impl Future<Output = T>) -> Option<T> {
        let Self { used, mut found, _place } = self;
        let (control, thread) = (found.presence.control.clone(), found.presence.thread.clone());
        let noting = async move {
            loop {
                used.notified().await;
                _ = note_outsider(&control, &thread).await;
                sleep(USE_NOTED_EVERY).await;
            }
        };
        let _noting = AbortOnDropHandle::new(tokio::spawn(noting));
        let outcome = found.presence.during(work).await;
        found.runner.note_change();
        if outcome.is_none() {
            found.presence.control.clone().spawn(async { _ = found.close().await });
        }
        outcome
    }
}

/// Waits for the agent's own sandbox, since the one of a visit may be about to go.
async fn wake(control: &Control, caller: &Caller, id: &ThreadId) -> Result<(Presence, Runner)> {
    if !Presence::of(control, caller, id).await?.thread.has_sandbox() {
        let mut edit = Edit::by_participant(control, caller, id).await?;
        edit.wake()?;
        edit.commit().await?;
    }
    loop {
        let presence = Presence::of(control, caller, id).await?;
        if let Some(runner) = presence.runner().await? {
            return Ok((presence, runner));
        }
        if !presence.thread.is_awake() {
            let reason = presence.thread.state_reason.as_deref().unwrap_or("Try again.");
            let message = format!("The sandbox did not start. {reason}");
            return Err(ErrorCode::Unavailable.because(message).into());
        }
        sleep(LOOK_AGAIN).await;
    }
}

fn unknown() -> ApiError {
    ApiError::not_found("terminal")
}
