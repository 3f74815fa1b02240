//! Model providers and their catalogues.

use crate::{Agent, OAuthClient, ProviderId, Routing, Timestamp};

words! {
    /// The protocol that a provider speaks.
    ProviderKind {
        /// The Messages API, at `{baseUrl}/v1/messages`.
        Anthropic = "anthropic",
        /// The Responses API, at `{baseUrl}/responses`.
        OpenAi = "openai",
        /// Chat Completions, at `{baseUrl}/chat/completions`, which is translated for both agents.
        OpenAiChat = "openai-chat",
    }
}

words! {
    /// What the gateway shows to a provider.
    Credential {
        None = "none",
        ApiKey = "api_key",
        OAuth = "oauth",
        /// OAuth 2, but an admin has to authorize it first, or again.
        NeedsConsent = "needs_consent",
    }
}

impl ProviderKind {
    pub fn serves(self, agent: Agent) -> bool {
        matches!(
            (self, agent),
            (Self::Anthropic, Agent::Claude) | (Self::OpenAi, Agent::Codex) | (Self::OpenAiChat, _)
        )
    }

    pub fn vendor(self) -> &'static str {
        match self {
            Self::Anthropic => "Anthropic",
            Self::OpenAi | Self::OpenAiChat => "OpenAI",
        }
    }

    /// For `openai-chat`, which has no one vendor, it is only an example.
    pub fn default_base_url(self) -> &'static str {
        match self {
            Self::Anthropic => "https://api.anthropic.com",
            Self::OpenAi => "https://api.openai.com/v1",
            Self::OpenAiChat => "http://localhost:11434/v1",
        }
    }
}

answers! {
    /// A provider's key is never returned.
    pub struct Provider {
        pub id: ProviderId,
        pub name: String,
        pub kind: ProviderKind,
        pub base_url: String,
        pub has_key: bool,
        pub credential: Credential,
        /// For threads that name no model.
        pub default_model: Option<String>,
        pub routing: Routing,
        pub created_at: Timestamp,
    }

    /// A key in the server's environment, which the installation's owner may make a provider.
    pub struct ProviderOffer {
        pub kind: ProviderKind,
        pub variable: String,
    }

    pub struct Model {
        pub id: String,
        pub name: String,
        /// The values that `effort` may take with this model, lowest first.
        pub efforts: Vec<String>,
        /// Whether the agent uses this model when a thread names none.
        pub is_default: bool,
    }
}

requests! {
    pub struct NewProvider {
        pub name: String,
        pub kind: ProviderKind,
        /// As the vendor's SDK takes it. By default the vendor's own, except for `openai-chat`.
        pub base_url: Option<String>,
        pub api_key: Option<String>,
        /// In place of `apiKey`.
        pub oauth: Option<OAuthClient>,
        /// For threads that name no model. For `openai-chat`, `verify` makes it the first that is listed.
        pub default_model: Option<String>,
        /// Takes the offered key from the server's environment, in place of `apiKey`.
        #[serde(default)]
        pub use_offered_key: bool,
        #[serde(default)]
        pub routing: Routing,
        /// Stores the provider only if it can be reached and accepts the key.
        #[serde(default)]
        pub verify: bool,
    }

    #[derive(Default)]
    pub struct ProviderChange {
        pub name: Option<String>,
        /// A change of host needs `apiKey` again, so that a stored key cannot be sent elsewhere.
        pub base_url: Option<String>,
        /// Takes the place of the stored key or OAuth client. An empty key just removes that.
        pub api_key: Option<String>,
        /// Takes the place of the stored key or client. Another client needs consent anew.
        pub oauth: Option<OAuthClient>,
        /// An empty name removes it.
        pub default_model: Option<String>,
        /// Replaces all of it.
        pub routing: Option<Routing>,
        /// Stores the change only if the provider can be reached and accepts the key.
        #[serde(default)]
        pub verify: bool,
    }

    pub struct ModelQuery {
        pub agent: Agent,
        /// By default, the first provider that serves the agent.
        pub provider_id: Option<ProviderId>,
    }
}
