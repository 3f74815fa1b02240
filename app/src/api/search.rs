//! Search.

#[cfg(feature = "ssr")]
use ongoing_control::Caller;
use ongoing_types::*;

operations! {
    "Threads"

    /// Finds titles and messages in all of the organization's threads: titles first, and then the
    /// newest messages. Letter case, accents and punctuation do not count.
    GET "agents/search" 200
    fn search_threads(; query: SearchQuery) -> SearchResults
        = |control, caller: Caller| ongoing_control::search::find(control, caller, query);
}
