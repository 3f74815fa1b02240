//! The rules that every request to a model passes.

words! {
    GuardrailAction {
        /// The model gets a placeholder, and its reply gets the value back.
        Mask = "mask",
        /// The request is refused.
        Block = "block",
        /// The value is sent, and the finding is recorded.
        Log = "log",
        Off = "off",
    }
}

words! {
    GuardrailRule {
        Secrets = "secrets",
        Credentials = "credentials",
        PersonalData = "personal_data",
        Pattern = "pattern",
    }
}

answers! {
    pub struct Guardrails {
        /// The organization's stored secrets, by exact value.
        pub secrets: GuardrailAction,
        /// Private keys, tokens and passwords in URLs, by their shape.
        pub credentials: GuardrailAction,
        /// Mail addresses, phone numbers, card numbers and IBANs.
        pub personal_data: GuardrailAction,
        pub patterns: Vec<GuardrailPattern>,
    }

    /// What a rule found. It never holds the value.
    #[derive(Eq, Hash)]
    pub struct GuardrailFinding {
        pub rule: GuardrailRule,
        /// The name of the secret or pattern, or the kind of value, such as `GitHub token`.
        pub name: String,
        pub action: GuardrailAction,
    }

    pub struct GuardrailVerdict {
        /// As a model would get it. Absent if a rule blocks it.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub text: Option<String>,
        pub findings: Vec<GuardrailFinding>,
    }
}

requests! {
    pub struct GuardrailPattern {
        pub name: String,
        /// A regular expression without look-around or backreferences, of up to 1,000 characters.
        /// If it has a group `(?<value>…)`, only that part is the finding.
        pub pattern: String,
        pub action: GuardrailAction,
    }

    /// What is left out stays as it is.
    #[derive(Default)]
    pub struct GuardrailsChange {
        pub secrets: Option<GuardrailAction>,
        pub credentials: Option<GuardrailAction>,
        pub personal_data: Option<GuardrailAction>,
        /// Up to 32, which replace those before.
        pub patterns: Option<Vec<GuardrailPattern>>,
    }

    pub struct GuardrailTrial {
        /// Up to 100,000 characters.
        pub text: String,
    }
}

impl Default for Guardrails {
    fn default() -> Self {
        Self {
            secrets: GuardrailAction::Mask,
            credentials: GuardrailAction::Mask,
            personal_data: GuardrailAction::Off,
            patterns: Vec::new(),
        }
    }
}

impl GuardrailRule {
    pub fn title(self) -> &'static str {
        match self {
            Self::Secrets => "Stored secrets",
            Self::Credentials => "Credentials",
            Self::PersonalData => "Personal data",
            Self::Pattern => "Own patterns",
        }
    }
}
