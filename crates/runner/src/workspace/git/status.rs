//! Where a repository stands, and what has changed in it.

use ongoing_link::git::Direction;
use ongoing_types::{ErrorCode, GitChange, GitChangeKind, GitStatus};

use super::{Result, repository::Repository, route};

const MAX_FILES: usize = 1_000;
const MAX_NAMED: usize = 20;

pub async fn status(repository: &Repository) -> Result<GitStatus> {
    within(repository, &[]).await
}

/// With only the changes below `paths`, if there are any paths.
pub async fn within(repository: &Repository, paths: &[String]) -> Result<GitStatus> {
    let git = repository.git().args(["status", "--porcelain=v2", "-z", "--branch", "--renames"]);
    // To look into a submodule, git would obey the submodule's own configuration.
    let git = git.args(["--untracked-files=all", "--ignore-submodules=dirty"]);
    let mut status = parse(&git.paths(paths).run().await?);
    status.repo = repository.name.clone();
    let remote = route::remote(repository, status.branch.as_deref());
    // As they are written. The server, which would dial them, says what they mean.
    let url = |direction| Some(route::url(repository, remote?, direction)?.to_owned());
    (status.remote_url, status.pull_url) = (url(Direction::Push), url(Direction::Pull));
    Ok(status)
}

/// `remedy` follows the names of the files.
pub fn refuse_conflicts(status: &GitStatus, remedy: &str) -> Result<()> {
    let mut names = match status.conflicts.as_slice() {
        [] => return Ok(()),
        all => all[..all.len().min(MAX_NAMED)].join(", "),
    };
    if status.conflicts.len() > MAX_NAMED {
        names += " and more";
    }
    Err(ErrorCode::MergeConflict.because(format!("There are conflicts in {names}. {remedy}")))
}

/// What one of git's letters, or a pair of them, says of a file.
pub fn kind(letters: &str) -> GitChangeKind {
    match letters {
        _ if letters.contains('D') => GitChangeKind::Deleted,
        _ if letters.contains('R') => GitChangeKind::Renamed,
        _ if letters.contains(['A', 'C']) => GitChangeKind::Added,
        _ => GitChangeKind::Modified,
    }
}

fn parse(porcelain: &str) -> GitStatus {
    let mut status = GitStatus::default();
    let mut records = porcelain.split_terminator('\0');
    while let Some(record) = records.next() {
        let Some((tag, rest)) = record.split_once(' ') else { continue };
        let letters = rest.get(..2).unwrap_or_default();
        let (kind, fields_before_path) = match tag {
            "1" => (kind(letters), 7),
            "2" => (kind(letters), 8),
            "u" => (GitChangeKind::Conflicted, 9),
            "?" => (GitChangeKind::Untracked, 0),
            _ => {
                read_header(&mut status, rest);
                continue;
            }
        };
        let old_path = if tag == "2" { records.next() } else { None };
        let path = || rest.splitn(fields_before_path + 1, ' ').last().unwrap_or(rest).to_owned();
        status.total_files += 1;
        if kind == GitChangeKind::Conflicted && status.conflicts.len() < MAX_FILES {
            status.conflicts.push(path());
        }
        if status.files.len() < MAX_FILES {
            let old_path = old_path.map(str::to_owned);
            status.files.push(GitChange { path: path(), old_path, status: kind });
        }
    }
    status
}

fn read_header(status: &mut GitStatus, header: &str) {
    match header.split_once(' ').unwrap_or_default() {
        (_, "(initial)" | "(detached)") => {}
        ("branch.oid", commit) => status.commit = Some(commit.to_owned()),
        ("branch.head", branch) => status.branch = Some(branch.to_owned()),
        ("branch.upstream", upstream) => status.upstream = Some(upstream.to_owned()),
        ("branch.ab", counts) => {
            let (ahead, behind) = counts.split_once(" -").unwrap_or_default();
            (status.ahead, status.behind) =
                (ahead.parse().unwrap_or(0), behind.parse().unwrap_or(0));
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_list_is_cut_and_still_counted_and_its_conflicts_named() {
        let mut porcelain = "# branch.oid (initial)\0# branch.ab +2 -3\0".to_owned();
        porcelain += &"1 .M N... 100644 100644 100644 a a a file\0".repeat(1_500);
        porcelain += "u UU N... 100644 100644 100644 100644 a b c both sides\0";
        let status = parse(&porcelain);
        assert_eq!((status.files.len(), status.total_files), (MAX_FILES, 1_501));
        assert_eq!((status.commit, status.ahead, status.behind), (None, 2, 3));
        assert_eq!(status.conflicts, ["both sides"]);
    }
}
