//! The organization's model providers.

use futures::FutureExt;
use leptos::prelude::*;
use ongoing_types::*;

use super::{Section, entry, layout, list};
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
        let add = move || dialogs.open("Add a provider", || provider_form(None));
        let providers = move || {
            let entries = workspace
                .providers
                .get()
                .into_iter()
                .map(|it| provider_entry(workspace, dialogs, it));
            let advice =
                "Threads need one. An admin can add it with a key from Anthropic or OpenAI.";
            list(entries.collect(), || empty_state(Icon::PLUG, "No providers yet", advice, None))
        };
        layout(
            &SECTION,
            workspace.is_admin().then(|| button("primary", "Add provider", add)),
            providers.into_any(),
        )
    })
}

/// Adds a provider, or changes `existing`, once it is seen to work or the person insists.
pub fn provider_form(existing: Option<Provider>) -> AnyView {
    let (workspace, dialogs, task) = (Workspace::get(), Ui::get().dialogs, Task::default());
    let kind = RwSignal::new(existing.as_ref().map_or(ProviderKind::Anthropic, |it| it.kind));
    let is_new = existing.is_none();
    let (name, address) = existing.clone().map(|it| (it.name, it.base_url)).unwrap_or_default();
    let submit = move |values: Values| {
        task.run(save(existing.clone(), kind.get_untracked(), values), move |saved| {
            workspace.catalogue.forget();
            workspace.providers.update(|all| match all.iter_mut().find(|it| it.id == saved.id) {
                Some(known) => *known = saved,
                None => all.push(saved),
            });
            dialogs.close();
        });
    };
    let insist = move || {
        use ErrorCode::*;
        let error = task.error.get()?;
        matches!(error.code, ProviderUnreachable | ProviderRefusedKey | ProviderFailed)
            .then(|| view! { <button class="button" name="unverified">"Save anyway"</button> })
    };
    let key_hint = if is_new { "" } else { "Leave empty to keep the stored key" };
    view! {
        <Form task submit label=if is_new { "Connect" } else { "Save" } cancellable=dialogs.is_open() actions=move || insist>
            {is_new.then(|| (kind_picker(kind), offered_key(kind)))}
            <Field label="API key" name="apiKey" kind="password" placeholder=key_hint />
            <Field
                label="Base URL"
                name="baseUrl"
                kind="url"
                value=address
                placeholder=Signal::derive(move || kind.get().default_base_url().to_owned())
                hint="Only for a compatible service or a gateway of your own."
            />
            <Field label="Name" name="name" value=name placeholder=Signal::derive(move || kind.get().vendor().to_owned()) />
        </Form>
    }
    .into_any()
}

async fn save(
    existing: Option<Provider>,
    kind: ProviderKind,
    values: Values,
) -> Result<Provider, ApiError> {
    let name = values.optional("name").unwrap_or_else(|| kind.vendor().to_owned());
    let (base_url, api_key) = (values.optional("baseUrl"), values.optional("apiKey"));
    let verify = !values.has("unverified");
    match existing {
        Some(provider) => {
            let base_url = base_url.or_else(|| Some(kind.default_base_url().to_owned()));
            api::change_provider(
                provider.id,
                ProviderChange {
                    name: Some(name),
                    base_url,
                    api_key,
                    verify,
                    ..Default::default()
                },
            )
            .await
        }
        None => {
            let use_offered_key = values.has("useOfferedKey") && api_key.is_none();
            api::create_provider(NewProvider {
                name,
                kind,
                base_url,
                api_key,
                use_offered_key,
                routing: Routing::default(),
                verify,
            })
            .await
        }
    }
}

fn kind_picker(chosen: RwSignal<ProviderKind>) -> AnyView {
    let hydrated = Ui::get().hydrated;
    let option = move |kind: &'static ProviderKind| {
        view! {
            <button
                type="button"
                disabled=move || !hydrated.get()
                aria-pressed=move || (chosen.get() == *kind).to_string()
                on:click=move |_| chosen.set(*kind)
            >
                {kind.vendor()} <small>{format!(" for {}", agents(*kind))}</small>
            </button>
        }
    };
    let options = ProviderKind::ALL.iter().map(option).collect_view();
    view! { <div class="segments" role="group" aria-label="Kind of provider">{options}</div> }
        .into_any()
}

/// Offers the key in the server's environment, if there is one of this kind.
fn offered_key(kind: RwSignal<ProviderKind>) -> AnyView {
    let (offers, task) = (RwSignal::new(Vec::<ProviderOffer>::new()), Task::default());
    browser::on_mount(move || {
        task.run(api::list_provider_offers(), move |page| offers.set(page.items))
    });
    let offer = move || {
        let offer = offers.get().into_iter().find(|offer| offer.kind == kind.get())?;
        let label = format!("Use the server’s {}", offer.variable);
        Some(checkbox(&label, "useOfferedKey", "A key typed below takes its place.", false))
    };
    offer.into_any()
}

fn agents(kind: ProviderKind) -> String {
    let served = Agent::ALL.iter().filter(|agent| kind.serves(**agent));
    served.map(|agent| agent.product()).collect::<Vec<_>>().join(" and ")
}

fn provider_entry(workspace: Workspace, dialogs: Dialogs, provider: Provider) -> AnyView {
    let badges = (
        badge(Tone::Neutral, &agents(provider.kind)),
        (!provider.has_key).then(|| badge(Tone::Warning, "No key")),
    );
    let stored = StoredValue::new(provider.clone());
    let edit = move || {
        let provider = stored.get_value();
        dialogs.open("Edit provider", move || provider_form(Some(provider.clone())));
    };
    let remove = move || {
        let Provider { id, name, .. } = stored.get_value();
        let consequence =
            "Its key is deleted. Its threads stay, and need another provider to continue.";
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
    entry(&provider.name, badges.into_any(), provider.base_url.into_any(), actions.into_any())
}
