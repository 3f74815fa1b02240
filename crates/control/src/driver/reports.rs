//! What a runner's reports do to its thread. A runner is not trusted: it only ever speaks as the
//! agent of its own thread, and the server makes every id and time itself.

use ongoing_link::protocol::{Item, Report};
use ongoing_types::{Actor, ErrorCode, EventBody, Question, TurnId, TurnStatus, UndeliveredStatus};

use super::relay::Relay;
use crate::{
    Result,
    checkpoints::{recording, resume_points},
    decisions::{self, request::Request},
    events::outputs,
    fields::shorten,
    logins,
    permissions::{self, Ask},
    providers::catalogue,
    threads::{Edit, Setback, Trigger, inbox},
    tokens::new_id,
};

const MAX_QUESTIONS: usize = 10;
const NAME_CHARS: usize = 500;
const MESSAGE_CHARS: usize = 4_000;

/// What the session has to do next because of a report.
pub enum Sequel {
    /// Start the CLI again, since the conversation was lost for this reason.
    Relaunch(String),
    /// Remove the sandbox, since the CLI died of this.
    Bury(String),
}

pub async fn apply(edit: &mut Edit<'_>, report: Report, relay: &Relay) -> Result<Option<Sequel>> {
    // Scrubbed first, since a secret that is cut in two is no longer found.
    let scrubber = edit.scrubber.clone();
    let brief = |text: &str| shorten(&scrubber.text(text), MESSAGE_CHARS);
    let mut event = None;
    match report {
        Report::Ready => edit.transition(Trigger::AgentReady, None)?,
        Report::Exited { cause } => return Ok(Some(Sequel::Bury(brief(&cause)))),
        Report::Catalogue(models) if edit.thread.subscription().is_some() => {
            logins::remember_models(edit, &models).await?
        }
        Report::Catalogue(models) => {
            catalogue::remember(&mut edit.tx, &edit.thread.org_id, edit.thread.agent, &models)
                .await?;
        }
        Report::Run(run) => edit.thread.runs.0.reporting = run,
        // The runner may not have heard yet that a run has begun or was stopped.
        Report::Conversation(_) | Report::ConversationLost { .. }
            if edit.thread.runs.0.reporting.as_ref() != edit.thread.run_id() => {}
        Report::Conversation(name) => {
            edit.thread.set_conversation(Some(shorten(&name, NAME_CHARS)))
        }
        Report::ConversationLost { reason } => {
            edit.thread.set_conversation(None);
            return Ok(Some(Sequel::Relaunch(shorten(&reason, NAME_CHARS))));
        }
        Report::Consumed(id) => inbox::remove(edit, &id, None).await?,
        Report::Unconfirmed(id) => {
            inbox::remove(edit, &id, Some(UndeliveredStatus::Unconfirmed)).await?
        }
        Report::TurnStarted if edit.thread.turn_id.is_some() => {}
        Report::TurnStarted => {
            edit.transition(Trigger::AgentReady, None)?;
            let turn_id: TurnId = new_id();
            edit.thread.turn_id = Some(turn_id.clone());
            recording::turn_started(&mut edit.thread);
            event = Some(EventBody::TurnStarted { turn_id });
        }
        Report::TurnCompleted { status, usage, error, resume_point, login } => {
            if let Some(point) = resume_point {
                resume_points::keep(edit, &shorten(&point, NAME_CHARS)).await?;
            }
            let fault = relay.take_fault().filter(|_| status == TurnStatus::Failed);
            let reset = fault.as_ref().filter(|fault| fault.code == ErrorCode::UsageLimit);
            let setback = Setback::of(login, reset.and_then(|fault| fault.retry_after_seconds));
            let error = fault.map(|fault| fault.message).or(error.map(|error| brief(&error)));
            edit.complete_or_hold(status, usage, error, setback).await?;
        }
        Report::Checkpoint(checkpoint) => recording::reported(edit, checkpoint),
        Report::Login(_) => {}
        Report::Background(running) => recording::background_changed(edit, running).await?,
        Report::TerminalBusy(is_busy) => recording::terminal_changed(edit, is_busy).await?,
        Report::Text(block) => event = Some(EventBody::Text(block)),
        Report::Thinking(block) => event = Some(EventBody::Thinking(block)),
        Report::Plan(steps) => event = Some(EventBody::Plan { steps }),
        Report::Notice(message) => event = Some(EventBody::Notice { message: brief(&message) }),
        Report::ToolCall(call) => event = Some(EventBody::ToolCall(call)),
        Report::OutputPart { call_id, text } => outputs::add_part(edit, &call_id, &text).await?,
        Report::ToolResult { call_id, output, is_error } => {
            event = Some(EventBody::ToolResult(
                outputs::finish(edit, call_id, output, is_error).await?,
            ));
        }
        Report::PermissionAsked { key, call_id, tool, input, action } => {
            permissions::ask(
                edit,
                Ask { key: shorten(&key, NAME_CHARS), call_id, tool, input, action },
            )
            .await?;
        }
        Report::Asked { key, questions } => {
            park(edit, shorten(&key, NAME_CHARS), questions).await?
        }
        Report::PermissionWithdrawn { key } => permissions::withdraw(edit, Some(&key)).await?,
    }
    if let Some(body) = event {
        edit.log(Actor::Agent, body);
    }
    Ok(None)
}

/// Turns the CLI's own questions into decisions, and lets its turn go on.
async fn park(edit: &mut Edit<'_>, key: String, questions: Vec<Question>) -> Result<()> {
    let mut replies = Vec::new();
    for (index, question) in questions.into_iter().take(MAX_QUESTIONS).enumerate() {
        let key = edit.thread.key_in_sandbox(&format!("{key} {index}"));
        let parked = async {
            decisions::open(edit, Actor::Agent, &key, Request::new(question, None)?).await
        };
        replies.push(match parked.await {
            Ok(decision) => decisions::receipt(&decision),
            Err(refusal) if refusal.0.code.status() < 500 => {
                format!("The question was not asked: {refusal}")
            }
            Err(failure) => return Err(failure),
        });
    }
    inbox::add(edit, &new_id(), Item::Reply { key, text: replies.join("\n") }).await
}
