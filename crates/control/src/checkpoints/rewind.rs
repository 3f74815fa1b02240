//! Works out what a rewind, or the undoing of one, comes to. `restoring` then carries it out.

use ongoing_link::checkpoints::{Author, CALL_PATH, CheckpointCall, Plan};
use ongoing_types::*;

use super::{
    restoring::{self, Goal, Purpose},
    resume_points,
    step::{self, Step},
    timeline::{Place, merged},
};
use crate::{
    Caller, Control, Result, events,
    store::Connection,
    threads::{self, ThreadRow},
    workspace::{self, Runner, participants_thread},
};

/// How many turns are read at once, in looking back for one.
const PAGE: usize = 200;
const NAMED_CONFLICTS: usize = 5;

pub async fn preview(
    control: &Control,
    caller: &Caller,
    id: &ThreadId,
    turn: &TurnId,
) -> Result<Rewind> {
    let thread = workspace::readable(control, caller, id).await?;
    Ok(Route::back_to(control, &thread, turn).await?.plan(control, &thread, false).await?.1)
}

pub async fn rewind(
    control: &Control,
    caller: &Caller,
    id: &ThreadId,
    NewRewind { turn_id, force, keep_files }: NewRewind,
) -> Result<Rewind> {
    let thread = participants_thread(control, caller, id).await?;
    let route = Route::back_to(control, &thread, &turn_id).await?;
    route.take(control, caller, &thread, UndoRewind { force, keep_files }).await
}

pub async fn preview_undo(control: &Control, caller: &Caller, id: &ThreadId) -> Result<Rewind> {
    let thread = workspace::readable(control, caller, id).await?;
    Ok(Route::of_undo(&thread)?.plan(control, &thread, false).await?.1)
}

pub async fn undo(
    control: &Control,
    caller: &Caller,
    id: &ThreadId,
    wish: UndoRewind,
) -> Result<Rewind> {
    let thread = participants_thread(control, caller, id).await?;
    Route::of_undo(&thread)?.take(control, caller, &thread, wish).await
}

pub(super) fn require_rest(thread: &ThreadRow) -> Result<(), ApiError> {
    let is_at_work = thread.is_busy() || thread.waiting_messages > 0 || thread.run_id().is_some();
    let message = match thread.state {
        ThreadState::Ended => return Err(threads::ended()),
        _ if thread.timeline.0.is_rewinding() => "A rewind is under way. Try again after it.",
        _ if is_at_work || thread.is_held() => {
            "The agent is at work, or has work waiting. Stop it, or let it finish, and then rewind."
        }
        _ => return Ok(()),
    };
    Err(ErrorCode::ThreadBusy.because(message))
}

/// Where a thread is to go, and the steps whose changes to files are taken back on the way.
struct Route {
    goal: Goal,
    steps: Vec<Step>,
    message: Option<String>,
}

impl Route {
    async fn back_to(control: &Control, thread: &ThreadRow, turn: &TurnId) -> Result<Self> {
        require_rest(thread)?;
        let (db, timeline) = (&mut *control.store.read().await?, &thread.timeline.0);
        let mut first = Step::of_turn(db, &thread.id, turn).await?;
        if timeline.is_undone(first.seq) {
            let message = "That turn has been undone already. Choose one that still counts.";
            return Err(ErrorCode::Conflict.because(message).at("turnId").into());
        }
        // A run is undone as a whole, since its conversation cannot go on.
        while first.run.is_some()
            && let Some(earlier) =
                Step::turns_before(db, &thread.id, first.seq as i64, 1).await?.pop()
            && earlier.run == first.run
        {
            first = earlier;
        }
        let steps = Step::since(db, &thread.id, first.seq).await?;
        let counts = |step: &&Step| step.turn_id.is_some() && !timeline.is_undone(step.seq);
        let turns = Vec::from_iter(steps.iter().filter(counts));

        let mut undone = timeline.undone.clone();
        undone.push(SeqRange { from: first.seq, to: thread.last_seq });
        let mut texts = Vec::new();
        for &seq in turns.iter().flat_map(|turn| &turn.inputs).filter(|seq| **seq < first.seq) {
            match events::at(db, &thread.id, seq).await?.map(|event| event.body) {
                Some(EventBody::Message { text, .. }) => texts.push(text),
                Some(EventBody::DecisionClosed(_) | EventBody::AppRun { .. }) => {}
                _ => continue,
            }
            undone.push(SeqRange { from: seq, to: seq });
        }
        let (conversation, branch_point) = match turns.iter().find(|turn| turn.run.is_none()) {
            Some(in_chat) => conversation_before(db, thread, in_chat).await?.unzip(),
            None => (thread.conversation.clone(), thread.branch_point.clone()),
        };
        let started = events::at(db, &thread.id, first.seq).await?;
        let since = started.map_or(thread.created_at, |event| event.ts);
        let goal = Goal {
            purpose: Purpose::Rewind { turn_id: turn.clone(), since },
            turn_ids: turns.iter().filter_map(|turn| turn.turn_id.clone()).collect(),
            place: Place { conversation, branch_point, undone: merged(undone) },
        };
        Ok(Self { goal, steps, message: (!texts.is_empty()).then(|| texts.join("\n\n")) })
    }

    fn of_undo(thread: &ThreadRow) -> Result<Self> {
        require_rest(thread)?;
        let message = "There is no rewind to undo. One can be undone until the chat's next turn.";
        let latest = thread.timeline.0.undoable.last().cloned();
        let latest = latest.ok_or_else(|| ErrorCode::Conflict.because(message))?;
        let goal = Goal { purpose: Purpose::Undo, turn_ids: latest.turn_ids, place: latest.left };
        Ok(Self { goal, steps: vec![latest.step], message: None })
    }

    /// It needs the sandbox only if the thread may have changed files.
    async fn plan(
        &self,
        control: &Control,
        thread: &ThreadRow,
        keep_files: bool,
    ) -> Result<(Option<Step>, Rewind)> {
        let (turn_ids, message) = (self.goal.turn_ids.clone(), self.message.clone());
        let rewind = Rewind { turn_ids, message, ..Rewind::default() };
        // A turn without either has died before it could use a tool.
        let first = self.steps.iter().find(|step| step.before.is_some() || step.problem.is_some());
        let Some(first) = first.filter(|_| !keep_files) else { return Ok((None, rewind)) };
        let target = first.before.clone();
        let target =
            target.ok_or_else(|| step::missing(first.problem.as_deref().unwrap_or_default()))?;
        let spans = step::spans(&self.steps);
        if spans.iter().all(|span| span.by == Author::Others) {
            return Ok((None, rewind));
        }
        let call = CheckpointCall::Plan { target, spans };
        let Plan { from, to, changes: diff, conflicts } =
            Runner::of(control, thread).await?.json(CALL_PATH, &call).await?;
        let (changed_files, diff) =
            (diff.total_files, control.secrets.of(&thread.org_id).value(diff));
        let step = Step { before: Some(from), after: Some(to), changed_files, ..Step::default() };
        Ok((Some(step), Rewind { diff, conflicts, ..rewind }))
    }

    async fn take(
        self,
        control: &Control,
        caller: &Caller,
        thread: &ThreadRow,
        UndoRewind { force, keep_files }: UndoRewind,
    ) -> Result<Rewind> {
        let (step, rewind) = self.plan(control, thread, keep_files).await?;
        if !force && !rewind.conflicts.is_empty() {
            return Err(conflict(&rewind.conflicts).into());
        }
        restoring::carry_out(control, caller, thread, self.goal, step.unwrap_or_default(), rewind)
            .await
    }
}

/// The CLI's conversation and resume point just before a turn of the chat. Without them, the chat
/// starts afresh, with a recap of whatever came before.
async fn conversation_before(
    db: &mut Connection,
    thread: &ThreadRow,
    turn: &Step,
) -> Result<Option<(String, String)>> {
    let mut later = turn.clone();
    while later.branched_from.is_none() {
        let Some(earlier) = chat_turn_before(db, thread, later.seq).await? else { break };
        let Some(turn) = &earlier.turn_id else { break };
        let point = resume_points::find(db, &thread.id, turn).await?;
        // Any other turn without a point was stopped before the agent had said anything.
        if point.is_some() || earlier.cut_short {
            return Ok(point);
        }
        later = earlier;
    }
    Ok(later.branched_from)
}

async fn chat_turn_before(
    db: &mut Connection,
    thread: &ThreadRow,
    mut seq: u64,
) -> Result<Option<Step>> {
    loop {
        let turns = Step::turns_before(db, &thread.id, seq as i64, PAGE).await?;
        let Some(oldest) = turns.last() else { return Ok(None) };
        seq = oldest.seq;
        let counts = |turn: &Step| turn.run.is_none() && !thread.timeline.0.is_undone(turn.seq);
        if let Some(turn) = turns.into_iter().find(counts) {
            return Ok(Some(turn));
        }
    }
}

fn conflict(paths: &[String]) -> ApiError {
    let named = paths.iter().take(NAMED_CONFLICTS).map(|path| crate::fields::shorten(path, 200));
    let more = if paths.len() > NAMED_CONFLICTS { " and more" } else { "" };
    ErrorCode::RewindConflict.because(format!(
        "Another thread or a person may have changed {}{more}. Send `force` to overwrite that, or \
         `keepFiles` to leave all files as they are.",
        Vec::from_iter(named).join(", ")
    ))
}
