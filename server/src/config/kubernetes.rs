//! The `[regions.kubernetes]` table, which makes a region a namespace of a cluster.

use std::{collections::BTreeMap, path::PathBuf};

use anyhow::ensure;
use ipnet::IpNet;
use ongoing_sandbox::{Requests, Servers, Storage};
use serde::Deserialize;

use super::{port_of, values::list};

#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Kubernetes {
    pub namespace: String,
    /// The repository to which the sandbox image is pushed, with or without a tag.
    pub image: String,
    /// The host and port at which pods reach `link_listen` of any server.
    pub link_address: String,
    /// By default `KUBECONFIG` or `~/.kube/config`, or else the service account of the server's pod.
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
    pub image_pull_secret: Option<String>,
    /// Where the servers are, for the network policy: pods of the cluster, or addresses outside it.
    server_namespace: Option<String>,
    server_labels: BTreeMap<String, String>,
    #[serde(deserialize_with = "list")]
    server_ranges: Vec<String>,
    pub accept_unenforced_policy: bool,
    request_memory_mib: u64,
    request_cpus: f64,
    storage_class: Option<String>,
    workspace_gib: u32,
    home_gib: u32,
    read_write_many: bool,
}

impl Kubernetes {
    pub fn requests(&self) -> Requests {
        Requests { memory_mib: self.request_memory_mib, cpus: self.request_cpus }
    }

    pub fn storage(&self) -> Storage {
        let Self { workspace_gib, home_gib, read_write_many, .. } = *self;
        Storage { class: self.storage_class.clone(), workspace_gib, home_gib, read_write_many }
    }

    pub fn servers(&self) -> Vec<Servers> {
        let pods = |namespace| Servers::Pods { namespace, labels: self.server_labels.clone() };
        let ranges = self.server_ranges.iter().cloned().map(Servers::Range);
        self.server_namespace.clone().map(pods).into_iter().chain(ranges).collect()
    }

    pub(super) fn check(&self) -> anyhow::Result<()> {
        let is_namespace = |name: &String| {
            let is_plain = |it: u8| it.is_ascii_lowercase() || it.is_ascii_digit() || it == b'-';
            (1..=63).contains(&name.len())
                && name.bytes().all(is_plain)
                && name.trim_matches('-') == name
        };
        ensure!(
            is_namespace(&self.namespace),
            "`kubernetes.namespace` must be lower-case letters, digits and dashes, like ongoing-sandboxes"
        );
        ensure!(
            !self.image.is_empty()
                && !self.image.contains(char::is_whitespace)
                && !self.image.contains("://"),
            "`kubernetes.image` must say where nodes pull the sandbox image, like registry.example.com/ongoing-sandbox"
        );
        ensure!(
            port_of(&self.link_address).is_some(),
            "`kubernetes.link_address` must be the host and port at which pods reach the server, like 10.0.0.5:7802"
        );
        ensure!(
            self.server_namespace.as_ref().is_none_or(is_namespace),
            "`kubernetes.server_namespace` must be lower-case letters, digits and dashes"
        );
        ensure!(
            self.server_labels.is_empty() || self.server_namespace.is_some(),
            "`kubernetes.server_labels` needs `kubernetes.server_namespace`"
        );
        ensure!(
            self.server_ranges.iter().all(|range| range.parse::<IpNet>().is_ok()),
            "`kubernetes.server_ranges` must be ranges of addresses, like 10.0.4.0/24"
        );
        ensure!(self.request_memory_mib > 0, "`kubernetes.request_memory_mib` must be at least 1");
        ensure!(self.request_cpus >= 0.001, "`kubernetes.request_cpus` must be at least 0.001");
        ensure!(self.workspace_gib > 0, "`kubernetes.workspace_gib` must be at least 1");
        ensure!(self.home_gib > 0, "`kubernetes.home_gib` must be at least 1");
        Ok(())
    }
}

impl Default for Kubernetes {
    fn default() -> Self {
        let (requests, storage) = (Requests::default(), Storage::default());
        Self {
            namespace: String::new(),
            image: String::new(),
            link_address: String::new(),
            kubeconfig: None,
            context: None,
            image_pull_secret: None,
            server_namespace: None,
            server_labels: BTreeMap::new(),
            server_ranges: Vec::new(),
            accept_unenforced_policy: false,
            request_memory_mib: requests.memory_mib,
            request_cpus: requests.cpus,
            storage_class: storage.class,
            workspace_gib: storage.workspace_gib,
            home_gib: storage.home_gib,
            read_write_many: storage.read_write_many,
        }
    }
}
