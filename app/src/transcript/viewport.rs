//! Scrolling belongs to the reader: the view follows output only from the bottom, and keeps their
//! place when rows come and go above it.

use leptos::{html, prelude::*};
use wasm_bindgen::{JsCast, closure::Closure};
use web_sys::{HtmlElement, ResizeObserver};

use super::window::Direction;
use crate::browser;

/// How close to the bottom, in pixels, a reader who scrolls down must come to follow again.
const CATCH_UP: i32 = 48;
/// Scroll positions are rounded.
const ROUNDING: i32 = 2;
const ROOM_ABOVE_A_MATCH: f64 = 96.0;

#[derive(Clone, Copy)]
pub struct Viewport {
    pub scroller: NodeRef<html::Section>,
    pub content: NodeRef<html::Div>,
    pub following: RwSignal<bool>,
    /// The position last seen or set. A difference from it is the reader's doing.
    top: StoredValue<i32>,
    heading: StoredValue<Direction>,
}

#[derive(Default)]
pub struct Place {
    /// Those in view, and where each was.
    rows: Vec<(HtmlElement, f64)>,
    /// A list moves rows to make room for others, which takes the focus from them.
    focused: Option<HtmlElement>,
}

impl Viewport {
    pub fn new() -> Self {
        Self {
            scroller: NodeRef::new(),
            content: NodeRef::new(),
            following: RwSignal::new(true),
            top: StoredValue::new(0),
            heading: StoredValue::new(Direction::Older),
        }
    }

    pub fn start(self, resized: impl Fn() + Copy + 'static) {
        browser::on_mount(move || {
            let (Some(scroller), Some(content)) = (self.scroller.get(), self.content.get()) else {
                return;
            };
            // Until now a reversed column kept the end in view, counting positions from there.
            let from_end = scroller.scroll_top();
            _ = scroller.class_list().add_1("live");
            self.scroll_to(
                &scroller,
                scroller.scroll_height() - scroller.client_height() + from_end,
            );
            self.following.set(from_end >= -ROUNDING);

            let callback = Closure::<dyn Fn()>::new(move || {
                self.keep_up();
                resized();
            });
            if let Ok(observer) = ResizeObserver::new(callback.as_ref().unchecked_ref()) {
                observer.observe(&scroller);
                observer.observe(&content);
                let watching = send_wrapper::SendWrapper::new((observer, callback));
                on_cleanup(move || watching.0.disconnect());
            }
        });
    }

    pub fn follow(self) {
        self.following.set(true);
        self.keep_up();
    }

    pub fn scrolled(self) {
        let Some(scroller) = self.scroller.get_untracked() else { return };
        let moved = scroller.scroll_top() - self.top.get_value();
        self.top.set_value(scroller.scroll_top());
        let below = room(&scroller, Direction::Newer);
        // Content that shrinks moves the position up too, but leaves it at the bottom.
        if moved < 0 && below > ROUNDING {
            self.heading.set_value(Direction::Older);
            self.set_following(false);
        } else if moved > 0 {
            self.heading.set_value(Direction::Newer);
            if below < CATCH_UP {
                self.set_following(true);
            }
        }
    }

    /// Whether to load more in that direction. Into a full window, that drops rows at the other
    /// end, which must then be out of sight.
    pub fn wants(self, direction: Direction, is_full: bool) -> bool {
        let Some(scroller) = self.scroller.get_untracked() else { return false };
        let near = |direction| room(&scroller, direction) < scroller.client_height();
        let (other, caught_up) = match direction {
            Direction::Older => (Direction::Newer, false),
            Direction::Newer => (Direction::Older, self.following.get_untracked()),
        };
        near(direction)
            && (caught_up || self.heading.get_value() == direction)
            && !(is_full && near(other))
    }

    pub fn place(self) -> Place {
        let Some(scroller) = self.scroller.get_untracked() else { return Place::default() };
        let view = scroller.get_bounding_client_rect();
        let rows = browser::find_all(&scroller, ".column > .rows > .row").into_iter();
        let rows = rows.map(|row| (row.get_bounding_client_rect(), row));
        let visible =
            rows.filter(|(rect, _)| rect.bottom() > view.top() && rect.top() < view.bottom());
        let rows = visible.map(|(rect, row)| (row, rect.top())).collect();
        Place { rows, focused: browser::find(&scroller, ".row :focus") }
    }

    pub fn return_to(self, place: Place) {
        let Some(scroller) = self.scroller.get_untracked() else { return };
        _ = place.focused.map(|element| element.focus());
        // A row at the window's edge may have been folded into another.
        if let Some((row, top)) = place.rows.iter().find(|(row, _)| row.is_connected()) {
            let shift = row.get_bounding_client_rect().top() - top;
            self.scroll_to(&scroller, scroller.scroll_top() + shift.round() as i32);
            self.set_following(room(&scroller, Direction::Newer) <= ROUNDING);
        }
    }

    /// Brings a row to the top, and gives its link the focus. With a word, it marks the paragraph
    /// that has it instead, and leaves some room above that.
    pub fn reveal(self, seq: u64, word: Option<&str>) {
        let Some(scroller) = self.scroller.get_untracked() else { return };
        let Some(row) = browser::find(&scroller, &format!("[data-seq='{seq}']")) else { return };
        let top = scroller.get_bounding_client_rect().top();
        let Some(word) = word else {
            let focused = browser::find(&row, "a");
            return self.return_to(Place { rows: vec![(row, top)], focused });
        };
        let mut blocks = browser::find_all(&row, ".bubble, .markdown > *, li, tr").into_iter();
        let has_it = |block: &HtmlElement| block.text_content().is_some_and(|it| it.contains(word));
        let first = blocks.find(has_it).unwrap_or(row);
        let block =
            blocks.find(|inner| first.contains(Some(inner)) && has_it(inner)).unwrap_or(first);
        _ = browser::find(&scroller, ".found").map(|last| last.class_list().remove_1("found"));
        _ = block.class_list().add_1("found");
        self.return_to(Place { rows: vec![(block, top + ROOM_ABOVE_A_MATCH)], focused: None });
    }

    pub fn keep_up(self) {
        let Some(scroller) = self.scroller.get_untracked() else { return };
        if self.following.get_untracked() {
            self.scroll_to(&scroller, scroller.scroll_height());
        } else if room(&scroller, Direction::Newer) <= ROUNDING {
            self.following.set(true);
        }
    }

    fn scroll_to(self, scroller: &HtmlElement, top: i32) {
        scroller.set_scroll_top(top);
        self.top.set_value(scroller.scroll_top());
    }

    fn set_following(self, following: bool) {
        self.following.maybe_update(|old| std::mem::replace(old, following) != following);
    }
}

/// How far the reader could still scroll.
fn room(scroller: &HtmlElement, direction: Direction) -> i32 {
    match direction {
        Direction::Older => scroller.scroll_top(),
        Direction::Newer => {
            scroller.scroll_height() - scroller.client_height() - scroller.scroll_top()
        }
    }
}
