//! Tool calls, permission requests and decisions as plain text.

use ongoing_control::fields::shorten;
use ongoing_types::*;
use serde_json::Value;

const GIST_CHARS: usize = 120;

/// What a tool call does, in full.
pub fn action(action: &Action, tool: &str, input: &Value) -> String {
    match action {
        Action::Command { command } => format!("Run {command}"),
        Action::Read { path } => format!("Read {path}"),
        Action::Search { query } => format!("Search for {query}"),
        Action::Fetch { url } => format!("Fetch {url}"),
        Action::Delegate { task } => format!("Delegate {task}"),
        Action::Edit { files } => {
            let edit = |file: &FileEdit| format!("Edit {}\n{}", file.path, file.diff.trim_end());
            files.iter().map(edit).collect::<Vec<_>>().join("\n")
        }
        Action::Register { app } => format!(
            "Let the app {} run unattended\nInstruction: {}\nTriggers: {}\nHosts: {}\nSecrets: {}",
            app.name,
            app.instruction,
            app.triggers.join("; "),
            app.hosts.join(", "),
            app.secrets.join(", "),
        ),
        _ => format!("Use {tool} {input}"),
    }
}

pub fn permission(request: &PermissionRequest) -> String {
    let what = action(&request.action, &request.tool, &request.input);
    format!("The agent asks for permission ({}):\n{}", request.request_id, quoted(&what))
}

pub fn rule(rule: &PermissionRule) -> String {
    match rule {
        PermissionRule::Command { prefix } => format!("`{}`", prefix.replace('\n', " ")),
        PermissionRule::Edits => "edits".to_owned(),
        PermissionRule::Tool { tool } => tool.replace('\n', " "),
    }
}

pub fn decision(Decision { id, question, .. }: &Decision) -> String {
    let options = question.options.iter().map(|option| {
        let recommended = if option.recommended { " (recommended)" } else { "" };
        let description = option.description.as_ref().map(|it| format!(". {it}"));
        format!("  {}: {}{recommended}{}", option.id, option.label, description.unwrap_or_default())
    });
    let fields = question.fields.iter().map(|field| {
        let values = match field.kind {
            FieldKind::Select => field.options.iter().map(|it| it.id.as_str()).collect(),
            FieldKind::Boolean => vec!["yes", "no"],
            kind => vec![kind.as_str()],
        };
        let required = if field.required { " (required)" } else { "" };
        format!("  {}={}: {}{required}", field.id, values.join("|"), field.label)
    });
    let lines: Vec<_> = ([&question.title].into_iter().chain(&question.body).cloned())
        .chain(options)
        .chain(fields)
        .chain([format!("Without an answer: {}", question.default)])
        .collect();
    format!("A decision is open ({id}):\n{}", quoted(&lines.join("\n")))
}

/// How an answer to this type of decision is written.
pub fn answer_form(kind: DecisionType) -> &'static str {
    match kind {
        DecisionType::Approval => "yes|no",
        DecisionType::Single => "OPTION",
        DecisionType::Multi => "OPTION…",
        DecisionType::Text => "TEXT",
        DecisionType::Form => "FIELD=VALUE…",
    }
}

/// The start of its first line.
pub fn gist(text: &str) -> String {
    shorten(text.trim().lines().next().unwrap_or_default(), GIST_CHARS)
}

/// To the minute, in UTC.
pub fn time(time: Timestamp) -> String {
    format!("{:.16}Z", time.to_string())
}

/// Marks every line, so that none can pass for the client's own.
pub fn quoted(text: &str) -> String {
    text.split('\n').map(|line| format!("  │ {line}")).collect::<Vec<_>>().join("\n")
}
