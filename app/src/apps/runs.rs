//! An app's history, a page at a time. A run that began leads to its place in the transcript.

use futures::TryFutureExt;
use leptos::prelude::*;
use ongoing_types::*;

use super::{
    Card,
    chat::{cause, status_badge},
    section,
};
use crate::{api, settings::list, transcript::path_to, ui::*};

const RECENT: u32 = 5;
const EARLIER: u32 = 20;

pub fn view(card: Card) -> AnyView {
    // The cursors of the pages up to the one that is shown, and of the one after it.
    let (trail, next) = (RwSignal::new(Vec::<String>::new()), RwSignal::new(None));
    let load = move || {
        let cursor = trail.read().last().cloned();
        let limit = Some(if cursor.is_some() { EARLIER } else { RECENT });
        let query = RunQuery { cursor, limit };
        card.load(|thread, app| api::list_app_runs(thread, app, query)).map_ok(move |page| {
            next.set(page.next_cursor);
            page.items
        })
    };
    let show = move |runs: Vec<AppRun>| {
        let entries = runs.into_iter().map(|it| run(card, it)).collect();
        list(entries, || hint("None yet. Run starts one now."))
    };
    let older = move || {
        let cursor = next.get_untracked().filter(|it| trail.read_untracked().last() != Some(it));
        trail.write().extend(cursor);
    };
    let content = view! {
        {loaded(load, show)}
        <div class="app-actions" hidden=move || trail.read().is_empty() && next.read().is_none()>
            <span hidden=move || trail.read().is_empty()>
                {button("quiet small", "Newer runs", move || _ = trail.write().pop())}
            </span>
            <span hidden=move || next.read().is_none()>{button("quiet small", "Older runs", older)}</span>
        </div>
    };
    section("Runs", content.into_any())
}

fn run(card: Card, run: AppRun) -> AnyView {
    let title = view! {
        <strong>{cause(run.trigger, run.trigger_name.as_deref())}</strong> " " {local_time(run.due_at)}
    };
    let title = match run.seq {
        None => title.into_any(),
        Some(seq) => {
            let href = path_to(&card.open.id(), seq);
            // Following a link to the address that is shown already would move nothing.
            let again = move |_| {
                if window().location().pathname() == Ok(path_to(&card.open.id(), seq)) {
                    card.open.feed.jump_to(seq, None);
                }
            };
            view! { <a class="whole-entry" href=href title="Show it in the chat" on:click=again>{title}</a> }
                .into_any()
        }
    };
    view! {
        <li class="app-run">
            <div>{title} " " <small>{run.summary}</small></div>
            {status_badge(run.status)}
        </li>
    }
    .into_any()
}
