//! Turns' diffs and rewinds. They work on a sleeping thread too.

#[cfg(feature = "ssr")]
use ongoing_control::{
    Caller,
    checkpoints::{self, rewind},
};
use ongoing_types::*;

operations! {
    "Checkpoints"

    /// Lists the turns that have ended, newest first, with those that were undone.
    GET "agents/threads/{threadId}/turns" 200
    fn list_turns(thread: ThreadId; query: TurnQuery) -> Page<TurnSummary>
        = |control, caller: Caller| checkpoints::turns(control, caller, &thread, query);

    /// Gives, file by file, what changed in the workspace during a turn, whatever tool changed it.
    /// Fails with `no_checkpoint` if its snapshots failed or are no longer kept.
    GET "agents/threads/{threadId}/turns/{turnId}/diff" 200
    fn get_turn_diff(thread: ThreadId, turn: TurnId; query: TurnDiffQuery) -> CheckpointDiff
        = |control, caller: Caller| checkpoints::diff(control, caller, &thread, &turn, query);

    /// Sends the agent a comment on a line of a turn's diff, as a message that quotes the line.
    POST "agents/threads/{threadId}/turns/{turnId}/comments" 202
    fn comment_on_turn(thread: ThreadId, turn: TurnId; comment: DiffComment) -> Event
        = |control, caller: Caller| checkpoints::comment(control, caller, &thread, &turn, comment);

    /// Says what a rewind to just before a turn would do, and changes nothing.
    GET "agents/threads/{threadId}/turns/{turnId}/rewind" 200
    fn preview_rewind(thread: ThreadId, turn: TurnId) -> Rewind
        = |control, caller: Caller| rewind::preview(control, caller, &thread, &turn);

    /// Puts the conversation, and the files that the thread has changed, back to just before a turn.
    /// Fails with `thread_busy`, `rewind_conflict` or `no_checkpoint`, and then changes nothing.
    POST "agents/threads/{threadId}/rewind" 200
    fn rewind_thread(thread: ThreadId; wish: NewRewind) -> Rewind
        = |control, caller: Caller| rewind::rewind(control, caller, &thread, wish);

    /// Says what undoing the latest rewind would do, and changes nothing.
    GET "agents/threads/{threadId}/rewind/undo" 200
    fn preview_rewind_undo(thread: ThreadId) -> Rewind
        = |control, caller: Caller| rewind::preview_undo(control, caller, &thread);

    /// Undoes the latest rewind, which is possible until the chat's next turn.
    POST "agents/threads/{threadId}/rewind/undo" 200
    fn undo_rewind(thread: ThreadId; wish: UndoRewind) -> Rewind
        = |control, caller: Caller| rewind::undo(control, caller, &thread, wish);
}
