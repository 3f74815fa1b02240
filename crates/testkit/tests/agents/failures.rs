//! A model that fails, and a CLI that dies, hangs or babbles.

use ongoing_link::protocol::{Item, Report};
use ongoing_types::{Agent, TurnStatus};

use crate::sandbox::Sandbox;

for_both_agents!(
    a_fatal_fault_ends_the_turn_after_one_request,
    a_lasting_fault_is_retried_with_one_notice,
    a_broken_stream_is_taken_back_and_retried,
    a_killed_cli_is_reported_and_starts_again,
    a_cli_that_ignores_an_interrupt_is_ended,
    a_cli_that_cannot_start_says_why,
);

const CLI: &str = "$(pgrep -ox 'claude|codex')";

async fn a_fatal_fault_ends_the_turn_after_one_request(agent: Agent) {
    let status = if agent == Agent::Claude { 502 } else { 400 };
    let mut sandbox = Sandbox::start(agent).await;
    let reports = sandbox.turn(&format!("fail: {status} final")).await;
    assert_eq!(reports.statuses(), [TurnStatus::Failed]);
    assert_eq!(reports.errors(), [format!("The script asked for status {status}.")]);
    assert_eq!((reports.texts().len(), reports.notices().len()), (0, 0));
    assert_eq!(sandbox.model.requests().len(), 1);
    assert_eq!(sandbox.turn("say: Back").await.texts(), ["Back"]);
}

async fn a_lasting_fault_is_retried_with_one_notice(agent: Agent) {
    let mut sandbox = Sandbox::start(agent).await;
    let reports = sandbox.turn("fail: 503").await;
    assert_eq!(reports.errors(), ["The script asked for status 503."]);
    assert_eq!(reports.notices().len(), 1);
    assert!((2..=5).contains(&sandbox.model.requests().len()));
}

async fn a_broken_stream_is_taken_back_and_retried(agent: Agent) {
    let mut sandbox = Sandbox::start(agent).await;
    sandbox.send("say: Once only\nhold: seen\ncut until mended");
    sandbox.until_draft("Once only").await;
    sandbox.model.release("seen");
    sandbox.until(|report| matches!(report, Report::Notice(_)).then_some(())).await;
    assert_eq!((sandbox.resets, &*sandbox.draft.text), (1, ""));
    sandbox.model.release("mended");
    let reports = sandbox.settled().await;
    assert_eq!(
        (reports.texts(), reports.statuses()),
        (vec!["Once only"], vec![TurnStatus::Completed])
    );
}

async fn a_killed_cli_is_reported_and_starts_again(agent: Agent) {
    let mut sandbox = Sandbox::start(agent).await;
    sandbox.turn("The word is code-kept.").await;
    sandbox.send("run: sleep 901 > a");
    sandbox.until_asked().await;
    sandbox.sh_until("pgrep -fx 'sleep 901'").await;
    sandbox.send("recall: code-k");
    sandbox.sh(&format!("kill -9 {CLI}")).await;
    let cause = sandbox.until_exited().await;
    assert!(cause.contains("was killed by signal 9."), "{cause}");
    sandbox.sh_until("! pgrep -fx 'sleep 901'").await;

    sandbox.start_agent();
    assert_eq!(sandbox.settled().await.texts().last(), Some(&"I recall code-kept."));
}

async fn a_cli_that_ignores_an_interrupt_is_ended(agent: Agent) {
    let mut sandbox = Sandbox::start(agent).await;
    sandbox.send("say: Half a\nhold: never");
    sandbox.until_draft("Half a").await;
    sandbox.sh(&format!("kill -STOP {CLI}")).await;
    sandbox.deliver(Item::Interrupt);
    let cause = sandbox.until_exited().await;
    assert!(cause.contains("did not react to Stop"), "{cause}");
    assert_eq!(sandbox.settled().await.texts(), ["Half a"]);
}

async fn a_cli_that_cannot_start_says_why(agent: Agent) {
    let mut sandbox = Sandbox::without_agent(agent, 1024).await;
    sandbox.sh("chmod 0 /workspace").await;
    sandbox.start_agent();
    sandbox.send("say: Kept");
    let cause = sandbox.until_exited().await;
    assert!(cause.contains("could not start: Permission denied"), "{cause}");

    sandbox.sh("chmod 755 /workspace").await;
    sandbox.start_agent();
    assert_eq!(sandbox.settled().await.texts(), ["Kept"]);
}

#[tokio::test]
async fn an_early_exit_comes_with_its_code_and_error_output() {
    let mut sandbox = Sandbox::without_agent(Agent::Claude, 1024).await;
    sandbox.sh("touch ~/.claude; echo '{' > ~/.claude.json").await;
    sandbox.start_agent();
    let cause = sandbox.until_exited().await;
    assert!(cause.starts_with("Claude Code exited with code 1. Its error output ends"), "{cause}");
}

#[tokio::test]
async fn a_lack_of_memory_is_named() {
    let mut sandbox = Sandbox::without_agent(Agent::Codex, 256).await;
    sandbox.start_agent();
    sandbox.turn("Hello").await;
    // The kernel takes the CLI first, as it would if the CLI were the one that grew.
    sandbox.sh(&format!("echo 1000 > /proc/{CLI}/oom_score_adj; tail /dev/zero; true")).await;
    let cause = sandbox.until_exited().await;
    assert!(cause.contains("ran out of memory"), "{cause}");
}

#[tokio::test]
async fn garbage_among_the_lines_is_survived() {
    let mut sandbox = Sandbox::start(Agent::Claude).await;
    sandbox.turn("Hello").await;
    let garbage = r#"printf 'noise\n\377\n[]\n{"type":"assistant","message":7}\n{"type":\n'"#;
    sandbox.sh(&format!("{{ {garbage}; head -c 40M /dev/zero; echo; }} > /proc/{CLI}/fd/1")).await;
    assert_eq!(sandbox.turn("say: Fine").await.texts(), ["Fine"]);
}
