//! A step of a thread's history: a turn or a rewind, with the snapshots around it.

use ongoing_link::checkpoints::{Author, Span, Tree};
use ongoing_types::{ApiError, ErrorCode, RunId, ThreadId, TurnId};
use serde::{Deserialize, Serialize};

use crate::{
    Result,
    store::{Connection, Json, Sql},
};

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Step {
    pub seq: u64,
    /// `None` for a rewind.
    pub turn_id: Option<TurnId>,
    /// The app's run that it is a turn of.
    pub run: Option<RunId>,
    /// Where the log has the messages that the turn took, of those from before it started.
    pub inputs: Vec<u64>,
    /// The conversation and the resume point, if the turn was the first of a branch.
    pub branched_from: Option<(String, String)>,
    /// The CLI never said that it had ended.
    pub cut_short: bool,

    pub before: Option<Tree>,
    pub after: Option<Tree>,
    /// Why a snapshot is missing.
    pub problem: Option<String>,
    pub changed_files: u32,
    /// Others may have changed the workspace meanwhile.
    pub shared: bool,
}

impl Step {
    pub async fn of_turn(db: &mut Connection, thread: &ThreadId, turn: &TurnId) -> Result<Self> {
        let found = load(db, of(thread).push_with(" AND turn_id = ", turn)).await?.pop();
        let message = "This thread has no such turn, or it has not ended yet. Check the id.";
        Ok(found.ok_or_else(|| ErrorCode::NotFound.because(message))?)
    }

    /// Oldest first.
    pub async fn since(db: &mut Connection, thread: &ThreadId, seq: u64) -> Result<Vec<Self>> {
        load(db, of(thread).push_with(" AND seq >= ", &seq).push(" ORDER BY seq")).await
    }

    /// Newest first.
    pub async fn turns_before(
        db: &mut Connection,
        thread: &ThreadId,
        seq: i64,
        count: usize,
    ) -> Result<Vec<Self>> {
        let turns = of(thread).push_with(" AND turn_id IS NOT NULL AND seq < ", &seq);
        load(db, turns.push_with(" ORDER BY seq DESC LIMIT ", &count)).await
    }

    pub async fn insert(&self, db: &mut Connection, thread: &ThreadId) -> Result<()> {
        let statement = sql!(
            "INSERT INTO checkpoints VALUES ($1, $2, $3, $4)",
            thread,
            self.seq,
            self.turn_id,
            Json(self.clone())
        );
        statement.run(db).await.map(drop)
    }

    /// Those before and after it, or `None` if it changed nothing.
    pub fn snapshots(&self) -> Result<Option<(Tree, Tree)>, ApiError> {
        match (self.before.clone(), self.after.clone(), self.problem.as_deref()) {
            (Some(before), Some(after), _) => Ok((before != after).then_some((before, after))),
            (None, _, None) => Ok(None),
            (.., problem) => Err(missing(problem.unwrap_or("Its sandbox stopped in mid-turn."))),
        }
    }
}

pub fn missing(problem: &str) -> ApiError {
    ErrorCode::NoCheckpoint.because(format!("This turn has no checkpoint. {problem}"))
}

/// Divides the time from these steps' first snapshot until now by who was at work. Where a snapshot
/// is missing, a step's changes cannot be told from those around it.
pub fn spans(steps: &[Step]) -> Vec<Span> {
    let mut spans = Vec::new();
    // The latest snapshot, and who has been at work since.
    let mut open: Option<(&Tree, Author)> = None;
    for step in steps {
        let Some(before) = &step.before else {
            open =
                open.map(|(from, by)| (from, step.problem.as_ref().map_or(by, |_| Author::Either)));
            continue;
        };
        spans.extend(open.map(|(from, by)| (from, Some(before), by)));
        open = Some((before, Author::Either));
        if let Some(after) = &step.after {
            let by = if step.shared { Author::Either } else { Author::Thread };
            spans.push((before, Some(after), by));
            open = Some((after, Author::Others));
        }
    }
    spans.extend(open.map(|(from, by)| (from, None, by)));
    let changing = spans.into_iter().filter(|(from, to, _)| Some(*from) != *to);
    changing.map(|(from, to, by)| Span { from: from.clone(), to: to.cloned(), by }).collect()
}

fn of(thread: &ThreadId) -> Sql {
    sql!("SELECT step FROM checkpoints WHERE thread_id = $1", thread)
}

async fn load(db: &mut Connection, query: Sql) -> Result<Vec<Step>> {
    Ok(query.all(db).await?.into_iter().map(|(Json(step),)| step).collect())
}
