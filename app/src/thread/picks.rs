//! What a new thread will run with, and the menus that choose it. The browser remembers the picks.

use leptos::prelude::*;
use leptos_router::hooks::use_query_map;
use ongoing_types::*;

use crate::{
    browser::storage,
    composer::{Choices, chip},
    ui::*,
    workspace::{Workspace, region_health},
};

const STORED: &str = "new-thread";

/// What the person picked, which need not all be possible any more.
#[derive(Clone, Copy)]
pub struct Picks {
    workspace: Workspace,
    wanted: RwSignal<NewThread>,
}

impl Picks {
    pub fn remembered(workspace: Workspace) -> Self {
        let (picks, query) = (Self { workspace, wanted: RwSignal::default() }, use_query_map());
        effect(move || {
            let stored = storage::get(STORED).and_then(|json| crate::json::parse(&json).ok());
            let mut wanted: NewThread = stored.unwrap_or_default();
            if let Some(project) = query.read().get("project").and_then(|id| id.parse().ok()) {
                (wanted.project_id, wanted.ephemeral) = (Some(project), false);
            }
            picks.wanted.set(wanted);
        });
        picks
    }

    pub fn request(self, choices: Choices) -> NewThread {
        let Choices { agent, provider_id, model, effort, permission_mode } = choices;
        let ephemeral = self.wanted.read().ephemeral;
        NewThread {
            agent: Some(agent),
            provider_id: Some(provider_id),
            model,
            effort,
            permission_mode: Some(permission_mode),
            project_id: self.project().map(|project| project.id),
            ephemeral,
            region_id: self.region().filter(|_| ephemeral).map(|it| it.id),
            ..Default::default()
        }
    }

    pub fn choices(self) -> Choices {
        let (wanted, sources) = (self.wanted.get(), self.workspace.sources());
        let picked = sources.iter().find(|it| {
            Some(&it.id) == wanted.provider_id.as_ref()
                && wanted.agent.is_none_or(|agent| agent == it.agent)
        });
        let source = picked.or(sources.first());
        Choices {
            agent: source.map_or(Agent::Claude, |it| it.agent),
            provider_id: source.map_or_else(ProviderId::subscription, |it| it.id.clone()),
            model: picked.and(wanted.model),
            effort: picked.and(wanted.effort),
            permission_mode: wanted.permission_mode.unwrap_or_default(),
        }
    }

    fn open_projects(self) -> Vec<Project> {
        let mut projects = self.workspace.projects.get();
        projects.retain(|project| self.workspace.works_in(project));
        // Another member's default project may be a team's.
        projects.iter_mut().for_each(|it| it.is_default &= self.workspace.is_me(&it.owner_id));
        projects
    }

    /// None for an ephemeral thread, and while the person has no project yet.
    fn project(self) -> Option<Project> {
        let (wanted, projects) = (self.wanted.read(), self.open_projects());
        let picked = projects.iter().find(|it| Some(&it.id) == wanted.project_id.as_ref());
        picked.or(projects.iter().find(|it| it.is_default)).filter(|_| !wanted.ephemeral).cloned()
    }

    /// The project's. Only an ephemeral thread has the choice.
    pub fn region(self) -> Option<Region> {
        let (wanted, regions) = (self.wanted.read(), self.workspace.regions.read());
        let id = match self.project() {
            Some(project) => Some(project.region_id),
            None => wanted
                .region_id
                .clone()
                .filter(|id| wanted.ephemeral && regions.iter().any(|it| it.id == *id)),
        };
        regions.iter().find(|it| id.as_ref().is_none_or(|id| it.id == *id)).cloned()
    }

    fn pick(self, change: impl FnOnce(&mut NewThread)) {
        self.wanted.update(change);
        storage::set(
            STORED,
            &serde_json::to_string(&*self.wanted.read_untracked()).unwrap_or_default(),
        );
    }

    pub fn apply(self, current: Choices, change: ThreadChange) {
        self.pick(|wanted| {
            wanted.agent = Some(current.agent);
            wanted.provider_id = Some(change.provider_id.unwrap_or(current.provider_id));
            wanted.model = change.model.unwrap_or(current.model);
            wanted.effort = change.effort.unwrap_or(current.effort);
            wanted.permission_mode = change.permission_mode.or(wanted.permission_mode);
        });
    }

    pub fn agent_chip(self, choices: Memo<Choices>) -> AnyView {
        let item = move |agent: Agent| {
            let providers = self.workspace.sources();
            let Some(provider) = providers.into_iter().find(|it| it.agent == agent) else {
                let add = move || self.workspace.go("/settings/providers");
                return MenuItem::new(agent.product(), add).hint("Add a provider for it first");
            };
            let chosen = choices.read().agent == agent;
            let pick = move || {
                if !chosen {
                    self.pick(|wanted| {
                        (wanted.agent, wanted.provider_id) =
                            (Some(agent), Some(provider.id.clone()));
                        (wanted.model, wanted.effort) = (None, None);
                    });
                }
            };
            MenuItem::new(agent.product(), pick).chosen(chosen)
        };
        let current =
            Signal::derive(move || (Icon::AGENT, choices.read().agent.product().to_owned()));
        chip(
            "Agent",
            current,
            Callback::new(move |()| Agent::ALL.iter().map(|it| item(*it).into()).collect()),
        )
    }

    pub fn project_chip(self) -> AnyView {
        const UNNAMED: &str = "Default project";
        let item = move |label: &str, id: Option<ProjectId>, ephemeral: bool| {
            let chosen = (self.project().map(|it| it.id), self.wanted.read().ephemeral)
                == (id.clone(), ephemeral);
            let pick =
                move || self.pick(|it| (it.project_id, it.ephemeral) = (id.clone(), ephemeral));
            MenuItem::new(label, pick)
                .icon(if ephemeral { Icon::HALF } else { Icon::FOLDER })
                .chosen(chosen)
        };
        let entries = move |()| {
            let projects = self.open_projects();
            let unnamed =
                projects.iter().all(|it| !it.is_default).then(|| item(UNNAMED, None, false));
            let projects = projects.into_iter().map(|it| {
                let item = item(&it.name, Some(it.id), false);
                let region = self.workspace.region_name(&it.region_id);
                match (it.team, region) {
                    (true, None) => item.icon(Icon::PEOPLE).hint("Every member can act in it"),
                    (true, Some(region)) => {
                        item.icon(Icon::PEOPLE).hint(&(region + " · Every member can act in it"))
                    }
                    (false, Some(region)) => item.hint(&region),
                    (false, None) => item,
                }
            });
            let ephemeral =
                item("Ephemeral", None, true).hint("No project: its files go when it sleeps");
            let manage =
                MenuItem::new("Manage projects", move || self.workspace.go("/settings/projects"));
            let places =
                unnamed.into_iter().chain(projects).chain([ephemeral]).map(MenuEntry::from);
            places.chain([MenuEntry::Separator, manage.icon(Icon::SLIDERS).into()]).collect()
        };
        let current = Signal::derive(move || match self.project() {
            Some(project) => (Icon::FOLDER, project.name),
            None if self.wanted.read().ephemeral => (Icon::HALF, "Ephemeral".to_owned()),
            None => (Icon::FOLDER, UNNAMED.to_owned()),
        });
        chip("Project", current, Callback::new(entries))
    }

    /// A thread follows its project, so another region means a project there, or else none.
    pub fn region_chip(self) -> Option<AnyView> {
        let item = move |region: Region| {
            let chosen = self.region().is_some_and(|it| it.id == region.id);
            let moves = !chosen && !self.wanted.read().ephemeral;
            let project =
                self.open_projects().into_iter().find(|it| moves && it.region_id == region.id);
            let health = region_health(&region).1;
            let hint = match &project {
                Some(project) => [health, " · In the project ", &project.name].concat(),
                None if moves => [health, " · As an ephemeral thread"].concat(),
                None => health.to_owned(),
            };
            let (label, symbol) = (region.name.clone(), symbol_of(&region));
            let pick = move || {
                self.pick(|wanted| {
                    wanted.region_id = Some(region.id.clone());
                    if moves {
                        wanted.project_id = project.as_ref().map(|it| it.id.clone());
                        wanted.ephemeral = project.is_none();
                    }
                })
            };
            MenuItem::new(&label, pick).icon(symbol).hint(&hint).chosen(chosen).into()
        };
        let entries = move |()| self.workspace.regions.get().into_iter().map(item).collect();
        let current = Signal::derive(move || {
            self.region()
                .map_or((Icon::ALERT, "Unknown region".to_owned()), |it| (symbol_of(&it), it.name))
        });
        self.workspace
            .has_several_regions()
            .then(|| chip("Region", current, Callback::new(entries)))
    }
}

fn symbol_of(region: &Region) -> Icon {
    if region.problem.is_some() { Icon::ALERT } else { Icon::PLACE }
}
