//! Checks that many requests' fields share.

use std::{fmt::Display, ops::RangeInclusive, str::FromStr};

use ongoing_types::{ApiError, ErrorCode, Page, limits};
use serde::{Deserializer, de::DeserializeOwned};
use url::Url;

use crate::Result;

const MAX_URL_BYTES: usize = 2_048;

/// Reads a request, or says which of its fields is at fault.
pub fn parse<'de, T: DeserializeOwned>(request: impl Deserializer<'de>) -> Result<T> {
    serde_path_to_error::deserialize(request)
        .map_err(|error| invalid(error.path(), &error.inner().to_string()).into())
}

/// One line of text, without the space around it.
pub fn name(field: &str, text: &str) -> Result<String> {
    let text = text.trim();
    let problem = if text.is_empty() {
        "is empty.".to_owned()
    } else if text.chars().count() > limits::NAME_CHARS {
        format!("is longer than {} characters.", limits::NAME_CHARS)
    } else if text.contains(char::is_control) {
        "must be one line, without control characters.".to_owned()
    } else {
        return Ok(text.to_owned());
    };
    Err(ApiError::invalid(field, problem).into())
}

/// A model's name, or the start of one and a `*`.
pub fn model_pattern(field: &str, text: &str) -> Result<String> {
    let pattern = name(field, text)?;
    match pattern.strip_suffix('*').unwrap_or(&pattern).contains('*') {
        true => Err(ApiError::invalid(field, "may have a * only at its end.").into()),
        false => Ok(pattern),
    }
}

/// The address of a web server that the platform is to call.
pub fn url(field: &str, text: &str) -> Result<Url> {
    let url = Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let problem = match url {
        None => "must be an address that starts with https:// or http://.",
        Some(url) if url.as_str().len() > MAX_URL_BYTES => {
            &format!("is longer than {MAX_URL_BYTES} bytes.")
        }
        Some(url) if !url.username().is_empty() || url.password().is_some() => {
            "must not hold a password, since an address is not stored encrypted."
        }
        Some(url) if url.fragment().is_some() => "must end before any `#`.",
        Some(url) => return Ok(url),
    };
    Err(ApiError::invalid(field, problem).into())
}

pub fn within<T: PartialOrd + Display>(
    field: &str,
    value: T,
    range: RangeInclusive<T>,
) -> Result<T> {
    if range.contains(&value) {
        return Ok(value);
    }
    let problem = format!("must be from {} to {}, not {value}.", range.start(), range.end());
    Err(ApiError::invalid(field, problem).into())
}

pub fn at_most(field: &str, text: &str, chars: usize) -> Result<()> {
    match text.chars().nth(chars) {
        Some(_) => {
            Err(ApiError::invalid(field, format_args!("is longer than {chars} characters.")).into())
        }
        None => Ok(()),
    }
}

pub fn page_size(limit: Option<u32>, default: u32) -> Result<usize> {
    Ok(within("limit", limit.unwrap_or(default), limits::PAGE_ITEMS)? as usize)
}

/// A page from up to one more item than fits. Its cursor is the last item's sort key and id.
pub fn page<T>(
    mut items: Vec<T>,
    size: usize,
    position: impl FnOnce(&T) -> (i64, String),
) -> Page<T> {
    let more = items.len() > size;
    items.truncate(size);
    let next_cursor =
        items.last().filter(|_| more).map(position).map(|(key, id)| format!("{key}-{id}"));
    Page { items, next_cursor }
}

pub fn cursor<Id: FromStr>(cursor: Option<String>) -> Result<Option<(i64, Id)>> {
    let parse = |cursor: &str| {
        let (key, id) = cursor.split_once('-')?;
        Some((key.parse().ok()?, id.parse().ok()?))
    };
    Ok(cursor.map(|cursor| parse(&cursor).ok_or_else(bad_cursor)).transpose()?)
}

pub fn bad_cursor() -> ApiError {
    ApiError::invalid("cursor", "is not a `nextCursor` of this list.")
}

/// For a sentence whose reader's time zone is not known.
pub fn moment(time: ongoing_types::Timestamp) -> String {
    let time = time.to_string();
    format!("on {} at {} UTC", &time[..10], &time[11..16])
}

/// The start of `text`, with an ellipsis if there was more.
pub fn shorten(text: &str, chars: usize) -> String {
    match text.char_indices().nth(chars) {
        Some((end, _)) => format!("{}…", text[..end].trim_end()),
        None => text.to_owned(),
    }
}

fn invalid(path: &serde_path_to_error::Path, problem: &str) -> ApiError {
    let path = path.iter().next().map(|_| path.to_string());
    // A missing field is not on the path, and is named only by the message.
    let missing = problem.strip_prefix("missing field `").map(|field| field.trim_end_matches('`'));
    let problem = shorten(problem, 1_000);
    match (path, missing) {
        (Some(path), Some(field)) => ApiError::invalid(&format!("{path}.{field}"), "is required."),
        (None, Some(field)) => ApiError::invalid(field, "is required."),
        (Some(path), None) => ApiError::invalid(&path, format_args!("is not valid: {problem}.")),
        (None, None) => {
            ErrorCode::InvalidInput.because(format!("The request is not valid: {problem}."))
        }
    }
}
