//! The commands that are a client of a server, which they reach only through its public API.

mod api;
mod approvals;
mod apps;
mod arguments;
mod bring_back;
mod follow;
mod prompts;
mod run;
mod terminal;
mod threads;
mod transcript;
mod upload;
mod watch;
mod wording;

use std::{io, process::ExitCode};

use api::{Api, Connection};

/// The client's `ONGOING_*` variables, which a server in the same environment has to pass over.
pub const VARIABLES: [&str; 2] = ["url", "api_key"];

#[derive(clap::Subcommand)]
pub enum Command {
    /// Gives a task to a new thread, shows the work until it settles, and exits with its status
    #[command(after_help = STATUSES)]
    Run(Connected<run::Run>),
    /// Sends a message to a thread, and then does as `run` does
    #[command(after_help = STATUSES)]
    Send(Connected<run::Send>),
    /// Shows a thread's latest events, and follows it while it works
    Tail(Connected<threads::Tail>),
    /// Lists, stops and deletes threads
    Threads(Connected<threads::Threads>),
    /// Lists and answers permission requests and decisions
    Approvals(Connected<approvals::Approvals>),
    /// Lists, runs, pauses and resumes apps
    Apps(Connected<apps::Apps>),
}

#[derive(clap::Args)]
pub struct Connected<T: clap::Args> {
    #[command(flatten)]
    command: T,
    #[command(flatten)]
    connection: Connection,
}

const STATUSES: &str = "Exit status:
  0    The work completed
  1    It failed, or someone else stopped it
  2    The command was wrong or refused, or the server could not be reached
  3    The thread waits for a person
  124  The timeout passed
  130  Ctrl-C (143 for SIGTERM)";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Status {
    Completed = 0,
    Failed = 1,
    Trouble = 2,
    NeedsPerson = 3,
    TimedOut = 124,
    Interrupted = 130,
    /// What reads the output has left, as `head` does.
    BrokenPipe = 141,
    Terminated = 143,
}

impl Command {
    pub async fn run(self) -> ExitCode {
        let outcome = async {
            match self {
                Self::Run(it) => it.command.run(&Api::new(it.connection)?).await,
                Self::Send(it) => it.command.run(&Api::new(it.connection)?).await,
                Self::Tail(it) => it.command.run(&Api::new(it.connection)?).await,
                Self::Threads(it) => it.command.run(&Api::new(it.connection)?).await,
                Self::Approvals(it) => it.command.run(&Api::new(it.connection)?).await,
                Self::Apps(it) => it.command.run(&Api::new(it.connection)?).await,
            }
        };
        let status = outcome.await.unwrap_or_else(|error: anyhow::Error| {
            if error.downcast_ref().map(io::Error::kind) == Some(io::ErrorKind::BrokenPipe) {
                return Status::BrokenPipe;
            }
            terminal::note(format!("error: {error:#}"));
            Status::Trouble
        });
        ExitCode::from(status as u8)
    }
}
