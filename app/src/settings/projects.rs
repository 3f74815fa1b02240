//! Projects: the workspaces that threads share.

use leptos::prelude::*;
use ongoing_types::*;

use super::{Section, entry, layout, list, regions};
use crate::{
    api, browser,
    ui::*,
    workspace::{Workspace, page},
};

pub const SECTION: Section = Section {
    path: "/settings/projects",
    title: "Projects",
    icon: Icon::FOLDER,
    lead: "The threads of a project share its files.",
};

#[component]
pub fn ProjectsPage() -> AnyView {
    page(|| {
        let (workspace, dialogs) = (Workspace::get(), Ui::get().dialogs);
        browser::on_mount(move || workspace.refresh());
        workspace.follow_regions(|regions| regions.len() > 1);
        let add = move || dialogs.open("New project", form);
        let projects = move || {
            let entries =
                workspace.projects.get().into_iter().map(|it| project_entry(workspace, it));
            let advice = "Your first thread makes one, or you can name one now.";
            list(entries.collect(), || empty_state(Icon::FOLDER, "No projects yet", advice, None))
        };
        layout(&SECTION, Some(button("primary", "New project", add)), projects.into_any())
    })
}

pub fn summary(workspace: Workspace, project: &Project) -> String {
    let kind = if project.team { "Team" } else { "Personal" };
    let region = workspace.region_name(&project.region_id).map(|name| format!(" in {name}"));
    let (region, size) = (region.unwrap_or_default(), format::bytes(project.size_bytes));
    format!("{kind} project{region} · {size} of files")
}

fn project_entry(workspace: Workspace, project: Project) -> AnyView {
    let is_mine = workspace.is_me(&project.owner_id);
    let owner =
        workspace.people.name_of(Signal::stored((!is_mine).then(|| project.owner_id.clone())));
    let badges = (
        (is_mine && project.is_default).then(|| badge(Tone::Neutral, "For new threads")),
        dynamic(move || owner.get().map(|name| badge(Tone::Neutral, &format!("{name}’s")))),
        project.trusted.then(|| badge(Tone::Good, "Trusted")),
    );
    let link = view! {
        <a class="icon-button whole-entry" href=path_of(&project) aria-label=format!("Settings of {}", project.name)>
            {icon(Icon::CHEVRON_RIGHT)}
        </a>
    };
    entry(
        &project.name,
        badges.into_any(),
        summary(workspace, &project).into_any(),
        link.into_any(),
    )
}

fn form() -> AnyView {
    let (workspace, task) = (Workspace::get(), Task::default());
    let submit = move |values: Values| {
        let (name, team) = (values.text("name"), Some(values.has("team")));
        let new =
            NewProject { name, team, region_id: values.optional("regionId"), ..Default::default() };
        task.run(api::create_project(new), move |it| {
            workspace.go(&path_of(&it));
            workspace.projects.write().push(it);
        });
    };
    view! {
        <Form task submit label="Create" cancellable=true>
            <Field label="Name" name="name" required=true />
            {team_field(false)}
            {regions::field(workspace)}
        </Form>
    }
    .into_any()
}

pub fn team_field(checked: bool) -> AnyView {
    checkbox(
        "Team project",
        "team",
        "Every member can start threads in it, and act in all of them.",
        checked,
    )
}

fn path_of(project: &Project) -> String {
    format!("{}/{}", SECTION.path, project.id)
}
