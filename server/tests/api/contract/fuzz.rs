//! Schemathesis generates requests from the OpenAPI document, and holds the answers to it.
//!
//! What it generates includes URLs and hosts. So each test runs itself again in a network namespace
//! that has only a loopback of its own and no DNS, with a stand-in as the server's proxy.

use std::{fmt::Write, fs};

use tokio::{io::AsyncWriteExt, net::TcpListener, process::Command};

use crate::{authorization::operations, support::*};

const SETUP: Setup = Setup { agent: "claude", database: Database::Sqlite };
const HOOKS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/python/fuzz_hooks.py");

const NAME_SERVICES: &str = "passwd: files\ngroup: files\nhosts: files\n";
const CONFINE: &str = r#"
    ip link set lo up
    mount --bind "$CONFINED/nsswitch.conf" /etc/nsswitch.conf
    [ ! -d /var/run/nscd ] || mount -t tmpfs none /var/run/nscd
    exec "$@"
"#;

/// There is no engine, since that would pull the images whose names are generated.
#[tokio::test(flavor = "multi_thread")]
async fn the_servers_operations_hold() {
    confined("the_servers_operations_hold", async {
        let target = Target::start(NO_DOCKER).await;
        // What removes things comes last, and of that what holds others, so that the rest finds them.
        let (removing, holders) =
            ("^(delete|end|remove|revoke)_", "^(delete|end)_(project|thread)$");
        for selection in [
            format!("--exclude-operation-id-regex {removing}"),
            format!(
                "--include-operation-id-regex {removing} --exclude-operation-id-regex {holders}"
            ),
            format!("--include-operation-id-regex {holders}"),
        ] {
            target.fuzz(&format!("--exclude-tag Files --exclude-tag Git {selection}")).await;
        }
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_workspaces_operations_hold() {
    confined("the_workspaces_operations_hold", async {
        let target = Target::start("").await;
        let thread = target.fuzzer.list("agents/threads").await.remove(0);
        let setup = "run: git init . && echo a > a && git add a && git commit -m A && echo b > a";
        Chat::new(&target.fuzzer, text(&thread["id"])).turn(setup).await;
        target.fuzz("--include-tag Files --include-tag Git").await;
    })
    .await;
}

async fn confined(name: &str, test: impl Future<Output = ()>) {
    if std::env::var_os("CONFINED").is_some() {
        let routes = fs::read_to_string("/proc/self/net/route").unwrap();
        assert!(routes.lines().skip(1).all(|route| route.starts_with("lo\t")), "{routes}");
        assert_eq!(fs::read_to_string("/etc/nsswitch.conf").unwrap(), NAME_SERVICES);
        return test.await;
    }
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("nsswitch.conf"), NAME_SERVICES).unwrap();
    let mut again = Command::new("unshare");
    again.args(["--map-root-user", "--net", "--mount", "sh", "-ec", CONFINE, "sh"]);
    again.arg(std::env::current_exe().unwrap());
    again
        .args(["--exact", &format!("contract::fuzz::{name}"), "--nocapture"])
        .env("CONFINED", folder.path());
    let printed = Ran::fed(&mut again, "").await.expect(0);
    println!("{printed}");
    assert_has(printed, "1 passed");
}

struct Target {
    installation: Installation,
    fuzzer: Client,
    stand_in_port: u16,
}

impl Target {
    async fn start(settings: &str) -> Self {
        let stand_in_port = refuse_everything().await;
        let settings = format!(
            "{settings}network.proxy = 'http://127.0.0.1:{stand_in_port}'
             network.no_proxy = ['127.0.0.1']"
        );
        let (installation, _) = SETUP.start_with(&settings).await;
        let config = include_str!("../../python/schemathesis.toml").to_owned()
            + &real_ids(&installation.owner("first")).await;
        fs::write(installation.scratch.path().join("schemathesis.toml"), config).unwrap();
        // With another key than the one that it is told to revoke.
        Self { fuzzer: installation.owner("first"), installation, stand_in_port }
    }

    async fn fuzz(&self, selection: &str) {
        let mut command = python();
        command
            .args(["-m", "schemathesis.cli", "run"])
            .args(selection.split(' '))
            .arg(format!("{}/api/v1/openapi.json", self.fuzzer.origin))
            .current_dir(self.installation.scratch.path())
            .env("KEY", self.fuzzer.key.as_ref().unwrap())
            .env("STAND_IN_PORT", self.stand_in_port.to_string())
            .env("SCHEMATHESIS_HOOKS", HOOKS);
        println!("{}", Ran::fed(&mut command, "").await.expect(0));
        // Had it locked itself out, it would have met only refusals.
        assert_eq!(self.fuzzer.get("me").await["role"], "admin");
    }
}

/// Settings that aim each operation at resources that exist.
async fn real_ids(owner: &Client) -> String {
    let (document, mut settings) = (owner.get("openapi.json").await, String::new());
    for operation in
        operations(SETUP, owner).await.iter().filter(|it| it.path_ids(&document).next().is_some())
    {
        writeln!(settings, "[[operations]]\ninclude-operation-id = '{}'", operation.name).unwrap();
        for (parameter, id) in operation.path_ids(&document) {
            writeln!(settings, "parameters.'path.{parameter}' = '{id}'").unwrap();
        }
    }
    settings
}

/// Gives its port. It speaks first, so a mail client does not wait either.
async fn refuse_everything() -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    tokio::spawn(async move {
        while let Ok((mut connection, _)) = listener.accept().await {
            _ = connection.write_all(b"HTTP/1.1 403 Forbidden\r\nconnection: close\r\n\r\n").await;
        }
    });
    port
}
