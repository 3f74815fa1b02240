//! Moves a request's texts from one format to the other as they are: borrowed, and still escaped.

use std::borrow::Cow;

use ongoing_types::ApiError;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};
use serde_json::value::{RawValue, to_raw_value};

/// A value takes far more memory than its two bytes of JSON.
const MAX_VALUES: usize = 200_000;

/// JSON strings, which are written as one, with a blank line between them.
#[derive(Default)]
pub struct Text<'a>(Vec<Cow<'a, RawValue>>);

impl Text<'_> {
    pub fn plain(text: &str) -> Self {
        Self(vec![Cow::Owned(to_raw_value(text).expect("any text is valid JSON"))])
    }

    /// The parts must be escaped already.
    pub fn concat(parts: &[&str]) -> Self {
        let quoted = RawValue::from_string(format!("\"{}\"", parts.concat()));
        Self(vec![Cow::Owned(quoted.expect("the parts are escaped"))])
    }

    pub fn append(&mut self, more: Self) {
        self.0.extend(more.0.into_iter().filter(|piece| !unquoted(piece).is_empty()));
    }

    pub fn is_empty(&self) -> bool {
        self.0.iter().all(|piece| unquoted(piece).is_empty())
    }

    /// As it stands between its quotes.
    pub fn escaped(&self) -> Cow<'_, str> {
        match self.0.as_slice() {
            [only] => unquoted(only).into(),
            pieces => Vec::from_iter(pieces.iter().map(|it| unquoted(it))).join(r"\n\n").into(),
        }
    }

    pub fn unescaped(&self) -> String {
        serde_json::from_str(&format!("\"{}\"", self.escaped())).unwrap_or_default()
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Text<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let raw = <&RawValue>::deserialize(deserializer)?;
        match raw.get() {
            "null" => Ok(Self::default()),
            json if json.starts_with('"') => Ok(Self(vec![Cow::Borrowed(raw)])),
            _ => Err(de::Error::custom("expected a string")),
        }
    }
}

impl Serialize for Text<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0.as_slice() {
            [only] => only.serialize(serializer),
            _ => RawValue::from_string(format!("\"{}\"", self.escaped()))
                .map_err(ser::Error::custom)?
                .serialize(serializer),
        }
    }
}

/// Both vendors take a list of parts, or a string for a single part of text.
pub fn parts<'a, Part: Deserialize<'a> + From<Text<'a>>>(
    field: &str,
    content: Option<&'a RawValue>,
) -> Result<Vec<Part>, ApiError> {
    match content {
        None => Ok(Vec::new()),
        Some(raw) if raw.get().starts_with('"') => Ok(vec![Text(vec![Cow::Borrowed(raw)]).into()]),
        Some(raw) => read(field, raw.get().as_bytes()),
    }
}

/// The error names the place below `field`, which takes a second, slower reading.
pub fn read<'a, T: Deserialize<'a>>(field: &str, json: &'a [u8]) -> Result<T, ApiError> {
    if has_too_many_values(json) {
        let problem =
            format_args!("holds more than {MAX_VALUES} JSON values. Start a new conversation.");
        return Err(ApiError::invalid(field, problem));
    }
    serde_json::from_slice(json).map_err(|error| {
        let traced = serde_path_to_error::deserialize::<_, T>(
            &mut serde_json::Deserializer::from_slice(json),
        );
        let path = traced.err().map(|traced| traced.path().to_string()).unwrap_or_default();
        let place = format!("{field}.{path}").replace(".[", "[");
        ApiError::invalid(
            place.trim_end_matches(['.', '?']),
            format_args!("is not valid: {error}."),
        )
    })
}

/// Counts the commas outside strings, unless there are too few of any kind.
fn has_too_many_values(json: &[u8]) -> bool {
    let (mut in_string, mut is_escaped) = (false, false);
    let is_separator = |&&byte: &&u8| {
        in_string ^= byte == b'"' && !is_escaped;
        is_escaped = byte == b'\\' && !is_escaped;
        byte == b',' && !in_string
    };
    memchr::memchr_iter(b',', json).count() > MAX_VALUES
        && json.iter().filter(is_separator).count() > MAX_VALUES
}

fn unquoted(string: &RawValue) -> &str {
    &string.get()[1..string.get().len() - 1]
}
