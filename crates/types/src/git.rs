//! Git in a thread's workspace.
//!
//! `repo` is a repository's folder, relative to `/workspace`. Left out, it is the workspace itself
//! if that is a repository, or else the only repository in it. `token` serves one operation and is
//! never stored; `username` goes with it, for the hosts that want a certain one.

use crate::Timestamp;

words! {
    GitChangeKind {
        Added = "added",
        Modified = "modified",
        Deleted = "deleted",
        Renamed = "renamed",
        Untracked = "untracked",
        Conflicted = "conflicted",
    }
}

answers! {
    pub struct GitRepository {
        /// Relative to `/workspace`, which itself is `.`. Pass it as `repo`.
        pub path: String,
        /// Null while HEAD is detached.
        pub branch: Option<String>,
    }

    #[derive(Default)]
    pub struct GitStatus {
        pub repo: String,
        /// Null while HEAD is detached.
        pub branch: Option<String>,
        /// Null before the first commit.
        pub commit: Option<String>,
        /// Such as `origin/main`.
        pub upstream: Option<String>,
        /// Commits that the upstream lacks, as of the last pull.
        pub ahead: u32,
        pub behind: u32,
        /// Where the branch is pushed, without any credentials.
        pub remote_url: Option<String>,
        /// Where it is pulled from, which is usually the same.
        pub pull_url: Option<String>,
        /// The files with unresolved conflicts.
        pub conflicts: Vec<String>,
        /// The first 1,000 changed files.
        pub files: Vec<GitChange>,
        pub total_files: u32,
    }

    pub struct GitChange {
        /// Relative to the repository.
        pub path: String,
        /// What a renamed file was called.
        pub old_path: Option<String>,
        pub status: GitChangeKind,
    }

    #[derive(Default)]
    pub struct GitDiff {
        /// The first 300 changed files.
        pub files: Vec<GitFileDiff>,
        pub total_files: u32,
    }

    pub struct GitFileDiff {
        /// Relative to the repository.
        pub path: String,
        /// What a renamed file was called.
        pub old_path: Option<String>,
        pub status: GitChangeKind,
        /// Unified hunks: lines that start with `@@`, `+`, `-` or a space. Empty for a binary file.
        pub diff: String,
        pub added: u32,
        pub removed: u32,
        pub binary: bool,
        /// Whether `diff` stops short: at 256 KiB for one file, or 4 MiB for all of them.
        pub truncated: bool,
    }

    pub struct GitCommit {
        /// The full hash.
        pub id: String,
        pub author_name: String,
        pub author_email: String,
        pub authored_at: Timestamp,
        /// The subject, and the body after an empty line.
        pub message: String,
    }

    pub struct GitBranch {
        /// Such as `main`, or `origin/main` for a remote's.
        pub name: String,
        pub remote: bool,
        pub current: bool,
        pub commit: String,
    }

    pub struct PullRequest {
        pub number: u64,
        /// Its page on GitHub.
        pub url: String,
        pub title: String,
        pub branch: String,
        pub base: String,
        /// False if the branch already had this open pull request.
        pub created: bool,
    }
}

requests! {
    #[derive(Default)]
    pub struct GitQuery {
        /// The repository's folder, relative to `/workspace`. Needless if there is only one.
        pub repo: Option<String>,
    }

    #[derive(Default)]
    pub struct GitDiffQuery {
        pub repo: Option<String>,
        /// Only this file or folder, relative to the repository.
        pub path: Option<String>,
        /// What this commit changed, rather than what is not committed yet.
        #[serde(alias = "ref")]
        pub commit: Option<String>,
    }

    #[derive(Default)]
    pub struct GitLogQuery {
        pub repo: Option<String>,
        /// A branch, tag or commit to start from, rather than HEAD.
        #[serde(rename = "ref")]
        pub reference: Option<String>,
        /// Only commits that changed this file or folder.
        pub path: Option<String>,
        pub cursor: Option<String>,
        pub limit: Option<u32>,
    }

    #[derive(Default)]
    pub struct GitClone {
        /// An `https://` or `http://` address. Credentials in it are taken as `username` and `token`.
        pub url: String,
        /// A new or empty folder, relative to `/workspace`. By default, the repository's name.
        #[serde(alias = "repo")]
        pub path: Option<String>,
        pub branch: Option<String>,
        /// Serves this operation alone, and is never stored.
        pub token: Option<String>,
        pub username: Option<String>,
    }

    #[derive(Default)]
    pub struct NewGitBranch {
        pub repo: Option<String>,
        #[serde(alias = "branch")]
        pub name: String,
        /// Where it starts, if not at HEAD.
        #[serde(rename = "ref")]
        pub reference: Option<String>,
        /// Whether to switch to it. True by default.
        pub checkout: Option<bool>,
    }

    #[derive(Default)]
    pub struct GitCheckout {
        pub repo: Option<String>,
        /// A branch, a remote's branch, a tag or a commit.
        #[serde(rename = "ref", alias = "branch", alias = "name")]
        pub reference: String,
    }

    #[derive(Default)]
    pub struct NewGitCommit {
        pub repo: Option<String>,
        pub message: String,
        /// Files or folders, relative to the repository. By default, every change.
        pub paths: Option<Vec<String>>,
    }

    /// A pull or a push.
    #[derive(Default)]
    pub struct GitTransfer {
        pub repo: Option<String>,
        /// A remote's name. By default the branch's own, or else `origin`.
        pub remote: Option<String>,
        /// The address that you expect: the status's `pullUrl`, or `remoteUrl` for a push. The agent
        /// can change a remote, so send this with a `token`. Nothing is sent to any other address.
        pub url: Option<String>,
        /// The remote's branch to pull, or the local branch to push. By default, the current one.
        pub branch: Option<String>,
        /// Serves this operation alone, and is never stored.
        pub token: Option<String>,
        pub username: Option<String>,
    }

    #[derive(Default)]
    pub struct NewPullRequest {
        /// The repository's folder, relative to `/workspace`. Needless if there is only one.
        pub repo: Option<String>,
        pub title: String,
        /// Markdown.
        pub body: Option<String>,
        /// The branch to merge into. By default, the repository's default branch.
        pub base: Option<String>,
        /// The branch with the changes. By default, the current one.
        pub branch: Option<String>,
        pub draft: Option<bool>,
    }
}
