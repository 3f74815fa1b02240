//! Which repositories the app covers, and tokens for them. A token is only ever in memory.

use std::{collections::HashMap, fmt, time::Duration};

use axum::http::StatusCode;
use ongoing_types::{ErrorCode, OrgId, Timestamp};
use parking_lot::Mutex;
use secrecy::SecretString;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use url::Url;

use super::{app::App, installations};
use crate::{Control, Error, Result};

/// The user name that goes with an installation's token. Most other hosts take any.
pub const TOKEN_USERNAME: &str = "x-access-token";

/// A token with less time left is not given out again, since a long push may still need it.
const MARGIN: Duration = Duration::from_mins(15);
const MAX_NAME_BYTES: usize = 100;

/// Both parts are in lower case, and safe in an address and in Markdown.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Repository {
    pub(super) owner: String,
    name: String,
}

/// A repository on which one of the organization's installations is.
#[derive(Clone)]
pub struct Covered {
    pub repository: Repository,
    pub(super) app: App,
    installation: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Purpose {
    Read,
    Write,
    PullRequests,
}

#[derive(Default)]
pub struct Tokens(Mutex<HashMap<(Scope, Purpose), Token>>);

type Scope = (OrgId, u64, Repository);

pub(super) struct Token {
    pub secret: SecretString,
    expires_at: Timestamp,
}

impl Repository {
    /// From `owner/name`, with or without `.git` and slashes around it.
    pub fn parse(path: &str) -> Option<Self> {
        let path = path.trim_matches('/').to_ascii_lowercase();
        let (owner, name) = path.strip_suffix(".git").unwrap_or(&path).split_once('/')?;
        (is_name(owner) && is_name(name)).then(|| Self { owner: owner.into(), name: name.into() })
    }
}

impl fmt::Display for Repository {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.owner, self.name)
    }
}

impl Covered {
    pub async fn at(control: &Control, org: &OrgId, url: &Url) -> Result<Option<Self>> {
        let app = App::of(&mut *control.store.read().await?, org).await?;
        let app = app.filter(|app| app.base_url == url.origin().ascii_serialization());
        match app.zip(Repository::parse(url.path())) {
            Some((app, repository)) => Self::find(control, app, repository).await,
            None => Ok(None),
        }
    }

    pub async fn named(control: &Control, org: &OrgId, repository: Repository) -> Result<Self> {
        let refusal = not_covered(&repository);
        Self::find(control, App::required(control, org).await?, repository).await?.ok_or(refusal)
    }

    pub async fn token(&self, control: &Control, purpose: Purpose) -> Result<SecretString> {
        let (tokens, key) = (&control.github_tokens.0, (self.scope(), purpose));
        tokens.lock().retain(|_, token| token.expires_at > control.now() + MARGIN);
        if let Some(token) = tokens.lock().get(&key) {
            return Ok(token.secret.clone());
        }
        let permissions = match purpose {
            Purpose::Read => json!({ "contents": "read" }),
            Purpose::Write => json!({ "contents": "write" }),
            Purpose::PullRequests => json!({ "contents": "read", "pull_requests": "write" }),
        };
        let limits = json!({ "repositories": [self.repository.name], "permissions": permissions });
        let token = mint(control, &self.app, self.installation, limits).await?;
        let token = token.ok_or_else(|| not_covered(&self.repository))?;
        let secret = token.secret.clone();
        tokens.lock().insert(key, token);
        Ok(secret)
    }

    /// For when GitHub has refused one before its time.
    pub fn forget_tokens(&self, control: &Control) {
        control.github_tokens.0.lock().retain(|(scope, _), _| *scope != self.scope());
    }

    /// GitHub is asked each time, so a change on either side holds at once.
    async fn find(control: &Control, app: App, repository: Repository) -> Result<Option<Self>> {
        #[derive(Deserialize)]
        struct Installation {
            id: u64,
        }
        let bound = installations::bound(control, &app.org_id).await?;
        if bound.is_empty() {
            return Ok(None);
        }
        let path = format!("/repos/{repository}/installation");
        let answer = app.api(control).get(&path, &app.jwt(control)?).await?;
        if matches!(answer.status, StatusCode::NOT_FOUND | StatusCode::MOVED_PERMANENTLY) {
            return Ok(None);
        }
        let Installation { id } = answer.json()?;
        Ok(bound.contains(&id).then_some(Self { repository, app, installation: id }))
    }

    fn scope(&self) -> Scope {
        (self.app.org_id.clone(), self.installation, self.repository.clone())
    }
}

/// `None` if the app has been uninstalled there.
pub(super) async fn mint(
    control: &Control,
    app: &App,
    installation: u64,
    limits: Value,
) -> Result<Option<Token>> {
    #[derive(Deserialize)]
    struct Minted {
        token: String,
        expires_at: Timestamp,
    }
    let path = format!("/app/installations/{installation}/access_tokens");
    let answer = app.api(control).post(&path, Some(&app.jwt(control)?), Some(limits)).await?;
    if answer.status == StatusCode::NOT_FOUND {
        return Ok(None);
    }
    let Minted { token, expires_at } = answer.json()?;
    Ok(Some(Token { secret: token.into(), expires_at }))
}

pub(super) fn not_covered(repository: &impl fmt::Display) -> Error {
    let message = format!(
        "The GitHub App is not installed on {repository}. If that is a repository on GitHub under \
         its present name, an admin can add it in Settings → GitHub."
    );
    ErrorCode::RepositoryNotCovered.because(message).into()
}

/// Whether it can be the name of an account or a repository.
pub(super) fn is_name(text: &str) -> bool {
    text.len() <= MAX_NAME_BYTES
        && !matches!(text, "" | "." | "..")
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_repository_has_one_spelling_and_nothing_else_passes_for_one() {
        for path in ["acme/shop", "/Acme/Shop.git", "acme/shop.git/"] {
            assert_eq!(Repository::parse(path).unwrap().to_string(), "acme/shop");
        }
        for path in
            ["acme", "acme/shop/issues", "../app", "acme/..", "acme/a?b", "acme/.git", "a/`b`"]
        {
            assert_eq!(Repository::parse(path), None, "{path}");
        }
    }
}
