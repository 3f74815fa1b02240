//! Checks that many requests' fields share.

use std::{fmt::Display, ops::RangeInclusive};

use ongoing_types::{ApiError, limits};

use crate::Result;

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

pub fn bad_cursor() -> ApiError {
    ApiError::invalid("cursor", "is not a `nextCursor` of this list.")
}

/// The start of `text`, with an ellipsis if there was more.
pub fn shorten(text: &str, chars: usize) -> String {
    match text.char_indices().nth(chars) {
        Some((end, _)) => format!("{}…", text[..end].trim_end()),
        None => text.to_owned(),
    }
}
