//! A visit: a sandbox in which no CLI runs, for the workspace of a thread that is not awake. It
//! leaves the thread's row and log alone.

use std::time::Duration;

use ongoing_types::{ApiError, ErrorCode};

use super::{
    outage,
    session::{Halt, Sandbox, Session},
    task::Driver,
};
use crate::{
    Result,
    threads::ThreadRow,
    workspace::{Gauge, Runner},
};

/// How long the sandbox stays after its last use.
const LINGER: Duration = Duration::from_secs(60);

/// If the thread wakes meanwhile, this leaves the sandbox with the driver.
pub(super) async fn run(driver: &mut Driver, thread: ThreadRow) -> Result<()> {
    let (control, door) = (&driver.control.clone(), driver.door.clone());
    let region_id = thread.region_id.clone();
    let visited = async {
        let mut session = Session::new(control, driver, thread)?;
        let mut sandbox = match session.driver.sandbox.take() {
            Some(sandbox) => sandbox,
            None => start(&mut session).await?,
        };
        let outcome = attend(&mut session, &mut sandbox).await;
        session.driver.sandbox = outcome.is_err().then_some(sandbox);
        outcome
    };
    match visited.await {
        Ok(()) | Err(Halt::Sleep) => {}
        Err(Halt::Died(cause) | Halt::Unreachable(cause)) => door.refuse(&unavailable(&cause)),
        Err(Halt::Superseded) => return Ok(()),
        Err(Halt::Failed(error)) => return Err(error),
    }
    door.close();
    let _ = driver.remove_sandbox(&region_id).await;
    // Those who queue for a slot go first, even if another request waits here already.
    driver.slot = None;
    Ok(())
}

pub(super) fn unavailable(cause: &str) -> ApiError {
    ErrorCode::Unavailable
        .because(format!("The workspace is out of reach, because no sandbox could start. {cause}"))
}

async fn start(session: &mut Session<'_>) -> Result<Sandbox, Halt> {
    if session.thread.project_id.is_some() {
        return Box::pin(session.start()).await;
    }
    // The request has woken this ephemeral thread, in vain.
    Err(Halt::Died(session.thread.state_reason.clone().unwrap_or_else(|| "Try again.".to_owned())))
}

/// Returns `Ok` when the sandbox is of no more use.
async fn attend(session: &mut Session<'_>, sandbox: &mut Sandbox) -> Result<(), Halt> {
    let (control, region, door) = (session.control, session.region, session.driver.door.clone());
    let Sandbox { link, relay, is_spent } = sandbox;
    let _gauge =
        Gauge::new(control, Runner(door.open(&link.opener)), session.thread.project_id.clone());
    let is_spent = *is_spent;
    let mut unused = std::pin::pin!(async {
        if is_spent {
            return door.close_when_vacant().await;
        }
        loop {
            door.vacant().await;
            tokio::select! {
                biased;
                () = door.entered() => continue,
                () = control.sleep(LINGER) => {}
            }
            if door.close_if_vacant() {
                break;
            }
        }
    });
    let mut cut_off = std::pin::pin!(outage::cut_off(region, link.opener.clone()));
    loop {
        tokio::select! {
            _ = session.driver.roused.changed() => session.refresh().await?,
            Some(stream) = link.connections.recv() => relay.serve(stream),
            () = door.crowded.notified() => match door.close_if_vacant() {
                true => return Ok(()),
                false => session.driver.keep_slot().await?,
            },
            () = link.opener.closed() => return Ok(()),
            () = &mut cut_off => return Ok(()),
            () = &mut unused => return Ok(()),
        }
    }
}
