//! The network policy, the proof that it is enforced, and the token.

use ongoing_link::dial::{self, Answer, Greeting, variables};
use ongoing_testkit::harness::{Namespace, eventually};
use serde_json::json;
use tokio::{
    io::BufReader,
    net::{TcpListener, TcpStream},
};

use crate::{
    backend::Backend,
    suite::{
        harness::{Installation, assert_has},
        runner::{launch, until_ready},
    },
};

async fn strict() -> Backend {
    let mut backend = Backend::new().await;
    backend.options.accept_unenforced_policy = false;
    backend
}

/// Whether the sandbox reaches a port of the test's own, beside the link port.
async fn reaches_another_port(installation: &Installation) -> bool {
    let other = TcpListener::bind((Namespace::HOSTS[0], 0)).await.unwrap();
    let address = other.local_addr().unwrap().to_string().replace(':', "/");
    installation.sh(&format!("timeout 3 bash -c ': </dev/tcp/{address}' && echo yes")).await
        == "yes"
}

#[tokio::test]
async fn an_enforced_policy_lets_only_the_link_through_and_is_kept_that_way() {
    let installation = Installation::on(strict().await).await;
    let Installation { engine, backend: Backend { namespace, .. }, .. } = &installation;
    installation.start().await;
    engine.check().await.unwrap();
    assert!(!reaches_another_port(&installation).await);
    eventually("the probes to go", async || namespace.pods("ongoing.probe").await.is_empty()).await;

    namespace.kubectl(&["delete", "networkpolicies", "--all"]).await;
    eventually("the way to open", async || reaches_another_port(&installation).await).await;
    engine.check().await.unwrap();
    eventually("the way to close", async || !reaches_another_port(&installation).await).await;

    let dns = json!([{ "ports": [{ "protocol": "UDP", "port": 53 }] }]);
    let loose =
        json!({ "metadata": { "name": "dns" }, "spec": { "podSelector": {}, "egress": dns } });
    namespace.apply("networking.k8s.io/v1/NetworkPolicy", loose).await;
    assert_has(installation.failure_to_start().await, "The network policy `dns`");
    namespace.kubectl(&["delete", "networkpolicy/dns"]).await;
    engine.check().await.unwrap();
}

#[tokio::test]
async fn a_cluster_that_ignores_the_policy_starts_nothing_unless_that_is_accepted() {
    let backend = strict().await;
    backend
        .namespace
        .kubectl(&["label", "namespace", &backend.namespace.name, "unenforced="])
        .await;
    let refusing = Installation::on(backend).await;
    assert_has(refusing.failure_to_start().await, "does not enforce network policies");
    assert_has(refusing.engine.check().await.unwrap_err(), "`accept_unenforced_policy`");
    assert_eq!(refusing.engine.list().await.unwrap(), []);

    let mut backend = refusing.backend.neighbour();
    backend.options.accept_unenforced_policy = true;
    let accepting = Installation::on(backend).await;
    accepting.start().await;
    assert!(reaches_another_port(&accepting).await);
}

#[tokio::test]
async fn a_link_address_that_leads_nowhere_is_no_proof_of_enforcement() {
    let mut backend = strict().await;
    let deaf = TcpListener::bind((Namespace::HOSTS[0], 0)).await.unwrap();
    backend.options.link_address = deaf.local_addr().unwrap().to_string();
    let engine = backend.engine();
    let problem = async || engine.check().await.unwrap_err().to_string();
    eventually("the verdict", async || problem().await.contains("has not reached the server"))
        .await;
}

#[tokio::test]
async fn the_agent_has_no_token_and_the_pods_own_is_spent() {
    let installation = Installation::new().await;
    let (mut link, boot) = installation.start().await;
    link.to_runner.try_send(launch()).unwrap();
    until_ready(&mut link).await;
    let variables =
        installation.sh("tr '\\0' '\\n' </proc/$(pgrep --oldest --parent 1)/environ").await;
    assert!(variables.contains("HOME=") && !variables.contains("ONGOING_LINK"), "{variables}");
    assert_has(installation.sh("ls /var/run/secrets").await, "No such file");

    let pod = installation.backend.pod().await;
    let mut variables = pod["spec"]["containers"][0]["env"].as_array().unwrap().iter();
    let ticket = variables.find(|it| it["name"] == variables::TICKET).unwrap();
    let ticket = ticket["value"].as_str().unwrap().to_owned();
    let greeting = Greeting {
        sandbox: pod["metadata"]["uid"].as_str().unwrap().into(),
        secret: ticket.clone(),
        ticket,
        runner: String::new(),
        was_blocked: false,
    };
    let mut line = TcpStream::connect(&installation.backend.options.link_address).await.unwrap();
    dial::send(&mut line, &greeting).await.unwrap();
    assert!(dial::receive::<Answer>(BufReader::new(line)).await.is_err());
    assert_eq!(installation.connect().await.1, boot);
}
