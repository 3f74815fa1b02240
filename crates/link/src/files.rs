//! What the server asks of a runner's `/files/…` operations, where the API's own types do not serve.

use ongoing_types::{RunId, WorkspacePath};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct List {
    pub path: WorkspacePath,
    pub cursor: Option<String>,
    pub limit: usize,
}

#[derive(Serialize, Deserialize)]
pub struct Read {
    pub path: WorkspacePath,
    pub limit: Option<u64>,
}

/// The query of an operation whose body is a file's bytes.
#[derive(Serialize, Deserialize)]
pub struct Destination {
    pub path: WorkspacePath,
}

#[derive(Serialize, Deserialize)]
pub struct Move {
    pub from: WorkspacePath,
    pub to: WorkspacePath,
}

/// What is found out about a file that is to go with a message.
#[derive(Serialize, Deserialize)]
pub struct Inspected {
    pub size: u64,
    /// It begins as a PNG, JPEG, GIF or WebP image does.
    pub is_image: bool,
}

/// A secret that is to be in a file until the run ends.
#[derive(Serialize, Deserialize)]
pub struct Release {
    pub run: RunId,
    pub key: String,
    pub value: String,
}
