//! The palette's search of every title and message.

use std::{sync::Arc, time::Duration};

use leptos::{
    prelude::*,
    task::{spawn_local, spawn_local_scoped_with_cancellation},
};
use ongoing_types::*;

use super::palette::{Choice, Palette, THREADS_SHOWN};
use crate::{
    api, browser,
    transcript::path_to,
    ui::{Icon, dynamic, effect, local_time},
    workspace::{Workspace, thread_path},
};

const MESSAGES_SHOWN: usize = 20;
const TYPING_PAUSE: Duration = Duration::from_millis(120);
/// More would not narrow a search, and might not fit in an address.
const QUERY_CHARS: usize = 500;

/// Adds what the server finds to the palette's choices, and is the line below them.
pub fn search(Palette { query, found, choices }: Palette) -> AnyView {
    let (workspace, searching, remark) =
        (Workspace::get(), RwSignal::new(false), RwSignal::new(None));
    effect(move || {
        let words: String = query.read().trim().chars().take(QUERY_CHARS).collect();
        searching.set(!words.is_empty());
        remark.set(None);
        if words.is_empty() {
            return found.set(Vec::new());
        }
        spawn_local_scoped_with_cancellation(async move {
            browser::sleep(TYPING_PAUSE).await;
            let (matches, problem) = match ask(&words).await {
                Ok(answer) => answer,
                Err(error) => {
                    browser::sign_in_if_needed(&error);
                    (Vec::new(), Some(format!("Messages could not be searched. {}", error.message)))
                }
            };
            let listed = untrack(|| workspace.threads.recent(&words));
            let is_listed = |it: &SearchMatch| {
                it.seq.is_none() && listed.iter().take(THREADS_SHOWN).any(|t| t.id == it.thread_id)
            };
            let new = matches.into_iter().filter(|it| !is_listed(it));
            found.set(new.map(|it| choice(workspace, it)).collect());
            remark.set(problem);
            searching.set(false);
        });
    });
    let note = move || {
        let without_any =
            if searching.get() { "Searching…" } else { "Nothing matches. Try fewer words." };
        let text = remark.get().or(choices.read().is_empty().then(|| without_any.to_owned()));
        text.map(|text| view! { <p class="menu-note">{text}</p> })
    };
    view! { <div role="status">{dynamic(note)}</div> }.into_any()
}

/// Some titles and then some messages, and what there is to say about them.
async fn ask(words: &str) -> Result<(Vec<SearchMatch>, Option<String>), ApiError> {
    let of = |kind, limit: usize| {
        let (q, kind, limit) = (words.to_owned(), Some(kind), Some(limit as u32));
        api::search_threads(SearchQuery { q, kind, limit, cursor: None })
    };
    let (titles, messages) = futures::try_join!(
        of(MatchKind::Title, THREADS_SHOWN),
        of(MatchKind::Message, MESSAGES_SHOWN)
    )?;
    let remark = match (messages.indexing, messages.next_cursor.or(titles.next_cursor)) {
        (true, _) => Some("Threads are still being indexed, so some matches may be missing."),
        (_, Some(_)) => Some("These are the newest matches. Add a word to find others."),
        _ => None,
    };
    Ok(([titles.items, messages.items].concat(), remark.map(str::to_owned)))
}

fn choice(workspace: Workspace, found: SearchMatch) -> Choice {
    let SearchMatch { thread_id, thread_title, seq, author, ts, snippet, .. } = found;
    let chat = thread_path(&thread_id);
    let marked = snippet.iter().rev().filter(|part| part.is_match);
    let word = marked.max_by_key(|part| part.text.len()).map_or("", |part| &part.text);
    let word = String::from(js_sys::encode_uri_component(word));
    let path = seq.map_or(chat.clone(), |seq| format!("{}/{word}", path_to(&thread_id, seq)));
    let run = Arc::new(move || {
        let (chat, path) = (chat.clone(), path.clone());
        spawn_local(async move {
            // The transcript follows changes of the address, and the reader may have scrolled away.
            if window().location().pathname().is_ok_and(|here| here == path) {
                workspace.go(&chat);
                browser::sleep(Duration::ZERO).await;
            }
            workspace.go(&path);
        });
    });
    let detail = move || {
        let part = |SnippetPart { text, is_match }| match is_match {
            true => view! { <mark>{text}</mark> }.into_any(),
            false => text.into_any(),
        };
        view! {
            " "
            <span class="match-source">{author.clone()} " · " {local_time(ts)}</span>
            " "
            <span class="snippet">{snippet.iter().cloned().map(part).collect_view()}</span>
        }
        .into_any()
    };
    let (icon, detail) = seq.map_or((Icon::CHAT, None), |_| (Icon::SEARCH, Some(detail.into())));
    Choice { icon, label: thread_title, detail, command: None, run }
}
