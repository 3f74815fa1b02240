//! Searching titles and messages.

use crate::{ThreadId, Timestamp};

words! {
    MatchKind {
        Title = "title",
        Message = "message",
    }
}

requests! {
    #[derive(Default)]
    pub struct SearchQuery {
        /// Any text. A match has all of its words, or words that begin with them.
        #[serde(default)]
        pub q: String,
        /// Both by default.
        pub kind: Option<MatchKind>,
        pub cursor: Option<String>,
        /// 20 by default. A page holds no more than 50.
        pub limit: Option<u32>,
    }
}

answers! {
    pub struct SearchResults {
        pub items: Vec<SearchMatch>,
        /// Pass it as `cursor` for the next page. Null on the last one.
        pub next_cursor: Option<String>,
        /// Some threads are still being indexed, as after a restore, so matches may be missing.
        pub indexing: bool,
    }

    pub struct SearchMatch {
        pub kind: MatchKind,
        pub thread_id: ThreadId,
        pub thread_title: String,
        /// Of the message's event. Null for a title.
        pub seq: Option<u64>,
        /// The name of the person or the agent who wrote the message.
        pub author: Option<String>,
        /// When the message was written. For a title, when the thread was last active.
        pub ts: Timestamp,
        /// The text around the match, on one line. It is plain text, in pieces.
        pub snippet: Vec<SnippetPart>,
    }

    pub struct SnippetPart {
        pub text: String,
        pub is_match: bool,
    }
}
