//! The fields of a provider's OAuth 2 client.

use leptos::prelude::*;
use ongoing_types::*;

use crate::ui::*;

/// Only the browser shows these, since a form starts with a key.
pub fn fields(grant: RwSignal<Option<OAuthGrant>>, stored: Option<ProviderOAuth>) -> AnyView {
    let client = stored.as_ref().and_then(|it| it.client.as_ref());
    let value = |of: fn(&OAuthClient) -> String| client.map(of).unwrap_or_default();
    let authorization_url = value(|it| it.authorization_url.clone().unwrap_or_default());
    let consent = move || {
        (grant.get() == Some(OAuthGrant::AuthorizationCode)).then(|| {
            let redirect_url = window().origin() + OAUTH_CALLBACK_PATH;
            let value = authorization_url.clone();
            view! {
                <p class="muted redirect-url">"Register this redirect URL with the issuer: " <code>{redirect_url}</code></p>
                <Field label="Authorization URL" name="oauth.authorizationUrl" kind="url" value required=true />
            }
        })
    };
    let has_secret = stored.as_ref().is_some_and(|it| it.has_secret);
    let kept = if has_secret { "Leave empty to keep the stored secret" } else { "" };
    let parameters =
        value(|it| it.parameters.iter().map(|(name, value)| format!("{name}={value}\n")).collect());
    let parameters_hint = "One name=value on each line, such as audience=… or access_type=offline.";
    let in_body = client.is_some_and(|it| it.secret_in_body);
    view! {
        {dynamic(consent)}
        <Field label="Token URL" name="oauth.tokenUrl" kind="url" value=value(|it| it.token_url.clone()) required=true />
        <Field label="Client ID" name="oauth.clientId" value=value(|it| it.client_id.clone()) required=true />
        <Field label="Client secret" name="oauth.clientSecret" kind="password" placeholder=kept />
        {checkbox("Send the secret in the request’s body", "secretInBody", "For an issuer that does not take HTTP Basic.", in_body)}
        <Field label="Scopes (optional)" name="oauth.scopes" value=value(|it| it.scopes.join(" ")) hint="Separated by spaces." />
        {text_area("Other parameters (optional)", "oauth.parameters", parameters.trim_end(), Some(parameters_hint))}
    }
    .into_any()
}

pub fn read(grant: OAuthGrant, values: &Values) -> OAuthClient {
    let parameter = |line: &str| {
        let (name, value) = line.split_once('=').unwrap_or((line, ""));
        (name.trim().to_owned(), value.trim().to_owned())
    };
    OAuthClient {
        grant,
        authorization_url: values.optional("oauth.authorizationUrl"),
        token_url: values.text("oauth.tokenUrl"),
        client_id: values.text("oauth.clientId"),
        client_secret: values.optional("oauth.clientSecret"),
        secret_in_body: values.has("secretInBody"),
        scopes: values.text("oauth.scopes").split_whitespace().map(str::to_owned).collect(),
        parameters: values
            .text("oauth.parameters")
            .lines()
            .filter(|it| !it.trim().is_empty())
            .map(parameter)
            .collect(),
    }
}
