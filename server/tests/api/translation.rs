//! Both CLIs on a provider that has only Chat Completions.

use ongoing_testkit::Recorded;

use crate::support::*;

/// One red pixel.
const PNG: &str = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg==";

pub async fn add_provider(installation: &Installation, admin: &Client) -> Value {
    let base_url = format!("{}/v1", installation.model.url());
    let provider =
        json!({ "name": "Open", "kind": "openai-chat", "baseUrl": base_url, "apiKey": MODEL_KEY });
    admin.post("gateway/providers", provider).await["id"].take()
}

async fn start(setup: Setup, model: &str) -> (Installation, Chat) {
    let (installation, admin) = setup.start().await;
    let provider = add_provider(&installation, &admin).await;
    let chat = setup.thread_with(&admin, json!({ "providerId": provider, "model": model })).await;
    (installation, chat)
}

async fn completed(chat: &mut Chat, script: &str) -> Log {
    let log = chat.turn(script).await;
    assert_eq!(log.only("turn.completed")["status"], "completed", "{}", log.only("turn.completed"));
    log
}

/// Edits a file, calls a tool of the platform's and runs two commands at once.
async fn work(chat: &mut Chat) -> Log {
    let log = completed(
        chat,
        "think: It takes five calls.\n\
         write: notes.txt first\n\
         edit: notes.txt first => word-heron\n\
         tool: mcp__og-thread__og_thread_title {\"title\": \"Named by a tool\"}\n\
         with: run: cat notes.txt\n\
         run: echo side''ways\n\
         say: It is done.",
    )
    .await;
    assert!(
        log.all("tool.result").iter().all(|result| result["isError"] == false),
        "{}",
        log.output()
    );
    for (found, wanted) in
        [(log.output(), "word-heron"), (log.output(), "sideways"), (log.text(), "It is done.")]
    {
        assert_has(found, wanted);
    }
    assert_eq!(chat.get().await["title"], "Named by a tool");
    log
}

fn look_at_an_image(setup: Setup) -> String {
    let look = match setup.agent {
        "claude" => "read: dot.png",
        _ => r#"tool: view_image {"path": "/workspace/dot.png"}"#,
    };
    format!("run: echo {PNG} | base64 -d > dot.png\n{look}\nsay: I have looked.")
}

fn last_messages(installation: &Installation) -> Vec<Value> {
    installation.model.requests().pop().unwrap().body()["messages"].as_array().unwrap().clone()
}

scenarios! {
    async fn an_agent_works_sleeps_and_continues(setup) {
        let (installation, mut chat) = start(setup, "open-scripted").await;
        let log = work(&mut chat).await;
        assert_has(log.joined("assistant.thinking", "text"), "It takes five calls.");
        let usage = &log.only("turn.completed")["usage"];
        assert_eq!((&usage["cachedInputTokens"], &usage["outputTokens"]), (&json!(5 * 40), &json!(5 * 20)), "{usage}");

        chat.sleep().await;
        assert_has(completed(&mut chat, "recall: word-").await.text(), "word-heron");
        let messages = last_messages(&installation);
        assert!(messages.iter().any(|it| it["reasoning_content"] == "It takes five calls."));
        assert!(messages.iter().any(|it| it["tool_calls"].as_array().is_some_and(|calls| calls.len() == 2)));

        completed(&mut chat, &look_at_an_image(setup)).await;
        let shown = last_messages(&installation).pop().unwrap();
        assert_has(text(&shown["content"][1]["image_url"]["url"]), "data:image/png;base64,");
        assert!(installation.model.requests().iter().all(|it| it.path == "/v1/chat/completions"));

        // A vendor would refuse the reasoning that another model wrote.
        chat.change(json!({ "providerId": setup.provider(&chat.client).await["id"] })).await;
        assert_has(completed(&mut chat, "recall: word-").await.text(), "word-heron");
        let request = installation.model.requests().pop().unwrap();
        assert!(request.path != "/v1/chat/completions" && !request.contains("ongoingchat"));
    }

    async fn a_plain_model_gets_only_what_it_takes(setup) {
        let (installation, mut chat) = start(setup, "plain-scripted").await;
        chat.change(json!({ "effort": "high" })).await;
        completed(&mut chat, "say: Hello.").await;
        let requests = installation.model.requests().len();
        completed(&mut chat, "say: Again.").await;
        assert_eq!(installation.model.requests().len(), requests + 1, "a refusal was not remembered");

        assert_has(completed(&mut chat, &look_at_an_image(setup)).await.text(), "I have looked.");
        assert!(installation.model.requests().pop().unwrap().contains("An image was left out"));
    }

    async fn a_full_context_makes_the_agent_compact(setup) {
        let (installation, mut chat) = start(setup, "open-scripted").await;
        completed(&mut chat, "run: echo bul''ky").await;
        completed(&mut chat, "say: Noted.").await;
        let script = "overflow: bulky\nsay: It fits.";
        let mut log = chat.turn(script).await;
        // Codex ends the turn, and compacts at the start of the next.
        if setup.agent == "codex" {
            assert_has(text(&log.only("turn.completed")["error"]), "too long for the model");
            log = chat.turn(script).await;
        }
        assert_eq!(log.only("turn.completed")["status"], "completed", "{}", log.only("turn.completed"));
        assert!(!Value::from(last_messages(&installation)).to_string().contains("\"bulky"));
        assert_has(completed(&mut chat, script).await.text(), "It fits.");
    }

    async fn a_failure_ends_the_turn_and_the_next_works(setup) {
        let (_installation, mut chat) = start(setup, "open-scripted").await;
        for (script, cause) in [("fail: 400", "“Open” answered 400"), ("say: Half\ncut", "“Open”")] {
            let turn = chat.turn(script).await.only("turn.completed").clone();
            assert_eq!(turn["status"], "failed");
            assert_has(text(&turn["error"]), cause);
            assert_has(completed(&mut chat, "say: Mended.").await.text(), "Mended.");
        }
    }

    async fn the_official_client_works(setup) {
        let (installation, admin) = setup.start_without_docker().await;
        let provider = add_provider(&installation, &admin).await;
        let (path, key) = (format!("/gateway/{}", text(&provider)), admin.key.as_deref().unwrap());
        let vendor = if setup.agent == "claude" { "anthropic" } else { "openai" };
        for script in ["direct_use.py", "translated_use.py"] {
            let output = python().args([script, vendor, &format!("{}{path}", admin.origin), key]).output().await.unwrap();
            assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        }
        assert!(last_messages(&installation).iter().any(|it| it["reasoning_content"] == "Both."));
        let logged = &admin.list("gateway/requests").await[1];
        assert_eq!(json!([logged["inputTokens"], logged["cachedInputTokens"], logged["outputTokens"]]), json!([100, 40, 20]));

        let search = json!({ "model": "m", "input": "Search.", "tools": [{ "type": "web_search" }] });
        admin.call("POST", &format!("{path}/v1/responses"), search).await.refused(400, "invalid_input", "`web_search`");
    }

    async fn a_thread_without_a_model_gets_the_providers(setup) {
        let (installation, admin) = setup.start().await;
        let nowhere = json!({ "name": "Open", "kind": "openai-chat" });
        admin.call("POST", "gateway/providers", nowhere).await.refused(400, "invalid_input", "`baseUrl` is required");
        let provider = add_provider(&installation, &admin).await;
        admin.patch(&format!("gateway/providers/{}", text(&provider)), json!({ "defaultModel": "gpt-scripted" })).await;
        let mut models = admin.list(&format!("agents/models?agent={}&providerId={}", setup.agent, text(&provider))).await;
        models.retain(|model| model["isDefault"] == true);
        assert_eq!((&models[0]["id"], models.len()), (&json!("gpt-scripted"), 1));
        assert!(models[0]["efforts"].as_array().unwrap().ends_with(&[json!("medium"), json!("high")]));

        // Claude Code asks for another model where a sub-agent names one.
        let mut chat = setup.thread_with(&admin, json!({ "providerId": provider })).await;
        let delegate = match setup.agent {
            "claude" => r#"tool: Agent {"description": "Help", "prompt": "say: Helped.", "model": "haiku"}"#,
            _ => "delegate: say: Helped.",
        };
        chat.send(delegate).await;
        let is_delegated = |it: &Recorded| it.contains("say: Helped.") && !it.contains(delegate);
        eventually("the sub-agent", async || installation.model.requests().iter().any(is_delegated)).await;
        chat.until("turn.completed").await;
        for request in installation.model.requests().iter().filter(|it| it.path != "/v1/models") {
            assert_eq!(request.body()["model"], "gpt-scripted");
        }
    }
}

/// Codex gives the models that it knows freeform tools: one for patches, or one that runs code.
#[tokio::test(flavor = "multi_thread")]
async fn codex_works_with_freeform_tools() {
    for (model, tool) in [("gpt-5.5", "apply_patch"), ("gpt-6.3-astra", "exec")] {
        let (installation, mut chat) =
            start(Setup { agent: "codex", database: Database::Sqlite }, model).await;
        work(&mut chat).await;
        assert!(
            last_messages(&installation)
                .iter()
                .any(|it| it["tool_calls"][0]["function"]["name"] == tool)
        );
    }
}
