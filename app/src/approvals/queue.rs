//! A live list of decisions and permission requests, a page at a time. While the focus is inside it,
//! nothing in it moves: what arrives goes to its end.

use std::{sync::Arc, time::Duration};

use leptos::{html, prelude::*, task::spawn_local};
use ongoing_types::*;
use serde::{Deserialize, Serialize};

use super::{card, is_open, supersedes, unsent::Unsent};
use crate::{
    api, browser,
    thread::permission::{self, Asking},
    ui::*,
    workspace::{Workspace, thread_path},
};

const PAGE: u32 = 20;
/// Changes that come closer together than this are fetched as one.
const PAUSE: Duration = Duration::from_millis(100);

#[derive(Clone, PartialEq)]
pub enum Source {
    /// What is open, in many threads.
    Across(Scope),
    Thread(ThreadId),
    One(ThreadId, DecisionId),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Batch {
    permissions: Vec<PendingPermission>,
    decisions: Page<Decision>,
}

#[derive(Clone, Copy)]
pub struct Queue {
    workspace: Workspace,
    dialogs: Dialogs,
    source: StoredValue<Source>,
    /// None until the first batch.
    items: RwSignal<Option<Vec<Item>>>,
    next_page: RwSignal<Option<String>>,
    /// How many decisions the reader has asked to see.
    wanted: StoredValue<u32>,
    /// Whether something has changed since the last fetch began.
    stale: RwSignal<bool>,
    /// Whether the next page is asked for, and waits for the fetch before it.
    wants_more: RwSignal<bool>,
    task: Task,
    element: NodeRef<html::Div>,
}

#[derive(Clone, PartialEq)]
enum Item {
    Permission(Arc<PendingPermission>),
    Decision(Arc<Decision>),
}

impl Source {
    pub async fn first_page(self) -> Result<Batch, ApiError> {
        self.fetch(None, PAGE).await
    }

    async fn fetch(self, cursor: Option<String>, limit: u32) -> Result<Batch, ApiError> {
        let query = DecisionQuery { cursor, limit: Some(limit), ..Default::default() };
        let mut permissions = Vec::new();
        let decisions = match self {
            Self::Across(scope) => {
                let (scope, status) = (Some(scope), Some(DecisionStatus::Open));
                permissions = api::list_pending_permissions(ScopeQuery { scope }).await?.items;
                api::list_decisions(DecisionQuery { scope, status, ..query }).await?
            }
            Self::Thread(thread) => api::list_thread_decisions(thread, query).await?,
            Self::One(thread, id) => [api::get_decision(thread, id).await?].into_iter().collect(),
        };
        Ok(Batch { permissions, decisions })
    }
}

impl Queue {
    pub fn new(source: Source, first: Option<Batch>) -> Self {
        let queue = Self {
            workspace: Workspace::get(),
            dialogs: Ui::get().dialogs,
            source: StoredValue::new(source),
            next_page: RwSignal::new(
                first.as_ref().and_then(|it| it.decisions.next_cursor.clone()),
            ),
            items: RwSignal::new(first.map(by_thread)),
            wanted: StoredValue::new(PAGE),
            stale: RwSignal::new(true),
            wants_more: RwSignal::new(false),
            task: Task::default(),
            element: NodeRef::new(),
        };
        queue.workspace.live.listen(move |message| queue.hear(message));
        effect(move || {
            if queue.task.busy.get() {
                return;
            }
            if queue.wants_more.get() {
                queue.wants_more.set(false);
                queue.load(queue.next_page.get_untracked());
            } else if queue.stale.get() {
                queue.stale.set(false);
                queue.load(None);
            }
        });
        queue
    }

    pub fn view(self, can_act: Signal<bool>) -> AnyView {
        let (symbol, title, advice) = match self.is_across() {
            true => (
                Icon::DONE,
                "Nothing is waiting for you",
                "When an agent needs a decision or a permission, it appears here.",
            ),
            false => {
                (Icon::INBOX, "No decisions yet", "When the agent needs one, it appears here.")
            }
        };
        let end = move || match (self.task.error.get(), self.items.read().as_ref()) {
            (Some(error), _) => failure(error, move || self.stale.set(true)),
            (_, None) => loading(),
            (_, Some(items)) if items.is_empty() => empty_state(symbol, title, advice, None),
            _ => ().into_any(),
        };
        let more = move || self.wants_more.set(true);
        // What is answered folds away, so the second half of a double click could hit the next card.
        let single_clicks = |event: leptos::ev::MouseEvent| {
            if event.detail() > 1 && browser::closest(&event, "button").is_some() {
                event.prevent_default();
                event.stop_propagation();
            }
        };
        view! {
            <div class="queue" node_ref=self.element on:click:capture=single_clicks>
                {each(move || self.items.get().unwrap_or_default(), |item| item.id().to_owned(), move |item| self.entry(item, can_act))}
            </div>
            {dynamic(end)}
            <div class="edge" hidden=move || self.next_page.read().is_none()>{button("", "Show more", more)}</div>
        }
        .into_any()
    }

    fn entry(self, first: Item, can_act: Signal<bool>) -> AnyView {
        let id = StoredValue::new(first.id().to_owned());
        let place = move |items: &[Item]| items.iter().position(|it| it.id() == *id.read_value());
        let heading = Memo::new(move |_| {
            let items = self.items.read();
            let items = items.as_ref().filter(|_| self.is_across())?;
            let (above, rest) = items.split_at(place(items)?);
            let thread = rest[0].thread();
            let leads = above.last().is_none_or(|it| it.thread().thread_id != thread.thread_id);
            leads.then(|| (thread_path(&thread.thread_id), thread.thread_title.clone()))
        });
        let heading = move || {
            let (path, title) = heading.get()?;
            Some(
                view! { <h2><a href=path>{icon(Icon::CHAT)} <span class="truncate">{title}</span></a></h2> },
            )
        };
        let done = Callback::new(move |()| self.focus_next(&id.read_value()));
        let card = match first {
            Item::Permission(pending) => {
                let AskingThread { thread_id, agent, .. } = pending.thread.clone();
                let known = self.workspace.threads.find(&thread_id);
                let asking =
                    Asking { thread_id, agent, ephemeral: known.is_some_and(|it| it.ephemeral) };
                let answered =
                    Callback::new(move |()| self.retain(&|it| it.id() != *id.read_value()));
                permission::card(asking, pending.request.clone(), None, done, answered)
            }
            Item::Decision(first) => {
                let decision = Memo::new(move |previous: Option<&Decision>| {
                    let items = self.items.read();
                    let current = items.as_ref().and_then(|items| items[place(items)?].decision());
                    current.or(previous).unwrap_or(&first).clone()
                });
                let detailed = matches!(*self.source.read_value(), Source::One(..));
                card::view(decision, can_act, detailed, done)
            }
        };
        view! { <div id=id.get_value()>{dynamic(heading)} {card}</div> }.into_any()
    }

    fn hear(self, message: &StreamMessage) {
        let is_listed = |id: &ThreadId| {
            self.items.read_untracked().iter().flatten().any(|it| it.thread().thread_id == *id)
        };
        let is_news = match message {
            StreamMessage::Ready => true,
            StreamMessage::Decision { decision } => {
                self.update(decision);
                self.may_cover(&decision.thread.thread_id, &decision.thread.owner_id)
            }
            StreamMessage::Thread { thread } if self.is_across() => {
                is_listed(&thread.id)
                    || (thread.open_permissions > 0 && self.may_cover(&thread.id, &thread.owner_id))
            }
            StreamMessage::ThreadDeleted { thread_id } if is_listed(thread_id) => {
                self.retain(&|item| item.thread().thread_id != *thread_id);
                self.is_across()
            }
            _ => false,
        };
        if is_news {
            self.stale.set(true);
        }
    }

    /// Without a cursor, fetches again all that the reader has asked to see.
    fn load(self, cursor: Option<String>) {
        let (source, is_more) = (self.source.get_value(), cursor.is_some());
        let is_update = !is_more && self.items.read_untracked().is_some();
        let limit = if is_more { PAGE } else { self.wanted.get_value() };
        let call = async move {
            if is_update {
                browser::sleep(PAUSE).await;
            }
            source.fetch(cursor, limit.min(*limits::PAGE_ITEMS.end())).await
        };
        self.task.run(call, move |batch| {
            *self.wanted.write_value() += if is_more { PAGE } else { 0 };
            self.next_page.set(batch.decisions.next_cursor.clone());
            self.merge(by_thread(batch), is_more);
        });
    }

    fn merge(self, mut fetched: Vec<Item>, is_more: bool) {
        let has_focus = |list: web_sys::HtmlDivElement| list.matches(":focus-within") == Ok(true);
        let holds_still = is_more
            || self.dialogs.is_open()
            || self.element.get_untracked().is_some_and(has_focus);
        let mut still = Vec::new();
        for (place, old) in self.items.get_untracked().into_iter().flatten().enumerate() {
            match (fetched.iter().position(|new| new.id() == old.id()), old.decision()) {
                (Some(index), known) => {
                    if known.zip(fetched[index].decision()).is_some_and(|(a, b)| supersedes(a, b)) {
                        fetched[index] = old;
                    }
                    still.extend(holds_still.then(|| fetched.remove(index)));
                }
                (None, Some(known)) if holds_still || Unsent::is_stored(&known.id) => {
                    if is_open(known) && !is_more {
                        self.check(known);
                    }
                    let list = if holds_still { &mut still } else { &mut fetched };
                    list.insert(place.min(list.len()), old);
                }
                (None, _) => {}
            }
        }
        still.append(&mut fetched);
        self.items.set(Some(still));
    }

    /// A decision that is no longer listed has closed, or has been pushed to a later page.
    fn check(self, decision: &Decision) {
        let call = api::get_decision(decision.thread.thread_id.clone(), decision.id.clone());
        spawn_local(async move { call.await.iter().for_each(|current| self.update(current)) });
    }

    fn update(self, new: &Decision) {
        self.items.try_maybe_update(|items| {
            let is_older =
                |item: &&mut Item| item.decision().is_some_and(|old| supersedes(new, old));
            let older = items.iter_mut().flatten().find(is_older);
            (older.map(|item| *item = Item::Decision(Arc::new(new.clone()))).is_some(), ())
        });
    }

    fn retain(self, keep: &dyn Fn(&Item) -> bool) {
        self.items.write().iter_mut().for_each(|items| items.retain(keep));
    }

    /// So that one thing after another can be answered by keyboard.
    fn focus_next(self, id: &str) {
        let Some(list) = self.element.get_untracked() else { return };
        let next = browser::find(&list, &format!("#{id} ~ * > :is(.decision.open, .permission)"));
        _ = next
            .or_else(|| browser::find(&list, &format!("#{id} > .decision")))
            .map(|it| it.focus());
    }

    fn may_cover(self, thread: &ThreadId, owner: &UserId) -> bool {
        match &*self.source.read_value() {
            Source::Across(scope) => *scope == Scope::Answerable || self.workspace.is_me(owner),
            Source::Thread(id) | Source::One(id, _) => id == thread,
        }
    }

    fn is_across(self) -> bool {
        matches!(*self.source.read_value(), Source::Across(_))
    }
}

impl Item {
    fn id(&self) -> &str {
        match self {
            Self::Permission(pending) => pending.request.request_id.as_str(),
            Self::Decision(decision) => decision.id.as_str(),
        }
    }

    fn thread(&self) -> &AskingThread {
        match self {
            Self::Permission(pending) => &pending.thread,
            Self::Decision(decision) => &decision.thread,
        }
    }

    fn decision(&self) -> Option<&Decision> {
        match self {
            Self::Permission(_) => None,
            Self::Decision(decision) => Some(decision),
        }
    }
}

/// Threads come in the order of their most urgent items. A permission request holds a turn up, so
/// it goes before any decision.
fn by_thread(batch: Batch) -> Vec<Item> {
    let permissions = batch.permissions.into_iter().map(|it| Item::Permission(Arc::new(it)));
    let decisions = batch.decisions.items.into_iter().map(|it| Item::Decision(Arc::new(it)));
    let mut items = Vec::<Item>::new();
    for item in permissions.chain(decisions) {
        let last = items.iter().rposition(|it| it.thread().thread_id == item.thread().thread_id);
        items.insert(last.map_or(items.len(), |index| index + 1), item);
    }
    items
}
