//! Cloning, pulling and pushing. Git talks to a tunnel on the relay, and the server talks to the
//! remote, so no token is ever in the sandbox.

use std::{fs, io, path::Path};

use ongoing_link::git::{Direction, Route};
use ongoing_types::{ApiError, ErrorCode, WORKSPACE};

use super::{
    Result, changes, check_branch_name,
    command::{Git, failed},
    locate,
    repository::{Repository, name_of},
    status,
};

pub async fn clone(
    url: &str,
    path: &str,
    branch: Option<&str>,
    tunnel: &str,
) -> Result<Repository> {
    if let Some(branch) = branch {
        check_branch_name("branch", branch).await?;
    }
    let folder = locate("path", path)?;
    let name = name_of(&folder);
    let new_folders = Vec::from_iter(folder.ancestors().take_while(|folder| !folder.exists()));
    claim(&folder, &name)?;

    let git = Git::at(Path::new(WORKSPACE)).through(url, tunnel).args(["clone", "--quiet"]);
    let git = git.args(branch.map(|branch| format!("--branch={branch}")));
    let error = match git.paths([url, &name]).attempt().await {
        Ok(output) if output.succeeded => return Repository::open(Some(&name)).await,
        Ok(output) if output.stderr.contains("not found in upstream") => {
            ApiError::invalid("branch", "is not a branch or a tag of that repository.")
        }
        Ok(output) if output.stderr.contains("already exists") => return Err(taken(&name)),
        Ok(output) => output.error(),
        Err(error) => error,
    };
    // Git empties the folder itself, unless it was the checkout that failed.
    if !new_folders.is_empty() {
        tokio::fs::remove_dir_all(&folder).await.ok();
    }
    new_folders.into_iter().for_each(|folder| _ = fs::remove_dir(folder));
    Err(error)
}

pub async fn transfer(repository: &Repository, route: &Route, tunnel: &str) -> Result<()> {
    let git = repository.git().through(&route.url, tunnel);
    match route.direction {
        Direction::Pull => pull(repository, git, route).await,
        Direction::Push => push(git, route).await,
    }
}

fn claim(folder: &Path, name: &str) -> Result<()> {
    let made =
        folder.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::create_dir(folder));
    match made.map_err(|error| (error.kind(), error)) {
        Ok(()) => Ok(()),
        Err(_) if fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_none()) => Ok(()),
        Err((io::ErrorKind::AlreadyExists, _)) => Err(taken(name)),
        Err((_, error)) => Err(ApiError::invalid("path", format_args!("cannot be made: {error}."))),
    }
}

fn taken(name: &str) -> ApiError {
    let message = format!("`{name}` exists and is not an empty folder. Choose another `path`.");
    ErrorCode::DestinationExists.because(message).at("path")
}

async fn pull(
    repository: &Repository,
    git: Git,
    Route { remote, branch, .. }: &Route,
) -> Result<()> {
    require_no_merge(repository).await?;
    let ours = repository.branch().await?;
    git.args(["fetch", "--quiet", "--prune", "--no-write-fetch-head", "--no-recurse-submodules"])
        .args([remote, &format!("+refs/heads/*:refs/remotes/{remote}/*")])
        .run()
        .await?;
    let theirs = repository.commit(&format!("refs/remotes/{remote}/{branch}")).await?;
    let theirs = theirs.ok_or_else(|| {
        failed(format!("{remote} has no branch {branch}. Push it first, or name another `branch`."))
    })?;

    // The agent has gone on working during the fetch.
    require_no_merge(repository).await?;
    if repository.branch().await? != ours {
        let message =
            "Another branch was checked out meanwhile, so nothing was merged. Pull again.";
        return Err(ErrorCode::Conflict.because(message));
    }
    let merge =
        repository.git().args(["merge", "--ff", "--commit", "--no-squash", "--no-autostash"]);
    let message = format!("Merge {remote}/{branch}");
    let merged = merge.args(["--no-overwrite-ignore", "-m", &message, &theirs]).attempt().await;
    if repository.commit("MERGE_HEAD").await? == Some(theirs) {
        let status = status::status(repository).await;
        repository.git().args(["merge", "--abort"]).run().await?;
        let remedy = format!("The pull was undone. Ask the agent to merge {remote}/{branch}.");
        status::refuse_conflicts(&status?, &remedy)?;
    }
    merged?.checked().map(drop)
}

/// Undoing our merge must never undo one of the agent's.
async fn require_no_merge(repository: &Repository) -> Result<()> {
    changes::require_no_conflicts(repository).await?;
    match repository.commit("MERGE_HEAD").await? {
        Some(_) => Err(ErrorCode::LocalChanges.because("A merge is under way. Commit it first.")),
        None => Ok(()),
    }
}

async fn push(git: Git, Route { remote, branch, .. }: &Route) -> Result<()> {
    let git = git.args(["push", "--set-upstream", "--no-follow-tags", "--recurse-submodules=no"]);
    let output =
        git.args([remote, &format!("refs/heads/{branch}:refs/heads/{branch}")]).attempt().await?;
    let reason = if output.stderr.contains("[rejected]") {
        format!("{remote}/{branch} has commits that are not here. Pull, then push again.")
    } else if output.stderr.contains("[remote rejected]") {
        format!("{remote} refused {branch}. If it is protected, push another.{}", output.quoted())
    } else {
        return output.checked().map(drop);
    };
    Err(ErrorCode::PushRejected.because(reason))
}
