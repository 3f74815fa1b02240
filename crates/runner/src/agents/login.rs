//! Runs a CLI's own sign-in or sign-out, in a sandbox that does nothing else.

use std::io;

use ongoing_link::{
    login::{LoginReport, LoginTask},
    protocol::Report,
};
use ongoing_types::Agent;
use serde_json::Value;
use tokio::sync::mpsc;

use super::{
    Command, Output, claude, codex,
    process::{Event, Process},
};

/// One CLI's side of a sign-in.
pub trait SignIn: Send {
    fn read(&mut self, line: &Value) -> Option<LoginReport>;

    /// Only a CLI that shows no code of its own needs one.
    fn enter(&mut self, _code: &str) {}
}

/// Serves until `commands` closes.
pub async fn run(
    task: LoginTask,
    commands: &mut mpsc::UnboundedReceiver<Command>,
    output: &mpsc::Sender<Output>,
) {
    let report = async |report| _ = output.send(Output::Report(Report::Login(report))).await;
    let outcome = match task {
        LoginTask::SignIn(agent) => sign_in(agent, commands, &report).await,
        LoginTask::SignOut(agent) => sign_out(agent).await,
        LoginTask::Code(_) => Err(io::Error::other("no sign-in is under way")),
    };
    let failed = |error| LoginReport::Failed(format!("The CLI could not run: {error}."));
    report(outcome.unwrap_or_else(failed)).await;
    while commands.recv().await.is_some() {}
}

async fn sign_in(
    agent: Agent,
    commands: &mut mpsc::UnboundedReceiver<Command>,
    report: &impl AsyncFn(LoginReport),
) -> io::Result<LoginReport> {
    let (mut process, mut dialogue): (Process, Box<dyn SignIn>) = match agent {
        Agent::Claude => claude::login::sign_in()?,
        Agent::Codex => codex::login::sign_in()?,
    };
    let outcome = loop {
        tokio::select! {
            command = commands.recv() => match command {
                Some(Command::Login(LoginTask::Code(code))) => dialogue.enter(&code),
                Some(_) => {}
                None => break LoginReport::Failed("The sign-in was stopped.".into()),
            },
            event = process.next() => match event {
                Event::Exited(how) => break LoginReport::Failed(format!("{} {how}", agent.product())),
                Event::Line(line) => match dialogue.read(&line) {
                    Some(prompt @ LoginReport::Prompt { .. }) => report(prompt).await,
                    Some(outcome) => break outcome,
                    None => {}
                },
            },
        }
    };
    // Others use the login from the report on, so this CLI must be done with it.
    process.stop().await;
    Ok(outcome)
}

async fn sign_out(agent: Agent) -> io::Result<LoginReport> {
    let mut command = match agent {
        Agent::Claude => claude::login::sign_out(),
        Agent::Codex => codex::login::sign_out()?,
    };
    command.output().await.map(|_| LoginReport::SignedOut)
}
