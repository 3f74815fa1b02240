//! Creating the app: the browser posts a manifest to GitHub, and returns with a code for the secrets.

use html_escape::encode_double_quoted_attribute as escape;
use ongoing_types::{ApiError, GitHubRedirect, NewGitHubApp};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{
    AUTHORIZED_PATH, CREATE_PATH, CREATED_PATH, Callback, INSTALLED_PATH,
    access::is_name,
    api::{self, Api},
    app::{self, App, Described, Secrets},
};
use crate::{
    Caller, Control, Result,
    round_trip::{self, Step},
    tokens,
};

const MAX_NAME_CHARS: usize = 34;

/// A page that posts itself to GitHub, which the app's own pages may not do.
pub struct Form {
    pub html: String,
    /// Of its one script.
    pub nonce: String,
}

#[derive(Serialize, Deserialize)]
struct Creating {
    base_url: String,
    organization: Option<String>,
}

impl Step for Creating {
    const NAME: &str = "github create";
}

#[derive(Deserialize)]
struct Created {
    #[serde(flatten)]
    app: Described,
    #[serde(flatten)]
    secrets: Secrets,
}

pub async fn start(
    control: &Control,
    caller: &Caller,
    new: NewGitHubApp,
) -> Result<GitHubRedirect> {
    caller.require_admin(app::MANAGE)?;
    let organization =
        new.organization.map(|name| name.trim().to_owned()).filter(|it| !it.is_empty());
    if organization.as_deref().is_some_and(|name| !is_name(name)) {
        return Err(
            ApiError::invalid("organization", "must be its name in GitHub's addresses.").into()
        );
    }
    let base_url = app::check_base_url(control, new.base_url).await?;
    let state = round_trip::seal(control, caller, Creating { base_url, organization });
    Ok(GitHubRedirect { url: format!("{}{CREATE_PATH}?state={state}", control.options.origin) })
}

pub fn form(control: &Control, caller: &Caller, callback: Callback) -> Result<Form> {
    let Creating { base_url, organization } = callback.step(control, caller)?;
    let owner = organization.map(|name| format!("/organizations/{name}")).unwrap_or_default();
    let state = callback.state.unwrap_or_default();
    let action = format!("{base_url}{owner}/settings/apps/new?state={state}");
    let origin = &control.options.origin;
    let manifest = json!({
        "name": String::from_iter(format!("Ongoing {}", caller.me.org_name).chars().take(MAX_NAME_CHARS)),
        "url": origin,
        "redirect_url": format!("{origin}{CREATED_PATH}"),
        "setup_url": format!("{origin}{INSTALLED_PATH}"),
        "callback_urls": [format!("{origin}{AUTHORIZED_PATH}")],
        "public": false,
        "default_permissions": { "contents": "write", "metadata": "read", "pull_requests": "write" },
    });
    let (nonce, manifest) = (tokens::new_secret(), manifest.to_string());
    let html = format!(
        r#"<!doctype html><html lang="en"><meta charset="utf-8"><title>On to GitHub</title>
<form method="post" action="{}"><input type="hidden" name="manifest" value="{}">
<button>Continue to GitHub</button></form><script nonce="{nonce}">document.forms[0].submit()</script>"#,
        escape(&action),
        escape(&manifest),
    );
    Ok(Form { html, nonce })
}

pub async fn finish(control: &Control, caller: &Caller, callback: Callback) -> Result<()> {
    let Creating { base_url, .. } = callback.step(control, caller)?;
    let lapsed = || api::failed("GitHub did not hand over the app. Create it again.");
    let code = callback.code.filter(|code| is_name(code)).ok_or_else(lapsed)?;
    let api = Api { control, base_url: &base_url };
    let answer = api.post(&format!("/app-manifests/{code}/conversions"), None, None).await?;
    if answer.status.is_client_error() {
        return Err(lapsed());
    }
    let Created { app, secrets } = answer.json()?;
    App::new(control, caller.org(), base_url, app, secrets).save(control).await
}
