//! The settings pages.

mod api_keys;
mod profile;
mod projects;
mod providers;

pub use api_keys::ApiKeysPage;
use leptos::prelude::*;
pub use profile::ProfilePage;
pub use projects::ProjectsPage;
pub use providers::{ProvidersPage, provider_form};

use crate::{
    ui::{Icon, icon, set_title},
    workspace::page_header,
};

pub struct Section {
    pub path: &'static str,
    pub title: &'static str,
    pub icon: Icon,
    lead: &'static str,
}

pub const SECTIONS: [&Section; 4] =
    [&profile::SECTION, &providers::SECTION, &projects::SECTION, &api_keys::SECTION];

/// `action` is the button that adds to the section's list.
fn layout(current: &'static Section, action: Option<AnyView>, content: AnyView) -> AnyView {
    set_title(current.title);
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
                <div class="section-head">
                    <div>
                        <h2>{current.title}</h2>
                        <p class="muted">{current.lead}</p>
                    </div>
                    {action}
                </div>
                {content}
            </div>
        </div>
    }
    .into_any()
}

/// An entry of a settings list.
fn entry(name: &str, badges: AnyView, detail: AnyView, actions: AnyView) -> AnyView {
    view! {
        <li>
            <div><strong>{name.to_owned()}</strong> {badges} <small>{detail}</small></div>
            {actions}
        </li>
    }
    .into_any()
}

fn list(entries: Vec<AnyView>, empty: impl FnOnce() -> AnyView) -> AnyView {
    if entries.is_empty() { empty() } else { view! { <ul class="list">{entries}</ul> }.into_any() }
}
