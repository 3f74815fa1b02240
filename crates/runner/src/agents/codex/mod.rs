//! Codex's app-server protocol: opening the conversation, and giving it input.

pub mod login;

mod approvals;
mod items;
mod launch;
mod rpc;
mod shell;
mod threads;

#[cfg(test)]
mod tests;

use std::{io, path::PathBuf};

use ongoing_link::protocol::{Launch, Report};
use ongoing_types::{Behavior, Model};
use serde_json::{Value, json};

use self::{rpc::Rpc, threads::Threads};
use super::{
    adapter::{Adapter, Lenient, Message, Saved},
    journal::Journal,
    process::Process,
    transcript,
};

/// A trusted workspace's settings are wrong, or ChatGPT's are out of reach. The conversation is sound.
const BAD_SETTINGS: &str = "failed to load configuration";

pub fn transcripts() -> PathBuf {
    launch::home().join("sessions")
}

pub fn spawn(
    launch: &Launch,
    saved: Option<Saved>,
    relay_url: &str,
) -> io::Result<(Process, Box<dyn Adapter>)> {
    let (process, input) = Process::spawn(&mut launch::prepare(launch, relay_url)?)?;
    let mut rpc = Rpc::start(input);
    // Naming the working directory here would make Codex trust it.
    let mut thread = json!({
        "model": launch.tuning.model,
        "approvalPolicy": "untrusted",
        "sandbox": "danger-full-access",
        "developerInstructions": launch.instructions,
    });
    let mut method = "thread/start";
    if let Some(saved) = &saved {
        method = "thread/resume";
        thread["threadId"] = saved.name.as_str().into();
        thread["excludeTurns"] = true.into();
        if let Some(point) = &saved.branch_point {
            method = "thread/fork";
            thread["lastTurnId"] = point.as_str().into();
        }
    }
    rpc.call(method, thread);
    rpc.call("model/list", json!({}));
    let codex = Codex {
        rpc,
        instructions: launch.instructions.clone(),
        transcript: saved.map(|saved| saved.transcript),
        threads: None,
        models: None,
    };
    Ok((process, Box::new(codex)))
}

struct Codex {
    rpc: Rpc,
    instructions: String,
    transcript: Option<PathBuf>,
    threads: Option<Threads>,
    /// Codex keeps a model or an effort until it is given another, so the defaults must be known.
    models: Option<Vec<Value>>,
}

impl Adapter for Codex {
    fn takes_messages(&self) -> bool {
        self.threads.is_some() && self.models.is_some()
    }

    /// During a turn, `turn/start` joins that turn.
    fn send(&mut self, message: &Message, recap: Option<&str>) {
        let (Some(threads), Some(models)) = (&self.threads, &self.models) else { return };
        let default = models.iter().find(|model| model["isDefault"] == true);
        let model = message.tuning.model.as_deref().or(default.map(|model| model["model"].text()));
        // `effort` cannot be cleared, but a mode's settings replace the earlier ones as a whole.
        let settings = json!({ "model": model, "reasoning_effort": message.tuning.effort });
        let texts = recap.into_iter().chain([message.text.as_str()]);
        let texts = texts.map(|text| json!({ "type": "text", "text": text }));
        let images =
            message.images.iter().map(|path| json!({ "type": "localImage", "path": path }));
        let params = json!({
            "threadId": threads.main,
            "clientUserMessageId": message.id,
            "input": images.chain(texts).collect::<Value>(),
            "collaborationMode": { "mode": "default", "settings": settings },
        });
        self.rpc.call_about("turn/start", message.id.as_str(), params);
    }

    fn interrupt(&mut self) {
        if let Some(threads) = &self.threads {
            threads.interrupt(&mut self.rpc);
        }
    }

    fn answer(&mut self, request: &Value, behavior: Behavior, reason: Option<&str>) {
        approvals::answer(request, behavior, reason, &self.rpc);
    }

    /// A question that was asked in passing has no request that waits.
    fn reply(&mut self, request: &Value, text: &str) {
        if let Some(question) = request["first"].as_str() {
            self.rpc
                .respond(&request["id"], json!({ "answers": { question: { "answers": [text] } } }));
        }
    }

    fn read(&mut self, line: &Value, journal: &mut Journal) {
        match (line["method"].as_str(), &mut self.threads) {
            (None, _) => self.response(line, journal),
            (Some(_), _) if !line["id"].is_null() => approvals::request(line, &self.rpc, journal),
            (Some(method), Some(threads)) => threads.notified(method, &line["params"], journal),
            (Some(_), None) => {}
        }
    }

    /// Codex saves a message's text a moment before its id, and may have died between the two.
    fn has_recorded(&self, message: &Message) -> Option<bool> {
        let Some(path) = &self.transcript else { return Some(false) };
        let id = format!(r#""client_id":"{}""#, message.id);
        let text = format!(r#""text":{}"#, json!(message.text));
        let mut awaits_id = false;
        let has_id = transcript::has_line(path, |line| {
            let parts = [r#""type":"response_item""#, r#""role":"user""#, &text];
            awaits_id |= parts.iter().all(|part| line.contains(part));
            awaits_id &= !line.contains(r#""type":"UserMessage""#);
            line.contains(&id)
        })?;
        Some(has_id || awaits_id)
    }
}

impl Codex {
    fn response(&mut self, line: &Value, journal: &mut Journal) {
        let Some((method, subject)) = rpc::answered(line) else { return };
        match (method, line["error"]["message"].as_str()) {
            ("thread/resume", Some(error)) if !error.starts_with(BAD_SETTINGS) => {
                journal.failure =
                    Some(Report::ConversationLost { reason: transcript::DAMAGED.into() });
            }
            ("thread/fork", Some(error)) if !error.starts_with(BAD_SETTINGS) => {
                journal.failure =
                    Some(Report::ConversationLost { reason: transcript::LACKS_POINT.into() });
            }
            (
                "initialize" | "thread/start" | "thread/resume" | "thread/fork" | "model/list",
                Some(error),
            ) => {
                journal.failure =
                    Some(Report::Exited { cause: format!("Codex could not start: {error}") });
            }
            ("thread/start" | "thread/resume" | "thread/fork", None) => {
                let id = line["result"]["thread"]["id"].text();
                // A resumed thread ignores the instructions that it is given, and a fork may end
                // before it was told of the latest.
                let changed = launch::instructions_changed(&self.instructions);
                if (changed && method == "thread/resume") || method == "thread/fork" {
                    self.rpc.inject(id, &self.instructions, "instructions");
                }
                self.threads = Some(Threads::new(id));
                self.announce(journal);
            }
            ("model/list", None) => {
                self.models = Some(line["result"]["data"].list().to_vec());
                self.announce(journal);
            }
            ("turn/start", Some(error)) => journal.refused(error, |id| id.as_str() == subject),
            ("thread/inject_items", _) => approvals::injected(subject, &self.rpc),
            ("thread/backgroundTerminals/clean", _) => journal.interrupt_answered(),
            _ => {}
        }
    }

    fn announce(&self, journal: &mut Journal) {
        if let (Some(_), Some(models)) = (&self.threads, &self.models) {
            journal.ready();
            journal.report(Report::Catalogue(models.iter().map(model).collect()));
        }
    }
}

fn model(listed: &Value) -> Model {
    let efforts = listed["supportedReasoningEfforts"].list().iter();
    Model {
        id: listed["model"].text().into(),
        name: listed["displayName"].text().into(),
        efforts: efforts.map(|effort| effort["reasoningEffort"].text().into()).collect(),
        is_default: listed["isDefault"] == true,
    }
}
