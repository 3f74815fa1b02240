//! Images, placement, and the ways in which a pod ends.

use std::time::Instant;

use futures::future::join_all;
use ongoing_sandbox::{SandboxSpec, image};
use ongoing_testkit::harness::{Namespace, eventually};
use serde_json::{Value, json};

use crate::{
    backend::Backend,
    suite::{
        harness::{Installation, assert_has},
        runner::{launch, until_ready},
    },
};

#[tokio::test]
async fn only_a_volumes_first_pod_has_to_set_it_up() {
    let installation = Installation::new().await;
    let Installation { engine, spec, backend } = &installation;
    eventually("the region's health", async || engine.check().await.is_ok()).await;
    for is_first in [true, false, false, false, false, false] {
        let began = Instant::now();
        installation.start().await;
        println!("The pod had its link after {:.2?}.", began.elapsed());
        assert_eq!(backend.pod().await["spec"]["initContainers"].is_array(), is_first);
        engine.remove(&spec.thread).await.unwrap();
    }
}

#[tokio::test]
async fn a_projects_own_base_gets_the_agents() {
    let mut installation = Installation::new().await;
    installation.spec.base_image = Some(Namespace::BASE_IMAGE.into());
    installation.spec.project = None;
    let (mut link, _) = installation.start().await;
    link.to_runner.try_send(launch()).unwrap();
    until_ready(&mut link).await;
    assert_eq!(
        installation.backend.pod().await["spec"]["containers"][0]["image"],
        Namespace::BASE_IMAGE
    );
    assert_eq!(installation.sh("touch ~/a /workspace/a && whoami").await, "agent");
    assert_has(installation.sh("touch /opt/ongoing/new").await, "Read-only");

    installation.spec.base_image = Some("localhost/missing:1".into());
    assert_has(
        installation.failure_to_start().await,
        "could not pull the base image localhost/missing:1",
    );
}

#[tokio::test]
async fn what_is_wrong_with_a_region_is_its_health() {
    let problem = async |adjust: fn(&mut Backend), words: &str| {
        let mut backend = Backend::new().await;
        adjust(&mut backend);
        let engine = backend.engine();
        eventually(words, async || engine.check().await.unwrap_err().to_string().contains(words))
            .await;
    };
    let other_release =
        |it: &mut Backend| it.options.runner = image::Runner::new(Vec::new()).into();
    problem(other_release, "made by another build of Ongoing").await;
    problem(|it| it.options.image = Namespace::BASE_IMAGE.into(), "`ongoing image` made").await;
    problem(|it| it.options.runtime = Some("missing".into()), "Install that runtime class").await;
}

/// The nodes are only objects, so the pods are placed and never run.
#[tokio::test]
async fn threads_of_one_project_that_start_at_once_are_placed_together() {
    let mut backend = Backend::new().await;
    let name = backend.namespace.name.clone();
    backend.namespace.offer_node(true).await;
    backend.options.runtime = Some(name.clone());
    backend.options.storage.class = Some(name.clone());
    let Installation { engine, spec, backend } = &Installation::on(backend).await;
    let namespace = &backend.namespace;
    eventually("the region's health", async || engine.check().await.is_ok()).await;

    let scheduling =
        json!({ "nodeSelector": { "test": name }, "tolerations": [{ "operator": "Exists" }] });
    namespace.kubectl(&["delete", "runtimeclass", &name]).await;
    namespace
        .apply(
            "node.k8s.io/v1/RuntimeClass",
            json!({ "handler": "runc", "scheduling": scheduling }),
        )
        .await;
    for number in 0..3 {
        let node = format!("{name}-{number}");
        let metadata = json!({ "name": node, "labels": { "kubernetes.io/hostname": node } });
        let room = json!({ "cpu": "1", "memory": "4Gi", "pods": "10" });
        let spec = json!({ "taints": [{ "key": "imaginary", "effect": "NoSchedule" }] });
        let status = json!({ "capacity": room, "allocatable": room });
        namespace
            .apply("v1/Node", json!({ "metadata": metadata, "spec": spec, "status": status }))
            .await;
    }
    for number in 0..8 {
        backend.add_volume(number).await;
    }

    let start = async |number: u32| {
        let thread = format!("thr_{number}").parse().unwrap();
        let project = format!("prj_{}", number % 2).parse().ok();
        engine.start(&SandboxSpec { thread, project, ..spec.clone() }, &|_| {}).await.map(drop)
    };
    let nodes = async |label| -> Vec<Value> {
        namespace.pods(label).await.iter().map(|pod| pod["spec"]["nodeName"].clone()).collect()
    };
    let are_placed =
        async || nodes("ongoing.thread").await.iter().filter(|it| it.is_string()).count() == 6;
    tokio::select! {
        started = join_all((0..6).map(start)) => panic!("{started:?}"),
        () = eventually("the pods to be placed", are_placed) => {}
    }
    let (even, odd) =
        (nodes("ongoing.workspace=prj_0").await, nodes("ongoing.workspace=prj_1").await);
    assert_eq!([&even, &odd], [&vec![even[0].clone(); 3], &vec![odd[0].clone(); 3]]);
}

#[tokio::test]
async fn too_many_processes_end_the_sandbox() {
    let mut backend = Backend::new().await;
    backend.options.limits.processes = 32;
    let installation = Installation::on(backend).await;
    let (link, _) = installation.start().await;
    installation.sh("for _ in {1..40}; do sleep 600 & done; wait").await;
    assert_has(installation.cause_of_death(link).await, "limit of 32 processes");
}

#[tokio::test]
async fn running_out_of_memory_is_a_cause_of_death() {
    let mut backend = Backend::new().await;
    backend.options.limits.memory_mib = 48;
    let installation = Installation::on(backend).await;
    let (link, _) = installation.start().await;
    // This memory is no process's, so the kernel picks the largest, which is the runner.
    installation.sh("exec dd if=/dev/zero of=/dev/shm/filler bs=4K").await;
    assert_has(installation.cause_of_death(link).await, "out of memory at its limit of 48 MiB");
}

#[tokio::test]
async fn an_eviction_is_a_cause_of_death() {
    let installation = Installation::new().await;
    let (link, _) = installation.start().await;
    let (namespace, pod) = (&installation.backend.namespace, installation.backend.pod_name());
    // It keeps the pod's record until the engine has looked.
    let finalizers = async |list: Value| {
        let patch = json!({ "metadata": { "finalizers": list } }).to_string();
        namespace.kubectl(&["patch", "pod", &pod, "--type=merge", "--patch", &patch]).await
    };
    finalizers(json!(["example.com/test"])).await;
    let file = tempfile::NamedTempFile::new().unwrap();
    let eviction =
        json!({ "apiVersion": "policy/v1", "kind": "Eviction", "metadata": { "name": pod } });
    std::fs::write(&file, eviction.to_string()).unwrap();
    let path = format!("/api/v1/namespaces/{}/pods/{pod}/eviction", namespace.name);
    namespace
        .kubectl(&["create", "--raw", &path, "--filename", file.path().to_str().unwrap()])
        .await;

    assert_has(installation.cause_of_death(link).await, "Kubernetes evicted the sandbox");
    finalizers(json!([])).await;
    installation.start().await;
}
