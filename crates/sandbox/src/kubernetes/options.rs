//! What the operator says about a Kubernetes region.

use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

use super::LinkPort;
use crate::{Limits, image};

#[derive(Clone)]
pub struct KubernetesOptions {
    /// `None` is `KUBECONFIG` or `~/.kube/config`, or else the service account of the server's pod.
    pub kubeconfig: Option<PathBuf>,
    /// `None` is the current one.
    pub context: Option<String>,
    pub namespace: String,
    /// Tells this installation's pods, claims and policies from others'. It becomes part of their
    /// names, so it holds only lower-case letters and digits.
    pub installation: String,
    /// Where the operator pushed what `ongoing image` made, as `image::published` completes it.
    pub image: String,
    /// A secret in the namespace, for a private registry.
    pub image_pull_secret: Option<String>,
    /// The one that the image must hold.
    pub runner: Arc<image::Runner>,
    /// A runtime class, which may also choose the nodes. `None` is the cluster's default runtime.
    pub runtime: Option<String>,
    pub limits: Limits,
    pub requests: Requests,
    pub storage: Storage,
    /// The server's port for runners, which its regions share. A command that starts no sandbox has
    /// none.
    pub link_port: Option<LinkPort>,
    /// The `host:port` at which pods reach that port of any server, such as a Service's. The server
    /// looks the name up, because a sandbox cannot.
    pub link_address: String,
    /// Where the servers are, if `link_address` is not the only one's own address.
    pub servers: Vec<Servers>,
    /// Starts sandboxes even if the cluster does not keep them from the network.
    pub accept_unenforced_policy: bool,
}

/// What the scheduler sets aside for one sandbox. More than the limit counts as the limit.
#[derive(Clone, Copy, Debug)]
pub struct Requests {
    pub memory_mib: u64,
    pub cpus: f64,
}

#[derive(Clone, Debug)]
pub struct Storage {
    /// `None` is the cluster's default.
    pub class: Option<String>,
    pub workspace_gib: u32,
    pub home_gib: u32,
    /// Whether workspaces and logins are `ReadWriteMany`. If not they are `ReadWriteOnce`, and the
    /// sandboxes that share one are placed on one node.
    pub read_write_many: bool,
}

/// Servers, as a network policy names them.
#[derive(Clone, Debug)]
pub enum Servers {
    /// Inside the cluster.
    Pods { namespace: String, labels: BTreeMap<String, String> },
    /// Outside it, such as `10.0.4.0/24`.
    Range(String),
}

impl Default for Requests {
    fn default() -> Self {
        Self { memory_mib: 256, cpus: 0.05 }
    }
}

impl Default for Storage {
    fn default() -> Self {
        Self { class: None, workspace_gib: 20, home_gib: 5, read_write_many: false }
    }
}
