//! Who makes a request.

use std::net::IpAddr;

use ongoing_types::{Actor, ApiKeyId, ErrorCode, Me, OrgId, Role, UserId};
use serde::{Deserialize, Serialize};
use tower_sessions::Session;

use super::{access::Validity, api_keys, sign_in};
use crate::{
    Control, Result,
    idempotency::Claim,
    store::{Connection, Flag},
};

/// A person who has proved who they are. Every query takes its organization from here.
#[derive(Clone)]
pub struct Caller {
    pub me: Me,
    /// Their key may not change anything.
    pub read_only: bool,
    /// Where the request comes from.
    pub address: Option<IpAddr>,
    pub(super) proof: Proof,
    pub(super) validity: Validity,
    pub(crate) claim: Option<Claim>,
}

#[derive(Clone)]
pub(super) enum Proof {
    Session(Session),
    /// A session whose cookie is not at hand.
    SessionHash(String),
    ApiKey {
        id: ApiKeyId,
        hash: String,
        expires: bool,
    },
}

/// The digest of a caller's session or key, for storing with what is to last only as long as that.
#[derive(Serialize, Deserialize)]
pub(crate) enum Credential {
    Session(String),
    ApiKey(String),
}

impl Credential {
    /// `None` once it has ended.
    pub async fn holder(self, control: &Control) -> Result<Option<Caller>> {
        match self {
            Self::Session(hash) => sign_in::holder_of(control, hash).await,
            Self::ApiKey(hash) => match api_keys::holder_of(control, hash).await {
                Err(error) if error.0.code == ErrorCode::Unauthenticated => Ok(None),
                found => found.map(Some),
            },
        }
    }
}

/// Someone who need not be signed in.
pub struct Visitor {
    pub session: Session,
    pub address: IpAddr,
}

impl Caller {
    pub fn id(&self) -> &UserId {
        &self.me.id
    }

    pub fn org(&self) -> &OrgId {
        &self.me.org_id
    }

    /// The key that they use, unless they use a session.
    pub fn key_id(&self) -> Option<&ApiKeyId> {
        match &self.proof {
            Proof::ApiKey { id, .. } => Some(id),
            Proof::Session(_) | Proof::SessionHash(_) => None,
        }
    }

    /// The key of their row in `sessions`, unless they use an API key.
    pub(crate) fn session_hash(&self) -> Option<String> {
        match &self.proof {
            Proof::Session(session) => session.id().map(|id| crate::tokens::hash(id.to_string())),
            Proof::SessionHash(hash) => Some(hash.clone()),
            Proof::ApiKey { .. } => None,
        }
    }

    pub(crate) fn credential(&self) -> Credential {
        match &self.proof {
            Proof::ApiKey { hash, .. } => Credential::ApiKey(hash.clone()),
            _ => Credential::Session(self.session_hash().unwrap_or_default()),
        }
    }

    pub(crate) fn is_admin(&self) -> bool {
        self.me.role == Role::Admin
    }

    /// `what` completes "Only an admin can …".
    pub(crate) fn require_admin(&self, what: &str) -> Result<()> {
        if self.is_admin() {
            return Ok(());
        }
        let message = format!("Only an admin can {what}. Ask one in your organization.");
        Err(ErrorCode::Forbidden.because(message).into())
    }

    /// `what` completes "Only the installation's owner can …".
    pub(crate) fn require_owner(&self, what: &str) -> Result<()> {
        let message = format!("Only the installation's owner can {what}.");
        if self.me.is_owner { Ok(()) } else { Err(ErrorCode::Forbidden.because(message).into()) }
    }

    pub(crate) fn actor(&self) -> Actor {
        Actor::User { id: self.me.id.clone(), name: self.me.name.clone() }
    }
}

/// Someone who has not been removed.
#[derive(Clone, sqlx::FromRow)]
pub(super) struct UserRow {
    pub id: UserId,
    pub org_id: OrgId,
    pub org_name: String,
    pub email: String,
    pub name: String,
    pub role: Role,
    #[sqlx(try_from = "Flag")]
    pub is_owner: bool,
    pub password_hash: Option<String>,
    pub session_generation: i64,
}

impl UserRow {
    const SELECT: &str =
        "SELECT users.*, orgs.name AS org_name FROM users JOIN orgs ON orgs.id = users.org_id
         WHERE removed_at IS NULL";

    pub async fn by_id(db: &mut Connection, id: &UserId) -> Result<Option<Self>> {
        sql!(Self::SELECT).push_with(" AND users.id = ", id).optional(db).await
    }

    pub async fn by_email(db: &mut Connection, email: &str) -> Result<Option<Self>> {
        let email = email.trim().to_lowercase();
        sql!(Self::SELECT).push_with(" AND email = ", &email).optional(db).await
    }

    pub fn into_me(self) -> Me {
        let Self { id, org_id, org_name, email, name, role, is_owner, password_hash, .. } = self;
        Me {
            id,
            email,
            name,
            role,
            is_owner,
            has_password: password_hash.is_some(),
            org_id,
            org_name,
        }
    }

    pub fn into_caller(self, proof: Proof, validity: Validity) -> Caller {
        Caller { me: self.into_me(), read_only: false, address: None, proof, validity, claim: None }
    }
}
