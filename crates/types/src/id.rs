//! Typed, prefixed ids: a `ThreadId` prints as `thr_…` and cannot be passed for a `UserId`.

use std::{fmt, str::FromStr};

pub trait Id: FromStr {
    /// Makes an id from its unique part, which must be ASCII letters and digits.
    fn with_suffix(suffix: &str) -> Self;
}

const MAX_SUFFIX_LENGTH: usize = 40;

const SUBSCRIPTION: &str = "subscription";

impl ProviderId {
    /// Names the thread's owner's own subscription, in place of a gateway provider.
    pub fn subscription() -> Self {
        Self(SUBSCRIPTION.to_owned())
    }

    pub fn is_subscription(&self) -> bool {
        self.0 == SUBSCRIPTION
    }
}

fn check(prefix: &str, text: &str) -> Result<(), String> {
    let suffix = text.strip_prefix(prefix).unwrap_or_default();
    let fits = (1..=MAX_SUFFIX_LENGTH).contains(&suffix.len())
        && suffix.bytes().all(|byte| byte.is_ascii_alphanumeric());
    if fits || (prefix, text) == ("prv_", SUBSCRIPTION) {
        Ok(())
    } else {
        Err(format!("expected an id that starts with `{prefix}`"))
    }
}

/// What `check` accepts, for the OpenAPI document.
#[cfg(feature = "server")]
fn pattern(prefix: &str) -> String {
    let id = format!("{prefix}[A-Za-z0-9]{{1,{MAX_SUFFIX_LENGTH}}}");
    if prefix == "prv_" { format!("^({id}|{SUBSCRIPTION})$") } else { format!("^{id}$") }
}

macro_rules! ids {
    ($($name:ident = $prefix:literal,)*) => {$(
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
        #[serde(try_from = "String")]
        #[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
        #[cfg_attr(feature = "server", schemars(inline, extend("pattern" = pattern($prefix))))]
        pub struct $name(String);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl Id for $name {
            fn with_suffix(suffix: &str) -> Self {
                Self([$prefix, suffix].concat())
            }
        }

        impl TryFrom<String> for $name {
            type Error = String;

            fn try_from(text: String) -> Result<Self, String> {
                check($prefix, &text).map(|()| Self(text))
            }
        }

        impl FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                text.to_owned().try_into()
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(&self.0)
            }
        }

        stored_as_text!($name);
    )*};
}

ids! {
    ApiKeyId = "key_",
    AppId = "app_",
    BudgetId = "bud_",
    DecisionId = "dec_",
    DeliveryId = "dlv_",
    GrantId = "grt_",
    IngestId = "ing_",
    InputId = "inp_",
    InstallationId = "ins_",
    LoginId = "lgn_",
    InvitationId = "inv_",
    OrgId = "org_",
    OutputId = "out_",
    PermissionId = "prm_",
    PriceId = "prc_",
    ProjectId = "prj_",
    ProviderId = "prv_",
    RequestId = "req_",
    RuleId = "rul_",
    RunId = "run_",
    SignInProviderId = "sso_",
    SubscriptionId = "sub_",
    TerminalId = "trm_",
    ThreadId = "thr_",
    TokenId = "tok_",
    TurnId = "trn_",
    UploadId = "upl_",
    UserId = "usr_",
    VersionId = "ver_",
    WebhookId = "whk_",
}
