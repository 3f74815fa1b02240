//! OAuth 2 as a provider's credential.

use std::collections::BTreeMap;

/// Where an issuer sends a browser back to, below the server's public address.
pub const OAUTH_CALLBACK_PATH: &str = "/providers/oauth/callback";

words! {
    OAuthGrant {
        /// The server gets tokens by itself, with the client's id and secret.
        ClientCredentials = "client_credentials",
        /// An admin consents once in a browser, with PKCE.
        AuthorizationCode = "authorization_code",
    }
}

requests! {
    /// A client that is registered with the issuer of a provider's tokens.
    pub struct OAuthClient {
        pub grant: OAuthGrant,
        /// Only for `authorization_code`.
        pub authorization_url: Option<String>,
        pub token_url: String,
        pub client_id: String,
        /// Never returned. Left out of a change, the stored one is kept; an empty one removes it.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub client_secret: Option<String>,
        /// Sends the secret in a token request's body, rather than by HTTP Basic authentication.
        #[serde(default)]
        pub secret_in_body: bool,
        #[serde(default)]
        pub scopes: Vec<String>,
        /// What else the issuer wants to be asked with, such as `audience`. These are not secret.
        #[serde(default)]
        pub parameters: BTreeMap<String, String>,
    }
}

answers! {
    pub struct ProviderOAuth {
        /// Null if the provider does not use OAuth 2.
        pub client: Option<OAuthClient>,
        pub has_secret: bool,
        /// To be registered with the issuer, for `authorization_code`.
        pub redirect_url: String,
    }

    pub struct Consent {
        /// For the same admin to open within an hour, in a browser that is signed in here.
        pub url: String,
    }
}
