//! Projects: the workspaces that threads share.

use leptos::prelude::*;
use ongoing_types::*;

use super::{Section, entry, layout, list};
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
        let add = move || dialogs.open("New project", || form(None));
        let projects = move || {
            let entries = workspace
                .projects
                .get()
                .into_iter()
                .map(|it| project_entry(workspace, dialogs, it));
            let advice = "Your first thread makes one, or you can name one now.";
            list(entries.collect(), || empty_state(Icon::FOLDER, "No projects yet", advice, None))
        };
        layout(&SECTION, Some(button("primary", "New project", add)), projects.into_any())
    })
}

fn project_entry(workspace: Workspace, dialogs: Dialogs, project: Project) -> AnyView {
    let is_mine = workspace.is_me(&project.owner_id);
    let badges = (
        (is_mine && project.is_default).then(|| badge(Tone::Neutral, "Default")),
        (!is_mine).then(|| badge(Tone::Neutral, "Someone else’s")),
        project.trusted.then(|| badge(Tone::Good, "Trusted")),
    );
    let stored = project.clone();
    let edit = move || {
        let project = stored.clone();
        dialogs.open("Edit project", move || form(Some(project.clone())));
    };
    let label = format!("Edit {}", project.name);
    let actions =
        (is_mine || workspace.is_admin()).then(|| icon_button(Icon::PENCIL, &label, edit));
    entry(
        &project.name,
        badges.into_any(),
        ("Created ", local_time(project.created_at)).into_any(),
        actions.into_any(),
    )
}

fn form(existing: Option<Project>) -> AnyView {
    let (workspace, dialogs, task) = (Workspace::get(), Ui::get().dialogs, Task::default());
    let (id, name, trusted) = match existing {
        Some(project) => (Some(project.id), project.name, Some(project.trusted)),
        None => (None, String::new(), None),
    };
    let label = if id.is_some() { "Save" } else { "Create" };
    let submit = move |values: Values| {
        let (id, name, trusted) = (id.clone(), values.text("name"), Some(values.has("trusted")));
        let call = async move {
            match id {
                Some(id) => {
                    api::change_project(
                        id,
                        ProjectChange { name: Some(name), trusted, ..Default::default() },
                    )
                    .await
                }
                None => api::create_project(NewProject { name, ..Default::default() }).await,
            }
        };
        task.run(call, move |_| {
            workspace.refresh();
            dialogs.close();
        });
    };
    let hint =
        "Their hooks, MCP servers and environment take effect, from each sandbox’s next start.";
    view! {
        <Form task submit label cancellable=true>
            <Field label="Name" name="name" value=name required=true />
            {trusted.map(|trusted| checkbox("Trust its repositories", "trusted", hint, trusted))}
        </Form>
    }
    .into_any()
}
