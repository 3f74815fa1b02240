//! The messages of the WebSocket at `/api/v1/stream`, one JSON object in each text frame.

use crate::{ApiError, Badges, Decision, Event, Thread, ThreadId};

/// How often the server sends `ping`. A client that hears nothing for longer should reconnect.
pub const HEARTBEAT_SECONDS: u64 = 15;

requests! {
    #[serde(tag = "type", rename_all_fields = "camelCase")]
    pub enum StreamRequest {
        /// Sends the thread's events after `since`, then follows it. Subscribing again restarts.
        Subscribe {
            thread_id: ThreadId,
            #[serde(default)]
            since: u64,
        },
        Unsubscribe { thread_id: ThreadId },
    }
}

answers! {
    #[cfg_attr(not(target_arch = "wasm32"), serde(tag = "type"))]
    #[serde(rename_all_fields = "camelCase")]
    pub enum StreamMessage {
        /// Changes are sent from here on, and earlier ones may have been missed: fetch the thread
        /// list now. It is the first message, and comes again if the client fell far behind.
        Ready,
        /// A thread of the organization was created or changed.
        Thread { thread: Box<Thread> },
        ThreadDeleted { thread_id: ThreadId },
        /// A decision of the organization was opened, extended or closed.
        Decision { decision: Box<Decision> },
        /// Something about a thread's apps has changed: fetch them again.
        Apps { thread_id: ThreadId },
        /// The counts of one member have changed.
        Badges { badges: Badges },
        Event { event: Box<Event> },
        Error { thread_id: Option<ThreadId>, error: ApiError },
        Ping,
    }
}
