//! Which hosts a sandbox may reach.

mod allowlist;
mod contacts;
mod gate;
mod hosts;
mod rules;

use ongoing_gateway::Target;
use ongoing_link::protocol::NetworkSetup;
use ongoing_types::{OrgId, ThreadId};
use parking_lot::Mutex;
use tokio::sync::watch;

pub(crate) use allowlist::check;
pub use contacts::list as contacts;
pub(crate) use gate::Gate;
pub(crate) use hosts::Hosts;

use crate::{Control, decisions::subject, store::Tx};

#[derive(Default)]
pub(crate) struct State {
    passes: Mutex<Vec<(ThreadId, String)>>,
    /// Has every open connection judged again.
    changes: watch::Sender<()>,
    tallies: contacts::Tallies,
}

/// While it is kept, its thread may reach its host under any policy.
#[must_use]
pub struct Pass {
    control: Control,
    entry: (ThreadId, String),
}

/// For an operation that a person started. The address rules still apply. `host` has no port.
pub fn pass(control: &Control, thread: &ThreadId, host: &str) -> Pass {
    let host = Target::parse_host(host).map(|host| host.to_string()).unwrap_or_default();
    let entry = (thread.clone(), host);
    control.network.passes.lock().push(entry.clone());
    Pass { control: control.clone(), entry }
}

/// To be called in every transaction that changes what a thread may reach.
pub(crate) fn changed(control: &Control, tx: &mut Tx, org: &OrgId) {
    let changes = control.network.changes.clone();
    tx.after_commit(move || changes.send_replace(()));
    subject::close_moot(control, tx, org);
}

/// What a runner needs to know before it starts anything.
pub(crate) fn setup(control: &Control) -> NetworkSetup {
    let gateway = &control.options.gateway;
    NetworkSetup {
        shares_loopback: gateway.address_rules().list_loopback(),
        certificates: gateway.extra_certificates().to_owned(),
    }
}

impl Drop for Pass {
    fn drop(&mut self) {
        let mut passes = self.control.network.passes.lock();
        if let Some(place) = passes.iter().position(|entry| *entry == self.entry) {
            passes.swap_remove(place);
        }
        self.control.network.changes.send_replace(());
    }
}
