//! Opening a pull request, for a person or for an agent.

use axum::http::StatusCode;
use ongoing_link::git::{Direction, Route};
use ongoing_types::{ApiError, ErrorCode, GitTransfer, NewPullRequest, PullRequest, ThreadId};
use secrecy::ExposeSecret;
use serde::Deserialize;
use serde_json::{Value, json};
use url::form_urlencoded::byte_serialize;

use super::{
    Covered, Purpose, access,
    api::{self, Answer},
    app::App,
    repositories::Listed,
};
use crate::{
    Caller, Control, Result, fields,
    workspace::git::{Git, Remote},
};

/// GitHub's own limit.
const MAX_BODY_CHARS: usize = 65_536;

/// A request that has been checked, and has changed nothing yet.
pub(crate) struct Proposal {
    pub covered: Covered,
    request: NewPullRequest,
    route: Route,
    remote: Remote,
}

#[derive(Deserialize)]
struct Opened {
    number: u64,
    title: String,
    html_url: String,
    base: Branch,
}

#[derive(Deserialize)]
struct Branch {
    #[serde(rename = "ref")]
    name: String,
}

pub async fn create(
    control: &Control,
    caller: &Caller,
    id: &ThreadId,
    request: NewPullRequest,
) -> Result<PullRequest> {
    let git = Git::for_changes(control, caller, id).await?;
    let proposal = Proposal::new(&git, request).await?;
    git.require_known(&proposal.route, &proposal.remote).await?;
    git.answer(caller, proposal.open(&git).await?).await
}

impl Proposal {
    pub async fn new(git: &Git<'_>, mut request: NewPullRequest) -> Result<Self> {
        request.title = fields::name("title", &request.title)?;
        fields::at_most("body", request.body.as_deref().unwrap_or_default(), MAX_BODY_CHARS)?;
        let base = request.base.filter(|base| !base.is_empty());
        request.base = base.map(|base| fields::name("base", &base)).transpose()?;
        let (control, org) = (git.control, &git.thread.org_id);
        App::required(control, org).await?;

        let (repo, branch) = (request.repo.clone(), request.branch.clone());
        let (route, remote) =
            git.route(Direction::Push, GitTransfer { repo, branch, ..Default::default() }).await?;
        let covered = match remote.covered() {
            Some(covered) => Some(covered.clone()),
            // The address may have brought a token of its own, which serves only the push.
            None => Covered::at(control, org, &remote.url).await?,
        };
        let covered = covered.ok_or_else(|| access::not_covered(&remote.url))?;
        Ok(Self { covered, request, route, remote })
    }

    /// A pull request into another `base` would otherwise be an agent's way to push there.
    pub async fn refuse_default_branch(&self, control: &Control) -> Result<()> {
        if self.route.branch != default_branch(control, &self.covered).await? {
            return Ok(());
        }
        let problem = "is the repository's default branch. Make a branch for the changes first.";
        Err(ApiError::invalid("branch", problem).into())
    }

    pub async fn open(self, git: &Git<'_>) -> Result<PullRequest> {
        let Self { covered, request, route, remote } = self;
        let call = async |path: &str, body| call(git.control, &covered, path, body).await;
        let branch = route.branch.clone();
        let base = match request.base {
            Some(base) => base,
            None => default_branch(git.control, &covered).await?,
        };
        // Before the push, which would otherwise put the changes there unreviewed.
        if base == branch {
            let problem =
                format!("is {base}, and so is `base`. Make a branch for the changes first.");
            return Err(ApiError::invalid("branch", problem).into());
        }
        git.transfer(route, remote).await?;

        let (body, draft) = (request.body.unwrap_or_default(), request.draft.unwrap_or(false));
        let new = json!({ "title": request.title, "body": body, "head": branch, "base": base, "draft": draft });
        let answer = call("/pulls", Some(new)).await?;
        let created = answer.status != StatusCode::UNPROCESSABLE_ENTITY;
        let opened: Opened = if created {
            answer.json()?
        } else {
            let [head, base] = [format!("{}:{branch}", covered.repository.owner), base]
                .map(|name| String::from_iter(byte_serialize(name.as_bytes())));
            let open = call(&format!("/pulls?state=open&head={head}&base={base}"), None).await?;
            open.json::<Vec<_>>()?.pop().ok_or_else(|| {
                ErrorCode::Conflict.because(format!(
                    "{branch} is pushed, but GitHub refused the pull request ({}). Check that `base` \
                     exists and lacks the branch's commits.",
                    answer.words()
                ))
            })?
        };
        let Opened { number, title, html_url, base } = opened;
        let url = api::page_url(&covered.app.base_url, &html_url);
        Ok(PullRequest { number, url, title, branch, base: base.name, created })
    }
}

async fn default_branch(control: &Control, covered: &Covered) -> Result<String> {
    Ok(call(control, covered, "", None).await?.json::<Listed>()?.default_branch)
}

/// `path` is below the repository's own. With a body, it is a POST.
async fn call(
    control: &Control,
    covered: &Covered,
    path: &str,
    body: Option<Value>,
) -> Result<Answer> {
    let token = covered.token(control, Purpose::PullRequests).await?;
    let (api, path) = (covered.app.api(control), format!("/repos/{}{path}", covered.repository));
    let answer = match body {
        Some(_) => api.post(&path, Some(token.expose_secret()), body).await?,
        None => api.get(&path, token.expose_secret()).await?,
    };
    if answer.status == StatusCode::UNAUTHORIZED {
        covered.forget_tokens(control);
    }
    Ok(answer)
}
