//! The tools with which an agent asks for a GitHub repository, and opens a pull request there.

use ongoing_types::{ApiError, NewPullRequest};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Call, Tool, network::ask_ahead};
use crate::{
    Result,
    decisions::subject::Subject,
    github::{Covered, Repository, pull_requests::Proposal},
    workspace::git::Git,
};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RequestRepository {
    /// `owner/name`.
    repository: String,
    /// What you need it for, in a sentence for the person.
    reason: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct PullRequest(NewPullRequest);

impl Tool for RequestRepository {
    const NAME: &str = "og_git_repository_request";
    const DESCRIPTION: &str = "Call this before you first clone, fetch or push a private GitHub \
        repository: one answer from the person then opens both the repository and GitHub's host. After \
        that, plain git over HTTPS works without a token. This returns at once, and says whether the \
        repository is allowed, refused or being asked about; the answer then arrives as a new message.";

    async fn call(self, call: &Call) -> Result<Value> {
        let repository = Repository::parse(&self.repository)
            .ok_or_else(|| ApiError::invalid("repository", "must be like `acme/shop`."))?;
        let org = call.edit().await?.thread.org_id.clone();
        let covered = Covered::named(&call.control, &org, repository).await?;
        ask_ahead(call.edit().await?, Subject::Repository(covered.repository), &self.reason).await
    }
}

impl Tool for PullRequest {
    const NAME: &str = "og_git_pull_request";
    const DESCRIPTION: &str = "Push a branch and open a pull request for it on GitHub. Commit your work \
        on a branch of its own first. If the branch has an open pull request, that gets the new commits \
        and is returned. If the person has yet to allow the repository, they are asked: call this again \
        when their answer arrives.";

    async fn call(self, call: &Call) -> Result<Value> {
        let thread = call.edit().await?.thread.clone();
        let git = Git::of(&call.control, thread).await?;
        let reason = format!("It wants to open the pull request “{}”.", self.0.title);
        let proposal = Proposal::new(&git, self.0).await?;
        let subject = Subject::Repository(proposal.covered.repository.clone());
        let access = ask_ahead(call.edit().await?, subject, &reason).await?;
        if access["status"] != "allowed" {
            return Ok(access);
        }
        proposal.refuse_default_branch(&call.control).await?;
        Ok(json!(proposal.open(&git).await?))
    }
}
