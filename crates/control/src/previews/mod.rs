//! Previews: a server in a sandbox, reached by a browser on a host name of its own.

mod address;
mod forward;
mod grants;

use ongoing_types::*;

pub use address::{Address, sources};
pub use forward::Visit;
pub use grants::{admit, redeem};

use crate::{Caller, Control, Result, fields, idempotency, threads, workspace::Presence};

/// The one path of a preview that is not its server's. Its query has `ticket`.
pub const ENTRY_PATH: &str = "/.ongoing/enter";

const MAX_PORTS: usize = 100;
const MAX_PROGRAM_CHARS: usize = 40;
const MAX_PATH_CHARS: usize = 2_000;

pub async fn ports(control: &Control, caller: &Caller, thread: &ThreadId) -> Result<Page<Port>> {
    let ports: Vec<Port> = match Presence::of(control, caller, thread).await?.runner().await? {
        Some(runner) => runner.json("/ports/list", &()).await?,
        None => Vec::new(),
    };
    let scrubber = control.secrets.of(caller.org());
    let vetted = |Port { port, program }| Port {
        port,
        program: program.map(|name| fields::shorten(&scrubber.text(&name), MAX_PROGRAM_CHARS)),
    };
    Ok(ports.into_iter().take(MAX_PORTS).map(vetted).collect())
}

pub async fn create(
    control: &Control,
    caller: &Caller,
    thread: &ThreadId,
    new: NewPreview,
) -> Result<PreviewTicket> {
    if Presence::of(control, caller, thread).await?.thread.state == ThreadState::Ended {
        return Err(threads::ended().into());
    }
    let address = Address { thread: thread.clone(), port: new.port.get() };
    let (origin, path) = (address.origin(control), new.path.as_deref().unwrap_or("/"));
    fields::at_most("path", path, MAX_PATH_CHARS)?;
    let start = url::Url::parse(&format!("{origin}{path}")).ok().filter(|_| path.starts_with('/'));
    let start = start.ok_or_else(|| ApiError::invalid("path", "must start with a slash."))?;

    let mut tx = control.store.write().await?;
    let (ticket, expires_at) =
        grants::issue(control, &mut tx, caller, &address, start.as_str()).await?;
    let url = format!("{origin}{ENTRY_PATH}?ticket={ticket}");
    idempotency::commit(control, caller, tx, PreviewTicket { url, origin, expires_at }).await
}
