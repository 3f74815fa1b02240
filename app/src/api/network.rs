//! What sandboxes reach. Policies and allowlists are settings of threads, projects and organizations.

#[cfg(feature = "ssr")]
use ongoing_control::{Caller, network};
use ongoing_types::*;

operations! {
    "Network"

    /// Lists the hosts that a thread has reached or was refused, the latest first.
    GET "agents/threads/{threadId}/hosts" 200
    fn list_thread_hosts(thread: ThreadId) -> Page<HostContact>
        = |control, caller: Caller| network::contacts(control, caller, &thread);
}
