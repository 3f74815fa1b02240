//! A thread's tabs. Each has an address of its own, and covers the chat or is pinned beside it. The
//! chat stays in the page meanwhile, with its place and its draft.

use leptos::prelude::*;
use leptos_router::hooks::use_params_map;
use ongoing_types::Thread;

use super::OpenThread;
use crate::{
    browser::{self, storage},
    ui::*,
    workspace::thread_path,
};

pub struct Tab {
    /// Follows the thread's id in the address.
    pub slug: &'static str,
    pub title: &'static str,
    pub icon: Icon,
    pub offered: fn(&Thread) -> bool,
    /// Shown unless it is zero.
    pub badge: fn(&Thread) -> u32,
    /// Made each time that the tab comes into view, inside a column that scrolls. It must make no
    /// `Resource`, and should come from `deferred`.
    pub view: fn(OpenThread) -> AnyView,
}

/// The tabs after the chat's.
const TABS: &[&Tab] = &[
    &crate::approvals::TAB,
    &crate::files::TAB,
    &crate::git::TAB,
    &crate::console::terminal::TAB,
    &crate::console::preview::TAB,
    &crate::apps::TAB,
];

/// What the address has after the tab's slug, without the slash between. For a tab's view.
pub fn subpath(tab: &'static Tab) -> Memo<String> {
    let params = use_params_map();
    Memo::new(move |_| {
        let rest = params.read().get("rest").unwrap_or_default();
        let below = rest.strip_prefix(tab.slug).and_then(|rest| rest.strip_prefix('/'));
        below.unwrap_or_default().to_owned()
    })
}

pub(super) fn view(open: OpenThread) -> AnyView {
    let params = use_params_map();
    let current = Memo::new(move |_| {
        position(params.read().get("rest")?.split('/').next().unwrap_or_default())
    });
    let stored = RwSignal::new(None);
    browser::on_mount(move || stored.set(storage::get(PINNED).and_then(|slug| position(&slug))));
    let pinned = Memo::new(move |_| {
        stored.get().filter(|index: &usize| (TABS[*index].offered)(&open.thread.read()))
    });
    let shown = Memo::new(move |_| current.get().or(pinned.get()));
    let is_pinned = move || shown.get() == pinned.get();
    let toggle_pin = move |_| {
        let pin = shown.get().filter(|_| !is_pinned());
        storage::set(PINNED, pin.map_or("", |index| TABS[index].slug));
        stored.set(pin);
    };
    let link = move |index: Option<usize>| {
        let tab = index.map_or(&CHAT, |index| TABS[index]);
        let href = thread_path(&open.id()) + index.map_or("", |_| "/") + tab.slug;
        let is_current = move || current.get() == index;
        view! {
            <a
                href=href
                aria-current=move || is_current().then_some("page")
                hidden=move || !is_current() && !(tab.offered)(&open.thread.read())
            >
                {icon(tab.icon)} {tab.title}
                {counter(Signal::derive(move || (tab.badge)(&open.thread.read())))}
            </a>
        }
    };
    let links = [None].into_iter().chain((0..TABS.len()).map(Some)).map(link).collect_view();
    let pane = move |index: usize| {
        let tab = TABS[index];
        view! { <section class="pane tab" aria-label=tab.title>{untrack(|| (tab.view)(open))}</section> }
    };
    view! {
        <div class="thread-tabs">
            <nav class="tabs" aria-label="Thread">{links}</nav>
            <button
                type="button"
                class="icon-button pin"
                aria-label="Pin beside the chat"
                title=move || if is_pinned() { "Unpin" } else { "Pin beside the chat" }
                aria-pressed=move || is_pinned().to_string()
                hidden=move || shown.get().is_none()
                on:click=toggle_pin
            >
                {icon(Icon::PIN)}
            </button>
        </div>
        <div class="panes" class:away=move || current.get().is_some() class:pinned=move || pinned.get().is_some()>
            <div class="pane chat">{(CHAT.view)(open)}</div>
            {each(move || shown.get(), |index| *index, pane)}
        </div>
    }
    .into_any()
}

const PINNED: &str = "pinned-tab";

const CHAT: Tab = Tab {
    slug: "",
    title: "Chat",
    icon: Icon::CHAT,
    offered: |_| true,
    badge: |thread| thread.open_permissions,
    view: super::chat::view,
};

fn position(slug: &str) -> Option<usize> {
    TABS.iter().position(|tab| tab.slug == slug)
}
