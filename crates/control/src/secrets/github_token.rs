//! GitHub's installation tokens are known by their form, since they are many and never stored.

pub const PREFIX: &str = "ghs_";
pub const PLACEHOLDER: &str = "[hidden: GitHub token]";

/// After the prefix, a token is this many letters and digits, or else an app's id, `_` and a JWT.
const PLAIN_BYTES: usize = 36;
const MAX_BYTES: usize = 2_000;

/// The length of the token that `text` starts with, if it starts with one.
pub fn length(text: &[u8]) -> Option<usize> {
    let rest = text[..text.len().min(MAX_BYTES)].strip_prefix(PREFIX.as_bytes())?;
    let id = run(rest, u8::is_ascii_digit);
    let length = match rest[id..].starts_with(b"_eyJ") {
        // A dot at the end belongs to the sentence.
        true => rest[..run(rest, is_in_jwt)].iter().rposition(|&byte| byte != b'.')? + 1,
        false => run(rest, u8::is_ascii_alphanumeric),
    };
    (length >= PLAIN_BYTES).then_some(PREFIX.len() + length)
}

/// Where the end of `text` that may be the start of a token begins.
pub fn open_end(text: &str) -> usize {
    let mut starts = text.len().saturating_sub(MAX_BYTES)..text.len();
    starts.find(|&start| may_start_with(&text.as_bytes()[start..])).unwrap_or(text.len())
}

/// Whether all of `text` may be the start of a token.
fn may_start_with(text: &[u8]) -> bool {
    let Some(rest) = text.strip_prefix(PREFIX.as_bytes()) else {
        return PREFIX.as_bytes().starts_with(text);
    };
    let has_id = rest.first().is_some_and(u8::is_ascii_digit);
    text.len() < MAX_BYTES
        && rest.iter().all(if has_id { is_in_jwt } else { u8::is_ascii_alphanumeric })
}

fn run(text: &[u8], belongs: fn(&u8) -> bool) -> usize {
    text.iter().take_while(|byte| belongs(byte)).count()
}

fn is_in_jwt(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || b"-_.".contains(byte)
}
