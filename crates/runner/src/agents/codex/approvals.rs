//! Codex's requests for approval, and their answers.

use ongoing_types::{Action, Behavior, ToolCall};
use serde_json::{Value, json};

use super::{items, rpc::Rpc, shell};
use crate::agents::{adapter::Lenient, journal::Journal, questions};

/// Whatever else Codex may request is refused at once, so that no turn waits for it.
pub fn request(line: &Value, rpc: &Rpc, journal: &mut Journal) {
    let (id, params) = (&line["id"], &line["params"]);
    let item_id = params["itemId"].text();
    let other = |tool: String, input: &Value| ToolCall {
        call_id: item_id.into(),
        tool,
        input: input.clone(),
        action: Action::Other,
        parent_id: None,
    };
    let mut is_mcp = false;
    let call = match line["method"].text() {
        "item/commandExecution/requestApproval" => {
            let script = shell::unwrap(params["command"].text());
            if params["kind"] == "command" && shell::only_reads(&script, params["cwd"].text()) {
                return rpc.respond(id, json!({ "decision": "accept" }));
            }
            items::command(item_id, params, None)
        }
        "item/fileChange/requestApproval" => journal
            .open_call(item_id)
            .cloned()
            .unwrap_or_else(|| other("apply_patch".into(), params)),
        "mcpServer/elicitation/request"
            if params["_meta"]["codex_approval_kind"] == "mcp_tool_call" =>
        {
            is_mcp = true;
            let tool = items::mcp_tool(&params["serverName"], &params["_meta"]["tool_name"]);
            let input = &params["_meta"]["tool_params"];
            let open =
                journal.open_calls().iter().rfind(|call| call.tool == tool && call.input == *input);
            open.cloned().unwrap_or_else(|| other(tool, input))
        }
        "item/tool/requestUserInput" => {
            let asked = params["questions"].list();
            let request = json!({ "id": id, "threadId": params["threadId"], "first": asked.first().map(|it| &it["id"]) });
            return journal.question(request, asked.iter().map(questions::asked).collect());
        }
        _ => return rpc.refuse(id),
    };
    journal.ask(json!({ "id": id, "threadId": params["threadId"], "isMcp": is_mcp }), call);
}

/// A decision cannot carry a reason, so that goes into the history, and must get there first.
pub fn answer(request: &Value, behavior: Behavior, reason: Option<&str>, rpc: &Rpc) {
    match (behavior, reason) {
        (Behavior::Allow, _) => decide(request, "accept", rpc),
        (Behavior::Deny, None) => decide(request, "decline", rpc),
        (Behavior::Deny, Some(reason)) => {
            let text = format!("Permission for the last tool call was denied: {reason}");
            rpc.inject(request["threadId"].text(), &text, &request.to_string());
        }
    }
}

/// Goes on with the denial, if any, whose reason has just been injected.
pub fn injected(subject: &str, rpc: &Rpc) {
    if let Ok(request) = serde_json::from_str(subject) {
        decide(&request, "decline", rpc);
    }
}

fn decide(request: &Value, decision: &str, rpc: &Rpc) {
    let result = match request["isMcp"] == true {
        true => json!({ "action": decision, "content": {} }),
        false => json!({ "decision": decision }),
    };
    rpc.respond(&request["id"], result);
}
