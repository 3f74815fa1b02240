//! The tokens that are known by their form, because the server does not keep them.

use super::github_token;
use crate::tokens::{HOOK_PREFIX, SECRET_CHARS, UPLOAD_PREFIX};

pub const PREFIXES: [&str; 3] = [github_token::PREFIX, HOOK_PREFIX, UPLOAD_PREFIX];

const TRIGGER_PREFIXES: [&str; 2] = [HOOK_PREFIX, UPLOAD_PREFIX];
const TRIGGER_PLACEHOLDER: &str = "[hidden: trigger token]";

/// The length of the token that `text` starts with, and what stands in for it.
pub fn at_start(text: &[u8]) -> Option<(usize, &'static str)> {
    let trigger = TRIGGER_PREFIXES.iter().find_map(|prefix| {
        let random = text.strip_prefix(prefix.as_bytes())?.get(..SECRET_CHARS)?;
        is_random(random).then_some((prefix.len() + SECRET_CHARS, TRIGGER_PLACEHOLDER))
    });
    trigger.or_else(|| github_token::length(text).zip(Some(github_token::PLACEHOLDER)))
}

/// Where the end of `text` that may be the start of a token begins.
pub fn open_end(text: &str) -> usize {
    let may_start = |&start: &usize| {
        let rest = &text.as_bytes()[start..];
        TRIGGER_PREFIXES.iter().any(|prefix| match rest.strip_prefix(prefix.as_bytes()) {
            Some(random) => random.len() < SECRET_CHARS && is_random(random),
            None => prefix.as_bytes().starts_with(rest),
        })
    };
    let mut starts = text.len().saturating_sub(HOOK_PREFIX.len() + SECRET_CHARS)..text.len();
    starts.find(may_start).unwrap_or(text.len()).min(github_token::open_end(text))
}

fn is_random(text: &[u8]) -> bool {
    text.iter().all(|byte| byte.is_ascii_digit() || (b'a'..=b'v').contains(byte))
}
