//! Terminals: a real shell in the sandbox, for those who may act in the thread.

use futures::SinkExt;

use crate::{
    accounts::{PASSWORD, cookie, sign_in},
    apps::{App, OK, tool},
    members::path_of,
    support::*,
};

/// A thread of the admin's in a team's project, and that project's path.
pub async fn team_thread(setup: Setup, admin: &Client) -> (Chat, String) {
    let project = admin.post("agents/projects", json!({ "name": "Shared", "team": true })).await;
    let chat = setup.thread_with(admin, json!({ "projectId": project["id"] })).await;
    (chat, format!("agents/projects/{}", text(&project["id"])))
}

async fn listed(chat: &Chat) -> Vec<Value> {
    chat.client.list(&format!("{}/terminals", chat.path)).await
}

async fn until_gone(terminal: &mut Terminal, program: &str) {
    let count = format!("echo count-$(cat /proc/[0-9]*/comm | grep -c ^{program})");
    eventually("it to end", async || terminal.run(&count).await.contains("count-0")).await;
}

scenarios! {
    async fn a_shell_has_a_terminal_and_the_projects_surroundings(setup) {
        let (_installation, admin) = setup.start().await;
        let (mut chat, project) = team_thread(setup, &admin).await;
        admin.post(&format!("{project}/variables"), json!({ "name": "STAGE", "value": "test" })).await;
        let mut terminal = Terminal::open(&chat).await;
        terminal.message("ready").await;
        terminal.request(json!({ "type": "resize", "columns": 132, "rows": 43 })).await;
        let facts = terminal.run("stty size; tty; echo $PWD:$STAGE:$TERM:$HTTPS_PROXY; git config user.email").await;
        for fact in ["43 132", "/dev/pts/", "/workspace:test:xterm-256color:http://127.0.0.1:", "admin@first.example"] {
            assert_has(&facts, fact);
        }
        terminal.run("echo naïve 日本語 > note").await;
        assert_has(chat.turn("run: cat note").await.output(), "naïve 日本語");

        terminal.press("sh -c 'echo sleep-$((3 + 4)); exec sleep 9999'\r").await;
        terminal.until("sleep-7").await;
        terminal.press("\x03").await;
        assert_has(terminal.run("echo status-$?").await, "status-130");

        terminal.press("echo last-$((1 + 2)); exit 7\r").await;
        assert_eq!(terminal.message("exited").await["exitCode"], 7);
        terminal.until("last-3").await;
        assert_eq!(terminal.message("close").await["code"], 1000);
        assert_eq!(listed(&chat).await[0]["exitCode"], 7);
        Terminal::open(&chat).await;
        assert_eq!(Vec::from_iter(listed(&chat).await.iter().map(|it| &it["exitCode"])), [&Value::Null]);
    }

    async fn a_terminal_outlasts_connections_and_servers_but_not_its_sandbox(setup) {
        let (mut installation, admin) = setup.start().await;
        let mut chat = setup.thread(&admin).await;
        let mut first = Terminal::open(&chat).await;
        first.run("KEPT=word-$((6 * 7)); echo $KEPT; sleep 9999 & true").await;
        let mut second = Terminal::connect(&admin, &first.path, "").await;
        first.message("displaced").await;
        second.message("ready").await;
        second.until("word-42").await;

        installation.kill();
        installation.start().await;
        let mut third = Terminal::connect(&admin, &first.path, "").await;
        third.until("the-2nd").await;
        assert_has(third.run("echo still-$KEPT").await, "still-word-42");
        third.socket.send("ls".into()).await.unwrap();
        assert_eq!(third.message("close").await["code"], 1007);

        let mut other = Terminal::open(&chat).await;
        admin.delete(&first.path).await;
        until_gone(&mut other, "sleep").await;
        admin.call("DELETE", &first.path, Value::Null).await.refused(404, "not_found", "terminal");
        for _ in 1..8 {
            Terminal::open(&chat).await;
        }
        admin.call("POST", &format!("{}/terminals", chat.path), Value::Null).await.refused(409, "conflict", "at most 8");

        chat.sleep().await;
        assert_eq!(other.message("close").await["code"], 1001);
        assert!(listed(&chat).await.is_empty() && installation.sandboxes().iter().all(|it| !it.contains(&chat.id)));
        assert_has(Terminal::open(&chat).await.run("echo awake-$((2 + 3))").await, "awake-5");
        chat.act("end").await;
        admin.call("POST", &format!("{}/terminals", chat.path), Value::Null).await.refused(409, "thread_ended", "");
    }

    async fn output_waits_for_its_reader_and_a_long_paste_arrives_whole(setup) {
        let (_installation, admin) = setup.start().await;
        let mut chat = setup.thread(&admin).await;
        let path = Terminal::open(&chat).await.path;
        let mut terminal = Terminal::connect(&admin, &path, "window=65536").await;
        terminal.press("seq 500000; touch finished; echo all-$((1 + 1))\r").await;
        while terminal.unread.len() <= 65_536 {
            terminal.next("a full window").await;
        }
        assert_has(chat.turn("run: sleep 1; ls finished").await.output(), "No such file");
        terminal.request(json!({ "type": "ack", "bytes": terminal.unread.len() })).await;
        let mut acknowledged = terminal.unread.len();
        while !terminal.unread[terminal.unread.len() - 200..].windows(5).any(|it| it == b"all-2") {
            terminal.next("the rest").await;
            terminal.request(json!({ "type": "ack", "bytes": terminal.unread.len() - acknowledged })).await;
            acknowledged = terminal.unread.len();
        }
        let numbers: String = (1..=500_000).map(|number| format!("{number}\r\n")).collect();
        assert!(terminal.until("all-2").await.contains(&numbers));

        let mut terminal = Terminal::connect(&admin, &path, "").await;
        terminal.press("stty -echo; echo paste-$((1 + 1)); wc -c\r").await;
        terminal.until("paste-2").await;
        terminal.press(&format!("{}\x04", "123456789\n".repeat(100_000))).await;
        terminal.until("1000000").await;
    }

    async fn a_reader_who_is_behind_gets_the_last_output_and_the_exit(setup) {
        let (_installation, admin) = setup.start().await;
        let chat = setup.thread(&admin).await;
        let mut terminal = Terminal::open(&chat).await;
        terminal.press("seq 40000; exit 3\r").await;
        eventually("the exit", async || listed(&chat).await[0]["exitCode"] == 3).await;
        while terminal.next("the exit").await["type"] != "exited" {
            terminal.request(json!({ "type": "ack", "bytes": 1 })).await;
        }
        terminal.until("39999\r\n40000").await;
        assert_eq!(terminal.message("close").await["code"], 1000);
    }

    async fn typing_puts_off_sleep_and_an_open_connection_does_not(setup) {
        let (timed, admin) = setup.start_with_clock().await;
        let mut chat = setup.thread_with(&admin, json!({ "idleTimeoutSeconds": 600 })).await;
        chat.turn("say: Hello.").await;
        let mut terminal = Terminal::open(&chat).await;
        for _ in 0..4 {
            let before = chat.get().await["revision"].take();
            timed.clock.advance(9 * MINUTE);
            terminal.run("true").await;
            timed.clock.advance(2 * MINUTE);
            eventually("the deadline to be met", async || chat.get().await["revision"] != before).await;
            terminal.run("true").await;
        }
        assert_eq!(chat.get().await["state"], "live");
        // Its prompt may come after a step of the clock.
        eventually("sleep", async || {
            timed.clock.advance(11 * MINUTE);
            chat.get().await["state"] == "idle"
        })
        .await;
    }

    async fn a_silent_command_keeps_its_thread_awake_and_shares_the_projects_turns(setup) {
        let (timed, admin) = setup.start_with_clock().await;
        let (mut chat, mut other) = (setup.thread(&admin).await, setup.thread(&admin).await);
        chat.turn("say: Hello.").await;
        let mut terminal = Terminal::open(&chat).await;
        terminal.run("(until [ -e stop ]; do sleep 0.1; done &)").await;
        drop(terminal);
        // The runner takes a moment to notice the command.
        for thread in [&mut other, &mut chat] {
            eventually("a shared turn", async || {
                thread.turn("say: Meanwhile.").await;
                admin.list(&format!("{}/turns", thread.path)).await[0]["shared"] == true
            })
            .await;
        }

        timed.clock.advance(60 * MINUTE);
        other.until_state("idle").await;
        crate::apps::put_file(&chat, "stop", "").await;
        assert!(chat.history().await.all("thread.state").iter().all(|it| it["state"] != "idle"));
        eventually("sleep", async || {
            timed.clock.advance(20 * MINUTE);
            chat.get().await["state"] == "idle"
        })
        .await;
    }

    async fn a_terminal_is_its_openers_for_as_long_as_they_may_act(setup) {
        let (installation, admin) = setup.start().await;
        let (chat, project) = team_thread(setup, &admin).await;
        let mut own = Terminal::open(&chat).await;
        let (stream, all) = (format!("{}/stream", own.path), format!("{}/terminals", chat.path));

        let key = admin.post("api-keys", json!({ "name": "Reader", "readOnly": true })).await;
        let reader = Client::new(&installation.address, key["key"].as_str());
        reader.call("POST", &all, Value::Null).await.refused(403, "read_only_key", "read-only");
        assert_eq!(reader.socket(&stream, &[]).await.err(), Some(403));

        let visitor = installation.anonymous();
        admin.call("PUT", "me/password", json!({ "newPassword": PASSWORD })).await.expect(204);
        let session = cookie(&sign_in(&visitor, "admin@first.example", PASSWORD).await);
        let foreign = [("cookie", &*session), ("origin", "http://3000-a.localhost")];
        assert_eq!(visitor.socket(&stream, &foreign).await.err(), Some(403));

        let [removed, shut_out] = ["a", "b"].map(|it| installation.user(&format!("{it}@first.example"), "first"));
        assert_eq!(removed.socket(&stream, &[]).await.err(), Some(404));
        removed.call("DELETE", &own.path, Value::Null).await.expect(404);
        assert!(removed.list(&all).await.is_empty());

        for (member, is_removed) in [(removed, true), (shut_out, false)] {
            let mut theirs = Terminal::open(&Chat::new(&member, &chat.id)).await;
            theirs.run("sleep 9999 & true").await;
            match is_removed {
                true => admin.delete(&path_of(&member).await).await,
                false => _ = admin.patch(&project, json!({ "team": false })).await,
            }
            assert_eq!(theirs.message("close").await["code"], 1008);
            until_gone(&mut own, "sleep").await;
        }
    }

    async fn a_terminal_stands_still_during_an_apps_run_and_then_goes_on(setup) {
        let (installation, admin) = setup.start().await;
        let mut chat = setup.thread(&admin).await;
        let instruction = tool("secret", json!({ "key": "TOKEN" })) + "run: sleep 1\nhold: run\n" + OK;
        let app = App::register(&mut chat, "watch", &instruction, "[secrets]\nkeys = ['TOKEN']").await;
        admin.call("PUT", &format!("{}/secrets/TOKEN", app.path), json!({ "value": "supplier-7f3a9c2e51d8" })).await.expect(200);
        let mut terminal = Terminal::open(&chat).await;
        Preview::serve(&chat, &mut terminal, 3000, "").await;
        let preview = Preview::enter(&chat, 3000).await;
        // One watcher is detached, and one is the job in the foreground.
        let watch = "until [ -e stop ]; do cat /dev/shm/*/* >> seen 2>/dev/null; sleep 0.05; done";
        terminal.press(&format!("setsid -f env -i sh -c '{watch}'; sh -c 'echo on-$((1 + 1)); {watch}'; echo ended-$?\r")).await;
        terminal.until("on-2").await;

        app.act("run").await;
        terminal.message("paused").await;
        terminal.press("touch typed\r").await;
        assert_has(chat.until("tool.result").await.output(), "/dev/shm/ongoing-secrets/TOKEN");
        chat.until("tool.result").await;
        admin.call("POST", &format!("{}/terminals", chat.path), Value::Null).await.refused(409, "conflict", "watch");
        assert_has(text(&preview.get("/").await.expect(503)), "An app is running");
        installation.model.release("run");
        assert_eq!(chat.next_of("app.run_result").await["status"], "ok");

        terminal.message("ready").await;
        crate::apps::put_file(&chat, "stop", "").await;
        terminal.until("ended-0").await;
        assert_has(terminal.run("echo seen-$(wc -c < seen)").await, "seen-0");
        assert_has(terminal.run("ls typed").await, "No such file");
        preview.get("/").await.expect(200);
    }
}
