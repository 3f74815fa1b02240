//! Feeds the window: from the stream, once a frame, and from history as the reader scrolls.

use leptos::{prelude::*, task::spawn_local};
use ongoing_types::*;

use super::{
    fold::{Row, fold},
    viewport::Viewport,
    window::{CAPACITY, Direction, FIRST_PAGE, Window},
};
use crate::{api, browser, ui::Task, workspace::Live};

#[derive(Clone, Copy)]
pub struct Feed {
    /// The block that the agent is writing.
    pub draft: RwSignal<Delta>,
    pub(super) window: RwSignal<Window>,
    pub(super) rows: Memo<Vec<Row>>,
    pub(super) viewport: Viewport,
    pub(super) paging: Task,
    live: Live,
    thread: StoredValue<ThreadId>,
    arrived: StoredValue<Vec<Event>>,
    on_event: Callback<Event>,
}

impl Feed {
    /// `on_event` gets the stored events after `tail` in order, wherever the reader is. After a
    /// jump to the end, it may get the last few again.
    pub fn new(live: Live, thread: ThreadId, tail: Vec<Event>, on_event: Callback<Event>) -> Self {
        let window = RwSignal::new(Window::new(tail));
        let feed = Self {
            draft: RwSignal::default(),
            window,
            rows: Memo::new(move |_| fold(window.read().events())),
            viewport: Viewport::new(),
            paging: Task::default(),
            live,
            thread: StoredValue::new(thread.clone()),
            arrived: StoredValue::default(),
            on_event,
        };
        live.listen(move |message| match message {
            StreamMessage::Ready => feed.subscribe(),
            StreamMessage::Event { event } if event.thread_id == *feed.thread.read_value() => {
                feed.queue(Event::clone(event));
            }
            _ => {}
        });
        browser::on_mount(move || feed.subscribe());
        on_cleanup(move || live.request(StreamRequest::Unsubscribe { thread_id: thread }));
        feed
    }

    /// The `seq` up to which `on_event` has been told.
    pub fn latest(self) -> u64 {
        self.window.read_untracked().latest()
    }

    /// Whether the log goes on beyond what is loaded.
    pub fn is_behind(self) -> bool {
        self.window.read().has_more(Direction::Newer)
    }

    pub fn is_empty(self) -> bool {
        self.rows.read().is_empty() && !self.window.read().has_more(Direction::Older)
    }

    /// The loaded messages with the ids that their senders gave them, newest first.
    pub fn messages(self) -> Vec<(String, Option<String>)> {
        let window = self.window.read_untracked();
        let messages = window.events().rev().filter_map(|event| match &event.body {
            EventBody::Message { text, client_id, .. } => Some((text.clone(), client_id.clone())),
            _ => None,
        });
        messages.collect()
    }

    /// Whether no message, turn or app's run follows the turn that ended with this event.
    pub fn ends_with_turn(self, seq: u64) -> bool {
        use EventBody::*;
        let window = self.window.read();
        let last = window.events().rev().find(|event| {
            matches!(event.body, Message { .. } | TurnCompleted { .. } | AppRunResult { .. })
        });
        last.is_some_and(|event| event.seq == Some(seq)) && !window.has_more(Direction::Newer)
    }

    /// The step of this turn's plan that the agent is at.
    pub fn current_step(self) -> Option<String> {
        let window = self.window.read();
        let steps = window.events().rev().find_map(|event| match &event.body {
            EventBody::Plan { steps } => Some(steps.as_slice()),
            EventBody::TurnCompleted { .. } => Some(&[]),
            _ => None,
        })?;
        steps
            .iter()
            .find(|step| step.status == StepStatus::InProgress)
            .map(|step| step.text.clone())
    }

    pub fn jump_to_end(self) {
        if !self.window.read_untracked().has_more(Direction::Newer) {
            return self.viewport.follow();
        }
        let before = Some(self.latest() + 1);
        let tail = EventQuery { before, limit: Some(FIRST_PAGE), ..Default::default() };
        // A page that is on its way no longer matters: it will not adjoin the new window.
        self.paging.busy.set(false);
        self.paging.run(api::list_events(self.thread.get_value(), tail), move |page| {
            self.window.set(Window::new(page.items));
            // The stream may have passed that page while it was on its way.
            self.subscribe();
            self.viewport.follow();
        });
    }

    /// Shows the row that begins with this event, loaded or not.
    pub fn jump_to(self, seq: u64, word: Option<String>) {
        let reveal = move || self.viewport.reveal(seq, word.as_deref());
        if self.window.read_untracked().holds(seq) {
            return self.once_rendered(reveal);
        }
        self.paging.busy.set(false);
        let page = api::list_events(self.thread.get_value(), Window::page_from(seq));
        self.paging.run(page, move |page| {
            self.viewport.following.set(false);
            self.window.update(|window| window.move_to(page.items));
            self.once_rendered(reveal);
        });
    }

    pub(super) fn page_if_near(self) {
        let wanted = |direction: &Direction| {
            let window = self.window.read_untracked();
            window.has_more(*direction) && self.viewport.wants(*direction, window.is_full())
        };
        let direction = [Direction::Newer, Direction::Older].into_iter().find(wanted);
        if let (Some(direction), None) = (direction, self.paging.error.get_untracked()) {
            self.page(direction);
        }
    }

    pub(super) fn page(self, direction: Direction) {
        let query = self.window.read_untracked().next_page(direction);
        self.paging.run(api::list_events(self.thread.get_value(), query), move |page| {
            let place = self.viewport.place();
            let progressed = !page.items.is_empty();
            self.window.update(|window| window.add_page(direction, page.items));
            if progressed {
                self.once_rendered(move || self.viewport.return_to(place));
            }
        });
    }

    /// Scrolls when the window's rows are in the page, and the browser has not painted them.
    fn once_rendered(self, scroll: impl FnOnce() + 'static) {
        spawn_local(async move {
            leptos::task::tick().await;
            if !self.window.is_disposed() {
                scroll();
                self.page_if_near();
            }
        });
    }

    fn subscribe(self) {
        let (thread_id, since) = (self.thread.get_value(), self.latest());
        self.live.request(StreamRequest::Subscribe { thread_id, since });
    }

    fn queue(self, event: Event) {
        self.arrived.write_value().push(event);
        let waiting = self.arrived.read_value().len();
        // A hidden tab gets no frames.
        if document().hidden() || waiting >= CAPACITY {
            self.flush();
        } else if waiting == 1 {
            request_animation_frame(move || self.flush());
        }
    }

    fn flush(self) {
        let Some(events) = self.arrived.try_update_value(std::mem::take) else { return };
        let (latest, mut stored) = (self.latest(), Vec::new());
        for event in events {
            match &event.body {
                EventBody::Delta(delta) => self.draft.update(|draft| draft.extend(delta)),
                // Anything else is a repeat, or left over from an earlier subscription.
                body if event.seq == Some(latest + stored.len() as u64 + 1) => {
                    if body.ends_draft() {
                        self.draft.set(Delta::default());
                    }
                    self.on_event.run(event.clone());
                    stored.push(event);
                }
                _ => {}
            }
        }
        if stored.is_empty() {
            return;
        }
        // Rows that come and go move the position too. So the reader's move is taken before the
        // change, and the end is found right after it, before a scroll event could blame them.
        self.viewport.scrolled();
        let following = self.viewport.following.get_untracked();
        // In one change, because each change reaches every row.
        self.window.update(|it| stored.into_iter().for_each(|event| it.receive(event, following)));
        self.once_rendered(move || self.viewport.keep_up());
    }
}
