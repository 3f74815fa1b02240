//! Decisions, and the rest of what waits for a person.

#[cfg(feature = "ssr")]
use ongoing_control::{
    Caller,
    decisions::{self, waiting},
};
use ongoing_types::*;

operations! {
    "Decisions"

    /// Lists decisions across the caller's threads.
    GET "agents/decisions" 200
    fn list_decisions(; query: DecisionQuery) -> Page<Decision>
        = |control, caller: Caller| waiting::across_threads(control, caller, query);

    /// Lists the open permission requests across the caller's threads.
    GET "agents/permissions" 200
    fn list_pending_permissions(; query: ScopeQuery) -> Page<PendingPermission>
        = |control, caller: Caller| waiting::permissions(control, caller, query);

    /// Counts what waits for the caller.
    GET "agents/badges" 200
    fn get_badges() -> Badges = |control, caller: Caller| waiting::badges(control, caller);

    /// Lists a thread's decisions.
    GET "agents/threads/{threadId}/decisions" 200
    fn list_thread_decisions(thread: ThreadId; query: DecisionQuery) -> Page<Decision>
        = |control, caller: Caller| waiting::in_thread(control, caller, &thread, query);

    /// Describes a decision.
    GET "agents/threads/{threadId}/decisions/{decisionId}" 200
    fn get_decision(thread: ThreadId, id: DecisionId) -> Decision
        = |control, caller: Caller| decisions::get(control, caller, &thread, &id);

    /// Answers an open decision, and wakes the thread if it sleeps. If it is closed, the error is
    /// `decision_closed` and holds the decision with its outcome.
    POST "agents/threads/{threadId}/decisions/{decisionId}/answer" 200
    fn answer_decision(thread: ThreadId, id: DecisionId; answer: DecisionAnswer) -> Decision
        = |control, caller: Caller| decisions::answer(control, caller, &thread, &id, answer);

    /// Gives an open decision more time.
    POST "agents/threads/{threadId}/decisions/{decisionId}/extend" 200
    fn extend_decision(thread: ThreadId, id: DecisionId; by: DecisionExtension) -> Decision
        = |control, caller: Caller| decisions::extend(control, caller, &thread, &id, by);

    /// Dismisses an open decision. The agent is told to drop the matter, default included.
    POST "agents/threads/{threadId}/decisions/{decisionId}/cancel" 200
    fn cancel_decision(thread: ThreadId, id: DecisionId) -> Decision
        = |control, caller: Caller| decisions::cancel(control, caller, &thread, &id);
}
