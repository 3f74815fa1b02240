//! The threads that the browser knows of, from lists and from the stream, and the sidebar's
//! selection of them.

use std::time::Duration;

use leptos::{prelude::*, task::spawn_local};
use ongoing_types::*;

use crate::{api, browser};

#[derive(Clone, Copy)]
pub struct ThreadIndex {
    pub filter: RwSignal<Filter>,
    pub progress: RwSignal<Progress>,
    /// The most recently active first.
    known: RwSignal<Vec<Thread>>,
    /// Where the next page starts, and the activity time down to which the list has no gaps.
    next_page: RwSignal<Option<(String, Timestamp)>>,
    /// A list that was on its way must not bring these back.
    deleted: StoredValue<Vec<ThreadId>>,
    /// Only the answer to the latest request counts.
    latest_request: StoredValue<u32>,
    me: StoredValue<UserId>,
    /// The team projects, whose threads are listed with the person's own.
    teams: Memo<Vec<ProjectId>>,
}

#[derive(Clone, Default, PartialEq)]
pub struct Filter {
    pub words: String,
    pub everyone: bool,
}

#[derive(Clone, PartialEq)]
pub enum Progress {
    Loading,
    Loaded,
    Failed(String),
}

impl ThreadIndex {
    pub(super) fn new(
        me: UserId,
        projects: RwSignal<Vec<Project>>,
        first_page: Page<Thread>,
    ) -> Self {
        let teams = Memo::new(move |_| {
            projects.read().iter().filter(|it| it.team).map(|it| it.id.clone()).collect()
        });
        let index = Self {
            teams,
            filter: RwSignal::default(),
            progress: RwSignal::new(Progress::Loaded),
            next_page: RwSignal::new(next_page(&first_page)),
            known: RwSignal::new(first_page.items),
            deleted: StoredValue::default(),
            latest_request: StoredValue::new(0),
            me: StoredValue::new(me),
        };
        Effect::new(move |earlier: Option<()>| {
            teams.track();
            earlier.into_iter().for_each(|()| index.reload());
        });
        index
    }

    /// The threads that pass the filter, with their projects.
    pub fn listed(self) -> Vec<(ThreadId, Option<ProjectId>)> {
        let (filter, known) = (self.filter.read(), self.known.read());
        let oldest = self.next_page.read().as_ref().map(|(_, oldest)| *oldest).unwrap_or_default();
        let listed = known.iter().filter(|t| t.active_at >= oldest && self.passes(t, &filter));
        listed.map(|thread| (thread.id.clone(), thread.project_id.clone())).collect()
    }

    pub fn find(self, id: &ThreadId) -> Option<Thread> {
        self.known.read().iter().find(|thread| thread.id == *id).cloned()
    }

    /// The person's own and their teams' threads with these words in their titles.
    pub fn recent(self, words: &str) -> Vec<Thread> {
        let filter = Filter { words: words.to_owned(), everyone: false };
        self.known.read().iter().filter(|thread| self.passes(thread, &filter)).cloned().collect()
    }

    pub fn has_unread(self) -> bool {
        self.known.read().iter().any(|thread| thread.unread && self.is_mine(thread))
    }

    pub fn has_more(self) -> bool {
        self.next_page.read().is_some()
    }

    pub fn change_filter(self, change: impl FnOnce(&mut Filter)) {
        self.filter.update(change);
        self.next_page.set(None);
        self.load(None, Duration::from_millis(120));
    }

    pub fn reload(self) {
        self.load(None, Duration::ZERO);
    }

    pub fn load_more(self) {
        self.load(self.next_page.get_untracked().map(|(cursor, _)| cursor), Duration::ZERO);
    }

    pub(super) fn update(self, thread: &Thread) {
        let wanted = self.is_near(thread) || self.filter.read_untracked().everyone;
        if wanted && !self.deleted.read_value().contains(&thread.id) {
            self.known.update(|known| merge(known, thread));
        }
    }

    pub(super) fn remove(self, id: &ThreadId) {
        self.deleted.update_value(|deleted| deleted.push(id.clone()));
        self.known.update(|known| known.retain(|thread| thread.id != *id));
    }

    fn load(self, cursor: Option<String>, pause: Duration) {
        self.latest_request.update_value(|latest| *latest += 1);
        let request = self.latest_request.get_value();
        let is_latest = move || self.latest_request.try_get_value() == Some(request);
        self.progress.set(Progress::Loading);
        spawn_local(async move {
            browser::sleep(pause).await;
            if !is_latest() {
                return;
            }
            let filter = self.filter.get_untracked();
            // A first page replaces these, any of which may have been deleted unnoticed.
            let mut replaced =
                if cursor.is_none() { self.known.get_untracked() } else { Vec::new() };
            replaced.retain(|thread| self.passes(thread, &filter));
            let q = Some(filter.words.trim().to_owned()).filter(|words| !words.is_empty());
            let query =
                ThreadQuery { q, mine: Some(!filter.everyone), cursor, ..Default::default() };
            let is_first = query.cursor.is_none() && !filter.everyone;
            let teams = if is_first { self.teams.get_untracked() } else { Vec::new() };
            match fetch(query, teams).await {
                _ if !is_latest() => {}
                Ok((page, of_teams)) => {
                    self.known.update(|known| known.retain(|thread| !replaced.contains(thread)));
                    page.items.iter().chain(&of_teams).for_each(|thread| self.update(thread));
                    self.next_page.set(next_page(&page));
                    self.progress.set(Progress::Loaded);
                }
                Err(error) => {
                    browser::sign_in_if_needed(&error);
                    self.progress.set(Progress::Failed(error.message));
                }
            }
        });
    }

    fn is_mine(self, thread: &Thread) -> bool {
        thread.owner_id == *self.me.read_value()
    }

    fn is_near(self, thread: &Thread) -> bool {
        let is_team = |id: &ProjectId| self.teams.read_untracked().contains(id);
        self.is_mine(thread) || thread.project_id.as_ref().is_some_and(is_team)
    }

    fn passes(self, thread: &Thread, filter: &Filter) -> bool {
        (filter.everyone || self.is_near(thread)) && has_words(&thread.title, &filter.words)
    }
}

/// The server's rule for a search: every word, in any letter case.
pub fn has_words(text: &str, words: &str) -> bool {
    // The browser has Unicode's tables already, which would add 5 kB to the WASM.
    let lowercase = |text: &str| {
        if cfg!(target_arch = "wasm32") {
            js_sys::JsString::from(text).to_lower_case().into()
        } else {
            text.to_lowercase()
        }
    };
    words.split_whitespace().all(|word| lowercase(text).contains(&lowercase(word)))
}

/// The page, and beside it the latest threads of each of these projects.
async fn fetch(
    query: ThreadQuery,
    projects: Vec<ProjectId>,
) -> Result<(Page<Thread>, Vec<Thread>), ApiError> {
    let mut more = Vec::new();
    for project in projects {
        let query = ThreadQuery { mine: None, project_id: Some(project), ..query.clone() };
        more.extend(api::list_threads(query).await?.items);
    }
    Ok((api::list_threads(query).await?, more))
}

fn next_page(page: &Page<Thread>) -> Option<(String, Timestamp)> {
    Some((page.next_cursor.clone()?, page.items.last()?.active_at))
}

/// Keeps the newer copy, and the order.
fn merge(known: &mut Vec<Thread>, thread: &Thread) {
    match known.iter().position(|other| other.id == thread.id) {
        Some(index) if known[index].revision >= thread.revision => return,
        Some(index) => _ = known.remove(index),
        None => {}
    }
    let place = known.partition_point(|t| (t.active_at, &t.id) > (thread.active_at, &thread.id));
    known.insert(place, thread.clone());
}
