//! Model providers and their catalogues.

use crate::{Agent, ProviderId, Routing, Timestamp};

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

    pub fn default_base_url(self) -> &'static str {
        match self {
            Self::Anthropic => "https://api.anthropic.com",
            Self::OpenAi | Self::OpenAiChat => "https://api.openai.com/v1",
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
        /// As the vendor's SDK takes it. By default, the vendor's own.
        pub base_url: Option<String>,
        pub api_key: Option<String>,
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
        /// An empty key removes the stored one.
        pub api_key: Option<String>,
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
