//! The organization's name, and the network settings that hold across its projects.

use leptos::prelude::*;
use ongoing_types::{Organization, OrganizationChange};

use super::{Section, layout, network};
use crate::{
    api,
    ui::*,
    workspace::{Workspace, page_with},
};

pub const SECTION: Section = Section {
    path: "/settings/organization",
    title: "Organization",
    icon: Icon::SLIDERS,
    lead: "What holds for every member and project. Admins manage it.",
};

#[component]
pub fn OrganizationPage() -> AnyView {
    page_with(Signal::default(), |_| api::get_organization(), view)
}

fn view(Organization { name, network }: Organization) -> AnyView {
    let (workspace, toasts, task) = (Workspace::get(), Ui::get().toasts, Task::default());
    let submit = move |values: Values| {
        let change =
            OrganizationChange { name: Some(values.text("name")), network: network::read(&values) };
        task.run(api::change_organization(change), move |saved| {
            workspace.me.write().org_name = saved.name;
            toasts.say("The organization is saved.");
        });
    };
    let form = view! {
        <fieldset class="card" disabled=!workspace.is_admin()>
            <Form task submit label="Save">
                <Field label="Name" name="name" value=name required=true />
                {network::policy_field("Network of new projects and ephemeral threads", &network::POLICIES, network.policy)}
                {network::hosts_field("Hosts that every thread may reach", &network.hosts)}
            </Form>
        </fieldset>
    };
    layout(&SECTION, None, form.into_any())
}
