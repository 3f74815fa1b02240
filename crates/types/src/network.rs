//! What a sandbox may reach.

use crate::Timestamp;

words! {
    /// What happens to a host that is on no allowlist.
    #[derive(Default)]
    NetworkPolicy {
        /// It opens a decision.
        #[default]
        Ask = "ask",
        /// It is allowed if it is public.
        Open = "open",
        Closed = "closed",
    }
}

requests! {
    #[derive(Default)]
    pub struct Network {
        pub policy: NetworkPolicy,
        /// The allowlist: `example.com`, or `*.example.com` for its subdomains.
        #[serde(default)]
        pub hosts: Vec<String>,
    }

    #[derive(Default)]
    pub struct OrganizationChange {
        pub name: Option<String>,
        pub network: Option<Network>,
    }
}

answers! {
    pub struct Organization {
        pub name: String,
        /// The policy with which new projects and ephemeral threads start, and the hosts that every
        /// thread may reach.
        pub network: Network,
    }

    /// A host that a thread has tried to reach.
    pub struct HostContact {
        pub host: String,
        /// Counts of connections.
        pub allowed: u64,
        pub refused: u64,
        /// Why the latest one was refused, if it was.
        pub refusal: Option<String>,
        pub last_at: Timestamp,
    }
}
