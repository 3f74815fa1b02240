//! Finds sensitive values in a request to a model, swaps them for placeholders, and puts them back
//! in the reply.
//!
//! It works on the client's own JSON, in any of the vendors' formats, and changes only the strings
//! that hold a finding. A placeholder stands for a run of characters that JSON never escapes: line
//! breaks, quotes and backslashes inside a value stay where they are. So restoring is right however
//! deeply the model nests the value in JSON, code or a patch.

mod credentials;
mod document;
mod mask;
mod personal;
mod placeholder;
mod private_key;
mod restore;
mod rules;
mod stream;

#[cfg(test)]
mod tests;

pub use document::escape;
pub use mask::{Guard, Screened, Sighting};
pub use placeholder::Key;
pub use restore::Restorer;
pub use rules::{Rules, StoredSecrets};

/// Whether `at` is not in the middle of a word. Tools print JSON, colours and URLs, whose escapes
/// end in a letter or a digit.
fn starts_word(text: &[u8], at: usize) -> bool {
    match &text[..at] {
        [.., b'\\', b'b' | b'f' | b'n' | b'r' | b't']
        | [.., b'[' | b'0'..=b'9', b'm']
        | [.., b'[', b'K']
        | [.., b'%', b'0'..=b'7', _] => true,
        before => !before.last().is_some_and(u8::is_ascii_alphanumeric),
    }
}

/// Moves a start past the letter of an escape such as `\n`.
fn after_escape(text: &[u8], start: usize) -> usize {
    let is_escape = text[..start].ends_with(b"\\") && b"nrt".contains(&text[start]);
    start + usize::from(is_escape)
}

fn ascii_regex(pattern: &str) -> regex::bytes::Regex {
    regex::bytes::RegexBuilder::new(pattern).unicode(false).build().expect("a valid pattern")
}
