//! The form that adds or changes a provider, in the settings and on the first run.

use leptos::prelude::*;
use ongoing_types::*;

use super::provider_oauth;
use crate::{api, browser, ui::*, workspace::Workspace};

const KINDS: &[(ProviderKind, &str)] = &[
    (ProviderKind::Anthropic, "Anthropic\nfor Claude Code"),
    (ProviderKind::OpenAi, "OpenAI\nfor Codex"),
    (ProviderKind::OpenAiChat, "Chat Completions\nfor both"),
];

const CREDENTIALS: &[(Option<OAuthGrant>, &str)] = &[
    (None, "API key\nor none"),
    (Some(OAuthGrant::ClientCredentials), "OAuth 2\nclient credentials"),
    (Some(OAuthGrant::AuthorizationCode), "OAuth 2\nauthorization code"),
];

/// Adds a provider, or changes `existing`, once it is seen to work or the person insists.
pub fn provider_form(existing: Option<Provider>, oauth: Option<ProviderOAuth>) -> AnyView {
    let (workspace, dialogs, task) = (Workspace::get(), Ui::get().dialogs, Task::default());
    let kind = RwSignal::new(existing.as_ref().map_or(ProviderKind::Anthropic, |it| it.kind));
    let grant = RwSignal::new(oauth.as_ref().and_then(|it| Some(it.client.as_ref()?.grant)));
    let (is_new, has_key) = (existing.is_none(), existing.as_ref().is_some_and(|it| it.has_key));
    let (name, address, model) =
        existing.clone().map(|it| (it.name, it.base_url, it.default_model)).unwrap_or_default();
    let submit = move |values: Values| {
        let saving = save(existing.clone(), kind.get_untracked(), grant.get_untracked(), values);
        task.run(saving, move |(saved, consent)| {
            if let Some(Consent { url }) = consent {
                return browser::load_page(&url);
            }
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
            .then(|| view! { <button type="button" class="button" name="unverified">"Save anyway"</button> })
    };
    let is_chat = Memo::new(move |_| kind.get() == ProviderKind::OpenAiChat);
    // It comes first where it is required, and after the key where it is rarely changed.
    let address_if = |required: bool| {
        let hint = match required {
            true => "Of Ollama, vLLM, OpenRouter or the like.",
            false => "Only for a compatible service or a gateway of your own.",
        };
        let placeholder = Signal::derive(move || kind.get().default_base_url().to_owned());
        let address = address.clone();
        let field = move || view! { <Field label="Base URL" name="baseUrl" kind="url" value=address.clone() placeholder hint required /> };
        dynamic(move || (is_chat.get() == required).then(&field))
    };
    let uses_oauth = Memo::new(move |_| grant.get().is_some());
    let credential = move |uses_oauth: bool| match uses_oauth {
        true => provider_oauth::fields(grant, oauth.clone()),
        false => {
            let placeholder = if has_key { "Leave empty to keep the stored key" } else { "" };
            let key = view! { <Field label="API key" name="apiKey" kind="password" placeholder /> };
            let choose = move || grant.set(Some(OAuthGrant::ClientCredentials));
            let other = button("quiet small", "Use OAuth 2", choose);
            let key = view! { <div class="with-other-way">{key} {other}</div> };
            (is_new.then(|| offered_key(kind)), key).into_any()
        }
    };
    let default_model = move || {
        let (value, placeholder) = (model.clone().unwrap_or_default(), "The first that it lists");
        let hint = "For threads that choose none. It must be able to call tools.";
        is_chat.get().then(
            || view! { <Field label="Default model" name="defaultModel" value placeholder hint /> },
        )
    };
    let usual_name = Signal::derive(move || match is_chat.get() {
        true => "Its host".to_owned(),
        false => kind.get().vendor().to_owned(),
    });
    let (required_address, usual_address) = (address_if(true), address_if(false));
    view! {
        <Form task submit label=if is_new { "Connect" } else { "Save" } cancellable=dialogs.is_open() actions=move || insist>
            {is_new.then(|| segments("Kind of provider", kind, KINDS))}
            {required_address}
            {dynamic(move || uses_oauth.get().then(|| segments("Credential", grant, CREDENTIALS)))}
            {each(move || [uses_oauth.get()], bool::clone, credential)}
            {usual_address}
            {dynamic(default_model)}
            <Field label="Name" name="name" value=name placeholder=usual_name />
        </Form>
    }
    .into_any()
}

/// Also gives where to consent, if that is the next step.
async fn save(
    existing: Option<Provider>,
    kind: ProviderKind,
    grant: Option<OAuthGrant>,
    values: Values,
) -> Result<(Provider, Option<Consent>), ApiError> {
    let base_url = values.optional("baseUrl").unwrap_or_else(|| kind.default_base_url().to_owned());
    let host = base_url.split('/').nth(2).filter(|_| kind == ProviderKind::OpenAiChat);
    let name = values.optional("name").unwrap_or_else(|| host.unwrap_or(kind.vendor()).to_owned());
    let oauth = grant.map(|grant| provider_oauth::read(grant, &values));
    let (base_url, api_key) = (Some(base_url), values.optional("apiKey"));
    let verify = !values.has("unverified");
    let saved = match existing {
        Some(provider) => {
            // An empty key is what takes the place of OAuth when nothing else does.
            let api_key = api_key.or((oauth.is_none() && !provider.has_key).then(String::new));
            let default_model = values.has("defaultModel").then(|| values.text("defaultModel"));
            let change = ProviderChange {
                name: Some(name),
                base_url,
                api_key,
                oauth,
                default_model,
                verify,
                routing: None,
            };
            api::change_provider(provider.id, change).await?
        }
        None => {
            let new = NewProvider {
                use_offered_key: values.has("useOfferedKey") && api_key.is_none(),
                default_model: values.optional("defaultModel"),
                routing: Routing::default(),
                name,
                kind,
                base_url,
                api_key,
                oauth,
                verify,
            };
            api::create_provider(new).await?
        }
    };
    let consent = match saved.credential {
        Credential::NeedsConsent => api::authorize_provider(saved.id.clone()).await.ok(),
        _ => None,
    };
    Ok((saved, consent))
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
