//! Input far past a limit is refused before it is read, in words that name the limit, by a server
//! that has little memory to spare.

use std::{convert::Infallible, io::Write, process::Command};

use flate2::{Compression, write::GzEncoder};
use futures::{StreamExt, stream};
use reqwest::{Body, RequestBuilder};
use tokio::io::AsyncWriteExt;
use tokio_tungstenite::tungstenite::Message;

use super::*;
use crate::{
    apps::{App, FORM, OK, form_start, manifest, put_file, tool, try_to_register},
    authorization::operations,
};

const MIB: usize = 1024 * 1024;
const SPARE_MEMORY: usize = 256 * MIB;
const TERABYTE: &str = "1000000000000";

/// Sends a gigabyte to a path of the sandbox's relay, and prints the answer.
const FLOOD: &str = r#"
port=$(echo "$ANTHROPIC_BASE_URL" | cat - ~/.codex/config.toml 2>/dev/null | grep -om1 'localhost:[0-9]*')
exec 3<>"/dev/tcp/localhost/${port#*:}"
printf '%s\r\n' "POST $1 HTTP/1.1" 'Host: localhost' 'Connection: close' 'Content-Length: 1000000000' \
  'Content-Type: application/json' 'Accept: application/json, text/event-stream' '' >&3
head -c 1000000000 /dev/zero >&3 2>/dev/null &
cat <&3 2>/dev/null; wait; echo"#;

scenarios! {
    async fn what_a_client_sends_is_refused_before_its_end(setup) {
        let (installation, admin) = setup.start_with("max_file_mib = 4\nlimits.upload_mib = 4").await;
        let (mut chat, anonymous) = (setup.thread(&admin).await, installation.anonymous());
        let triggers = "[[triggers]]\ntype = 'webhook'\nname = 'hook'\n[[triggers]]\ntype = 'upload'\nname = 'files'";
        let app = App::register(&mut chat, "intake", "Wait.", triggers).await;
        let hook = anonymous.request("POST", &format!("hooks/apps/{}", app.id)).bearer_auth(app.token("hook").await);
        let ask = anonymous.request("POST", &format!("uploads/apps/{}", app.id)).bearer_auth(app.token("files").await);
        let grant = Answer::to(again(&ask).json(&json!({ "filename": "a" }))).await.expect(201);
        let model = admin.request("POST", &format!("/gateway/{}/v1/messages", text(&setup.provider(&admin).await["id"])));
        // Each with the mebibytes after which its sender falls silent.
        let mut targets = vec![
            (again(&model), 33, "32 MiB"),
            (admin.request("PUT", &format!("{}/files/content?path=endless", chat.path)), 5, "4 MiB"),
            (admin.request("POST", &format!("{}/attachments?path=endless", chat.path)), 5, "4 MiB"),
            (hook, 1, "32 KiB"),
            (ask, 1, "64 KiB"),
        ];
        let others = ["upload_file", "upload_attachment", "fire_webhook", "grant_upload", "send_upload"];
        let with_json = operations(setup, &admin).await.into_iter().filter(|it| !it.body.is_null() && !others.contains(&&*it.name));
        targets.extend(with_json.map(|it| (admin.request(&it.method, &it.path), 3, "2 MiB")));
        let terminal = Terminal::open(&chat).await;
        cap_memory(installation.process_id());

        for (target, mib, limit) in targets {
            assert_too_large(again(&target).header("content-length", TERABYTE).body(unending("", 0)), limit).await;
            assert_too_large(target.body(unending("", mib)), limit).await;
        }

        let form = anonymous.request("POST", text(&grant["url"]).trim_start_matches(&admin.origin)).header("content-type", FORM);
        let [key, policy] = ["key", "Policy"].map(|name| (name, text(&grant["fields"][name])));
        assert_too_large(again(&form).body(unending(&form_start(&[("key", "")]), 3)), "2 MiB").await;
        assert_too_large(form.body(unending(&form_start(&[key, policy, ("file", "")]), 5)), "4194304 bytes").await;

        // Nothing is unpacked, so it cannot grow past a limit.
        let mut packed = GzEncoder::new(Vec::new(), Compression::fast());
        packed.write_all(&vec![b' '; 3 * MIB]).unwrap();
        let packed = packed.finish().unwrap();
        for (target, words) in [(model, "uncompressed"), (admin.request("POST", "agents/threads"), "not valid JSON")] {
            let answer = Answer::to(target.header("content-encoding", "gzip").body(packed.clone())).await;
            assert_has(answer.expect(400).to_string(), words);
        }

        for (mut socket, limit) in [(admin.socket("/api/v1/stream", &[]).await.unwrap(), "4 KiB"), (terminal.socket, "1 MiB")] {
            // The head of a masked binary frame, whose content never comes.
            let head = [&[0x82, 0xFF][..], &(15 * MIB as u64).to_be_bytes(), &[0; 4]].concat();
            socket.get_mut().write_all(&head).await.unwrap();
            let close = async {
                loop {
                    if let Message::Close(Some(close)) = socket.next().await.unwrap().unwrap() {
                        break close.reason;
                    }
                }
            };
            assert_has(patiently("the socket's end", close).await.as_str(), limit);
        }
        assert_has(chat.turn("run: ls").await.output(), "app.toml");
    }

    async fn what_an_agent_sends_or_writes_is_refused_before_it_is_held(setup) {
        let (installation, admin) = setup.start_with("limits.published_mib = 15").await;
        let mut chat = setup.thread(&admin).await;
        let hook = |schema: Value| format!("[[triggers]]\ntype = 'webhook'\nname = 'hook'\nschema = '{schema}'");
        let alternatives = json!({ "items": { "anyOf": vec![false; 1_900] } });
        let app = App::register(&mut chat, "app", OK, &format!("assets.files = ['a', 'b']\n{}", hook(alternatives))).await;
        let zeros = json!(vec![0; 32_000]);
        let values = format!("INSERT INTO app_values SELECT '{}', 'key' || n, '{zeros}', 0 FROM numbers", app.id);
        seed(&installation, 499, &values).await;
        put_file(&chat, "flood", FLOOD).await;
        cap_memory(installation.process_id());

        let set = |key: &str, value: &str| tool("kv_set", json!({ "name": "app", "key": key, "value": value }));
        let publish = tool("publish", json!({ "name": "app" }));
        for (script, words) in [
            ("run: bash flood /model/v1/messages/count_tokens".to_owned(), "over 32 MiB"),
            ("run: bash flood /mcp".to_owned(), "exceeds 1048576 bytes"),
            ("run: bash flood /git-credential/get".to_owned(), "length limit exceeded"),
            (format!("run: truncate -s 1G a\n{}", tool("register", json!({ "path": "a" }))), "over 256 KiB"),
            (publish.clone(), "over 10 MiB"),
            (format!("run: truncate -s 9M a b\n{publish}"), "over 15 MiB in all"),
            (set("long", &"x".repeat(100_000)), "over 64 KiB"),
            (set("last", "short") + &set("more", "short"), "keeps 500 values"),
            (tool("kv_get", json!({ "name": "app", "key": "last" })), r#""value":"short""#),
            (tool("kv_get", json!({ "name": "app" })), r#""tooLongToList":["key1","#),
        ] {
            assert_has(chat.turn(&script).await.output(), words);
        }
        assert_eq!(app.run(&mut chat).await.last_payload()["status"], "ok");
        assert!(installation.model.wait_for_request("the long values of").await.contains(r#"Its kv is {\"last\":"#));

        // Each of these would take gigabytes to compile, or to check a payload with.
        let patterns = |count, pattern| json!({ "anyOf": vec![json!({ "pattern": pattern }); count] });
        for schema in [patterns(900, "a"), patterns(50, r"\p{L}{150}"), patterns(1, &r"\d".repeat(50_000))] {
            assert_has(try_to_register(&mut chat, &manifest("app", OK, &hook(schema))).await.output(), "Keep to 50, of 4000");
        }
        let sender = Client::new(&installation.address, Some(&app.token("hook").await));
        let answer = sender.call("POST", &format!("hooks/apps/{}", app.id), json!(vec![0; 16_000])).await;
        answer.refused(400, "schema_mismatch", "may have only 262 values");
    }
}

#[tokio::test]
async fn the_memory_of_password_hashes_is_given_back() {
    let setup = Setup { agent: "claude", database: Database::Sqlite };
    let (installation, _) = setup.start_without_docker().await;
    let before = memory(installation.process_id(), "RssAnon:");
    for attempt in 0..6 {
        let guess = json!({ "email": format!("{attempt}@example.com"), "password": "a wrong one" });
        installation.anonymous().call("POST", "auth/sign-in", guess).await.expect(401);
    }
    assert!(memory(installation.process_id(), "RssAnon:") < before + 16 * MIB);
}

fn again(request: &RequestBuilder) -> RequestBuilder {
    request.try_clone().unwrap()
}

/// After `start` and so many spaces it stalls, so only a server that reads no further can answer.
fn unending(start: &str, mib: usize) -> Body {
    let parts = [Vec::from(start), vec![b' '; mib * MIB]].map(Ok::<_, Infallible>);
    Body::wrap_stream(stream::iter(parts).chain(stream::pending()))
}

async fn assert_too_large(request: RequestBuilder, limit: &str) {
    println!("{request:?}");
    assert_has(Answer::to(request).await.expect(413).to_string(), limit);
}

/// From now on, the process dies if it asks for much more than it has.
fn cap_memory(process: u32) {
    let cap = format!("--data={}", memory(process, "VmData:") + SPARE_MEMORY);
    assert_succeeds(Command::new("prlimit").args([&format!("--pid={process}"), &cap]));
}

/// In bytes.
fn memory(process: u32, kind: &str) -> usize {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).unwrap();
    let kib = status.lines().find_map(|line| line.strip_prefix(kind)).unwrap();
    kib.trim_end_matches("kB").trim().parse::<usize>().unwrap() * 1024
}
