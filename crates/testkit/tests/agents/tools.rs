//! Tool calls, plans, long outputs, sub-agents and background work.

use ongoing_link::protocol::Report;
use ongoing_types::{Action, Agent, FileEdit, StepStatus, TurnStatus, limits::INLINE_OUTPUT_BYTES};

use crate::{pick, sandbox::Sandbox};

for_both_agents!(
    tools_are_reported_in_shared_words,
    a_huge_output_comes_in_parts,
    a_sub_agent_works_under_its_call,
    a_background_command_keeps_the_thread_busy,
);

async fn tools_are_reported_in_shared_words(agent: Agent) {
    check_tools(&mut Sandbox::start(agent).await).await;
}

/// The default model calls its tools from JavaScript. These call them directly.
#[tokio::test]
async fn codex_has_the_same_tools_with_plain_models() {
    for model in ["gpt-5.5", "gpt-scripted"] {
        let mut sandbox = Sandbox::start(Agent::Codex).await;
        sandbox.tuning.model = Some(model.into());
        check_tools(&mut sandbox).await;
        check_sub_agent(&mut sandbox).await;
    }
}

async fn check_tools(sandbox: &mut Sandbox) {
    let script = "plan: [x] Look | [>] Write | Check\nwrite: src/a.txt one\\ntwo\n\
                  edit: src/a.txt two => 2\\n3\nrun: cat src/a.txt\nrun: echo \"it's\"; exit 3";
    let reports = sandbox.turn(script).await;
    let edit = |diff: &str, added, removed| Action::Edit {
        files: vec![FileEdit { path: "src/a.txt".into(), diff: diff.into(), added, removed }],
    };
    let actions: Vec<_> = reports.calls().iter().map(|call| call.action.clone()).collect();
    assert_eq!(
        actions,
        [
            edit("@@ -0,0 +1,2 @@\n+one\n+two\n", 2, 0),
            edit("@@ -1,2 +1,3 @@\n one\n-two\n+2\n+3\n", 2, 1),
            Action::Command { command: "cat src/a.txt".into() },
            Action::Command { command: "echo \"it's\"; exit 3".into() },
        ]
    );
    assert_eq!(reports.results()[2..], [("one\n2\n3", false), ("Exit code 3\nit's", true)]);
    let plans = pick!(reports, Report::Plan(steps) => steps);
    let steps: Vec<_> = plans[0].iter().map(|step| (&*step.text, step.status)).collect();
    use StepStatus::*;
    assert_eq!(steps, [("Look", Completed), ("Write", InProgress), ("Check", Pending)]);
    assert_eq!(pick!(reports, Report::Background(on) => on).len(), 0);
}

async fn a_huge_output_comes_in_parts(agent: Agent) {
    let mut sandbox = Sandbox::start(agent).await;
    let reports = sandbox.turn("run: seq 3000000\nsay: code-long").await;
    let whole = pick!(reports, Report::OutputPart { text, .. } => text.as_str()).concat();
    // Codex keeps half a megabyte from each end.
    assert!(whole.len() >= if agent == Agent::Claude { 22_888_896 } else { 1024 * 1024 });
    let preview = reports.results()[0].0;
    assert!(preview.len() <= INLINE_OUTPUT_BYTES);
    for output in [whole.trim(), preview] {
        assert!(output.starts_with("1\n2\n") && output.ends_with("\n3000000"));
    }

    sandbox.replace_container().await;
    sandbox.start_agent();
    assert_eq!(sandbox.turn("recall: code-l").await.texts(), ["I recall code-long."]);
}

async fn a_sub_agent_works_under_its_call(agent: Agent) {
    check_sub_agent(&mut Sandbox::start(agent).await).await;
}

async fn check_sub_agent(sandbox: &mut Sandbox) {
    sandbox
        .send("delegate: hold: gate\\nrun: touch made\\nsay: From the child\nsay: From the parent");
    sandbox.until(|report| matches!(report, Report::TurnCompleted { .. }).then_some(())).await;
    sandbox.model.release("gate");
    let reports = sandbox.settled().await;

    let [delegation, command] = reports.calls()[..] else { panic!("{reports:#?}") };
    assert!(matches!(delegation.action, Action::Delegate { .. }));
    let parent = Some(delegation.call_id.clone());
    assert_eq!((&delegation.parent_id, &command.parent_id), (&None, &parent));
    let blocks = pick!(reports, Report::Text(block) => (&*block.text, &block.parent_id));
    assert_eq!(blocks[..2], [("From the parent", &None), ("From the child", &parent)]);
    assert_eq!(reports.results()[1], ("From the child", false));
    sandbox.sh("test -f made").await;
}

async fn a_background_command_keeps_the_thread_busy(agent: Agent) {
    let mut sandbox = Sandbox::start(agent).await;
    sandbox.send("background: until test -f go; do sleep 0.05; done; echo finished\nsay: Started");
    sandbox.until(|report| matches!(report, Report::TurnCompleted { .. }).then_some(())).await;
    sandbox.sh("touch go").await;
    let reports = sandbox.settled().await;
    assert!(reports.results()[0].0.starts_with("finished"), "{reports:#?}");
    // Only Claude Code takes a turn of its own when a task ends.
    let turns = if agent == Agent::Claude { 2 } else { 1 };
    assert_eq!(reports.statuses(), vec![TurnStatus::Completed; turns]);
}

/// A timer inside the CLI would be lost when the sandbox sleeps.
#[tokio::test]
async fn claude_has_no_tool_that_waits_for_a_clock() {
    let mut sandbox = Sandbox::start(Agent::Claude).await;
    assert_eq!(sandbox.turn("say: Hello.").await.texts(), ["Hello."]);
    for tool in ["CronCreate", "ScheduleWakeup"] {
        let offered = sandbox.model.requests()[0].contains(&format!("\"name\":\"{tool}\""));
        assert!(!offered, "{tool}");
    }
}
