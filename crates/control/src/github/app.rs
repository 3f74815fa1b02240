//! The app itself: its settings and its secrets.

use axum::http::StatusCode;
use ongoing_types::{
    ApiError, ErrorCode, ExistingGitHubApp, GitHubApp, GitHubAppChange, GitHubStatus, OrgId,
};
use serde::Deserialize;
use url::Url;

use super::{
    AUTHORIZED_PATH, INSTALLED_PATH,
    api::{self, Api, PUBLIC_URL},
    installations,
};
use crate::{
    Caller, Control, Result, fields, network,
    store::{Connection, Flag, Sql},
};

pub(super) const MANAGE: &str = "manage the GitHub App";

#[derive(Clone, sqlx::FromRow)]
pub(crate) struct App {
    pub org_id: OrgId,
    pub base_url: String,
    #[sqlx(try_from = "i64")]
    pub app_id: u64,
    pub name: String,
    pub page_url: String,
    pub client_id: String,
    sealed_key: String,
    sealed_client_secret: String,
    #[sqlx(try_from = "Flag")]
    pub open_to_agents: bool,
}

/// An app as GitHub describes it.
#[derive(Deserialize)]
pub(super) struct Described {
    id: u64,
    name: String,
    html_url: String,
}

#[derive(Deserialize)]
pub(super) struct Secrets {
    pem: String,
    client_id: String,
    client_secret: String,
}

pub async fn status(control: &Control, caller: &Caller) -> Result<GitHubStatus> {
    let mut db = control.store.read().await?;
    let app = App::of(&mut db, caller.org()).await?.map(|app| GitHubApp {
        app_id: app.app_id,
        name: app.name,
        url: app.page_url,
        base_url: app.base_url,
        open_to_agents: app.open_to_agents,
    });
    let origin = &control.options.origin;
    Ok(GitHubStatus {
        app,
        installations: installations::list(&mut db, caller.org()).await?,
        callback_url: format!("{origin}{AUTHORIZED_PATH}"),
        setup_url: format!("{origin}{INSTALLED_PATH}"),
    })
}

pub async fn enter(
    control: &Control,
    caller: &Caller,
    app: ExistingGitHubApp,
) -> Result<GitHubStatus> {
    caller.require_admin(MANAGE)?;
    let base_url = check_base_url(control, app.base_url).await?;
    let secrets = Secrets {
        client_id: fields::name("clientId", &app.client_id)?,
        client_secret: fields::name("clientSecret", &app.client_secret)?,
        pem: app.private_key,
    };
    let jwt = api::sign_jwt(&secrets.pem, app.app_id, control.now()).ok_or_else(|| {
        ApiError::invalid(
            "privateKey",
            "is not an RSA key. Give the whole `.pem` file from GitHub.",
        )
    })?;
    let answer = Api { control, base_url: &base_url }.get("/app", &jwt).await?;
    if matches!(answer.status, StatusCode::UNAUTHORIZED | StatusCode::NOT_FOUND) {
        let problem = format!("is not a key of app {} at {base_url}. Check all three.", app.app_id);
        return Err(ApiError::invalid("privateKey", problem).into());
    }
    let app = App::new(control, caller.org(), base_url, answer.json()?, secrets);
    installations::check_client(control, &app).await?;
    app.save(control).await?;
    status(control, caller).await
}

pub async fn change(
    control: &Control,
    caller: &Caller,
    change: GitHubAppChange,
) -> Result<GitHubStatus> {
    let app = App::managed_by(control, caller).await?;
    let open = change.open_to_agents.unwrap_or(app.open_to_agents);
    let update =
        sql!("UPDATE github_apps SET open_to_agents = $1 WHERE org_id = $2", open, app.org_id);
    change_access(control, caller.org(), update).await?;
    status(control, caller).await
}

pub async fn remove(control: &Control, caller: &Caller) -> Result<()> {
    caller.require_admin(MANAGE)?;
    let delete = sql!("DELETE FROM github_apps WHERE org_id = $1", caller.org());
    change_access(control, caller.org(), delete).await.map(drop)
}

/// The address of the organization's GitHub, whether or not it has an app yet.
pub(crate) async fn base_url(db: &mut Connection, org: &OrgId) -> Result<String> {
    Ok(App::of(db, org).await?.map_or_else(|| PUBLIC_URL.to_owned(), |app| app.base_url))
}

/// Runs a statement that changes what sandboxes may reach. Says whether it changed any row.
pub(super) async fn change_access(control: &Control, org: &OrgId, statement: Sql) -> Result<bool> {
    let mut tx = control.store.write().await?;
    let rows = statement.run(&mut tx).await?;
    network::changed(control, &mut tx, org);
    tx.commit().await.map(|()| rows > 0)
}

pub(super) async fn check_base_url(control: &Control, text: Option<String>) -> Result<String> {
    let Some(text) = text.filter(|text| !text.trim().is_empty()) else {
        return Ok(PUBLIC_URL.to_owned());
    };
    let url = Url::parse(&fields::name("baseUrl", &text)?).ok();
    let url = url.filter(|url| matches!(url.scheme(), "http" | "https")).ok_or_else(|| {
        ApiError::invalid("baseUrl", "must be an address like https://github.example.com.")
    })?;
    let vetted = control.options.gateway.vet_url(&url, false).await;
    vetted.map_err(|why| ApiError::invalid("baseUrl", format_args!("is refused: {why}.")))?;
    Ok(url.origin().ascii_serialization())
}

pub(super) fn missing() -> ApiError {
    ErrorCode::NoGitHubApp.because(
        "The organization has no GitHub App. An admin can create one in Settings → GitHub.",
    )
}

impl App {
    pub(super) fn new(
        control: &Control,
        org: &OrgId,
        base_url: String,
        app: Described,
        secrets: Secrets,
    ) -> Self {
        let seal = |secret| control.store.vault.seal(org.as_str(), secret);
        Self {
            org_id: org.clone(),
            page_url: api::page_url(&base_url, &app.html_url),
            base_url,
            app_id: app.id,
            name: app.name,
            sealed_key: seal(&secrets.pem),
            sealed_client_secret: seal(&secrets.client_secret),
            client_id: secrets.client_id,
            open_to_agents: false,
        }
    }

    pub(super) async fn of(db: &mut Connection, org: &OrgId) -> Result<Option<Self>> {
        sql!("SELECT * FROM github_apps WHERE org_id = $1", org).optional(db).await
    }

    pub(super) async fn required(control: &Control, org: &OrgId) -> Result<Self> {
        Ok(Self::of(&mut *control.store.read().await?, org).await?.ok_or_else(missing)?)
    }

    pub(super) async fn managed_by(control: &Control, caller: &Caller) -> Result<Self> {
        caller.require_admin(MANAGE)?;
        Self::required(control, caller.org()).await
    }

    /// New secrets for the same app keep its installations and grants. Another app starts afresh.
    pub(super) async fn save(&self, control: &Control) -> Result<()> {
        let Self { org_id, base_url, app_id, .. } = self;
        let mut tx = control.store.write().await?;
        let other =
            "DELETE FROM github_apps WHERE org_id = $1 AND (base_url <> $2 OR app_id <> $3)";
        sql!(other, org_id, base_url, app_id).run(&mut tx).await?;
        let statement = sql!(
            "INSERT INTO github_apps VALUES ($1, $2, $3, $4, $5, $6, $7, $8, 0) ON CONFLICT (org_id)
             DO UPDATE SET name = $4, page_url = $5, client_id = $6, sealed_key = $7,
                           sealed_client_secret = $8",
            org_id, base_url, app_id, self.name, self.page_url, self.client_id, self.sealed_key,
            self.sealed_client_secret,
        );
        statement.run(&mut tx).await?;
        network::changed(control, &mut tx, org_id);
        tx.commit().await
    }

    pub(super) fn api<'a>(&'a self, control: &'a Control) -> Api<'a> {
        Api { control, base_url: &self.base_url }
    }

    pub(super) fn jwt(&self, control: &Control) -> Result<String> {
        let pem = self.unseal(control, &self.sealed_key)?;
        api::sign_jwt(&pem, self.app_id, control.now()).ok_or_else(unreadable)
    }

    pub(super) fn client_secret(&self, control: &Control) -> Result<String> {
        self.unseal(control, &self.sealed_client_secret)
    }

    fn unseal(&self, control: &Control, sealed: &str) -> Result<String> {
        control.store.vault.unseal(self.org_id.as_str(), sealed).ok_or_else(unreadable)
    }
}

fn unreadable() -> crate::Error {
    api::failed(
        "The GitHub App's secrets cannot be read. An admin can enter them again in Settings → GitHub.",
    )
}
