//! The providers that people sign in through, for the installation's owner.

use futures::FutureExt;
use leptos::prelude::*;
use ongoing_types::*;

use super::{Section, entry, layout, list, reloading::Reloading};
use crate::{api, text::markdown, ui::*, workspace::page_with};

pub const SECTION: Section = Section {
    path: "/settings/single-sign-on",
    title: "Single sign-on",
    icon: Icon::SIGN_OUT,
    lead: "Members and invited people sign in with an address that a provider has verified. Nobody else gets in.",
};

#[component]
pub fn SingleSignOnPage() -> AnyView {
    page_with(Signal::default(), |_| api::get_sign_in_settings(), view)
}

type Settings = Reloading<SignInSettings>;

fn view(first: SignInSettings) -> AnyView {
    let settings = Settings::new(first, || api::get_sign_in_settings().boxed_local());
    let dialogs = Ui::get().dialogs;
    let add = move |label, kind| {
        button("", label, move || dialogs.open(label, move || untrack(|| new_form(settings, kind))))
    };
    let entries = move || {
        let entries =
            settings.get().providers.into_iter().map(|it| entry_of(settings, dialogs, it));
        let advice = "People sign in with a password. Add a provider that you trust with every account here.";
        list(entries.collect(), || empty_state(Icon::KEY, "No providers yet", advice, None))
    };
    let content = view! {
        {dynamic(entries)}
        <div class="with-action">
            {add("Add GitHub", SignInKind::GitHub)}
            {add("Add OpenID Connect", SignInKind::OpenIdConnect)}
        </div>
    };
    layout(&SECTION, None, content.into_any())
}

fn entry_of(settings: Settings, dialogs: Dialogs, provider: SignInProvider) -> AnyView {
    let SignInProvider { name, url, client_id, .. } = provider.clone();
    let provider = StoredValue::new(provider);
    let edit = move || {
        let provider = provider.get_value();
        dialogs.open(&format!("Edit {}", provider.name), move || {
            change_form(settings, provider.clone())
        });
    };
    let remove = move || {
        let SignInProvider { id, name, .. } = provider.get_value();
        let consequence =
            "Whoever has no password will need a link to set one. Nobody is signed out.";
        let question =
            Confirmation { title: format!("Remove {name}?"), consequence, verb: "Remove" };
        settings.confirm(question, move || api::delete_sign_in_provider(id.clone()));
    };
    let actions = (
        icon_button(Icon::PENCIL, &format!("Edit {name}"), edit),
        icon_button(Icon::TRASH, &format!("Remove {name}"), remove),
    );
    entry(
        &name,
        ().into_any(),
        format!("{url} · Client {client_id}").into_any(),
        actions.into_any(),
    )
}

fn new_form(settings: Settings, kind: SignInKind) -> AnyView {
    let (task, saved) = saving(settings);
    let submit = move |values: Values| {
        let provider = NewSignInProvider {
            kind,
            name: values.optional("name"),
            url: values.optional("url"),
            client_id: values.text("clientId"),
            client_secret: values.text("clientSecret"),
            trust_emails: values.has("trustEmails"),
        };
        task.run(api::create_sign_in_provider(provider), saved);
    };
    let is_github = kind == SignInKind::GitHub;
    let advice = match is_github {
        true => "Register an OAuth app in GitHub’s developer settings, with this callback URL:",
        false => "Register a web application there, with this redirect URI:",
    };
    let callback = markdown::code_block(&settings.get().callback_url, "address");
    let place = move || {
        match is_github {
        true => view! { <Field label="GitHub’s address" name="url" kind="url" placeholder="https://github.com" /> }.into_any(),
        false => view! {
            <Field label="Name" name="name" hint="Its button says “Continue with” and this." required=true />
            <Field label="Issuer" name="url" kind="url" placeholder="https://accounts.example.com" required=true />
        }
        .into_any(),
    }
    };
    view! {
        <Form task submit label="Add" cancellable=true>
            <p class="muted">{advice}</p>
            <div class="wrapped" inner_html=callback></div>
            {place()}
            {client_fields(String::new())}
            {trust_field(kind, false)}
        </Form>
    }
    .into_any()
}

fn change_form(
    settings: Settings,
    SignInProvider { id, kind, name, client_id, trust_emails, .. }: SignInProvider,
) -> AnyView {
    let (task, saved) = saving(settings);
    let submit = move |values: Values| {
        let change = SignInProviderChange {
            name: values.optional("name"),
            client_id: values.optional("clientId"),
            client_secret: values.optional("clientSecret"),
            trust_emails: Some(values.has("trustEmails")),
        };
        task.run(api::change_sign_in_provider(id.clone(), change), saved);
    };
    view! {
        <Form task submit label="Save" cancellable=true>
            <Field label="Name" name="name" value=name required=true />
            {client_fields(client_id)}
            {trust_field(kind, trust_emails)}
        </Form>
    }
    .into_any()
}

/// `id` is empty for a new provider.
fn client_fields(id: String) -> AnyView {
    let (required, placeholder) = if id.is_empty() { (true, "") } else { (false, "Unchanged") };
    view! {
        <div class="field-pair">
            <Field label="Client ID" name="clientId" value=id required=true />
            <Field label="Client secret" name="clientSecret" kind="password" autocomplete="new-password" placeholder required />
        </div>
    }
    .into_any()
}

fn trust_field(kind: SignInKind, checked: bool) -> Option<AnyView> {
    let hint = "For a provider that does not say whether they are verified. Only if nobody can choose their own address there.";
    (kind == SignInKind::OpenIdConnect)
        .then(|| checkbox("Trust its addresses", "trustEmails", hint, checked))
}

fn saving(settings: Settings) -> (Task, impl Fn(SignInProvider) + Copy + Send + Sync + 'static) {
    let dialogs = Ui::get().dialogs;
    let saved = move |_| {
        settings.reload();
        dialogs.close();
    };
    (Task::default(), saved)
}
