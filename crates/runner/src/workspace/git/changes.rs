//! Branching, switching and committing.

use ongoing_types::{ApiError, ErrorCode, GitCommit, NewGitBranch};

use super::{
    Result, check_branch_name, check_paths, command::failed, history, repository::Repository,
    status,
};

/// Without the second, a file that git ignores would be replaced without a word.
const CHECKOUT: [&str; 3] = ["checkout", "--no-overwrite-ignore", "--quiet"];

pub async fn branch(repository: &Repository, new: NewGitBranch) -> Result<()> {
    check_branch_name("name", &new.name).await?;
    if repository.commit(&format!("refs/heads/{}", new.name)).await?.is_some() {
        let message = format!("The branch {} exists already. Choose another name.", new.name);
        return Err(ErrorCode::Conflict.because(message).at("name"));
    }
    // From a hash, the branch gets no upstream until it is pushed.
    let start = match &new.reference {
        Some(reference) => Some(repository.require_commit("ref", reference).await?),
        None => None,
    };
    let git = match new.checkout {
        Some(false) => repository.git().args(["branch"]),
        _ => repository.git().args(CHECKOUT).args(["-b"]),
    };
    git.args([new.name]).args(start).run().await.map(drop)
}

pub async fn checkout(repository: &Repository, reference: &str) -> Result<()> {
    require_no_conflicts(repository).await?;
    let git = repository.git().args(CHECKOUT);
    git.args(target(repository, reference).await?).args(["--"]).run().await.map(drop)
}

pub async fn commit(
    repository: &Repository,
    message: String,
    paths: Option<Vec<String>>,
) -> Result<GitCommit> {
    let paths = paths.unwrap_or_default();
    check_paths("paths", &paths)?;
    require_no_conflicts(repository).await?;

    let staged = repository.git().args(["write-tree"]).run().await?;
    if let Err(error) = stage_and_commit(repository, message, &paths).await {
        repository.git().args(["read-tree", "--reset", staged.trim_end()]).attempt().await?;
        return Err(error);
    }
    let latest = history::log(repository, None, None, 0, 1).await?.pop();
    latest.ok_or_else(|| failed("The commit was made, but cannot be read."))
}

pub async fn require_no_conflicts(repository: &Repository) -> Result<()> {
    if repository.git().args(["ls-files", "--unmerged"]).run().await?.is_empty() {
        return Ok(());
    }
    status::refuse_conflicts(&status::status(repository).await?, "Ask the agent to resolve them.")
}

async fn stage_and_commit(
    repository: &Repository,
    message: String,
    paths: &[String],
) -> Result<()> {
    let git = || repository.git();
    if paths.is_empty() {
        git().args(["add", "--all"]).run().await?;
    } else {
        // A commit stages the tracked ones itself, and `add` would fail on one that was removed.
        let new = git().args(["ls-files", "-z", "--others", "--exclude-standard"]).paths(paths);
        git()
            .args(["update-index", "--add", "-z", "--stdin"])
            .input(new.run().await?)
            .run()
            .await?;
    }
    let commit = git().args(["commit", "--cleanup=whitespace", "--file=-"]).paths(paths);
    match commit.input(message).attempt().await? {
        output if output.succeeded => Ok(()),
        output if output.stderr.contains("did not match any file") => Err(ApiError::invalid(
            "paths",
            format_args!("names no file of git's.{}", output.quoted()),
        )),
        // Git then prints the status instead of an error.
        output if !output.stdout.is_empty() => Err(ErrorCode::NothingToCommit
            .because("There is nothing to commit: no file has changed since the last commit.")),
        output => Err(output.error()),
    }
}

/// A remote's branch, named with or without its remote, stands for the local one that tracks it.
async fn target(repository: &Repository, reference: &str) -> Result<Vec<String>> {
    let exists = async |name: String| Ok::<_, ApiError>(repository.commit(&name).await?.is_some());
    let is_name = check_branch_name("ref", reference).await.is_ok();
    if is_name && exists(format!("refs/heads/{reference}")).await? {
        return Ok(vec![reference.to_owned()]);
    }
    for remote in repository.sections("remote").into_iter().filter(|_| is_name) {
        let name = reference.strip_prefix(&format!("{remote}/")).unwrap_or(reference);
        let tracked = format!("refs/remotes/{remote}/{name}");
        if !name.starts_with('-') && exists(tracked.clone()).await? {
            return Ok(match exists(format!("refs/heads/{name}")).await? {
                true => vec![name.to_owned()],
                false => vec!["--track".into(), "-b".into(), name.to_owned(), tracked],
            });
        }
    }
    Ok(vec!["--detach".into(), repository.require_commit("ref", reference).await?])
}
