//! One project's settings. Its owner and admins change them, and other members can read them.

use leptos::prelude::*;
use leptos_router::hooks::use_params_map;
use ongoing_types::*;

use super::{
    frame, network,
    projects::{SECTION, summary, team_field},
    variables,
};
use crate::{
    api,
    ui::*,
    workspace::{Workspace, page_with},
};

#[component]
pub fn ProjectPage() -> AnyView {
    let params = use_params_map();
    let load = |id: String| async move {
        api::get_project(id.parse().map_err(|_| ApiError::not_found("project"))?).await
    };
    page_with(Signal::derive(move || params.read().get("id").unwrap_or_default()), load, view)
}

fn view(first: Project) -> AnyView {
    let (workspace, dialogs) = (Workspace::get(), Ui::get().dialogs);
    let manages = workspace.is_me(&first.owner_id) || workspace.is_admin();
    set_title(&first.name);
    let (variables, project) = (variables::view(first.id.clone(), manages), RwSignal::new(first));
    let facts = move || {
        let others = if manages { "" } else { " · Its owner and admins manage it" };
        summary(workspace, &project.read()) + others
    };
    let delete = move || {
        let title = format!("Delete “{}”?", project.read_untracked().name);
        dialogs.open(&title, move || deletion(project.get_untracked().id));
    };
    let deleting = manages.then(|| {
        view! {
            <div class="card with-action">
                <h3>"Delete this project" <small>"Its files and all of its threads go with it."</small></h3>
                {button("danger", "Delete project", delete)}
            </div>
        }
    });
    let content = view! {
        <div class="section-head">
            <div>
                <h2>{move || project.get().name}</h2>
                <p class="muted">{facts}</p>
            </div>
        </div>
        <fieldset class="card" disabled=!manages>{general(project)}</fieldset>
        <fieldset class="card" disabled=!manages>{network_form(project)}</fieldset>
        {variables}
        {deleting}
    };
    frame(&SECTION, content.into_any())
}

fn general(project: RwSignal<Project>) -> AnyView {
    let (task, submit) = saving(project, |values| ProjectChange {
        name: Some(values.text("name")),
        team: Some(values.has("team")),
        trusted: Some(values.has("trusted")),
        base_image: Some(values.optional("baseImage")),
        instructions: Some(values.text("instructions")),
        network: None,
    });
    let Project { name, team, trusted, base_image, instructions, .. } = project.get_untracked();
    view! {
        <h3>"General" <small>"Trust, image and instructions apply from each sandbox’s next start."</small></h3>
        <Form task submit label="Save" style="">
            <Field label="Name" name="name" value=name required=true />
            {team_field(team)}
            {checkbox("Trust its repositories", "trusted", "Their hooks, MCP servers and environment take effect.", trusted)}
            <Field
                label="Base image"
                name="baseImage"
                value=base_image.unwrap_or_default()
                placeholder="The installation’s"
                hint="Any glibc image with developer tools, such as python:3.13-bookworm."
            />
            {text_area("Standing instructions", "instructions", &instructions, Some("Every agent in the project is told these."))}
        </Form>
    }
    .into_any()
}

fn network_form(project: RwSignal<Project>) -> AnyView {
    let (task, submit) = saving(project, |values| ProjectChange {
        network: network::read(values),
        ..Default::default()
    });
    let Network { policy, hosts } = project.get_untracked().network;
    view! {
        <h3>"Network" <small>"Changes apply at once. The organization’s hosts are allowed too."</small></h3>
        <Form task submit label="Save network" style="">
            {network::policy_field("Policy", &network::POLICIES, policy)}
            {network::hosts_field("Allowed hosts", &hosts)}
        </Form>
    }
    .into_any()
}

fn saving(
    project: RwSignal<Project>,
    read: fn(&Values) -> ProjectChange,
) -> (Task, Callback<Values>) {
    let (workspace, toasts, task) = (Workspace::get(), Ui::get().toasts, Task::default());
    let submit = move |values: Values| {
        task.run(api::change_project(project.get_untracked().id, read(&values)), move |saved| {
            project.set(saved);
            workspace.refresh();
            toasts.say("The project is saved.");
        });
    };
    (task, Callback::new(submit))
}

/// The button that deletes comes only with the list of what will be lost.
fn deletion(id: ProjectId) -> AnyView {
    let (workspace, toasts, id) = (Workspace::get(), Ui::get().toasts, StoredValue::new(id));
    let task = Task::default();
    let submit = move |_| {
        task.run(api::delete_project(id.get_value()), move |()| {
            workspace.projects.write().retain(|project| project.id != *id.read_value());
            workspace.threads.reload();
            workspace.go(SECTION.path);
            toasts.say("The project was deleted.");
        });
    };
    loaded(
        move || api::get_project_contents(id.get_value()),
        move |contents| {
            let ProjectContents { threads, open_decisions, variables, size_bytes } = contents;
            let counts =
                [(threads, "thread"), (open_decisions, "open decision"), (variables, "variable")];
            let counts = counts.into_iter().filter(|(count, _)| *count > 0);
            let lost = counts.map(|(count, noun)| format::count(count as usize, noun));
            let lost = lost.chain([format::bytes(size_bytes) + " of files"]);
            let lost = lost.map(|text| view! { <li>{text}</li> }).collect_view();
            let form = view! {
                <Form task submit label="Delete" style="danger" cancellable=true>
                    <div><p class="muted">"This will be gone for good:"</p> <ul class="losses">{lost}</ul></div>
                </Form>
            };
            form.into_any()
        },
    )
}
