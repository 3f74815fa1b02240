//! What the server asks of a runner's `/conversations/…` operations, to copy a CLI's saved
//! conversation from one thread's home to another's. Each file is named by its path in the home.

use ongoing_types::Agent;
use serde::{Deserialize, Serialize};

/// A conversation and those that it was branched from.
pub const MAX_FILES: usize = 100;
/// A CLI loads its whole transcript to resume, so a longer one is slow and may not fit in memory.
pub const TRANSCRIPT_BYTES: usize = 128 * 1024 * 1024;

/// Answered with the paths of the files that the CLI needs to resume it.
#[derive(Serialize, Deserialize)]
pub struct Lookup {
    pub agent: Agent,
    pub name: String,
}
