//! Messages, answers, usage and tuning.

use ongoing_link::checkpoints::Checkpoint;
use ongoing_link::protocol::{Report, Tuning};
use ongoing_types::{Agent, TurnStatus};

use crate::{pick, sandbox::Sandbox};

for_both_agents!(
    a_turn_streams_and_is_reported_in_order,
    a_message_reaches_the_model_as_typed,
    model_and_effort_change_and_change_back,
);

async fn a_turn_streams_and_is_reported_in_order(agent: Agent) {
    let mut sandbox = Sandbox::start(agent).await;
    let id = sandbox.send("think: Let me see.\nsay: Hello there\nhold: gate\nsay: Bye");
    sandbox.until_draft("Hello there").await;
    sandbox.model.release("gate");
    let first = sandbox.settled().await;
    let [
        Report::Ready,
        Report::Catalogue(models),
        Report::TurnStarted,
        Report::Conversation(_),
        Report::Consumed(consumed),
        Report::Thinking(thinking),
        Report::Text(text),
        Report::Checkpoint(Checkpoint::Before(_)),
        Report::Checkpoint(Checkpoint::After { changed_files: 0, .. }),
        Report::TurnCompleted {
            status: TurnStatus::Completed,
            error: None,
            resume_point: Some(_),
            ..
        },
    ] = first.0.as_slice()
    else {
        panic!("{first:#?}");
    };
    assert_eq!(
        (consumed, &*thinking.text, &*text.text),
        (&id, "Let me see.", "Hello there\n\nBye")
    );

    let request = sandbox.last_request();
    assert!(request.contains(&sandbox.launch.instructions));
    let defaults: Vec<_> = models.iter().filter(|model| model.is_default).collect();
    assert!(matches!(defaults[..], [model] if request.body()["model"] == model.id), "{models:?}");
    assert!(defaults[0].efforts.contains(&"high".into()));

    let second = sandbox.turn("run: true").await;
    let usage = pick!(second, Report::TurnCompleted { usage, .. } => usage)[0];
    assert_eq!((usage.input_tokens, usage.cached_input_tokens, usage.output_tokens), (200, 80, 40));
    assert_eq!(usage.cost_usd.is_some(), agent == Agent::Claude);

    sandbox.start_agent();
    let third = sandbox.turn("recall: Let").await;
    assert_eq!(third.0[..2], [Report::Ready, Report::TurnStarted]);
}

async fn a_message_reaches_the_model_as_typed(agent: Agent) {
    let mut sandbox = Sandbox::start(agent).await;
    sandbox.sh("echo code-file > notes.txt").await;
    sandbox.turn("The word is code-typed.").await;
    for text in
        ["/clear", " /compact now", "Look at @notes.txt", "!touch a", "\"é\" \\ 🦀\u{2028}\n\nend"]
    {
        assert_eq!(sandbox.turn(text).await.statuses(), [TurnStatus::Completed]);
        assert!(sandbox.last_request().contains(text.trim()), "{text}");
    }
    assert_eq!(sandbox.turn("recall: code-t").await.texts(), ["I recall code-typed."]);
    assert!(!sandbox.last_request().contains("code-file"));
}

async fn model_and_effort_change_and_change_back(agent: Agent) {
    async fn used(sandbox: &mut Sandbox, model: Option<&str>, effort: Option<&str>) -> [String; 2] {
        sandbox.tuning = Tuning { model: model.map(Into::into), effort: effort.map(Into::into) };
        let reports = sandbox.turn("say: Fine").await;
        assert_eq!(reports.texts(), ["Fine"]);
        let body = sandbox.last_request().body();
        let effort =
            body["output_config"]["effort"].as_str().or(body["reasoning"]["effort"].as_str());
        [body["model"].as_str().unwrap().into(), effort.unwrap_or_default().into()]
    }
    let other = if agent == Agent::Claude { "claude-sonnet-5-6" } else { "gpt-6.2-sol" };
    let mut sandbox = Sandbox::start(agent).await;

    let default = used(&mut sandbox, None, None).await;
    assert_eq!(used(&mut sandbox, None, Some("xhigh")).await, [&default[0], "xhigh"]);
    assert_eq!(used(&mut sandbox, Some(other), Some("high")).await, [other, "high"]);
    assert_eq!(used(&mut sandbox, None, None).await, default);
    assert_eq!(used(&mut sandbox, Some("unheard-of"), None).await[0], "unheard-of");
    assert_eq!(used(&mut sandbox, Some(other), Some("xhigh")).await, [other, "xhigh"]);

    sandbox.replace_container().await;
    sandbox.start_agent();
    assert_eq!(used(&mut sandbox, None, None).await, default);

    sandbox.replace_container().await;
    sandbox.launch.tuning = Tuning { model: Some(other.into()), effort: Some("high".into()) };
    sandbox.start_agent();
    assert_eq!(used(&mut sandbox, Some(other), Some("high")).await, [other, "high"]);
    assert_eq!(used(&mut sandbox, None, None).await, default);
}
