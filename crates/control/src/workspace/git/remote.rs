//! A remote's address, and the credentials that one operation shows it.

use ongoing_link::git::Direction;
use ongoing_types::{ApiError, OrgId};
use percent_encoding::percent_decode_str;
use secrecy::SecretString;
use url::Url;

use crate::{
    Control, Result,
    github::{Covered, Purpose, TOKEN_USERNAME},
};

const MAX_URL_BYTES: usize = 4_000;
const MAX_TOKEN_BYTES: usize = 8_000;

pub struct Remote {
    /// Without credentials.
    pub url: Url,
    pub(super) credentials: Credentials,
}

pub(super) enum Credentials {
    None,
    Given { username: String, token: SecretString },
    App(Box<Covered>),
}

impl Remote {
    /// No error repeats the address, which may hold a token.
    pub fn parse(
        field: &str,
        address: &str,
        username: Option<String>,
        token: Option<String>,
    ) -> Result<Self> {
        let url = Url::parse(address.trim()).ok().filter(|url| {
            matches!(url.scheme(), "http" | "https")
                && url.as_str().len() <= MAX_URL_BYTES
                && (url.query(), url.fragment()) == (None, None)
        });
        let mut url = url.ok_or_else(|| {
            let problem = "must be an address like https://example.com/team/project.git. SSH and \
                           local paths do not work here; the repository's page has its HTTPS address.";
            ApiError::invalid(field, problem)
        })?;

        let filled = |text: &str| Some(text.trim().to_owned()).filter(|text| !text.is_empty());
        let decoded = |text| filled(&percent_decode_str(text).decode_utf8_lossy());
        let token = token.as_deref().and_then(filled).or(url.password().and_then(decoded));
        let (username, in_url) = (username.as_deref().and_then(filled), decoded(url.username()));
        // A name alone in an address is a token, as in `https://TOKEN@github.com/…`.
        let (username, token) = match token {
            Some(token) => (username.or(in_url), Some(token)),
            None => (username, in_url),
        };
        _ = (url.set_username(""), url.set_password(None));

        let Some(token) = token else { return Ok(Self { url, credentials: Credentials::None }) };
        let username = username.unwrap_or_else(|| TOKEN_USERNAME.to_owned());
        for (field, text) in [("token", &token), ("username", &username)] {
            if text.len() > MAX_TOKEN_BYTES || text.contains(char::is_control) {
                let problem = format!("must be one line of up to {MAX_TOKEN_BYTES} bytes.");
                return Err(ApiError::invalid(field, problem).into());
            }
        }
        Ok(Self { url, credentials: Credentials::Given { username, token: token.into() } })
    }

    /// Without a token, a repository that the organization's GitHub App covers is reached by that.
    pub async fn or_through_app(mut self, control: &Control, org: &OrgId) -> Result<Self> {
        if matches!(self.credentials, Credentials::None)
            && let Some(covered) = Covered::at(control, org, &self.url).await?
        {
            self.credentials = Credentials::App(Box::new(covered));
        }
        Ok(self)
    }

    pub fn covered(&self) -> Option<&Covered> {
        match &self.credentials {
            Credentials::App(covered) => Some(covered),
            _ => None,
        }
    }

    /// The folder that git would clone it into.
    pub fn name(&self) -> String {
        let path = percent_decode_str(self.url.path()).decode_utf8_lossy();
        let mut names = path.rsplit('/').map(|name| name.strip_suffix(".git").unwrap_or(name));
        names.find(|name| !name.is_empty()).unwrap_or("repository").to_owned()
    }

    /// The user name and password for its next request. The app's may have lapsed since the last.
    pub(super) async fn login(
        &self,
        control: &Control,
        direction: Direction,
    ) -> Result<Option<(&str, SecretString)>> {
        let purpose = if direction == Direction::Push { Purpose::Write } else { Purpose::Read };
        Ok(match &self.credentials {
            Credentials::None => None,
            Credentials::Given { username, token } => Some((username, token.clone())),
            Credentials::App(app) => Some((TOKEN_USERNAME, app.token(control, purpose).await?)),
        })
    }
}

#[cfg(test)]
mod tests {
    use secrecy::ExposeSecret;

    use super::*;

    #[test]
    fn credentials_leave_the_address() {
        for (address, token, expected) in [
            ("https://ann:s%2Fcret@example.com/a/b.git", None, "ann s/cret"),
            ("https://secret@example.com/a/b.git", None, "x-access-token secret"),
            ("https://ann@example.com/a/b.git", Some(" secret\n"), "ann secret"),
            ("https://ann:old@example.com/a/b.git", Some("new"), "ann new"),
        ] {
            let remote = Remote::parse("url", address, None, token.map(str::to_owned)).unwrap();
            let Credentials::Given { username, token } = &remote.credentials else { panic!() };
            assert_eq!(format!("{username} {}", token.expose_secret()), expected);
            assert_eq!(
                (remote.url.as_str(), &*remote.name()),
                ("https://example.com/a/b.git", "b")
            );
        }
    }
}
