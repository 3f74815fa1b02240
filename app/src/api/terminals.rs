//! Terminals and previews. The server itself mounts a terminal's WebSocket, and serves the previews'
//! host names.

#[cfg(feature = "ssr")]
use ongoing_control::{Caller, previews, terminals};
use ongoing_types::*;

operations! {
    "Terminals"

    /// Lists the caller's terminals in a thread. A sleeping thread has none.
    GET "agents/threads/{threadId}/terminals" 200
    fn list_terminals(id: ThreadId) -> Page<Terminal>
        = |control, caller: Caller| terminals::list(control, caller, &id);

    /// Starts a shell in `/workspace`, and wakes the thread for that if need be.
    POST "agents/threads/{threadId}/terminals" 201
    fn create_terminal(id: ThreadId) -> Terminal
        = |control, caller: Caller| terminals::open(control, caller, &id);

    /// Hangs up, which ends the shell and its jobs.
    DELETE "agents/threads/{threadId}/terminals/{terminalId}" 204
    fn delete_terminal(id: ThreadId, terminal: TerminalId) -> ()
        = |control, caller: Caller| terminals::close(control, caller, &id, &terminal);
}

operations! {
    "Previews"

    /// Lists the ports that listen in a thread's sandbox. A sleeping thread has none.
    GET "agents/threads/{threadId}/ports" 200
    fn list_ports(id: ThreadId) -> Page<Port>
        = |control, caller: Caller| previews::ports(control, caller, &id);

    /// Makes a link that lets one browser into the preview of a port, within a minute. It stays in
    /// for a day, unless the caller's key or session ends first.
    POST "agents/threads/{threadId}/previews" 201
    fn create_preview(id: ThreadId; preview: NewPreview) -> PreviewTicket
        = |control, caller: Caller| previews::create(control, caller, &id, preview);
}
