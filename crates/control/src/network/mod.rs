//! Which hosts a sandbox may reach.

mod allowlist;
mod contacts;
mod gate;
mod hosts;
mod rules;

use ongoing_link::protocol::NetworkSetup;
use ongoing_types::{OrgId, ThreadId};
use tokio::sync::watch;

pub(crate) use allowlist::{EVERY_HOST, check, cover, named, normalize};
pub use contacts::list as contacts;
pub(crate) use gate::Gate;
pub(crate) use hosts::{Hosts, beyond_reach};

use crate::{Control, decisions::subject, servers::Notice, store::Tx};

#[derive(Default)]
pub(crate) struct State {
    /// Has every open connection judged again.
    pub changes: watch::Sender<()>,
    tallies: contacts::Tallies,
}

/// For a request that the server makes on a thread's behalf, and that no policy judges.
pub(crate) fn record_contact(control: &Control, thread: &ThreadId, host: &str) {
    contacts::record(control, thread, host, contacts::Contact::Allowed);
}

/// To be called in every transaction that changes what a thread may reach.
pub(crate) fn changed(control: &Control, tx: &mut Tx, org: &OrgId) {
    tx.notify(Notice::NetworkChanged);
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
