//! The audit log: who changed, approved or answered what.

use crate::{ApiKeyId, ThreadId, Timestamp, UserId};

words! {
    AuditOutcome {
        Done = "done",
        /// They lacked the right, or gave a wrong password.
        Refused = "refused",
        /// The client left before the answer, so it may or may not have been done.
        Interrupted = "interrupted",
    }
}

answers! {
    pub struct AuditEntry {
        pub created_at: Timestamp,
        /// Null for the operator, at the command line.
        pub user_id: Option<UserId>,
        pub user_name: String,
        /// Unlike their name, it is not theirs to choose.
        pub user_email: Option<String>,
        /// The API key that they used.
        pub key_id: Option<ApiKeyId>,
        /// The IP address that the request came from.
        pub address: Option<String>,
        /// The operation's tag in this reference.
        pub area: String,
        /// The operation's id in this reference. Posted events are `allow_permission`,
        /// `deny_permission`, `interrupt_turn` and `rename_thread`.
        pub action: String,
        pub outcome: AuditOutcome,
        pub thread_id: Option<ThreadId>,
        /// What was acted on or created.
        pub target_id: Option<String>,
        pub target_name: Option<String>,
        pub fields: Vec<AuditField>,
    }

    /// A field of the request.
    pub struct AuditField {
        pub name: String,
        /// Null for a field that may hold a secret or a person's words.
        pub value: Option<String>,
    }
}

requests! {
    #[derive(Default)]
    pub struct AuditQuery {
        pub user_id: Option<UserId>,
        pub area: Option<String>,
        pub action: Option<String>,
        pub outcome: Option<AuditOutcome>,
        pub thread_id: Option<ThreadId>,
        pub target_id: Option<String>,
        /// Only entries from this time on.
        pub since: Option<Timestamp>,
        /// Only entries before this time.
        pub before: Option<Timestamp>,
        /// 50 by default.
        pub limit: Option<u32>,
        pub cursor: Option<String>,
    }
}
