//! An organization's GitHub App, where it is installed, and which repositories agents may use.

use crate::{GrantId, InstallationId, Timestamp};

answers! {
    pub struct GitHubStatus {
        /// Null until an admin creates or enters one.
        pub app: Option<GitHubApp>,
        pub installations: Vec<GitHubInstallation>,
        /// An app that is entered by hand needs this as its "Callback URL".
        pub callback_url: String,
        /// An app that is entered by hand needs this as its "Setup URL".
        pub setup_url: String,
    }

    pub struct GitHubApp {
        pub app_id: u64,
        pub name: String,
        /// Its page on GitHub.
        pub url: String,
        /// `https://github.com`, or a GitHub Enterprise address.
        pub base_url: String,
        /// Whether agents may use every covered repository without asking.
        pub open_to_agents: bool,
    }

    pub struct GitHubInstallation {
        pub id: InstallationId,
        /// The GitHub user or organization that it is installed on.
        pub account: String,
        /// The page on GitHub where its repositories are chosen.
        pub url: String,
        pub created_at: Timestamp,
    }

    /// Where to send the browser next.
    pub struct GitHubRedirect {
        pub url: String,
    }

    pub struct GitHubRepository {
        /// Such as `acme/shop`.
        pub full_name: String,
        pub description: Option<String>,
        pub private: bool,
        pub default_branch: String,
        /// Pass it as a clone's `url`.
        pub clone_url: String,
    }

    /// Lets the agents of a project, or of one ephemeral thread, read and write a repository.
    pub struct RepositoryGrant {
        pub id: GrantId,
        /// Such as `acme/shop`, in lower case.
        pub repository: String,
        pub created_at: Timestamp,
    }
}

requests! {
    #[derive(Default)]
    pub struct NewGitHubApp {
        /// A GitHub Enterprise address. By default, `https://github.com`.
        pub base_url: Option<String>,
        /// The GitHub organization that is to own the app. By default, the person's own account.
        pub organization: Option<String>,
    }

    #[derive(Default)]
    pub struct ExistingGitHubApp {
        /// A GitHub Enterprise address. By default, `https://github.com`.
        pub base_url: Option<String>,
        pub app_id: u64,
        /// The whole `.pem` file. Stored encrypted and never returned.
        pub private_key: String,
        pub client_id: String,
        /// Stored encrypted and never returned.
        pub client_secret: String,
    }

    #[derive(Default)]
    pub struct GitHubAppChange {
        pub open_to_agents: Option<bool>,
    }

    #[derive(Default)]
    pub struct GitHubInstall {
        /// Connects the installations that the app already has, rather than making a new one.
        #[serde(default)]
        pub existing: bool,
    }

    #[derive(Default)]
    pub struct GitHubRepositoryQuery {
        /// Part of a repository's full name.
        pub search: Option<String>,
        pub cursor: Option<String>,
        pub limit: Option<u32>,
    }
}
