//! Reads a manifest's bytes, and says on which line each mistake is.

use ongoing_types::{ApiError, ErrorCode, Timestamp};
use serde_json::Value;
use toml::de::{DeTable, DeValue};

use super::{Manifest, checks::Written};
use crate::{Result, apps::limits::Limits, fields};

pub const MAX_BYTES: usize = 256 * 1024;

const QUOTED_CHARS: usize = 120;

/// `path` is only for the error, which names the line, the key and the remedy.
pub fn read(path: &str, bytes: &[u8], limits: &Limits, now: Timestamp) -> Result<Manifest> {
    let refuse = |problem: String| ErrorCode::InvalidManifest.because(format!("{path}{problem}"));
    if bytes.len() > MAX_BYTES {
        let problem = format!(" is over {} KiB. Keep data in files of its own.", MAX_BYTES >> 10);
        return Err(refuse(problem).into());
    }
    let (text, _, is_garbled) = encoding_rs::UTF_8.decode(bytes);
    let text = text.replace("\r\n", "\n");
    let at = |offset: usize, problem: &str| {
        let number = text[..text.floor_char_boundary(offset)].matches('\n').count();
        let line = fields::shorten(text.lines().nth(number).unwrap_or_default(), QUOTED_CHARS);
        refuse(format!(", line {}: {problem}\nThe line is: {line}", number + 1))
    };
    if is_garbled {
        let offset = text.find(char::REPLACEMENT_CHARACTER).unwrap_or_default();
        return Err(at(offset, "This is not UTF-8 text. Save the file as UTF-8.").into());
    }

    let table: toml::Table = text.parse().map_err(|error: toml::de::Error| {
        let problem = format!(
            "This is not valid TOML: {}. Write each setting once, as key = \"value\".",
            error.message().trim_end_matches(['.', '\n'])
        );
        at(error.span().unwrap_or_default().start, &problem)
    })?;
    let checked = fields::parse::<Written>(json(table.into())).and_then(|it| it.check(limits, now));
    checked.map_err(|error| {
        let ApiError { message, field, .. } = error.0;
        let offset = locate(&text, field.as_deref().unwrap_or_default());
        ApiError { field, ..at(offset, &message) }.into()
    })
}

/// Where a key such as `triggers[1].cron` is, or else the table that lacks it.
fn locate(text: &str, key: &str) -> usize {
    let Ok(document) = DeTable::parse(text) else { return 0 };
    let (document, mut offset) = (DeValue::Table(document.into_inner()), 0);
    let mut value = &document;
    for step in key.split(['.', '[']) {
        let inner = match step.strip_suffix(']').and_then(|index| index.parse::<usize>().ok()) {
            Some(index) => value.get(index),
            None => value.get(step),
        };
        let Some(inner) = inner else { break };
        (value, offset) = (inner.get_ref(), inner.span().start);
    }
    offset
}

fn json(value: toml::Value) -> Value {
    match value {
        toml::Value::Datetime(time) => time.to_string().into(),
        toml::Value::Array(items) => items.into_iter().map(json).collect(),
        toml::Value::Table(table) => table.into_iter().map(|(key, it)| (key, json(it))).collect(),
        plain => serde_json::json!(plain),
    }
}
