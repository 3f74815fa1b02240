//! The kinds of events that can be subscribed to.

use std::{collections::BTreeSet, sync::LazyLock};

use ongoing_types::{ApiError, EVERY_KIND, EventBody};
use serde_json::Value;

use crate::{Result, fields};

const LIVE_ONLY: &str = "assistant.delta";

/// Read from the events' own schema, so that a new kind is here as soon as it exists.
pub static STORED: LazyLock<BTreeSet<String>> = LazyLock::new(|| {
    let schema = schemars::schema_for!(EventBody);
    let variants = schema.get("oneOf").and_then(Value::as_array).expect("an enum's schema");
    let kinds = variants.iter().filter_map(|it| it["properties"]["kind"]["const"].as_str());
    kinds.filter(|kind| *kind != LIVE_ONLY).map(str::to_owned).collect()
});

/// Gives them back in their order, each once.
pub fn check(mut kinds: Vec<String>) -> Result<Vec<String>> {
    let unknown = kinds.iter().find(|kind| *kind != EVERY_KIND && !STORED.contains(*kind));
    let problem = match unknown.map(String::as_str) {
        None if kinds.is_empty() => "is empty.".to_owned(),
        Some(LIVE_ONLY) => format!("holds `{LIVE_ONLY}`, which only streams carry."),
        Some(kind) => format!("holds `{}`, which is no kind of event.", fields::shorten(kind, 50)),
        None => {
            let mut seen = BTreeSet::new();
            kinds.retain(|kind| seen.insert(kind.clone()));
            return Ok(kinds);
        }
    };
    let known = STORED.iter().map(String::as_str).collect::<Vec<_>>().join(", ");
    let problem = format!("{problem} Choose `{EVERY_KIND}` for all, or from {known}.");
    Err(ApiError::invalid("kinds", problem).into())
}

pub fn include(kinds: &[String], kind: &str) -> bool {
    kinds.iter().any(|wanted| wanted == kind || wanted == EVERY_KIND)
}
