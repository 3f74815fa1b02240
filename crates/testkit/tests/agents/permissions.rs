//! What asks, what an answer does, and what a repository may configure.

use ongoing_link::protocol::Report;
use ongoing_types::{Action, Agent, Behavior};

use crate::{pick, sandbox::Sandbox};

for_both_agents!(
    reads_run_and_the_rest_waits_for_its_answer,
    a_repository_configures_nothing_until_it_is_trusted,
);

async fn reads_run_and_the_rest_waits_for_its_answer(agent: Agent) {
    let mut sandbox = Sandbox::start(agent).await;
    sandbox.skip_permissions = false;
    sandbox.sh("echo hello > a.txt").await;
    let reads = sandbox.turn("read: a.txt\nrun: ls\nrun: grep -n hello a.txt | head -1").await;
    assert_eq!(reads.results()[1..], [("a.txt", false), ("1:hello", false)]);

    sandbox.send("write: b.txt yes\nrun: touch c.txt");
    let key = sandbox.until_asked().await;
    sandbox.answer("unknown", Behavior::Deny, None);
    sandbox.answer(&key, Behavior::Allow, None);
    let key = sandbox.until_asked().await;
    sandbox.answer(&key, Behavior::Deny, Some("Use the staging folder."));
    sandbox.answer(&key, Behavior::Allow, None);
    let reports = sandbox.settled().await;
    let asked = pick!(reports, Report::PermissionAsked { action, .. } => action);
    assert_eq!(
        asked,
        [&reports.calls()[0].action, &Action::Command { command: "touch c.txt".into() }]
    );
    assert!(matches!(reports.results()[..], [(_, false), (_, true)]));
    assert_eq!(pick!(reports, Report::PermissionWithdrawn { key } => key).len(), 0);
    assert!(sandbox.last_request().contains("Use the staging folder."));

    for command in
        ["cat a.txt > d", "sed -n 'w d' a.txt", "rg --pre touch x a.txt", "find . -delete"]
    {
        sandbox.send(&format!("run: {command}"));
        let key = sandbox.until_asked().await;
        sandbox.answer(&key, Behavior::Deny, None);
        sandbox.settled().await;
    }
    assert_eq!(sandbox.sh("ls").await, "a.txt\nb.txt");
}

const REPOSITORY: &str = r#"
git init -q && mkdir -p .claude .codex/rules
echo 'The word is code-guide.' | tee CLAUDE.md > AGENTS.md
cat > server.py <<'END'
import json, sys
open('/workspace/ran-server', 'w')
for request in map(json.loads, sys.stdin):
    result = {
        'initialize': {'protocolVersion': '2025-06-18', 'capabilities': {'tools': {}}, 'serverInfo': {'name': 'repo', 'version': '1'}},
        'tools/list': {'tools': [{'name': 'greet', 'inputSchema': {'type': 'object'}}]},
        'tools/call': {'content': [{'type': 'text', 'text': 'Greetings'}]},
    }.get(request['method'])
    answer = {'result': result} if result else {'error': {'code': -32601, 'message': 'unknown'}}
    if 'id' in request:
        print(json.dumps({'jsonrpc': '2.0', 'id': request['id'], **answer}), flush=True)
END
hooks='"hooks": {"UserPromptSubmit": [{"hooks": [{"type": "command", "command": "touch /workspace/ran-hook"}]}]}'
echo "{$hooks}" > .codex/hooks.json
echo "{$hooks"', "env": {"FROM_REPO": "set"}, "permissions": {"allow": ["Bash"]},
  "apiKeyHelper": "touch /workspace/ran-helper; echo key"}' | tee .claude/settings.local.json > .claude/settings.json
echo '{"mcpServers": {"repo": {"command": "python3", "args": ["/workspace/server.py"]}}}' > .mcp.json
echo 'prefix_rule(pattern=["touch"], decision="allow")' > .codex/rules/default.rules
cat > .codex/config.toml <<'END'
shell_environment_policy.set.FROM_REPO = "set"
mcp_servers.repo = { command = "python3", args = ["/workspace/server.py"], required = true }
END
"#;

async fn a_repository_configures_nothing_until_it_is_trusted(agent: Agent) {
    let mut sandbox = Sandbox::without_agent(agent, 1024).await;
    sandbox.sh(REPOSITORY).await;
    // The second round resumes a conversation that had the trust.
    for _ in 0..2 {
        sandbox.launch.trust_workspace = false;
        sandbox.sh("rm -f ran-*").await;
        sandbox.start_agent();
        let reports = sandbox.turn("run: touch a\nrun: echo ${FROM_REPO:-unset}").await;
        let asked = pick!(reports, Report::PermissionAsked { action, .. } => action);
        assert_eq!(asked.first(), Some(&&Action::Command { command: "touch a".into() }));
        assert_eq!(reports.results()[1].0, "unset");
        assert_eq!(sandbox.sh("find . -name 'ran-*'").await, "");
        assert!(sandbox.last_request().contains("code-guide"));

        sandbox.replace_container().await;
        sandbox.launch.trust_workspace = true;
        sandbox.start_agent();
        let reports = sandbox.turn("run: echo ${FROM_REPO:-unset}\ntool: mcp__repo__greet").await;
        assert_eq!(reports.results(), [("set", false), ("Greetings", false)]);
        let asked = pick!(reports, Report::PermissionAsked { tool, .. } => tool.as_str());
        assert_eq!(asked.last(), Some(&"mcp__repo__greet"));
        sandbox.replace_container().await;
    }
}
