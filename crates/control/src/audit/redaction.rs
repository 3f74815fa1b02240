//! What of a request may be kept. A text is left out unless its field is listed here, so the secret
//! of an operation that does not exist yet is safe too.

use ongoing_types::AuditField;
use serde_json::Value;
use url::Url;

use crate::fields::shorten;

/// Fields that hold a setting's word, a name or an id.
const PLAIN: &[&str] = &[
    "action",
    "adminEmail",
    "agent",
    "baseImage",
    "branch",
    "clientId",
    "defaultModel",
    "effort",
    "email",
    "expiresAt",
    "from",
    "grant",
    "host",
    "hosts",
    "kind",
    "kinds",
    "model",
    "name",
    "optionIds",
    "path",
    "period",
    "permissionMode",
    "plan",
    "policy",
    "projectId",
    "providerId",
    "ref",
    "regionId",
    "remember",
    "repo",
    "role",
    "scope",
    "security",
    "threadId",
    "to",
    "trigger",
    "turnId",
    "userId",
];
/// Fields of which only the origin is kept, since the rest of a URL may hold a token.
const URLS: &[&str] = &["baseUrl", "url"];
/// Fields whose own fields are looked at.
const NESTED: &[&str] = &["network", "oauth"];
/// Fields that the entry says in another way.
const IMPLIED: &[&str] = &["behavior", "requestId"];
/// Fields that take any value, where even a number may be a secret.
const FREE: &[&str] = &["input", "payload", "value"];
const MAX_FIELDS: usize = 40;
const MAX_CHARS: usize = 300;

pub fn fields(request: &Value) -> Vec<AuditField> {
    let mut kept = Vec::new();
    for (name, value) in given(request) {
        match value {
            Value::Object(_) if NESTED.contains(&name) => {
                kept.extend(
                    given(value)
                        .map(|(inner, value)| field(format!("{name}.{inner}"), inner, value)),
                );
            }
            _ => kept.push(field(name.to_owned(), name, value)),
        }
    }
    kept.truncate(MAX_FIELDS);
    kept
}

pub fn short(text: &str) -> String {
    shorten(text, MAX_CHARS)
}

fn given(object: &Value) -> impl Iterator<Item = (&str, &Value)> {
    let all = object.as_object().into_iter().flatten().map(|(name, value)| (name.as_str(), value));
    all.filter(|(name, value)| !value.is_null() && !IMPLIED.contains(name))
}

fn field(path: String, name: &str, value: &Value) -> AuditField {
    let value = match value {
        Value::Bool(_) | Value::Number(_) if !FREE.contains(&name) => Some(value.to_string()),
        Value::String(text) if PLAIN.contains(&name) => Some(text.clone()),
        Value::String(text) if URLS.contains(&name) => Url::parse(text)
            .ok()
            .filter(|url| url.origin().is_tuple())
            .map(|url| url.origin().ascii_serialization()),
        Value::Array(items) if PLAIN.contains(&name) => items
            .iter()
            .map(Value::as_str)
            .collect::<Option<Vec<_>>>()
            .map(|items| items.join(", ")),
        _ => None,
    };
    AuditField { name: short(&path), value }
}
