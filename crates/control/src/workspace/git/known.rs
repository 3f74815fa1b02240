//! The addresses that people have used for a repository. The agent can repoint a remote, and a
//! person's pull or push, which no network policy judges, must not follow that unawares.

use ongoing_link::git::{Direction, Route};
use ongoing_types::ApiError;
use url::Url;

use super::Remote;
use crate::{Result, github::grants, store::Connection, threads::ThreadRow, tokens::hash};

/// For a person who named no address. Until one is known, the repository's own will do.
pub async fn require(
    db: &mut Connection,
    thread: &ThreadRow,
    route: &Route,
    remote: &Remote,
) -> Result<()> {
    let known = sql!(
        "SELECT url_hash FROM known_remotes WHERE holder = $1 AND folder_hash = $2",
        thread.workspace_id(),
        hash(&route.repo)
    );
    let known: Vec<(String,)> = known.all(db).await?;
    let is_known = match remote.covered().filter(|_| route.direction == Direction::Pull) {
        _ if !known.is_empty() => known.contains(&(hash(remote.url.as_str()),)),
        // The app's token would bring any covered repository within the agent's reach.
        Some(covered) => grants::is_granted(db, thread, &covered.repository).await?,
        None => true,
    };
    if is_known {
        return Ok(());
    }
    let problem = format!(
        "is required, because nobody has used {} for this repository yet, and the agent may have \
         set it. If you trust it, pull or push with that as `url`.",
        remote.url
    );
    Err(ApiError::invalid("url", problem).into())
}

pub async fn add(db: &mut Connection, thread: &ThreadRow, repo: &str, url: &Url) -> Result<()> {
    let statement = sql!(
        "INSERT INTO known_remotes VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING",
        thread.project_id,
        thread.project_id.is_none().then_some(&thread.id),
        thread.workspace_id(),
        hash(repo),
        hash(url.as_str())
    );
    statement.run(db).await.map(drop)
}

/// For a folder that now holds another repository.
pub async fn forget(db: &mut Connection, thread: &ThreadRow, repo: &str) -> Result<()> {
    let statement = "DELETE FROM known_remotes WHERE holder = $1 AND folder_hash = $2";
    sql!(statement, thread.workspace_id(), hash(repo)).run(db).await.map(drop)
}
