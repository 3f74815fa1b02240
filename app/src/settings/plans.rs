//! The installation's organizations and their plans, for its owner.

use futures::FutureExt;
use leptos::prelude::*;
use ongoing_types::*;

use super::{Section, entry, invitations, layout, list, reloading::Reloading};
use crate::{api, ui::*, workspace::page_with};

pub const SECTION: Section = Section {
    path: "/settings/plans",
    title: "Plans",
    icon: Icon::GLOBE,
    lead: "The installation’s organizations. None sees another’s work, and a plan sets its apps’ limits.",
};

#[component]
pub fn PlansPage() -> AnyView {
    page_with(Signal::default(), |_| api::list_organizations(), view)
}

type Organizations = Reloading<Page<OrganizationSummary>>;

fn view(first: Page<OrganizationSummary>) -> AnyView {
    let all = Organizations::new(first, || api::list_organizations().boxed_local());
    let dialogs = Ui::get().dialogs;
    let found = move || dialogs.open("New organization", move || founding_form(all, String::new()));
    let entries = move || {
        list(all.get().items.into_iter().map(|it| entry_of(all, dialogs, it)).collect(), || {
            ().into_any()
        })
    };
    layout(&SECTION, Some(button("primary", "New organization", found)), dynamic(entries))
}

fn entry_of(all: Organizations, dialogs: Dialogs, org: OrganizationSummary) -> AnyView {
    let OrganizationSummary { id, name, plan, members, admins, .. } = org;
    let detail = match members {
        0 => "Its first admin has not joined yet".to_owned(),
        _ => {
            format!("{} · Run by {}", format::count(members as usize, "member"), admins.join(", "))
        }
    };
    let (title, same_name) = (format!("The plan of {name}"), name.clone());
    let change = move || {
        let id = id.clone();
        dialogs.open(&title, move || plan_form(all, id.clone(), plan));
    };
    let invite = move || {
        let name = same_name.clone();
        dialogs.open("Invite its first admin", move || founding_form(all, name.clone()));
    };
    let actions = (
        (members == 0).then(|| {
            icon_button(Icon::REFRESH, &format!("Invite the admin of {name} again"), invite)
        }),
        icon_button(Icon::PENCIL, &format!("Change the plan of {name}"), change),
    );
    entry(
        &name,
        badge(Tone::Neutral, &format::capitalized(plan.as_str())),
        detail.into_any(),
        actions.into_any(),
    )
}

/// `name` is that of an organization which nobody has joined, or else empty.
fn founding_form(all: Organizations, name: String) -> AnyView {
    let (dialogs, task, is_new) = (Ui::get().dialogs, Task::default(), name.is_empty());
    let submit = move |values: Values| {
        let new = NewOrganization {
            name: values.text("name"),
            admin_email: values.text("adminEmail"),
            plan: values.text("plan").parse().ok(),
        };
        task.run(api::create_organization(new), move |founded| {
            all.reload();
            invitations::show_link(dialogs, founded.invitation);
        });
    };
    view! {
        <Form task submit label="Invite" cancellable=true>
            <Field label="Name" name="name" value=name required=true />
            <Field label="Email of its first admin" name="adminEmail" kind="email" required=true />
            {is_new.then(|| plan_field(Plan::Pro))}
        </Form>
    }
    .into_any()
}

fn plan_form(all: Organizations, id: OrgId, plan: Plan) -> AnyView {
    let (dialogs, task) = (Ui::get().dialogs, Task::default());
    let submit = move |values: Values| {
        let change = PlanChange { plan: values.text("plan").parse().unwrap_or(plan) };
        task.run(api::change_plan(id.clone(), change), move |_| {
            all.reload();
            dialogs.close();
        });
    };
    view! { <Form task submit label="Save" cancellable=true>{plan_field(plan)}</Form> }.into_any()
}

fn plan_field(chosen: Plan) -> AnyView {
    let plans = Plan::ALL.iter().map(|plan| (plan.to_string(), format::capitalized(plan.as_str())));
    select("Plan", "plan", plans.collect(), chosen.as_str())
}
