//! The first page: a composer whose message starts a thread.

use std::time::Duration;

use leptos::{prelude::*, task::spawn_local};
use leptos_router::hooks::use_query_map;
use ongoing_types::*;

use crate::{
    api,
    browser::{self, storage},
    composer::{Choices, Composer, Draft, chip, options},
    deferred,
    files::Batch,
    transcript::own_message,
    ui::*,
    workspace::{Workspace, page, page_header, region_health, thread_path},
};

/// After this long without typing, the warmed sandbox may have been put away.
const WARM_FOR: Duration = Duration::from_secs(120);

const DRAFT: &str = "new";

pub fn new_thread_page() -> AnyView {
    page(|| {
        let workspace = Workspace::get();
        set_title("New thread");
        workspace.follow_regions(|regions| {
            regions.len() > 1 || regions.iter().any(|it| it.health != RegionHealth::Healthy)
        });
        let has_model = Memo::new(move |_| workspace.sources().iter().any(|it| it.is_ready));
        let content =
            move |has_model| if has_model { start(workspace) } else { connect_model(workspace) };
        view! {
            {page_header(().into_any())}
            <div class="start">
                <div class="column">
                    {each(move || [has_model.get()], bool::clone, content)}
                </div>
            </div>
        }
        .into_any()
    })
}

fn connect_model(workspace: Workspace) -> AnyView {
    let hydrated = Ui::get().hydrated;
    let content = if workspace.is_admin() {
        let form = move || hydrated.get().then(|| untrack(deferred::first_provider));
        view! { <div class="card">{dynamic(form)}</div> }.into_any()
    } else {
        notice(
            Tone::Neutral,
            "Ask an admin of your organization to add a provider in the settings.".to_owned(),
            None,
        )
    };
    view! {
        <div class="onboarding">
            <h1>"Connect a model"</h1>
            <p class="muted">"Agents need a model to think with. A provider’s key is stored encrypted, and never enters a sandbox."</p>
            {dynamic(move || hydrated.get().then(|| untrack(deferred::first_login)))}
            {content}
        </div>
        {problem_of(Signal::derive(move || workspace.regions.read().first().cloned()))}
    }
    .into_any()
}

/// What the person picked, which need not all be possible any more.
#[derive(Clone, Copy)]
struct Picks {
    workspace: Workspace,
    wanted: RwSignal<NewThread>,
}

fn start(workspace: Workspace) -> AnyView {
    let picks = Picks { workspace, wanted: RwSignal::default() };
    let query = use_query_map();
    effect(move || {
        let stored = storage::get("new-thread").and_then(|json| crate::json::parse(&json).ok());
        let mut wanted: NewThread = stored.unwrap_or_default();
        if let Some(project) = query.read().get("project").and_then(|id| id.parse().ok()) {
            (wanted.project_id, wanted.ephemeral) = (Some(project), false);
        }
        picks.wanted.set(wanted);
    });
    let choices = Memo::new(move |_| picks.choices());
    let request = Memo::new(move |_| {
        let Choices { agent, provider_id, model, effort, permission_mode } = choices.get();
        NewThread {
            agent: Some(agent),
            provider_id: Some(provider_id),
            model,
            effort,
            permission_mode: Some(permission_mode),
            project_id: picks.project().map(|project| project.id),
            ephemeral: picks.wanted.read().ephemeral,
            region_id: picks.region().filter(|_| picks.wanted.read().ephemeral).map(|it| it.id),
            ..Default::default()
        }
    });
    let typed = warm_on_intent(request);

    let (draft, task) = (Draft::new(DRAFT), Task::default());
    let sent = RwSignal::new(None::<String>);
    let send = move |text: String| {
        sent.set(Some(text.clone()));
        task.run(create(request.get_untracked(), text, draft.attachments), move |thread| {
            // What is typed meanwhile is meant for this thread.
            draft.move_to(thread.id.as_str());
            draft.attachments.move_to(Batch::attachments(thread.id.as_str()), &thread.id);
            workspace.go(&thread_path(&thread.id));
            workspace.live.publish_thread(thread);
        });
    };
    effect(move || {
        if task.error.read().is_some() {
            draft.restore(&sent.write().take().unwrap_or_default());
        }
    });
    let placeholder =
        Signal::derive(move || format!("Describe a task for {}", choices.read().agent.name()));
    view! {
        <h1>"What shall we work on?"</h1>
        {dynamic(move || sent.get().map(|text| own_message(text, ().into_any(), spinner())))}
        {dynamic(move || task.error.get().map(|error| notice(Tone::Danger, error.message, None)))}
        <Composer draft placeholder send typed held=Signal::derive(move || sent.read().is_some())>
            {options(choices, Callback::new(move |change| picks.apply(choices.get_untracked(), change)))}
        </Composer>
        <div class="chips">{picks.agent_chip(choices)} {picks.project_chip()} {picks.region_chip()}</div>
        {problem_of(Signal::derive(move || picks.region()))}
    }
    .into_any()
}

/// Keeps the text as the stored draft until the server has it. Sending the same again, after a
/// failure or a reload, uses the same idempotency key and so cannot make a second thread.
///
/// Attachments need the thread first, so a message with any is left to its outbox.
async fn create(
    mut thread: NewThread,
    text: String,
    attachments: Batch,
) -> Result<Thread, ApiError> {
    Draft::store(DRAFT, &text);
    let waits = !attachments.is_empty();
    thread.message = (!waits).then(|| text.clone());
    let request = serde_json::to_string(&thread).unwrap_or_default();
    let earlier =
        storage::get("creating").and_then(|it| it.strip_suffix(&request).map(str::to_owned));
    let key = earlier.unwrap_or_else(browser::random_id);
    storage::set("creating", &[key.as_str(), &request].concat());
    thread.client_id = Some(key);
    let thread = api::create_thread(thread).await?;
    if waits {
        super::outbox::store(&thread.id, &text, Some(attachments));
    }
    storage::set("creating", "");
    Draft::store(DRAFT, "");
    Ok(thread)
}

/// Returns what to call on each keystroke. A failure only makes the first message slower.
fn warm_on_intent(request: Memo<NewThread>) -> impl Fn() + Send + Sync + 'static {
    let warmed_at = StoredValue::new(Timestamp::default());
    let warm = move || {
        warmed_at.set_value(browser::now());
        let request = request.get_untracked();
        spawn_local(async { _ = api::warm_up(request).await });
    };
    effect(move || {
        drop(request.read());
        warm();
    });
    move || {
        if browser::now().since(warmed_at.get_value()) > WARM_FOR {
            warm();
        }
    }
}

impl Picks {
    fn choices(self) -> Choices {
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
    fn region(self) -> Option<Region> {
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
            "new-thread",
            &serde_json::to_string(&*self.wanted.read_untracked()).unwrap_or_default(),
        );
    }

    fn apply(self, current: Choices, change: ThreadChange) {
        self.pick(|wanted| {
            wanted.agent = Some(current.agent);
            wanted.provider_id = Some(change.provider_id.unwrap_or(current.provider_id));
            wanted.model = change.model.unwrap_or(current.model);
            wanted.effort = change.effort.unwrap_or(current.effort);
            wanted.permission_mode = change.permission_mode.or(wanted.permission_mode);
        });
    }

    fn agent_chip(self, choices: Memo<Choices>) -> AnyView {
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

    fn project_chip(self) -> AnyView {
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
    fn region_chip(self) -> Option<AnyView> {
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

fn problem_of(region: Signal<Option<Region>>) -> AnyView {
    let problem = move || region.get().and_then(|region| region.problem);
    each(problem, Clone::clone, |text| notice(Tone::Warning, text, None))
}
