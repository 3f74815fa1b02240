//! Kubernetes, for the suite.

use std::{fs::Permissions, os::unix::fs::PermissionsExt, sync::Arc};

use ongoing_sandbox::{Engine, Kubernetes, KubernetesOptions, LinkPort, Servers, image};
use ongoing_testkit::harness::{Namespace, eventually};
use serde_json::{Value, json};

use crate::suite::harness::{LIMITS, base_image, installation_id, runner};

pub struct Backend {
    pub options: KubernetesOptions,
    pub namespace: Arc<Namespace>,
}

impl Backend {
    pub async fn new() -> Self {
        let (namespace, runner) = (Arc::new(Namespace::create().await), runner());
        let port = open_port(Namespace::HOSTS[0], 0).await;
        let options = KubernetesOptions {
            kubeconfig: Some(Namespace::kubeconfig()),
            context: None,
            namespace: namespace.name.clone(),
            installation: installation_id(),
            image: image::published(Namespace::IMAGE, &base_image(), &runner),
            image_pull_secret: None,
            runner,
            runtime: None,
            limits: LIMITS,
            requests: Default::default(),
            storage: Default::default(),
            link_address: port.address().to_string(),
            link_port: Some(port),
            servers: vec![Servers::Range(format!("{}/32", Namespace::HOSTS[1]))],
            // The policy is in force all the same. This only saves each test the proof.
            accept_unenforced_policy: true,
        };
        Self { options, namespace }
    }

    /// Another installation in the same namespace.
    pub fn neighbour(&self) -> Self {
        let options = KubernetesOptions { installation: installation_id(), ..self.options.clone() };
        Self { options, namespace: self.namespace.clone() }
    }

    pub fn engine(&self) -> Box<dyn Engine> {
        Box::new(Kubernetes::new(self.options.clone()))
    }

    /// Runners reach it only by way of the first.
    pub async fn second_server(&self) -> Box<dyn Engine> {
        let number = self.options.link_port.as_ref().unwrap().address().port();
        let link_port = Some(open_port(Namespace::HOSTS[1], number).await);
        Box::new(Kubernetes::new(KubernetesOptions { link_port, ..self.options.clone() }))
    }

    pub async fn sh(&self, script: &str) -> String {
        self.namespace.sh(&self.pod_name(), script).await
    }

    /// Signals the runner from outside.
    pub async fn signal(&self, name: &str) {
        let id = async || {
            let pod = self.pod().await;
            let id = pod["status"]["containerStatuses"][0]["containerID"].as_str()?;
            id.strip_prefix("containerd://").map(str::to_owned)
        };
        eventually("the container's id", async || id().await.is_some()).await;
        Namespace::containerd(&["tasks", "kill", "--signal", name, &id().await.unwrap()]).await;
    }

    /// A volume for any node, in the storage class with the namespace's name.
    pub async fn add_volume(&self, number: u32) {
        let name = format!("{}-{number}", self.namespace.name);
        let folder = Namespace::folder().join(&name);
        std::fs::create_dir(&folder).unwrap();
        std::fs::set_permissions(&folder, Permissions::from_mode(0o777)).unwrap();
        let spec = json!({
            "storageClassName": self.namespace.name,
            "accessModes": ["ReadWriteOnce"],
            "capacity": { "storage": "100Gi" },
            "hostPath": { "path": folder },
        });
        self.namespace
            .apply("v1/PersistentVolume", json!({ "metadata": { "name": name }, "spec": spec }))
            .await;
    }

    pub async fn pod(&self) -> Value {
        self.namespace.get(&format!("pod/{}", self.pod_name())).await
    }

    pub fn pod_name(&self) -> String {
        format!("ongoing-{}-thr-1", self.options.installation)
    }
}

async fn open_port(host: &str, number: u16) -> LinkPort {
    LinkPort::open(format!("{host}:{number}").parse().unwrap()).await.unwrap()
}
