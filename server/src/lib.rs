//! The `ongoing` binary: its commands, its configuration and its HTTP server.

// The type of a whole page is deeply nested.
#![recursion_limit = "512"]

mod backup;
mod client;
mod commands;
mod config;
mod embedded;
mod engines;
mod http;
mod logs;
mod memory;
mod peers;
mod server;
mod signals;
mod storage;

pub use commands::Cli;
pub use config::Config;
pub use server::Server;
