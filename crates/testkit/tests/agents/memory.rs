//! Resuming a conversation, losing one, and messages that are sent again.

use ongoing_link::protocol::{Conversation, Report};
use ongoing_types::Agent;

use crate::{pick, sandbox::Sandbox};

for_both_agents!(
    a_conversation_outlives_its_containers,
    a_lost_conversation_gives_way_to_a_recap,
    a_resent_message_runs_only_if_it_is_not_recorded,
    a_full_context_is_summarized,
    another_agent_takes_over,
);

async fn a_conversation_outlives_its_containers(agent: Agent) {
    let mut sandbox = Sandbox::start(agent).await;
    sandbox.turn("The word is memo-one.").await;
    sandbox.kill_container().await;
    sandbox.replace_container().await;
    sandbox.sh("find ~ -name '*.jsonl' -exec touch -d '2 years ago' {} +").await;

    sandbox.launch.instructions = "These are newer instructions.".into();
    sandbox.start_agent();
    sandbox.send("The word is memo-two.\nsay: Noted\nhold: never");
    sandbox.until_draft("Noted").await;
    assert!(sandbox.last_request().contains("These are newer instructions."));
    sandbox.replace_container().await;

    sandbox.draft = Default::default();
    sandbox.start_agent();
    sandbox.settled().await;
    let reports = sandbox.turn("recall: memo-").await;
    assert!(reports.texts()[0].contains("memo-one, memo-two"), "{reports:#?}");
    assert_eq!(pick!(reports, Report::TurnCompleted { usage, .. } => usage.input_tokens), [100]);
}

async fn a_lost_conversation_gives_way_to_a_recap(agent: Agent) {
    let mut sandbox = Sandbox::start(agent).await;
    sandbox.turn("Hello").await;
    for (harm, expected) in [
        ("rm {}", "is missing"),
        ("sh -c 'echo garbage > {}'", "is damaged"),
        ("sh -c 'echo [] > {}'", "is damaged"),
        ("truncate -s 1G {}", "has grown too large"),
    ] {
        sandbox.replace_container().await;
        sandbox.sh(&format!("find ~ -name '*.jsonl' -exec {harm} ';'")).await;
        sandbox.start_agent();
        sandbox.send("recall: memo-");
        let lost = |report: &Report| match report {
            Report::ConversationLost { reason } => Some(reason.clone()),
            _ => None,
        };
        assert_eq!(sandbox.until(lost).await, format!("its saved state {expected}"));

        let recap = Some("The word was memo-recap.\nsay: Not this".into());
        sandbox.launch.conversation = Conversation::Fresh { recap };
        sandbox.start_agent();
        assert_eq!(sandbox.settled().await.texts(), ["I recall memo-recap."]);
    }
    sandbox.turn("Hello").await;
    assert_eq!(sandbox.last_request().text.matches("The word was").count(), 1);
}

#[tokio::test]
async fn settings_that_codex_cannot_load_cost_no_conversation() {
    let mut sandbox = Sandbox::without_agent(Agent::Codex, 1024).await;
    sandbox.launch.trust_workspace = true;
    sandbox.start_agent();
    sandbox.turn("The word is memo-one.").await;
    sandbox.sh("mkdir .codex && echo 'not toml' > .codex/config.toml").await;
    sandbox.replace_container().await;
    sandbox.start_agent();
    let cause = sandbox.until_exited().await;
    assert!(cause.contains("could not start") && cause.contains("config.toml"), "{cause}");

    sandbox.sh("rm -r .codex").await;
    sandbox.start_agent();
    assert_eq!(sandbox.turn("recall: memo-").await.texts(), ["I recall memo-one."]);
}

async fn a_resent_message_runs_only_if_it_is_not_recorded(agent: Agent) {
    let mut sandbox = Sandbox::start(agent).await;
    let opener = sandbox.send("run: until test -f go; do sleep 0.05; done");
    sandbox.until_asked().await;
    let joiner = sandbox.send("say: Joined");
    sandbox.sh("touch go").await;
    sandbox.settled().await;
    sandbox.send("say: Busy\nhold: never");
    sandbox.until_draft("Busy").await;
    let waiter = sandbox.send("say: Waited");
    sandbox.kill_container().await;

    sandbox.replace_container().await;
    sandbox.draft = Default::default();
    sandbox.start_agent();
    sandbox.settled().await;
    sandbox.resend(&opener, "say: Twice");
    sandbox.resend(&joiner, "say: Twice");
    sandbox.resend(&waiter, "say: Waited");
    assert_eq!(sandbox.settled().await.texts(), ["Waited"]);
    assert!(!sandbox.last_request().contains("Twice"));

    sandbox.replace_container().await;
    sandbox.launch.conversation = Conversation::Fresh { recap: Some("Earlier talk.".into()) };
    sandbox.start_agent();
    sandbox.resend(&waiter, "say: Waited");
    assert_eq!(pick!(sandbox.settled().await, Report::Unconfirmed(id) => id.clone()), [waiter]);
}

async fn a_full_context_is_summarized(agent: Agent) {
    let mut sandbox = Sandbox::start(agent).await;
    sandbox.turn("Hello").await;
    sandbox.turn("tokens: 990000").await;
    let reports = sandbox.turn("say: Roomy").await;
    assert_eq!(reports.notices(), ["The conversation was summarized to make room."]);
    assert_eq!(reports.texts(), ["Roomy"]);
}

async fn another_agent_takes_over(agent: Agent) {
    let mut sandbox = Sandbox::without_agent(agent, 1024).await;
    sandbox.launch.agent = if agent == Agent::Claude { Agent::Codex } else { Agent::Claude };
    sandbox.start_agent();
    sandbox.until(|report| (*report == Report::Ready).then_some(())).await;
    sandbox.launch.agent = agent;
    sandbox.start_agent();
    assert_eq!(sandbox.turn("say: Hello").await.texts(), ["Hello"]);
    assert_eq!(sandbox.sh("pgrep -cx 'claude|codex'").await, "1");
}
