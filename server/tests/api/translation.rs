//! Both CLIs on a provider that has only Chat Completions.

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

    async fn an_sdk_gets_whole_answers_counts_and_models_in_its_own_format(setup) {
        let (installation, admin) = setup.start_without_docker().await;
        let provider = add_provider(&installation, &admin).await;
        let path = |rest: &str| format!("/gateway/{}/v1/{rest}", text(&provider));
        let messages = json!({ "model": "m", "max_tokens": 9, "messages": [{ "role": "user", "content": "say: Hi.\nrun: ls" }] });

        let message = admin.post(&path("messages"), messages.clone()).await;
        assert_eq!((&message["content"][0]["text"], &message["content"][1]["input"]), (&json!("Hi."), &json!({ "command": "ls" })));
        assert_eq!((&message["stop_reason"], &message["usage"]["input_tokens"]), (&json!("tool_use"), &json!(60)));
        let response = admin.post(&path("responses"), json!({ "model": "m", "input": "say: Hi." })).await;
        assert_eq!((&response["status"], &response["output"][0]["content"][0]["text"]), (&json!("completed"), &json!("Hi.")));

        assert!(admin.post(&path("messages/count_tokens"), messages).await["input_tokens"].as_u64() > Some(10));
        let models = Answer::to(admin.request("GET", &path("models")).header("anthropic-version", "2023-06-01")).await.success();
        assert_eq!((&models["data"][0]["type"], &models["data"][0]["id"]), (&json!("model"), &json!("gpt-6.3-astra")));
        let search = json!({ "model": "m", "input": "Search.", "tools": [{ "type": "web_search" }] });
        admin.call("POST", &path("responses"), search).await.refused(400, "invalid_input", "`web_search`");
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
