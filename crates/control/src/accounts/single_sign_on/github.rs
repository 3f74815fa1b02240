//! Who GitHub says that a person is.

use serde::Deserialize;

use super::{
    Identity,
    remote::{Remote, Tokens},
};
use crate::{Result, github};

#[derive(Deserialize)]
struct User {
    id: u64,
    login: String,
    name: Option<String>,
}

#[derive(Deserialize)]
struct Email {
    email: String,
    primary: bool,
    verified: bool,
}

pub(super) async fn identify(remote: &Remote, tokens: &Tokens) -> Result<Identity> {
    let api = github::api_url(&remote.provider.url);
    let user: User = remote.get(&format!("{api}/user"), Some(tokens)).await?;
    let mut emails: Vec<Email> =
        remote.get(&format!("{api}/user/emails?per_page=100"), Some(tokens)).await?;
    emails.sort_by_key(|email| !email.primary);
    Ok(Identity {
        subject: user.id.to_string(),
        name: user.name.filter(|name| !name.is_empty()).or(Some(user.login)),
        emails: emails.into_iter().filter(|it| it.verified).map(|it| it.email).collect(),
    })
}
