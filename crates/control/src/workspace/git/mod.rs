//! Git in a workspace. The runner runs it; the server decides who may, and reaches the remotes.

mod known;
mod remote;
mod tunnel;

use axum::{
    Router,
    extract::Path,
    http::StatusCode,
    routing::{any, post},
};
use ongoing_link::git::{
    Author, CREDENTIAL_PATH, Direction, GitCall, GitDefaults, GitRead, GitWrite, Route, TUNNEL_PATH,
};
use ongoing_types::*;
use serde::{Serialize, de::DeserializeOwned};

pub(crate) use remote::Remote;
pub(crate) use tunnel::{Tunnels, serve_call};

use super::{Runner, readable, writable};
use crate::{
    Caller, Control, Result, fields,
    github::{self, credentials, grants},
    idempotency,
    store::Connection,
    threads::ThreadRow,
};
use tunnel::Tunnel;

const MESSAGE_CHARS: usize = 50_000;
const COMMITS_PER_PAGE: u32 = 50;

pub async fn repositories(
    control: &Control,
    caller: &Caller,
    id: &ThreadId,
) -> Result<Page<GitRepository>> {
    let git = Git::of(control, readable(control, caller, id).await?).await?;
    Ok(Page::from_iter(git.call::<Vec<_>>(GitCall::Repositories).await?))
}

pub async fn status(
    control: &Control,
    caller: &Caller,
    id: &ThreadId,
    query: GitQuery,
) -> Result<GitStatus> {
    read(control, caller, id, query.repo, GitRead::Status).await.map(presented)
}

pub async fn diff(
    control: &Control,
    caller: &Caller,
    id: &ThreadId,
    query: GitDiffQuery,
) -> Result<GitDiff> {
    read(control, caller, id, query.repo.clone(), GitRead::Diff(query)).await
}

/// A cursor is a count from the first page's first commit, so new commits do not shift the pages.
pub async fn log(
    control: &Control,
    caller: &Caller,
    id: &ThreadId,
    GitLogQuery { repo, reference, path, cursor, limit }: GitLogQuery,
) -> Result<Page<GitCommit>> {
    let size = fields::page_size(limit, COMMITS_PER_PAGE)?;
    let (skip, first) = fields::cursor::<String>(cursor)?.unzip();
    let skip = u32::try_from(skip.unwrap_or(0)).map_err(|_| fields::bad_cursor())?;
    let log = GitRead::Log { reference: first.clone().or(reference), path, skip, count: size + 1 };
    let commits: Vec<GitCommit> = read(control, caller, id, repo, log).await?;
    let first = first.or(commits.first().map(|commit| commit.id.clone())).unwrap_or_default();
    Ok(fields::page(commits, size, |_| (i64::from(skip) + size as i64, first)))
}

pub async fn branches(
    control: &Control,
    caller: &Caller,
    id: &ThreadId,
    query: GitQuery,
) -> Result<Page<GitBranch>> {
    Ok(Page::from_iter(read::<Vec<_>>(control, caller, id, query.repo, GitRead::Branches).await?))
}

pub async fn clone(
    control: &Control,
    caller: &Caller,
    id: &ThreadId,
    GitClone { url, path, branch, token, username }: GitClone,
) -> Result<GitStatus> {
    let thread = writable(control, caller, id).await?;
    let remote = Remote::parse("url", &url, username, token)?;
    let remote = remote.or_through_app(control, &thread.org_id).await?;
    let path = path.filter(|path| !path.is_empty()).unwrap_or_else(|| remote.name());
    let (url, covered) = (remote.url.clone(), remote.covered().map(|it| it.repository.clone()));

    let git = Git::of(control, thread).await?;
    let tunnel = Tunnel::open(control, id, remote, Direction::Pull);
    let clone = GitCall::Clone { url: url.to_string(), path, branch, tunnel: tunnel.key.clone() };
    let status = presented(git.call(clone).await.map_err(|error| tunnel.explain(error))?);
    git.note_change().await?;

    let mut tx = control.store.write().await?;
    known::forget(&mut tx, &git.thread, &status.repo).await?;
    known::add(&mut tx, &git.thread, &status.repo, &url).await?;
    if let Some(repository) = covered {
        grants::add(control, &mut tx, &git.thread, &repository).await?;
    }
    idempotency::commit(control, caller, tx, status).await
}

pub async fn branch(
    control: &Control,
    caller: &Caller,
    id: &ThreadId,
    new: NewGitBranch,
) -> Result<GitStatus> {
    let git = Git::for_changes(control, caller, id).await?;
    git.answer(caller, presented(git.write(new.repo.clone(), GitWrite::Branch(new)).await?)).await
}

pub async fn checkout(
    control: &Control,
    caller: &Caller,
    id: &ThreadId,
    GitCheckout { repo, reference }: GitCheckout,
) -> Result<GitStatus> {
    let git = Git::for_changes(control, caller, id).await?;
    git.answer(caller, presented(git.write(repo, GitWrite::Checkout { reference }).await?)).await
}

pub async fn commit(
    control: &Control,
    caller: &Caller,
    id: &ThreadId,
    NewGitCommit { repo, message, paths }: NewGitCommit,
) -> Result<GitCommit> {
    let thread = writable(control, caller, id).await?;
    fields::at_most("message", &message, MESSAGE_CHARS)?;
    if message.trim().is_empty() || message.contains('\0') {
        return Err(ApiError::invalid("message", "must be text that says what changed.").into());
    }
    if paths.as_ref().is_some_and(Vec::is_empty) {
        return Err(ApiError::invalid("paths", "is empty. Leave it out to commit all.").into());
    }
    let git = Git::of(control, thread).await?;
    git.answer(caller, git.write(repo, GitWrite::Commit { message, paths }).await?).await
}

pub async fn pull(
    control: &Control,
    caller: &Caller,
    id: &ThreadId,
    pull: GitTransfer,
) -> Result<GitStatus> {
    transfer(control, caller, id, Direction::Pull, pull).await
}

pub async fn push(
    control: &Control,
    caller: &Caller,
    id: &ThreadId,
    push: GitTransfer,
) -> Result<GitStatus> {
    transfer(control, caller, id, Direction::Push, push).await
}

pub(crate) async fn defaults(db: &mut Connection, thread: &ThreadRow) -> Result<GitDefaults> {
    let github_url = github::base_url(db, &thread.org_id).await?;
    Ok(GitDefaults { author: author(db, thread).await?, github_url })
}

/// What git in this thread's sandbox reaches through the relay.
pub(crate) fn routes(control: &Control, thread: &ThreadId) -> Router {
    let (control, thread) = (control.clone(), thread.clone());
    let tunnel = {
        let (control, thread) = (control.clone(), thread.clone());
        async move |request| tunnel::serve(&control, &thread, request).await
    };
    let credentials = async move |Path(verb): Path<String>, question: String| {
        let answer = credentials::serve(&control, &thread, &verb, &question).await;
        answer.map_err(|refusal| (StatusCode::FORBIDDEN, refusal.to_string()))
    };
    Router::new()
        .route(&format!("{TUNNEL_PATH}/{{*rest}}"), any(tunnel))
        .route(&format!("{CREDENTIAL_PATH}/{{verb}}"), post(credentials))
}

/// One thread's git, for someone who has been authorized.
pub(crate) struct Git<'a> {
    pub control: &'a Control,
    pub thread: ThreadRow,
    runner: Runner,
}

impl<'a> Git<'a> {
    pub async fn of(control: &'a Control, thread: ThreadRow) -> Result<Self> {
        Ok(Self { control, runner: Runner::of(control, &thread).await?, thread })
    }

    pub async fn for_changes(control: &'a Control, caller: &Caller, id: &ThreadId) -> Result<Self> {
        Self::of(control, writable(control, caller, id).await?).await
    }

    pub async fn route(&self, direction: Direction, wish: GitTransfer) -> Result<(Route, Remote)> {
        let GitTransfer { repo, remote, url, branch, token, username } = wish;
        let has_token = token.is_some();
        let read = GitRead::Route { direction, remote, branch };
        let route = Route { direction, ..self.call(GitCall::Read { repo, read }).await? };
        let remote = Remote::parse("remote", &route.url, username, token)?;
        let remote = remote.or_through_app(self.control, &self.thread.org_id).await?;
        match url {
            Some(expected) => remote.require_at(&expected)?,
            None if has_token => remote.require_evident(&route)?,
            None => {}
        }
        Ok((route, remote))
    }

    /// For a person who named no address.
    pub async fn require_known(&self, route: &Route, remote: &Remote) -> Result<()> {
        known::require(&mut *self.control.store.read().await?, &self.thread, route, remote).await
    }

    pub async fn transfer(&self, route: Route, remote: Remote) -> Result<GitStatus> {
        let tunnel = Tunnel::open(self.control, &self.thread.id, remote, route.direction);
        let repo = Some(route.repo.clone());
        let transfer = GitWrite::Transfer { route, tunnel: tunnel.key.clone() };
        self.write(repo, transfer).await.map(presented).map_err(|error| tunnel.explain(error))
    }

    /// Keeps the answer for a repetition of the request.
    pub async fn answer<T: Serialize>(&self, caller: &Caller, answer: T) -> Result<T> {
        idempotency::commit(self.control, caller, self.control.store.write().await?, answer).await
    }

    async fn write<T: DeserializeOwned>(&self, repo: Option<String>, write: GitWrite) -> Result<T> {
        let author = author(&mut *self.control.store.read().await?, &self.thread).await?;
        let outcome = self.call(GitCall::Write { repo, write, author }).await;
        self.note_change().await.and(outcome)
    }

    async fn note_change(&self) -> Result<()> {
        self.runner.note_change();
        super::note_outsider(self.control, &self.thread).await
    }

    async fn call<T: DeserializeOwned>(&self, call: GitCall) -> Result<T> {
        self.runner.json("/git/call", &call).await
    }
}

async fn read<T: DeserializeOwned>(
    control: &Control,
    caller: &Caller,
    id: &ThreadId,
    repo: Option<String>,
    read: GitRead,
) -> Result<T> {
    let git = Git::of(control, readable(control, caller, id).await?).await?;
    git.call(GitCall::Read { repo, read }).await
}

async fn transfer(
    control: &Control,
    caller: &Caller,
    id: &ThreadId,
    direction: Direction,
    wish: GitTransfer,
) -> Result<GitStatus> {
    let git = Git::for_changes(control, caller, id).await?;
    let is_named = wish.url.is_some();
    let (route, remote) = git.route(direction, wish).await?;
    if !is_named {
        git.require_known(&route, &remote).await?;
    }
    let (repo, url) = (route.repo.clone(), remote.url.clone());
    let status = git.transfer(route, remote).await?;
    let mut tx = control.store.write().await?;
    known::add(&mut tx, &git.thread, &repo, &url).await?;
    idempotency::commit(control, caller, tx, status).await
}

fn presented(mut status: GitStatus) -> GitStatus {
    for url in [&mut status.remote_url, &mut status.pull_url].into_iter().flatten() {
        *url = remote::shown(url);
    }
    status
}

async fn author(db: &mut Connection, thread: &ThreadRow) -> Result<Author> {
    let owner = sql!("SELECT name, email FROM users WHERE id = $1", thread.owner_id);
    let (name, email) = owner.one(db).await?;
    Ok(Author { name, email })
}
