//! People, their organization and their keys.

use crate::{ApiKeyId, OrgId, Timestamp, UserId};

words! {
    Role {
        Admin = "admin",
        Member = "member",
    }
}

answers! {
    /// What anyone may know of the installation.
    pub struct Installation {
        pub version: String,
        /// True until someone has used the link that the server prints when it starts.
        pub needs_owner: bool,
        /// A line that the operator wants shown on every page.
        pub banner: Option<String>,
    }

    /// The caller.
    pub struct Me {
        pub id: UserId,
        pub email: String,
        pub name: String,
        pub role: Role,
        /// Whether they own the installation.
        pub is_owner: bool,
        /// False for someone who signs in only with a link or through a provider.
        pub has_password: bool,
        pub org_id: OrgId,
        pub org_name: String,
    }

    pub struct ApiKey {
        pub id: ApiKeyId,
        pub name: String,
        /// The key's first characters, to tell it from the others.
        pub hint: String,
        pub read_only: bool,
        pub created_at: Timestamp,
        pub expires_at: Option<Timestamp>,
        /// To the minute.
        pub last_used_at: Option<Timestamp>,
        /// The key itself, only in the answer that creates it.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub key: Option<String>,
    }
}

requests! {
    pub struct NewOwner {
        /// From the link that the server prints until it has an owner.
        pub token: String,
        pub email: String,
        pub password: String,
        pub name: Option<String>,
        pub org_name: Option<String>,
    }

    pub struct Credentials {
        pub email: String,
        pub password: String,
    }

    pub struct ProfileChange {
        pub name: String,
    }

    pub struct PasswordChange {
        /// Required if there is one.
        pub current_password: Option<String>,
        pub new_password: String,
        /// Also revokes all of the caller's API keys.
        #[serde(default)]
        pub revoke_api_keys: bool,
    }

    pub struct NewApiKey {
        pub name: String,
        #[serde(default)]
        pub read_only: bool,
        pub expires_at: Option<Timestamp>,
    }
}

/// Whether signing in may lead there. Browsers drop tabs and line breaks from an address, and read a backslash as a slash.
pub fn is_local_path(path: &str) -> bool {
    path.starts_with('/')
        && !path.starts_with("//")
        && !path.contains(|c: char| c == '\\' || c.is_control())
}

#[cfg(test)]
mod tests {
    use super::is_local_path;

    #[test]
    fn signing_in_leads_only_to_this_site() {
        assert!(is_local_path("/") && is_local_path("/threads/thr_1?a=b"));
        for path in
            ["", "//example.com", "/\\example.com", "/\t/example.com", "https://example.com"]
        {
            assert!(!is_local_path(path), "{path}");
        }
    }
}
