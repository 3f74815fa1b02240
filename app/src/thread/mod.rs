//! The page of one thread, and the page that starts one.

pub mod details;
pub mod fork;
pub mod permission;
pub mod settings;
pub mod tabs;

mod actions;
mod chat;
mod header;
mod hosts;
mod new;
mod outbox;
mod picks;

use leptos::{prelude::*, task::spawn_local};
use leptos_router::hooks::use_params_map;
pub use new::new_thread_page;
use ongoing_types::*;
use outbox::Outbox;
use serde::{Deserialize, Serialize};

use crate::{
    api, browser,
    composer::Draft,
    files::Batch,
    transcript::{FIRST_PAGE, Feed},
    ui::{Ui, effect, set_title},
    workspace::{Workspace, page_header, page_with},
};

pub fn thread_page() -> AnyView {
    let params = use_params_map();
    page_with(
        Signal::derive(move || params.read().get("id").unwrap_or_default()),
        Snapshot::load,
        view,
    )
}

/// The thread on the page, for every part of the page.
#[derive(Clone, Copy)]
pub struct OpenThread {
    pub workspace: Workspace,
    pub thread: RwSignal<Thread>,
    /// Whether the reader takes part in it, and it has not ended.
    pub can_act: Memo<bool>,
    /// Oldest first.
    permissions: RwSignal<Vec<PermissionRequest>>,
    pub feed: Feed,
    outbox: Outbox,
}

impl OpenThread {
    pub fn get() -> Self {
        expect_context()
    }

    pub fn send(self, text: String) {
        self.send_with(text, None);
    }

    fn send_with(self, text: String, attachments: Option<Batch>) {
        self.outbox.add(text, attachments);
        self.feed.jump_to_end();
    }

    fn new(snapshot: Snapshot) -> Self {
        let workspace = Workspace::get();
        let id = snapshot.thread.id.clone();
        let thread = RwSignal::new(snapshot.thread);
        let permissions = RwSignal::new(snapshot.permissions);
        let outbox = Outbox::new(id.clone());
        let on_event = Callback::new(move |event: Event| match event.body {
            EventBody::Message { client_id: Some(id), .. } => outbox.remove(&id),
            EventBody::PermissionRequest(request) => permissions.update(|open| {
                if open.iter().all(|known| known.request_id != request.request_id) {
                    open.push(request);
                }
            }),
            EventBody::PermissionResponse(PermissionResponse { request_id, .. }) => {
                permissions.update(|open| open.retain(|known| known.request_id != request_id));
            }
            _ => {}
        });
        let feed = Feed::new(workspace.live, id, snapshot.tail, on_event);
        browser::on_mount(move || outbox.start(feed));
        let can_act = Memo::new(move |_| {
            thread.with(|it| workspace.takes_part_in(it) && it.state != ThreadState::Ended)
        });
        Self { workspace, thread, can_act, permissions, feed, outbox }
    }

    /// A fork is a new thread in the same project.
    pub fn may_fork(self) -> bool {
        let (projects, id) = (self.workspace.projects.read(), &self.thread.read().project_id);
        let project = projects.iter().find(|project| Some(&project.id) == id.as_ref());
        project.map_or(id.is_none(), |project| self.workspace.works_in(project))
    }

    /// Asks how to fork it, after this turn or else after its last.
    pub fn fork(self, dialogs: crate::ui::Dialogs, turn: Option<TurnId>) {
        dialogs.open("Fork this thread", move || {
            crate::deferred::fork(self, StoredValue::new(turn.clone()))
        });
    }

    pub fn id(self) -> ThreadId {
        self.thread.read_untracked().id.clone()
    }

    /// A deferred view, for as long as the thread is of this kind.
    fn when(self, is_it: fn(&Thread) -> bool, view: fn(Self) -> AnyView) -> AnyView {
        let hydrated = Ui::get().hydrated;
        let shown = Memo::new(move |_| hydrated.get() && is_it(&self.thread.read()));
        crate::ui::dynamic(move || shown.get().then(|| untrack(|| view(self))))
    }

    /// Whether a rewind has taken this event back.
    pub fn is_undone(self, seq: u64) -> bool {
        self.thread.read().undone.iter().any(|range| range.contains(seq))
    }

    pub fn is_mine(self) -> bool {
        self.workspace.is_me(&self.thread.read_untracked().owner_id)
    }

    fn stay_current(self) {
        let (live, ui, id) = (self.workspace.live, Ui::get(), self.id());
        let refetch = move || {
            let thread_id = self.id();
            spawn_local(async move {
                match api::get_thread(thread_id.clone()).await {
                    Ok(thread) => live.publish_thread(thread),
                    Err(ApiError { code: ErrorCode::NotFound, .. }) => {
                        live.publish(&StreamMessage::ThreadDeleted { thread_id });
                    }
                    // The connection's own indicator says so, and `Ready` tries again.
                    Err(_) => {}
                }
            });
        };
        let gone = StoredValue::new(false);
        live.listen(move |message| match message {
            StreamMessage::Ready => refetch(),
            StreamMessage::Thread { thread }
                if thread.id == id && thread.revision > self.thread.read_untracked().revision =>
            {
                self.thread.set(Thread::clone(thread));
            }
            StreamMessage::ThreadDeleted { thread_id } if *thread_id == id && !gone.get_value() => {
                gone.set_value(true);
                Draft::store(id.as_str(), "");
                ui.toasts.say("The thread was deleted.");
                self.workspace.go("/");
            }
            StreamMessage::Error { thread_id, error }
                if thread_id.as_ref() == Some(&id) && error.code != ErrorCode::NotFound =>
            {
                ui.toasts.report(error);
            }
            _ => {}
        });
        // It may have changed between its loading and now.
        browser::on_mount(refetch);
        set_title(&self.thread.read_untracked().title);
        effect(move || ui.title.set(self.thread.read().title.clone()));
    }

    fn mark_read_when_seen(self) {
        let visible = RwSignal::new(false);
        browser::on_mount(move || {
            visible.set(!document().hidden());
            browser::listen(leptos::ev::visibilitychange, move |_| {
                visible.set(!document().hidden())
            });
        });
        effect(move || {
            if visible.get() && self.thread.read().unread && self.is_mine() {
                let id = self.id();
                spawn_local(async { _ = api::mark_thread_read(id).await });
            }
        });
    }
}

#[derive(Clone, Serialize, Deserialize)]
struct Snapshot {
    thread: Thread,
    tail: Vec<Event>,
    permissions: Vec<PermissionRequest>,
}

impl Snapshot {
    /// The permissions may be newer than the tail. Replaying the log from there sets that right.
    async fn load(id: String) -> Result<Self, ApiError> {
        let id: ThreadId = id.parse().map_err(|_| ApiError::not_found("thread"))?;
        let thread = api::get_thread(id.clone()).await?;
        let before = Some(thread.last_seq + 1);
        let (tail, permissions) = futures::try_join!(
            api::list_events(
                id.clone(),
                EventQuery { before, limit: Some(FIRST_PAGE), ..Default::default() }
            ),
            api::list_permissions(id),
        )?;
        Ok(Self { thread, tail: tail.items, permissions: permissions.items })
    }
}

fn view(snapshot: Snapshot) -> AnyView {
    let open = OpenThread::new(snapshot);
    provide_context(open);
    open.stay_current();
    open.mark_read_when_seen();
    actions::offer(open);
    view! {
        {page_header(header::view(open))}
        {tabs::view(open)}
    }
    .into_any()
}
