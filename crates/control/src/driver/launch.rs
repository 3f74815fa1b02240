//! What an agent is told as it starts.

use std::collections::HashSet;

use ongoing_link::protocol::{Conversation, Launch};
use ongoing_types::{Action, Block, Event, EventBody, InputId, Project, ToolCall, WORKSPACE};

use crate::{
    Control, Result, decisions, events, fields,
    projects::{self, variables},
    store::Connection,
    threads::{ThreadRow, inbox},
};

const RECAP_EVENTS: u64 = 1_000;
const RECAP_BYTES: usize = 60_000;
const RECAP_LINE_CHARS: usize = 4_000;

pub async fn launch(control: &Control, thread: &ThreadRow) -> Result<Launch> {
    let db = &mut *control.store.read().await?;
    let conversation = match &thread.conversation {
        Some(name) => Conversation::Resume(name.clone()),
        None => Conversation::Fresh { recap: recap(db, thread).await? },
    };
    let project = projects::load(db, &thread.project_id).await?;
    let environment = match &project {
        Some(project) => variables::environment(&control.store, db, &project.id).await?,
        None => Vec::new(),
    };
    Ok(Launch {
        agent: thread.agent,
        subscription: thread.subscription().is_some(),
        tuning: thread.tuning(),
        conversation,
        instructions: instructions(project.as_ref(), &environment),
        trust_workspace: project.is_some_and(|project| project.trusted),
        environment,
        git: crate::workspace::git::defaults(db, thread).await?,
    })
}

fn instructions(project: Option<&Project>, environment: &[(String, String)]) -> String {
    let mut parts = vec![include_str!("instructions.md").to_owned()];
    parts.push(match project {
        Some(_) => "/workspace and your home folder last, and the project's other threads share /workspace.".into(),
        None => "This thread is ephemeral: every file is lost when the sandbox stops.".into(),
    });
    if !environment.is_empty() {
        let names: Vec<_> = environment.iter().map(|(name, _)| name.as_str()).collect();
        parts.push(format!("The project sets these environment variables: {}.", names.join(", ")));
    }
    let standing =
        project.map(|project| project.instructions.trim()).filter(|text| !text.is_empty());
    parts.extend(
        standing
            .map(|text| format!("The person's standing instructions for this project:\n\n{text}")),
    );
    parts.join("\n\n")
}

async fn recap(db: &mut Connection, thread: &ThreadRow) -> Result<Option<String>> {
    let log = events::tail(db, thread, RECAP_EVENTS).await?;
    let waiting = inbox::entries(db, &thread.id).await?.into_iter().map(|entry| entry.id).collect();
    Ok(summarize(&log, waiting))
}

/// The newest part of the conversation that fits, without the messages that the agent never got.
fn summarize(log: &[Event], mut unseen: HashSet<InputId>) -> Option<String> {
    let (mut lines, mut bytes) = (Vec::new(), 0);
    for event in log.iter().rev() {
        let line = match &event.body {
            EventBody::Undelivered { input_id, .. } => {
                unseen.insert(input_id.clone());
                continue;
            }
            EventBody::Message { input_id, text, attachments, .. }
                if !unseen.contains(input_id) =>
            {
                let files =
                    attachments.iter().map(|file| format!("\nAttached: {WORKSPACE}/{}", file.path));
                format!("Person: {text}{}", String::from_iter(files))
            }
            EventBody::Text(Block { text, parent_id: None }) => format!("You: {text}"),
            EventBody::ToolCall(ToolCall {
                action: Action::Command { command },
                parent_id: None,
                ..
            }) => {
                format!("You ran: {}", fields::shorten(command, 200))
            }
            EventBody::ToolCall(ToolCall { action: Action::Edit { files }, .. }) => {
                let paths: Vec<_> = files.iter().map(|file| file.path.as_str()).collect();
                format!("You edited: {}", paths.join(", "))
            }
            EventBody::DecisionRequested(decision) => {
                format!("Asked as decision {}: {}", decision.id, decision.question.title)
            }
            EventBody::DecisionClosed(decision)
                if !unseen.contains(&decisions::input_id(&decision.id)) =>
            {
                decisions::outcome(decision)
            }
            _ => continue,
        };
        let line = fields::shorten(&line, RECAP_LINE_CHARS);
        bytes += line.len();
        if bytes > RECAP_BYTES {
            break;
        }
        lines.push(line);
    }
    lines.reverse();
    (!lines.is_empty()).then(|| {
        format!(
            "This conversation began earlier, but your memory of it could not be restored. Here is its \
             latest part, from the thread's log. It is history: act only on the message after it.\n\n{}",
            lines.join("\n\n")
        )
    })
}
