//! The settings pages.

pub mod network;

mod api_keys;
mod audit;
mod github;
mod guardrails;
mod invitations;
mod mail;
mod members;
mod notifications;
mod organization;
mod plans;
mod profile;
mod project;
mod projects;
mod provider_form;
mod provider_oauth;
mod providers;
mod regions;
mod reloading;
mod routing;
mod single_sign_on;
mod subscriptions;
mod variables;
mod webhooks;

pub use api_keys::ApiKeysPage;
pub use audit::AuditPage;
pub use github::GitHubPage;
pub use guardrails::GuardrailsPage;
use leptos::prelude::*;
pub use mail::{MailPage, mail_is_delivered};
pub use members::MembersPage;
pub use notifications::NotificationsPage;
pub use organization::OrganizationPage;
pub use plans::PlansPage;
pub use profile::ProfilePage;
pub use project::ProjectPage;
pub use projects::ProjectsPage;
pub use provider_form::provider_form;
pub use providers::ProvidersPage;
pub use regions::RegionsPage;
pub use single_sign_on::SingleSignOnPage;
pub use subscriptions::SubscriptionsPage;
pub use webhooks::WebhooksPage;

use crate::{
    text::markdown,
    ui::{Icon, Tone, Ui, button, dynamic, icon, notice, query_value, set_title},
    workspace::{Workspace, page_header},
};

pub struct Section {
    pub path: &'static str,
    pub title: &'static str,
    pub icon: Icon,
    lead: &'static str,
}

const GROUPS: [(&str, &[&Section]); 3] = [
    (
        "Yours",
        &[
            &profile::SECTION,
            &notifications::SECTION,
            &subscriptions::SECTION,
            &projects::SECTION,
            &api_keys::SECTION,
        ],
    ),
    (
        "Team",
        &[
            &organization::SECTION,
            &members::SECTION,
            &providers::SECTION,
            &guardrails::SECTION,
            &github::SECTION,
            &webhooks::SECTION,
            &audit::SECTION,
        ],
    ),
    (
        "Installation",
        &[&regions::SECTION, &plans::SECTION, &single_sign_on::SECTION, &mail::SECTION],
    ),
];

/// The sections that have something to show this person.
pub fn sections(workspace: Workspace) -> impl Iterator<Item = &'static Section> {
    GROUPS.iter().flat_map(move |(_, group)| open_to(workspace, group))
}

fn open_to(
    workspace: Workspace,
    group: &'static [&Section],
) -> impl Iterator<Item = &'static Section> {
    let (is_admin, is_owner) = (workspace.is_admin(), workspace.me.read_untracked().is_owner);
    group.iter().copied().filter(move |section| {
        (is_admin
            || ![guardrails::SECTION.path, webhooks::SECTION.path, audit::SECTION.path]
                .contains(&section.path))
            && (is_owner
                || ![plans::SECTION.path, single_sign_on::SECTION.path].contains(&section.path))
    })
}

/// The head of a page's section. `action` is the button that adds to its list.
pub fn heading(title: &'static str, lead: &'static str, action: Option<AnyView>) -> AnyView {
    view! {
        <div class="section-head">
            <div><h2>{title}</h2> <p class="muted">{lead}</p></div>
            {action}
        </div>
    }
    .into_any()
}

fn layout(current: &'static Section, action: Option<AnyView>, content: AnyView) -> AnyView {
    set_title(current.title);
    frame(current, (heading(current.title, current.lead, action), content).into_any())
}

fn frame(current: &'static Section, content: AnyView) -> AnyView {
    let unfolded = RwSignal::new(false);
    let tab = |section: &'static Section| {
        view! {
            <a
                href=section.path
                aria-current=(section.path == current.path).then_some("page")
                on:click=move |_| _ = unfolded.try_set(false)
            >
                {icon(section.icon)} {section.title}
            </a>
        }
    };
    let group = |(title, group): (&'static str, _)| {
        let links = Vec::from_iter(open_to(Workspace::get(), group).map(tab));
        view! { <div role="group" aria-label=title><p aria-hidden="true">{title}</p> {links}</div> }
    };
    view! {
        {page_header(view! { <h1>"Settings"</h1> }.into_any())}
        <div class="settings">
            <div>
                <nav class="sections" aria-label="Settings">
                    <button
                        type="button"
                        class="button"
                        aria-expanded=move || unfolded.get().to_string()
                        on:click=move |_| unfolded.update(|it| *it = !*it)
                    >
                        {icon(current.icon)} {current.title} {icon(Icon::CHEVRON_DOWN)}
                    </button>
                    {GROUPS.map(group)}
                </nav>
                <div class="column">{content}</div>
            </div>
        </div>
    }
    .into_any()
}

/// Why a visit to another site failed, which its last step puts into the page's address.
fn query_error(page: &'static str) -> AnyView {
    let error = query_value(page, "error");
    dynamic(move || {
        Some(error.get()).filter(|it| !it.is_empty()).map(|it| notice(Tone::Danger, it, None))
    })
}

/// An entry of a settings list.
pub fn entry(name: &str, badges: AnyView, detail: AnyView, actions: AnyView) -> AnyView {
    view! {
        <li>
            <div><strong>{name.to_owned()}</strong> {badges} <small>{detail}</small></div>
            {actions}
        </li>
    }
    .into_any()
}

pub fn list(entries: Vec<AnyView>, empty: impl FnOnce() -> AnyView) -> AnyView {
    if entries.is_empty() { empty() } else { view! { <ul class="list">{entries}</ul> }.into_any() }
}

/// The body of the dialog that shows a new secret. `advice` says how to use it.
fn reveal(secret: &str, label: &str, advice: &str) -> AnyView {
    reveal_with(secret, label, advice, None)
}

pub fn reveal_with(secret: &str, label: &str, advice: &str, example: Option<AnyView>) -> AnyView {
    let dialogs = Ui::get().dialogs;
    view! {
        <div class="form">
            <p class="muted">"Copy it now: it is not shown again. " {advice.to_owned()}</p>
            <div class="wrapped" inner_html=markdown::code_block(secret, label)></div>
            {example}
            <div class="form-actions">{button("primary", "Done", move || dialogs.close())}</div>
        </div>
    }
    .into_any()
}
