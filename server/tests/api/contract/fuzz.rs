//! Schemathesis generates requests from the OpenAPI document, and holds the answers to it.
//!
//! What it generates includes URLs and hosts. So each test runs itself again in a network namespace
//! that has only a loopback of its own and no DNS, with a stand-in as the server's proxy.

use std::{fmt::Write, fs};

use tokio::{io::AsyncWriteExt, net::TcpListener};

use crate::{
    apps::{self, App},
    authorization::operations,
    decisions,
    support::*,
};

const SETUP: Setup = Setup { agent: "claude", database: Database::Sqlite };
/// The operations on what an agent makes.
const AGENTS_TAGS: [&str; 6] = ["Apps", "Checkpoints", "Decisions", "Files", "Git", "Triggers"];
const REMOVING: &str = "^(delete|end|remove|revoke)_";
const TRIGGERS: &str = "secrets.keys = ['KEY']
    triggers = [{ type = 'webhook', name = 'a', mode = 'ingest' }, { type = 'upload', name = 'b', mode = 'ingest' }]";
const HOOKS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/python/fuzz_hooks.py");

const NAME_SERVICES: &str = "passwd: files\ngroup: files\nhosts: files\n";
const CONFINE: &str = r#"
    ip link set lo up
    mount --bind "$CONFINED/nsswitch.conf" /etc/nsswitch.conf
    [ ! -d /var/run/nscd ] || mount -t tmpfs none /var/run/nscd
"#;

/// There is no engine, since that would pull the images whose names are generated.
#[tokio::test(flavor = "multi_thread")]
async fn the_servers_operations_hold() {
    confined("the_servers_operations_hold", async {
        let target = Target::start(NO_DOCKER).await;
        let rest = AGENTS_TAGS.map(|tag| format!("--exclude-tag {tag}")).join(" ");
        // What removes things comes last, so that the rest finds them.
        target
            .fuzz(&format!("{rest} --exclude-tag Gateway --exclude-operation-id-regex {REMOVING}"))
            .await;
        target
            .fuzz(&format!(
                "--include-operation-id-regex {REMOVING} --exclude-operation-id delete_project"
            ))
            .await;
        target.fuzz("--include-operation-id delete_project").await;
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_operations_on_an_agents_work_hold() {
    confined("the_operations_on_an_agents_work_hold", async {
        let mut target = Target::start("").await;
        let thread = target.fuzzer.list("agents/threads").await.remove(0);
        let mut chat = Chat::new(&target.fuzzer, text(&thread["id"]));
        let log = chat
            .turn("run: git init . && echo a > a && git add a && git commit -m A && echo b > a")
            .await;
        let decision = decisions::ask(&mut chat, "Go on?", json!({})).await;
        let app = App::register(&mut chat, "app", apps::OK, TRIGGERS).await;
        target.settings = (target.settings.replace("app_0", &app.id))
            .replace("trn_0", text(&log.only("turn.started")["turnId"]))
            .replace("dec_0", decision.rsplit('/').next().unwrap());
        for (scheme, trigger) in [("hookToken", "a"), ("uploadToken", "b")] {
            let token = app.token(trigger).await;
            target.settings += &format!("[auth.openapi.{scheme}]\napi_key = '{token}'\n");
        }
        target
            .fuzz(&format!(
                "--include-tag-regex ^({})$ --exclude-operation-id delete_app",
                AGENTS_TAGS.join("|")
            ))
            .await;
    })
    .await;
}

async fn confined(name: &str, test: impl Future<Output = ()>) {
    let script = format!("printf '{NAME_SERVICES}' > \"$CONFINED/nsswitch.conf\"{CONFINE}");
    if confine(&format!("contract::fuzz::{name}"), &["--net"], &script).await.is_some() {
        let routes = fs::read_to_string("/proc/self/net/route").unwrap();
        assert!(routes.lines().skip(1).all(|route| route.starts_with("lo\t")), "{routes}");
        assert_eq!(fs::read_to_string("/etc/nsswitch.conf").unwrap(), NAME_SERVICES);
        test.await;
    }
}

struct Target {
    installation: Installation,
    fuzzer: Client,
    stand_in_port: u16,
    /// Those of schemathesis.
    settings: String,
}

impl Target {
    async fn start(settings: &str) -> Self {
        let stand_in_port = refuse_everything().await;
        let settings = format!(
            "{settings}network.proxy = 'http://127.0.0.1:{stand_in_port}'
             network.no_proxy = ['127.0.0.1']"
        );
        let (installation, _) = SETUP.start_with(&settings).await;
        let settings = include_str!("../../python/schemathesis.toml").to_owned()
            + &real_ids(&installation.owner("first")).await;
        // With another key than the one that it is told to revoke.
        Self { fuzzer: installation.owner("first"), installation, stand_in_port, settings }
    }

    async fn fuzz(&self, selection: &str) {
        fs::write(self.installation.scratch.path().join("schemathesis.toml"), &self.settings)
            .unwrap();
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
