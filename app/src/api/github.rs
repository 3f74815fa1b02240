//! The organization's GitHub App.
//!
//! Creating and installing it pass through GitHub's own pages. Both end at `/settings/github`, with
//! `?error=MESSAGE` if they failed.

#[cfg(feature = "ssr")]
use ongoing_control::{
    Caller,
    github::{app, grants, installations, manifest, repositories},
};
use ongoing_types::*;

operations! {
    "GitHub"

    /// Describes the organization's GitHub App and where it is installed.
    GET "github" 200
    fn get_github() -> GitHubStatus = |control, caller: Caller| app::status(control, caller);

    /// Starts creating an app. Open `url` in a browser that is signed in as the caller: it leads to
    /// GitHub, and from there back to `/settings/github`. For admins.
    POST "github/manifest" 200
    fn create_github_app(; new: NewGitHubApp) -> GitHubRedirect
        = |control, caller: Caller| manifest::start(control, caller, new);

    /// Enters an existing app, once GitHub has accepted its key. For admins.
    PUT "github/app" 200
    fn set_github_app(; existing: ExistingGitHubApp) -> GitHubStatus
        = |control, caller: Caller| app::enter(control, caller, existing);

    /// Opens every covered repository to agents, or makes them ask again. For admins.
    PATCH "github/app" 200
    fn change_github_app(; change: GitHubAppChange) -> GitHubStatus
        = |control, caller: Caller| app::change(control, caller, change);

    /// Forgets the app with its installations and grants. It stays on GitHub. For admins.
    DELETE "github/app" 204
    fn remove_github_app() -> () = |control, caller: Caller| app::remove(control, caller);

    /// Starts installing the app. Open `url` in a browser that is signed in as the caller: there the
    /// person chooses repositories and proves their access, and returns to `/settings/github`. For
    /// admins.
    POST "github/installations" 200
    fn install_github_app(; install: GitHubInstall) -> GitHubRedirect
        = |control, caller: Caller| installations::start(control, caller, install);

    /// Stops using an installation. It stays on GitHub. For admins.
    DELETE "github/installations/{installationId}" 204
    fn remove_github_installation(id: InstallationId) -> ()
        = |control, caller: Caller| installations::remove(control, caller, &id);

    /// Lists the repositories that the installations cover, by name.
    GET "github/repositories" 200
    fn list_github_repositories(; query: GitHubRepositoryQuery) -> Page<GitHubRepository>
        = |control, caller: Caller| repositories::list(control, caller, query);

    /// Lists the GitHub repositories that a project's agents may use.
    GET "agents/projects/{projectId}/grants" 200
    fn list_repository_grants(project: ProjectId) -> Page<RepositoryGrant>
        = |control, caller: Caller| grants::list(control, caller, &project);

    /// Makes a project's agents ask for a repository again. For its owner and for admins.
    DELETE "agents/projects/{projectId}/grants/{grantId}" 204
    fn revoke_repository_grant(project: ProjectId, id: GrantId) -> ()
        = |control, caller: Caller| grants::revoke(control, caller, &project, &id);

    /// Lists the GitHub repositories that a thread's agent may use: its project's, or an ephemeral
    /// thread's own.
    GET "agents/threads/{threadId}/git/grants" 200
    fn list_thread_grants(thread: ThreadId) -> Page<RepositoryGrant>
        = |control, caller: Caller| grants::list_for_thread(control, caller, &thread);

    /// Revokes one of those.
    DELETE "agents/threads/{threadId}/git/grants/{grantId}" 204
    fn revoke_thread_grant(thread: ThreadId, id: GrantId) -> ()
        = |control, caller: Caller| grants::revoke_for_thread(control, caller, &thread, &id);
}
