//! The cluster that `scripts/test --cluster` starts, as its administrator sees it.

use std::{
    env,
    hash::{BuildHasher, RandomState},
    path::PathBuf,
    process::{Command, Stdio},
};

use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;

/// A test's own copy of the manifests' namespace for sandboxes, with their Role and nothing more.
/// Dropping it removes it, and whatever else the test has applied.
pub struct Namespace {
    pub name: String,
}

const MODEL: &str = "--namespace=ongoing-sandboxes";

impl Namespace {
    /// The addresses of this machine that pods can reach.
    pub const HOSTS: [&str; 2] = ["10.213.0.1", "10.213.0.2"];
    pub const IMAGE: &str = "localhost/ongoing-sandbox";
    /// It lacks the agents and the runner.
    pub const BASE_IMAGE: &str = "localhost/ongoing-base:test";

    pub async fn create() -> Self {
        let this = Self { name: format!("test-{:x}", RandomState::new().hash_one(())) };
        let mut labels = this.get("namespace/ongoing-sandboxes").await["metadata"]["labels"].take();
        labels["kubernetes.io/metadata.name"] = json!(this.name);
        this.apply("v1/Namespace", json!({ "metadata": { "labels": labels } })).await;
        this.grant_access().await;
        this.kubectl(&["wait", "--for=create", "serviceaccount/default"]).await;
        this
    }

    /// What is in it goes with the cluster.
    pub fn folder() -> PathBuf {
        env::var_os("OG_TEST_CLUSTER").expect("OG_TEST_CLUSTER; see `scripts/env --cluster`").into()
    }

    /// With the credentials of the manifests' service account.
    pub fn kubeconfig() -> PathBuf {
        Self::folder().join("server.kubeconfig")
    }

    /// Runs `ctr`, which reaches the node's containers and images from outside Kubernetes.
    pub async fn containerd(arguments: &[&str]) -> String {
        let mut ctr = Command::new("ctr");
        ctr.arg("--address").arg(Self::folder().join("containerd.sock"));
        ctr.arg("--namespace=k8s.io").args(arguments);
        run(ctr, "").await
    }

    pub async fn grant_access(&self) {
        let model = self.kubectl(&["get", MODEL, "roles,rolebindings", "--output=json"]).await;
        let mut model: Value = serde_json::from_str(&model).expect("JSON");
        for object in model["items"].as_array_mut().expect("a list") {
            object["metadata"] = json!({ "name": object["metadata"]["name"] });
        }
        run(self.command(&["apply", "--filename=-"]), &model.to_string()).await;
    }

    pub async fn kubectl(&self, arguments: &[&str]) -> String {
        run(self.command(arguments), "").await
    }

    /// Takes `kind/name`, or a kind for a list.
    pub async fn get(&self, what: &str) -> Value {
        serde_json::from_str(&self.kubectl(&["get", what, "--output=json"]).await).expect("JSON")
    }

    /// Takes `apiVersion/kind`. An object without a name gets the namespace's.
    pub async fn apply(&self, kind: &str, mut object: Value) {
        let (version, kind) = kind.rsplit_once('/').expect("a version and a kind");
        (object["apiVersion"], object["kind"]) = (json!(version), json!(kind));
        object["metadata"]["labels"]["test"] = json!(self.name);
        if object["metadata"]["name"].is_null() {
            object["metadata"]["name"] = json!(self.name);
        }
        run(self.command(&["apply", "--filename=-"]), &object.to_string()).await;
    }

    /// Makes the runtime class with the namespace's name fit the node, or not.
    pub async fn offer_node(&self, is_offered: bool) {
        let scheduling = json!({ "nodeSelector": { &self.name: "true" } });
        let class = json!({ "handler": "runc", "scheduling": scheduling });
        self.apply("node.k8s.io/v1/RuntimeClass", class).await;
        let label = format!("{}={is_offered}", self.name);
        self.kubectl(&["label", "--overwrite", "node/localhost", &label]).await;
    }

    /// The pods that have this label, given as `key` or `key=value`.
    pub async fn pods(&self, label: &str) -> Vec<Value> {
        let pods = self.kubectl(&["get", "pods", "--selector", label, "--output=json"]).await;
        let mut pods: Value = serde_json::from_str(&pods).expect("JSON");
        serde_json::from_value(pods["items"].take()).expect("a list")
    }

    /// Runs a script in a pod as the agent would, and returns all that it printed.
    pub async fn sh(&self, pod: &str, script: &str) -> String {
        let script = format!("exec 2>&1\n{script}");
        let mut exec = tokio::process::Command::from(
            self.command(&["exec", pod, "--", "bash", "-c", &script]),
        );
        let output = exec.kill_on_drop(true).output().await.expect("kubectl");
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success() || said.contains("exit code"), "{said}");
        String::from_utf8_lossy(&output.stdout).trim().to_owned()
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut kubectl = Command::new("kubectl");
        kubectl.env("KUBECACHEDIR", Self::folder().join("tests"));
        kubectl.arg("--kubeconfig").arg(Self::folder().join("admin.kubeconfig"));
        kubectl.args(["--namespace", &self.name]).args(arguments);
        kubectl
    }
}

impl Drop for Namespace {
    fn drop(&mut self) {
        let (kinds, ours) = ("namespaces,runtimeclasses,nodes,pv", format!("test={}", self.name));
        _ = self.command(&["delete", kinds, "--wait=false", "--selector", &ours]).output();
    }
}

async fn run(command: Command, input: &str) -> String {
    let mut command = tokio::process::Command::from(command);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().expect("the cluster's tools");
    child.stdin.take().expect("piped").write_all(input.as_bytes()).await.expect("a reader");
    let output = child.wait_with_output().await.expect("its output");
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).trim().to_owned()
}
