//! Describes changes to files as unified hunks.

use std::{path::Path, time::Duration};

use ongoing_types::FileEdit;
use similar::TextDiff;

use super::{WORKSPACE, bounds::head};

const DIFF_BYTES: usize = 256 * 1024;
/// Past this, the diff is right but no longer the shortest.
const DIFF_PATIENCE: Duration = Duration::from_millis(200);

pub fn between(path: &str, before: &str, after: &str) -> FileEdit {
    // The diff would also break lines at a bare carriage return, which readers of hunks do not.
    let [before, after] =
        [before, after].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
    let diff = TextDiff::configure().timeout(DIFF_PATIENCE).diff_slices(&before, &after);
    let mut hunks = String::new();
    for hunk in diff.unified_diff().iter_hunks() {
        hunks += &format!("{}\n", hunk.header());
        for change in hunk.iter_changes() {
            hunks += &format!("{}{}\n", change.tag(), change.value().trim_end_matches('\n'));
        }
    }
    from_hunks(path, &hunks)
}

/// Drops the lines that belong to no hunk. The counts cover a diff that is too long to keep whole.
pub fn from_hunks(path: &str, hunks: &str) -> FileEdit {
    let lines = hunks.split_inclusive('\n').skip_while(|line| !line.starts_with("@@"));
    let diff: String = lines.filter(|line| line.starts_with(['@', '+', '-', ' '])).collect();
    let count = |mark| diff.lines().filter(|line| line.starts_with(mark)).count() as u32;
    let (added, removed) = (count('+'), count('-'));
    let diff = match diff.len() {
        ..=DIFF_BYTES => diff,
        _ => {
            format!("{}\n@@ The rest is too long to show @@\n", head(&diff, DIFF_BYTES).trim_end())
        }
    };
    FileEdit { path: relative(path), diff, added, removed }
}

/// A path that climbs stays absolute, because it may only seem to be in the workspace.
pub fn relative(path: &str) -> String {
    let whole = Path::new(WORKSPACE).join(path);
    let inside =
        whole.strip_prefix(WORKSPACE).ok().filter(|rest| rest.iter().all(|part| part != ".."));
    inside.unwrap_or(&whole).to_string_lossy().into_owned()
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn apply(before: &str, diff: &str) -> String {
        let old: Vec<_> = before.split_inclusive('\n').collect();
        let (mut new, mut at) = (String::new(), 0);
        for line in diff.split_inclusive('\n') {
            match line.split_at(1) {
                ("@", header) => {
                    let start: usize =
                        header[3..].split([',', ' ']).next().unwrap().parse().unwrap();
                    new.extend(old[at..start.saturating_sub(1)].iter().copied());
                    at = start.saturating_sub(1);
                }
                ("+", text) => new += text,
                (mark, text) => {
                    assert_eq!(old[at], text);
                    new += if mark == " " { text } else { "" };
                    at += 1;
                }
            }
        }
        new + &old[at..].concat()
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn the_hunks_turn_one_text_into_the_other(
            before in "([-+@a\r]{0,2}\n){0,30}",
            after in "([-+@a\r]{0,2}\n){0,30}",
        ) {
            let edit = between("a", &before, &after);
            prop_assert_eq!(apply(&before, &edit.diff), after.clone());
            let lines = |text: &str| text.matches('\n').count() as u32;
            prop_assert_eq!(lines(&before) + edit.added, lines(&after) + edit.removed);
        }
    }

    #[test]
    fn a_long_diff_is_cut_and_fully_counted() {
        let edit = between("a", "", &"line\n".repeat(100_000));
        assert!(edit.diff.len() < DIFF_BYTES + 100);
        assert_eq!((edit.added, edit.removed), (100_000, 0));
    }

    #[test]
    fn only_paths_in_the_workspace_are_relative() {
        assert_eq!(relative("/workspace/src/a.rs"), "src/a.rs");
        assert_eq!(relative("src/a.rs"), "src/a.rs");
        assert_eq!(relative("/workspace2/a"), "/workspace2/a");
        assert_eq!(relative("../home/a"), "/workspace/../home/a");
    }
}
