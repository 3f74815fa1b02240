//! Members, invitations, sign-in providers, the audit log, and the installation's organizations.

#[cfg(feature = "ssr")]
use ongoing_control::{
    Caller,
    accounts::{Visitor, invitations, members, organizations, resets, single_sign_on::providers},
    audit,
};
use ongoing_types::*;

operations! {
    "Members"

    /// Lists the organization's members, and the former ones who still own something.
    GET "members" 200
    fn list_members(; query: MemberQuery) -> Page<Member>
        = |control, caller: Caller| members::list(control, caller, query);

    /// Changes a member's role. For admins. Fails with `last_admin` rather than leave none.
    PATCH "members/{userId}" 200
    fn change_member(id: UserId; change: MemberChange) -> Member
        = |control, caller: Caller| members::change(control, caller, &id, change);

    /// Removes a member. Their sessions, keys and vendor logins are deleted, their streams end, their
    /// threads stop and their apps pause. Their work stays. For admins.
    DELETE "members/{userId}" 204
    fn remove_member(id: UserId) -> () = |control, caller: Caller| members::remove(control, caller, &id);

    /// Makes a former member's projects and threads the caller's, and says how many they were. For
    /// admins.
    POST "members/{userId}/take-over" 200
    fn take_over_projects(id: UserId) -> Member
        = |control, caller: Caller| members::take_over(control, caller, &id);

    /// Makes a link with which a member sets a new password within a day. For admins, and never for
    /// the installation's owner's password.
    POST "members/{userId}/reset-link" 201
    fn create_reset_link(id: UserId) -> ResetLink
        = |control, caller: Caller| resets::make_for(control, caller, &id);

    /// Lists the invitations that have not been accepted. For admins.
    GET "invitations" 200
    fn list_invitations() -> Page<Invitation> = |control, caller: Caller| invitations::list(control, caller);

    /// Invites an address, in place of any earlier invitation of it. For admins.
    POST "invitations" 201
    fn create_invitation(; invitation: NewInvitation) -> InvitationLink
        = |control, caller: Caller| invitations::create(control, caller, invitation);

    /// Revokes an invitation. For admins.
    DELETE "invitations/{invitationId}" 204
    fn revoke_invitation(id: InvitationId) -> ()
        = |control, caller: Caller| invitations::revoke(control, caller, &id);

    /// Lists who changed, approved or answered what, the newest first. For admins.
    GET "audit" 200
    fn list_audit_entries(; query: AuditQuery) -> Page<AuditEntry>
        = |control, caller: Caller| audit::list(control, caller, query);

    /// Lists the areas that the audit log has entries in. For admins.
    GET "audit/areas" 200
    fn list_audit_areas() -> Page<String> = |control, caller: Caller| audit::areas(control, caller);
}

operations! {
    "Accounts"

    /// Lists the ways to sign in, besides a password.
    GET "auth/options" 200
    fn get_sign_in_options() -> SignInOptions = |control, _visitor: Visitor| providers::options(control);

    /// Says what an invitation's link offers.
    GET "auth/invitation" 200
    fn get_invitation_offer(; query: TokenQuery) -> InvitationOffer
        = |control, _visitor: Visitor| invitations::offer(control, query);

    /// Accepts an invitation with a password, and signs the new member in.
    POST "auth/invitation" 201
    fn accept_invitation(; acceptance: Acceptance) -> Me
        = |control, visitor: Visitor| invitations::accept(control, visitor, acceptance);

    /// Mails a link that resets the password. The answer is the same whether or not the address has
    /// an account.
    POST "auth/forgot-password" 202
    fn request_password_reset(; request: ResetRequest) -> Empty
        = |control, visitor: Visitor| resets::request(control, visitor, request);

    /// Says whose password a link resets.
    GET "auth/reset-password" 200
    fn get_reset_offer(; query: TokenQuery) -> ResetOffer
        = |control, _visitor: Visitor| resets::offer(control, query);

    /// Sets a password with a link's token, ends the person's other sessions, and signs them in.
    /// Their API keys stay, unless `revokeApiKeys` is set.
    POST "auth/reset-password" 200
    fn reset_password(; reset: PasswordReset) -> Me
        = |control, visitor: Visitor| resets::finish(control, visitor, reset);
}

operations! {
    "Installation"

    /// Lists every organization. For the installation's owner.
    GET "installation/organizations" 200
    fn list_organizations() -> Page<OrganizationSummary>
        = |control, caller: Caller| organizations::list(control, caller);

    /// Founds an organization and invites its first admin. Until someone has joined, the same name
    /// replaces that invitation. For the installation's owner.
    POST "installation/organizations" 201
    fn create_organization(; new: NewOrganization) -> FoundedOrganization
        = |control, caller: Caller| organizations::found(control, caller, new);

    /// Changes an organization's plan. For the installation's owner.
    PATCH "installation/organizations/{orgId}" 200
    fn change_plan(id: OrgId; change: PlanChange) -> OrganizationSummary
        = |control, caller: Caller| organizations::change_plan(control, caller, &id, change);

    /// Lists the providers that people sign in through. For the installation's owner.
    GET "installation/sign-in-providers" 200
    fn get_sign_in_settings() -> SignInSettings = |control, caller: Caller| providers::settings(control, caller);

    /// Adds GitHub or an OpenID Connect provider. For the installation's owner.
    POST "installation/sign-in-providers" 201
    fn create_sign_in_provider(; provider: NewSignInProvider) -> SignInProvider
        = |control, caller: Caller| providers::create(control, caller, provider);

    /// Changes a sign-in provider's name or client. For the installation's owner.
    PATCH "installation/sign-in-providers/{signInProviderId}" 200
    fn change_sign_in_provider(id: SignInProviderId; change: SignInProviderChange) -> SignInProvider
        = |control, caller: Caller| providers::change(control, caller, &id, change);

    /// Removes a sign-in provider. Sessions go on. For the installation's owner.
    DELETE "installation/sign-in-providers/{signInProviderId}" 204
    fn delete_sign_in_provider(id: SignInProviderId) -> ()
        = |control, caller: Caller| providers::delete(control, caller, &id);
}
