//! The limits that the server enforces and the chat checks ahead of it.

use std::ops::RangeInclusive;

/// A JSON request body. It leaves room for the longest message with every character escaped.
pub const REQUEST_BYTES: usize = 2 * 1024 * 1024;
pub const MESSAGE_BYTES: usize = 256 * 1024;
/// Messages that may wait for one agent at once.
pub const WAITING_MESSAGES: usize = 100;
/// The files that come with one message.
pub const ATTACHMENTS: usize = 500;
/// A title, a name or a model's id.
pub const NAME_CHARS: usize = 200;
/// The reason given with a denial.
pub const REASON_CHARS: usize = 2_000;
pub const PASSWORD_CHARS: RangeInclusive<usize> = 8..=256;
pub const PAGE_ITEMS: RangeInclusive<u32> = 1..=1_000;
/// A tool's output that is longer than this is stored apart, and its event holds a preview.
pub const INLINE_OUTPUT_BYTES: usize = 16 * 1024;
/// What is kept of one tool's output.
pub const OUTPUT_BYTES: usize = 64 * 1024 * 1024;

const DAY: u32 = 24 * 60 * 60;

pub const IDLE_TIMEOUT_SECONDS: RangeInclusive<u32> = 1..=7 * DAY;
pub const PERMISSION_TIMEOUT_SECONDS: RangeInclusive<u32> = 1..=7 * DAY;
pub const TTL_SECONDS: RangeInclusive<u32> = 1..=3_650 * DAY;

/// Of one provider.
pub const FALLBACKS: usize = 5;
/// How long a provider may take to begin a streamed answer, unless it is set otherwise.
pub const FIRST_BYTE_TIMEOUT_SECONDS: u32 = 90;
/// How long it may then be silent, as a model that thinks can be.
pub const MODEL_IDLE_TIMEOUT_SECONDS: u32 = 180;
