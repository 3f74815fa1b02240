//! Regions: the Docker engines and Kubernetes namespaces in which sandboxes run.

words! {
    RegionKind {
        Docker = "docker",
        Kubernetes = "kubernetes",
    }
}

words! {
    RegionHealth {
        /// The server has just started, and the engine has not answered yet.
        Checking = "checking",
        Healthy = "healthy",
        /// The sandbox image is being made. Threads wait for it.
        Preparing = "preparing",
        /// The engine does not answer. Threads go on by themselves once it does.
        Unreachable = "unreachable",
        /// The engine answers, but no sandbox can start. `problem` says why.
        NotReady = "not_ready",
    }
}

impl RegionKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Docker => "Docker",
            Self::Kubernetes => "Kubernetes",
        }
    }
}

answers! {
    /// An engine that the operator configured.
    pub struct Region {
        pub id: String,
        pub name: String,
        pub kind: RegionKind,
        /// Whether projects and ephemeral threads go here when they name no region.
        pub is_default: bool,
        pub health: RegionHealth,
        /// Why sandboxes cannot start there, with the remedy. Null when they can. Only the
        /// installation's owner is told where a remote engine is.
        pub problem: Option<String>,
        /// The container runtime or runtime class. Null for the engine's own.
        pub runtime: Option<String>,
        /// How many sandboxes may run at once.
        pub capacity: u32,
        /// How many do, in all organizations and on all servers.
        pub used: u32,
        /// How many wait for room.
        pub queued: u32,
    }
}
