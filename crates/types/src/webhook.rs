//! Subscriptions, by which an organization has its threads' events sent to a URL.

use crate::{DeliveryId, ThreadId, Timestamp, WebhookId};

/// In `kinds`, it stands for every kind of event, those of later releases included.
pub const EVERY_KIND: &str = "*";

words! {
    DeliveryStatus {
        /// It waits for its first attempt, or for another.
        Pending = "pending",
        Delivered = "delivered",
        /// No attempt succeeded for a day, or the receiver answered 410.
        Failed = "failed",
    }
}

answers! {
    pub struct Webhook {
        pub id: WebhookId,
        pub url: String,
        pub kinds: Vec<String>,
        /// Null for all of the organization's threads.
        pub thread_id: Option<ThreadId>,
        pub paused: bool,
        /// The latest attempt at any of its deliveries.
        pub last_attempt: Option<DeliveryAttempt>,
        pub created_at: Timestamp,
        /// `whsec_…`, which verifies the signatures. Only the answer that makes it holds it.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub secret: Option<String>,
    }

    /// One event on its way to one subscription.
    pub struct Delivery {
        /// Sent as `webhook-id` with every attempt.
        pub id: DeliveryId,
        pub thread_id: ThreadId,
        pub seq: u64,
        pub kind: String,
        pub status: DeliveryStatus,
        /// The last 20, oldest first.
        pub attempts: Vec<DeliveryAttempt>,
        pub next_attempt_at: Option<Timestamp>,
        pub created_at: Timestamp,
    }

    pub struct DeliveryAttempt {
        pub at: Timestamp,
        pub duration_ms: u64,
        /// Null if no answer came.
        pub response_status: Option<u16>,
        /// Why it failed. Null if the receiver answered 2xx.
        pub error: Option<String>,
    }

    /// A kind of event that can be subscribed to.
    pub struct EventKind {
        pub kind: String,
    }
}

requests! {
    pub struct NewWebhook {
        /// It gets a POST for each event.
        pub url: String,
        /// Kinds of events, or `*` for all. `assistant.delta` is not stored, and so is never sent.
        pub kinds: Vec<String>,
        /// By default, all of the organization's threads.
        pub thread_id: Option<ThreadId>,
    }

    /// An absent field stays as it is.
    #[derive(Default)]
    pub struct WebhookChange {
        /// Pending deliveries go there too.
        pub url: Option<String>,
        pub kinds: Option<Vec<String>>,
        /// While it is paused, new events are passed over and pending deliveries wait.
        pub paused: Option<bool>,
    }

    #[derive(Default)]
    pub struct DeliveryQuery {
        pub status: Option<DeliveryStatus>,
        pub cursor: Option<String>,
        /// 50 by default.
        pub limit: Option<u32>,
    }
}
