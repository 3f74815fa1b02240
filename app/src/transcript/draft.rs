//! The block that the agent is writing. Only its last Markdown block is rendered again as it grows.

use leptos::{html, prelude::*};
use ongoing_types::Delta;

use crate::{
    text::markdown,
    ui::{Icon, dynamic, icon},
};

pub fn view(draft: RwSignal<Delta>) -> AnyView {
    let (finished, growing) = (NodeRef::<html::Div>::new(), NodeRef::<html::Div>::new());
    Effect::new(move |rendered: Option<String>| {
        let mut rendered = rendered.unwrap_or_default();
        let (Some(finished), Some(growing)) = (finished.get(), growing.get()) else {
            return rendered;
        };
        let draft = draft.read();
        let text = if draft.thinking { "" } else { &draft.text };
        if !text.starts_with(&rendered) {
            rendered.clear();
            finished.set_inner_html("");
        }
        let fresh = &text[rendered.len()..];
        let (blocks, rest) = fresh.split_at(markdown::finished_length(fresh));
        if !blocks.is_empty() {
            _ = finished.insert_adjacent_html("beforeend", &markdown::to_html(blocks));
        }
        growing.set_inner_html(&markdown::to_html(rest));
        rendered + blocks
    });
    let writing = move || !draft.read().thinking && !draft.read().text.is_empty();
    let thought = Memo::new(move |_| {
        let draft = draft.read();
        let line = draft.text.lines().rfind(|line| !line.trim().is_empty());
        line.filter(|_| draft.thinking).map(|line| line.replace("**", ""))
    });
    view! {
        <div class="row step-line" hidden=move || thought.read().is_none()>
            {icon(Icon::THOUGHT)} <span>"Thinking"</span>
            <span class="truncate">{dynamic(move || thought.get())}</span>
        </div>
        <div class="row reply draft" hidden=move || !writing()>
            <div class="markdown" node_ref=finished></div>
            <div class="markdown" node_ref=growing></div>
        </div>
    }
    .into_any()
}
