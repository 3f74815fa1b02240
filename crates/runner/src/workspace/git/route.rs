//! Which remote and branch a pull or a push means. Addresses are read as the repository has them,
//! without git's rewriting, so that a token goes only where the person sees it go.

use ongoing_link::git::{Direction, Route};
use ongoing_types::ApiError;

use super::{Result, check_branch_name, command::failed, repository::Repository};

pub async fn route(
    repository: &Repository,
    direction: Direction,
    named_remote: Option<String>,
    named_branch: Option<String>,
) -> Result<Route> {
    let current = repository.branch().await?;
    let local = match direction {
        Direction::Pull => current.as_deref(),
        Direction::Push => named_branch.as_deref().or(current.as_deref()),
    };
    let local = local.ok_or_else(|| failed("No branch is checked out. Switch to one first."))?;
    let remote = named_remote.as_deref().or(remote(repository, Some(local))).ok_or_else(|| {
        failed("The repository has no remote. Ask the agent to add one, with `git remote add`.")
    })?;
    let url = url(repository, remote, direction).filter(|_| !remote.starts_with('-'));
    let url = url.ok_or_else(|| {
        let known = Vec::from_iter(repository.sections("remote")).join(", ");
        ApiError::invalid(
            "remote",
            format_args!("must be one of the repository's remotes: {known}."),
        )
    })?;

    let tracked = (repository.setting(&format!("branch.{local}.merge")))
        .filter(|_| repository.setting(&format!("branch.{local}.remote")) == Some(remote))
        .and_then(|merge| merge.strip_prefix("refs/heads/"));
    let branch = match direction {
        Direction::Pull => named_branch.as_deref().or(tracked).unwrap_or(local),
        Direction::Push => local,
    };
    check_branch_name("branch", branch).await?;
    if direction == Direction::Push
        && repository.commit(&format!("refs/heads/{branch}")).await?.is_none()
    {
        return Err(ApiError::invalid("branch", "has no commits here. Commit something first."));
    }
    let opposite = if direction == Direction::Pull { Direction::Push } else { Direction::Pull };
    let opposite_url = self::url(repository, remote, opposite).unwrap_or(url).to_owned();
    let (remote, url, branch) = (remote.to_owned(), url.to_owned(), branch.to_owned());
    Ok(Route { repo: repository.name.clone(), direction, remote, url, opposite_url, branch })
}

/// The branch's own remote, or else `origin`, or else the first.
pub fn remote<'a>(repository: &'a Repository, branch: Option<&str>) -> Option<&'a str> {
    let own = branch.and_then(|branch| repository.setting(&format!("branch.{branch}.remote")));
    let mut candidates = own.into_iter().chain(["origin"]).chain(repository.sections("remote"));
    candidates.find(|remote| url(repository, remote, Direction::Pull).is_some())
}

pub fn url<'a>(repository: &'a Repository, remote: &str, direction: Direction) -> Option<&'a str> {
    let url = repository.setting(&format!("remote.{remote}.url"))?;
    let for_pushes = repository.setting(&format!("remote.{remote}.pushurl"));
    Some(for_pushes.filter(|_| direction == Direction::Push).unwrap_or(url))
}
