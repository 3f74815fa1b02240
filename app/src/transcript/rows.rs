//! The rows of the transcript, other than tool calls.

use leptos::prelude::*;
use ongoing_types::*;

use super::{
    fold::{Kind, Row, describe},
    tools, turn,
};
use crate::{
    approvals, apps,
    commands::{Command, Commands},
    files,
    text::{ansi, markdown},
    thread::OpenThread,
    ui::*,
};

/// A longer message, such as a pasted log, is folded so that it does not bury the conversation.
const LONG_MESSAGE_LINES: usize = 24;
const LONG_MESSAGE_BYTES: usize = 3_000;

/// A row's elements are made once and then updated, so that what the reader opened stays open.
pub fn list(rows: Signal<Vec<Row>>) -> AnyView {
    let open = OpenThread::get();
    let row = move |first: Row| {
        let (key, kind) = (first.key, first.kind);
        let row = Memo::new(move |previous: Option<&Row>| {
            let rows = rows.read();
            let current =
                rows.binary_search_by_key(&key, |row| row.key).ok().map(|index| &rows[index]);
            current.filter(|row| row.kind == kind).or(previous).unwrap_or(&first).clone()
        });
        let content = match kind {
            Kind::Plain => dynamic(move || plain(&row.read().event)),
            Kind::Tool | Kind::Lookups => tools::view(row),
            Kind::Decision => approvals::row(Signal::derive(move || {
                row.read().decision().cloned().expect("a row keeps its kind")
            })),
        };
        let is_undone = Signal::derive(move || open.is_undone(key));
        view! { <div class="row" class:undone=is_undone data-seq=key>{content}</div> }
    };
    each(move || rows.get(), |row| (row.key, row.kind), row)
}

/// A person's message, with a line of small print below it.
pub fn own_message(text: String, attachments: AnyView, footer: AnyView) -> AnyView {
    let is_blank = text.is_empty();
    let is_long = text.len() > LONG_MESSAGE_BYTES || text.lines().nth(LONG_MESSAGE_LINES).is_some();
    let folded = RwSignal::new(is_long);
    let unfold = dynamic(move || {
        folded.get().then(|| button("quiet small unfold", "Show all", move || folded.set(false)))
    });
    view! {
        <div class="message">
            {attachments}
            <p class="bubble" class:folded=folded hidden=is_blank>{text}</p>
            {unfold}
            <div class="message-footer">{footer}</div>
        </div>
    }
    .into_any()
}

/// One quiet line. What it opens to is rendered only while it is open.
pub fn disclosure(line: AnyView, details: impl Fn() -> AnyView + Send + Sync + 'static) -> AnyView {
    let open = RwSignal::new(false);
    let details: Box<dyn Fn() -> AnyView + Send + Sync> = Box::new(details);
    view! {
        <button
            type="button"
            class="step-line"
            aria-expanded=move || open.get().to_string()
            on:click=move |_| open.update(|open| *open = !*open)
        >
            {line}
            <span class="chevron">{icon(Icon::CHEVRON_RIGHT)}</span>
        </button>
        {dynamic(move || open.get().then(|| view! { <div class="step-details">{untrack(&details)}</div> }))}
    }
    .into_any()
}

pub fn markdown_view(text: &str) -> AnyView {
    view! { <div class="markdown" inner_html=markdown::to_html(text)></div> }.into_any()
}

fn plain(event: &Event) -> AnyView {
    let aside = |text: String| view! { <p class="aside">{text}</p> }.into_any();
    let failure = |what: &str, cause: &Option<String>| {
        format!("{what} {}", ansi::strip(cause.as_deref().unwrap_or_default()))
    };
    let seq = event.seq.unwrap_or_default();
    match &event.body {
        EventBody::Message { text, attachments, .. } => message(event, text.clone(), attachments),
        EventBody::Text(block) => {
            let (text, turn) = (block.text.clone(), event.turn_id.clone());
            let (open, dialogs) = (OpenThread::get(), Ui::get().dialogs);
            let is_offered = Memo::new(move |_| open.may_fork() && !open.is_undone(seq));
            let fork = dynamic(move || {
                let turn = turn.clone();
                let fork = move || open.fork(dialogs, turn.clone());
                is_offered.get().then(|| icon_button(Icon::BRANCH, "Fork from here", fork))
            });
            view! {
                <div class="reply">
                    {markdown_view(&block.text)}
                    <div class="reply-actions">{copy_button("Copy reply", move || text.clone())} {fork}</div>
                </div>
            }
            .into_any()
        }
        EventBody::Thinking(block) => {
            let text = block.text.clone();
            let line = view! { {icon(Icon::THOUGHT)} <span>"Thought"</span> };
            disclosure(line.into_any(), move || markdown_view(&text))
        }
        EventBody::Plan { steps } => plan(steps),
        EventBody::Undelivered { text, status, .. } => undelivered(text.clone(), *status),
        EventBody::TurnCompleted { turn_id, status, error, changed_files, .. } => {
            let outcome = match status {
                TurnStatus::Completed => ().into_any(),
                TurnStatus::Interrupted => aside("Stopped".to_owned()),
                TurnStatus::Failed => {
                    notice(Tone::Danger, failure("The turn failed.", error), Some(retry(seq)))
                }
            };
            vec![outcome, turn::footer(turn_id, seq, *changed_files)].into_any()
        }
        EventBody::Rewound { undone_turn_ids, .. } => turn::rewound(seq, undone_turn_ids.len()),
        EventBody::RewindUndone { .. } => aside("The rewind was undone".to_owned()),
        EventBody::State { reason, .. } => {
            notice(Tone::Danger, failure("The agent could not start.", reason), Some(start_again()))
        }
        EventBody::Settings(change) => aside(describe(change)),
        EventBody::DecisionClosed(decision) => aside(approvals::closing(decision)),
        EventBody::Forked { from, to, title, by_recap, .. } => {
            let (before, other, name, after) = match (*from == event.thread_id, by_recap) {
                (true, _) => ("The work went on in ", to, "another thread", ""),
                (_, true) => ("Forked from ", from, &**title, ". The agent knows it from a recap."),
                (_, false) => ("Forked from ", from, &**title, ". The agent remembers it."),
            };
            let link = view! { <a href=crate::workspace::thread_path(other)>{name.to_owned()}</a> };
            view! { <p class="aside"><span>{before} {link} {after}</span></p> }.into_any()
        }
        EventBody::Guardrail { message, .. } => aside(message.clone()),
        EventBody::AuthRequired { message } => aside(message.clone()),
        EventBody::Notice { message } => notice(Tone::Neutral, ansi::strip(message), None),
        EventBody::Error { message } => notice(Tone::Danger, ansi::strip(message), None),
        _ => apps::chat::row(event),
    }
}

fn message(event: &Event, text: String, attachments: &[Attachment]) -> AnyView {
    let author = match &event.actor {
        Actor::User { id, name } if !OpenThread::get().workspace.is_me(id) => Some(name.clone()),
        _ => None,
    };
    let copied = text.clone();
    let footer = view! {
        {author}
        <span class="on-hover">{local_time(event.ts)} {copy_button("Copy message", move || copied.clone())}</span>
    };
    own_message(text, files::attachments(attachments), footer.into_any())
}

fn plan(steps: &[PlanStep]) -> AnyView {
    let done = steps.iter().filter(|step| step.status == StepStatus::Completed).count();
    let step = |step: &PlanStep| {
        let (symbol, label) = match step.status {
            StepStatus::Pending => (Icon::CIRCLE, "To do"),
            StepStatus::InProgress => (Icon::HALF, "In progress"),
            StepStatus::Completed => (Icon::DONE, "Done"),
        };
        view! {
            <li class=step.status.as_str()>
                <span role="img" aria-label=label>{icon(symbol)}</span>
                {step.text.clone()}
            </li>
        }
    };
    view! {
        <div class="plan">
            <p><strong>"Plan"</strong> {format!("{done} of {} done", steps.len())}</p>
            <ul>{steps.iter().map(step).collect_view()}</ul>
        </div>
    }
    .into_any()
}

fn undelivered(text: String, status: UndeliveredStatus) -> AnyView {
    let open = OpenThread::get();
    let what = match status {
        UndeliveredStatus::Cancelled => "The agent was stopped before it took this message:",
        UndeliveredStatus::Unconfirmed => "The agent may not have received this message:",
    };
    let excerpt: String = text.chars().take(200).collect();
    let ellipsis = if excerpt.len() < text.len() { "…" } else { "" };
    let resent = RwSignal::new(false);
    let action = move || {
        let text = text.clone();
        let resend = move || {
            resent.set(true);
            open.send(text.clone());
        };
        (open.can_act.get() && !resent.get()).then(|| button("small", "Resend", resend))
    };
    notice(Tone::Warning, format!("{what} “{excerpt}{ellipsis}”"), Some(action.into_any()))
}

fn start_again() -> AnyView {
    let (open, commands) = (OpenThread::get(), Commands::get());
    let failed = move || open.can_act.get() && open.thread.read().state == ThreadState::SpawnFailed;
    view! { <Show when=failed>{button("small", "Try again", move || commands.run(Command::Wake))}</Show> }
        .into_any()
}

/// For the turn that ended with this event, until anything else is done in the thread.
fn retry(seq: u64) -> AnyView {
    let open = OpenThread::get();
    let is_offered = Memo::new(move |_| {
        let is_at_rest = open.thread.with(|thread| !thread.busy && thread.hold.is_none());
        is_at_rest && open.can_act.get() && !open.is_undone(seq) && open.feed.ends_with_turn(seq)
    });
    let send = move || open.send("Try again, from where you stopped.".to_owned());
    dynamic(move || is_offered.get().then(|| button("small", "Try again", send)))
}
