//! A decision in the chat: one row where it was asked, which later shows its outcome.

use leptos::{prelude::*, task::spawn_local};
use ongoing_types::*;

use super::{card, is_open, path_of, supersedes};
use crate::{
    api,
    thread::OpenThread,
    ui::{dynamic, effect},
};

/// `logged` is the latest copy in the loaded stretch of the log. The outcome may lie beyond that.
pub fn row(logged: Signal<Decision>) -> AnyView {
    let open = OpenThread::get();
    let fetched = RwSignal::new(None);
    let decision = Memo::new(move |_| {
        let logged = logged.get();
        fetched.get().filter(|fetched| supersedes(fetched, &logged)).unwrap_or(logged)
    });
    let open_beyond =
        Memo::new(move |_| open.feed.is_behind().then(|| open.thread.read().open_decisions));
    effect(move || {
        let known = decision.get_untracked();
        if open_beyond.get().is_some() && is_open(&known) {
            spawn_local(async move {
                if let Ok(current) = api::get_decision(known.thread.thread_id, known.id).await {
                    fetched.try_set(Some(current));
                }
            });
        }
    });
    let content = move || {
        let decision = decision.get();
        let (style, label) =
            if is_open(&decision) { ("small primary", "Open") } else { ("small quiet", "View") };
        view! {
            <div class=format!("{} decision-row", card::class(&decision))>
                <div>
                    {card::head(&decision)}
                    <strong>{decision.question.title.clone()}</strong>
                    {card::outcome(&decision)}
                </div>
                <a class=format!("button {style}") href=path_of(&decision)>{label}</a>
            </div>
        }
    };
    dynamic(content)
}
