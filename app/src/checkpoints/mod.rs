//! The dialogs that show what a turn changed, and what a rewind will.

mod preview;
mod review;

use leptos::prelude::*;
use ongoing_types::{CheckpointDiff, GitChange, GitFileDiff};
pub use preview::{rewind, undo};
pub use review::changes;

use crate::{
    git::changes::{file_row, note, omitted},
    text::reveal_hidden,
    ui::*,
};

/// Each file's line opens to its `details`.
fn file_list(
    diff: CheckpointDiff,
    details: impl Fn(&GitFileDiff) -> AnyView + Clone + Send + Sync + 'static,
) -> AnyView {
    let CheckpointDiff { files, total_files, unrecorded } = diff;
    let omitted = omitted(files.len(), total_files);
    let row = |file: GitFileDiff| {
        let GitFileDiff { path, old_path, status, .. } = file.clone();
        let details = details.clone();
        file_row(&GitChange { path, old_path, status }, ().into_any(), move || details(&file))
    };
    let list = (!files.is_empty())
        .then(|| view! { <div class="git-list">{files.into_iter().map(row).collect_view()}</div> });
    let unrecorded = (!unrecorded.is_empty()).then(|| {
        note(format!(
            "Too large or unreadable, so neither shown nor rewound: {}",
            names(&unrecorded)
        ))
    });
    (list, omitted, unrecorded).into_any()
}

fn names(paths: &[String]) -> String {
    const SHOWN: usize = 10;
    let shown = reveal_hidden(&paths[..paths.len().min(SHOWN)].join(", "));
    if paths.len() > SHOWN { shown + " and more" } else { shown }
}

fn files(count: u32) -> String {
    format::count(count as usize, "file")
}
