//! Starting, finding and removing sandboxes, and what is said when that fails.

use ongoing_sandbox::Volume;

use super::harness::{Installation, assert_has, greet, next};

#[tokio::test]
async fn volumes_outlast_a_sandbox_until_they_are_removed() {
    let installation = Installation::new().await;
    let Installation { engine, spec, .. } = &installation;
    let (mut old_link, old_boot) = installation.start().await;
    engine.check_engine().await.unwrap();
    engine.check().await.unwrap();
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
    let theirs = Installation::new().await;
    let ours = Installation::on(theirs.backend.neighbour()).await;
    let (_, boot) = theirs.start().await;
    theirs.sh("touch /workspace/theirs").await;
    assert_eq!(ours.engine.list().await.unwrap(), []);
    assert!(ours.engine.connect(&ours.spec.thread).await.unwrap().is_none());

    ours.start().await;
    assert_eq!(ours.sh("ls /workspace").await, "");
    ours.engine.remove(&ours.spec.thread).await.unwrap();
    ours.engine
        .remove_volume(&Volume::Workspace(ours.spec.project.clone().unwrap()))
        .await
        .unwrap();
    assert_eq!(theirs.engine.list().await.unwrap(), std::slice::from_ref(&theirs.spec.thread));
    assert_eq!(theirs.connect().await.1, boot);
    assert_eq!(theirs.sh("ls /workspace").await, "theirs");
}

#[tokio::test]
async fn a_killed_sandbox_ends_its_link_and_says_why() {
    let installation = Installation::new().await;
    let Installation { engine, spec, .. } = &installation;
    let (link, _) = installation.start().await;
    installation.backend.signal("SIGKILL").await;

    assert_has(installation.cause_of_death(link).await, "killed");
    assert_eq!(engine.list().await.unwrap(), std::slice::from_ref(&spec.thread));
    installation.start().await;
}

#[tokio::test]
async fn servers_take_a_sandbox_from_each_other() {
    let first = Installation::new().await;
    let (mut link, boot) = first.start().await;
    let second = first.backend.second_server().await;
    for server in [&second, &first.engine, &second] {
        let taken = server.connect(&first.spec.thread).await.unwrap().expect("it runs");
        let (taken, same_boot) = greet(taken).await;
        assert_eq!(same_boot, boot);
        assert_eq!(next(&mut link).await, None);
        link = taken;
    }
}
