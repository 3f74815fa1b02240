//! Git for the API, and what the agent's own git needs.

pub mod helper;

pub(super) mod diff;

mod changes;
mod command;
mod history;
mod repository;
mod route;
mod status;
mod transfer;

use std::{
    path::{Path, PathBuf},
    sync::OnceLock,
};

use ongoing_link::git::{GitCall, GitRead, GitWrite, TUNNEL_PATH};
use ongoing_types::{ApiError, ErrorCode, WORKSPACE, WorkspacePath};
use tokio::task;

use super::{Request, Response, Result, json, read_json};
use command::Git;
use repository::Repository;

const NAME_BYTES: usize = 250;
const ALL_PATHS_BYTES: usize = 512 * 1024;

/// The relay's address, which is set before anything is served.
pub static RELAY_URL: OnceLock<String> = OnceLock::new();

pub(super) async fn serve(request: Request) -> Result<Response> {
    match read_json(request).await? {
        GitCall::Repositories => Ok(json(&repository::list().await?)),
        GitCall::Read { repo, read } => look(&Repository::open(repo.as_deref()).await?, read).await,
        GitCall::Clone { url, path, branch, tunnel } => {
            to_its_end(async move {
                let tunnel = tunnel_url(&tunnel);
                let repository = transfer::clone(&url, &path, branch.as_deref(), &tunnel).await?;
                look(&repository, GitRead::Status).await
            })
            .await
        }
        GitCall::Write { repo, write, author } => {
            let repository = Repository::open(repo.as_deref()).await?.for_changes(author).await?;
            to_its_end(change(repository, write)).await
        }
    }
}

async fn look(repository: &Repository, read: GitRead) -> Result<Response> {
    Ok(match read {
        GitRead::Status => json(&status::status(repository).await?),
        GitRead::Diff(query) => json(&diff::diff(repository, query).await?),
        GitRead::Log { reference, path, skip, count } => {
            json(&history::log(repository, reference.as_deref(), path, skip, count).await?)
        }
        GitRead::Branches => json(&history::branches(repository).await?),
        GitRead::Route { direction, remote, branch } => {
            json(&route::route(repository, direction, remote, branch).await?)
        }
    })
}

async fn change(repository: Repository, write: GitWrite) -> Result<Response> {
    match write {
        GitWrite::Commit { message, paths } => {
            return Ok(json(&changes::commit(&repository, message, paths).await?));
        }
        GitWrite::Branch(new) => changes::branch(&repository, new).await?,
        GitWrite::Checkout { reference } => changes::checkout(&repository, &reference).await?,
        GitWrite::Transfer { route, tunnel } => {
            transfer::transfer(&repository, &route, &tunnel_url(&tunnel)).await?;
        }
    }
    // Opened again, since the change may have been to its configuration.
    look(&Repository::open(Some(&repository.name)).await?, GitRead::Status).await
}

/// A change that the server gives up on still finishes, or is undone.
async fn to_its_end(work: impl Future<Output = Result<Response>> + 'static) -> Result<Response> {
    task::spawn_local(work).await.map_err(super::failed)?
}

fn relay_url() -> &'static str {
    RELAY_URL.get().map_or("", String::as_str)
}

fn tunnel_url(key: &str) -> String {
    format!("{}{TUNNEL_PATH}/{key}", relay_url())
}

/// A folder of the workspace, which need not exist, with the links on the way to it resolved.
fn locate(field: &str, path: &str) -> Result<PathBuf> {
    let path = PathBuf::from(WorkspacePath::parse(field, path)?.absolute());
    let resolve = |start: &Path| {
        let rest = path.strip_prefix(start).ok()?;
        Some(PathBuf::from_iter(start.canonicalize().ok()?.iter().chain(rest)))
    };
    path.ancestors().find_map(resolve).filter(|real| real.starts_with(WORKSPACE)).ok_or_else(|| {
        let message = format!("`{field}` leads out of {WORKSPACE} through a link.");
        ErrorCode::OutsideWorkspace.because(message).at(field)
    })
}

fn check_paths(field: &str, paths: &[String]) -> Result<()> {
    let is_inside = |path: &String| {
        !path.is_empty()
            && !path.starts_with('/')
            && !path.contains('\0')
            && path.split('/').all(|name| name != "..")
    };
    if !paths.iter().all(is_inside) {
        return Err(ApiError::invalid(field, "must be relative to the repository, and inside it."));
    }
    if paths.iter().map(String::len).sum::<usize>() > ALL_PATHS_BYTES {
        return Err(ApiError::invalid(field, "is too long. Name folders rather than their files."));
    }
    Ok(())
}

async fn check_branch_name(field: &str, name: &str) -> Result<()> {
    // Git's own check passes some names that its commands then take for something else.
    let is_plain = name.len() <= NAME_BYTES
        && !name.starts_with('-')
        && !name.contains('\0')
        && !matches!(name, "HEAD" | "@");
    let check = Git::at(Path::new("/")).args(["check-ref-format", &format!("refs/heads/{name}")]);
    if is_plain && check.line().await?.is_some() {
        return Ok(());
    }
    Err(ApiError::invalid(field, "cannot name a branch. Use a name like `fix/login-form`."))
}
