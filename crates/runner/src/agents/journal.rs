//! What is open in a conversation: the turn, the unfinished block, tool calls and permission
//! requests. Adapters report through it, so that both keep the link's promises in the same way.

use std::{fs::File, io::Cursor, mem::take, time::Duration};

use ongoing_link::{login::LoginTrouble, protocol::Report};
use ongoing_types::{Block, Delta, InputId, Question, ToolCall, TurnStatus, Usage};
use serde_json::Value;
use tokio::time::Instant;

use super::{
    Output,
    adapter::{Message, plain_error},
    backlog::Backlog,
    bounds::{self, TEXT_BYTES},
    long_output::ToolOutput,
};

/// How long a finished background task has to set off a turn.
const BACKGROUND_GRACE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Journal {
    pub backlog: Backlog,
    /// Messages that the CLI was given and has lost, oldest first.
    pub dropped: Vec<Message>,
    /// Set by an adapter whose CLI is of no more use. It is reported once the CLI is gone.
    pub failure: Option<Report>,
    /// When background work counts as over, unless the adapter says more before then.
    pub background_ends: Option<Instant>,
    /// Of the next `TurnCompleted`.
    pub usage: Usage,
    pub login_trouble: Option<LoginTrouble>,
    /// The name under which the CLI saves the conversation, once it has taken a message.
    pub conversation: Option<String>,
    ready: bool,
    in_turn: bool,
    background: bool,
    retrying: bool,
    interrupt_unanswered: bool,
    turn_must_end: bool,
    draft: Delta,
    unconsumed: Vec<Message>,
    calls: Vec<ToolCall>,
    /// Each key, with what the adapter needs to answer it.
    asks: Vec<(String, Value)>,
    asks_so_far: u64,
}

/// The CLI, its messages and its turns.
impl Journal {
    pub fn report(&mut self, report: Report) {
        self.backlog.push(Output::Report(report));
    }

    pub fn ready(&mut self) {
        if !std::mem::replace(&mut self.ready, true) {
            self.report(Report::Ready);
        }
    }

    pub fn is_ready(&self) -> bool {
        self.ready
    }

    pub fn handed_over(&mut self, message: Message) {
        self.unconsumed.push(message);
    }

    /// Whether the CLI could be replaced now without losing any work.
    pub fn is_at_rest(&self) -> bool {
        self.ready && !self.in_turn && !self.background && self.unconsumed.is_empty()
    }

    pub fn awaits_turn(&self) -> bool {
        !self.in_turn && !self.unconsumed.is_empty()
    }

    /// The CLI has put a message into the conversation of this name, which it saves from then on.
    pub fn consumed(&mut self, conversation: &str, is_it: impl Fn(&InputId) -> bool) {
        let Some(id) = self.take_message(is_it) else { return };
        self.start_turn();
        if self.conversation.replace(conversation.into()).is_none() {
            self.report(Report::Conversation(conversation.into()));
        }
        self.report(Report::Consumed(id));
    }

    /// The CLI will not take a message, unless it has already.
    pub fn refused(&mut self, why: &str, is_it: impl Fn(&InputId) -> bool) {
        if let Some(id) = self.take_message(is_it) {
            self.report(Report::Notice(format!("The agent did not take a message: {why}")));
            self.report(Report::Unconfirmed(id));
        }
    }

    /// A turn was stopped before it took the message that started it, which must not start another.
    pub fn call_off_first(&mut self) {
        if let Some(id) = self.take_message(|_| true) {
            self.report(Report::Unconfirmed(id));
        }
    }

    /// The CLI has forgotten the messages that it had not yet consumed.
    pub fn drop_unconsumed(&mut self) {
        self.dropped.append(&mut self.unconsumed);
    }

    pub fn start_turn(&mut self) {
        self.ready();
        if !std::mem::replace(&mut self.in_turn, true) {
            self.report(Report::TurnStarted);
        }
    }

    pub fn end_turn(
        &mut self,
        status: TurnStatus,
        error: Option<&str>,
        resume_point: Option<String>,
    ) {
        if !take(&mut self.in_turn) {
            return;
        }
        match status {
            TurnStatus::Interrupted => self.keep_draft(),
            TurnStatus::Completed | TurnStatus::Failed => self.abandon_draft(),
        }
        (self.retrying, self.turn_must_end) = (false, false);
        let (usage, error) = (take(&mut self.usage), error.map(plain_error));
        let login = self.login_trouble.take().filter(|_| status == TurnStatus::Failed);
        self.report(Report::TurnCompleted { status, usage, error, resume_point, login });
    }

    pub fn set_background(&mut self, background: bool) {
        self.background_ends = None;
        if std::mem::replace(&mut self.background, background) != background {
            self.report(Report::Background(background));
        }
    }

    pub fn end_background_soon(&mut self) {
        self.background_ends = Some(Instant::now() + BACKGROUND_GRACE);
    }

    pub fn interrupting(&mut self) {
        (self.interrupt_unanswered, self.turn_must_end) = (true, self.in_turn);
    }

    pub fn interrupt_answered(&mut self) {
        self.interrupt_unanswered = false;
    }

    pub fn is_interrupting(&self) -> bool {
        self.interrupt_unanswered || self.turn_must_end
    }

    /// One notice stands for all the attempts until the model answers.
    pub fn retrying(&mut self, why: &str) {
        if !std::mem::replace(&mut self.retrying, true) {
            let why = plain_error(why);
            let why = why.trim_end_matches('.');
            self.report(Report::Notice(format!(
                "A request to the model failed ({why}). Trying again."
            )));
        }
    }

    pub fn compacted(&mut self) {
        self.report(Report::Notice("The conversation was summarized to make room.".into()));
    }

    /// Closes all that is open but the turn, which the server ends with the cause of the exit.
    pub fn cli_gone(&mut self) {
        self.keep_draft();
        self.withdraw(|_| true);
        self.abandon_calls(|_| true);
        self.set_background(false);
        self.drop_unconsumed();
        let Self { backlog, dropped, asks_so_far, .. } = take(self);
        *self = Self { backlog, dropped, asks_so_far, ..Self::default() };
    }

    fn take_message(&mut self, is_it: impl Fn(&InputId) -> bool) -> Option<InputId> {
        let index = self.unconsumed.iter().position(|message| is_it(&message.id))?;
        Some(self.unconsumed.remove(index).id)
    }
}

/// Text and thinking.
impl Journal {
    pub fn delta(&mut self, text: &str, thinking: bool) {
        if thinking != self.draft.thinking {
            self.abandon_draft();
        }
        if text.is_empty() || self.draft.text.len() + text.len() > TEXT_BYTES {
            return;
        }
        let delta = Delta { text: text.into(), thinking, reset: false };
        self.draft.extend(&delta);
        self.backlog.push(Output::Delta(delta));
    }

    pub fn block(&mut self, text: &str, thinking: bool, parent_id: Option<String>) {
        let is_blank = text.trim().is_empty();
        match (&parent_id, is_blank) {
            (None, true) => self.abandon_draft(),
            (None, false) => self.draft = Delta::default(),
            (Some(_), _) => {}
        }
        if !is_blank {
            self.retrying = false;
            let block = Block { text: bounds::shorten(text, TEXT_BYTES), parent_id };
            self.report(if thinking { Report::Thinking(block) } else { Report::Text(block) });
        }
    }

    pub fn abandon_draft(&mut self) {
        if !take(&mut self.draft).text.is_empty() {
            self.backlog.push(Output::Delta(Delta { reset: true, ..Delta::default() }));
        }
    }

    fn keep_draft(&mut self) {
        let Delta { text, thinking, .. } = self.draft.clone();
        self.block(&text, thinking, None);
    }
}

/// Tools and permissions.
impl Journal {
    pub fn call(&mut self, call: ToolCall) {
        if self.open_call(&call.call_id).is_none() {
            self.retrying = false;
            self.calls.push(call.clone());
            self.report(Report::ToolCall(call));
        }
    }

    pub fn open_calls(&self) -> &[ToolCall] {
        &self.calls
    }

    pub fn open_call(&self, call_id: &str) -> Option<&ToolCall> {
        self.calls.iter().find(|call| call.call_id == call_id)
    }

    /// A call gets one result. Any other is ignored.
    pub fn result(&mut self, call_id: &str, output: String, is_error: bool) {
        if self.close_call(call_id) {
            self.backlog.push_result(ToolOutput::new(call_id, Cursor::new(output), is_error));
        }
    }

    pub fn result_from_file(&mut self, call_id: &str, output: File, is_error: bool) {
        if self.close_call(call_id) {
            self.backlog.push_result(ToolOutput::new(call_id, output, is_error));
        }
    }

    /// Gives a result to calls for which the CLI will give none.
    pub fn abandon_calls(&mut self, is_over: impl Fn(&ToolCall) -> bool) {
        let over = self.calls.iter().filter(|call| is_over(call)).map(|call| call.call_id.clone());
        for call_id in over.collect::<Vec<_>>() {
            self.result(&call_id, "Stopped before it finished.".into(), true);
        }
    }

    /// `request` is what the adapter needs to answer or withdraw it.
    pub fn ask(&mut self, request: Value, call: ToolCall) {
        let key = self.keep_ask(request);
        let ToolCall { call_id, tool, input, action, .. } = call;
        let call_id = self.open_call(&call_id).is_some().then_some(call_id);
        self.report(Report::PermissionAsked { key, call_id, tool, input, action });
    }

    pub fn question(&mut self, request: Value, questions: Vec<Question>) {
        let key = self.keep_ask(request);
        self.report(Report::Asked { key, questions });
    }

    pub fn take_ask(&mut self, key: &str) -> Option<Value> {
        let index = self.asks.iter().position(|ask| ask.0 == key)?;
        Some(self.asks.remove(index).1)
    }

    pub fn withdraw(&mut self, is_over: impl Fn(&Value) -> bool) {
        let over: Vec<_> = self.asks.extract_if(.., |ask| is_over(&ask.1)).collect();
        for (key, _) in over {
            self.report(Report::PermissionWithdrawn { key });
        }
    }

    fn keep_ask(&mut self, request: Value) -> String {
        self.asks_so_far += 1;
        self.asks.push((self.asks_so_far.to_string(), request));
        self.asks_so_far.to_string()
    }

    fn close_call(&mut self, call_id: &str) -> bool {
        self.calls.extract_if(.., |call| call.call_id == call_id).next().is_some()
    }
}
