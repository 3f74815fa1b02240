//! What the guardrails keep from a model, and what they give back.

use ongoing_testkit::model::Recorded;

use crate::{support::*, translation::add_provider};

const RULES: &str = "gateway/guardrails";
const SECRET: &str = "s3cr\"et\\välue-0192837465";
const RUN: &str = "aB3dE5gH7jK9mN1pQ3sT5vW7yZ9bC2eF4hJ6kL8nP0rS2uV4xY6zA8cD0fG2iK4m";

fn token() -> String {
    format!("ghp_{}", &RUN[..36])
}

async fn set_patterns(admin: &Client, patterns: &[(&str, &str, &str)]) -> Answer {
    let pattern =
        |&(name, pattern, action)| json!({ "name": name, "pattern": pattern, "action": action });
    admin
        .call("PATCH", RULES, json!({ "patterns": Value::from_iter(patterns.iter().map(pattern)) }))
        .await
}

/// A thread whose project has the secret `DEPLOY`.
async fn thread_with_secret(setup: Setup, admin: &Client, mut settings: Value) -> Chat {
    let project = admin.post("agents/projects", json!({ "name": "Site" })).await;
    let secret = json!({ "name": "DEPLOY", "value": SECRET, "secret": true });
    admin.post(&format!("agents/projects/{}/variables", text(&project["id"])), secret).await;
    settings["projectId"] = project["id"].clone();
    setup.thread_with(admin, settings).await
}

fn last_request(installation: &Installation) -> Recorded {
    installation.model.requests().pop().unwrap()
}

#[track_caller]
fn assert_never_sent(installation: &Installation, values: &[&str]) {
    for (request, value) in installation
        .model
        .requests()
        .iter()
        .flat_map(|it| values.iter().map(move |value| (it, value)))
    {
        assert!(!request.contains(value), "request {} holds {value}", request.index);
    }
}

/// The file from `# first` to `# last` as the model read it, without the tool's own wrapping.
fn file_in(value: &Value) -> Option<String> {
    match value {
        Value::Array(items) => items.iter().find_map(file_in),
        Value::Object(fields) => fields.values().find_map(file_in),
        Value::String(text) => {
            serde_json::from_str(text).ok().as_ref().and_then(file_in).or_else(|| {
                let file = &text[text.find("# first\n")?..text.find("# last")? + "# last".len()];
                let unnumbered = file.lines().map(|line| line.rsplit('\t').next().unwrap());
                Some(Vec::from_iter(unnumbered).join("\n"))
            })
        }
        _ => None,
    }
}

/// The conversation's entries, without the cache marker that Claude Code moves along, and for
/// which it wraps plain text in a block.
fn entries(request: &Recorded) -> Vec<Value> {
    let body = request.body();
    let mut entries = body.get("messages").unwrap_or(&body["input"]).as_array().unwrap().clone();
    for content in entries.iter_mut().filter_map(|entry| entry.get_mut("content")) {
        if content.is_string() {
            *content = json!([{ "type": "text", "text": content }]);
        }
        for block in content.as_array_mut().into_iter().flatten() {
            block.as_object_mut().unwrap().remove("cache_control");
        }
    }
    entries
}

fn findings(log: &Log) -> Vec<String> {
    log.all("guardrail")
        .iter()
        .map(|it| format!("{} {}", text(&it["action"]), text(&it["name"])))
        .collect()
}

async fn rewrite_credentials(installation: &Installation, admin: &Client, mut chat: Chat) {
    let [begin, end] = ["BEGIN", "END"].map(|word| format!("-----{word} PRIVATE KEY-----"));
    let file = format!(
        "# first\nGITHUB={}\nDEPLOY={SECRET}\nMODEL={MODEL_KEY}\nDB=postgres://app:hunter2-77@db/app\n\
         {begin}\n{RUN}\nn+/{}\ntQ9x77==\n{end}\n# last\n",
        token(),
        &RUN[3..],
    );
    let content = |name: &str| format!("{}/files/content?path={name}", chat.path);
    let (original, copy) = (content("keys.env"), content("copy.env"));
    Answer::to(admin.request("PUT", &original).body(file.clone())).await.success();

    let read = chat.turn("read: keys.env").await;
    let seen = file_in(&last_request(installation).body()).unwrap();
    assert_has(&seen, "DB=postgres://app:MASKED_PASSWORD_IN_A_URL_");
    let script = seen.replace('\\', "\\\\").replace('\n', "\\n");
    let written = chat.turn(&format!("write: copy.env {script}\nsay: {script}")).await;
    assert_eq!(admin.get(&copy).await, file);

    // Only a tool gets a stored secret back.
    assert_has(written.text(), &format!("GITHUB={}\nDEPLOY=MASKED_DEPLOY_", token()));
    chat.turn("run: cat copy.env").await;
    assert_never_sent(installation, &[&RUN[4..30], "0192837465", MODEL_KEY, "hunter2", "tQ9x77"]);
    let kinds = ["API key", "DEPLOY", "GitHub token", "Password in a URL", "Private key"];
    for kind in kinds {
        assert!(findings(&read).contains(&format!("mask {kind}")), "{read:?}");
    }
    let history = chat.history().await;
    assert_eq!(findings(&history), findings(&read));
    assert!(!json!(history.all("guardrail")).to_string().contains(&RUN[4..30]));
    assert!(!json!(history.0).to_string().contains("0192837465"));
}

scenarios! {
    async fn an_agent_rewrites_a_file_of_credentials_that_the_model_never_sees(setup) {
        let (installation, admin) = setup.start().await;
        rewrite_credentials(&installation, &admin, thread_with_secret(setup, &admin, json!({})).await).await;
    }

    async fn it_does_so_through_translation_too(setup) {
        let (installation, admin) = setup.start().await;
        let settings = json!({ "providerId": add_provider(&installation, &admin).await, "model": "open" });
        rewrite_credentials(&installation, &admin, thread_with_secret(setup, &admin, settings).await).await;
    }

    async fn masking_leaves_a_long_conversation_intact(setup) {
        let (mut installation, admin) = setup.start().await;
        let mut chat = thread_with_secret(setup, &admin, json!({})).await;
        let token = token();
        for round in 0..4 {
            // The model sees, thinks of and writes the token's placeholder.
            let script = format!("think: Use {token} now.\nrun: echo {token} \"$DEPLOY\" | tee {round}.txt\nsay: Wrote {token}.");
            assert_eq!(chat.turn(&script).await.text(), format!("Wrote {token}."));
            if round == 1 {
                installation.kill();
                installation.start().await;
            }
        }
        assert_eq!(admin.get(&format!("{}/files/content?path=3.txt", chat.path)).await, format!("{token} {SECRET}\n"));
        assert_never_sent(&installation, &[&token, "0192837465"]);
        assert_eq!(findings(&chat.history().await), ["mask GitHub token", "mask DEPLOY"]);

        let requests = installation.model.requests();
        assert_eq!(requests.len(), 8);
        for pair in requests.windows(2) {
            let (earlier, later) = (entries(&pair[0]), entries(&pair[1]));
            assert_eq!(earlier, later[..earlier.len()]);
        }
        let last = last_request(&installation);
        assert_eq!(last.text.matches("\"Use MASKED_GITHUB_TOKEN_").count(), 4);
        assert_eq!(last.text.matches("c2NyaXB0ZWQ=").count(), if setup.agent == "claude" { 4 } else { 0 });

        let placeholder = |request: Recorded| request.text.split_once("MASKED_GITHUB_TOKEN_").unwrap().1[..12].to_owned();
        setup.thread(&admin).await.turn(&format!("say: {token}")).await;
        assert_ne!(placeholder(last), placeholder(last_request(&installation)));
    }

    async fn a_stored_secret_in_a_message_is_a_finding_too(setup) {
        let (installation, admin) = setup.start().await;
        let mut chat = thread_with_secret(setup, &admin, json!({})).await;
        let log = chat.turn(&format!("say: {SECRET} and {SECRET}")).await;
        assert_eq!(log.text(), "[hidden: DEPLOY] and [hidden: DEPLOY]");
        assert_eq!(findings(&log), ["mask DEPLOY"]);
        assert_never_sent(&installation, &["0192837465"]);
        assert!(!json!(log.0).to_string().contains("0192837465"));
    }

    async fn a_block_names_its_rule_and_the_next_message_works(setup) {
        let (installation, admin) = setup.start().await;
        set_patterns(&admin, &[("Code name", r"falcon-\d+", "block"), ("Ticket", r"TCK-\d+", "log")]).await.expect(200);
        let mut chat = setup.thread(&admin).await;
        // In a message, in the same message again, and in a tool's output.
        for script in ["say: falcon-7", "say: falcon-7", "run: echo falcon-$((4 + 4))"] {
            let blocked = chat.turn(script).await;
            assert_eq!(blocked.only("turn.completed")["status"], "failed", "{blocked:?}");
            assert_has(text(&blocked.only("turn.completed")["error"]), "“Code name”");
            assert_eq!(findings(&blocked), ["block Code name"]);

            let next = chat.turn("say: Going on.").await;
            assert_eq!((next.text().as_str(), findings(&next).len()), ("Going on.", 0), "{next:?}");
        }
        assert_never_sent(&installation, &["falcon-7", "falcon-8"]);

        assert_eq!(findings(&chat.turn("say: TCK-12").await), ["log Ticket"]);
        assert!(last_request(&installation).contains("TCK-12"));
    }

    async fn the_clis_own_prompts_hold_no_finding(setup) {
        let (_installation, admin) = setup.start().await;
        admin.patch(RULES, json!({ "credentials": "block", "personalData": "block" })).await;
        let log = setup.thread(&admin).await.turn("run: ls\nsay: Clean.").await;
        assert_eq!((log.text().as_str(), findings(&log).len()), ("Clean.", 0), "{log:?}");
    }

    async fn direct_use_passes_the_same_rules(setup) {
        let (installation, admin) = setup.start_without_docker().await;
        let provider = setup.provider(&admin).await;
        let formats: &[_] = match setup.agent {
            "claude" => &[("messages", "messages")],
            _ => &[("responses", "input"), ("chat/completions", "messages")],
        };
        let ask = async |(path, field): (&str, &str), script: &str, stream: bool| {
            let body = json!({ "model": "m", "stream": stream, field: [{ "role": "user", "content": script }] });
            admin.call("POST", &format!("/gateway/{}/v1/{path}", text(&provider["id"])), body).await
        };
        for (&format, stream) in formats.iter().flat_map(|format| [(format, false), (format, true)]) {
            let reply = ask(format, &format!("say: It is {}", token()), stream).await.expect(200).to_string();
            assert!(reply.contains(&token()) && !reply.contains("MASKED_"), "{reply}");
        }
        admin.patch(RULES, json!({ "credentials": "block" })).await;
        for _ in 0..2 {
            ask(formats[0], &token(), true).await.refused(400, "guardrail_blocked", "“GitHub token” (Credentials)");
        }
        assert_never_sent(&installation, &[&token()]);
        let records = admin.list("gateway/requests").await;
        for (record, status, action) in [(&records[0], 400, "block"), (&records[2], 200, "mask")] {
            let findings = json!([{ "rule": "credentials", "name": "GitHub token", "action": action }]);
            assert_eq!((&record["status"], &record["findings"]), (&json!(status), &findings));
        }

        admin.patch(RULES, json!({ "credentials": "off" })).await;
        ask(formats[0], &token(), false).await.expect(200);
        assert!(last_request(&installation).contains(&token()));

        let words = Vec::from_iter((10..31).map(|number| format!("word{number}")));
        set_patterns(&admin, &Vec::from_iter(words.iter().map(|word| (&**word, &**word, "log")))).await.expect(200);
        ask(formats[0], &words.join(" "), false).await.expect(200);
        assert_eq!(admin.list("gateway/requests").await[0]["findings"].as_array().unwrap().len(), 20);

        set_patterns(&admin, &[("Greedy", "a", "log")]).await.expect(200);
        ask(formats[0], &"a ".repeat(100_001), false).await.refused(413, "too_large", "“Greedy”");
        assert_eq!(admin.list("gateway/requests").await[0]["error"], "too_large");
    }

    async fn admins_set_and_try_the_rules(setup) {
        let (mut installation, admin) = setup.start_without_docker().await;
        let defaults = json!({ "secrets": "mask", "credentials": "mask", "personalData": "off", "patterns": [] });
        assert_eq!(admin.get(RULES).await, defaults);

        let (long, many) = ("a".repeat(1_001), [("A", "a", "log"); 33]);
        for (patterns, words) in [
            (&[("A", "a", "log"), ("B", "(b", "log")][..], "`patterns[1].pattern` is not a regular expression"),
            (&[("A", "a", "log"), ("A", "b", "log")], "`patterns[1].name`"),
            (&[(" ", "a", "log")], "`patterns[0].name` is empty"),
            (&[("A", "", "log")], "matches empty text"),
            (&[("A", &long, "log")], "longer than 1000"),
            (&[("A", "a", "hide")], "action"),
            (&many, "at most 32"),
        ] {
            set_patterns(&admin, patterns).await.refused(400, "invalid_input", words);
        }
        set_patterns(&admin, &[("Customer", r"CUST-\d+", "block")]).await.expect(200);
        let saved = admin.patch(RULES, json!({ "personalData": "mask" })).await;
        installation.kill();
        installation.start().await;
        assert_eq!(admin.get(RULES).await, saved);
        assert_eq!(installation.admin("second").await.get(RULES).await, defaults);

        let trial = format!("{RULES}/try");
        let verdict = admin.post(&trial, json!({ "text": "To owner@example.com" })).await;
        assert!(text(&verdict["text"]).starts_with("To MASKED_MAIL_ADDRESS_"), "{verdict}");
        let blocked = json!({ "findings": [{ "rule": "pattern", "name": "Customer", "action": "block" }] });
        assert_eq!(admin.post(&trial, json!({ "text": "CUST-1" })).await, blocked);

        let member = installation.user("member@first.example", "first");
        for (method, path, body) in [("GET", RULES, Value::Null), ("PATCH", RULES, json!({})), ("POST", &trial, json!({ "text": "" }))] {
            member.call(method, path, body).await.refused(403, "forbidden", "admin");
        }
    }
}
