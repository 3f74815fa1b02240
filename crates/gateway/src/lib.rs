//! Everything that leaves a sandbox. A provider's key is added here, outside it.

pub mod guardrails;

mod address;
mod call;
mod catalogue;
mod client;
mod dial;
mod egress;
mod failure;
mod foreign_reasoning;
mod forward;
mod headers;
mod meter;
mod settings;
mod subscription;
mod target;
mod tokens;
mod translate;
mod upstream;
mod usage_limit;

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;

pub use address::{AddressRules, PrivateAddress, PrivateRange};
pub use call::{Call, Endpoint, MAX_REQUEST_BYTES, Wire};
pub use catalogue::ListedModel;
pub use egress::{Gatekeeper, Revocation, is_for_proxy};
pub use failure::{Answer, Failure, vendor_error};
pub use meter::Meter;
pub use settings::Settings;
pub use subscription::Vendor;
pub use target::Target;
pub use tokens::Tokens;
pub use translate::chat_effort;
pub use upstream::{Patience, Upstream, root_cause};
pub use usage_limit::BRIEF_WAIT;

pub struct Gateway {
    rules: Arc<AddressRules>,
    /// Says which hosts are reached through the operator's proxy.
    proxies: hyper_util::client::proxy::matcher::Matcher,
    certificates: settings::Certificates,
    clients: Mutex<HashMap<(client::Route, Option<std::time::Duration>), reqwest::Client>>,
    quirks: translate::Quirks,
}

impl Gateway {
    /// The error names the setting that is wrong.
    pub fn new(settings: Settings) -> Result<Self, String> {
        Ok(Self {
            proxies: settings.proxies()?,
            certificates: settings.certificates()?,
            rules: Arc::new(AddressRules { allow_private: settings.allow_private }),
            clients: Mutex::default(),
            quirks: translate::Quirks::default(),
        })
    }

    pub fn address_rules(&self) -> &AddressRules {
        &self.rules
    }

    /// The operator's CA certificates as PEM, without whatever else their files hold.
    pub fn extra_certificates(&self) -> &str {
        &self.certificates.pem
    }
}
