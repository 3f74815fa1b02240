//! Two servers behind one Service.

use std::time::Instant;

use crate::{region::*, support::*};

/// Returns the settings of a server at the first host.
async fn behind_a_service(region: &Region) -> String {
    let (namespace, port) = (&region.namespace, region.link_port);
    namespace.apply("v1/Service", json!({ "spec": { "ports": [{ "port": 7802 }] } })).await;
    let endpoints = json!({
        "metadata": { "labels": { "kubernetes.io/service-name": namespace.name } },
        "addressType": "IPv4",
        "ports": [{ "name": "", "port": port }],
        "endpoints": Namespace::HOSTS.map(|host| json!({ "addresses": [host] })),
    });
    namespace.apply("discovery.k8s.io/v1/EndpointSlice", endpoints).await;
    let service = namespace.get(&format!("service/{}", namespace.name)).await;
    let settings = region.settings();
    let (settings, _) = settings.rsplit_once("link_address").unwrap();
    format!(
        "{settings}link_address = '{}:7802'\nserver_ranges = {}\n",
        text(&service["spec"]["clusterIP"]),
        json!(Namespace::HOSTS.map(|host| format!("{host}/32"))),
    )
}

async fn a_turn_goes_on_when(agent: &'static str, mishap: fn(&mut Installation)) {
    let (region, setup) = (Region::new().await, Setup { agent, database: Database::Postgres });
    let (other, admin) = setup.start_with(&behind_a_service(&region).await).await;
    let mut driver = other.peer().await;
    let listen_at = |host| format!("link_listen = '{host}");
    driver.settings =
        driver.settings.replace(&listen_at(Namespace::HOSTS[0]), &listen_at(Namespace::HOSTS[1]));
    driver.start().await;

    let near = setup.thread(&driver.client(&admin)).await;
    near.send("run: echo ran >> log; cat log\nsay: Streaming.\nhold: gate\nsay: The end.").await;
    let mut chat = Chat::new(&admin, &near.id);
    chat.until("tool.result").await;
    let pod = region.pod_of(&chat).await.unwrap();
    let server = async || {
        let pod = region.namespace.get(&format!("pod/{}", pod.0)).await;
        text(&pod["metadata"]["annotations"]["ongoing.server"]).to_owned()
    };
    assert_has(server().await, Namespace::HOSTS[1]);

    mishap(&mut driver);
    let since = Instant::now();
    other.model.release("gate");
    assert_has(chat.until("thread.settled").await.text(), "The end.");
    println!("The turn ended on the other server after {:.1?}.", since.elapsed());
    let log = chat.history().await;
    assert_eq!(log.only("turn.completed")["status"], "completed");
    assert_eq!(log.output().trim(), "ran");
    assert_has(server().await, Namespace::HOSTS[0]);
    assert_eq!(region.pod_of(&chat).await.unwrap(), pod);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_turn_goes_on_when_its_server_is_killed() {
    a_turn_goes_on_when("codex", Installation::kill).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_turn_goes_on_when_its_server_freezes() {
    a_turn_goes_on_when("claude", |server| server.pause()).await;
}
