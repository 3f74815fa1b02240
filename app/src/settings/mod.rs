//! The settings pages.

pub mod network;

mod api_keys;
mod github;
mod guardrails;
mod mail;
mod organization;
mod profile;
mod project;
mod projects;
mod providers;
mod routing;
mod subscriptions;
mod variables;
mod webhooks;

pub use api_keys::ApiKeysPage;
pub use github::GitHubPage;
pub use guardrails::GuardrailsPage;
use leptos::prelude::*;
pub use mail::MailPage;
pub use organization::OrganizationPage;
pub use profile::ProfilePage;
pub use project::ProjectPage;
pub use projects::ProjectsPage;
pub use providers::{ProvidersPage, provider_form};
pub use subscriptions::SubscriptionsPage;
pub use webhooks::WebhooksPage;

use crate::{
    text::markdown,
    ui::{Icon, Ui, button, icon, set_title},
    workspace::page_header,
};

pub struct Section {
    pub path: &'static str,
    pub title: &'static str,
    pub icon: Icon,
    lead: &'static str,
}

pub const SECTIONS: [&Section; 10] = [
    &profile::SECTION,
    &providers::SECTION,
    &guardrails::SECTION,
    &subscriptions::SECTION,
    &projects::SECTION,
    &api_keys::SECTION,
    &webhooks::SECTION,
    &organization::SECTION,
    &mail::SECTION,
    &github::SECTION,
];

/// `action` is the button that adds to the section's list.
fn layout(current: &'static Section, action: Option<AnyView>, content: AnyView) -> AnyView {
    set_title(current.title);
    let content = view! {
        <div class="section-head">
            <div>
                <h2>{current.title}</h2>
                <p class="muted">{current.lead}</p>
            </div>
            {action}
        </div>
        {content}
    };
    frame(current, content.into_any())
}

fn frame(current: &'static Section, content: AnyView) -> AnyView {
    let tab = |section: &'static Section| {
        view! {
            <a href=section.path aria-current=(section.path == current.path).then_some("page")>
                {icon(section.icon)} {section.title}
            </a>
        }
    };
    view! {
        {page_header(view! { <h1>"Settings"</h1> }.into_any())}
        <div class="settings">
            <div class="column">
                <nav class="tabs" aria-label="Settings">{SECTIONS.map(tab)}</nav>
                {content}
            </div>
        </div>
    }
    .into_any()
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
fn reveal(secret: &str, label: &str, advice: &'static str) -> AnyView {
    let dialogs = Ui::get().dialogs;
    view! {
        <div class="form">
            <p class="muted">"Copy it now: it is not shown again. " {advice}</p>
            <div class="wrapped" inner_html=markdown::code_block(secret, label)></div>
            <div class="form-actions">{button("primary", "Done", move || dialogs.close())}</div>
        </div>
    }
    .into_any()
}
