//! A person's own ways into a sandbox: terminals, and previews of the servers that run there.

use std::num::NonZeroU16;

use crate::{TerminalId, Timestamp};

answers! {
    /// A shell in a thread's sandbox. It lasts until it is closed or the sandbox stops.
    pub struct Terminal {
        pub id: TerminalId,
        /// Tells one person's terminals apart. It counts from 1.
        pub number: u8,
        /// Set once the shell has exited: its code, or 128 plus the signal that ended it.
        pub exit_code: Option<i32>,
    }

    /// A text message from a terminal's WebSocket.
    #[derive(Copy)]
    #[serde(tag = "type", rename_all_fields = "camelCase")]
    pub enum TerminalMessage {
        /// All output before this was a replay. It comes again at the end of a pause.
        Ready,
        /// An app runs in the thread. The shell stands still, and input is dropped.
        Paused,
        /// The last message, like the two that follow.
        Exited { exit_code: i32 },
        /// Another connection has taken the terminal over.
        Displaced,
        Closed,
    }

    /// A TCP port on which something listens in the sandbox.
    pub struct Port {
        pub port: u16,
        /// The name of the program.
        pub program: Option<String>,
    }

    pub struct PreviewTicket {
        /// Lets one browser in, once.
        pub url: String,
        /// The preview's own origin, which stays the same.
        pub origin: String,
        /// When `url` stops working.
        pub expires_at: Timestamp,
    }
}

requests! {
    /// A text message to a terminal's WebSocket.
    #[derive(Copy)]
    #[serde(tag = "type")]
    pub enum TerminalRequest {
        Resize { columns: NonZeroU16, rows: NonZeroU16 },
        /// So many more bytes of output are dealt with. Only for a connection with a `window`.
        Ack { bytes: u32 },
    }

    pub struct NewPreview {
        pub port: NonZeroU16,
        /// Where to start, with its query. By default `/`.
        pub path: Option<String>,
    }
}
