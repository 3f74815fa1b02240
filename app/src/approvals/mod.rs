//! What waits for a person's answer: the page across threads, a thread's tab, and the chat's row.
//! `queue` keeps a list current, `card` shows one decision of it, and `answer` is that card's form.

mod answer;
mod card;
mod queue;
mod row;
mod unsent;
mod wording;

use leptos::prelude::*;
use leptos_router::hooks::use_query_map;
use ongoing_types::*;
use queue::{Batch, Queue, Source};
pub use row::row;
pub use wording::closing;

use crate::{
    deferred,
    settings::mail_is_delivered,
    thread::{
        OpenThread,
        tabs::{Tab, subpath},
    },
    ui::*,
    workspace::{Workspace, page_header, page_with, thread_path},
};

pub const PATH: &str = "/approvals";

pub const TAB: Tab = Tab {
    slug: "approvals",
    title: "Approvals",
    icon: Icon::INBOX,
    offered: |thread| thread.has_decisions,
    badge: |thread| thread.open_decisions,
    view: deferred::approvals_tab,
};

#[component]
pub fn ApprovalsPage() -> AnyView {
    let query = use_query_map();
    let load = |scope: String| async move {
        let scope = scope.parse().unwrap_or_default();
        Ok((scope, Source::Across(scope).first_page().await?))
    };
    page_with(Signal::derive(move || query.read().get("scope").unwrap_or_default()), load, page)
}

fn page((scope, batch): (Scope, Batch)) -> AnyView {
    set_title("Approvals");
    let workspace = Workspace::get();
    let switch = move |(label, other): (&'static str, Scope)| {
        view! {
            <button
                type="button"
                aria-pressed=(other == scope).to_string()
                on:click=move |_| workspace.go(&format!("{PATH}?scope={other}"))
            >
                {label}
            </button>
        }
    };
    let switches = [("My threads", Scope::Mine), ("All I can answer", Scope::Answerable)];
    let header = view! {
        <h1>"Approvals"</h1>
        <div class="segments scopes" role="group" aria-label="Whose questions">{switches.map(switch)}</div>
    };
    let queue = Queue::new(Source::Across(scope), Some(batch));
    view! {
        {page_header(header.into_any())}
        <div class="pane tab">
            <div class="column approvals">{queue.view(Signal::stored(true))} {digest_note()}</div>
        </div>
    }
    .into_any()
}

pub fn tab(open: OpenThread) -> AnyView {
    let content = move |subpath: String| {
        let (source, back) = match subpath.parse() {
            Ok(id) => {
                let all = format!("{}{PATH}", thread_path(&open.id()));
                let back = view! { <a class="button quiet small" href=all>"All of this thread’s decisions"</a> };
                (Source::One(open.id(), id), Some(back))
            }
            Err(_) => (Source::Thread(open.id()), None),
        };
        let queue = Queue::new(source, None);
        view! { <div class="column approvals">{queue.view(open.can_act.into())} {back}</div> }
            .into_any()
    };
    keyed(subpath(&TAB).into(), content)
}

/// Promises the digest only once it is known that mail is delivered.
fn digest_note() -> AnyView {
    let delivers = mail_is_delivered();
    let text = move || {
        delivers.get().map(|delivers| match delivers {
            true => "What your threads leave open for two hours is mailed to you in one digest. ",
            false => "No mail server is set up, so you get no digest of what stays open. ",
        })
    };
    view! {
        <p class="footnote" hidden=move || delivers.get().is_none()>
            {dynamic(text)} <a href="/settings/mail">"Mail settings"</a>
        </p>
    }
    .into_any()
}

fn path_of(decision: &Decision) -> String {
    format!("{}{PATH}/{}", thread_path(&decision.thread.thread_id), decision.id)
}

fn is_open(decision: &Decision) -> bool {
    decision.status == DecisionStatus::Open
}

/// Copies arrive by several ways and in any order. A decision only ever gains time, or closes.
fn supersedes(new: &Decision, old: &Decision) -> bool {
    new.id == old.id && is_open(old) && (!is_open(new) || new.expires_at > old.expires_at)
}
