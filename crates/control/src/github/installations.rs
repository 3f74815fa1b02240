//! Where the app is installed. Anyone can put an installation's id into an address, so one is bound
//! only when GitHub lists it for the admin's own token, which is used for that and then dropped.

use axum::http::StatusCode;
use oauth2::{
    AuthType, AuthUrl, AuthorizationCode, ClientId, ClientSecret, CsrfToken, EndpointNotSet,
    EndpointSet, HttpRequest, RedirectUrl, RequestTokenError, TokenResponse, TokenUrl,
    basic::BasicClient,
};
use ongoing_types::{
    ApiError, ErrorCode, GitHubInstall, GitHubInstallation, GitHubRedirect, InstallationId, OrgId,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    AUTHORIZED_PATH, Callback, api,
    app::{self, App},
};
use crate::{
    Caller, Control, Error, Result, network,
    round_trip::{self, Step},
    store::Connection,
    tokens::new_id,
};

type Client = BasicClient<EndpointSet, EndpointNotSet, EndpointNotSet, EndpointNotSet, EndpointSet>;

#[derive(Serialize, Deserialize)]
struct Installing;

impl Step for Installing {
    const NAME: &str = "github install";
}

/// Without an installation, every one that the person may access is bound.
#[derive(Serialize, Deserialize)]
struct Authorizing(Option<u64>);

impl Step for Authorizing {
    const NAME: &str = "github authorize";
}

#[derive(Deserialize)]
struct Listed {
    id: u64,
    app_id: u64,
    html_url: String,
    account: Value,
}

pub async fn start(
    control: &Control,
    caller: &Caller,
    install: GitHubInstall,
) -> Result<GitHubRedirect> {
    let app = App::managed_by(control, caller).await?;
    let url = match install.existing {
        true => authorization_url(control, caller, &app, None)?,
        false => format!(
            "{}/installations/new?state={}",
            app.page_url,
            round_trip::seal(control, caller, Installing)
        ),
    };
    Ok(GitHubRedirect { url })
}

/// Gives the address at which the person proves their access to what they have installed.
pub async fn installed(control: &Control, caller: &Caller, callback: Callback) -> Result<String> {
    let Installing = callback.step(control, caller)?;
    let installation = callback.installation_id.ok_or_else(|| {
        api::failed(
            "An owner on GitHub has to approve the installation. Connect it here after that.",
        )
    })?;
    authorization_url(control, caller, &App::managed_by(control, caller).await?, Some(installation))
}

pub async fn authorized(control: &Control, caller: &Caller, callback: Callback) -> Result<()> {
    let Authorizing(wanted) = callback.step(control, caller)?;
    let app = App::managed_by(control, caller).await?;
    let refused = |why: &str| {
        api::failed(format!("GitHub did not confirm who you are ({why}). Start again."))
    };
    let code = callback.code.ok_or_else(|| refused("you declined"))?;
    let token = exchange(control, &app, code).await?.map_err(|why| refused(&why))?;

    let mut listed: Vec<Listed> =
        app.api(control).all("/user/installations", "installations", &token).await?;
    listed.retain(|it| it.app_id == app.app_id && wanted.is_none_or(|wanted| wanted == it.id));
    if listed.is_empty() {
        let message = "GitHub lists no such installation that you may access. Sign in there as \
                       someone who may, or install the app first.";
        return Err(ErrorCode::Forbidden.because(message).into());
    }
    let mut tx = control.store.write().await?;
    for Listed { id, html_url, account, .. } in listed {
        // An enterprise has no login.
        let account = account["login"].as_str().or(account["slug"].as_str()).unwrap_or_default();
        let statement = sql!(
            "INSERT INTO github_installations VALUES ($1, $2, $3, $4, $5, $6)
             ON CONFLICT (org_id, github_id) DO UPDATE SET account = $4, page_url = $5",
            new_id::<InstallationId>(),
            app.org_id,
            id,
            account,
            api::page_url(&app.base_url, &html_url),
            control.now(),
        );
        statement.run(&mut tx).await?;
    }
    network::changed(control, &mut tx, &app.org_id);
    tx.commit().await
}

pub async fn remove(control: &Control, caller: &Caller, id: &InstallationId) -> Result<()> {
    caller.require_admin(app::MANAGE)?;
    let delete =
        sql!("DELETE FROM github_installations WHERE id = $1 AND org_id = $2", id, caller.org());
    match app::change_access(control, caller.org(), delete).await? {
        true => Ok(()),
        false => Err(ApiError::not_found("installation").into()),
    }
}

pub(super) async fn list(db: &mut Connection, org: &OrgId) -> Result<Vec<GitHubInstallation>> {
    let query = sql!(
        "SELECT id, account, page_url, created_at FROM github_installations WHERE org_id = $1
         ORDER BY account, id",
        org
    );
    let installation =
        |(id, account, url, created_at)| GitHubInstallation { id, account, url, created_at };
    Ok(query.all(db).await?.into_iter().map(installation).collect())
}

/// GitHub's ids for the organization's installations.
pub(super) async fn bound(control: &Control, org: &OrgId) -> Result<Vec<u64>> {
    let query = sql!("SELECT github_id FROM github_installations WHERE org_id = $1", org);
    let rows: Vec<(i64,)> = query.all(&mut *control.store.read().await?).await?;
    Ok(rows.into_iter().map(|(id,)| id as u64).collect())
}

/// GitHub judges a client's secret before the code, so a code that is none tests the secret.
pub(super) async fn check_client(control: &Control, app: &App) -> Result<()> {
    match exchange(control, app, "0".to_owned()).await? {
        Err(why) if why == "incorrect_client_credentials" => {
            Err(ApiError::invalid("clientSecret", "does not go with that `clientId`. Check both.")
                .into())
        }
        _ => Ok(()),
    }
}

fn authorization_url(
    control: &Control,
    caller: &Caller,
    app: &App,
    installation: Option<u64>,
) -> Result<String> {
    let state = || CsrfToken::new(round_trip::seal(control, caller, Authorizing(installation)));
    Ok(client(control, app)?.authorize_url(state).url().0.into())
}

/// The person's token, or GitHub's name for why there is none.
async fn exchange(control: &Control, app: &App, code: String) -> Result<Result<String, String>> {
    let send = |request: HttpRequest| {
        let (control, app) = (control.clone(), app.clone());
        async move {
            let mut answer = app.api(&control).send(request).await?;
            // GitHub refuses with 200, and an unknown client with a page that is not there.
            if answer.status() == StatusCode::NOT_FOUND {
                *answer.body_mut() = br#"{"error": "incorrect_client_credentials"}"#.to_vec();
            }
            if serde_json::from_slice::<Value>(answer.body())
                .is_ok_and(|it| it.get("error").is_some())
            {
                *answer.status_mut() = StatusCode::BAD_REQUEST;
            }
            Ok::<_, Error>(answer)
        }
    };
    let client = client(control, app)?;
    match client.exchange_code(AuthorizationCode::new(code)).request_async(&send).await {
        Ok(answer) => Ok(Ok(answer.access_token().secret().clone())),
        Err(RequestTokenError::ServerResponse(refusal)) => Ok(Err(refusal.error().to_string())),
        Err(RequestTokenError::Request(error)) => Err(error),
        Err(_) => Err(api::failed("GitHub's sign-in gave no readable answer. Try again later.")),
    }
}

fn client(control: &Control, app: &App) -> Result<Client> {
    let oauth = |step| format!("{}/login/oauth/{step}", app.base_url);
    let callback = format!("{}{AUTHORIZED_PATH}", control.options.origin);
    Ok(BasicClient::new(ClientId::new(app.client_id.clone()))
        .set_client_secret(ClientSecret::new(app.client_secret(control)?))
        .set_auth_type(AuthType::RequestBody)
        .set_auth_uri(AuthUrl::new(oauth("authorize")).map_err(Error::internal)?)
        .set_token_uri(TokenUrl::new(oauth("access_token")).map_err(Error::internal)?)
        .set_redirect_uri(RedirectUrl::new(callback).map_err(Error::internal)?))
}
