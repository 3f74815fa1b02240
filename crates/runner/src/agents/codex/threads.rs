//! What happens in Codex's threads: the main one, and one for each sub-agent.

use std::collections::HashMap;

use ongoing_link::{login::LoginTrouble, protocol::Report};
use ongoing_types::{Action, Agent, ToolCall, TurnStatus, Usage};
use serde_json::{Value, json};

use super::{items, rpc::Rpc};
use crate::agents::{
    adapter::{Lenient, plain_error},
    credentials,
    journal::Journal,
    questions,
};

pub struct Threads {
    pub main: String,
    all: HashMap<String, Thread>,
    /// A message has started the main thread's turn, and is not in the conversation yet.
    is_opening: bool,
}

#[derive(Default)]
struct Thread {
    /// The call that started this sub-agent.
    parent_id: Option<String>,
    turn: Option<String>,
    /// A sub-agent's last words are the result of the call that started it.
    last_words: String,
    total_tokens: u64,
}

impl Threads {
    pub fn new(main: &str) -> Self {
        let all = HashMap::from([(main.into(), Thread::default())]);
        Self { main: main.into(), all, is_opening: false }
    }

    pub fn interrupt(&self, rpc: &mut Rpc) {
        for (id, thread) in &self.all {
            if let Some(turn) = &thread.turn {
                rpc.call("turn/interrupt", json!({ "threadId": id, "turnId": turn }));
            }
            // An interrupt leaves the commands running.
            rpc.call("thread/backgroundTerminals/clean", json!({ "threadId": id }));
        }
    }

    pub fn notified(&mut self, method: &str, params: &Value, journal: &mut Journal) {
        let Some(id) = params["threadId"].as_str() else { return };
        let is_main = id == self.main;
        match method {
            "item/agentMessage/delta" if is_main => journal.delta(params["delta"].text(), false),
            "item/reasoning/summaryTextDelta" | "item/reasoning/textDelta" if is_main => {
                journal.delta(params["delta"].text(), true);
            }
            "item/reasoning/summaryPartAdded" if is_main && params["summaryIndex"].count() > 0 => {
                journal.delta("\n\n", true);
            }
            "item/started" => self.item_started(id, &params["item"], journal),
            "item/completed" => self.item_completed(id, &params["item"], journal),
            "turn/started" => {
                self.thread(id, journal).turn = Some(params["turn"]["id"].text().into());
                if is_main {
                    self.is_opening = journal.awaits_turn();
                    journal.start_turn();
                }
                self.update_background(journal);
            }
            "turn/completed" => self.turn_completed(id, &params["turn"], journal),
            "turn/plan/updated" if is_main => {
                journal.report(Report::Plan(items::plan(&params["plan"])))
            }
            "thread/tokenUsage/updated" => self.count_usage(id, &params["tokenUsage"], journal),
            "serverRequest/resolved" => {
                journal.withdraw(|request| request["id"] == params["requestId"])
            }
            "error" if is_main && params["willRetry"] == true => {
                let error = &params["error"];
                journal.abandon_draft();
                journal.retrying(explain(
                    error["additionalDetails"].as_str().unwrap_or(error["message"].text()),
                ));
            }
            _ => {}
        }
    }

    /// A sub-agent may speak before the call that started it has named its thread.
    fn thread(&mut self, id: &str, journal: &Journal) -> &mut Thread {
        self.all.entry(id.into()).or_insert_with(|| {
            let call = journal.open_calls().iter().rfind(|call| is_delegation(call));
            let parent_id = call.map_or(id, |call| &call.call_id);
            Thread { parent_id: Some(parent_id.into()), ..Thread::default() }
        })
    }

    fn item_started(&mut self, id: &str, item: &Value, journal: &mut Journal) {
        let parent_id = self.thread(id, journal).parent_id.clone();
        if let Some(call) = items::call(item, parent_id) {
            journal.call(call);
        }
    }

    fn item_completed(&mut self, id: &str, item: &Value, journal: &mut Journal) {
        let thread = self.thread(id, journal);
        let parent_id = thread.parent_id.clone();
        let call_id = item["id"].text();
        let child = item["agentThreadId"].as_str().or(item["receiverThreadIds"][0].as_str());
        match (item["type"].text(), child) {
            ("userMessage", _) => {
                self.is_opening &= id != self.main;
                journal.consumed(id, |input| item["clientId"] == input.as_str());
            }
            ("agentMessage", _) if !item["questions"].list().is_empty() => {
                journal.question(
                    Value::Null,
                    item["questions"].list().iter().map(questions::asked).collect(),
                );
            }
            ("agentMessage", _) => {
                thread.last_words = item["text"].text().into();
                journal.block(&thread.last_words, false, parent_id);
            }
            ("reasoning", _) => journal.block(&items::reasoning_text(item), true, parent_id),
            ("contextCompaction", _) if parent_id.is_none() => journal.compacted(),
            (_, Some(child)) if journal.open_call(call_id).is_some_and(is_delegation) => {
                self.thread(child, journal).parent_id = Some(call_id.into());
            }
            _ => {
                let (output, is_error) = items::outcome(item);
                journal.result(call_id, output, is_error);
            }
        }
        self.update_background(journal);
    }

    fn turn_completed(&mut self, id: &str, turn: &Value, journal: &mut Journal) {
        let status = turn["status"].text().parse().unwrap_or(TurnStatus::Failed);
        let error = turn["error"]["message"].as_str().map(explain);
        let thread = self.thread(id, journal);
        thread.turn = None;
        journal.withdraw(|request| request["threadId"] == id);
        // Commands and sub-agents may outlast their turn.
        journal.abandon_calls(|call| {
            let runs_on =
                is_delegation(call) || (is_command(call) && status != TurnStatus::Interrupted);
            call.parent_id == thread.parent_id && !runs_on
        });
        let (parent_id, last_words) =
            (thread.parent_id.clone(), std::mem::take(&mut thread.last_words));
        match (&parent_id, status) {
            (Some(parent_id), TurnStatus::Interrupted) => {
                journal.abandon_calls(|call| call.call_id == *parent_id);
            }
            (Some(parent_id), _) => {
                journal.result(parent_id, error.map_or(last_words, plain_error), error.is_some());
            }
            (None, _) => {}
        }
        self.update_background(journal);
        if parent_id.is_none() {
            if status == TurnStatus::Interrupted {
                if self.is_opening {
                    journal.call_off_first();
                }
                journal.drop_unconsumed();
            }
            journal.login_trouble = login_trouble(&turn["error"]);
            journal.end_turn(status, error, turn["id"].as_str().map(str::to_owned));
        }
    }

    /// Codex repeats the last request's usage on resuming, and after a request that failed.
    fn count_usage(&mut self, id: &str, usage: &Value, journal: &mut Journal) {
        let thread = self.thread(id, journal);
        let total = usage["total"]["totalTokens"].count();
        if std::mem::replace(&mut thread.total_tokens, total) != total && thread.turn.is_some() {
            journal.usage += Usage {
                input_tokens: usage["last"]["inputTokens"].count(),
                cached_input_tokens: usage["last"]["cachedInputTokens"].count(),
                output_tokens: usage["last"]["outputTokens"].count(),
                cost_usd: None,
            };
        }
    }

    /// Codex does not say when it stops waiting for a command, so that shows when the turn ends.
    fn update_background(&self, journal: &mut Journal) {
        let sub_agent_works = journal.open_calls().iter().any(is_delegation)
            || self.all.values().any(|thread| thread.parent_id.is_some() && thread.turn.is_some());
        if sub_agent_works || !journal.open_calls().iter().any(is_command) {
            journal.set_background(sub_agent_works);
        } else if self.all[&self.main].turn.is_none() {
            journal.set_background(true);
        }
    }
}

fn is_command(call: &ToolCall) -> bool {
    call.tool == items::COMMAND_TOOL
}

fn is_delegation(call: &ToolCall) -> bool {
    matches!(call.action, Action::Delegate { .. })
}

fn login_trouble(error: &Value) -> Option<LoginTrouble> {
    let is_contested = error["message"].text().contains("already used");
    let trouble = if is_contested { LoginTrouble::Contested } else { LoginTrouble::Lost };
    let kind = &error["codexErrorInfo"];
    let has_none = kind["httpConnectionFailed"]["httpStatusCode"] == 401
        && !credentials::file(Agent::Codex).exists();
    (kind == "unauthorized" || has_none).then_some(trouble)
}

/// Replaces the messages in which Codex speaks of its own workings.
fn explain(error: &str) -> &str {
    if error.starts_with("stream disconnected before completion: Transport error") {
        "The connection to the model broke."
    } else if error.starts_with("exceeded retry limit, last status: 429") {
        "The provider is limiting requests (status 429). Try again in a moment."
    } else {
        error
    }
}
