//! Folds events into the rows that a reader sees. It works on any stretch of the log: a result
//! whose call is out of sight is dropped, and a step whose sub-agent is, stands by itself.

use ongoing_types::*;

use super::window::Logged;

#[derive(Clone, Debug, PartialEq)]
pub struct Row {
    /// The `seq` of its first event.
    pub key: u64,
    pub kind: Kind,
    pub event: Logged,
    pub status: ToolStatus,
    /// Of a call, or the latest change of a decision.
    pub result: Option<Logged>,
    /// The answer to its permission request.
    pub answer: Option<Logged>,
    /// A sub-agent's rows, or the calls of a `Lookups` row.
    pub steps: Vec<Row>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Plain,
    Tool,
    /// Consecutive reads and searches.
    Lookups,
    Decision,
}

/// From best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ToolStatus {
    Done,
    /// Its turn ended before its result came.
    Stopped,
    Running,
    Asking,
    Denied,
    Failed,
}

/// What a `tool.call` and a `permission_request` both say.
pub struct Call<'a> {
    pub id: Option<&'a String>,
    pub tool: &'a str,
    pub input: &'a serde_json::Value,
    pub action: &'a Action,
}

impl Row {
    pub fn call(&self) -> Option<Call<'_>> {
        match &self.event.body {
            EventBody::ToolCall(ToolCall { call_id, tool, input, action, .. }) => {
                Some(Call { id: Some(call_id), tool, input, action })
            }
            EventBody::PermissionRequest(PermissionRequest {
                call_id,
                tool,
                input,
                action,
                ..
            }) => Some(Call { id: call_id.as_ref(), tool, input, action }),
            _ => None,
        }
    }

    pub fn decision(&self) -> Option<&Decision> {
        match &self.result.as_ref().unwrap_or(&self.event).body {
            EventBody::DecisionRequested(decision)
            | EventBody::DecisionExtended(decision)
            | EventBody::DecisionClosed(decision) => Some(decision),
            _ => None,
        }
    }

    /// A decision's row, a run's result or the thread's title says all that these calls would, unless they fail.
    fn is_redundant(&self) -> bool {
        let says_nothing = |call: Call| {
            matches!(
                own_tool(call.tool),
                Some("decision_request" | "decision_cancel" | "thread_title" | "app_report")
            )
        };
        self.status <= ToolStatus::Running && self.call().is_some_and(says_nothing)
    }

    fn is_lookup(&self) -> bool {
        let looks = |call: Call| matches!(call.action, Action::Read { .. } | Action::Search { .. });
        self.call().is_some_and(looks) && self.answer.is_none() && self.status != ToolStatus::Asking
    }
}

pub fn fold<'a>(events: impl Iterator<Item = &'a Logged>) -> Vec<Row> {
    let mut nodes = Nodes::default();
    events.for_each(|event| nodes.add(event));
    nodes.into_rows()
}

/// The short name of one of the platform's own tools.
pub fn own_tool(tool: &str) -> Option<&str> {
    tool.strip_prefix("mcp__og-thread__og_")
}

#[derive(Default)]
struct Nodes {
    all: Vec<Node>,
    /// This turn's checklist, which later ones replace where it stands.
    plan: Option<usize>,
}

struct Node {
    row: Row,
    parent: Option<usize>,
    request: Option<PermissionId>,
}

impl Nodes {
    fn add(&mut self, event: &Logged) {
        match &event.body {
            EventBody::Text(block) | EventBody::Thinking(block) => {
                if !block.text.trim().is_empty() {
                    self.push(event, Kind::Plain, block.parent_id.as_ref());
                }
            }
            EventBody::ToolCall(call) => {
                // A CLI may ask for permission before it announces the call.
                let asked = self.call(Some(&call.call_id)).filter(|index| {
                    matches!(self.all[*index].row.event.body, EventBody::PermissionRequest(_))
                });
                match asked {
                    Some(index) => self.all[index].row.event = event.clone(),
                    None => _ = self.push(event, Kind::Tool, call.parent_id.as_ref()),
                }
            }
            EventBody::ToolResult(result) => {
                if let Some(index) = self.call(Some(&result.call_id)) {
                    let row = &mut self.all[index].row;
                    row.result = Some(event.clone());
                    if row.status != ToolStatus::Denied {
                        row.status =
                            if result.is_error { ToolStatus::Failed } else { ToolStatus::Done };
                    }
                }
            }
            EventBody::PermissionRequest(request) => {
                let index = self.call(request.call_id.as_ref());
                let index = index.unwrap_or_else(|| self.push(event, Kind::Tool, None));
                self.all[index].request = Some(request.request_id.clone());
                self.all[index].row.status = ToolStatus::Asking;
            }
            EventBody::PermissionResponse(response) => self.answer(event, response),
            EventBody::Plan { .. } => match self.plan {
                Some(index) => self.all[index].row.event = event.clone(),
                None => self.plan = Some(self.push(event, Kind::Plain, None)),
            },
            EventBody::TurnCompleted { .. } => {
                self.plan = None;
                for Node { row, .. } in &mut self.all {
                    if matches!(row.status, ToolStatus::Running | ToolStatus::Asking) {
                        row.status = ToolStatus::Stopped;
                    }
                }
                self.push(event, Kind::Plain, None);
            }
            EventBody::State { state: ThreadState::SpawnFailed, .. } => {
                // Of several failures in a row, only the last cause matters.
                self.all.pop_if(|last| matches!(last.row.event.body, EventBody::State { .. }));
                self.push(event, Kind::Plain, None);
            }
            EventBody::DecisionRequested(_) => _ = self.push(event, Kind::Decision, None),
            EventBody::DecisionExtended(decision) | EventBody::DecisionClosed(decision) => {
                let is_asked =
                    |node: &Node| node.row.decision().is_some_and(|it| it.id == decision.id);
                let asked = self.all.iter().position(is_asked);
                if let Some(index) = asked {
                    self.all[index].row.result = Some(event.clone());
                }
                // Further down, a line says why the agent goes on.
                if decision.closed_at.is_some()
                    && asked.is_none_or(|index| index + 1 < self.all.len())
                {
                    self.push(event, Kind::Plain, None);
                }
            }
            EventBody::Settings(change) if describe(change).is_empty() => {}
            EventBody::Message { .. }
            | EventBody::Undelivered { .. }
            | EventBody::Settings(_)
            | EventBody::AuthRequired { .. }
            | EventBody::Guardrail { .. }
            | EventBody::AppRun { .. }
            | EventBody::AppRunResult { .. }
            | EventBody::AppToken { .. }
            | EventBody::Forked { .. }
            | EventBody::Rewound { .. }
            | EventBody::RewindUndone { .. }
            | EventBody::Notice { .. }
            | EventBody::Error { .. } => _ = self.push(event, Kind::Plain, None),
            EventBody::State { .. }
            | EventBody::Interrupt {}
            | EventBody::Title { .. }
            | EventBody::Settled { .. }
            | EventBody::TurnStarted { .. }
            | EventBody::Delta(_) => {}
        }
    }

    fn answer(&mut self, event: &Logged, response: &PermissionResponse) {
        let asked = |node: &&mut Node| node.request.as_ref() == Some(&response.request_id);
        let Some(Node { row, .. }) = self.all.iter_mut().rfind(asked) else { return };
        row.answer = Some(event.clone());
        row.status = match (response.behavior, row.status) {
            (Behavior::Deny, _) => ToolStatus::Denied,
            // Without a call's id, no result will come.
            _ if row.call().is_none_or(|call| call.id.is_none()) => ToolStatus::Done,
            (_, ToolStatus::Asking) => ToolStatus::Running,
            (_, status) => status,
        };
    }

    fn push(&mut self, event: &Logged, kind: Kind, parent: Option<&String>) -> usize {
        let row = Row {
            key: event.seq(),
            kind,
            event: event.clone(),
            status: if kind == Kind::Tool { ToolStatus::Running } else { ToolStatus::Done },
            result: None,
            answer: None,
            steps: Vec::new(),
        };
        self.all.push(Node { row, parent: self.call(parent), request: None });
        self.all.len() - 1
    }

    /// The latest with that id, because a restarted CLI may use an id again.
    fn call(&self, id: Option<&String>) -> Option<usize> {
        let id = id?;
        self.all.iter().rposition(|node| node.row.call().is_some_and(|call| call.id == Some(id)))
    }

    /// Goes backwards, so that a row has all its steps by the time it moves into its parent.
    fn into_rows(mut self) -> Vec<Row> {
        let mut top = Vec::new();
        while let Some(Node { mut row, parent, .. }) = self.all.pop() {
            row.steps = group_lookups(row.steps.into_iter().rev());
            parent.map_or(&mut top, |parent| &mut self.all[parent].row.steps).push(row);
        }
        group_lookups(top.into_iter().rev())
    }
}

fn group_lookups(rows: impl Iterator<Item = Row>) -> Vec<Row> {
    let mut grouped: Vec<Row> = Vec::new();
    for row in rows.filter(|row| !row.is_redundant()) {
        match grouped.last_mut() {
            Some(last) if last.is_lookup() && row.is_lookup() => {
                if last.kind == Kind::Tool {
                    *last = Row { kind: Kind::Lookups, steps: vec![last.clone()], ..last.clone() };
                }
                last.status = last.status.max(row.status);
                last.steps.push(row);
            }
            _ => grouped.push(row),
        }
    }
    grouped
}

/// The changes that bear on the conversation, in words. Empty if there are none.
pub fn describe(change: &ThreadChange) -> String {
    let set = |name: &str, value: &Option<String>| {
        format!("{name} set to {}", value.as_deref().unwrap_or("the default"))
    };
    let mode = |mode| match mode {
        PermissionMode::Ask => "Asks for permission from here on".to_owned(),
        PermissionMode::Skip => "Works without asking from here on".to_owned(),
    };
    let parts = [
        change.provider_id.as_ref().map(|_| "Provider changed".to_owned()),
        change.model.as_ref().map(|model| set("Model", model)),
        change.effort.as_ref().map(|effort| set("Effort", effort)),
        change.permission_mode.map(mode),
        change.unattended.map(|on| {
            if on { "Unattended from here on" } else { "No longer unattended" }.to_owned()
        }),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(" · ")
}
