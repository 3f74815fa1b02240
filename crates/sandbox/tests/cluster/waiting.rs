//! What holds a sandbox up is said, and the sandbox starts by itself once that is mended.

use ongoing_sandbox::{Engine, EngineError};
use ongoing_testkit::harness::{Namespace, eventually, patiently};
use serde_json::json;
use tokio::{net::TcpSocket, net::TcpStream, sync::watch};

use crate::{
    backend::Backend,
    suite::harness::{Installation, assert_has, greet},
};

async fn waits_until_mended(installation: &Installation, words: &str, mend: impl Future) {
    let (latest, mut reasons) = watch::channel(String::new());
    let waiting = |reason: &str| {
        eprintln!("{reason}");
        latest.send_replace(reason.to_owned());
    };
    let started = async {
        let link = installation.engine.start(&installation.spec, &waiting).await.unwrap();
        greet(link).await
    };
    let mended = async {
        patiently(words, reasons.wait_for(|reason| reason.contains(words))).await.unwrap();
        mend.await
    };
    tokio::join!(started, mended);
}

async fn until_healthy(engine: &dyn Engine) {
    eventually("the region's health", async || engine.check().await.is_ok()).await;
}

#[tokio::test]
async fn a_quota() {
    let installation = Installation::new().await;
    let namespace = &installation.backend.namespace;
    until_healthy(&*installation.engine).await;
    let allow = async |pods: &str| {
        namespace.apply("v1/ResourceQuota", json!({ "spec": { "hard": { "pods": pods } } })).await;
        let counted = format!("--for=jsonpath={{.status.hard.pods}}={pods}");
        namespace.kubectl(&["wait", &counted, "resourcequota", &namespace.name]).await;
    };
    allow("0").await;
    waits_until_mended(&installation, "Raise the namespace's quota", allow("1")).await;
}

#[tokio::test]
async fn a_claim_that_does_not_bind() {
    let mut backend = Backend::new().await;
    backend.options.storage.class = Some(backend.namespace.name.clone());
    let installation = Installation::on(backend).await;
    let backend = &installation.backend;
    let provide = async { tokio::join!(backend.add_volume(0), backend.add_volume(1)) };
    waits_until_mended(&installation, "waits for a volume", provide).await;
}

#[tokio::test]
async fn an_image_that_was_not_pushed() {
    let mut backend = Backend::new().await;
    let name = format!("{}:{}", Namespace::IMAGE, backend.namespace.name);
    let made = std::mem::replace(&mut backend.options.image, name.clone());
    let installation = Installation::on(backend).await;
    let push = async { Namespace::containerd(&["images", "tag", &made, &name]).await };
    waits_until_mended(&installation, &format!("cannot pull the sandbox image {name}"), push).await;
}

#[tokio::test]
async fn missing_permissions() {
    let backend = Backend::new().await;
    backend.namespace.kubectl(&["delete", "rolebindings", "--all"]).await;
    let installation = Installation::on(backend).await;
    assert_has(installation.engine.check_engine().await.unwrap_err(), "create pods, delete pods");
    assert_has(installation.failure_to_start().await, "Bind the Role in deploy/kubernetes");

    installation.backend.namespace.grant_access().await;
    until_healthy(&*installation.engine).await;
    installation.start().await;
}

#[tokio::test]
async fn an_api_server_out_of_reach() {
    let relay = TcpSocket::new_v4().unwrap();
    relay.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let address = relay.local_addr().unwrap();
    let direct = std::fs::read_to_string(Namespace::kubeconfig()).unwrap();
    let api = direct.split_once("server: https://").unwrap().1.lines().next().unwrap();
    let relayed = tempfile::NamedTempFile::new().unwrap();
    let by_relay = format!("{address}\n    tls-server-name: kubernetes");
    std::fs::write(&relayed, direct.replace(api, &by_relay)).unwrap();

    let mut backend = Backend::new().await;
    backend.options.kubeconfig = Some(relayed.path().into());
    let installation = Installation::on(backend).await;
    let Err(EngineError::Unreachable(error)) = installation.engine.check().await else {
        panic!("the cluster is not called unreachable");
    };
    assert_has(error, &format!("Kubernetes does not answer at https://{address}"));

    let (relay, api) = (relay.listen(64).unwrap(), api.to_owned());
    tokio::spawn(async move {
        while let Ok((mut near, _)) = relay.accept().await {
            let mut far = TcpStream::connect(&api).await.unwrap();
            tokio::spawn(async move { tokio::io::copy_bidirectional(&mut near, &mut far).await });
        }
    });
    installation.start().await;
}
