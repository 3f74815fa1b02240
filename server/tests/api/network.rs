//! The egress proxy, with real tools that real agents run, against servers on loopback.

pub mod outside;

use std::time::Duration;

use outside::{OperatorsProxy, Site, listen};

use crate::support::*;

/// An installation whose operator lists the site's two ports, and trusts its authority.
async fn start(setup: Setup, settings: &str) -> (Timed, Client, Site) {
    let (mut timed, admin) = setup.start_with_clock().await;
    let site = Site::start(&timed.installation.scratch.path().join("site")).await;
    let listed = format!("allow_private = ['{}', '{}', ", site.http, site.https);
    let known = timed.installation.settings.replace("allow_private = [", &listed);
    timed.installation.settings =
        format!("{known}network.ca_certificates = [{}]\n{settings}", json!(site.authority));
    timed.restart_after(Duration::ZERO).await;
    // A new client, since the old one's connections went with the first server.
    let admin = Client::new(&timed.installation.address, admin.key.as_deref());
    (timed, admin, site)
}

async fn allowed_thread(setup: Setup, admin: &Client) -> Chat {
    let network = json!({ "policy": "closed", "hosts": ["127.0.0.1"] });
    setup.thread_with(admin, json!({ "network": network })).await
}

async fn output_of(chat: &mut Chat, command: &str) -> String {
    chat.turn(&format!("run: {command}")).await.output()
}

async fn choose(chat: &Chat, decision: &Value, option: &str) {
    let path = format!("{}/decisions/{}/answer", chat.path, text(&decision["id"]));
    chat.client.post(&path, json!({ "optionIds": [option] })).await;
}

async fn ask_ahead(chat: &mut Chat, hosts: &[&str]) -> Log {
    let arguments = json!({ "hosts": hosts, "reason": "To install packages." });
    chat.turn(&format!("tool: mcp__og-thread__og_network_request {arguments}")).await
}

async fn hosts(chat: &Chat) -> Vec<Value> {
    chat.client.list(&format!("{}/hosts", chat.path)).await
}

/// A command that keeps a plain request and a tunnel open, and prints `cut-42` as each is cut.
fn two_endless(Site { http, https, .. }: &Site) -> String {
    let endless = |url| format!("(curl -s {url}/endless >/dev/null || echo cut-$((6*7))) &");
    format!("{} {} wait", endless(format!("http://{http}")), endless(format!("https://{https}")))
}

scenarios! {
    async fn a_spare_that_would_have_to_ask_leaves_that_to_its_thread(setup) {
        let (timed, admin, site) = start(setup, "").await;
        let project = admin.post("agents/projects", json!({ "name": "Hooked", "trusted": true })).await;
        let settings = json!({ "agent": "claude", "projectId": project["id"] });
        let mut first = admin.new_thread(settings.clone()).await;
        first.turn("say: Started.").await;
        let command = format!("curl -s http://{}/hello >/dev/null 2>&1 &", site.http);
        let hooks = json!({ "SessionStart": [{ "hooks": [{ "type": "command", "command": command }] }] });
        crate::apps::put_file(&first, ".claude/settings.json", json!({ "hooks": hooks }).to_string()).await;
        eventually("the spare", async || timed.installation.sandboxes().len() == 2).await;

        admin.call("POST", "agents/warm", settings.clone()).await.expect(204);
        eventually("the spare to go", async || timed.installation.sandboxes().len() == 1).await;
        assert!(admin.list("agents/decisions").await.is_empty());
        let mut chat = admin.new_thread(settings).await;
        let decision = chat.next_of("decision.requested").await;
        choose(&chat, &decision, "allow").await;
        assert_eq!(chat.get().await["openDecisions"], 0);
    }

    async fn ordinary_tools_work_unchanged(setup) {
        let (_timed, admin, Site { http, https, .. }) = start(setup, "").await;
        let mut chat = allowed_thread(setup, &admin).await;
        let echo = |url| format!("curl -sS --data-binary @big {url}/echo | cmp - big && echo whole");
        for (command, expected) in [
            (format!("curl -sS http://{http}/hello https://{https}/hello"), "greetings\ngreetings"),
            (format!("git clone -q https://{https}/source/.git && cat source/README"), "from-git"),
            (format!("npm install --no-audit --registry https://{https} tiny && node -r tiny -e 0"), "from-npm"),
            (format!("pip install -q -t lib -i https://{https}/simple tiny && python3 lib/tiny.py"), "from-pip"),
            (format!("python3 -c 'import urllib.request as r; print(r.urlopen(\"http://{http}/hello\").read())'"), "greetings"),
            (format!("head -c 8M /dev/urandom > big; {}", echo(format!("http://{http}"))), "whole"),
            (echo(format!("https://{https}")), "whole"),
        ] {
            assert_has(output_of(&mut chat, &command).await, expected);
        }
        let seen = output_of(&mut chat, &format!("curl -sS -H 'Host: other.example' http://{http}/headers")).await;
        assert!(seen.contains(&http.to_string()) && !seen.contains("proxy-"), "{seen}");

        // The sandbox's own server wins, even on a port that the operator lists.
        let port = http.port();
        let own = format!(
            "echo own > hello; python3 -m http.server {port} 2>/dev/null >&2 & \
             curl -sS --retry 20 --retry-delay 1 --retry-all-errors localhost:{port}/hello 2>/dev/null; \
             curl -sS http://{http}/hello https://{https}/hello; curl -sSp http://{http}/hello; kill $!"
        );
        assert_has(output_of(&mut chat, &own).await, "own\nown\ngreetings\nown");

        // Neither CLI has called anything by itself.
        let [contact] = &hosts(&chat).await[..] else { panic!("{:?}", hosts(&chat).await) };
        assert_eq!((&contact["host"], &contact["refused"]), (&json!("127.0.0.1"), &json!(0)));
    }

    async fn a_host_is_refused_then_approved_then_revoked(setup) {
        let (timed, admin, site) = start(setup, "").await;
        let (http, https) = (site.http, site.https);
        let mut chat = setup.thread(&admin).await;
        let project = format!("agents/projects/{}", text(&chat.get().await["projectId"]));
        let fetch = format!("curl -sS http://{http}/hello");

        chat.send(&format!("run: {fetch}")).await;
        let decision = chat.next_of("decision.requested").await;
        assert_eq!(decision["title"], "Let the agent reach 127.0.0.1?");
        choose(&chat, &decision, "refuse").await;
        assert_has(chat.until("thread.settled").await.output(), "the person refused it");
        let retry = chat.turn(&format!("run: pip download --retries 1 -i https://{https}/simple tiny")).await;
        assert_has(retry.output(), "the person refused it");
        assert!(retry.all("decision.requested").is_empty());

        timed.clock.advance(10 * MINUTE);
        chat.turn("say: Still here.").await;
        timed.clock.advance(10 * MINUTE);
        let many = format!("curl -sS -Z --parallel-immediate 'https://{https}/hello?[1-20]' | grep -c greetings");
        chat.send(&format!("run: echo got-$({many})")).await;
        let decision = chat.next_of("decision.requested").await;
        choose(&chat, &decision, "allow").await;
        let rest = chat.until("thread.settled").await;
        assert_has(rest.output(), "got-20");
        assert!(rest.all("decision.requested").is_empty());
        assert_eq!(admin.get(&project).await["network"]["hosts"], json!(["127.0.0.1"]));

        chat.send(&format!("run: {}; {fetch}", two_endless(&site))).await;
        patiently("both", site.endless.subscribe().wait_for(|count| *count == 2)).await.unwrap();
        admin.patch(&project, json!({ "network": { "policy": "closed" } })).await;
        let output = chat.until("thread.settled").await.output();
        assert_eq!(output.matches("cut-42").count(), 2, "{output}");
        assert_has(output, "the network policy is closed");

        let contact = &hosts(&chat).await[0];
        assert_eq!(contact["allowed"], 22);
        assert_has(text(&contact["refusal"]), "closed");
        let history = chat.history().await;
        assert_has(text(&history.only("notice")["message"]), "127.0.0.1");
        // No outcome was worth a message of its own.
        assert_eq!(history.all("turn.completed").len(), 5);
    }

    async fn held_connections_starve_nothing_and_a_late_approval_is_a_message(setup) {
        let (timed, admin, Site { http, .. }) = start(setup, "").await;
        let mut chat = setup.thread_with(&admin, json!({ "ephemeral": true })).await;
        chat.send(&format!("run: curl -sS http://{http}/hello")).await;
        let decision = chat.next_of("decision.requested").await;
        timed.clock.advance(MINUTE);
        assert_has(chat.until("thread.settled").await.output(), "has not answered yet");

        choose(&chat, &decision, "allow").await;
        patiently("the news", timed.installation.model.wait_for_request("may now reach 127.0.0.1")).await;
        chat.until("thread.settled").await;
        assert_eq!(chat.get().await["network"], json!({ "policy": "ask", "hosts": ["127.0.0.1"] }));
        assert_has(output_of(&mut chat, &format!("curl -sS http://{http}/hello")).await, "greetings");

        // More than the link has streams. The name is never allowed, and so never looked up.
        let flood = "curl -s -Z --parallel-immediate --parallel-max 200 'http://held.example/[1-200]'";
        chat.send(&format!("run: setsid {flood} >/dev/null 2>&1 & sleep 2")).await;
        chat.until("thread.settled").await;
        assert_has(chat.turn("say: Not starved.").await.text(), "Not starved.");
        assert_eq!(chat.get().await["openDecisions"], 1);
    }

    async fn a_restart_cuts_connections_and_repeats_no_request(setup) {
        let (mut timed, admin, site) = start(setup, "").await;
        let mut chat = allowed_thread(setup, &admin).await;
        chat.send(&format!("run: {}; curl -sS http://{}/hello", two_endless(&site), site.http)).await;
        patiently("both", site.endless.subscribe().wait_for(|count| *count == 2)).await.unwrap();
        timed.restart_after(Duration::ZERO).await;

        assert_has(chat.until("thread.settled").await.output(), "cut-42\ncut-42\ngreetings");
        assert_eq!(*site.endless.borrow(), 2);
    }

    async fn nobody_is_asked_when_no_answer_could_help(setup) {
        let (_timed, admin, Site { http, .. }) = start(setup, "").await;
        let mut chat = setup.thread_with(&admin, json!({ "unattended": true })).await;
        let fetch = format!("curl -sS http://{http}/hello");
        assert_has(output_of(&mut chat, &fetch).await, "unattended");
        assert_has(ask_ahead(&mut chat, &["a.example"]).await.output(), "refused");

        let unlisted = listen().await;
        let port = unlisted.local_addr().unwrap().port();
        for policy in ["ask", "open"] {
            chat.change(json!({ "unattended": false, "network": { "policy": policy } })).await;
            let spellings = format!("curl -sS --noproxy '' 127.0.0.1:{port} localhost:{port} 0x7f.1:{port}");
            let output = output_of(&mut chat, &spellings).await;
            assert_eq!(output.matches("network.allow_private").count(), 3, "{output}");
        }
        assert_has(output_of(&mut chat, &fetch).await, "greetings");

        chat.change(json!({ "network": { "policy": "closed" } })).await;
        admin.patch("organization", json!({ "network": { "policy": "ask", "hosts": ["127.0.0.1"] } })).await;
        assert_has(output_of(&mut chat, &fetch).await, "greetings");
        assert_eq!(hosts(&chat).await.len(), 2);
        let history = chat.history().await;
        assert_eq!((history.all("notice").len(), history.all("decision.requested").len()), (2, 0));
    }

    async fn an_agent_asks_ahead_and_an_approval_closes_what_it_makes_moot(setup) {
        let (installation, admin) = setup.start().await;
        let mut chat = setup.thread(&admin).await;
        assert_has(ask_ahead(&mut chat, &["https://a.example"]).await.output(), "not a host");
        let first = ask_ahead(&mut chat, &["A.example", "*.b.example"]).await.only("decision.requested").clone();
        assert_has(first["body"].to_string(), "To install packages.");
        assert_has(ask_ahead(&mut chat, &["x.b.example"]).await.output(), text(&first["id"]));
        let second = ask_ahead(&mut chat, &["c.example"]).await.only("decision.requested").clone();

        choose(&chat, &second, "allow_all").await;
        for news in ["may now reach c.example", "may now reach *.b.example, a.example"] {
            patiently("the news", installation.model.wait_for_request(news)).await;
        }
        let thread = chat.get().await;
        assert_eq!(thread["openDecisions"], 0);
        let project = admin.get(&format!("agents/projects/{}", text(&thread["projectId"]))).await;
        assert_eq!(project["network"]["policy"], "open");
    }

    async fn a_flood_of_hosts_opens_few_decisions(setup) {
        let (_installation, admin) = setup.start().await;
        let mut chat = setup.thread(&admin).await;
        chat.send("run: curl -s -Z --parallel-immediate 'http://host[1-30].example/'").await;
        eventually("the refusals", async || hosts(&chat).await.len() == 20).await;
        assert_eq!(chat.get().await["openDecisions"], 10);

        chat.change(json!({ "network": { "policy": "closed" } })).await;
        chat.until("thread.settled").await;
        assert_eq!(chat.get().await["openDecisions"], 0);
    }

    async fn everything_leaves_through_the_operators_proxy(setup) {
        let proxy = OperatorsProxy::start().await;
        let settings = format!("network.proxy = 'http://user:p%40ss@{}'\n", proxy.address);
        let (timed, admin, Site { http, https, .. }) = start(setup, &settings).await;
        let mut chat = allowed_thread(setup, &admin).await;
        let fetch = format!("curl -sS http://{http}/hello https://{https}/hello");
        assert_has(output_of(&mut chat, &fetch).await, "greetings\ngreetings");

        let heads = proxy.heads.lock().unwrap().clone();
        for part in [format!("GET http://{http}/hello "), format!("CONNECT {https} "), timed.installation.model.url().to_owned()] {
            let head = heads.iter().find(|head| head.contains(&part));
            assert_has(head.unwrap_or_else(|| panic!("no {part} in {heads:?}")), "Basic dXNlcjpwQHNz");
        }
    }
}
