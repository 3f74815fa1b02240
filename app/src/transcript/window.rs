//! A gapless stretch of the log, of bounded length wherever the reader goes.

use std::{collections::VecDeque, ops::Deref, sync::Arc};

use ongoing_types::{Event, EventQuery};

/// Small, so that a long thread opens as fast as a short one.
pub const FIRST_PAGE: u32 = 60;
const PAGE: u32 = 80;
pub const CAPACITY: usize = 400;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Direction {
    Older,
    Newer,
}

/// A stored event. It never changes, so its `seq` is all there is to compare.
#[derive(Clone, Debug)]
pub struct Logged(Arc<Event>);

pub struct Window {
    events: VecDeque<Logged>,
    /// The newest event that the stream has delivered, which may be beyond the window.
    latest: u64,
}

impl Window {
    pub fn new(tail: Vec<Event>) -> Self {
        let events: VecDeque<_> = tail.into_iter().map(Logged::from).collect();
        Self { latest: events.back().map_or(0, Logged::seq), events }
    }

    pub fn events(&self) -> impl DoubleEndedIterator<Item = &Logged> {
        self.events.iter()
    }

    pub fn latest(&self) -> u64 {
        self.latest
    }

    pub fn is_full(&self) -> bool {
        self.events.len() >= CAPACITY
    }

    pub fn has_more(&self, direction: Direction) -> bool {
        match direction {
            Direction::Older => self.first() > 1,
            Direction::Newer => self.last() < self.latest,
        }
    }

    pub fn next_page(&self, direction: Direction) -> EventQuery {
        let page = EventQuery { limit: Some(PAGE), ..Default::default() };
        match direction {
            Direction::Older => EventQuery { before: Some(self.first()), ..page },
            Direction::Newer => EventQuery { since: Some(self.last()), ..page },
        }
    }

    pub fn holds(&self, seq: u64) -> bool {
        (self.first()..=self.last()).contains(&seq)
    }

    pub fn page_from(seq: u64) -> EventQuery {
        EventQuery { since: Some(seq.saturating_sub(1)), limit: Some(PAGE), ..Default::default() }
    }

    /// Leaves for another stretch of the log, unless there is none.
    pub fn move_to(&mut self, page: Vec<Event>) {
        if !page.is_empty() {
            self.events = Self::new(page).events;
        }
    }

    /// Takes the stream's next event. A full window moves on only for a reader who follows; for one
    /// who does not, it stays where they are, and the event is fetched when they get there.
    pub fn receive(&mut self, event: Event, following: bool) {
        self.latest = self.latest.max(event.seq.unwrap_or_default());
        if following || !self.is_full() {
            self.push_newer(event);
        }
    }

    /// Whatever does not adjoin the window, which may have moved meanwhile, is dropped.
    pub fn add_page(&mut self, direction: Direction, page: Vec<Event>) {
        match direction {
            Direction::Older => page.into_iter().rev().for_each(|event| self.push_older(event)),
            Direction::Newer => page.into_iter().for_each(|event| self.push_newer(event)),
        }
    }

    fn push_newer(&mut self, event: Event) {
        if event.seq == Some(self.last() + 1) {
            self.events.push_back(event.into());
            self.events.drain(..self.events.len().saturating_sub(CAPACITY));
        }
    }

    fn push_older(&mut self, event: Event) {
        if event.seq.map(|seq| seq + 1) == Some(self.first()) {
            self.events.push_front(event.into());
            self.events.truncate(CAPACITY);
        }
    }

    fn first(&self) -> u64 {
        self.events.front().map_or(0, Logged::seq)
    }

    fn last(&self) -> u64 {
        self.events.back().map_or(0, Logged::seq)
    }
}

impl Logged {
    pub fn seq(&self) -> u64 {
        self.0.seq.unwrap_or_default()
    }
}

impl From<Event> for Logged {
    fn from(event: Event) -> Self {
        Self(Arc::new(event))
    }
}

impl Deref for Logged {
    type Target = Event;

    fn deref(&self) -> &Event {
        &self.0
    }
}

impl PartialEq for Logged {
    fn eq(&self, other: &Self) -> bool {
        self.seq == other.seq
    }
}
