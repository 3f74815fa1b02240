//! Threads, their events and their permissions.

#[cfg(feature = "ssr")]
use ongoing_control::{Caller, events, permissions, threads};
use ongoing_types::*;

operations! {
    "Threads"

    /// Lists the organization's threads, the most recently active first.
    GET "agents/threads" 200
    fn list_threads(; query: ThreadQuery) -> Page<Thread>
        = |control, caller: Caller| threads::list(control, caller, query);

    /// Creates a thread and starts its sandbox. A first `message` is stored with it.
    POST "agents/threads" 201 idempotency_key(thread.client_id)
    fn create_thread(; thread: NewThread) -> Thread
        = |control, caller: Caller| threads::create(control, caller, thread);

    /// Starts a sandbox and an agent for a thread that the caller is about to create with these
    /// settings, so that its first message finds them ready.
    POST "agents/warm" 204
    fn warm_up(; thread: NewThread) -> ()
        = |control, caller: Caller| threads::warm_up(control, caller, thread);

    /// Makes a new thread in the same project that knows this one's conversation, which may have
    /// ended. It is the caller's own, on their own access to a model.
    POST "agents/threads/{threadId}/fork" 201
    fn fork_thread(id: ThreadId; fork: NewFork) -> Thread
        = |control, caller: Caller| threads::fork(control, caller, &id, fork);

    /// Describes a thread.
    GET "agents/threads/{threadId}" 200
    fn get_thread(id: ThreadId) -> Thread = |control, caller: Caller| threads::get(control, caller, &id);

    /// Changes a thread's title or settings. A model or an effort holds from the next message on,
    /// and the rest at once.
    PATCH "agents/threads/{threadId}" 200
    fn change_thread(id: ThreadId; change: ThreadChange) -> Thread
        = |control, caller: Caller| threads::change(control, caller, &id, change);

    /// Deletes a thread with its sandbox, home and log. The project's workspace stays.
    DELETE "agents/threads/{threadId}" 204
    fn delete_thread(id: ThreadId) -> ()
        = |control, caller: Caller| threads::delete(control, caller, &id);

    /// Wakes a sleeping thread, or tries again to start one that failed to.
    POST "agents/threads/{threadId}/resume" 202
    fn resume_thread(id: ThreadId) -> Thread
        = |control, caller: Caller| threads::resume(control, caller, &id);

    /// Stops the sandbox, and with it the turn if one runs. The conversation and the files stay.
    POST "agents/threads/{threadId}/sleep" 202
    fn sleep_thread(id: ThreadId) -> Thread
        = |control, caller: Caller| threads::sleep(control, caller, &id);

    /// Ends a thread for good. Its log and the project's files stay.
    POST "agents/threads/{threadId}/end" 202
    fn end_thread(id: ThreadId) -> Thread = |control, caller: Caller| threads::end(control, caller, &id);

    /// Clears `unread`, if the caller is the thread's owner.
    POST "agents/threads/{threadId}/read" 204
    fn mark_thread_read(id: ThreadId) -> ()
        = |control, caller: Caller| threads::mark_read(control, caller, &id);

    /// Reads the thread's log, oldest first.
    GET "agents/threads/{threadId}/events" 200
    fn list_events(id: ThreadId; query: EventQuery) -> Page<Event>
        = |control, caller: Caller| events::history(control, caller, &id, query);

    /// Sends a message, an interrupt, a title or the answer to a permission request. The event
    /// that it answers with is durably stored. A message wakes a sleeping thread.
    POST "agents/threads/{threadId}/events" 202 idempotency_key(event.client_id())
    fn post_event(id: ThreadId; event: NewEvent) -> Event
        = |control, caller: Caller| threads::post(control, caller, &id, event);

    /// Lists the permission requests that wait for an answer, oldest first.
    GET "agents/threads/{threadId}/permissions" 200
    fn list_permissions(id: ThreadId) -> Page<PermissionRequest>
        = |control, caller: Caller| permissions::list(control, caller, &id);

    /// Lists what the thread and its project allow without asking.
    GET "agents/threads/{threadId}/rules" 200
    fn list_rules(id: ThreadId) -> Page<RememberedRule>
        = |control, caller: Caller| permissions::rules::list(control, caller, &id);

    /// Forgets a rule, so that the agent asks again.
    DELETE "agents/threads/{threadId}/rules/{ruleId}" 204
    fn delete_rule(id: ThreadId, rule: RuleId) -> ()
        = |control, caller: Caller| permissions::rules::delete(control, caller, &id, &rule);
}
