//! A tool call: one quiet line of verb, target and status, which opens to its details.

use leptos::prelude::*;
use ongoing_types::{Action, *};
use serde_json::Value;

use super::{
    fold::{Call, Kind, Row, ToolStatus, own_tool},
    rows::{disclosure, list, markdown_view},
};
use crate::{
    apps, git,
    text::{ansi, diff, markdown, reveal_hidden},
    thread::OpenThread,
    ui::*,
};

pub fn view(row: Memo<Row>) -> AnyView {
    disclosure(dynamic(move || line(&row.read())), move || details(row))
}

/// Exactly what a call does: its command, its diffs, or else its arguments.
pub fn action_detail(action: &Action, input: &Value) -> AnyView {
    let code = |text: &str, language| {
        view! { <div inner_html=markdown::code_block(&reveal_hidden(text), language)></div> }
            .into_any()
    };
    match action {
        Action::Command { command } => code(command, "shell"),
        Action::Edit { files } if !files.is_empty() => {
            files.iter().map(file_diff).collect_view().into_any()
        }
        Action::Register { app } => apps::chat::terms(app),
        _ => code(&format!("{input:#}"), "json"),
    }
}

/// The icon of one of the platform's own tools, and what it does and did.
pub fn own_wording(tool: &str) -> Option<(Icon, [&'static str; 2])> {
    let name = own_tool(tool)?;
    OWN_TOOLS.iter().find(|known| known.0 == name).map(|known| (known.1, known.2))
}

const OWN_TOOLS: &[(&str, Icon, [&str; 2])] = &[
    ("decision_request", Icon::INBOX, ["Ask for a decision", "Asked for a decision"]),
    ("decision_status", Icon::INBOX, ["Check a decision", "Checked a decision"]),
    ("decision_cancel", Icon::INBOX, ["Withdraw a decision", "Withdrew a decision"]),
    ("thread_title", Icon::PENCIL, ["Name the thread", "Named the thread"]),
    ("network_request", Icon::GLOBE, ["Ask for network access", "Asked for network access"]),
    ("git_pull_request", Icon::BRANCH, ["Open a pull request", "Opened a pull request"]),
    ("app_register", Icon::APPS, ["Register an app", "Registered an app"]),
    ("app_list", Icon::APPS, ["List the apps", "Listed the apps"]),
    ("app_get", Icon::APPS, ["Look at an app", "Looked at an app"]),
    ("app_publish", Icon::GLOBE, ["Publish an app", "Published an app"]),
    ("app_unpublish", Icon::GLOBE, ["Unpublish an app", "Unpublished an app"]),
    ("app_run", Icon::APPS, ["Queue a run", "Queued a run"]),
    ("app_pause", Icon::APPS, ["Pause an app", "Paused an app"]),
    ("app_resume", Icon::APPS, ["Resume an app", "Resumed an app"]),
    ("app_delete", Icon::TRASH, ["Delete an app", "Deleted an app"]),
    ("app_token_mint", Icon::KEY, ["Make a token", "Made a token"]),
    ("app_token_revoke", Icon::KEY, ["Revoke a token", "Revoked a token"]),
    ("app_kv_get", Icon::APPS, ["Read a value", "Read a value"]),
    ("app_kv_set", Icon::APPS, ["Store a value", "Stored a value"]),
    ("app_secret", Icon::KEY, ["Take a secret", "Took a secret"]),
    ("app_email", Icon::MAIL, ["Mail the owner", "Mailed the owner"]),
    ("app_report", Icon::DONE, ["Report", "Reported"]),
];

fn line(row: &Row) -> AnyView {
    let Some(call) = row.call() else { return ().into_any() };
    let (symbol, [present, past], target) = match row.kind {
        Kind::Lookups => (Icon::SEARCH, ["Explore", "Explored"], count_lookups(&row.steps)),
        _ => summary(&call),
    };
    let ran = matches!(row.status, ToolStatus::Done | ToolStatus::Failed);
    let is_code = row.kind == Kind::Tool && !matches!(call.action, Action::Delegate { .. });
    let counts = match call.action {
        Action::Edit { files } => Some(line_counts(files)),
        _ => None,
    };
    let allowed = row.answer.is_some() && row.status != ToolStatus::Denied;
    let status = match row.status {
        ToolStatus::Asking => Some(badge(Tone::Warning, "Needs an answer")),
        ToolStatus::Denied => Some(badge(Tone::Danger, "Denied")),
        ToolStatus::Failed => Some(badge(Tone::Danger, "Failed")),
        ToolStatus::Stopped => Some(badge(Tone::Neutral, "Unfinished")),
        ToolStatus::Done | ToolStatus::Running => allowed.then(|| badge(Tone::Neutral, "Allowed")),
    };
    let target: String = target.lines().next().unwrap_or_default().chars().take(200).collect();
    view! {
        {if row.status == ToolStatus::Running { spinner() } else { icon(symbol) }}
        <span>{if ran { past } else { present }}</span>
        " "
        <span class="truncate" class:mono=is_code>{target}</span>
        {counts}
        {status}
    }
    .into_any()
}

fn summary(call: &Call) -> (Icon, [&'static str; 2], String) {
    match call.action {
        Action::Command { command } => (Icon::TERMINAL, ["Run", "Ran"], command.clone()),
        Action::Read { path } => (Icon::FILE, ["Read", "Read"], path.clone()),
        Action::Search { query } => (Icon::SEARCH, ["Search", "Searched"], query.clone()),
        Action::Fetch { url } => (Icon::GLOBE, ["Fetch", "Fetched"], url.clone()),
        Action::Delegate { task } => (Icon::BRANCH, ["Sub-agent", "Sub-agent"], task.clone()),
        Action::Edit { files } => {
            let target = match files.as_slice() {
                [file] => file.path.clone(),
                files => format::count(files.len(), "file"),
            };
            (Icon::PENCIL, ["Edit", "Edited"], target)
        }
        Action::Register { app } => {
            (Icon::SHIELD, ["Ask to run unattended", "Asked to run unattended"], app.name.clone())
        }
        Action::Other => match own_wording(call.tool) {
            Some((symbol, verbs)) => {
                let names = ["title", "key", "trigger", "name", "path", "subject", "summary"];
                let target = names.iter().find_map(|name| call.input[name].as_str());
                (symbol, verbs, target.unwrap_or_default().to_owned())
            }
            None => {
                let argument = telling_argument(call.input).unwrap_or_default();
                (Icon::TOOL, ["Use", "Used"], format!("{} {argument}", call.tool))
            }
        },
    }
}

fn telling_argument(input: &Value) -> Option<&str> {
    let known = ["description", "title", "query", "url", "path", "name"];
    let named = known.iter().find_map(|name| input[name].as_str());
    named.or_else(|| input.as_object()?.values().find_map(Value::as_str))
}

fn count_lookups(rows: &[Row]) -> String {
    let is_read =
        |row: &&Row| row.call().is_some_and(|call| matches!(call.action, Action::Read { .. }));
    let reads = rows.iter().filter(is_read).count();
    let files = format::count(reads, "file");
    match (reads, rows.len() - reads) {
        (_, 0) => files,
        (_, 1) => format!("{files}, 1 search"),
        (0, searches) => format!("{searches} searches"),
        (_, searches) => format!("{files}, {searches} searches"),
    }
}

fn line_counts(files: &[FileEdit]) -> AnyView {
    let added: u64 = files.iter().map(|file| u64::from(file.added)).sum();
    let removed: u64 = files.iter().map(|file| u64::from(file.removed)).sum();
    view! {
        <span class="counts">
            <span class="ansi-green">{format!(" +{added}")}</span>
            <span class="ansi-red">{format!(" −{removed} ")}</span>
        </span>
    }
    .into_any()
}

fn file_diff(file: &FileEdit) -> AnyView {
    view! {
        <div class="code">
            <div class="code-head">
                <span class="mono">{reveal_hidden(&file.path)}</span>
                {line_counts(std::slice::from_ref(file))}
            </div>
            <pre class="diff" tabindex="0" inner_html=diff::to_html(&file.diff)></pre>
        </div>
    }
    .into_any()
}

fn details(row: Memo<Row>) -> AnyView {
    let first = row.get();
    let steps = view! { <div class="rows">{list(Signal::derive(move || row.get().steps))}</div> };
    let Some(call) = first.call().filter(|_| first.kind == Kind::Tool) else {
        return steps.into_any();
    };
    let request = match call.action {
        // The line above says it all.
        Action::Read { .. } => None,
        Action::Delegate { task } => {
            Some(markdown_view(call.input["prompt"].as_str().unwrap_or(task)))
        }
        action => Some(action_detail(action, call.input)),
    };
    // That an edit worked is all that its result says.
    let is_edit = matches!(call.action, Action::Edit { .. });
    let outcome = Memo::new(move |_| row.with(|row| (row.answer.clone(), row.result.clone())));
    let outcome = move || {
        let (answer, result) = outcome.get();
        let result = result.and_then(|event| match &event.body {
            EventBody::ToolResult(result) if result.is_error || !is_edit => Some(output(result)),
            _ => None,
        });
        (result, answer.map(|event| view! { <p class="step-note">{verdict(&event)}</p> }))
    };
    let review = match call.action {
        Action::Edit { files } => files.first().map(|file| {
            let href = git::changes_path(&OpenThread::get().id(), &file.path);
            view! { <p class="step-note"><a href=href>"Review in the Git tab"</a></p> }
        }),
        _ => None,
    };
    (request, steps, outcome, review).into_any()
}

fn output(result: &ToolResult) -> AnyView {
    if result.output.trim().is_empty() {
        return view! { <p class="step-note">"No output"</p> }.into_any();
    }
    let size = format::bytes(result.output_bytes.unwrap_or_default());
    let url = result.output_url.clone().filter(|url| url.starts_with("/api/"));
    let download = url.map(|url| {
        view! { <a href=url download="output.txt">{icon(Icon::DOWNLOAD)} {format!("Download all {size}")}</a> }
    });
    view! {
        <div class="code">
            <div class="code-head"><span>"output"</span> {download}</div>
            <pre class="output" tabindex="0" inner_html=ansi::to_html(&result.output)></pre>
        </div>
    }
    .into_any()
}

fn verdict(event: &Event) -> String {
    let EventBody::PermissionResponse(response) = &event.body else { return String::new() };
    let mut text = match (response.behavior, response.remember) {
        (Behavior::Deny, _) => "Denied".to_owned(),
        (Behavior::Allow, None) => "Allowed".to_owned(),
        (Behavior::Allow, Some(scope)) => format!("Allowed from now on in this {scope}"),
    };
    if let Actor::User { name, .. } = &event.actor {
        text.extend([" by ", name]);
    }
    if let Some(reason) = &response.reason {
        text.extend([": ", reason]);
    }
    text
}
