//! Reaching the API server, the permissions that the engine needs there, and putting its refusals
//! into words.

use std::{
    fmt::Debug,
    time::{Duration, Instant},
};

use futures::future::try_join_all;
use k8s_openapi::{NamespaceResourceScope, api::authorization::v1::SelfSubjectAccessReview};
use kube::{
    Api, Config, Error, Resource,
    api::{DeleteParams, Patch, PatchParams, PostParams},
    config::{KubeConfigOptions, Kubeconfig},
};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::KubernetesOptions;
use crate::{EngineError, engine::root_cause};

/// By API group and resource. Backups also need `get` and `create` on `pods/exec`.
const PERMISSIONS: [(&str, &str, &[&str]); 4] = [
    ("", "pods", &["create", "delete", "get", "list", "patch", "watch"]),
    ("", "persistentvolumeclaims", &["create", "delete", "get", "patch"]),
    ("", "events", &["list"]),
    ("networking.k8s.io", "networkpolicies", &["create", "list", "patch"]),
];

const REQUEST_TIMEOUT: Duration = Duration::from_secs(15);
const REVIEW_INTERVAL: Duration = Duration::from_secs(60);
const GRANT: &str = "Bind the Role in deploy/kubernetes to the server's service account.";

pub struct Client {
    api: kube::Client,
    namespace: String,
    url: String,
    /// When the server last had every permission.
    permitted_at: Mutex<Option<Instant>>,
}

/// A kind of object that lives in a namespace.
pub trait Kind:
    Resource<Scope = NamespaceResourceScope, DynamicType = ()> + Clone + Debug + DeserializeOwned
{
}

impl<K> Kind for K where
    K: Resource<Scope = NamespaceResourceScope, DynamicType = ()>
        + Clone
        + Debug
        + DeserializeOwned
{
}

impl Client {
    pub async fn new(options: &KubernetesOptions) -> Result<Self, EngineError> {
        let unusable = |error: &dyn std::error::Error| {
            EngineError::Unreachable(format!(
                "The way to the cluster is not known ({error}). Check the region's `kubeconfig` and `context`."
            ))
        };
        let choice = KubeConfigOptions { context: options.context.clone(), ..Default::default() };
        let config = match &options.kubeconfig {
            Some(path) => {
                let file = Kubeconfig::read_from(path).map_err(|error| unusable(&error))?;
                Config::from_custom_kubeconfig(file, &choice).await.map_err(|it| unusable(&it))?
            }
            None if choice.context.is_some() => {
                Config::from_kubeconfig(&choice).await.map_err(|error| unusable(&error))?
            }
            None => Config::infer().await.map_err(|error| unusable(&error))?,
        };
        let url = config.cluster_url.to_string();
        let api = config.try_into().map_err(|error: Error| unusable(&error))?;
        Ok(Self { api, namespace: options.namespace.clone(), url, permitted_at: Mutex::default() })
    }

    pub fn api<K: Kind>(&self) -> Api<K> {
        Api::namespaced(self.api.clone(), &self.namespace)
    }

    /// Awaits a request that is to do something, such as "list the pods".
    pub async fn ask<T>(
        &self,
        action: &str,
        request: impl Future<Output = kube::Result<T>>,
    ) -> Result<T, EngineError> {
        in_time(request).await.map_err(|error| self.explain(action, &error))
    }

    /// Merges `metadata` into an object's. `None` if it is gone.
    pub async fn amend<K: Kind>(
        &self,
        name: &str,
        metadata: Value,
    ) -> Result<Option<K>, EngineError> {
        let patch = Patch::Merge(json!({ "metadata": metadata }));
        let amended =
            async { found(self.api().patch(name, &PatchParams::default(), &patch).await) };
        self.ask(&format!("update {name}"), amended).await
    }

    /// Only begins the removal, if the object exists.
    pub async fn delete<K: Kind>(&self, name: &str) -> Result<(), EngineError> {
        let deleted = async { found(self.api::<K>().delete(name, &DeleteParams::default()).await) };
        self.ask(&format!("remove {name}"), deleted).await.map(drop)
    }

    pub async fn check_permissions(&self) -> Result<(), EngineError> {
        if self.permitted_at.lock().is_some_and(|time| time.elapsed() < REVIEW_INTERVAL) {
            return Ok(());
        }
        let mut reviews = Vec::new();
        for (group, resource, verbs) in PERMISSIONS {
            reviews.extend(verbs.iter().map(|verb| self.if_forbidden(group, resource, verb)));
        }
        let missing: Vec<_> = try_join_all(reviews).await?.into_iter().flatten().collect();
        if missing.is_empty() {
            *self.permitted_at.lock() = Some(Instant::now());
            return Ok(());
        }
        Err(EngineError::Failed(format!(
            "In the namespace `{}`, Kubernetes does not let the server {}. {GRANT}",
            self.namespace,
            missing.join(", ")
        )))
    }

    pub fn explain(&self, action: &str, error: &Error) -> EngineError {
        let status = match error {
            Error::Api(status) if status.code < 500 && status.code != 429 => status,
            // An admission webhook that fails gives this code too.
            Error::Api(status) => return self.unreachable(&status.message),
            Error::UpgradeConnection(refusal) => {
                return EngineError::Failed(format!(
                    "Kubernetes could not {action}: {refusal}. That needs `get` and `create` on `pods/exec`."
                ));
            }
            other => return self.unreachable(&root_cause(other)),
        };
        let remedy = match status.message.as_str() {
            _ if status.code == 401 => "Renew the credentials in the region's `kubeconfig`.",
            _ if is_over_quota(error) => "Raise the namespace's quota, or let other threads sleep.",
            cause if cause.contains("\" cannot ") => GRANT,
            cause if cause.contains("RuntimeClass") => {
                "Install that runtime class, or change the region's `runtime` setting."
            }
            cause if cause.starts_with("namespaces ") => {
                "Create it, or change the region's `namespace` setting."
            }
            _ => "Check the region's settings against the namespace's rules.",
        };
        let message = status.message.trim_end_matches('.');
        EngineError::Failed(format!("Kubernetes could not {action}: {message}. {remedy}"))
    }

    async fn if_forbidden(
        &self,
        group: &str,
        resource: &str,
        verb: &str,
    ) -> Result<Option<String>, EngineError> {
        let asked = json!({ "namespace": self.namespace, "group": group, "resource": resource, "verb": verb });
        let review: SelfSubjectAccessReview =
            object(json!({ "spec": { "resourceAttributes": asked } }));
        let (reviews, params) = (Api::all(self.api.clone()), PostParams::default());
        let review =
            self.ask("tell the server's permissions", reviews.create(&params, &review)).await?;
        Ok((!review.status.is_some_and(|status| status.allowed))
            .then(|| format!("{verb} {resource}")))
    }

    fn unreachable(&self, cause: &str) -> EngineError {
        EngineError::Unreachable(format!(
            "Kubernetes does not answer at {} ({cause}). Check the cluster, and the network between it and the server.",
            self.url
        ))
    }
}

/// An API object, from the way that it is written in a manifest.
pub fn object<K: DeserializeOwned>(manifest: Value) -> K {
    serde_json::from_value(manifest).expect("the manifest fits its kind")
}

pub async fn in_time<T>(request: impl Future<Output = kube::Result<T>>) -> kube::Result<T> {
    let answer = tokio::time::timeout(REQUEST_TIMEOUT, request).await;
    answer.unwrap_or_else(|_| Err(Error::Service("the request timed out".into())))
}

pub fn already_exists(error: &Error) -> bool {
    matches!(error, Error::Api(status) if status.is_already_exists())
}

pub fn is_over_quota(error: &Error) -> bool {
    let is_quota =
        |said: &str| said.contains("exceeded quota") || said.contains("unknown for quota");
    matches!(error, Error::Api(status) if is_quota(&status.message))
}

/// Requests that count against one quota at the same moment can collide.
pub fn has_collided(error: &Error) -> bool {
    matches!(error, Error::Api(status) if status.reason == "Conflict")
}

fn found<T>(result: kube::Result<T>) -> kube::Result<Option<T>> {
    match result {
        Err(Error::Api(status)) if status.is_not_found() => Ok(None),
        other => other.map(Some),
    }
}
