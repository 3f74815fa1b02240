//! Git in a thread's workspace. It all works on a sleeping thread too.

#[cfg(feature = "ssr")]
use ongoing_control::{Caller, github::pull_requests, workspace::git};
use ongoing_types::*;

operations! {
    "Git"

    /// Lists the repositories in the workspace, down to four folders deep.
    GET "agents/threads/{threadId}/git/repositories" 200
    fn list_git_repositories(thread: ThreadId) -> Page<GitRepository>
        = |control, caller: Caller| git::repositories(control, caller, &thread);

    /// Gives a repository's branch, how far it is from its upstream, and its changed files.
    GET "agents/threads/{threadId}/git/status" 200
    fn get_git_status(thread: ThreadId; query: GitQuery) -> GitStatus
        = |control, caller: Caller| git::status(control, caller, &thread, query);

    /// Gives, file by file, what is not committed yet (new files too), or what one commit changed.
    GET "agents/threads/{threadId}/git/diff" 200
    fn get_git_diff(thread: ThreadId; query: GitDiffQuery) -> GitDiff
        = |control, caller: Caller| git::diff(control, caller, &thread, query);

    /// Lists commits, newest first.
    GET "agents/threads/{threadId}/git/log" 200
    fn get_git_log(thread: ThreadId; query: GitLogQuery) -> Page<GitCommit>
        = |control, caller: Caller| git::log(control, caller, &thread, query);

    /// Lists a repository's own branches, then those of its remotes.
    GET "agents/threads/{threadId}/git/branches" 200
    fn list_git_branches(thread: ThreadId; query: GitQuery) -> Page<GitBranch>
        = |control, caller: Caller| git::branches(control, caller, &thread, query);

    /// Clones a repository, and answers when that is done. One that the GitHub App covers needs no
    /// `token`, and is granted to the project. Fails with `credentials_refused`,
    /// `remote_unreachable` or `destination_exists`, and then leaves no folder.
    POST "agents/threads/{threadId}/git/clone" 201
    fn git_clone(thread: ThreadId; clone: GitClone) -> GitStatus
        = |control, caller: Caller| git::clone(control, caller, &thread, clone);

    /// Creates a branch and switches to it.
    POST "agents/threads/{threadId}/git/branch" 201
    fn create_git_branch(thread: ThreadId; branch: NewGitBranch) -> GitStatus
        = |control, caller: Caller| git::branch(control, caller, &thread, branch);

    /// Switches to a branch, tag or commit. Fails with `local_changes` rather than lose any.
    POST "agents/threads/{threadId}/git/checkout" 200
    fn git_checkout(thread: ThreadId; checkout: GitCheckout) -> GitStatus
        = |control, caller: Caller| git::checkout(control, caller, &thread, checkout);

    /// Commits every change, or those in `paths`, as the thread's owner. Hooks do not run. Fails with
    /// `nothing_to_commit` or `merge_conflict`.
    POST "agents/threads/{threadId}/git/commit" 201
    fn git_commit(thread: ThreadId; commit: NewGitCommit) -> GitCommit
        = |control, caller: Caller| git::commit(control, caller, &thread, commit);

    /// Fetches and merges. A merge that conflicts is undone, and fails with `merge_conflict`, which
    /// names the files. Also fails with `credentials_refused`, `remote_unreachable` or `local_changes`.
    POST "agents/threads/{threadId}/git/pull" 200
    fn git_pull(thread: ThreadId; pull: GitTransfer) -> GitStatus
        = |control, caller: Caller| git::pull(control, caller, &thread, pull);

    /// Pushes a branch, never by force, and sets its upstream. Fails with `credentials_refused`,
    /// `remote_unreachable` or `push_rejected`.
    POST "agents/threads/{threadId}/git/push" 200
    fn git_push(thread: ThreadId; push: GitTransfer) -> GitStatus
        = |control, caller: Caller| git::push(control, caller, &thread, push);

    /// Pushes a branch and opens a pull request on GitHub, or gives the one that is already open.
    /// Fails with `repository_not_covered` if the GitHub App is not installed on the repository.
    POST "agents/threads/{threadId}/git/pull-request" 201
    fn create_pull_request(thread: ThreadId; request: NewPullRequest) -> PullRequest
        = |control, caller: Caller| pull_requests::create(control, caller, &thread, request);
}
