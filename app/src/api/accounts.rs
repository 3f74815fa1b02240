//! Signing in, the caller's profile, and API keys.

#[cfg(feature = "ssr")]
use ongoing_control::{
    Caller,
    accounts::{Visitor, api_keys, profile, setup, sign_in},
};
use ongoing_types::*;

operations! {
    "Accounts"

    /// Says whether the installation still needs its owner.
    GET "installation" 200
    fn get_installation() -> Installation = |control, _visitor: Visitor| setup::installation(control);

    /// Creates the installation's owner with the first-run link's token, and signs them in.
    POST "auth/setup" 201
    fn create_owner(; owner: NewOwner) -> Me
        = |control, visitor: Visitor| setup::create_owner(control, visitor, owner);

    /// Signs in with a password, and sets the session's cookie.
    POST "auth/sign-in" 200
    fn sign_in_with_password(; credentials: Credentials) -> Me
        = |control, visitor: Visitor| sign_in::with_password(control, visitor, credentials);

    /// Ends the cookie's session.
    POST "auth/sign-out" 204
    fn sign_out() -> () = |control, visitor: Visitor| sign_in::sign_out(control, visitor);

    /// Describes the caller.
    GET "me" 200
    fn get_me() -> Me = |_control, caller: Caller| profile::get(caller);

    /// Changes the caller's name.
    PATCH "me" 200
    fn change_profile(; change: ProfileChange) -> Me
        = |control, caller: Caller| profile::change(control, caller, change);

    /// Sets the caller's password, and ends their other sessions and their one-time links. Their
    /// API keys stay, unless `revokeApiKeys` is set.
    PUT "me/password" 204
    fn change_password(; change: PasswordChange) -> ()
        = |control, caller: Caller| profile::change_password(control, caller, change);

    /// Lists the caller's API keys.
    GET "api-keys" 200
    fn list_api_keys() -> Page<ApiKey> = |control, caller: Caller| api_keys::list(control, caller);

    /// Creates a key that acts as the caller. Only this answer holds the key.
    POST "api-keys" 201
    fn create_api_key(; key: NewApiKey) -> ApiKey
        = |control, caller: Caller| api_keys::create(control, caller, key);

    /// Revokes a key.
    DELETE "api-keys/{keyId}" 204
    fn delete_api_key(id: ApiKeyId) -> ()
        = |control, caller: Caller| api_keys::delete(control, caller, &id);
}
