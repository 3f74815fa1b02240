//! Projects, whose threads share a workspace.

use crate::{Network, ProjectId, Timestamp, UserId, page::nullable};

answers! {
    pub struct Project {
        pub id: ProjectId,
        pub owner_id: UserId,
        pub name: String,
        pub region_id: String,
        /// Whether its owner's threads go here when they name no project.
        pub is_default: bool,
        /// Whether every member may act in it, rather than only its owner.
        pub team: bool,
        /// Whether what its repositories configure (hooks, MCP servers, environment) takes effect.
        pub trusted: bool,
        /// Null for the installation's.
        pub base_image: Option<String>,
        /// Standing instructions for its agents.
        pub instructions: String,
        pub network: Network,
        /// The workspace's size when it was last measured.
        pub size_bytes: u64,
        pub created_at: Timestamp,
    }

    /// An environment variable of a project's agents.
    pub struct Variable {
        pub name: String,
        pub secret: bool,
        /// Null for a secret, which is never shown again.
        pub value: Option<String>,
    }

    /// What deleting a project would remove with it.
    pub struct ProjectContents {
        pub threads: u32,
        pub open_decisions: u32,
        pub variables: u32,
        pub size_bytes: u64,
    }
}

requests! {
    #[derive(Default)]
    pub struct ProjectQuery {
        /// Only those in which the caller can start threads: their own, and the team projects.
        pub usable: Option<bool>,
    }

    #[derive(Default)]
    pub struct NewProject {
        pub name: String,
        /// By default the first. It cannot be changed later.
        pub region_id: Option<String>,
        pub team: Option<bool>,
        pub trusted: Option<bool>,
        pub base_image: Option<String>,
        pub instructions: Option<String>,
        /// By default the organization's policy, and no hosts.
        pub network: Option<Network>,
    }

    /// An absent field stays as it is. `team` and `network` hold at once, and the rest in each thread
    /// from its sandbox's next start.
    #[derive(Default)]
    pub struct ProjectChange {
        pub name: Option<String>,
        pub team: Option<bool>,
        pub trusted: Option<bool>,
        /// Any glibc image with developer tools. Null returns to the installation's.
        #[serde(default, deserialize_with = "nullable", skip_serializing_if = "Option::is_none")]
        pub base_image: Option<Option<String>>,
        pub instructions: Option<String>,
        pub network: Option<Network>,
    }

    /// It replaces a variable of the same name, in each thread from its sandbox's next start.
    pub struct NewVariable {
        pub name: String,
        pub value: String,
        /// A secret is stored encrypted, and is kept out of the log and of model requests.
        #[serde(default)]
        pub secret: bool,
    }
}
