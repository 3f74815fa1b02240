//! Starting, finding and removing sandboxes, and what is said when that fails.

use ongoing_sandbox::{Docker, DockerOptions, Engine, EngineError, Limits, Volume};

use crate::harness::{Installation, next};

#[tokio::test]
async fn volumes_outlast_a_sandbox_until_they_are_removed() {
    let installation = Installation::new().await;
    let Installation { engine, spec, .. } = &installation;
    engine.check().await.unwrap();
    let (mut old_link, old_boot) = installation.start().await;
    installation.sh("echo work > /workspace/a; echo home > ~/a; echo temporary > /tmp/a").await;
    let files = "cat /workspace/a ~/a /tmp/a 2>/dev/null";

    assert_ne!(installation.start().await.1, old_boot);
    assert_eq!(next(&mut old_link).await, None);
    assert_eq!(installation.sh(files).await, "work\nhome");

    for _ in 0..2 {
        tokio::try_join!(engine.remove(&spec.thread), engine.remove(&spec.thread)).unwrap();
        engine.remove_volume(&Volume::Home(spec.thread.clone())).await.unwrap();
    }
    assert_eq!(engine.list().await.unwrap(), []);
    assert!(engine.connect(&spec.thread).await.unwrap().is_none());
    installation.start().await;
    assert_eq!(installation.sh(files).await, "work");
}

#[tokio::test]
async fn an_ephemeral_sandbox_keeps_nothing() {
    let mut installation = Installation::new().await;
    installation.spec.project = None;
    installation.start().await;
    assert_eq!(installation.sh("touch /workspace/a ~/a").await, "");
    installation.start().await;
    assert_eq!(installation.sh("ls /workspace/a ~/a 2>/dev/null").await, "");
}

#[tokio::test]
async fn installations_on_one_engine_do_not_meet() {
    let (ours, theirs) = (Installation::new().await, Installation::new().await);
    let (_, boot) = theirs.start().await;
    theirs.sh("touch /workspace/theirs").await;
    assert_eq!(ours.engine.list().await.unwrap(), []);
    assert!(ours.engine.connect(&ours.spec.thread).await.unwrap().is_none());

    ours.start().await;
    assert_eq!(ours.sh("ls /workspace").await, "");
    drop(ours);
    assert_eq!(theirs.engine.list().await.unwrap(), std::slice::from_ref(&theirs.spec.thread));
    assert_eq!(theirs.connect().await.1, boot);
    assert_eq!(theirs.sh("ls /workspace").await, "theirs");
}

#[tokio::test]
async fn a_killed_sandbox_ends_its_link_and_says_why() {
    let installation = Installation::new().await;
    let Installation { engine, spec, .. } = &installation;
    let (mut link, _) = installation.start().await;
    installation.api.kill_container(&installation.container(), None).await.unwrap();

    assert_eq!(next(&mut link).await, None);
    let cause = engine.cause_of_death(&spec.thread).await;
    assert!(cause.contains("killed"), "{cause}");
    assert!(engine.connect(&spec.thread).await.unwrap().is_none());
    assert_eq!(engine.list().await.unwrap(), std::slice::from_ref(&spec.thread));
    installation.start().await;
}

#[tokio::test]
async fn a_start_that_fails_names_the_remedy() {
    let failure = async |adjust: fn(&mut DockerOptions)| {
        let installation = Installation::with(adjust).await;
        installation.engine.start(&installation.spec, &|_| {}).await.err().unwrap().to_string()
    };
    let mut unprepared = Installation::with(|_| {}).await;
    unprepared.spec.base_image = Some("ongoing-base:missing".into());
    let error = unprepared.engine.start(&unprepared.spec, &|_| {}).await.err().unwrap().to_string();
    assert!(error.contains("Run `ongoing image`"), "{error}");
    let error = failure(|options| options.runtime = Some("missing".into())).await;
    assert!(error.contains("Install that runtime"), "{error}");
    let error = failure(|options| options.limits.memory_mib = 1).await;
    assert!(error.contains("Raise `sandbox.memory_mib`"), "{error}");
}

#[tokio::test]
async fn a_missing_engine_names_the_remedy() {
    let folder = tempfile::tempdir().unwrap();
    let host = format!("unix://{}/docker.sock", folder.path().display());
    let engine = Docker::new(DockerOptions {
        host: Some(host.clone()),
        installation: "test".into(),
        base_image: "unused".into(),
        runner: ongoing_sandbox::image::Runner::new(Vec::new()).into(),
        runtime: None,
        limits: Limits { memory_mib: 64, cpus: 1.0, processes: 32 },
    });
    let Err(EngineError::Unreachable(error)) = engine.check().await else {
        panic!("the engine is not called unreachable");
    };
    assert!(error.contains(&host) && error.contains("Start Docker"), "{error}");
}
