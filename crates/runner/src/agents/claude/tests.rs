use super::*;
use crate::agents::fuzz;

#[test]
fn no_output_breaks_the_order_of_reports() {
    let said = |block: Value| json!({ "type": "assistant", "uuid": "u", "message": { "content": [block] } });
    let used = |id, name, input| {
        said(json!({ "type": "tool_use", "id": id, "name": name, "input": input }))
    };
    let got = |id| json!({ "type": "user", "message": { "content": [{ "type": "tool_result", "tool_use_id": id, "content": [{ "text": "é" }] }] } });
    let asked = |id, name, input| json!({ "type": "control_request", "request_id": id, "request": { "subtype": "can_use_tool", "tool_use_id": id, "tool_name": name, "input": input } });
    let model = json!({ "value": "default", "resolvedModel": "m", "displayName": "M", "description": "M 1 · Good", "supportedEffortLevels": ["low"] });
    let usage =
        json!({ "inputTokens": 5, "cacheReadInputTokens": 2, "outputTokens": 1, "costUSD": 0.1 });
    let session = [
        json!({ "type": "control_response", "response": { "request_id": "initialize 1", "response": { "models": [model] } } }),
        json!({ "type": "system", "subtype": "init" }),
        json!({ "type": "stream_event", "event": { "delta": { "type": "text_delta", "text": "Hé" } } }),
        said(json!({ "type": "text", "text": "Héllo" })),
        used("a", "Bash", json!({ "command": "ls" })),
        asked("a", "Bash", json!({ "command": "ls" })),
        got("a"),
        used(
            "b",
            "Edit",
            json!({ "file_path": "absent", "old_string": "a\n", "new_string": "é\n" }),
        ),
        used("c", "TodoWrite", json!({ "todos": [{ "content": "A", "status": "pending" }] })),
        asked(
            "d",
            "AskUserQuestion",
            json!({ "questions": [{ "question": "Which?", "options": [{ "label": "A (Recommended)" }] }] }),
        ),
        asked("e", "ExitPlanMode", json!({ "plan": "# Plan\nA" })),
        json!({ "type": "control_cancel_request", "request_id": "d" }),
        json!({ "type": "system", "subtype": "task_started", "is_backgrounded": true, "tool_use_id": "b" }),
        json!({ "type": "system", "subtype": "background_tasks_changed", "tasks": [{ "task_id": "t" }] }),
        json!({ "type": "system", "subtype": "api_retry", "error_status": 529 }),
        json!({ "type": "result", "is_error": true, "result": "API Error: 400 {\"message\":\"No\"}", "model_usage_since_last_result": { "m": usage, "n": usage } }),
        json!({ "type": "system", "subtype": "task_notification", "tool_use_id": "b", "status": "completed", "summary": "Done" }),
        json!({ "type": "system", "subtype": "session_state_changed", "state": "idle" }),
    ];
    fuzz::check(&session, || Claude::new(Input::unread(), None, Tuning::default()));
}
