//! Claude Code's `stream-json` protocol.

pub mod login;

mod launch;
mod tools;

#[cfg(test)]
mod tests;

use std::{
    collections::HashMap,
    io,
    path::{Path, PathBuf},
};

use data_encoding::BASE64;
use ongoing_link::{
    login::LoginTrouble,
    protocol::{Launch, Report, Tuning},
};
use ongoing_types::{Behavior, InputId, Model, TurnStatus, Usage};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{
    HOME,
    adapter::{Adapter, Lenient, Message, Saved, content_text},
    journal::Journal,
    process::{Input, Process},
    questions,
    transcript::{self, open_regular},
};
use crate::images;

/// Of all the images in one message. The CLI scales large ones down.
const IMAGE_BYTES: u64 = 16 * 1024 * 1024;

pub fn transcripts() -> PathBuf {
    Path::new(HOME).join(".claude/projects")
}

pub fn spawn(
    launch: &Launch,
    saved: Option<Saved>,
    relay_url: &str,
) -> io::Result<(Process, Box<dyn Adapter>)> {
    let (process, input) = Process::spawn(&mut launch::command(launch, saved.as_ref(), relay_url))?;
    let claude = Claude::new(input, saved.map(|saved| saved.transcript), launch.tuning.clone());
    Ok((process, Box::new(claude)))
}

struct Claude {
    input: Input,
    transcript: Option<PathBuf>,
    tuning: Tuning,
    requests: u64,
    /// No turn runs or is due.
    idle: bool,
    /// The lines that say that it has started on a message, which it saves a moment later.
    unsaved: Vec<Value>,
    /// The ids of the background tasks that run.
    tasks: Vec<String>,
    /// Calls whose real result comes when their task ends, and whether each is a command.
    background_calls: HashMap<String, bool>,
    /// The provider's own words for the failure that is about to end the turn.
    error: Option<String>,
    last_entry: Option<String>,
}

impl Adapter for Claude {
    /// It queues what arrives while it starts, which saves a round trip.
    fn takes_messages(&self) -> bool {
        true
    }

    fn send(&mut self, message: &Message, recap: Option<&str>) {
        self.tune(&message.tuning);
        let text = message.text.as_str();
        let blocks =
            recap.into_iter().chain([text]).map(|text| json!({ "type": "text", "text": text }));
        self.input.send(json!({
            "type": "user",
            "uuid": uuid_of(&message.id),
            "parent_tool_use_id": null,
            "message": { "role": "user", "content": image_blocks(&message.images).chain(blocks).collect::<Value>() },
            // This also costs the turn the CLI's own reminders, so it is set only where needed.
            "client_composed": text.trim_start().starts_with('/') || text.contains('@'),
        }));
    }

    fn interrupt(&mut self) {
        self.request("interrupt", json!({}));
    }

    fn answer(&mut self, request: &Value, behavior: Behavior, reason: Option<&str>) {
        let response = match (behavior, reason) {
            (Behavior::Allow, _) => json!({ "behavior": "allow" }),
            (Behavior::Deny, None) => {
                json!({ "behavior": "deny", "message": "Permission was denied." })
            }
            (Behavior::Deny, Some(reason)) => {
                json!({ "behavior": "deny", "message": format!("Permission was denied: {reason}") })
            }
        };
        self.respond(json!({ "subtype": "success", "request_id": request, "response": response }));
    }

    /// Allowing the call would tell the model that a person had answered.
    fn reply(&mut self, request: &Value, text: &str) {
        let response = json!({ "behavior": "deny", "message": text });
        self.respond(json!({ "subtype": "success", "request_id": request, "response": response }));
    }

    fn read(&mut self, line: &Value, journal: &mut Journal) {
        if follows_saving(line) {
            for started in self.unsaved.drain(..) {
                journal.consumed(started["session_id"].text(), |id| is_about(&started, id));
            }
        }
        match line["type"].text() {
            "stream_event" if line["parent_tool_use_id"].is_null() => stream_event(line, journal),
            "assistant" => self.assistant(line, journal),
            "user" => self.tool_results(line, journal),
            "system" => self.system(line, journal),
            "result" => self.result(line, journal),
            "command_lifecycle" => self.lifecycle(line, journal),
            "control_request" => self.control_request(line, journal),
            "control_cancel_request" => journal.withdraw(|request| *request == line["request_id"]),
            "control_response" => self.control_response(&line["response"], journal),
            _ => {}
        }
    }

    fn has_recorded(&self, message: &Message) -> Option<bool> {
        // The queue's own records also name a message, but have no place in the conversation.
        let uuid = uuid_of(&message.id);
        let is_it = |line: &str| line.contains("\"parentUuid\"") && line.contains(&uuid);
        self.transcript.as_ref().map_or(Some(false), |path| transcript::has_line(path, is_it))
    }
}

impl Claude {
    fn new(input: Input, transcript: Option<PathBuf>, tuning: Tuning) -> Self {
        let mut claude = Self {
            input,
            transcript,
            tuning,
            requests: 0,
            idle: true,
            unsaved: Vec::new(),
            tasks: Vec::new(),
            background_calls: HashMap::new(),
            error: None,
            last_entry: None,
        };
        claude.request("initialize", json!({}));
        claude
    }

    /// The id starts with the subtype, by which the response is known.
    fn request(&mut self, subtype: &str, mut request: Value) {
        self.requests += 1;
        request["subtype"] = subtype.into();
        let id = format!("{subtype} {}", self.requests);
        self.input.send(json!({ "type": "control_request", "request_id": id, "request": request }));
    }

    fn respond(&self, response: Value) {
        self.input.send(json!({ "type": "control_response", "response": response }));
    }

    /// Unlike `set_model`, this does not first try an unknown model with a request of its own.
    fn tune(&mut self, tuning: &Tuning) {
        if *tuning == self.tuning {
            return;
        }
        let mut settings = json!({ "effortLevel": tuning.effort });
        if tuning.model != self.tuning.model {
            settings["model"] = tuning.model.as_deref().unwrap_or("default").into();
        }
        self.request("apply_flag_settings", json!({ "settings": settings }));
        self.tuning = tuning.clone();
    }

    fn lifecycle(&mut self, line: &Value, journal: &mut Journal) {
        match line["state"].text() {
            "queued" => {}
            "started" => self.unsaved.push(line.clone()),
            state => {
                let why = format!("Claude Code marked it as {state}.");
                journal.refused(&why, |id| is_about(line, id));
            }
        }
    }

    fn control_response(&mut self, response: &Value, journal: &mut Journal) {
        let subtype = response["request_id"].text().split(' ').next().unwrap_or_default();
        match (subtype, response["error"].as_str()) {
            ("initialize", None) => {
                journal.ready();
                journal.report(Report::Catalogue(catalogue(response["response"]["models"].list())));
            }
            ("initialize", Some(error)) => {
                let cause = format!("Claude Code could not start: {error}");
                journal.failure = Some(Report::Exited { cause });
            }
            // An interrupt ends sub-agents, but leaves background commands running.
            ("interrupt", _) => {
                journal.interrupt_answered();
                for task_id in self.tasks.clone() {
                    self.request("stop_task", json!({ "task_id": task_id }));
                }
            }
            ("stop_task", _) => self.settle(journal),
            ("apply_flag_settings", Some(error)) => {
                journal
                    .report(Report::Notice(format!("The model or effort did not change: {error}")));
            }
            _ => {}
        }
    }

    fn control_request(&mut self, line: &Value, journal: &mut Journal) {
        let (id, request) = (&line["request_id"], &line["request"]);
        if request["subtype"] == "can_use_tool" {
            let [call_id, tool] = ["tool_use_id", "tool_name"].map(|field| request[field].text());
            let input = &request["input"];
            match tool {
                "AskUserQuestion" => {
                    journal.question(
                        id.clone(),
                        input["questions"].list().iter().map(questions::asked).collect(),
                    );
                }
                "ExitPlanMode" => {
                    // The approval comes as a message, perhaps days later, and must find it able to act.
                    self.request("set_permission_mode", json!({ "mode": "default" }));
                    journal.question(id.clone(), vec![questions::plan(input["plan"].text())]);
                }
                _ => journal.ask(id.clone(), tools::call(call_id, tool, input, None)),
            }
        } else {
            self.respond(
                json!({ "subtype": "error", "request_id": id, "error": "Not supported." }),
            );
        }
    }

    fn assistant(&mut self, line: &Value, journal: &mut Journal) {
        let parent = line["parent_tool_use_id"].as_str().map(str::to_owned);
        if parent.is_none() {
            self.last_entry = line["uuid"].as_str().map(str::to_owned);
            if line["is_api_error_message"] == true {
                self.error = line["api_error_params"]["server_message"].as_str().map(str::to_owned);
                let is_lost = line["api_error"] == "no_credential"
                    || line["api_error_params"]["login_expired"] == true;
                journal.login_trouble = is_lost.then_some(LoginTrouble::Lost);
                return;
            }
        }
        for block in line["message"]["content"].list() {
            match (block["type"].text(), block["name"].text()) {
                ("text", _) => journal.block(block["text"].text(), false, parent.clone()),
                ("thinking", _) => journal.block(block["thinking"].text(), true, parent.clone()),
                ("tool_use", "AskUserQuestion" | "ExitPlanMode") => {}
                ("tool_use", "TodoWrite") if parent.is_some() => {}
                ("tool_use", "TodoWrite") => {
                    journal.report(Report::Plan(tools::plan(&block["input"])))
                }
                ("tool_use", tool) => {
                    journal.call(tools::call(
                        block["id"].text(),
                        tool,
                        &block["input"],
                        parent.clone(),
                    ));
                }
                _ => {}
            }
        }
    }

    fn tool_results(&mut self, line: &Value, journal: &mut Journal) {
        let blocks = line["message"]["content"].list().iter();
        for block in blocks.filter(|block| block["type"] == "tool_result") {
            let (call_id, is_error) = (block["tool_use_id"].text(), block["is_error"] == true);
            if self.background_calls.contains_key(call_id) && !is_error {
                continue;
            }
            match open_regular(line["tool_use_result"]["persistedOutputPath"].text()) {
                Some(file) => journal.result_from_file(call_id, file, is_error),
                None => journal.result(call_id, content_text(&block["content"]), is_error),
            }
        }
    }

    fn system(&mut self, line: &Value, journal: &mut Journal) {
        match line["subtype"].text() {
            // It opens every turn, also one that a finished task sets off.
            "init" => journal.start_turn(),
            "session_state_changed" => {
                self.idle = line["state"] == "idle";
                if !self.idle {
                    journal.background_ends = None;
                }
                self.settle(journal);
            }
            "background_tasks_changed" => {
                let tasks = line["tasks"].list().iter();
                self.tasks = tasks.map(|task| task["task_id"].text().into()).collect();
                if !self.tasks.is_empty() {
                    journal.set_background(true);
                } else if self.idle {
                    journal.end_background_soon();
                }
            }
            "task_started" if line["is_backgrounded"] == true => {
                let is_command = line["task_type"] == "local_bash";
                self.background_calls.insert(line["tool_use_id"].text().into(), is_command);
            }
            "task_notification" => self.task_ended(line, journal),
            "api_retry" => journal.retrying(&match line["error_status"].as_u64() {
                Some(status) => format!("status {status}"),
                None => "the connection broke".into(),
            }),
            "compact_boundary" => journal.compacted(),
            _ => {}
        }
    }

    fn task_ended(&mut self, line: &Value, journal: &mut Journal) {
        let (call_id, is_error) = (line["tool_use_id"].text(), line["status"] != "completed");
        let Some(is_command) = self.background_calls.remove(call_id) else { return };
        match open_regular(line["output_file"].text()).filter(|_| is_command) {
            Some(file) => journal.result_from_file(call_id, file, is_error),
            None if line["status"] == "stopped" => {
                journal.abandon_calls(|call| call.call_id == call_id)
            }
            None => journal.result(call_id, line["summary"].text().into(), is_error),
        }
    }

    fn settle(&mut self, journal: &mut Journal) {
        if self.idle && self.tasks.is_empty() {
            self.background_calls.clear();
            journal.abandon_calls(|_| true);
            journal.set_background(false);
        }
    }

    fn result(&mut self, line: &Value, journal: &mut Journal) {
        let lacks_point = line["errors"][0].text().starts_with("No message found with");
        if lacks_point || line["startup_failure_reason"].text().starts_with("resume") {
            let reason = if lacks_point { transcript::LACKS_POINT } else { transcript::DAMAGED };
            journal.failure = Some(Report::ConversationLost { reason: reason.into() });
            return;
        }
        // `usage` leaves out sub-agents, and the other totals run on from turn to turn.
        let models = line["model_usage_since_last_result"].as_object().into_iter().flatten();
        for (_, used) in models {
            let cached = used["cacheReadInputTokens"].count();
            let fresh = used["inputTokens"]
                .count()
                .saturating_add(used["cacheCreationInputTokens"].count());
            journal.usage += Usage {
                input_tokens: fresh.saturating_add(cached),
                cached_input_tokens: cached,
                output_tokens: used["outputTokens"].count(),
                cost_usd: used["costUSD"].as_f64(),
            };
        }
        let provider_error = self.error.take();
        let (status, error) = if line["terminal_reason"].text().starts_with("aborted") {
            (TurnStatus::Interrupted, None)
        } else if line["is_error"] == true {
            let error = provider_error
                .as_deref()
                .or(line["result"].as_str())
                .or(line["errors"][0].as_str());
            (TurnStatus::Failed, Some(error.unwrap_or("Claude Code gave no reason.")))
        } else {
            (TurnStatus::Completed, None)
        };
        journal.end_turn(status, error, self.last_entry.take());
    }
}

/// As many as fit one model request. The agent is told the paths of all, and can read the others.
fn image_blocks(paths: &[String]) -> impl Iterator<Item = Value> {
    let mut room = IMAGE_BYTES;
    paths.iter().filter_map(move |path| {
        let content = transcript::read(path, room)?;
        room -= content.len() as u64;
        let source = json!({ "type": "base64", "media_type": images::media_type(&content)?, "data": BASE64.encode(&content) });
        Some(json!({ "type": "image", "source": source }))
    })
}

fn stream_event(line: &Value, journal: &mut Journal) {
    let delta = &line["event"]["delta"];
    match delta["type"].text() {
        "text_delta" => journal.delta(delta["text"].text(), false),
        "thinking_delta" => journal.delta(delta["thinking"].text(), true),
        _ if line["abandoned_blocks"].is_object() => journal.abandon_draft(),
        _ => {}
    }
}

/// Whether the messages that were started before this line are saved, answered or done with.
fn follows_saving(line: &Value) -> bool {
    match line["type"].text() {
        "system" => line["subtype"] == "init",
        "stream_event" | "assistant" | "result" => line["parent_tool_use_id"].is_null(),
        "command_lifecycle" => !matches!(line["state"].text(), "queued" | "started"),
        _ => false,
    }
}

fn is_about(lifecycle: &Value, id: &InputId) -> bool {
    lifecycle["command_uuid"] == uuid_of(id)
}

/// The CLI lists aliases, of which `default` repeats another.
fn catalogue(aliases: &[Value]) -> Vec<Model> {
    let default = aliases.iter().find(|alias| alias["value"] == "default");
    let mut models = Vec::<Model>::new();
    for alias in aliases.iter().filter(|alias| alias["value"] != "default").chain(default) {
        let id = alias["resolvedModel"].text();
        if models.iter().all(|model| model.id != id) {
            // The description starts with the versioned name, as in "Opus 5.6 · For complex work".
            let name = alias["displayName"].text();
            let versioned =
                alias["description"].text().split(" · ").find(|part| part.starts_with(name));
            let efforts = alias["supportedEffortLevels"].list().iter();
            models.push(Model {
                id: id.into(),
                name: versioned.unwrap_or(name).into(),
                efforts: efforts.map(|effort| effort.text().into()).collect(),
                is_default: default.is_some_and(|default| default["resolvedModel"] == id),
            });
        }
    }
    models
}

/// The same in every sandbox, so that a later one can look for the message in the transcript.
fn uuid_of(id: &InputId) -> String {
    let hex: String =
        Sha256::digest(id.as_str()).iter().map(|byte| format!("{byte:02x}")).collect();
    format!("{}-{}-4{}-8{}-{}", &hex[..8], &hex[8..12], &hex[12..15], &hex[15..18], &hex[18..30])
}
