//! Projects, whose threads share a workspace, and the regions where they run.

use crate::{ProjectId, Timestamp, UserId};

answers! {
    pub struct Project {
        pub id: ProjectId,
        pub owner_id: UserId,
        pub name: String,
        pub region_id: String,
        /// Whether its owner's threads go here when they name no project.
        pub is_default: bool,
        /// Whether what its repositories configure (hooks, MCP servers, environment) takes effect.
        pub trusted: bool,
        pub created_at: Timestamp,
    }

    /// A container engine that the operator configured.
    pub struct Region {
        pub id: String,
        /// Why sandboxes cannot start there, with the remedy. Null when they can.
        pub problem: Option<String>,
    }
}

requests! {
    pub struct NewProject {
        pub name: String,
        pub region_id: Option<String>,
    }

    #[derive(Default)]
    pub struct ProjectChange {
        pub name: Option<String>,
        /// Takes effect in each thread when its sandbox next starts.
        pub trusted: Option<bool>,
    }
}
