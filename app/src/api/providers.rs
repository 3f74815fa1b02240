//! Model providers and their catalogues.

#[cfg(feature = "ssr")]
use ongoing_control::{Caller, providers};
use ongoing_types::*;

operations! {
    "Providers"

    /// Lists the organization's providers.
    GET "gateway/providers" 200
    fn list_providers() -> Page<Provider> = |control, caller: Caller| providers::list(control, caller);

    /// Adds a provider. For admins. Its key is stored encrypted and never enters a sandbox.
    POST "gateway/providers" 201
    fn create_provider(; provider: NewProvider) -> Provider
        = |control, caller: Caller| providers::create(control, caller, provider);

    /// Describes a provider.
    GET "gateway/providers/{providerId}" 200
    fn get_provider(id: ProviderId) -> Provider
        = |control, caller: Caller| providers::get(control, caller, &id);

    /// Changes a provider, from the next model request on. For admins.
    PATCH "gateway/providers/{providerId}" 200
    fn change_provider(id: ProviderId; change: ProviderChange) -> Provider
        = |control, caller: Caller| providers::change(control, caller, &id, change);

    /// Removes a provider. For admins. Its threads stay, and need another provider to continue.
    DELETE "gateway/providers/{providerId}" 204
    fn delete_provider(id: ProviderId) -> ()
        = |control, caller: Caller| providers::delete(control, caller, &id);

    /// Describes a provider's OAuth 2 client, without its secret.
    GET "gateway/providers/{providerId}/oauth" 200
    fn get_provider_oauth(id: ProviderId) -> ProviderOAuth
        = |control, caller: Caller| providers::oauth::get(control, caller, &id);

    /// Gives the issuer's page on which to consent, for the grant `authorization_code`. For admins.
    POST "gateway/providers/{providerId}/oauth/authorize" 200
    fn authorize_provider(id: ProviderId) -> Consent
        = |control, caller: Caller| providers::oauth::consent::start(control, caller, &id);

    /// Lists the vendors' keys in the server's environment. Empty for all but the installation's owner.
    GET "gateway/offers" 200
    fn list_provider_offers() -> Page<ProviderOffer>
        = |control, caller: Caller| providers::offers(control, caller);

    /// Asks a provider for its models, with the effort levels that the agent offers for each.
    GET "agents/models" 200
    fn list_models(; query: ModelQuery) -> Page<Model>
        = |control, caller: Caller| providers::catalogue::list(control, caller, query);
}
