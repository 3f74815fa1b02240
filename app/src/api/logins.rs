//! Signing in to a person's own subscription, from a thread or without one.

#[cfg(feature = "ssr")]
use ongoing_control::{
    Caller,
    logins::{self, Subject},
};
use ongoing_types::*;

operations! {
    "Subscriptions"

    /// Says whether the thread's owner is signed in to the subscription that it runs on, and which
    /// threads and apps a sign-out would affect.
    GET "agents/threads/{threadId}/auth" 200
    fn get_thread_login(id: ThreadId) -> Login
        = |control, caller: Caller| logins::get(control, caller, Subject::Thread(id));

    /// Starts the CLI's own sign-in, and answers with the `url` at which to confirm it. For ChatGPT,
    /// enter `userCode` there. For Claude, post the code that the page shows.
    POST "agents/threads/{threadId}/auth/login" 200
    fn begin_thread_login(id: ThreadId) -> Login
        = |control, caller: Caller| logins::begin(control, caller, Subject::Thread(id));

    /// Finishes a sign-in to Claude. The work that waited for it then runs.
    POST "agents/threads/{threadId}/auth/code" 200
    fn enter_thread_login_code(id: ThreadId; code: LoginCode) -> Login
        = |control, caller: Caller| logins::enter_code(control, caller, Subject::Thread(id), code);

    /// Signs out of the subscription, for all of the caller's threads. They stay, and their work
    /// waits for the next sign-in.
    DELETE "agents/threads/{threadId}/auth" 204
    fn remove_thread_login(id: ThreadId) -> ()
        = |control, caller: Caller| logins::sign_out(control, caller, Subject::Thread(id));

    /// Lists the subscriptions that the caller may connect, with their status in each region.
    GET "agents/logins" 200
    fn list_logins() -> Page<LoginSummary> = |control, caller: Caller| logins::list(control, caller);

    /// Describes the caller's login for `claude` or `codex`.
    GET "agents/logins/{agent}" 200
    fn get_login(agent: Agent; place: LoginPlace) -> Login
        = |control, caller: Caller| logins::get(control, caller, Subject::Own(agent, place));

    /// Starts a sign-in without a thread.
    POST "agents/logins/{agent}/login" 200
    fn begin_login(agent: Agent; place: LoginPlace) -> Login
        = |control, caller: Caller| logins::begin(control, caller, Subject::Own(agent, place));

    /// Finishes a sign-in to Claude without a thread.
    POST "agents/logins/{agent}/code" 200
    fn enter_login_code(agent: Agent; entered: PlacedLoginCode) -> Login
        = |control, caller: Caller| {
            let PlacedLoginCode { code, region_id } = entered;
            logins::enter_code(control, caller, Subject::Own(agent, LoginPlace { region_id }), LoginCode { code })
        };

    /// Signs out without a thread, in every region.
    DELETE "agents/logins/{agent}" 204
    fn remove_login(agent: Agent) -> ()
        = |control, caller: Caller| logins::sign_out(control, caller, Subject::Own(agent, LoginPlace::default()));
}
