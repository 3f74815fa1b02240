//! The commands that are a client of the API, run as the real binary.

use std::{fs, os::unix::fs::PermissionsExt, process::Stdio};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    process::{Child, Command},
};

use crate::{
    apps::{self, App},
    decisions::request,
    support::*,
};

const SETUP: Setup = Setup { agent: "claude", database: Database::Sqlite };

/// A person's shell, with their key and a folder of their own.
struct Shell {
    client: Client,
    folder: tempfile::TempDir,
}

impl Shell {
    fn of(client: &Client) -> Self {
        Self { client: client.clone(), folder: tempfile::tempdir().unwrap() }
    }

    /// `flags` are split at spaces, and `last` is one more argument unless it is empty.
    fn prepare(&self, mut command: Command, flags: &str, last: &str) -> Command {
        command.args(flags.split(' ')).args(Some(last).filter(|last| !last.is_empty()));
        command.env("ONGOING_URL", &self.client.origin);
        command.env("ONGOING_API_KEY", self.client.key.as_ref().unwrap());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command.current_dir(&self.folder).kill_on_drop(true);
        command
    }

    async fn run(&self, flags: &str, last: &str) -> Ran {
        Ran::of(self.start(flags, last)).await
    }

    fn start(&self, flags: &str, last: &str) -> Child {
        self.prepare(Command::new(BINARY), flags, last).spawn().unwrap()
    }

    async fn lines(&self, flags: &str) -> Vec<Value> {
        self.run(&format!("{flags} --json"), "").await.json_lines()
    }

    fn at_terminal(&self, flags: &str, last: &str) -> Terminal {
        let mut command = python();
        let script =
            "import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))";
        command.args(["-c", script, BINARY]);
        let child = self.prepare(command, flags, last).spawn().unwrap();
        Terminal { child, screen: Vec::new(), seen: 0 }
    }

    /// The thread that a command has just made.
    async fn thread(&self) -> Chat {
        let threads = async || self.client.list("agents/threads").await;
        eventually("a thread", async || !threads().await.is_empty()).await;
        Chat::new(&self.client, text(&threads().await[0]["id"]))
    }
}

struct Terminal {
    child: Child,
    screen: Vec<u8>,
    /// How much of the screen has been waited for.
    seen: usize,
}

impl Terminal {
    async fn shows(&mut self, words: &str) {
        let stdout = self.child.stdout.as_mut().unwrap();
        loop {
            let mut windows = self.screen[self.seen..].windows(words.len());
            if let Some(place) = windows.position(|window| window == words.as_bytes()) {
                self.seen += place + words.len();
                return;
            }
            let what = format!("{words:?} after {:?}", String::from_utf8_lossy(&self.screen));
            let read = patiently(&what, stdout.read_buf(&mut self.screen)).await.unwrap();
            assert!(read > 0, "it ended before {what}");
        }
    }

    async fn answer(&mut self, prompt: &str, keys: &str) {
        self.shows(prompt).await;
        self.press(keys).await;
    }

    async fn press(&mut self, keys: &str) {
        self.child.stdin.as_mut().unwrap().write_all(keys.as_bytes()).await.unwrap();
    }

    /// All that it showed.
    async fn ends_with(self, code: i32) -> String {
        let rest = patiently("the command to end", Ran::of(self.child)).await.expect(code);
        String::from_utf8_lossy(&self.screen).into_owned() + &rest
    }
}

scenarios! {
    async fn run_takes_files_there_and_back_and_prints_only_the_agents_text(setup) {
        let (_installation, admin) = setup.start().await;
        let shell = Shell::of(&admin);
        let local = |path: &str| shell.folder.path().join(path);
        fs::create_dir_all(local("src/deep")).unwrap();
        fs::write(local("src/deep/a b.txt"), "from the laptop\n").unwrap();
        fs::write(local("notes.txt"), "attached\n").unwrap();
        std::os::unix::fs::symlink(local("notes.txt"), local("src/link")).unwrap();

        let task = "say: One \u{1b}]0;title\u{7}\u{9b}2J\n\
            run: mkdir -p out/.git && cat src/deep/* attachments/notes.txt > out/both && chmod +x out/both && ls src > log && touch out/.git/config && ln -s .. out/up\n\
            say: Two";
        let flags = format!(
            "run --agent {} --ephemeral --unattended --skip-permissions --allow-host example.com --put src --attach notes.txt --get out --get log --into back",
            setup.agent
        );
        let ran = Ran::fed(&mut shell.prepare(Command::new(BINARY), &flags, ""), task).await;
        assert!(ran.expect(0).starts_with("One \\u{1b}]0;title\\u{7}\\u{9b}2J\nTwo\n"), "{ran:?}");
        assert!(!ran.stderr.contains(['\u{1b}', '\u{7}', '\u{9b}']));
        assert_has(&ran.stderr, "• Run mkdir -p");
        assert_eq!(fs::read_to_string(local("back/out/both")).unwrap(), "from the laptop\nattached\n");
        assert_eq!(fs::read_to_string(local("back/log")).unwrap(), "deep\n");
        assert_ne!(fs::metadata(local("back/out/both")).unwrap().permissions().mode() & 0o100, 0);
        assert_eq!(fs::read_dir(local("back/out")).unwrap().count(), 1);

        let chat = shell.thread().await;
        let thread = chat.get().await;
        assert_eq!((&thread["ephemeral"], &thread["unattended"]), (&json!(true), &json!(true)));
        assert_eq!(thread["network"], json!({ "policy": "ask", "hosts": ["example.com"] }));

        fs::create_dir(local("out")).unwrap();
        fs::write(local("out/both"), "old").unwrap();
        let modes = [("src/deep/a b.txt", 0o700, 0o700), ("out/both", 0o640, 0o750)];
        for (path, before, _) in modes {
            fs::set_permissions(local(path), fs::Permissions::from_mode(before)).unwrap();
        }
        let failed = shell.run(&format!("send {} --get .", chat.id), "fail: 400 final").await;
        assert_eq!((failed.code, local("log").exists()), (Some(1), true), "{failed:?}");
        for (path, _, after) in modes {
            assert_eq!(fs::metadata(local(path)).unwrap().permissions().mode() & 0o777, after, "{path}");
        }
        assert_has(&failed.stderr, "The turn failed");
        let missing = shell.run(&format!("send {} --get nothing", chat.id), "say: Fine").await;
        assert_eq!(missing.expect(2), "Fine\n");
        assert_has(&missing.stderr, "cannot bring back /workspace/nothing");

        let replayed = shell.run(&format!("tail {} --since 0 --json", chat.id), "").await;
        assert!(!replayed.stdout.contains('\u{9b}'));
        assert_eq!(replayed.json_lines(), *chat.history().await);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_restart_in_mid_turn_loses_and_repeats_nothing() {
    let (mut installation, admin) = SETUP.start().await;
    let shell = Shell::of(&admin);
    let task = "say: Before\nrun: until [ -e go ]; do sleep 0.1; done\nsay: After";
    let running = shell.start("run --skip-permissions --json", task);
    let mut chat = shell.thread().await;
    chat.until("tool.call").await;
    let mut tailing = shell.at_terminal("tail", &chat.id);
    tailing.shows("Run until").await;

    installation.kill();
    tailing.shows("Trying again").await;
    installation.start().await;
    Answer::to(admin.request("PUT", &format!("{}/files/content?path=go", chat.path)))
        .await
        .success();
    let (printed, log) = (Ran::of(running).await.json_lines(), chat.history().await);
    assert_eq!(
        (&printed[0]["kind"], &printed[..]),
        (&json!("input.text"), &log[log.len() - printed.len()..])
    );
    let screen = tailing.ends_with(0).await;
    assert_eq!(
        ["\nBefore", "\nAfter"].map(|text| screen.matches(text).count()),
        [1, 1],
        "{screen}"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_person_at_a_terminal_answers_and_interrupts() {
    let (installation, admin) = SETUP.start().await;
    let shell = Shell::of(&admin);
    let question = request("Ship it?", json!({}));
    let task = format!("run: touch one\nrun: touch two\nrun: touch two\n{question}");
    let mut terminal = shell.at_terminal("run", &task);
    // Typed ahead, and so no answer.
    terminal.press("y\n").await;
    terminal.shows("│ Run touch one").await;
    terminal.answer("Allow?", "maybe\n").await;
    terminal.answer("Allow?", "n not-that-file\n").await;
    terminal.answer("[a]lways `touch two", "a\n").await;
    terminal.answer("Your answer (yes|no)", "yes\n").await;
    let screen = terminal.ends_with(0).await;
    let chat = shell.thread().await;
    let log = chat.history().await;
    assert_eq!(log.joined("permission_response", "behavior"), "deny\nallow", "{screen}");
    assert_eq!(log.only("decision.closed")["answer"]["approved"], true);
    assert!(installation.model.requests().pop().unwrap().contains("not-that-file"));

    let send = format!("send {}", chat.id);
    let mut terminal = shell.at_terminal(&send, &question);
    terminal.answer("Your answer", "\n").await;
    terminal.ends_with(3).await;
    let left_open = shell.lines("approvals").await.remove(0);
    chat.change(json!({ "permissionMode": "skip" })).await;
    shell.run("approvals dismiss", text(&left_open["id"])).await.expect(0);
    shell.run("tail", &chat.id).await.expect(0);

    // The agent is not told of this answer, so the thread does not settle a second time.
    let mut terminal = shell.at_terminal(&send, "run: curl --max-time 1 http://refused.example");
    terminal.shows("Your answer (OPTION)").await;
    eventually("it to settle", async || chat.get().await["busy"] == false).await;
    terminal.answer("Done.", "refuse\n").await;
    terminal.ends_with(0).await;
    let mut terminal = shell.at_terminal(&send, "stream: 100000 every 20");
    terminal.answer("1 2 3 ", "\u{3}").await;
    assert_eq!(terminal.ends_with(130).await.matches("\n1 2 3 ").count(), 1);
    assert_eq!(chat.history().await.all("turn.completed").pop().unwrap()["status"], "interrupted");

    let late = shell.run(&format!("{send} --timeout 2s"), "hold: forever").await;
    assert_eq!((late.code, &chat.get().await["busy"]), (Some(124), &json!(false)), "{late:?}");
}

#[tokio::test(flavor = "multi_thread")]
async fn approvals_are_listed_and_answered_from_another_shell() {
    let (_installation, admin) = SETUP.start().await;
    let shell = Shell::of(&admin);
    let fields = json!([
        { "id": "count", "label": "How many", "kind": "number", "required": true },
        { "id": "fast", "label": "Hurry", "kind": "boolean" },
    ]);
    let form = request("Details", json!({ "type": "form", "fields": fields }));
    let choice = request(
        "Which?",
        json!({ "type": "single", "options": [{ "id": "a", "label": "A" }, { "id": "b", "label": "B" }] }),
    );
    let running = shell.start(
        "run",
        &format!("run: touch one\nrun: touch two\n{form}{choice}{}", request("Why?", json!({}))),
    );
    let mut chat = shell.thread().await;
    for answer in ["allow", "deny --reason No"] {
        let id = chat.next_of("permission_request").await["requestId"].take();
        assert_eq!(shell.lines("approvals").await[0]["requestId"], id);
        shell.run(&format!("approvals {answer}"), text(&id)).await.expect(0);
        assert_has(
            shell.run(&format!("approvals {answer}"), text(&id)).await.stderr,
            "is not open",
        );
    }
    let ran = Ran::of(running).await;
    ran.expect(3);
    assert_has(ran.stderr, "Answer: ongoing approvals answer dec_");
    assert_has(
        shell.run("approvals list", "").await.expect(0),
        "count=number: How many (required)",
    );

    let open = shell.lines("approvals list").await;
    let id = |title: &str| text(&open.iter().find(|it| it["title"] == title).unwrap()["id"]);
    let refused = shell.run(&format!("approvals answer {} count=many", id("Details")), "").await;
    assert_eq!(refused.code, Some(2));
    assert_has(refused.stderr, "must be a number");
    let answered =
        shell.lines(&format!("approvals answer {} count=2 fast=no", id("Details"))).await;
    assert_eq!(answered[0]["answer"], json!({ "values": { "count": 2, "fast": false } }));
    let answered =
        shell.lines(&format!("approvals answer {} b --comment Sure", id("Which?"))).await;
    assert_eq!(answered[0]["answer"], json!({ "optionIds": ["b"], "comment": "Sure" }));
    assert_eq!(
        shell.lines(&format!("approvals dismiss {}", id("Why?"))).await[0]["status"],
        "cancelled"
    );
    assert!(shell.lines("approvals").await.is_empty());
}

#[tokio::test(flavor = "multi_thread")]
async fn threads_get_their_settings_and_are_listed_and_removed() {
    let mut installation = SETUP.prepare().await;
    installation.settings += NO_DOCKER;
    // A server passes over the client's variables.
    installation
        .start_with(&[("ONGOING_URL", "http://127.0.0.1:1"), ("ONGOING_API_KEY", "ogk_0")])
        .await;
    let admin = installation.admin("first").await;
    let shell = Shell::of(&admin);
    let network = json!({ "policy": "closed", "hosts": ["example.org"] });
    let project =
        admin.post("agents/projects", json!({ "name": "Shop", "network": network })).await;
    let provider = SETUP.provider(&admin).await;

    let flags = format!(
        "run --project shop --provider {} --model m --allow-host example.com --title Checkout",
        text(&provider["id"])
    );
    let failed = shell.run(&flags, "Hello").await;
    assert_eq!(failed.expect(1), "");
    assert_has(failed.stderr, "could not start");
    let first = shell.lines("threads").await.remove(0);
    assert_eq!((&first["projectId"], &first["model"]), (&project["id"], &json!("m")));
    assert_eq!(
        first["network"],
        json!({ "policy": "closed", "hosts": ["example.com", "example.org"] })
    );

    let detached = shell.run("run --detach --network open", "Tidy up").await.expect(0);
    let second = detached.trim();
    assert_eq!(
        shell.lines(&format!("threads show {second}")).await[0]["network"]["policy"],
        "open"
    );
    assert_eq!(shell.lines("threads list --limit 1").await.len(), 1);
    let table = shell.run("threads --search tidy", "").await.expect(0);
    assert!(
        table.lines().count() == 2 && table.contains(second) && table.ends_with("Tidy up\n"),
        "{table}"
    );
    for action in ["stop", "sleep", "end"] {
        shell.run(&format!("threads {action}"), second).await.expect(0);
    }
    assert_has(shell.run(&format!("send {second}"), "Hello").await.stderr, "ended");
    shell.run("threads delete", second).await.expect(0);

    for (flags, last, words) in [
        ("run", "", "say what the agent is to do"),
        ("run --put missing", "Hello", "missing"),
        ("run --get ../up", "Hello", "must stay inside /workspace"),
        ("run --timeout soon", "Hello", "10m"),
        ("run --project Other", "Hello", "Shop"),
        ("run --provider Scripted", "Hello", "more than one provider"),
        ("run --allow-host https://example.com", "Hello", "network.hosts"),
        ("tail", second, "no such thread"),
        ("threads --api-key", "ogk_wrong", "wrong or was revoked"),
        ("threads --api-key", " ", "ONGOING_API_KEY"),
    ] {
        let ran = shell.run(flags, last).await;
        assert_eq!(ran.expect(2), "");
        assert_has(ran.stderr, words);
    }
    assert_eq!(shell.lines("threads").await.len(), 1);
    installation.kill();
    assert_has(shell.run("threads", "").await.stderr, "cannot reach Ongoing");
}

#[tokio::test(flavor = "multi_thread")]
async fn an_apps_run_is_neither_stopped_nor_printed_by_a_message_that_waits_for_it() {
    let (installation, admin) = SETUP.start().await;
    let (shell, mut chat) = (Shell::of(&admin), SETUP.thread(&admin).await);
    let app =
        App::register(&mut chat, "slow", &format!("hold: run\n{}\nsay: Of the run.", apps::OK), "")
            .await;
    let send = format!("send {}", chat.id);
    app.act("run").await;
    chat.until("turn.started").await;

    assert_eq!(shell.run(&format!("{send} --timeout 1s"), "say: Never.").await.expect(124), "");
    assert_eq!(chat.next_of("input.undelivered").await["status"], "cancelled");
    let waiting = shell.start(&send, "say: Mine.");
    chat.until("input.text").await;
    installation.model.release("run");
    assert_eq!(chat.next_of("app.run_result").await["status"], "ok");
    assert_eq!(Ran::of(waiting).await.expect(0), "Mine.\n");
    chat.until("thread.settled").await;

    // Nor does the command wait for a run that follows its work.
    apps::put_file(&chat, "app.toml", apps::manifest("slow", "say: Of the run.\nhold: never", ""))
        .await;
    let script = apps::tool("register", json!({ "path": "app.toml" }))
        + &apps::tool("run", json!({ "name": "slow" }))
        + "say: Queued.";
    assert_eq!(patiently("the command", shell.run(&send, &script)).await.expect(0), "Queued.\n");
}

#[tokio::test(flavor = "multi_thread")]
async fn apps_are_listed_run_paused_and_resumed() {
    let (_installation, admin) = Setup { database: Database::Postgres, ..SETUP }.start().await;
    let (shell, mut chat) = (Shell::of(&admin), SETUP.thread(&admin).await);
    let good = App::register(&mut chat, "good", &format!("say: Working.\n{}", apps::OK), "").await;
    App::register(&mut chat, "bad", apps::FAILED, "").await;
    let listed = shell.lines("apps").await;
    assert_eq!(listed, shell.lines(&format!("apps list --thread {}", chat.id)).await);
    let cursor = admin.get("agents/apps?limit=1").await["nextCursor"].take();
    assert_eq!(admin.list(&format!("agents/apps?cursor={}", text(&cursor))).await, listed[1..]);

    assert_has(shell.run("apps run good", "").await.expect(0), "Working.");
    let failed = shell.run("apps run bad", "").await;
    assert_eq!(failed.code, Some(1));
    assert_has(failed.stderr, "No luck.");
    assert_has(shell.run("apps runs", &good.id).await.expect(0), "manual   ok      Done.");
    assert_eq!(shell.lines("apps pause good").await[0]["state"], "paused");
    assert_has(shell.run("apps resume good", "").await.expect(0), "good  active");
    let queued = shell.run("apps run --detach good", "").await.expect(0);
    assert_eq!(shell.lines("apps runs good --limit 1").await[0]["id"], queued.trim());
    assert_has(shell.run("apps run ugly", "").await.stderr, "there is no app “ugly”");
}

#[tokio::test]
async fn completions_are_printed_for_each_shell() {
    let complete = async |shell| {
        Ran::fed(Command::new(BINARY).args(["completions", shell]), "").await.expect(0)
    };
    for shell in ["zsh", "fish"] {
        assert_has(complete(shell).await, "skip-permissions");
    }
    let ask = "COMP_WORDS=(ongoing run --agent c); COMP_CWORD=3; _ongoing ongoing c --agent; echo ${COMPREPLY[*]}";
    let offered = Ran::fed(&mut Command::new("bash"), complete("bash").await + ask).await;
    assert_eq!(offered.expect(0), "claude codex\n");
}
