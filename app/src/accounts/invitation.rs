//! Accepting an invitation.

use leptos::prelude::*;
use leptos_router::hooks::use_query_map;
use ongoing_types::*;

use super::{
    lone_page, new_password_field, refused,
    sign_in::{problem, provider_buttons},
    with_answer,
};
use crate::{api, browser, ui::*};

#[component]
pub fn InvitationPage() -> AnyView {
    let query = use_query_map().get_untracked();
    let token = StoredValue::new(query.get("token").unwrap_or_default());
    let load = move || {
        let offer = api::get_invitation_offer(TokenQuery { token: token.get_value() });
        futures::future::try_join(offer, api::get_sign_in_options())
    };
    let content = with_answer(load, move |answer| match answer {
        Ok((offer, options)) => (problem(&query), form(offer, options, token)).into_any(),
        Err(error) => refused(error, "/sign-in", "Go to sign-in"),
    });
    lone_page("You’re invited", "Hand work to a coding agent and walk away.", content)
}

fn form(offer: InvitationOffer, options: SignInOptions, token: StoredValue<String>) -> AnyView {
    let InvitationOffer { email, role, org_name, inviter_name } = offer;
    let task = Task::default();
    let submit = move |values: Values| {
        let acceptance = Acceptance {
            token: token.get_value(),
            password: values.exact("password"),
            name: values.optional("name"),
        };
        task.run(api::accept_invitation(acceptance), |_| browser::load_page("/"));
    };
    let role = if role == Role::Admin { "an admin" } else { "a member" };
    view! {
        {notice(Tone::Good, format!("{inviter_name} invites {email} to {org_name}, as {role}."), None)}
        {provider_buttons(options.providers, "invitation", &token.get_value())}
        <Form task submit label="Join">
            <Field label="Your name" name="name" autocomplete="name" autofocus=true />
            <input hidden autocomplete="username" value=email />
            {new_password_field("Password")}
        </Form>
    }
    .into_any()
}
