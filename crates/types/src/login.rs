//! A person's own subscription, to which the agent's CLI signs in.

use crate::{Agent, ThreadId, Timestamp};

impl Agent {
    /// What the subscription that it runs on is called.
    pub fn subscription(self) -> &'static str {
        match self {
            Self::Claude => "Claude",
            Self::Codex => "ChatGPT",
        }
    }
}

words! {
    LoginStatus {
        /// The thread is on a gateway provider.
        NotRequired = "not_required",
        SignedOut = "signed_out",
        /// A sign-in is under way.
        Pending = "pending",
        SignedIn = "signed_in",
        /// The vendor no longer accepts the login.
        Expired = "expired",
    }
}

impl LoginStatus {
    /// Whether there is a login to sign out of.
    pub fn is_connected(self) -> bool {
        matches!(self, Self::SignedIn | Self::Expired)
    }
}

answers! {
    pub struct LoginSummary {
        pub agent: Agent,
        pub region_id: String,
        pub status: LoginStatus,
    }

    /// Others than its owner see only the status.
    pub struct Login {
        pub agent: Agent,
        pub status: LoginStatus,
        pub account: Option<VendorAccount>,
        /// Where the person confirms a pending sign-in.
        pub url: Option<String>,
        /// What they enter there, for ChatGPT. Claude gives them a code to post instead.
        pub user_code: Option<String>,
        /// When the pending sign-in is given up.
        pub expires_at: Option<Timestamp>,
        /// Why the last sign-in failed.
        pub error: Option<String>,
        /// The threads that need it, the most recently active first. At most 200.
        pub threads: Vec<DependentThread>,
    }

    /// As the CLI describes it.
    #[derive(Default)]
    pub struct VendorAccount {
        pub email: Option<String>,
        pub plan: Option<String>,
    }

    pub struct DependentThread {
        pub id: ThreadId,
        pub title: String,
        /// The names of its apps.
        pub apps: Vec<String>,
    }
}

requests! {
    /// A login cannot leave its region, so a person signs in once in each.
    #[derive(Default)]
    pub struct LoginPlace {
        /// By default the first.
        pub region_id: Option<String>,
    }

    pub struct LoginCode {
        /// As Claude's page shows it. It goes to the CLI, and is neither stored nor logged.
        pub code: String,
    }

    pub struct PlacedLoginCode {
        /// As Claude's page shows it. It goes to the CLI, and is neither stored nor logged.
        pub code: String,
        /// The one that the sign-in was started in. By default the first.
        pub region_id: Option<String>,
    }
}
