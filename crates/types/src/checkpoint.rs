//! What turns did to the workspace, and taking it back.

use crate::{GitFileDiff, TurnId};

words! {
    #[derive(Default)]
    DiffSide {
        /// A line that was added or kept, numbered as in the file afterwards.
        #[default]
        New = "new",
        /// A line that was removed, numbered as in the file before.
        Old = "old",
    }
}

answers! {
    /// A turn that has ended.
    pub struct TurnSummary {
        pub id: TurnId,
        /// Of its `turn.started`.
        pub seq: u64,
        /// A rewind has taken it back.
        pub undone: bool,
        pub changed_files: u32,
        /// Another thread or a person was at the workspace meanwhile, so its diff may hold their
        /// changes too.
        pub shared: bool,
        /// Why it has no diff.
        pub checkpoint_error: Option<String>,
    }

    /// Paths are relative to `/workspace`.
    #[derive(Default)]
    pub struct CheckpointDiff {
        /// The first 300 changed files.
        pub files: Vec<GitFileDiff>,
        pub total_files: u32,
        /// Files that changed too, but are too large or unreadable. A rewind leaves them as they are.
        pub unrecorded: Vec<String>,
    }

    /// What a rewind, or the undoing of one, will do or has done.
    #[derive(Default)]
    pub struct Rewind {
        /// The turns that it takes back, or brings back.
        pub turn_ids: Vec<TurnId>,
        /// What the person wrote to start the turn that is rewound.
        pub message: Option<String>,
        /// From the workspace before it to the workspace after it.
        pub diff: CheckpointDiff,
        /// The first 300 of those files that another thread or a person may have changed.
        pub conflicts: Vec<String>,
        /// Files that it had to leave, because they changed at the last moment or cannot be written.
        pub skipped: Vec<String>,
    }

    /// A stretch of a thread's log, both ends included.
    #[derive(Copy)]
    pub struct SeqRange {
        pub from: u64,
        pub to: u64,
    }
}

impl SeqRange {
    pub fn contains(self, seq: u64) -> bool {
        (self.from..=self.to).contains(&seq)
    }
}

requests! {
    #[derive(Default)]
    pub struct TurnQuery {
        pub cursor: Option<String>,
        /// 100 by default.
        pub limit: Option<u32>,
    }

    #[derive(Default)]
    pub struct TurnDiffQuery {
        /// Only this file.
        pub path: Option<String>,
    }

    pub struct DiffComment {
        /// As the turn's diff names the file.
        pub path: String,
        pub line: u32,
        #[serde(default)]
        pub side: DiffSide,
        pub text: String,
    }

    pub struct NewRewind {
        pub turn_id: TurnId,
        /// Overwrites files that another thread or a person may have changed.
        #[serde(default)]
        pub force: bool,
        /// Takes only the conversation back.
        #[serde(default)]
        pub keep_files: bool,
    }

    #[derive(Default)]
    pub struct UndoRewind {
        /// Overwrites files that have changed since the rewind.
        #[serde(default)]
        pub force: bool,
        /// Brings only the conversation back.
        #[serde(default)]
        pub keep_files: bool,
    }
}
