//! What every page of a signed-in person shares: who they are, their projects, providers and
//! threads, the live connection, and the frame around the page.

mod catalogue;
mod frame;
mod live;
mod loading;
mod people;
mod regions;
mod sidebar;
mod status;
mod thread_index;

pub use catalogue::Catalogue;
pub use frame::{Frame, page_header};
use leptos::{prelude::*, task::spawn_local};
pub use live::Live;
pub use loading::{page, page_with};
use ongoing_types::*;
pub use regions::region_health;
pub use status::Status;
pub use thread_index::{ThreadIndex, has_words};

use crate::{api, ui::effect};

#[derive(Clone, Copy)]
pub struct Workspace {
    pub me: RwSignal<Me>,
    /// Other people's personal projects are missing until the first `refresh`.
    pub projects: RwSignal<Vec<Project>>,
    pub providers: RwSignal<Vec<Provider>>,
    /// The subscriptions that the person may connect, in each region.
    pub logins: RwSignal<Vec<LoginSummary>>,
    /// The first is the default.
    pub regions: RwSignal<Vec<Region>>,
    pub threads: ThreadIndex,
    /// How many decisions and permission requests are open in the person's own threads.
    pub waiting: RwSignal<u32>,
    pub catalogue: Catalogue,
    pub people: people::People,
    pub live: Live,
    navigate: Callback<String>,
}

/// Where an agent can get its model.
pub struct Source {
    pub agent: Agent,
    pub id: ProviderId,
    pub name: String,
    /// It needs no sign-in first.
    pub is_ready: bool,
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

    /// Whether the person may start threads there.
    pub fn works_in(self, project: &Project) -> bool {
        project.team || self.is_me(&project.owner_id)
    }

    /// The server's rule for who acts in a thread.
    pub fn takes_part_in(self, thread: &Thread) -> bool {
        let projects = self.projects.read();
        let project = projects.iter().find(|it| Some(&it.id) == thread.project_id.as_ref());
        let is_own = self.is_me(&thread.owner_id);
        project.map_or(is_own, |project| project.team || (is_own && self.works_in(project)))
    }

    /// Those that are ready come first.
    pub fn sources(self) -> Vec<Source> {
        let mut sources = Vec::new();
        for Provider { id, name, kind, .. } in self.providers.read().iter() {
            let served = Agent::ALL.iter().filter(|agent| kind.serves(**agent));
            sources.extend(served.map(|&agent| Source {
                agent,
                id: id.clone(),
                name: name.clone(),
                is_ready: true,
            }));
        }
        for is_ready in [true, false] {
            let logins = self.logins.read();
            for &agent in Agent::ALL {
                let of_agent = logins.iter().filter(|it| it.agent == agent);
                // One region's login is enough here. A thread in another asks for its own.
                if of_agent.map(|it| it.status.is_connected()).max() != Some(is_ready) {
                    continue;
                }
                let name = ["Your ", agent.subscription(), " subscription"].concat();
                sources.push(Source { agent, id: ProviderId::subscription(), name, is_ready });
            }
        }
        sources
    }

    /// The stream does not announce changes of projects and providers. On failure the old lists stay.
    pub fn refresh(self) {
        spawn_local(async move {
            let (projects, providers) =
                futures::join!(api::list_projects(ProjectQuery::default()), api::list_providers());
            if let Ok(page) = projects {
                self.projects.try_maybe_update(|known| (replace(known, page.items), ()));
            }
            if let Ok(page) = providers {
                self.providers.try_maybe_update(|known| (replace(known, page.items), ()));
            }
            if let Ok(page) = api::list_logins().await {
                self.logins.try_maybe_update(|known| (replace(known, page.items), ()));
            }
        });
    }

    fn new(snapshot: loading::Snapshot) -> Self {
        let navigate = leptos_router::hooks::use_navigate();
        let projects = RwSignal::new(snapshot.projects);
        let workspace = Self {
            threads: ThreadIndex::new(snapshot.me.id.clone(), projects, snapshot.threads),
            waiting: RwSignal::new(total(&snapshot.badges)),
            me: RwSignal::new(snapshot.me),
            projects,
            providers: RwSignal::new(snapshot.providers),
            logins: RwSignal::new(snapshot.logins),
            regions: RwSignal::new(snapshot.regions),
            catalogue: Catalogue::default(),
            people: Default::default(),
            live: Live::new(),
            navigate: Callback::new(move |path: String| navigate(&path, Default::default())),
        };
        workspace.live.listen(move |message| workspace.hear(message));
        let ui = crate::ui::Ui::get();
        effect(move || {
            ui.waiting.set(workspace.waiting.get());
            ui.unread.set(workspace.threads.has_unread());
        });
        workspace
    }

    fn hear(self, message: &StreamMessage) {
        match message {
            StreamMessage::Ready => {
                self.threads.reload();
                self.refresh();
                spawn_local(async move {
                    if let Ok(badges) = api::get_badges().await {
                        self.waiting.try_set(total(&badges));
                    }
                });
            }
            StreamMessage::Badges { badges } if self.is_me(&badges.user_id) => {
                self.waiting.set(total(badges));
            }
            StreamMessage::Thread { thread } => {
                let is_known = |id: &ProjectId| {
                    self.projects.read_untracked().iter().any(|known| known.id == *id)
                };
                self.threads.update(thread);
                if !thread.project_id.as_ref().is_none_or(is_known) {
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

fn total(badges: &Badges) -> u32 {
    badges.open_decisions + badges.open_permissions
}

/// Says whether that changed anything.
fn replace<T: PartialEq>(old: &mut T, new: T) -> bool {
    std::mem::replace(old, new) != *old
}
