//! Signing in through GitHub or OpenID Connect. A provider vouches for addresses, and nothing more:
//! an address signs in the user who has it, or accepts the invitation that was made out to it.

pub mod providers;

mod github;
mod id_token;
mod openid;
mod remote;

use std::time::Duration;

use oauth2::{AuthorizationCode, CsrfToken, PkceCodeChallenge, PkceCodeVerifier, Scope};
use ongoing_types::{ErrorCode, SignInKind, SignInProblem, SignInProviderId, Timestamp};
use serde::{Deserialize, Serialize};
use tower_sessions::Expiry;

use super::{Visitor, attempts::Attempt, caller::UserRow, invitations, sign_in};
use crate::{Control, Error, fields, store::Connection, tokens};
use providers::Provider;
use remote::Remote;

/// Followed by a provider's id.
pub const START_PATH: &str = "/sign-in/with";
pub const CALLBACK_PATH: &str = "/sign-in/callback";

const SESSION_KEY: &str = "visit";
const VALID_FOR: Duration = Duration::from_mins(15);
const MAX_NEXT_BYTES: usize = 2_000;

#[derive(Default, Deserialize)]
pub struct Start {
    /// The page to end on.
    next: Option<String>,
    /// The token of an invitation to accept.
    invitation: Option<String>,
}

/// What a provider adds to the address when it sends a browser back.
#[derive(Default, Deserialize)]
pub struct Callback {
    state: Option<String>,
    code: Option<String>,
    /// RFC 9207: who answers, which must be who was asked.
    iss: Option<String>,
}

/// Gives the address to send the browser to: the provider's, or a page that says why not.
pub async fn start(control: &Control, visitor: &Visitor, provider: &str, start: Start) -> String {
    let Start { next, invitation } = start;
    let next =
        next.filter(|path| path.len() <= MAX_NEXT_BYTES && ongoing_types::is_local_path(path));
    let invitation = invitation.filter(|token| tokens::is_secret(token));
    let goal = Goal { next, invitation };
    depart(control, visitor, provider, goal.clone())
        .await
        .unwrap_or_else(|failure| goal.page_for(failure))
}

/// Gives the page to send the browser to.
pub async fn finish(control: &Control, visitor: &Visitor, callback: Callback) -> String {
    let sealed = visitor.session.get::<String>(SESSION_KEY).await.ok().flatten();
    let visit: Option<Visit> = sealed
        .zip(callback.state.as_ref())
        .and_then(|(sealed, state)| control.store.vault.unseal_json(state, &sealed));
    let Some(visit) = visit else {
        return Goal::default().page_for(SignInProblem::Expired.into());
    };
    let goal = visit.goal.clone();
    match arrive(control, visitor, visit, callback).await {
        Ok(()) => goal.next.unwrap_or_else(|| "/".to_owned()),
        Err(failure) => goal.page_for(failure),
    }
}

/// What a provider says of the person.
struct Identity {
    subject: String,
    name: Option<String>,
    /// Only those that it has verified, the main one first.
    emails: Vec<String>,
}

/// A visit to a provider. The browser's session keeps it, sealed for the `state` that comes back.
#[derive(Serialize, Deserialize)]
struct Visit {
    provider: SignInProviderId,
    nonce: String,
    verifier: String,
    expires_at: Timestamp,
    goal: Goal,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Goal {
    next: Option<String>,
    invitation: Option<String>,
}

struct Failure(SignInProblem);

async fn depart(
    control: &Control,
    visitor: &Visitor,
    provider: &str,
    goal: Goal,
) -> Result<String, Failure> {
    Attempt::Visit.count(control, None, Some(visitor.address)).await?;
    let id = provider.parse().map_err(|_| SignInProblem::Expired)?;
    let provider = Provider::load(control, &id).await?.ok_or(SignInProblem::Expired)?;
    let remote = Remote::of(control, &provider).await?;
    let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
    let (state, nonce) = (tokens::new_secret(), tokens::new_secret());

    let client = remote.client()?;
    let request =
        client.authorize_url(|| CsrfToken::new(state.clone())).set_pkce_challenge(challenge);
    let (url, _) = match provider.kind {
        SignInKind::GitHub => request.add_scope(Scope::new("user:email".to_owned())).url(),
        SignInKind::OpenIdConnect => {
            let scopes = ["openid", "email", "profile"].map(|scope| Scope::new(scope.to_owned()));
            request.add_scopes(scopes).add_extra_param("nonce", &nonce).url()
        }
    };

    let (verifier, expires_at) = (verifier.into_secret(), control.now() + VALID_FOR);
    let visit = Visit { provider: id, nonce, verifier, expires_at, goal };
    let visit = control.store.vault.seal_json(&state, &visit);
    if sign_in::authenticate(control, &visitor.session).await?.is_none() {
        // A stranger's session is not kept for as long as a member's.
        visitor.session.set_expiry(Some(Expiry::OnInactivity(time::Duration::hours(1))));
    }
    visitor.session.insert(SESSION_KEY, visit).await.map_err(Error::from)?;
    Ok(url.into())
}

async fn arrive(
    control: &Control,
    visitor: &Visitor,
    visit: Visit,
    callback: Callback,
) -> Result<(), Failure> {
    visitor.session.remove_value(SESSION_KEY).await.map_err(Error::from)?;
    let provider = Provider::load(control, &visit.provider).await?;
    let provider =
        provider.filter(|_| control.now() < visit.expires_at).ok_or(SignInProblem::Expired)?;
    let code = AuthorizationCode::new(callback.code.ok_or(SignInProblem::Declined)?);
    let remote = Remote::of(control, &provider).await?;
    if remote.discovery.as_ref().is_some_and(|it| !it.is_issuer(callback.iss.as_deref())) {
        return Err(remote.failed("another issuer answered in its place").into());
    }
    let tokens = remote.exchange(code, PkceCodeVerifier::new(visit.verifier)).await?;
    let mut identity = match &remote.discovery {
        Some(discovery) => openid::identify(&remote, discovery, &tokens, &visit.nonce).await?,
        None => github::identify(&remote, &tokens).await?,
    };
    // Only ASCII is folded: `K`, the sign for kelvin, must not pass for a `k`.
    identity.emails.iter_mut().for_each(|email| email.make_ascii_lowercase());
    identity.emails.first().ok_or(SignInProblem::Unverified)?;

    let mut tx = control.store.write().await?;
    let (user, action) = match &visit.goal.invitation {
        Some(token) => {
            (invitee(&mut tx, &identity, token, control.now()).await?, "accept_invitation")
        }
        None => (member(&mut tx, &identity).await?, "sign_in"),
    };
    // An address can pass to another person, whom the provider knows under another subject.
    let known = sql!(
        "INSERT INTO identities VALUES ($1, $2, $3)
         ON CONFLICT (provider_id, user_id) DO UPDATE SET subject = identities.subject RETURNING subject",
        provider.id,
        user.id,
        identity.subject
    );
    if known.one::<(String,)>(&mut tx).await?.0 != identity.subject {
        return Err(SignInProblem::OtherIdentity.into());
    }
    sign_in::complete(control, tx, visitor, user, action, &provider.name).await?;
    Ok(())
}

async fn member(db: &mut Connection, identity: &Identity) -> Result<UserRow, Failure> {
    for email in &identity.emails {
        if let Some(user) = UserRow::by_email(db, email).await?.filter(|user| user.email == *email)
        {
            return Ok(user);
        }
    }
    Err(SignInProblem::NoAccount.into())
}

async fn invitee(
    db: &mut Connection,
    identity: &Identity,
    token: &str,
    now: Timestamp,
) -> Result<UserRow, Failure> {
    let invitation = invitations::find(db, token, now).await?;
    if !identity.emails.contains(&invitation.email) {
        return Err(SignInProblem::NotInvited.into());
    }
    let name = identity.name.as_ref().and_then(|name| fields::name("name", name).ok());
    Ok(invitations::redeem(db, invitation, name, now).await?)
}

impl Goal {
    /// The page from which the person can try again.
    fn page_for(&self, Failure(problem): Failure) -> String {
        let mut query = url::form_urlencoded::Serializer::new(String::new());
        query.append_pair("problem", problem.as_str());
        query.extend_pairs(self.next.iter().map(|next| ("next", next)));
        query.extend_pairs(self.invitation.iter().map(|token| ("token", token)));
        format!(
            "/{}?{}",
            if self.invitation.is_some() { "invitation" } else { "sign-in" },
            query.finish()
        )
    }
}

impl From<SignInProblem> for Failure {
    fn from(problem: SignInProblem) -> Self {
        Self(problem)
    }
}

/// A page shows only words of its own, so the cause goes to the log.
impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self(match error.0.code {
            ErrorCode::RateLimited => SignInProblem::TooMany,
            ErrorCode::LinkExpired => SignInProblem::InvitationGone,
            ErrorCode::Conflict => SignInProblem::HasAccount,
            _ => {
                tracing::warn!("A sign-in failed. {error}");
                SignInProblem::Failed
            }
        })
    }
}
