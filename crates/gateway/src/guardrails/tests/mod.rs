//! What the guardrails' tests share. The tokens are put together here, so that no scanner takes
//! this code for a leak.

mod finding;
mod requests;
mod round_trip;

use ongoing_types::{GuardrailAction, GuardrailPattern, Guardrails};
use serde_json::Value;

use super::*;

const SECRET: &str = "s3cr\"et\\välue/0192837465";
const RUN: &str = "aB3dE5gH7jK9mN1pQ3sT5vW7yZ9bC2eF4hJ6kL8nP0rS2uV4xY6zA8cD0fG2iK4m";

fn github_token() -> String {
    format!("ghp_{}", &RUN[..36])
}

fn key_lines() -> [String; 3] {
    [format!("n{}/", &RUN[2..]), format!("+{}", &RUN[..63]), "tQ9x==".to_owned()]
}

fn private_key() -> String {
    let [begin, end] = ["BEGIN", "END"].map(|word| format!("-----{word} RSA PRIVATE KEY-----"));
    format!("{begin}\n{}\n{end}", key_lines().join("\n"))
}

fn with_pattern(pattern: &str, action: GuardrailAction) -> Guardrails {
    let own = GuardrailPattern { name: "Own".into(), pattern: pattern.into(), action };
    Guardrails { patterns: vec![own], ..Guardrails::default() }
}

fn with_personal_data() -> Guardrails {
    Guardrails { personal_data: GuardrailAction::Mask, ..Guardrails::default() }
}

fn try_screen(settings: Guardrails, body: &str) -> Result<Screened, ongoing_types::ApiError> {
    let (rules, secrets) = (Rules::new(settings)?, StoredSecrets::new([(SECRET, "DEPLOY")]));
    Guard { rules: &rules, secrets: &secrets }.screen(&Key::new("key"), &body.to_owned().into())
}

fn screen(settings: Guardrails, body: &str) -> Screened {
    try_screen(settings, body).unwrap()
}

/// The request as the provider gets it.
fn sent(settings: Guardrails, request: &Value) -> Value {
    serde_json::from_slice(&screen(settings, &request.to_string()).body).unwrap()
}

/// With `*` for each placeholder.
fn starred(settings: Guardrails, text: &str) -> String {
    let placeholder = regex::Regex::new("MASKED_[A-Z_]+[0-9a-f]{12}").unwrap();
    placeholder.replace_all(sent(settings, &text.into()).as_str().unwrap(), "*").into_owned()
}
