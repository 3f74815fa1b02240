//! What an operator can get wrong about a region.

use std::fs;

use super::*;

#[tokio::test]
async fn wrong_or_mixed_settings_stop_the_start() {
    let mut installation = SETUP.prepare().await;
    let valid = installation.settings.clone();
    for (keys, words) in [
        ("name = ' '", "`name` must be one line"),
        ("capacity = 0", "in the region `a`: `capacity` must be at least 1"),
        ("}, { id = 'b', name = 'a'", "two regions have the `name`"),
        ("docker_host = 'tcp://me:secret@127.0.0.1:1'", "like tcp://docker.example.com:2376"),
        ("docker_host = 'unix:///absent', docker_certificates = '/absent'", "starts with tcp://"),
        (
            "docker_host = 'tcp://127.0.0.1:1', docker_certificates = '/absent'",
            "/absent/ca.pem cannot be used",
        ),
        (
            "docker_host = 'tcp://127.0.0.1:1', docker_certificates = '.', accept_plain_tcp = true",
            "not both",
        ),
        ("kubernetes = { namespace = 'Sandboxes' }", "`kubernetes.namespace` must be lower-case"),
        ("kubernetes = { namespace = 'a' }", "`kubernetes.image` must say"),
        ("kubernetes = { namespace = 'a', image = 'b', link_address = 'c' }", "like 10.0.0.5:7802"),
        ("kubernetes = { namespaces = 'a' }", "there are `namespace`, `image`"),
        ("docker_host = 'unix:///absent', kubernetes = {}", "takes none of `docker_host`"),
    ] {
        installation.settings =
            format!("{valid}regions = [{{ id = 'a', {keys} }}]").replace(", }", " }");
        assert_fails(installation.command().arg("serve"), words);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn each_end_insists_on_the_others_certificate() {
    let (remote, other) = (RemoteEngine::start().await, RemoteEngine::start().await);
    let mut installation = SETUP.prepare().await;
    let mut doctor = installation.command();
    doctor.arg("doctor").env("DOCKER_HOST", format!("tcp://{}", remote.address));
    assert_fails(&mut doctor, "FAIL  engine");
    doctor.env("DOCKER_TLS_VERIFY", "1").env("DOCKER_CERT_PATH", remote.certificates());
    assert_has(assert_succeeds(&mut doctor), "ok    engine");

    installation.settings += &two_regions(&remote);
    let replace =
        |file| fs::copy(other.certificates().join(file), remote.certificates().join(file)).unwrap();
    replace("cert.pem");
    assert_fails(installation.command().arg("doctor"), "key.pem cannot be used");
    replace("key.pem");
    assert_fails(installation.command().arg("doctor"), "FAIL  engine of the region `far`");
    replace("ca.pem");
    assert_fails(installation.command().arg("doctor"), "are this engine's");
    assert_fails(installation.command().arg("image"), "the region `far` has no image");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_cluster_that_does_not_answer_is_a_region_out_of_reach() {
    let (mut installation, (_port, url)) = (SETUP.prepare().await, closed_port());
    let kubeconfig = installation.scratch.path().join("kubeconfig");
    let content = json!({
        "clusters": [{ "name": "test", "cluster": { "server": url } }],
        "contexts": [{ "name": "test", "context": { "cluster": "test" } }],
        "current-context": "test",
    });
    fs::write(&kubeconfig, content.to_string()).unwrap();
    installation.settings += &format!(
        "link_listen = '127.0.0.1:0'
         [[regions]]
         id = 'cluster'
         runtime = 'gvisor'
         [regions.kubernetes]
         kubeconfig = {kubeconfig:?}
         namespace = 'sandboxes'
         image = 'registry.example.com/sandbox'
         link_address = '{}'",
        url.trim_start_matches("http://"),
    );
    assert_fails(installation.command().arg("doctor"), "FAIL  cluster of the region `cluster`");
    assert_has(
        assert_succeeds(installation.command().arg("image")),
        "docker push registry.example.com/sandbox:",
    );

    installation.start().await;
    let admin = installation.admin("first").await;
    until_health(&admin, "cluster", "unreachable").await;
    let listed = region(&admin, "cluster").await;
    assert_eq!((&listed["kind"], &listed["runtime"]), (&json!("kubernetes"), &json!("gvisor")));
    let mut chat = SETUP.thread(&admin).await;
    let failure = chat.until_state("spawn_failed").await;
    assert_has(text(&failure.last_payload()["reason"]), "Kubernetes does not answer");
}
