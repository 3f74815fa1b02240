//! What a runner reports of its snapshots, and what the server asks of them.

use std::fmt;

use ongoing_types::CheckpointDiff;
use serde::{Deserialize, Serialize};

pub const CALL_PATH: &str = "/checkpoints/call";

/// A snapshot: the id of a tree in the thread's store.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Tree(String);

/// Reported within the turn that it is of. A turn that dies before any tool has run may have none.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Checkpoint {
    Before(Tree),
    After {
        tree: Tree,
        changed_files: u32,
    },
    /// Why one of the two is missing, for a person.
    Failed(String),
}

#[derive(Serialize, Deserialize)]
pub enum CheckpointCall {
    /// Answered with `CheckpointDiff`.
    Diff { from: Tree, to: Tree, path: Option<String> },
    /// Answered with a `Plan`. The spans cover the time from `target` until now.
    Plan { target: Tree, spans: Vec<Span> },
    /// Carries out a plan, and is safe to repeat. Answered with the paths that it had to leave.
    Restore { from: Tree, to: Tree },
}

/// The time between two snapshots.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Span {
    pub from: Tree,
    /// `None` is now.
    pub to: Option<Tree>,
    pub by: Author,
}

/// Who made a span's changes.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Author {
    Thread,
    Others,
    Either,
}

/// How to take back what the thread has changed.
#[derive(Serialize, Deserialize)]
pub struct Plan {
    /// The workspace as it is.
    pub from: Tree,
    pub to: Tree,
    pub changes: CheckpointDiff,
    /// Those of the changed paths that others may have changed too.
    pub conflicts: Vec<String>,
}

impl Tree {
    /// Git knows this one without storing it.
    pub fn empty() -> Self {
        Self("4b825dc642cb6eb9a060e54bf8d69288fbee4904".to_owned())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for Tree {
    type Error = &'static str;

    fn try_from(id: String) -> Result<Self, Self::Error> {
        let is_id = id.len() == 40 && id.bytes().all(|byte| byte.is_ascii_hexdigit());
        if is_id { Ok(Self(id)) } else { Err("That is not the id of a snapshot.") }
    }
}

impl fmt::Display for Tree {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
