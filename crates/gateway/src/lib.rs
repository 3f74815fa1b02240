//! Everything that leaves a sandbox. A provider's key is added here, outside it.

mod address;
mod catalogue;
mod client;
mod forward;
mod upstream;

pub use address::{AddressRules, PrivateRange};
pub use catalogue::ListedModel;
pub use forward::refusal;
pub use upstream::Upstream;

use client::GuardedClients;

pub struct Gateway {
    clients: GuardedClients,
}

impl Gateway {
    pub fn new(rules: AddressRules) -> Self {
        Self { clients: GuardedClients::new(rules) }
    }
}
