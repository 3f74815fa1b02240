//! The dialog that says what a thread runs with, where, and what it has used.

use leptos::prelude::*;
use ongoing_types::*;

use super::OpenThread;
use crate::{ui::*, workspace::Status};

pub fn view(open: OpenThread) -> AnyView {
    let owner =
        open.workspace.people.name_of(Signal::stored(Some(open.thread.get_untracked().owner_id)));
    let rows = move || {
        let facts = facts(open, open.thread.get(), owner.get());
        let row = |(name, value): (&'static str, Option<AnyView>)| {
            Some(view! { <div><dt>{name}</dt><dd>{value?}</dd></div> })
        };
        facts.into_iter().filter_map(row).collect_view()
    };
    let id = move || open.id().to_string();
    view! {
        <dl class="facts thread-details">
            {dynamic(rows)}
            <div><dt>"Id"</dt><dd><code>{id()}</code> {copy_button("Copy the id", id)}</dd></div>
        </dl>
    }
    .into_any()
}

/// One without a value is left out.
fn facts(
    open: OpenThread,
    thread: Thread,
    owner: Option<String>,
) -> Vec<(&'static str, Option<AnyView>)> {
    let (workspace, usage) = (open.workspace, thread.usage);
    let text = |text: String| Some(text.into_any());
    let state = Status::of(&thread, false).label().to_owned();
    let state = Vec::from_iter([state].into_iter().chain(thread.state_reason)).join(" · ");
    let source = match thread.provider_id.is_subscription() {
        true => Some(format!("Its owner’s {} subscription", thread.agent.subscription())),
        false => {
            let providers = workspace.providers.get();
            providers.into_iter().find(|it| it.id == thread.provider_id).map(|it| it.name)
        }
    };
    let projects = workspace.projects.get();
    let project = match projects.into_iter().find(|it| Some(&it.id) == thread.project_id.as_ref()) {
        Some(Project { id, name, .. }) => {
            Some(view! { <a href=format!("/settings/projects/{id}")>{name}</a> }.into_any())
        }
        None => thread.ephemeral.then(|| "None: its files go when it sleeps".into_any()),
    };
    let [sent, cached, written] =
        [usage.input_tokens, usage.cached_input_tokens, usage.output_tokens].map(format::compact);
    let cost = usage.cost_usd.map(|cost| format::dollars(cost) + ", by the agent’s own estimate");
    vec![
        ("State", text(state)),
        ("Agent", text(thread.agent.product().to_owned())),
        ("Provider", source.and_then(text)),
        ("Model", text(thread.model.unwrap_or_else(|| "The default".to_owned()))),
        ("Project", project),
        ("Region", workspace.region_name(&thread.region_id).and_then(text)),
        ("Owner", text(owner.unwrap_or_default())),
        ("Tokens", text(format!("{sent} in ({cached} cached), {written} out"))),
        ("Cost", cost.and_then(text)),
        ("Started", Some(local_time(thread.created_at))),
        (
            "Ends if unused",
            (thread.state != ThreadState::Ended).then(|| local_time(thread.expires_at)),
        ),
    ]
}
