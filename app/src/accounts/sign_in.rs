//! Signing in, with a password or through a provider.

use leptos::prelude::*;
use leptos_router::{hooks::use_query_map, params::ParamsMap};
use ongoing_types::{Credentials, SignInChoice, SignInProblem, is_local_path};

use super::{lone_page, with_answer};
use crate::{api, browser, root::with_installation, ui::*};

#[component]
pub fn SignInPage() -> AnyView {
    let (query, task) = (use_query_map().get_untracked(), Task::default());
    let next =
        query.get("next").filter(|path| is_local_path(path)).unwrap_or_else(|| "/".to_owned());
    let goal = next.clone();
    let providers = with_answer(api::get_sign_in_options, move |options| {
        provider_buttons(options.map(|it| it.providers).unwrap_or_default(), "next", &goal)
    });
    let submit = move |values: Values| {
        let credentials =
            Credentials { email: values.text("email"), password: values.exact("password") };
        let next = next.clone();
        task.run(api::sign_in_with_password(credentials), move |_| browser::load_page(&next));
    };
    let expired = query.get("link").map(|_| {
        let text = "That sign-in link has expired or was already used. Use your password, or ask for a new link.";
        notice(Tone::Warning, text.to_owned(), None)
    });
    let unowned = with_installation(|installation| {
        let text = "This installation has no owner yet. Open the link that the server printed when it started.";
        installation.needs_owner.then(|| notice(Tone::Neutral, text.to_owned(), None))
    });
    let form = view! {
        {expired}
        {problem(&query)}
        {unowned}
        {providers}
        <Form task submit label="Sign in">
            <Field label="Email" name="email" kind="email" autocomplete="username" required=true autofocus=true />
            <Field label="Password" name="password" kind="password" autocomplete="current-password" required=true />
        </Form>
        <a class="other-way" href="/reset-password">"Forgot your password?"</a>
    };
    lone_page("Sign in", "Your agents are where you left them.", form.into_any())
}

/// Each button passes `name` and `value` on in its query.
pub(super) fn provider_buttons(providers: Vec<SignInChoice>, name: &str, value: &str) -> AnyView {
    let query = serde_urlencoded::to_string([(name, value)]).unwrap_or_default();
    let link = |SignInChoice { name, url }| {
        view! {
            <a class="button" rel="external" href=format!("{url}?{query}")>
                <span class="truncate">{format!("Continue with {name}")}</span>
            </a>
        }
    };
    let links = Vec::from_iter(providers.into_iter().map(link));
    (!links.is_empty())
        .then(|| view! { <div class="providers">{links} <p class="aside">"or"</p></div> })
        .into_any()
}

/// Why a provider has sent the person back.
pub(super) fn problem(query: &ParamsMap) -> Option<AnyView> {
    use SignInProblem::*;
    let text = match query.get_str("problem")?.parse().ok()? {
        Expired => "That sign-in took too long, or was started in another browser. Try again.",
        Declined => "The provider did not let you through. Try again, or use another way.",
        Failed => "The sign-in provider failed. Try again; the server’s log has the cause.",
        TooMany => "There were too many sign-ins from your network. Try again in five minutes.",
        Unverified => {
            "The provider has not verified your email address. Verify it there, then try again."
        }
        NoAccount => {
            "Nobody here has that account’s email address. If you were invited, open the invitation’s link."
        }
        OtherIdentity => {
            "Your address was first used here with another account of that provider. Use that one, or reset your password to start afresh."
        }
        NotInvited => {
            "That account does not have the invited address. Use one that has, or choose a password."
        }
        InvitationGone => return None,
        HasAccount => {
            "This address already has an account here, in another organization. Ask to be invited at another address."
        }
    };
    Some(notice(Tone::Danger, text.to_owned(), None))
}
