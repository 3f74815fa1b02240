//! What the gateway does when a provider is slow or down.

use crate::{Agent, ProviderId, ProviderKind};

impl ProviderKind {
    pub fn stands_in_for(self, other: Self) -> bool {
        Agent::ALL.iter().any(|&agent| self.serves(agent) && other.serves(agent))
    }
}

requests! {
    #[derive(Default)]
    pub struct Routing {
        /// Tried in order after a failed connection, a timeout, 429 or 5xx, if no answer has begun.
        #[serde(default)]
        pub fallbacks: Vec<Fallback>,
        /// How long a streamed answer may take to begin. By default 90.
        pub first_byte_timeout_seconds: Option<u32>,
        /// How long an answer may then be silent. By default 180.
        pub idle_timeout_seconds: Option<u32>,
    }

    pub struct Fallback {
        pub provider_id: ProviderId,
        /// A model that none of these matches keeps its name.
        #[serde(default)]
        pub models: Vec<ModelMapping>,
    }

    pub struct ModelMapping {
        /// A `*` at its end stands for any ending. The closest match counts.
        pub from: String,
        pub to: String,
    }
}
