//! A forgotten password: asking for a link, and following one.

use leptos::prelude::*;
use leptos_router::hooks::use_query_map;
use ongoing_types::*;

use super::{lone_page, new_password_field, refused, revoke_keys_field, with_answer};
use crate::{api, browser, ui::*};

#[component]
pub fn ResetPage() -> AnyView {
    let Some(token) = use_query_map().read_untracked().get("token") else {
        let content = with_answer(api::get_sign_in_options, |options| match options {
            Ok(SignInOptions { resets_by_mail: false, .. }) => without_mail(),
            _ => request_form(),
        });
        let back = view! { <a class="other-way" href="/sign-in">"Back to sign-in"</a> };
        return lone_page(
            "Reset your password",
            "A link lets you choose a new one.",
            (content, back).into_any(),
        );
    };
    let token = StoredValue::new(token);
    let load = move || api::get_reset_offer(TokenQuery { token: token.get_value() });
    let content = with_answer(load, move |answer| match answer {
        Ok(offer) => password_form(offer, token),
        Err(error) => refused(error, "/reset-password", "Ask for a new link"),
    });
    lone_page("Choose a new password", "It signs you out everywhere else.", content)
}

fn without_mail() -> AnyView {
    let text = "This installation sends no mail. An admin can make you a link in Settings → Members, and the operator with “ongoing user add --reset-password”.";
    notice(Tone::Neutral, text.to_owned(), None)
}

fn request_form() -> AnyView {
    let (task, sent_to) = (Task::default(), RwSignal::new(None));
    let submit = move |values: Values| {
        let email = values.text("email");
        task.run(api::request_password_reset(ResetRequest { email: email.clone() }), move |_| {
            sent_to.set(Some(email))
        });
    };
    let sent = |email: String| {
        notice(
            Tone::Good,
            format!("If {email} has an account, a link is on its way there. It works for an hour."),
            None,
        )
    };
    view! {
        <Form task submit label="Send the link">
            <Field label="Email" name="email" kind="email" autocomplete="username" required=true autofocus=true />
        </Form>
        {dynamic(move || sent_to.get().map(sent))}
    }
    .into_any()
}

fn password_form(
    ResetOffer { email, api_keys }: ResetOffer,
    token: StoredValue<String>,
) -> AnyView {
    let task = Task::default();
    let submit = move |values: Values| {
        let reset = PasswordReset {
            token: token.get_value(),
            password: values.exact("password"),
            revoke_api_keys: values.has("revokeApiKeys"),
        };
        task.run(api::reset_password(reset), |_| browser::load_page("/"));
    };
    view! {
        {notice(Tone::Neutral, format!("This link is for {email}."), None)}
        <Form task submit label="Save and sign in">
            <input hidden autocomplete="username" value=email />
            {new_password_field("New password")}
            {(api_keys > 0).then(|| revoke_keys_field(true))}
        </Form>
    }
    .into_any()
}
