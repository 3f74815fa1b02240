//! What a fresh conversation is told of the thread so far.

use std::collections::HashSet;

use ongoing_types::{
    Action, Block, Decision, DecisionStatus, Event, EventBody, InputId, ToolCall, WORKSPACE,
};

use crate::{
    Result, decisions, events, fields,
    store::{Connection, Json},
    threads::{ThreadRow, inbox},
};

const EVENTS: u64 = 1_000;
const LINE_CHARS: usize = 4_000;
const RUN_RESULTS: usize = 5;

/// In place of a conversation that was lost.
const FOR_CHAT: Purpose = Purpose {
    bytes: 60_000,
    opening: "This conversation began earlier, and your own memory does not hold it. Here is \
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
    let Purpose { bytes, opening } = if thread.run_id().is_some() { FOR_RUN } else { FOR_CHAT };
    let lines = lines(db, thread, bytes).await?;
    Ok((!lines.is_empty()).then(|| {
        format!(
            "{opening} It is history: act only on the message after it.\n\n{}",
            lines.join("\n\n")
        )
    }))
}

/// What a fork inherits of the thread's log, up to its `last_seq`.
pub async fn for_fork(db: &mut Connection, thread: &ThreadRow) -> Result<Vec<String>> {
    lines(db, thread, FOR_CHAT.bytes).await
}

/// Oldest first: what the thread inherited, as far as there is room, and then its own.
async fn lines(db: &mut Connection, thread: &ThreadRow, mut room: usize) -> Result<Vec<String>> {
    let log = events::tail(db, thread, EVENTS).await?;
    let waiting = inbox::entries(db, &thread.id).await?.into_iter().map(|entry| entry.id).collect();
    let inherited = sql!("SELECT lines FROM inheritances WHERE thread_id = $1", thread.id);
    let inherited: Option<(Json<Vec<String>>,)> = inherited.optional(db).await?;
    let inherited = inherited.filter(|_| thread.last_seq <= EVENTS).map(|(Json(lines),)| lines);

    let newest_first =
        newest_lines(&log, waiting).into_iter().chain(inherited.into_iter().flatten().rev());
    let mut lines = Vec::from_iter(newest_first.map_while(|line| {
        room = room.checked_sub(line.len())?;
        Some(line)
    }));
    lines.reverse();
    Ok(lines)
}

/// The conversation, newest first, without the messages that the agent never got. Of
/// the apps' runs, it has only the latest results, and the instruction of one that is half done.
fn newest_lines(log: &[Event], mut unseen: HashSet<InputId>) -> Vec<String> {
    let mut is_in_run = log.iter().rev().find_map(|event| match event.body {
        EventBody::AppRun { .. } => Some(true),
        EventBody::AppRunResult { .. } => Some(false),
        _ => None,
    }) == Some(true);
    let (mut lines, mut results, mut had_turn) = (Vec::new(), 0, false);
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
            EventBody::TurnStarted { .. } => {
                had_turn = true;
                continue;
            }
            EventBody::AppRun { app_name, instruction, .. } => {
                is_in_run = false;
                if results > 0 || !had_turn {
                    continue;
                }
                format!("A run of {app_name} has not ended yet. Its instruction: {instruction:?}")
            }
            EventBody::DecisionRequested(decision) => {
                format!("Asked as decision {}: {}", decision.id, decision.question.title)
            }
            EventBody::DecisionClosed(decision) if went_with_its_turn(decision, log) => continue,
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
        lines.push(fields::shorten(&line, LINE_CHARS));
    }
    lines
}

/// A rewind cancels the questions of the turns that it takes back, and logs that after them.
fn went_with_its_turn(decision: &Decision, log: &[Event]) -> bool {
    let asks_it = |event: &Event| match &event.body {
        EventBody::DecisionRequested(asked) => asked.id == decision.id,
        _ => false,
    };
    decision.status == DecisionStatus::Cancelled && !log.iter().any(asks_it)
}
