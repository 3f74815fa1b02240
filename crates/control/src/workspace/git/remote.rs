//! A remote's address, and the credentials that one operation shows it.

use ongoing_link::git::{Direction, Route};
use ongoing_types::{ApiError, ErrorCode, OrgId};
use percent_encoding::percent_decode_str;
use secrecy::SecretString;
use url::Url;

use crate::{
    Control, Result,
    github::{Covered, Purpose, TOKEN_USERNAME},
};

const MAX_URL_BYTES: usize = 4_000;
const MAX_TOKEN_BYTES: usize = 8_000;
/// How GitHub's and GitLab's tokens begin. Other hosts' are a long run of letters and digits.
const TOKEN_PREFIXES: [&str; 6] = ["ghp_", "gho_", "ghu_", "ghs_", "github_pat_", "glpat-"];
const MIN_PLAIN_TOKEN_BYTES: usize = 32;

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
        // A name alone in an address may be a token, as in `https://TOKEN@github.com/…`.
        let (username, token) = match token {
            Some(token) => (username.or(in_url), Some(token)),
            None => (username, in_url.filter(|name| looks_like_token(name))),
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

    /// Refuses a remote that is not the one that the person saw.
    pub(super) fn require_at(&self, expected: &str) -> Result<()> {
        if Self::parse("url", expected, None, None)?.url == self.url {
            return Ok(());
        }
        let message = format!(
            "The remote's address is now {}, so nothing was sent. Check it, and try again.",
            self.url
        );
        Err(ErrorCode::Conflict.because(message).at("url").into())
    }

    /// For a person who named no address: refuses their token to one that they may have mistaken.
    pub(super) fn require_evident(&self, route: &Route) -> Result<()> {
        let opposite = Self::parse("remote", &route.opposite_url, None, None).ok().map(|it| it.url);
        let written = without_credentials(&route.url);
        let is_evident = opposite.is_some_and(|opposite| opposite.origin() == self.url.origin())
            && Url::parse(&written).is_ok_and(|written| written == self.url);
        if is_evident {
            return Ok(());
        }
        let problem = format!(
            "is required, because the remote has two addresses or a misleading one. This would go \
             to {}. Send that as `url` if you trust it.",
            self.url
        );
        Err(ApiError::invalid("url", problem).into())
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

/// An address as it would be dialled, without credentials. One that would not be stays as written.
pub(super) fn shown(address: &str) -> String {
    Remote::parse("remote", address, None, None)
        .map_or_else(|_| without_credentials(address), |remote| remote.url.into())
}

/// As a reader would take it, which is not always as it is dialled.
fn without_credentials(address: &str) -> String {
    let Some((scheme, rest)) = address.split_once("://") else { return address.to_owned() };
    let authority = rest.split('/').next().unwrap_or(rest);
    format!("{scheme}://{}", &rest[authority.rfind('@').map_or(0, |at| at + 1)..])
}

fn looks_like_token(name: &str) -> bool {
    TOKEN_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
        || (name.len() >= MIN_PLAIN_TOKEN_BYTES && name.bytes().all(|b| b.is_ascii_alphanumeric()))
}

#[cfg(test)]
mod tests {
    use secrecy::ExposeSecret;

    use super::*;

    #[test]
    fn a_name_alone_is_a_user_unless_it_looks_like_a_token() {
        for (name, is_token) in
            [("ann", false), ("ann%40example.com", false), (&"0a".repeat(20), true)]
        {
            let address = format!("https://{name}@example.com/a");
            let remote = Remote::parse("url", &address, None, None).unwrap();
            assert_eq!(matches!(remote.credentials, Credentials::Given { .. }), is_token, "{name}");
            assert_eq!(remote.url.as_str(), "https://example.com/a");
        }
    }

    #[test]
    fn credentials_leave_the_address() {
        for (address, token, expected) in [
            ("https://ann:s%2Fcret@example.com/a/b.git", None, "ann s/cret"),
            ("https://ghp_secret@example.com/a/b.git", None, "x-access-token ghp_secret"),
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
