//! Refuses a Chat Completions request for what one real server or another refuses it for.

use std::collections::HashSet;

use serde_json::Value;

/// A model that cannot reason, sees no images and writes short answers.
const PLAIN_MODEL: &str = "plain-scripted";

const PARAMETERS: &str = "frequency_penalty max_completion_tokens max_tokens messages metadata model n \
                          parallel_tool_calls presence_penalty reasoning_effort response_format seed stop \
                          stream stream_options temperature tool_choice tools top_p user";

type Verdict = Result<(), String>;

pub fn check(request: &Value) -> Verdict {
    let has = |name| request.get(name).is_some();
    for name in request.as_object().into_iter().flat_map(|fields| fields.keys()) {
        let is_known = PARAMETERS.split(' ').any(|known| known == name);
        require(is_known, &format!("Unrecognized request argument supplied: {name}"))?;
    }
    require(request["model"].is_string(), "You must provide a model parameter.")?;
    require(
        !has("stream_options") || request["stream"] == true,
        "The 'stream_options' parameter is only allowed when 'stream' is enabled.",
    )?;
    require(
        has("tools") || !(has("tool_choice") || has("parallel_tool_calls")),
        "'tool_choice' is only allowed when 'tools' are specified.",
    )?;
    let effort = request["reasoning_effort"].as_str().unwrap_or("none");
    require(["none", "low", "medium", "high"].contains(&effort), "invalid reasoning value")?;
    if has("tools") {
        check_tools(list(&request["tools"]))?;
    }
    check_messages(list(&request["messages"]))?;
    if request["model"] == PLAIN_MODEL {
        require(effort == "none", &format!("\"{PLAIN_MODEL}\" does not support thinking"))?;
        require(
            request["max_tokens"].as_u64().is_none_or(|tokens| tokens <= 8192),
            "Invalid max_tokens value, the valid range of max_tokens is [1, 8192]",
        )?;
        let mut parts = list(&request["messages"]).iter().flat_map(|it| list(&it["content"]));
        require(
            parts.all(|part| part["type"] == "text"),
            "unknown variant `image_url`, expected `text`",
        )?;
    }
    Ok(())
}

fn check_tools(tools: &[Value]) -> Verdict {
    require(!tools.is_empty(), "[] is too short - 'tools'")?;
    let mut names = HashSet::new();
    for tool in tools {
        require(
            tool["type"] == "function",
            "Invalid tool type. Supported values are: 'function'.",
        )?;
        check_name(&tool["function"]["name"])?;
        require(names.insert(tool["function"]["name"].as_str()), "Tool names must be unique.")?;
        require(
            tool["function"]["parameters"]["type"] == "object",
            "Invalid schema for function: schema must be a JSON Schema of 'type: \"object\"'.",
        )?;
    }
    Ok(())
}

fn check_name(name: &Value) -> Verdict {
    let name = name.as_str().unwrap_or_default();
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
    require(
        is_plain && (1..=64).contains(&name.len()),
        "Invalid function name: it must match '^[a-zA-Z0-9_-]{1,64}$'.",
    )
}

fn check_messages(messages: &[Value]) -> Verdict {
    const UNANSWERED: &str = "An assistant message with 'tool_calls' must be followed by tool \
                              messages responding to each 'tool_call_id'.";
    require(!messages.is_empty(), "[] is too short - 'messages'")?;
    let (mut unanswered, mut previous) = (HashSet::new(), "");
    for message in messages {
        let (role, content) = (message["role"].as_str().unwrap_or_default(), &message["content"]);
        require(role == "tool" || unanswered.is_empty(), UNANSWERED)?;
        require(role == "tool" || role != previous, "Conversation roles must alternate.")?;
        match role {
            "system" => {
                require(previous.is_empty(), "System message must be at the beginning.")?;
                require(content.is_string(), "A system message's content must be a string.")?;
            }
            "user" => {
                let is_valid = |part: &Value| match part["type"].as_str() {
                    Some("text") => part["text"].is_string(),
                    Some("image_url") => part["image_url"]["url"].is_string(),
                    _ => part["type"] == "file",
                };
                let has_parts = !list(content).is_empty() && list(content).iter().all(is_valid);
                require(content.is_string() || has_parts, "Invalid content in a user message.")?;
            }
            "assistant" => {
                let calls = list(&message["tool_calls"]);
                require(
                    content.is_string() || !calls.is_empty(),
                    "content or tool_calls must be set",
                )?;
                for call in calls {
                    check_name(&call["function"]["name"])?;
                    let arguments = call["function"]["arguments"].as_str().unwrap_or_default();
                    let arguments = serde_json::from_str::<Value>(arguments).unwrap_or_default();
                    require(arguments.is_object(), "invalid tool call arguments")?;
                    require(unanswered.insert(call["id"].as_str()), "Duplicate tool call id.")?;
                }
            }
            "tool" => {
                require(
                    unanswered.remove(&message["tool_call_id"].as_str()),
                    "A message with role 'tool' must be a response to a preceding message with 'tool_calls'.",
                )?;
                require(content.is_string(), "A tool message's content must be a string.")?;
            }
            _ => return Err(format!("unknown variant `{role}` for a message's role")),
        }
        previous = role;
    }
    require(unanswered.is_empty(), UNANSWERED)
}

fn require(holds: bool, refusal: &str) -> Verdict {
    if holds { Ok(()) } else { Err(refusal.to_owned()) }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
