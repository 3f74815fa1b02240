//! Snapshots of the workspace, kept as trees in a git store in the thread's home.
//!
//! `walk` finds the files by itself, because git would stop at a nested repository, and only what
//! has changed since the last snapshot goes to git. No repository's own data is read or written.

pub mod turns;

mod compare;
mod entry;
mod restore;
mod snapshot;
mod store;
mod walk;

use std::{
    ffi::OsStr,
    io,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    sync::{Mutex, PoisonError},
};

use ongoing_link::checkpoints::{CheckpointCall, Plan, Span, Tree};
use ongoing_types::{CheckpointDiff, ErrorCode, GitDiff, WORKSPACE};

use super::{Request, Response, Result, blocking, git, json, read_json};
use crate::agents::HOME;
use compare::Difference;
use store::{Limits, Store};

const LIMITS: Limits = Limits {
    entries: 200_000,
    file_bytes: 32 << 20,
    workspace_bytes: 1 << 30,
    snapshots: 1_000,
    store_bytes: 2 << 30,
};
/// Of any list of paths in an answer.
const LISTED_PATHS: usize = 300;

pub(super) async fn serve(request: Request) -> Result<Response> {
    Ok(match read_json(request).await? {
        CheckpointCall::Diff { from, to, path } => json(&changes(from, to, path).await?),
        CheckpointCall::Plan { target, spans } => json(&plan(target, spans).await?),
        CheckpointCall::Restore { from, to } => {
            json(&listed(&with_store(move |store| store.restore(&from, &to)).await?))
        }
    })
}

async fn plan(target: Tree, spans: Vec<Span>) -> Result<Plan> {
    let restore::Plan { from, to, conflicts, unrecorded } =
        with_store(move |store| store.plan(&target, &spans)).await?;
    let changes = changes(from.clone(), to.clone(), None).await?;
    let changes = CheckpointDiff { unrecorded: listed(&unrecorded), ..changes };
    Ok(Plan { from, to, changes, conflicts: listed(&conflicts) })
}

async fn changes(from: Tree, to: Tree, only: Option<String>) -> Result<CheckpointDiff> {
    if from == to {
        return Ok(CheckpointDiff::default());
    }
    let range = [from.to_string(), to.to_string()];
    let Difference { paths, unrecorded } =
        with_store(move |store| store.difference(&from, &to)).await?;
    let is_wanted = |path: &&Vec<u8>| {
        !entry::is_folder_mark(path) && only.as_ref().is_none_or(|only| only.as_bytes() == *path)
    };
    let paths = Vec::from_iter(paths.iter().filter(is_wanted).map(|path| OsStr::from_bytes(path)));
    let GitDiff { files, total_files } = git::diff::of_trees(&folder(), &range, &paths).await?;
    Ok(CheckpointDiff { files, total_files, unrecorded: listed(&unrecorded) })
}

/// One job at a time. Once begun, it runs to its end even if nobody waits for it any more.
async fn with_store<T: Send + 'static>(
    job: impl FnOnce(&Store) -> io::Result<T> + Send + 'static,
) -> Result<T> {
    static IN_USE: Mutex<()> = Mutex::new(());
    blocking(move || {
        let _held = IN_USE.lock().unwrap_or_else(PoisonError::into_inner);
        let store = Store { folder: folder(), workspace: WORKSPACE.into(), limits: LIMITS };
        job(&store).map_err(|error| ErrorCode::NoCheckpoint.because(error.to_string()))
    })
    .await
}

fn folder() -> PathBuf {
    Path::new(HOME).join(".checkpoints")
}

fn listed<'a>(paths: impl IntoIterator<Item = &'a Vec<u8>>) -> Vec<String> {
    let files = paths.into_iter().filter(|path| !entry::is_folder_mark(path));
    files.take(LISTED_PATHS).map(|path| String::from_utf8_lossy(path).into_owned()).collect()
}

#[cfg(test)]
mod tests;
