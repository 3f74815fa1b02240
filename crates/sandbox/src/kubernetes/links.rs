//! Getting a link to a pod. Its annotations say which server has it and which token is good, so the
//! servers need to share nothing but the cluster.

use std::{collections::HashSet, io, net::SocketAddr, pin::pin, time::Duration};

use futures::StreamExt;
use k8s_openapi::api::core::v1::Pod;
use kube::{
    ResourceExt,
    core::PartialObjectMeta,
    runtime::watcher::{self, Event, watcher},
};
use ongoing_link::{
    Link,
    dial::{self, Answer, Greeting, fingerprint},
};
use serde_json::json;
use tokio::{
    net::{TcpStream, lookup_host},
    time::{sleep, timeout},
};

use super::{
    Cluster, LinkPort,
    lifecycle::Reasons,
    port::{Dial, Listing},
};
use crate::{EngineError, own_address_towards};

pub const SERVER_ANNOTATION: &str = "ongoing.server";
pub const TOKEN_ANNOTATION: &str = "ongoing.token-sha256";

/// As pods reach them.
#[derive(Clone, Copy)]
pub struct Addresses {
    pub any_server: SocketAddr,
    pub this_server: SocketAddr,
}

/// For the runner of a pod that runs.
const DIAL_TIMEOUT: Duration = Duration::from_secs(45);
const OPENING_TIMEOUT: Duration = Duration::from_secs(10);
const WATCH_PAUSE: Duration = Duration::from_secs(1);
/// A watch whose connection died in silence is noticed after about this long.
const WATCH_SECONDS: u32 = 30;

impl Cluster {
    pub(super) fn port(&self) -> Result<&LinkPort, EngineError> {
        let problem =
            "Only a running server can try sandboxes on Kubernetes. See its regions' health.";
        self.options.link_port.as_ref().ok_or_else(|| EngineError::Failed(problem.into()))
    }

    pub(super) async fn addresses(&self) -> Result<Addresses, EngineError> {
        let (name, listening) = (&self.options.link_address, self.port()?.address());
        let found = self.addresses.get_or_try_init(|| find_addresses(name, listening)).await;
        found.copied().map_err(|error| {
            EngineError::Unreachable(format!(
                "The region's `link_address`, {name}, cannot be used ({error}). Set it to the host and port at which pods reach the server."
            ))
        })
    }

    /// Keeps the port's directory up to date.
    pub(super) async fn follow_pods(&self, port: &LinkPort) {
        // `check` reports these failures, and the watch's.
        let (client, addresses) = loop {
            match tokio::try_join!(self.client(), self.addresses()) {
                Ok(both) => break both,
                Err(_) => sleep(WATCH_PAUSE).await,
            }
        };
        let ours =
            watcher::Config::default().labels(&self.options.selector()).timeout(WATCH_SECONDS);
        let mut events = pin!(watcher(client.api::<PartialObjectMeta<Pod>>(), ours));
        let (mut known, mut unconfirmed) = (HashSet::new(), HashSet::<String>::new());
        while let Some(event) = events.next().await {
            match event {
                Ok(Event::Apply(pod) | Event::InitApply(pod)) => {
                    known.insert(list(port, &pod, addresses));
                }
                Ok(Event::Delete(pod)) => {
                    let uid = pod.uid().unwrap_or_default();
                    known.remove(&uid);
                    port.forget(&uid);
                }
                Ok(Event::Init) => unconfirmed.extend(known.drain()),
                Ok(Event::InitDone) => {
                    unconfirmed
                        .drain()
                        .filter(|uid| !known.contains(uid))
                        .for_each(|uid| port.forget(&uid));
                }
                Err(_) => sleep(WATCH_PAUSE).await,
            }
        }
    }

    /// Has every server send the pod's runner here. `None` if the pod is gone.
    pub(super) async fn take_over(&self, pod: Pod) -> Result<Option<Pod>, EngineError> {
        let here = self.addresses().await?.this_server.to_string();
        if pod.annotations().get(SERVER_ANNOTATION) == Some(&here) {
            return Ok(Some(pod));
        }
        self.annotate(&pod, SERVER_ANNOTATION, &here).await
    }

    /// Links to a new pod, unless it turns out that it will never dial.
    pub(super) async fn first_link(
        &self,
        pod: &Pod,
        reasons: &Reasons<'_>,
    ) -> Result<(Link, Greeting), EngineError> {
        let failed = async {
            self.until_running(pod, reasons).await?;
            let ended = timeout(DIAL_TIMEOUT, self.until_ended(pod)).await;
            Err(ended.map_or_else(|_| self.silent_runner(), EngineError::Failed))
        };
        tokio::select! {
            linked = self.link(pod) => linked,
            failed = failed => failed,
        }
    }

    /// Waits without limit.
    pub(super) async fn link(&self, pod: &Pod) -> Result<(Link, Greeting), EngineError> {
        let (port, addresses) = (self.port()?, self.addresses().await?);
        let uid = list(port, pod, addresses);
        loop {
            let Dial { line, greeting } = port.call(&uid).await;
            let secret = fingerprint(&greeting.secret);
            if pod.annotations().get(TOKEN_ANNOTATION) != Some(&secret) {
                self.check_runner(&greeting)?;
                // This spends the ticket.
                if let Some(pod) = self.annotate(pod, TOKEN_ANNOTATION, &secret).await? {
                    list(port, &pod, addresses);
                }
            }
            match timeout(OPENING_TIMEOUT, open(line)).await {
                Ok(Ok(link)) => {
                    port.note_link(&uid, &link);
                    return Ok((link, greeting));
                }
                Ok(Err(error)) if error.kind() == io::ErrorKind::Unsupported => {
                    return Err(EngineError::unlinkable(&error));
                }
                // The runner had given this line up, and dials again.
                _ => {}
            }
        }
    }

    pub(super) fn silent_runner(&self) -> EngineError {
        EngineError::Failed(format!(
            "The sandbox's pod runs, but has not reached the server at {}. Check its node, that \
             the region's `link_address` leads to the link port, and that the region names every \
             server that is behind that address.",
            self.options.link_address
        ))
    }

    fn check_runner(&self, greeting: &Greeting) -> Result<(), EngineError> {
        if greeting.runner == self.options.runner.hash {
            return Ok(());
        }
        Err(EngineError::Failed(format!(
            "The image {} was made by another build of Ongoing. Run `ongoing image` with the \
             server's own binary, and push the result under a new tag.",
            self.options.image
        )))
    }

    /// The UID keeps it from changing a later pod of the same name.
    async fn annotate(
        &self,
        pod: &Pod,
        key: &str,
        value: &str,
    ) -> Result<Option<Pod>, EngineError> {
        let metadata = json!({ "uid": pod.uid(), "annotations": { key: value } });
        self.client().await?.amend(&pod.name_any(), metadata).await
    }
}

async fn find_addresses(name: &str, listening: SocketAddr) -> io::Result<Addresses> {
    let any_server = lookup_host(name).await?.min().ok_or(io::ErrorKind::NotFound)?;
    let mut this_server = listening;
    if listening.ip().is_unspecified() {
        this_server.set_ip(own_address_towards(any_server)?);
    }
    Ok(Addresses { any_server, this_server })
}

/// Returns the pod's UID.
fn list(port: &LinkPort, pod: &impl ResourceExt, addresses: Addresses) -> String {
    let annotation = |key| pod.annotations().get(key).cloned().unwrap_or_default();
    let listing = Listing {
        version: pod.resource_version().and_then(|it| it.parse().ok()).unwrap_or_default(),
        token: annotation(TOKEN_ANNOTATION),
        server: annotation(SERVER_ANNOTATION)
            .parse()
            .ok()
            .filter(|it| *it != addresses.this_server),
    };
    let uid = pod.uid().unwrap_or_default();
    port.list(&uid, listing);
    uid
}

pub async fn open(mut line: TcpStream) -> io::Result<Link> {
    dial::send(&mut line, &Answer::Link).await?;
    let (input, output) = line.into_split();
    ongoing_link::connect(input, output).await
}
