//! Copying volumes out and in.

use ongoing_sandbox::Volume;

use super::harness::{Installation, assert_has};

#[tokio::test]
async fn a_volume_in_use_is_copied_to_another_installation() {
    let original = Installation::new().await;
    let workspace = Volume::Workspace(original.spec.project.clone().unwrap());
    assert!(!original.engine.has_volume(&workspace).await.unwrap());
    original.start().await;
    let make = "mkdir bin; echo true > bin/tool; chmod 751 bin/tool; ln -s /etc/passwd soft
        head -c 3M /dev/urandom > big; ln big hard";
    let describe = "find . -printf '%p %y %m %U:%G %n %l\\n' | sort; sha256sum big";
    original.sh(make).await;
    assert!(original.engine.has_volume(&workspace).await.unwrap());
    let mut archive = Vec::new();
    original.engine.export_volume(&workspace, &mut archive).await.unwrap();

    let copy = Installation::on(original.backend.neighbour()).await;
    let damaged = [&[b'x'; 512][..], &[0; 20_480 - 512]].concat();
    let noise = copy.engine.import_volume(&workspace, &mut &damaged[..]).await;
    assert_has(noise.unwrap_err(), "tar failed");
    copy.engine.discard_import(&workspace).await.unwrap();
    assert!(!copy.engine.has_volume(&workspace).await.unwrap());

    let mut unread = &archive[..];
    copy.engine.import_volume(&workspace, &mut unread).await.unwrap();
    assert!(unread.is_empty());
    copy.start().await;
    let files = copy.sh(describe).await;
    assert_has(&files, "./bin/tool f 751 1000:1000");
    assert_eq!(files, original.sh(describe).await);
}
