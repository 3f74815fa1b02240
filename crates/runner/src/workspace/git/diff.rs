//! Changes as hunks, file by file. The files are listed first, so that git compares only as many
//! as are shown.

use std::{
    env,
    ffi::OsStr,
    fs,
    path::{Path, PathBuf},
    sync::atomic::{AtomicU64, Ordering},
};

use ongoing_types::{GitChange, GitChangeKind, GitDiff, GitDiffQuery, GitFileDiff};

use super::{Result, check_paths, command::Git, repository::Repository, status};

const MAX_FILES: usize = 300;
const FILE_BYTES: usize = 256 * 1024;
const TOTAL_BYTES: usize = 4 * 1024 * 1024;

pub(super) async fn diff(repository: &Repository, query: GitDiffQuery) -> Result<GitDiff> {
    let paths = Vec::from_iter(query.path);
    check_paths("path", &paths)?;
    match query.commit {
        Some(commit) => of_commit(repository, &commit, &paths).await,
        None => of_working_tree(repository, &paths).await,
    }
}

/// Of these paths, at which two trees of a bare repository differ.
pub async fn of_trees(store: &Path, range: &[String], paths: &[&OsStr]) -> Result<GitDiff> {
    let shown = &paths[..paths.len().min(MAX_FILES)];
    let omitted = (paths.len() - shown.len()) as u32;
    let git = Git::at(store).args(["--git-dir=."]);
    hunks_at(compare(git, range), shown, omitted).await
}

async fn of_commit(repository: &Repository, commit: &str, paths: &[String]) -> Result<GitDiff> {
    let commit = repository.require_commit("commit", commit).await?;
    let parent = or_empty_tree(repository, repository.commit(&format!("{commit}^")).await?).await?;
    let range = [parent, commit];
    let listed = compare(repository.git(), &range).paths(paths).run().await?;
    let (changes, _) = parse_list(&listed);
    hunks(compare(repository.git(), &range), &changes, changes.len() as u32).await
}

async fn of_working_tree(repository: &Repository, paths: &[String]) -> Result<GitDiff> {
    let status = status::within(repository, paths).await?;
    let head = [or_empty_tree(repository, status.commit).await?];
    if status.files.is_empty() {
        return Ok(GitDiff::default());
    }
    // Git compares only what an index knows, so one is made that also has the new files. It has
    // nothing but those shown, because passing over the rest of a large one takes git seconds.
    let index = ScratchIndex::new();
    let git = || repository.git().index(&index.0);
    let known = repository.git().args(["ls-files", "--stage", "-z"]).paths(shown(&status.files));
    git().args(["update-index", "-z", "--index-info"]).input(known.run().await?).run().await?;
    let new =
        status.files.iter().take(MAX_FILES).filter(|it| it.status == GitChangeKind::Untracked);
    let new = Vec::from_iter(new.map(|change| &change.path));
    if !new.is_empty() {
        // One that has vanished since, or is an empty repository, is left out.
        git().args(["add", "--intent-to-add", "--ignore-errors"]).paths(new).attempt().await?;
    }
    let mut diff = hunks(compare(git(), &head), &status.files, status.total_files).await?;
    for file in diff.files.iter_mut().filter(|file| file.status != GitChangeKind::Renamed) {
        if let Some(listed) = status.files.iter().find(|listed| listed.path == file.path)
            && matches!(listed.status, GitChangeKind::Untracked | GitChangeKind::Conflicted)
        {
            file.status = listed.status;
        }
    }
    Ok(diff)
}

async fn or_empty_tree(repository: &Repository, commit: Option<String>) -> Result<String> {
    let empty = repository.git().args(["hash-object", "-t", "tree", "--stdin"]);
    match commit {
        Some(commit) => Ok(commit),
        None => Ok(empty.run().await?.trim_end().to_owned()),
    }
}

fn compare(git: Git, range: &[String]) -> Git {
    // A larger file counts as binary.
    git.set("core.bigFileThreshold", "8m")
        .set("diff.autoRefreshIndex", "true")
        .set("diff.suppressBlankEmpty", "false")
        .args(["diff", "--raw", "-z", "--find-renames", "--no-color", "--no-ext-diff"])
        .args(["--no-textconv", "--ignore-submodules=dirty", "--submodule=short"])
        .args(range)
}

async fn hunks(comparison: Git, changes: &[GitChange], total: u32) -> Result<GitDiff> {
    let omitted = total - changes.len().min(MAX_FILES) as u32;
    hunks_at(comparison, &Vec::from_iter(shown(changes).map(OsStr::new)), omitted).await
}

async fn hunks_at(comparison: Git, paths: &[&OsStr], omitted: u32) -> Result<GitDiff> {
    if paths.is_empty() {
        return Ok(GitDiff::default());
    }
    let output = comparison.args(["--unified=3"]).paths(paths).attempt().await?.checked()?;
    let files = parse(&output.stdout, output.is_cut);
    // Two of the listed changes may have turned out to be one renaming.
    let total_files = omitted + files.len() as u32;
    Ok(GitDiff { files, total_files })
}

fn shown(changes: &[GitChange]) -> impl Iterator<Item = &String> {
    changes.iter().take(MAX_FILES).flat_map(|change| change.old_path.iter().chain([&change.path]))
}

/// The records of `--raw -z`, and the patch that follows them.
fn parse_list(mut output: &str) -> (Vec<GitChange>, &str) {
    fn next<'a>(output: &mut &'a str) -> &'a str {
        let field;
        (field, *output) = output.split_once('\0').unwrap_or_default();
        field
    }
    let mut changes = Vec::new();
    while output.starts_with(':') {
        let status = status::kind(next(&mut output).rsplit(' ').next().unwrap_or_default());
        let old_path = (status == GitChangeKind::Renamed).then(|| next(&mut output).to_owned());
        changes.push(GitChange { path: next(&mut output).to_owned(), old_path, status });
    }
    (changes, output.trim_start_matches('\0'))
}

fn parse(output: &str, is_cut: bool) -> Vec<GitFileDiff> {
    let (changes, patch) = parse_list(output);
    let (mut lines, mut room) = (patch.split_inclusive('\n').peekable(), TOTAL_BYTES);
    let read = |GitChange { path, old_path, status }| {
        let (diff, added, removed, binary, truncated) = Default::default();
        let mut file =
            GitFileDiff { path, old_path, status, diff, added, removed, binary, truncated };
        let (header, mut in_hunks) = (lines.next(), false);
        // A file that became a link has two sections under the same header.
        while let Some(line) = lines.next_if(|it| !it.starts_with("diff ") || Some(*it) == header) {
            in_hunks = line.starts_with("@@") || (in_hunks && !line.starts_with("diff "));
            file.binary |= line.starts_with("Binary files ");
            if !in_hunks || line.starts_with('\\') {
                continue;
            }
            file.added += u32::from(line.starts_with('+'));
            file.removed += u32::from(line.starts_with('-'));
            file.truncated |= file.diff.len() + line.len() > FILE_BYTES.min(room);
            if !file.truncated {
                file.diff += line;
            }
        }
        file.truncated |= is_cut && lines.peek().is_none();
        room -= file.diff.len();
        file
    };
    changes.into_iter().take(MAX_FILES).map(read).collect()
}

struct ScratchIndex(PathBuf);

impl ScratchIndex {
    fn new() -> Self {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let name = format!(".ongoing-index-{}", COUNT.fetch_add(1, Ordering::Relaxed));
        Self(env::temp_dir().join(name))
    }
}

impl Drop for ScratchIndex {
    fn drop(&mut self) {
        fs::remove_file(&self.0).ok();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_file_is_cut_at_a_line_and_leaves_the_next_one_whole() {
        let long = "+line\n".repeat(100_000);
        let output = format!(
            ":0 0 a b A\0long\0:0 0 a b T\0link\0:0 0 a b M\0last\0\0\
             diff --git a/long b/long\n--- /dev/null\n+++ b/long\n@@ -0,0 +1 @@\n{long}\
             diff --git a/link b/link\n--- a/link\n@@ -1 +0,0 @@\n-text\n\
             diff --git a/link b/link\n+++ b/link\n@@ -0,0 +1 @@\n+target\n\\ No newline\n\
             diff --git a/last b/last\n@@ -1 +1 @@\n--- dashes\n+diff --git\n"
        );
        let files = parse(&output, false);
        let counts = Vec::from_iter(files.iter().map(|it| (it.added, it.removed, it.truncated)));
        assert_eq!(counts, [(100_000, 0, true), (1, 1, false), (1, 1, false)]);
        assert!(files[0].diff.len() <= FILE_BYTES && files[0].diff.ends_with("+line\n"));
        assert_eq!(files[2].diff, "@@ -1 +1 @@\n--- dashes\n+diff --git\n");
    }
}
