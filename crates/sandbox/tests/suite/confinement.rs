//! What a process in a sandbox can and cannot do.

use super::harness::Installation;
use crate::backend::Backend;

#[tokio::test]
async fn a_sandbox_has_no_privileges() {
    let mut installation = Installation::new().await;
    installation.spec.login = "lgn_1".parse().ok();
    installation.start().await;
    let sh = async |script| installation.sh(script).await;

    assert_eq!(sh("getent hosts localhost >/dev/null && echo resolved").await, "resolved");
    assert_eq!(sh("id").await, "uid=1000(agent) gid=1000(agent) groups=1000(agent)");
    let status = sh("cat /proc/1/status").await;
    for line in ["Uid:\t1000\t1000", "CapBnd:\t0000000000000000", "NoNewPrivs:\t1", "Seccomp:\t2"] {
        assert!(status.contains(line), "{line} is not in {status}");
    }
    assert_eq!(sh("find /opt/ongoing /etc -maxdepth 3 -writable ! -type l 2>/dev/null").await, "");
    assert_eq!(sh("touch ~/a /workspace/a /tmp/a && echo ~ $PWD").await, "/home/agent /workspace");
    assert_eq!(sh("stat -c '%U %a' /workspace /login; ls -A /login").await, "agent 755\nagent 700");
    assert_eq!(sh("grep -c '^Max core file size  *0  *0 ' /proc/1/limits").await, "1");
}

#[tokio::test]
async fn a_command_that_takes_too_much_memory_is_killed() {
    let mut backend = Backend::new().await;
    backend.options.limits.memory_mib = 64;
    let installation = Installation::on(backend).await;
    let (_, boot) = installation.start().await;

    let greedy = installation.sh("python3 -c 'b\"x\" * (512 << 20)'; echo $?").await;
    assert!(greedy.lines().any(|line| line == "137"), "{greedy}");
    assert_eq!(installation.connect().await.1, boot);
}

#[tokio::test]
async fn the_agent_cannot_end_the_runner_or_reach_the_link() {
    let installation = Installation::new().await;
    let (_, boot) = installation.start().await;

    let signals = "for _ in {1..200}; do for signal in {1..64}; do kill -n $signal 1; done; done";
    assert_eq!(installation.sh(signals).await, "");
    for file in ["fd/3", "mem", "environ"] {
        let printed = installation.sh(&format!("head -c 1 /proc/1/{file}")).await;
        assert!(printed.contains("Permission denied"), "{printed}");
    }
    assert_eq!(installation.connect().await.1, boot);
}
