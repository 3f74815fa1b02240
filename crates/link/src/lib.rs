//! The link: one multiplexed byte stream between the server and a runner, and what they say on it.
//!
//! From the bottom up: `packet` lets one connection follow another on a byte stream that never
//! closes, `wire` turns a connection's packets into a byte stream of its own, `mux` divides that
//! into streams, and `control` carries the `protocol` on the first of them.

pub mod checkpoints;
pub mod conversations;
pub mod dial;
pub mod files;
pub mod git;
pub mod login;
pub mod protocol;
pub mod tunnel;

mod control;
mod mux;
mod packet;
mod runner;
mod server;
mod wire;

#[cfg(test)]
mod fuzz;

pub use control::Encoded;
pub use mux::{MAX_STREAMS, Mux, Opener, Stream};
pub use runner::{RunnerLink, listen};
pub use server::{Link, connect};
pub use yamux::Mode;

/// Raised whenever a server could misunderstand a runner that an earlier release started.
pub const VERSION: u32 = 1;

/// The argument with which the runner's program only carries a link to the runner that is running.
pub const SIDE_DOOR: &str = "side-door";
