//! The two network policies. One denies the installation's pods everything, and the other lets those
//! with `LINK_LABEL` reach the link port.

use std::net::SocketAddr;

use k8s_openapi::api::networking::v1::NetworkPolicy;
use kube::{
    ResourceExt,
    api::{ListParams, Patch, PatchParams},
    core::{Selector, SelectorExt},
};
use serde_json::{Value, json};

use super::{Cluster, KubernetesOptions, Servers, client::object, links::Addresses};
use crate::{
    EngineError,
    names::{INSTALLATION_LABEL, THREAD_LABEL},
};

pub const LINK_LABEL: &str = "ongoing.link";

impl Cluster {
    /// Puts the policies back if they were changed. Policies add up, so it fails if another one lets
    /// sandboxes through.
    pub(super) async fn apply_policies(&self) -> Result<(), EngineError> {
        let (options, client) = (&self.options, self.client().await?);
        let mut ours = vec![options.denial()];
        if options.link_port.is_some() {
            ours.push(options.exception(self.addresses().await?));
        }
        let (api, all) = (client.api::<NetworkPolicy>(), ListParams::default());
        let present = client.ask("list the network policies", api.list(&all)).await?.items;
        for policy in &ours {
            let name = policy.name_any();
            if !present.iter().any(|it| it.name_any() == name && it.spec == policy.spec) {
                let (forced, patch) = (PatchParams::apply("ongoing").force(), Patch::Apply(policy));
                client.ask("make the network policy", api.patch(&name, &forced, &patch)).await?;
            }
        }

        let is_ours = |it: &NetworkPolicy| ours.iter().any(|ours| ours.name_any() == it.name_any());
        let loose = present.iter().find(|it| !is_ours(it) && options.is_loosened_by(it));
        match loose.filter(|_| options.link_port.is_some() && !options.accept_unenforced_policy) {
            Some(loose) => Err(EngineError::Failed(format!(
                "The network policy `{}` lets sandboxes use the network, so none is started. Have \
                 it leave out pods with the label `{INSTALLATION_LABEL}`, or set the region's \
                 `accept_unenforced_policy`.",
                loose.name_any()
            ))),
            None => Ok(()),
        }
    }
}

impl KubernetesOptions {
    fn denial(&self) -> NetworkPolicy {
        let selector = json!({ "matchLabels": { INSTALLATION_LABEL: self.installation } });
        self.policy(
            "deny",
            json!({ "podSelector": selector, "policyTypes": ["Ingress", "Egress"] }),
        )
    }

    /// A Service's address is translated before most clusters apply a policy, and after in some.
    fn exception(&self, to: Addresses) -> NetworkPolicy {
        let rule = |peers: Vec<Value>, at: SocketAddr| json!({ "to": peers, "ports": [{ "protocol": "TCP", "port": at.port() }] });
        let bits = if to.any_server.is_ipv4() { 32 } else { 128 };
        let entrance = Servers::Range(format!("{}/{bits}", to.any_server.ip()));
        let mut rules = vec![rule(vec![peer(&entrance)], to.any_server)];
        // A rule without peers would allow every address.
        if !self.servers.is_empty() {
            rules.push(rule(self.servers.iter().map(peer).collect(), to.this_server));
        }
        let selector =
            json!({ "matchLabels": { INSTALLATION_LABEL: self.installation, LINK_LABEL: "" } });
        self.policy(
            "link",
            json!({ "podSelector": selector, "policyTypes": ["Egress"], "egress": rules }),
        )
    }

    fn policy(&self, purpose: &str, spec: Value) -> NetworkPolicy {
        let name = format!("ongoing-{}-{purpose}", self.installation);
        let labels = json!({ INSTALLATION_LABEL: self.installation });
        object(json!({ "metadata": { "name": name, "labels": labels }, "spec": spec }))
    }

    fn is_loosened_by(&self, policy: &NetworkPolicy) -> bool {
        let Some(spec) = &policy.spec else { return false };
        let labels =
            [(INSTALLATION_LABEL, &*self.installation), (LINK_LABEL, ""), (THREAD_LABEL, "")];
        let labels = labels.map(|(key, value)| (key.to_owned(), value.to_owned())).into();
        let selector = Selector::try_from(spec.pod_selector.clone().unwrap_or_default());
        let allows =
            spec.egress.iter().flatten().count() + spec.ingress.iter().flatten().count() > 0;
        allows && selector.is_ok_and(|selector| selector.matches(&labels))
    }
}

fn peer(servers: &Servers) -> Value {
    match servers {
        Servers::Range(range) => json!({ "ipBlock": { "cidr": range } }),
        Servers::Pods { namespace, labels } => json!({
            "namespaceSelector": { "matchLabels": { "kubernetes.io/metadata.name": namespace } },
            "podSelector": { "matchLabels": (!labels.is_empty()).then_some(labels) },
        }),
    }
}
