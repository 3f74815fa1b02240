//! What the server asks of a runner's git, and what git in a sandbox asks of the server.

use ongoing_types::{GitDiffQuery, NewGitBranch};
use serde::{Deserialize, Serialize};

/// Where the relay leads to the remote of one operation, whose key is the next segment.
pub const TUNNEL_PATH: &str = "/git";
/// Where the relay takes a request in the format of git's credential helpers. The next segment is
/// git's verb.
pub const CREDENTIAL_PATH: &str = "/git-credential";

/// What a thread's own git starts with.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct GitDefaults {
    pub author: Author,
    /// The address whose repositories the credential helper has to tell apart.
    pub github_url: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Author {
    pub name: String,
    pub email: String,
}

/// Each is answered with what the API gives for it.
#[derive(Serialize, Deserialize)]
pub enum GitCall {
    Repositories,
    Clone { url: String, path: String, branch: Option<String>, tunnel: String },
    Read { repo: Option<String>, read: GitRead },
    Write { repo: Option<String>, write: GitWrite, author: Author },
}

#[derive(Serialize, Deserialize)]
pub enum GitRead {
    Status,
    Diff(GitDiffQuery),
    Log {
        reference: Option<String>,
        path: Option<String>,
        skip: u32,
        count: usize,
    },
    Branches,
    /// Answered with a `Route`.
    Route {
        direction: Direction,
        remote: Option<String>,
        branch: Option<String>,
    },
}

#[derive(Serialize, Deserialize)]
pub enum GitWrite {
    Branch(NewGitBranch),
    Checkout { reference: String },
    Commit { message: String, paths: Option<Vec<String>> },
    Transfer { route: Route, tunnel: String },
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Direction {
    Pull,
    Push,
}

/// Where a pull or a push goes.
#[derive(Clone, Serialize, Deserialize)]
pub struct Route {
    pub repo: String,
    pub direction: Direction,
    pub remote: String,
    /// As the repository has it, with any credentials.
    pub url: String,
    /// The same for the opposite direction.
    pub opposite_url: String,
    pub branch: String,
}
