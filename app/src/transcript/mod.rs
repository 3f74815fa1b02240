//! A thread's log on screen. `window` holds a bounded stretch of it, `fold` turns that into rows,
//! `feed` keeps it current, and `viewport` leaves the scrolling to the reader.

mod draft;
mod feed;
mod fold;
mod rows;
mod tools;
mod turn;
mod viewport;
mod window;

pub use feed::Feed;
use leptos::prelude::*;
use leptos_router::hooks::use_params_map;
use ongoing_types::ThreadId;
pub use rows::{disclosure, markdown_view, own_message};
pub use tools::{action_detail, own_wording};
pub use turn::OpenTurn;
use window::Direction;
pub use window::FIRST_PAGE;

use crate::{ui::*, workspace::thread_path};

/// The address of a thread's chat, scrolled to an event. A further segment names a word in it.
pub fn path_to(thread: &ThreadId, seq: u64) -> String {
    format!("{}/at/{seq}", thread_path(thread))
}

/// `tail` comes after the log: what is not in it yet.
pub fn view(feed: Feed, tail: AnyView) -> AnyView {
    let viewport = feed.viewport;
    viewport.start(move || feed.page_if_near());
    follow_address(feed);
    let at_end = Memo::new(move |_| !feed.is_behind());
    // What opens should unfold below the pointer, rather than push the row up and away.
    let hold_still = move |event: leptos::ev::MouseEvent| {
        if crate::browser::closest(&event, "[aria-expanded=false]").is_some() {
            viewport.following.set(false);
        }
    };
    view! {
        <div class="transcript-area">
            <section
                class="transcript"
                aria-label="Conversation"
                tabindex="0"
                node_ref=viewport.scroller
                on:scroll=move |_| {
                    viewport.scrolled();
                    feed.page_if_near();
                }
                on:click:capture=hold_still
            >
                <div class="column" node_ref=viewport.content>
                    {edge(feed, Direction::Older, "Show earlier messages")}
                    <div class="rows">{rows::list(feed.rows.into())}</div>
                    {edge(feed, Direction::Newer, "Show later messages")}
                    <div class="rows" hidden=move || !at_end.get()>{draft::view(feed.draft)} {tail}</div>
                </div>
            </section>
            <button
                type="button"
                class="icon-button jump"
                aria-label="Jump to the latest"
                title="Jump to the latest"
                hidden=move || viewport.following.get() && at_end.get()
                on:click=move |_| feed.jump_to_end()
            >
                {icon(Icon::ARROW_DOWN)}
            </button>
        </div>
    }
    .into_any()
}

fn follow_address(feed: Feed) {
    let (params, hydrated) = (use_params_map(), Ui::get().hydrated);
    effect(move || {
        let rest = params.read().get("rest").filter(|_| hydrated.get()).unwrap_or_default();
        let mut parts = rest.split('/');
        if let (Some("at"), Some(Ok(seq))) = (parts.next(), parts.next().map(str::parse)) {
            feed.jump_to(seq, parts.next().map(str::to_owned));
        }
    });
}

/// Where the window ends before the log does. Scrolling near it usually loads more unasked.
fn edge(feed: Feed, direction: Direction, label: &'static str) -> AnyView {
    let more = Memo::new(move |_| feed.window.read().has_more(direction));
    let load = move || feed.page(direction);
    let content = move || match feed.paging.error.get() {
        Some(error) => {
            notice(Tone::Danger, error.message, Some(button("small", "Try again", load)))
        }
        None if feed.paging.busy.get() => spinner(),
        None => button("quiet small", label, load),
    };
    dynamic(move || more.get().then(|| view! { <div class="edge">{dynamic(content)}</div> }))
}

#[cfg(test)]
mod tests;
