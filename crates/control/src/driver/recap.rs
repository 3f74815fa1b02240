//! What a fresh conversation is told of the thread so far.

use std::collections::HashSet;

use ongoing_types::{Action, Block, Event, EventBody, InputId, ToolCall, WORKSPACE};

use crate::{
    Result, decisions, events, fields,
    store::Connection,
    threads::{ThreadRow, inbox},
};

const EVENTS: u64 = 1_000;
const LINE_CHARS: usize = 4_000;
const RUN_RESULTS: usize = 5;

/// In place of a conversation that was lost.
const FOR_CHAT: Purpose = Purpose {
    bytes: 60_000,
    opening: "This conversation began earlier, but your memory of it could not be restored. Here is \
              its latest part, from the thread's log.",
};
/// Every run pays for it, so it is short.
const FOR_RUN: Purpose = Purpose {
    bytes: 12_000,
    opening: "Here is the latest part of this thread's log, as background for a run of an app.",
};

struct Purpose {
    bytes: usize,
    opening: &'static str,
}

pub async fn recap(db: &mut Connection, thread: &ThreadRow) -> Result<Option<String>> {
    let log = events::tail(db, thread, EVENTS).await?;
    let waiting = inbox::entries(db, &thread.id).await?.into_iter().map(|entry| entry.id).collect();
    let is_in_run = thread.run_id().is_some();
    let Purpose { bytes, opening } = if is_in_run { FOR_RUN } else { FOR_CHAT };
    let lines = newest_lines(&log, waiting, is_in_run, bytes);
    Ok((!lines.is_empty()).then(|| {
        format!(
            "{opening} It is history: act only on the message after it.\n\n{}",
            lines.join("\n\n")
        )
    }))
}

/// The newest part of the conversation that fits, without the messages that the agent never got. Of
/// the apps' runs, it has only the latest results.
fn newest_lines(
    log: &[Event],
    mut unseen: HashSet<InputId>,
    mut is_in_run: bool,
    mut room: usize,
) -> Vec<String> {
    let (mut lines, mut results) = (Vec::new(), 0);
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
            EventBody::AppRunResult { app_name, status, summary, .. } => {
                (is_in_run, results) = (true, results + 1);
                if results > RUN_RESULTS {
                    continue;
                }
                format!("A run of {app_name} ended at {} as {status}: {summary:?}", event.ts)
            }
            EventBody::AppRun { .. } => {
                is_in_run = false;
                continue;
            }
            EventBody::DecisionRequested(decision) => {
                format!("Asked as decision {}: {}", decision.id, decision.question.title)
            }
            EventBody::DecisionClosed(decision)
                if !unseen.contains(&decisions::input_id(&decision.id)) =>
            {
                decisions::outcome(decision)
            }
            _ if is_in_run => continue,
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
            _ => continue,
        };
        let line = fields::shorten(&line, LINE_CHARS);
        let Some(left) = room.checked_sub(line.len()) else { break };
        room = left;
        lines.push(line);
    }
    lines.reverse();
    lines
}
