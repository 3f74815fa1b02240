//! What a process in a sandbox can and cannot do.

use crate::harness::Installation;

#[tokio::test]
async fn a_sandbox_has_no_network_and_no_privileges() {
    let installation = Installation::new().await;
    installation.start().await;
    let sh = async |script| installation.sh(script).await;

    // Some kernels give every namespace idle tunnel devices, so the routes are what counts.
    assert_eq!(sh("tail -n +2 /proc/net/route; grep -v ' lo$' /proc/net/ipv6_route").await, "");
    assert_eq!(sh("getent hosts localhost >/dev/null && echo resolved").await, "resolved");
    assert_eq!(sh("id").await, "uid=1000(agent) gid=1000(agent) groups=1000(agent)");
    let status = sh("cat /proc/1/status").await;
    for line in ["Uid:\t1000\t1000", "CapBnd:\t0000000000000000", "NoNewPrivs:\t1", "Seccomp:\t2"] {
        assert!(status.contains(line), "{line} is not in {status}");
    }
    assert_eq!(sh("find /opt/ongoing /etc -maxdepth 3 -writable ! -type l 2>/dev/null").await, "");
    assert_eq!(sh("touch ~/a /workspace/a /tmp/a && echo ~ $PWD").await, "/home/agent /workspace");
}

#[tokio::test]
async fn the_limits_are_in_force() {
    let installation = Installation::with(|options| {
        options.limits.memory_mib = 64;
        options.limits.processes = 32;
        options.limits.cpus = 10_000.0;
    })
    .await;
    let (_, boot) = installation.start().await;

    let container = installation.api.inspect_container(&installation.container(), None).await;
    let host = container.unwrap().host_config.unwrap();
    let cpus = installation.api.info().await.unwrap().ncpu.unwrap();
    assert_eq!(host.nano_cpus, Some(cpus * 1_000_000_000));
    assert_eq!(host.log_config.unwrap().typ.unwrap(), "none");

    let greedy = installation.sh("python3 -c 'b\"x\" * (512 << 20)'; echo $?").await;
    assert!(greedy.lines().any(|line| line == "137"), "{greedy}");
    let threads = "import threading, time\n\
        for _ in range(40): threading.Thread(target=time.sleep, args=[60], daemon=True).start()";
    let prolific = installation.sh(&format!("python3 -c '{threads}'")).await;
    assert!(prolific.contains("can't start new thread"), "{prolific}");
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
