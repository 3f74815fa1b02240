use super::*;
use crate::agents::{fuzz, process::Input};

#[test]
fn no_output_breaks_the_order_of_reports() {
    let told = |thread, method, mut params: Value| {
        params["threadId"] = json!(thread);
        json!({ "method": method, "params": params })
    };
    let asked = |id, method, params| json!({ "id": id, "method": method, "params": params });
    let item = |thread, item: Value| {
        ["item/started", "item/completed"]
            .map(|method| told(thread, method, json!({ "item": item })))
    };
    let turn = |thread, method| {
        told(
            thread,
            method,
            json!({ "turn": { "id": "t", "status": "completed", "error": { "message": "unexpected status 400: No, url: x" } } }),
        )
    };
    let usage = |total| {
        told(
            "main",
            "thread/tokenUsage/updated",
            json!({ "tokenUsage": { "total": { "totalTokens": total }, "last": { "inputTokens": 5, "outputTokens": 1 } } }),
        )
    };
    let change = json!({ "path": "a", "kind": { "type": "update", "move_path": "b" }, "diff": "@@ -1 +1 @@\n-a\n+é\n" });
    let mut session = vec![
        json!({ "id": "model/list 1", "result": { "data": [{ "model": "m", "supportedReasoningEfforts": [{ "reasoningEffort": "low" }] }] } }),
        turn("main", "turn/started"),
        told("main", "item/agentMessage/delta", json!({ "delta": "Hé" })),
        asked(
            1,
            "item/commandExecution/requestApproval",
            json!({ "threadId": "main", "kind": "command", "itemId": "a", "cwd": ".", "command": "/bin/bash -lc 'sed -n 1,2p \"é\" && rm b'" }),
        ),
        asked(
            2,
            "item/tool/requestUserInput",
            json!({ "questions": [{ "id": "q", "question": "Which?", "options": ["A"] }] }),
        ),
        told("main", "serverRequest/resolved", json!({ "requestId": 1 })),
        told(
            "main",
            "turn/plan/updated",
            json!({ "plan": [{ "step": "A", "status": "inProgress" }] }),
        ),
    ];
    session.extend([
        item("main", json!({ "type": "commandExecution", "id": "a", "command": "ls", "exitCode": 0, "aggregatedOutput": "é" })),
        item("main", json!({ "type": "fileChange", "id": "b", "changes": [change] })),
        item("main", json!({ "type": "collabAgentToolCall", "id": "c", "tool": "spawnAgent", "receiverThreadIds": ["child"] })),
        item("child", json!({ "type": "agentMessage", "id": "d", "text": "Héllo" })),
        item("main", json!({ "type": "reasoning", "id": "e", "summary": ["Hm"] })),
        [usage(6), usage(12)],
        [turn("child", "turn/completed"), turn("main", "turn/completed")],
    ].concat());
    fuzz::check(&session, || Codex {
        rpc: Rpc::start(Input::unread()),
        instructions: String::new(),
        transcript: None,
        threads: Some(Threads::new("main")),
        models: None,
    });
}
