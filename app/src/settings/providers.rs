//! The organization's model providers.

use futures::{FutureExt, TryFutureExt};
use leptos::prelude::*;
use ongoing_types::*;

use super::{Section, entry, layout, list, provider_form, query_error};
use crate::{
    api, browser,
    ui::*,
    workspace::{Workspace, page},
};

pub const SECTION: Section = Section {
    path: "/settings/providers",
    title: "Providers",
    icon: Icon::PLUG,
    lead: "Where agents get their models. Admins manage these for the whole organization.",
};

#[component]
pub fn ProvidersPage() -> AnyView {
    page(|| {
        let (workspace, dialogs) = (Workspace::get(), Ui::get().dialogs);
        browser::on_mount(move || workspace.refresh());
        let add = move || dialogs.open("Add a provider", || provider_form(None, None));
        let providers = move || {
            let entries = workspace
                .providers
                .get()
                .into_iter()
                .map(|it| provider_entry(workspace, dialogs, it));
            let advice = "An admin can add Anthropic, OpenAI, or a server such as Ollama, vLLM or OpenRouter.";
            list(entries.collect(), || empty_state(Icon::PLUG, "No providers yet", advice, None))
        };
        layout(
            &SECTION,
            workspace.is_admin().then(|| button("primary", "Add provider", add)),
            (query_error(SECTION.path), dynamic(providers)).into_any(),
        )
    })
}

fn agents(kind: ProviderKind) -> String {
    let served = Agent::ALL.iter().filter(|agent| kind.serves(**agent));
    served.map(|agent| agent.product()).collect::<Vec<_>>().join(" and ")
}

fn provider_entry(workspace: Workspace, dialogs: Dialogs, provider: Provider) -> AnyView {
    let credential = match provider.credential {
        Credential::ApiKey => None,
        // A local server rarely has one.
        Credential::None if provider.kind == ProviderKind::OpenAiChat => None,
        Credential::None => Some(badge(Tone::Warning, "No key")),
        Credential::OAuth => Some(badge(Tone::Neutral, "OAuth 2")),
        Credential::NeedsConsent => Some(badge(Tone::Warning, "Needs consent")),
    };
    let badges = (badge(Tone::Neutral, &agents(provider.kind)), credential);
    let stored = StoredValue::new(provider.clone());
    let edit = move || {
        let provider = stored.get_value();
        dialogs.open("Edit provider", move || edit_form(provider.clone()));
    };
    let remove = move || {
        let Provider { id, name, .. } = stored.get_value();
        let consequence =
            "Its credential is deleted. Its threads stay, and need another provider to continue.";
        let question =
            Confirmation { title: format!("Remove “{name}”?"), consequence, verb: "Remove" };
        dialogs.confirm(question, move || {
            api::delete_provider(id.clone()).map(move |answer| answer.map(|()| workspace.refresh()))
        });
    };
    let actions = workspace.is_admin().then(|| {
        (
            super::routing::opener(&provider),
            icon_button(Icon::PENCIL, &format!("Edit {}", provider.name), edit),
            icon_button(Icon::TRASH, &format!("Remove {}", provider.name), remove),
        )
    });
    let needs_consent = workspace.is_admin() && provider.credential == Credential::NeedsConsent;
    let authorize = needs_consent.then(|| authorize_button(&provider));
    let detail =
        Vec::from_iter([provider.base_url].into_iter().chain(provider.default_model)).join(" · ");
    entry(&provider.name, badges.into_any(), (detail, authorize).into_any(), actions.into_any())
}

fn edit_form(provider: Provider) -> AnyView {
    if matches!(provider.credential, Credential::None | Credential::ApiKey) {
        return provider_form(Some(provider), None);
    }
    let id = provider.id.clone();
    loaded(
        move || api::get_provider_oauth(id.clone()),
        move |oauth| provider_form(Some(provider.clone()), Some(oauth)),
    )
}

fn authorize_button(provider: &Provider) -> AnyView {
    let (id, ui) = (provider.id.clone(), Ui::get());
    let authorize = move |_| {
        let consent = api::authorize_provider(id.clone());
        ui.toasts.attempt(consent.map_ok(|consent| browser::load_page(&consent.url)));
    };
    view! {
        <button
            class="button small authorize"
            disabled=move || !ui.hydrated.get()
            aria-label=format!("Authorize {}", provider.name)
            on:click=authorize
        >
            "Authorize"
        </button>
    }
    .into_any()
}
