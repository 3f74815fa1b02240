//! What holds on Docker only.

use ongoing_sandbox::{Docker, DockerOptions, Engine, EngineError};

use crate::{
    backend::Backend,
    suite::harness::{Installation, assert_has},
};

async fn installation_with(adjust: fn(&mut DockerOptions)) -> Installation {
    let mut backend = Backend::new().await;
    adjust(&mut backend.options);
    Installation::on(backend).await
}

#[tokio::test]
async fn a_container_has_no_route_no_log_and_few_processes() {
    let installation = installation_with(|options| {
        options.limits.processes = 32;
        options.limits.cpus = 10_000.0;
    })
    .await;
    let (_, boot) = installation.start().await;

    // Some kernels give every namespace idle tunnel devices, so the routes are what counts.
    let routes = "tail -n +2 /proc/net/route; grep -v ' lo$' /proc/net/ipv6_route";
    assert_eq!(installation.sh(routes).await, "");
    let host = installation.backend.inspect().await.host_config.unwrap();
    let cpus = installation.backend.api.info().await.unwrap().ncpu.unwrap();
    assert_eq!(host.nano_cpus, Some(cpus * 1_000_000_000));
    assert_eq!(host.log_config.unwrap().typ.unwrap(), "none");

    let threads = "import threading, time\n\
        for _ in range(40): threading.Thread(target=time.sleep, args=[60], daemon=True).start()";
    assert_has(installation.sh(&format!("python3 -c '{threads}'")).await, "can't start new thread");
    assert_eq!(installation.connect().await.1, boot);
}

#[tokio::test]
async fn a_start_that_fails_names_the_remedy() {
    let failure = async |adjust| installation_with(adjust).await.failure_to_start().await;
    let mut unprepared = Installation::new().await;
    unprepared.spec.base_image = Some("ongoing-base:missing".into());
    assert_has(unprepared.failure_to_start().await, "Run `ongoing image`");
    assert_has(
        failure(|options| options.runtime = Some("missing".into())).await,
        "Install that runtime",
    );
    assert_has(
        failure(|options| options.limits.memory_mib = 1).await,
        "Raise `sandbox.memory_mib`",
    );
}

#[tokio::test]
async fn a_missing_engine_names_the_remedy() {
    let folder = tempfile::tempdir().unwrap();
    let host = format!("unix://{}/docker.sock", folder.path().display());
    let options =
        DockerOptions { host: Some(host.clone()), ..Backend::new().await.options.clone() };
    let Err(EngineError::Unreachable(error)) = Docker::new(options).check().await else {
        panic!("the engine is not called unreachable");
    };
    assert!(error.contains(&host) && error.contains("Start Docker"), "{error}");
}
