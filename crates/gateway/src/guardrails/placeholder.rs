//! What stands in for a value: `MASKED_GITHUB_TOKEN_5f0c2a9e71b4`. It is one word, which needs no
//! escaping in JSON, a URL or a shell, and which a model copies faithfully.

use std::{ops::Range, sync::LazyLock};

use aws_lc_rs::hmac;
use data_encoding::HEXLOWER;
use ongoing_types::{GuardrailAction, GuardrailRule};
use regex::Regex;

use super::rules::Kind;

pub const MASKED: &str = "MASKED_";
pub const FIRST_BYTE: u8 = MASKED.as_bytes()[0];
const BLOCKED: &str = "BLOCKED_";
const LABEL_CHARS: usize = 24;
const HASH_BYTES: usize = 6;

/// Makes the placeholders of one conversation. Without it, nobody can test a guess at a value.
pub struct Key(hmac::Key);

impl Key {
    pub fn new(secret: impl AsRef<[u8]>) -> Self {
        Self(hmac::Key::new(hmac::HMAC_SHA256, secret.as_ref()))
    }

    pub(super) fn placeholder(&self, kind: Kind, piece: &str) -> String {
        // A pattern's name may well say what it hides.
        let name = if kind.rule == GuardrailRule::Pattern { "text" } else { kind.name };
        let letter = |c: char| if c.is_ascii_alphanumeric() { c.to_ascii_uppercase() } else { '_' };
        let label = String::from_iter(name.chars().take(LABEL_CHARS).map(letter));
        let prefix = if kind.action == GuardrailAction::Block { BLOCKED } else { MASKED };
        format!("{prefix}{label}_{}", self.hash(&[kind.rule.as_str(), piece]))
    }

    pub(super) fn hash(&self, fields: &[&str]) -> String {
        let tag = hmac::sign(&self.0, fields.join("\0").as_bytes());
        HEXLOWER.encode(&tag.as_ref()[..HASH_BYTES])
    }
}

/// The runs of a value that each get a placeholder: all but what JSON escapes, or has escaped, and
/// the space and scraps of punctuation beside that.
pub(super) fn pieces(text: &str, value: Range<usize>) -> Vec<Range<usize>> {
    static GAP: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#" *(?:["\x00-\x1f]|\\+(?:[nrt]|u[0-9a-fA-F]{4})?) *"#)
            .expect("a valid pattern")
    });
    let place = |piece: &str| {
        let start = piece.as_ptr().addr() - text.as_ptr().addr();
        start..start + piece.len()
    };
    let is_scrap =
        |piece: &&str| piece.len() < value.len().min(3) && !piece.contains(char::is_alphanumeric);
    GAP.split(&text[value.clone()]).filter(|piece| !is_scrap(piece)).map(place).collect()
}
