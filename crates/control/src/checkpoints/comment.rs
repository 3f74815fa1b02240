//! A comment on a line of a turn's diff, which reaches the agent as a message.

use ongoing_types::*;

use crate::{Caller, Control, Result, fields, threads, workspace};

const QUOTED_CHARS: usize = 500;

pub async fn comment(
    control: &Control,
    caller: &Caller,
    id: &ThreadId,
    turn: &TurnId,
    DiffComment { path, line, side, text }: DiffComment,
) -> Result<Event> {
    workspace::participants_thread(control, caller, id).await?;
    if text.trim().is_empty() {
        return Err(ApiError::invalid("text", "is empty. Write a comment.").into());
    }
    fields::at_most("text", &text, limits::MESSAGE_BYTES / 8)?;
    let diff = |path| super::diff(control, caller, id, turn, TurnDiffQuery { path });
    // A renamed file has the same lines only in the whole diff, which may lack a file of a long one.
    let mut file = diff(None).await?.files.into_iter().find(|file| file.path == path);
    if file.is_none() {
        file = diff(Some(path.clone())).await?.files.pop();
    }
    let file = file.ok_or_else(|| ApiError::invalid("path", "is not in this turn's diff."))?;
    let quoted = find_line(&file.diff, side, line)
        .ok_or_else(|| ApiError::invalid("line", "is not in this file's diff."))?;

    let which = if side == DiffSide::Old { "removed line" } else { "line" };
    let quoted = fields::shorten(quoted, QUOTED_CHARS);
    let text = format!("About your change to {path:?}, {which} {line}:\n> {quoted}\n\n{text}");
    let message = NewEvent::Message(NewMessage { text, ..NewMessage::default() });
    threads::post(control, caller, id, message).await
}

/// With the sign that it has in the hunks.
fn find_line(hunks: &str, side: DiffSide, wanted: u32) -> Option<&str> {
    let sign = if side == DiffSide::Old { '-' } else { '+' };
    let mut next = 0_u64;
    for line in hunks.lines() {
        if line.starts_with('@') {
            let range = line.split(' ').find_map(|word| word.strip_prefix(sign))?;
            next = range.split(',').next()?.parse::<u32>().ok()?.into();
        } else if line.starts_with([sign, ' ']) {
            if next == u64::from(wanted) {
                return Some(line);
            }
            next += 1;
        }
    }
    None
}
