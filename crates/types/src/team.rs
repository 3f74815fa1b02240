//! An organization's members, how they join and sign in, and the installation's organizations.

use crate::{InvitationId, OrgId, Plan, Role, SignInProviderId, Timestamp, UserId};

words! {
    SignInKind {
        GitHub = "github",
        OpenIdConnect = "oidc",
    }
}

words! {
    /// Why a sign-in through a provider failed, as the sign-in page is told in `?problem=`.
    SignInProblem {
        Expired = "expired",
        Declined = "declined",
        Failed = "failed",
        TooMany = "too-many",
        Unverified = "unverified",
        NoAccount = "no-account",
        OtherIdentity = "other-identity",
        NotInvited = "not-invited",
        InvitationGone = "invitation-gone",
        HasAccount = "has-account",
    }
}

answers! {
    pub struct Member {
        pub id: UserId,
        pub email: String,
        pub name: String,
        pub role: Role,
        /// Whether they own the installation.
        pub is_owner: bool,
        pub created_at: Timestamp,
        /// Set for a former member, who is listed for as long as they own projects or threads.
        pub removed_at: Option<Timestamp>,
        pub projects: u32,
        pub threads: u32,
    }

    pub struct Invitation {
        pub id: InvitationId,
        pub email: String,
        pub role: Role,
        pub inviter_name: String,
        pub created_at: Timestamp,
        pub expires_at: Timestamp,
        pub expired: bool,
    }

    /// A link that only this answer holds.
    pub struct InvitationLink {
        pub id: InvitationId,
        pub email: String,
        pub url: String,
        pub expires_at: Timestamp,
        /// Whether a mail server is sending it to them.
        pub mailed: bool,
    }

    /// What the holder of an invitation's link is offered.
    pub struct InvitationOffer {
        pub email: String,
        pub role: Role,
        pub org_name: String,
        pub inviter_name: String,
    }

    /// A link that only this answer holds.
    pub struct ResetLink {
        pub url: String,
        pub expires_at: Timestamp,
    }

    /// Whose password a link resets.
    pub struct ResetOffer {
        pub email: String,
        /// How many API keys they have. These outlast the reset, unless it revokes them.
        pub api_keys: u32,
    }

    /// The ways in, besides a password.
    pub struct SignInOptions {
        pub providers: Vec<SignInChoice>,
        /// Whether a mail server would deliver a link that resets a password.
        pub resets_by_mail: bool,
    }

    pub struct SignInChoice {
        pub name: String,
        /// Open it in a browser, perhaps with `?next=PATH` or `?invitation=TOKEN`.
        pub url: String,
    }

    pub struct SignInSettings {
        /// The address to register with each provider.
        pub callback_url: String,
        pub providers: Vec<SignInProvider>,
    }

    pub struct SignInProvider {
        pub id: SignInProviderId,
        pub kind: SignInKind,
        pub name: String,
        pub url: String,
        pub client_id: String,
        pub trust_emails: bool,
    }

    /// An organization, as the installation's owner sees it.
    pub struct OrganizationSummary {
        pub id: OrgId,
        pub name: String,
        pub plan: Plan,
        pub members: u32,
        /// Their addresses.
        pub admins: Vec<String>,
        pub created_at: Timestamp,
    }

    pub struct FoundedOrganization {
        pub id: OrgId,
        pub name: String,
        pub invitation: InvitationLink,
    }
}

requests! {
    pub struct MemberQuery {
        /// False leaves the present members' `projects` and `threads` at 0, which is quicker.
        pub counted: Option<bool>,
    }

    pub struct MemberChange {
        pub role: Role,
    }

    pub struct NewInvitation {
        pub email: String,
        /// By default `member`.
        pub role: Option<Role>,
        /// By default in a week, and at most in 30 days.
        pub expires_at: Option<Timestamp>,
        /// False if you will pass the link on yourself.
        pub mail: Option<bool>,
    }

    pub struct TokenQuery {
        /// From the link.
        pub token: String,
    }

    pub struct Acceptance {
        /// From the link.
        pub token: String,
        pub password: String,
        pub name: Option<String>,
    }

    pub struct ResetRequest {
        pub email: String,
    }

    pub struct PasswordReset {
        /// From the link.
        pub token: String,
        pub password: String,
        /// Also revokes all of the person's API keys.
        #[serde(default)]
        pub revoke_api_keys: bool,
    }

    pub struct NewSignInProvider {
        pub kind: SignInKind,
        /// What its button says after "Continue with". GitHub needs none.
        pub name: Option<String>,
        /// The issuer of OpenID Connect, or the address of a GitHub other than github.com.
        pub url: Option<String>,
        pub client_id: String,
        /// Stored encrypted, and never shown again.
        pub client_secret: String,
        /// Takes an address as verified if an OpenID Connect provider does not say whether it is.
        #[serde(default)]
        pub trust_emails: bool,
    }

    /// An absent field stays as it is.
    pub struct SignInProviderChange {
        pub name: Option<String>,
        pub client_id: Option<String>,
        pub client_secret: Option<String>,
        pub trust_emails: Option<bool>,
    }

    pub struct NewOrganization {
        pub name: String,
        /// Who is invited as its first admin.
        pub admin_email: String,
        pub plan: Option<Plan>,
    }

    pub struct PlanChange {
        pub plan: Plan,
    }
}
