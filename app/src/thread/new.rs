//! The first page: a composer whose message starts a thread.

use std::time::Duration;

use leptos::{prelude::*, task::spawn_local};
use ongoing_types::*;

use super::picks::Picks;
use crate::{
    api,
    browser::{self, storage},
    composer::{Composer, Draft, options},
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

fn start(workspace: Workspace) -> AnyView {
    let picks = Picks::remembered(workspace);
    let choices = Memo::new(move |_| picks.choices());
    let request = Memo::new(move |_| picks.request(choices.get()));
    let typed = warm_on_intent(request);

    let (draft, task) = (Draft::new(DRAFT), Task::default());
    let sent = RwSignal::new(None::<String>);
    let enter = Callback::new(move |thread: Thread| {
        // What is typed meanwhile is meant for this thread.
        draft.move_to(thread.id.as_str());
        draft.attachments.move_to(Batch::attachments(thread.id.as_str()), &thread.id);
        workspace.go(&thread_path(&thread.id));
        workspace.live.publish_thread(thread);
    });
    let send = move |text: String| {
        sent.set(Some(text.clone()));
        let creation = create(request.get_untracked(), text, draft.attachments);
        task.run(creation, move |thread| enter.run(thread));
    };
    let dialogs = Ui::get().dialogs;
    let clone = move |_| {
        dialogs.open("Start from a repository", move || deferred::first_clone(request, enter))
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
        <div class="chips">
            {picks.agent_chip(choices)} {picks.project_chip()} {picks.region_chip()}
            <button type="button" class="chip from-repository" on:click=clone>
                {icon(Icon::GIT)} "Start from a repository"
            </button>
        </div>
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

fn problem_of(region: Signal<Option<Region>>) -> AnyView {
    let problem = move || region.get().and_then(|region| region.problem);
    each(problem, Clone::clone, |text| notice(Tone::Warning, text, None))
}
