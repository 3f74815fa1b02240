//! A repository's commits and branches.

use ongoing_types::{GitBranch, GitCommit, Timestamp};

use super::{Result, check_paths, repository::Repository};

const MAX_BRANCHES: &str = "--count=1000";
const MESSAGE_CHARS: usize = 4_000;
const NAME_CHARS: usize = 200;

pub async fn log(
    repository: &Repository,
    reference: Option<&str>,
    path: Option<String>,
    skip: u32,
    count: usize,
) -> Result<Vec<GitCommit>> {
    let paths = Vec::from_iter(path);
    check_paths("path", &paths)?;
    let start = match reference {
        Some(reference) => Some(repository.require_commit("ref", reference).await?),
        None => repository.commit("HEAD").await?,
    };
    let Some(start) = start else { return Ok(Vec::new()) };
    let git = repository.git().args(["log", "-z", "--no-show-signature", "--encoding=UTF-8"]);
    let git = git.args(["--format=%H%n%an%n%ae%n%at%n%B", "--no-notes"]);
    let git = git.args([format!("--skip={skip}"), format!("--max-count={count}"), start]);
    Ok(git.paths(paths).run().await?.split_terminator('\0').filter_map(commit).collect())
}

pub async fn branches(repository: &Repository) -> Result<Vec<GitBranch>> {
    let format = "--format=%(HEAD):%(objectname):%(refname):%(symref)";
    let git = repository.git().args(["for-each-ref", MAX_BRANCHES, format]);
    Ok(git.args(["refs/heads", "refs/remotes"]).run().await?.lines().filter_map(branch).collect())
}

fn commit(record: &str) -> Option<GitCommit> {
    let mut fields = record.splitn(5, '\n');
    let mut next = |chars| Some(String::from_iter(fields.next()?.trim_end().chars().take(chars)));
    Some(GitCommit {
        id: next(NAME_CHARS)?,
        author_name: next(NAME_CHARS)?,
        author_email: next(NAME_CHARS)?,
        authored_at: Timestamp(
            next(NAME_CHARS)?.parse().unwrap_or(0).clamp(0, Timestamp::LAST_SECOND) * 1_000,
        ),
        message: next(MESSAGE_CHARS)?,
    })
}

/// `None` for a name that only points at another, such as `origin/HEAD`.
fn branch(line: &str) -> Option<GitBranch> {
    let [mark, commit, name, ""] = Vec::from_iter(line.split(':'))[..] else { return None };
    let (kind, name) = name.strip_prefix("refs/")?.split_once('/')?;
    let (name, commit) = (name.to_owned(), commit.to_owned());
    Some(GitBranch { name, remote: kind == "remotes", current: mark == "*", commit })
}
