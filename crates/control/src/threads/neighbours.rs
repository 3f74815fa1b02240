//! Threads that work in the same workspace at the same time are told of each other.

use super::Edit;
use crate::Result;

/// Tells the person, and returns what to tell the agent, if this thread is about to start work
/// while others in its project are at it.
pub async fn warn(edit: &mut Edit<'_>) -> Result<Option<String>> {
    if edit.thread.is_busy() {
        return Ok(None);
    }
    // `|| ''` keeps the planner on the small index of threads that are awake.
    let query = sql!(
        "SELECT title FROM threads WHERE state IN ('starting', 'live') AND region_id = $1
         AND project_id || '' = $2 AND id <> $3 AND (turn_id IS NOT NULL OR waiting_messages > 0) LIMIT 5",
        edit.thread.region_id,
        edit.thread.project_id,
        edit.thread.id,
    );
    let titles = Vec::from_iter(
        query
            .all::<(String,)>(&mut edit.tx)
            .await?
            .into_iter()
            .map(|(title,)| format!("“{title}”")),
    );
    if titles.is_empty() {
        return Ok(None);
    }
    let fact = format!(
        "Also working in this project right now, on the same files: {}.",
        titles.join(", ")
    );
    edit.notice(&fact);
    Ok(Some(format!(
        "{fact} Leave changes that you did not make alone, and use a git worktree rather than switching branches."
    )))
}
