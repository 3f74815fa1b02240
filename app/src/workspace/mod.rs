//! What every page of a signed-in person shares: who they are, their projects, providers and
//! threads, the live connection, and the frame around the page.

mod catalogue;
mod frame;
mod live;
mod loading;
mod sidebar;
mod status;
mod thread_index;

pub use catalogue::Catalogue;
pub use frame::{Frame, page_header};
use leptos::{prelude::*, task::spawn_local};
pub use live::Live;
pub use loading::{page, page_with};
use ongoing_types::*;
pub use status::Status;
pub use thread_index::{ThreadIndex, has_words};

use crate::api;

#[derive(Clone, Copy)]
pub struct Workspace {
    pub me: RwSignal<Me>,
    pub projects: RwSignal<Vec<Project>>,
    pub providers: RwSignal<Vec<Provider>>,
    pub threads: ThreadIndex,
    pub catalogue: Catalogue,
    pub live: Live,
    navigate: Callback<String>,
}

impl Workspace {
    /// Only inside `page` and `page_with`, which wait for it.
    pub fn get() -> Self {
        expect_context()
    }

    pub fn go(self, path: &str) {
        self.navigate.run(path.to_owned());
    }

    pub fn is_admin(self) -> bool {
        self.me.read_untracked().role == Role::Admin
    }

    pub fn is_me(self, user: &UserId) -> bool {
        self.me.read_untracked().id == *user
    }

    /// The stream does not announce changes of projects and providers. On failure the old lists stay.
    pub fn refresh(self) {
        spawn_local(async move {
            let (projects, providers) = futures::join!(api::list_projects(), api::list_providers());
            if let Ok(page) = projects {
                self.projects.try_maybe_update(|known| (replace(known, page.items), ()));
            }
            if let Ok(page) = providers {
                self.providers.try_maybe_update(|known| (replace(known, page.items), ()));
            }
        });
    }

    fn new(snapshot: loading::Snapshot) -> Self {
        let navigate = leptos_router::hooks::use_navigate();
        let workspace = Self {
            threads: ThreadIndex::new(snapshot.me.id.clone(), snapshot.threads),
            me: RwSignal::new(snapshot.me),
            projects: RwSignal::new(snapshot.projects),
            providers: RwSignal::new(snapshot.providers),
            catalogue: Catalogue::default(),
            live: Live::new(),
            navigate: Callback::new(move |path: String| navigate(&path, Default::default())),
        };
        workspace.live.listen(move |message| workspace.hear(message));
        let waiting = crate::ui::Ui::get().waiting;
        Effect::new(move || waiting.set(workspace.threads.waiting()));
        workspace
    }

    fn hear(self, message: &StreamMessage) {
        match message {
            StreamMessage::Ready => {
                self.threads.reload();
                self.refresh();
            }
            StreamMessage::Thread { thread } => {
                let is_known = |id: &ProjectId| {
                    self.projects.read_untracked().iter().any(|known| known.id == *id)
                };
                if self.threads.update(thread) && !thread.project_id.as_ref().is_none_or(is_known) {
                    self.refresh();
                }
            }
            StreamMessage::ThreadDeleted { thread_id } => self.threads.remove(thread_id),
            _ => {}
        }
    }
}

pub fn thread_path(id: &ThreadId) -> String {
    format!("/threads/{id}")
}

/// Says whether that changed anything.
fn replace<T: PartialEq>(old: &mut T, new: T) -> bool {
    std::mem::replace(old, new) != *old
}
