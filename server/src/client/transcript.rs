//! Shows a thread's events: the agent's text on standard output, and its steps on standard error.

use std::io::{self, IsTerminal};

use ongoing_types::*;

use super::{
    follow::Received,
    terminal::{self, note},
    wording::{self, gist, quoted},
};

pub struct Transcript {
    json: bool,
    /// Only a terminal gets text as it is written. A model's retry may take some of that back, and
    /// a script must get exactly what the log holds.
    live: bool,
    draft: Delta,
    /// What has been printed of the unfinished block.
    shown: String,
}

impl Transcript {
    pub fn new(json: bool) -> Self {
        let live = io::stdout().is_terminal();
        Self { json, live, draft: Delta::default(), shown: String::new() }
    }

    pub fn show(&mut self, event: &Received) -> io::Result<()> {
        match &event.body {
            _ if self.json => event.seq.map_or(Ok(()), |_| terminal::raw_json(&event.json)),
            Some(EventBody::Delta(delta)) if self.live => {
                self.draft.extend(delta);
                if self.draft.thinking {
                    Ok(())
                } else {
                    self.continue_with(&self.draft.text.clone())
                }
            }
            Some(EventBody::Text(Block { text, parent_id: None })) => {
                self.continue_with(text)?;
                self.end_block()
            }
            Some(body) => {
                if body.ends_draft() {
                    self.end_block()?;
                }
                if let Some(step) = step(body) {
                    // On a terminal, both outputs share the line that the text has begun.
                    note(if self.shown.is_empty() { step } else { format!("\n{step}") });
                }
                Ok(())
            }
            None => Ok(()),
        }
    }

    /// Prints what is new in the block, which after a reconnection comes whole again.
    fn continue_with(&mut self, block: &str) -> io::Result<()> {
        match block.strip_prefix(&self.shown) {
            Some(rest) => terminal::prose(rest)?,
            None if self.shown.starts_with(block) => return Ok(()),
            None => terminal::prose(&format!("\n{block}"))?,
        }
        block.clone_into(&mut self.shown);
        Ok(())
    }

    fn end_block(&mut self) -> io::Result<()> {
        self.draft = Delta::default();
        let shown = std::mem::take(&mut self.shown);
        if shown.is_empty() || shown.ends_with('\n') { Ok(()) } else { terminal::prose("\n") }
    }
}

fn step(event: &EventBody) -> Option<String> {
    Some(match event {
        EventBody::Message { text, behind_run: Some(_), .. } => {
            format!("> {}\nIt waits until an app’s run is over.", gist(text))
        }
        EventBody::Message { text, .. } => format!("> {}", gist(text)),
        EventBody::ToolCall(ToolCall { action, tool, input, parent_id, .. }) => {
            let indent = if parent_id.is_some() { "  " } else { "" };
            format!("{indent}• {}", gist(&wording::action(action, tool, input)))
        }
        EventBody::ToolResult(result) if result.is_error => {
            format!("  failed: {}", gist(&result.output))
        }
        EventBody::Plan { steps } => {
            let done = steps.iter().filter(|step| step.status == StepStatus::Completed).count();
            let current = steps.iter().find(|step| step.status == StepStatus::InProgress);
            let current = current.map(|step| format!(": {}", gist(&step.text)));
            format!("• Plan, {done} of {} done{}", steps.len(), current.unwrap_or_default())
        }
        EventBody::PermissionResponse(PermissionResponse { behavior, reason, .. }) => {
            let outcome = if *behavior == Behavior::Allow { "Allowed" } else { "Denied" };
            with_detail(outcome, reason.as_deref())
        }
        EventBody::DecisionClosed(decision) => {
            format!("The decision “{}” is {}.", decision.question.title, decision.status)
        }
        EventBody::State { state: ThreadState::SpawnFailed, reason } => {
            with_detail("The thread could not start", reason.as_deref())
        }
        EventBody::State { state: ThreadState::Ended, reason } => {
            with_detail("The thread has ended", reason.as_deref())
        }
        EventBody::State { state: ThreadState::Starting | ThreadState::Live, reason } => {
            reason.clone()?
        }
        EventBody::TurnCompleted { status: TurnStatus::Interrupted, .. } => "Interrupted.".into(),
        EventBody::TurnCompleted { status: TurnStatus::Failed, error, .. } => {
            with_detail("The turn failed", error.as_deref())
        }
        EventBody::Rewound { .. } => "Rewound to before an earlier turn.".into(),
        EventBody::RewindUndone { .. } => "The rewind was undone.".into(),
        EventBody::Undelivered { text, .. } => {
            with_detail("A message may not have reached the agent", Some(&gist(text)))
        }
        EventBody::AppRun { app_name, .. } => format!("The app {app_name} runs."),
        EventBody::AppRunResult { status, summary, .. } => {
            with_detail(&format!("The run’s status is {status}"), Some(summary))
        }
        EventBody::Notice { message }
        | EventBody::Error { message }
        | EventBody::Guardrail { message, .. }
        | EventBody::AuthRequired { message } => message.clone(),
        _ => return None,
    })
}

fn with_detail(what: &str, detail: Option<&str>) -> String {
    detail.map_or_else(|| format!("{what}."), |detail| format!("{what}:\n{}", quoted(detail)))
}
