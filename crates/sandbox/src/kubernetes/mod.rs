//! Sandboxes as pods in one namespace. Each runner dials the server, and a network policy allows it
//! nothing else.

mod client;
mod inspection;
mod lifecycle;
mod links;
mod options;
mod pod;
mod policy;
mod port;
mod status;
mod volumes;

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use client::Client;
use inspection::Verdict;
use kube::ResourceExt;
use lifecycle::Reasons;
use links::Addresses;
use ongoing_link::Link;
use ongoing_types::ThreadId;
pub use options::{KubernetesOptions, Requests, Servers, Storage};
pub use port::LinkPort;
use tokio::sync::{OnceCell, watch};
use tokio_util::task::AbortOnDropHandle;

use crate::{Engine, EngineError, Progress, SandboxSpec, Volume, names::THREAD_LABEL};

pub struct Kubernetes {
    cluster: Arc<Cluster>,
    _background: Option<AbortOnDropHandle<()>>,
}

/// What the engine shares with its work in the background.
struct Cluster {
    options: KubernetesOptions,
    client: OnceCell<Client>,
    addresses: OnceCell<Addresses>,
    verdict: watch::Sender<Verdict>,
}

/// For a runner that has yet to notice that its former server is frozen.
const RELINK_TIMEOUT: Duration = Duration::from_secs(20);

impl Kubernetes {
    /// Connects on first use, so that a server without its cluster can start and say what is wrong.
    /// With a link port it sets about inspecting the cluster, and so needs a Tokio runtime.
    pub fn new(options: KubernetesOptions) -> Self {
        let cluster = Arc::new(Cluster {
            options,
            client: OnceCell::new(),
            addresses: OnceCell::new(),
            verdict: watch::Sender::default(),
        });
        let background = cluster.options.link_port.clone().map(|port| {
            let cluster = cluster.clone();
            AbortOnDropHandle::new(tokio::spawn(async move {
                tokio::join!(cluster.follow_pods(&port), cluster.keep_inspecting());
            }))
        });
        Self { cluster, _background: background }
    }
}

#[async_trait]
impl Engine for Kubernetes {
    async fn check_engine(&self) -> Result<(), EngineError> {
        self.cluster.client().await?.check_permissions().await
    }

    /// Nodes pull the image, and a pod adds the agents to another base as it starts.
    async fn prepare(&self, _: Option<&str>, _: Progress<'_>) -> Result<(), EngineError> {
        Ok(())
    }

    async fn check(&self) -> Result<(), EngineError> {
        self.cluster.port()?;
        self.cluster.apply_policies().await?;
        self.cluster.verdict.borrow().outcome()
    }

    async fn start(&self, spec: &SandboxSpec, waiting: Progress<'_>) -> Result<Link, EngineError> {
        let (cluster, reasons) = (&self.cluster, &Reasons::new(waiting));
        let address = cluster.addresses().await?;
        cluster.apply_policies().await?;
        cluster.until_inspected(reasons).await?;

        let mounts = cluster.claim(spec.mounts(), reasons).await?;
        let pod = cluster.options.sandbox_pod(spec, &mounts, address);
        let pod = cluster.create_pod(&pod, reasons).await?;
        let (link, _) = cluster.first_link(&pod, reasons).await?;
        cluster.mark_prepared(&mounts).await?;
        Ok(link)
    }

    async fn connect(&self, thread: &ThreadId) -> Result<Option<Link>, EngineError> {
        let cluster = &self.cluster;
        let pod = cluster.pod(&cluster.options.pod_name(thread)).await?;
        let Some(pod) = pod.filter(status::may_run) else { return Ok(None) };
        let Some(pod) = cluster.take_over(pod).await? else { return Ok(None) };
        tokio::select! {
            linked = cluster.link(&pod) => linked.map(|(link, _)| Some(link)),
            _ = cluster.until_ended(&pod) => Ok(None),
            () = tokio::time::sleep(RELINK_TIMEOUT) => Err(cluster.silent_runner()),
        }
    }

    async fn cause_of_death(&self, thread: &ThreadId) -> String {
        let options = &self.cluster.options;
        match self.cluster.pod(&options.pod_name(thread)).await {
            Ok(pod) => status::cause_of_death(pod.as_ref(), &options.limits)
                .unwrap_or_else(|| "The sandbox stopped answering.".into()),
            Err(error) => error.to_string(),
        }
    }

    async fn remove(&self, thread: &ThreadId) -> Result<(), EngineError> {
        self.cluster.remove_pod(&self.cluster.options.pod_name(thread)).await
    }

    async fn list(&self) -> Result<Vec<ThreadId>, EngineError> {
        let pods = self.cluster.pods_labelled(THREAD_LABEL).await?;
        Ok(pods.iter().filter_map(|pod| pod.labels().get(THREAD_LABEL)?.parse().ok()).collect())
    }

    async fn remove_volume(&self, volume: &Volume) -> Result<(), EngineError> {
        self.cluster.remove_claim(volume).await
    }
}

impl Cluster {
    async fn client(&self) -> Result<&Client, EngineError> {
        self.client.get_or_try_init(|| Client::new(&self.options)).await
    }
}
