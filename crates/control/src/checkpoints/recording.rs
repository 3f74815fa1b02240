//! Keeps track of the turn that runs. It rides in the thread's row, so that starting a turn takes no
//! further statement, and gets a row of its own when it ends.

use ongoing_link::checkpoints::Checkpoint;

use super::step::Step;
use crate::{
    Control, Result,
    fields::shorten,
    store::{Connection, Sql},
    threads::{Edit, ThreadRow},
};

const PROBLEM_CHARS: usize = 500;

/// Just before `turn.started` is logged.
pub fn turn_started(thread: &mut ThreadRow) {
    let run = thread.run_id().cloned();
    if run.is_none() {
        thread.timeline.0.undoable.clear();
    }
    thread.turn_is_shared = false;
    thread.timeline.0.turn = Some(Step {
        seq: thread.last_seq + 1,
        turn_id: thread.turn_id.clone(),
        branched_from: thread.conversation.clone().zip(thread.branch_point.clone()),
        run,
        ..Step::default()
    });
}

/// The agent has taken the message that the log has at `seq`.
pub fn took_input(thread: &mut ThreadRow, seq: u64) {
    if let Some(turn) = thread.timeline.0.turn.as_mut().filter(|turn| seq < turn.seq) {
        turn.inputs.push(seq);
    }
}

pub fn reported(edit: &mut Edit<'_>, checkpoint: Checkpoint) {
    let timeline = &mut edit.thread.timeline.0;
    let Some(turn) = &mut timeline.turn else { return };
    match checkpoint {
        Checkpoint::Before(tree) => turn.before = Some(tree),
        Checkpoint::After { tree, changed_files } => {
            (turn.after, turn.changed_files) = (Some(tree), changed_files);
            timeline.problem = None;
        }
        Checkpoint::Failed(problem) => {
            let problem = shorten(&edit.scrubber.text(&problem), PROBLEM_CHARS);
            turn.problem = Some(problem.clone());
            if timeline.problem.replace(problem.clone()).as_ref() != Some(&problem) {
                edit.notice(format!(
                    "This turn has no checkpoint, so its changes to files cannot be shown. {problem}"
                ));
            }
        }
    }
}

/// Returns how many files it changed.
pub async fn turn_ended(edit: &mut Edit<'_>, cut_short: bool) -> Result<u32> {
    let Some(turn) = edit.thread.timeline.0.turn.take() else { return Ok(0) };
    // Of two turns that overlap, the first to end finds the other at work.
    let had_company = mark_neighbours(&mut edit.tx, &edit.thread).await?;
    let turn = Step {
        shared: edit.thread.turn_is_shared || edit.thread.terminal_is_busy || had_company,
        cut_short,
        ..turn
    };
    turn.insert(&mut edit.tx, &edit.thread.id).await?;
    Ok(turn.changed_files)
}

/// A command in a terminal may write at any time without printing anything. A turn that ends first
/// finds it running, and those that outlast it are marked here.
pub async fn terminal_changed(edit: &mut Edit<'_>, is_busy: bool) -> Result<()> {
    if std::mem::replace(&mut edit.thread.terminal_is_busy, is_busy) && !is_busy {
        (edit.thread.turn_is_shared, edit.thread.quiet_since) = (true, edit.now);
        mark_neighbours(&mut edit.tx, &edit.thread).await?;
    }
    Ok(())
}

/// The same for an agent's background commands, whose end need not set off a turn.
pub async fn background_changed(edit: &mut Edit<'_>, is_running: bool) -> Result<()> {
    if std::mem::replace(&mut edit.thread.background, is_running) && !is_running {
        mark_neighbours(&mut edit.tx, &edit.thread).await?;
    }
    Ok(())
}

/// A person or the platform is changing this thread's workspace, so the turns that run in it cannot
/// claim all that changes.
pub async fn note_outsider(control: &Control, thread: &ThreadRow) -> Result<()> {
    let unmarked = " AND turn_id IS NOT NULL AND turn_is_shared = 0";
    let any = in_workspace("SELECT 1 FROM threads", thread).push(unmarked);
    if any.exists(&mut *control.store.read().await?).await? {
        control.store.execute(in_workspace(MARK, thread).push(unmarked)).await?;
    }
    Ok(())
}

/// Marks the other threads that are at work in this one's workspace, and says whether there are any.
pub(super) async fn mark_neighbours(db: &mut Connection, thread: &ThreadRow) -> Result<bool> {
    let others = in_workspace(MARK, thread).push_with(" AND id <> ", &thread.id);
    Ok(others
        .push(" AND (turn_id IS NOT NULL OR background = 1 OR terminal_is_busy = 1)")
        .run(db)
        .await?
        > 0)
}

const MARK: &str = "UPDATE threads SET turn_is_shared = 1";

/// Written so that the planner stays on the small index of threads that are awake.
fn in_workspace(statement: &'static str, thread: &ThreadRow) -> Sql {
    Sql::new(statement)
        .push_with(" WHERE state IN ('starting', 'live') AND region_id = ", &thread.region_id)
        .push_with(" AND COALESCE(project_id, id) = ", &thread.workspace_id())
}
