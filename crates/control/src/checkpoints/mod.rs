//! Checkpoints: what each turn did to the workspace, and rewinds. The snapshots are the runner's,
//! and the server keeps only their ids.

pub mod rewind;

pub(crate) mod recording;
pub(crate) mod resume_points;

mod comment;
mod restoring;
mod step;
mod timeline;

use ongoing_link::checkpoints::{CALL_PATH, CheckpointCall};
use ongoing_types::{
    CheckpointDiff, Page, ThreadId, TurnDiffQuery, TurnId, TurnQuery, TurnSummary,
};

pub use comment::comment;
pub(crate) use restoring::try_again;
use step::Step;
pub(crate) use timeline::Timeline;

use crate::{
    Caller, Control, Result, fields,
    threads::ThreadRow,
    workspace::{self, Runner},
};

const PAGE_ITEMS: u32 = 100;

/// Newest first.
pub async fn turns(
    control: &Control,
    caller: &Caller,
    id: &ThreadId,
    TurnQuery { cursor, limit }: TurnQuery,
) -> Result<Page<TurnSummary>> {
    let size = fields::page_size(limit, PAGE_ITEMS)?;
    let before = fields::cursor::<TurnId>(cursor)?.map_or(i64::MAX, |(seq, _)| seq);
    let db = &mut *control.store.read().await?;
    let thread = ThreadRow::find(db, caller, id).await?;
    let summary = |step: Step| {
        Some(TurnSummary {
            undone: thread.timeline.0.is_undone(step.seq),
            checkpoint_error: step.snapshots().err().map(|error| error.message),
            id: step.turn_id?,
            seq: step.seq,
            changed_files: step.changed_files,
            shared: step.shared,
        })
    };
    let steps = Step::turns_before(db, id, before, size + 1).await?;
    let turns = steps.into_iter().filter_map(summary).collect();
    Ok(fields::page(turns, size, |turn: &TurnSummary| (turn.seq as i64, turn.id.to_string())))
}

pub async fn diff(
    control: &Control,
    caller: &Caller,
    id: &ThreadId,
    turn: &TurnId,
    TurnDiffQuery { path }: TurnDiffQuery,
) -> Result<CheckpointDiff> {
    let thread = workspace::readable(control, caller, id).await?;
    let step = Step::of_turn(&mut *control.store.read().await?, id, turn).await?;
    let Some((from, to)) = step.snapshots()? else { return Ok(CheckpointDiff::default()) };
    let call = CheckpointCall::Diff { from, to, path };
    let diff = Runner::of(control, &thread).await?.json(CALL_PATH, &call).await?;
    Ok(control.secrets.of(&thread.org_id).value(diff))
}
