//! Runs an agent's CLI, and translates between its protocol and the link's.
//!
//! Only `claude` and `codex` know a CLI. Each is an [`adapter::Adapter`], which turns the CLI's
//! lines into calls on a [`journal::Journal`]. The [`supervisor`] owns the process and the waiting.

pub mod bounds;
pub mod saved;

mod adapter;
mod backlog;
mod claude;
mod codex;
mod credentials;
mod edits;
mod journal;
mod login;
mod long_output;
mod process;
mod questions;
mod supervisor;
mod transcript;

#[cfg(test)]
mod fuzz;

use ongoing_link::{
    login::LoginTask,
    protocol::{Item, Launch, Report},
};
use ongoing_types::{Delta, InputId, WORKSPACE};
use tokio::sync::mpsc;

pub use process::variables;

#[derive(Debug)]
pub enum Command {
    Start(Launch),
    Deliver { id: InputId, item: Item },
    Login(LoginTask),
}

#[derive(Debug, PartialEq)]
pub enum Output {
    Delta(Delta),
    Report(Report),
}

/// Serves until `commands` closes, then lets the CLI save its state. While `output` is full, the
/// CLI is not read.
pub async fn run(
    commands: mpsc::UnboundedReceiver<Command>,
    output: mpsc::Sender<Output>,
    relay_url: String,
) {
    supervisor::Supervisor::new(relay_url).run(commands, output).await;
}

pub const HOME: &str = "/home/agent";

/// The platform's tools that ask first, like any tool that changes something. The others never do.
const ASKING_TOOLS: [&str; 4] =
    ["og_app_delete", "og_app_publish", "og_app_token_mint", "og_git_pull_request"];
/// One of the platform's tools may wait this long for a person.
const TOOL_TIMEOUT: std::time::Duration = std::time::Duration::from_hours(8 * 24);

/// Both CLIs insist on a key. The server puts the real one in its place.
const PLACEHOLDER_KEY: &str = "added-by-the-server";
