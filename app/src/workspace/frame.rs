//! The sidebar beside the page. On a narrow screen it is a drawer over the page.

use leptos::{ev::KeyboardEvent, prelude::*};
use leptos_router::{components::Outlet, hooks::use_location};

use super::{Workspace, loading, sidebar};
use crate::{
    browser,
    commands::{Command, Commands},
    ui::{Icon, Ui, button, counter, effect, icon_button, spinner},
};

/// The same width as in `style/`.
const NARROW: &str = "(max-width: 760px)";

#[component]
pub fn Frame() -> AnyView {
    loading::start();
    let (commands, dialogs) = (Commands::provide(), Ui::get().dialogs);
    let (collapsed, drawer) = (RwSignal::new(false), RwSignal::new(false));
    commands.offer(Command::ToggleSidebar, move || {
        let state = if browser::matches_media(NARROW) { drawer } else { collapsed };
        state.update(|on| *on = !*on);
    });
    let path = use_location().pathname;
    effect(move || {
        // Read, not only tracked: a memo announces a change when it is first computed.
        drop(path.read());
        drawer.set(false);
        dialogs.close();
    });
    Effect::new(move |was_open: Option<bool>| {
        let target = match (was_open, drawer.get()) {
            (_, true) => Some(".sidebar a"),
            (Some(true), false) => Some(".sidebar-opener button"),
            _ => None,
        };
        if let (Some(target), Some(body)) = (target, document().body()) {
            request_animation_frame(move || _ = browser::find(&body, target).map(|it| it.focus()));
        }
        drawer.get()
    });
    let close_on_escape = move |event: KeyboardEvent| {
        if drawer.get() && !event.default_prevented() && event.key() == "Escape" {
            event.prevent_default();
            drawer.set(false);
        }
    };
    // A link to the page that is already shown changes no path.
    let close_on_link = move |event: leptos::ev::MouseEvent| {
        if browser::closest(&event, "a").is_some() {
            drawer.set(false);
        }
    };
    view! {
        <div class="frame" class:collapsed=collapsed class:drawer-open=drawer>
            <nav
                class="sidebar"
                aria-label="Threads"
                on:keydown=close_on_escape
                on:click=close_on_link
            >
                {loading::part(sidebar::view)}
            </nav>
            <div class="scrim" on:click=move |_| drawer.set(false)></div>
            <main inert=drawer>
                <Outlet />
            </main>
            <div class="overlays">{loading::part(overlays)}</div>
        </div>
    }
    .into_any()
}

/// The bar at the top of a page, with the way back to the sidebar.
pub fn page_header(content: AnyView) -> AnyView {
    let commands = Commands::get();
    let toggle = move || commands.run(Command::ToggleSidebar);
    view! {
        <header class="page-header">
            <span class="sidebar-opener">
                {icon_button(Icon::SIDEBAR, "Show the sidebar", toggle)}
                {counter(Workspace::get().waiting.into())}
            </span>
            {content}
        </header>
    }
    .into_any()
}

fn overlays() -> AnyView {
    let live = Workspace::get().live;
    view! {
        <div role="status">
            <Show when=move || live.lost.get()>
                <div class="connection">
                    {spinner()} "Connection lost. Reconnecting…"
                    {button("quiet small", "Try now", move || live.retry_now())}
                </div>
            </Show>
        </div>
        {Ui::get().dialogs.view()}
    }
    .into_any()
}
