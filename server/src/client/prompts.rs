//! Puts permission requests and decisions to the person at the terminal, one at a time. Without a
//! terminal, it says how to answer them from elsewhere.

use std::{
    collections::VecDeque,
    io::{self, IsTerminal},
};

use anyhow::{Result, bail};
use ongoing_types::*;
use tokio::sync::mpsc;

use super::{
    api::Api,
    approvals,
    terminal::{self, note},
    wording,
};

pub struct Prompts {
    /// An item stays until the log says that it is closed, or the person passes over it.
    open: VecDeque<Open>,
    first: Stage,
    /// Whether a person is there.
    attended: bool,
    /// Not read before the first question, which would stop a job in the shell's background.
    keyboard: Option<mpsc::UnboundedReceiver<String>>,
}

enum Open {
    Permission(Box<PermissionRequest>),
    Decision(Box<Decision>),
}

#[derive(PartialEq)]
enum Stage {
    Unseen,
    Asked,
    Answered,
}

impl Prompts {
    pub fn new(may_ask: bool) -> Self {
        let attended = may_ask && io::stdin().is_terminal() && io::stderr().is_terminal();
        Self { open: VecDeque::new(), first: Stage::Unseen, attended, keyboard: None }
    }

    pub fn is_attended(&self) -> bool {
        self.attended
    }

    pub fn is_waiting(&self) -> bool {
        !self.open.is_empty()
    }

    pub fn stop_asking(&mut self) {
        (self.attended, self.first) = (false, Stage::Unseen);
    }

    pub fn track(&mut self, event: &EventBody) {
        match event {
            EventBody::PermissionRequest(request) => {
                // The agent stands still for it, so it goes before decisions that are not yet shown.
                let shown = usize::from(self.first != Stage::Unseen);
                let is_decision = |open: &Open| matches!(open, Open::Decision(_));
                let place = self.open.iter().skip(shown).position(is_decision);
                let place = place.map_or(self.open.len(), |place| place + shown);
                self.open.insert(place, Open::Permission(request.clone().into()));
            }
            // In an unattended thread, one expires as it is asked.
            EventBody::DecisionRequested(decision) if decision.expires_at > decision.created_at => {
                self.open.push_back(Open::Decision(decision.clone()))
            }
            EventBody::PermissionResponse(response) => self.close(response.request_id.as_str()),
            EventBody::DecisionClosed(decision) => self.close(decision.id.as_str()),
            _ => {}
        }
    }

    /// Shows what has come up since the last time.
    pub fn present(&mut self) {
        if !self.attended {
            let tell = |open: Open| note(format!("{}\nAnswer: {}", open.text(), open.command()));
            return self.open.drain(..).for_each(tell);
        }
        if let Some(open) = self.open.front().filter(|_| self.first == Stage::Unseen) {
            // What was typed before the question was shown is no answer to it.
            // SAFETY: it takes no pointer, and only fails if the descriptor is not a terminal's.
            unsafe { libc::tcflush(libc::STDIN_FILENO, libc::TCIFLUSH) };
            let keyboard = self.keyboard.get_or_insert_with(read_lines);
            while keyboard.try_recv().is_ok() {}
            terminal::ask(&format!("{}\n{}", open.text(), open.prompt()));
            self.first = Stage::Asked;
        }
    }

    /// Waits for the answer to the question that is shown. `None` means that the input has ended.
    pub async fn typed(&mut self) -> Option<String> {
        match &mut self.keyboard {
            Some(keyboard) if self.first == Stage::Asked => keyboard.recv().await,
            _ => std::future::pending().await,
        }
    }

    pub async fn answer(&mut self, api: &Api, thread: &ThreadId, line: Option<String>) {
        let (Some(open), Some(line)) = (self.open.front(), line) else { return self.stop_asking() };
        let sent = match (open, line.trim()) {
            (Open::Decision(decision), "") => return self.close(decision.id.clone().as_str()),
            (Open::Decision(decision), line) => decide(api, decision, line).await,
            (Open::Permission(request), line) => respond(api, thread, request, line).await,
        };
        match sent {
            Ok(()) => self.first = Stage::Answered,
            Err(error) => terminal::ask(&format!("{error:#}\n{}", open.prompt())),
        }
    }

    fn close(&mut self, id: &str) {
        if self.open.front().is_some_and(|open| open.id() == id) {
            self.first = Stage::Unseen;
        }
        self.open.retain(|open| open.id() != id);
    }
}

impl Open {
    fn id(&self) -> &str {
        match self {
            Self::Permission(request) => request.request_id.as_str(),
            Self::Decision(decision) => decision.id.as_str(),
        }
    }

    fn text(&self) -> String {
        match self {
            Self::Permission(request) => wording::permission(request),
            Self::Decision(decision) => wording::decision(decision),
        }
    }

    fn prompt(&self) -> String {
        match self {
            Self::Permission(request) => {
                let rule = request.rule.as_ref().map(wording::rule);
                let always = rule.map(|rule| format!("[a]lways {rule} in this thread, "));
                format!("Allow? [y]es, {}[n]o and why: ", always.unwrap_or_default())
            }
            Self::Decision(decision) => {
                let form = wording::answer_form(decision.question.kind);
                format!("Your answer ({form}), or Enter to leave it open: ")
            }
        }
    }

    fn command(&self) -> String {
        match self {
            Self::Permission(_) => format!("ongoing approvals allow|deny {}", self.id()),
            Self::Decision(decision) => {
                let form = wording::answer_form(decision.question.kind);
                format!("ongoing approvals answer {} {form}", self.id())
            }
        }
    }
}

/// Not on the runtime, which at the end would wait for the read.
fn read_lines() -> mpsc::UnboundedReceiver<String> {
    let (typed, lines) = mpsc::unbounded_channel();
    std::thread::spawn(move || {
        io::stdin().lines().map_while(Result::ok).try_for_each(|line| typed.send(line))
    });
    lines
}

async fn decide(api: &Api, decision: &Decision, line: &str) -> Result<()> {
    let words = match decision.question.kind {
        DecisionType::Text => Some(vec![line.to_owned()]),
        _ => shlex::split(line),
    };
    let Some(words) = words else { bail!("A quotation mark is not closed.") };
    approvals::answer(api, decision, &words, None).await.map(drop)
}

async fn respond(
    api: &Api,
    thread: &ThreadId,
    request: &PermissionRequest,
    line: &str,
) -> Result<()> {
    let (word, rest) = line.split_once(' ').unwrap_or((line, ""));
    let (behavior, remember) = match (word.to_lowercase().as_str(), rest) {
        ("y" | "yes", "") => (Behavior::Allow, None),
        ("a" | "always", "") => (Behavior::Allow, Some(RuleScope::Thread)),
        ("n" | "no", _) => (Behavior::Deny, None),
        _ => bail!("That is not one of the answers."),
    };
    let reason = Some(rest.trim().to_owned()).filter(|reason| !reason.is_empty());
    let request_id = request.request_id.clone();
    let response = PermissionResponse { request_id, behavior, remember, reason };
    approvals::respond(api, thread, response).await.map(drop)
}
