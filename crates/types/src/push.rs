//! Notifications by Web Push.

use crate::{SubscriptionId, Timestamp};

words! {
    PushKind {
        Permission = "permission",
        Decision = "decision",
        FailedRun = "failedRun",
        FinishedTurn = "finishedTurn",
    }
}

requests! {
    /// What a browser's `PushSubscription.toJSON()` gives, with what is wanted of it.
    pub struct NewPushSubscription {
        pub endpoint: String,
        pub keys: PushKeys,
        /// Not used: the push service says when a subscription is over.
        pub expiration_time: Option<u64>,
        /// All of them by default.
        pub kinds: Option<Vec<PushKind>>,
        /// Of the device. By default, the endpoint's host.
        pub name: Option<String>,
    }

    /// Both in URL-safe Base64.
    pub struct PushKeys {
        pub p256dh: String,
        pub auth: String,
    }

    pub struct PushSubscriptionChange {
        pub kinds: Option<Vec<PushKind>>,
    }
}

answers! {
    pub struct PushSubscription {
        pub id: SubscriptionId,
        pub name: String,
        pub kinds: Vec<PushKind>,
        /// It was made in the session that asks, and so is this browser's.
        pub is_current: bool,
        pub created_at: Timestamp,
    }

    pub struct PushKey {
        /// The `applicationServerKey` to subscribe with.
        pub public_key: String,
    }

    pub struct PushTest {
        /// Null if the push service took the message.
        pub error: Option<String>,
    }
}
