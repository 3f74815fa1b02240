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
    workspace::{Workspace, page, page_header, thread_path},
};

/// After this long without typing, the warmed sandbox may have been put away.
const WARM_FOR: Duration = Duration::from_secs(120);

const DRAFT: &str = "new";

pub fn new_thread_page() -> AnyView {
    page(|| {
        let workspace = Workspace::get();
        set_title("New thread");
        let has_model = Memo::new(move |_| workspace.sources().iter().any(|it| it.is_ready));
        let content =
            move |has_model| if has_model { start(workspace) } else { connect_model(workspace) };
        view! {
            {page_header(().into_any())}
            <div class="start">
                <div class="column">
                    {each(move || [has_model.get()], bool::clone, content)}
                    {region_problems()}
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
        <div class="chips">{picks.agent_chip(choices)} {picks.project_chip()}</div>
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
                if it.team {
                    item.icon(Icon::PEOPLE).hint("Every member can act in it")
                } else {
                    item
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
}

/// Asked for after the page is shown, because an engine that is down can be slow to say so.
fn region_problems() -> AnyView {
    let (problems, task) = (RwSignal::new(Vec::<String>::new()), Task::default());
    let check = move || {
        task.run(api::list_regions(), move |page| {
            problems.set(page.items.into_iter().filter_map(|region| region.problem).collect());
        });
    };
    browser::on_mount(move || {
        check();
        browser::every(Duration::from_secs(3), move || {
            if !problems.read_untracked().is_empty() {
                check();
            }
        });
    });
    each(move || problems.get(), Clone::clone, |text| notice(Tone::Warning, text, None))
}
