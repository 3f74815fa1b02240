//! The lines of a private key in PEM, however a tool shows them: numbered, indented, as a diff, as
//! string literals or inside JSON. Whatever stands around each line is left for the model to see.

use std::{ops::Range, sync::LazyLock};

use memchr::memmem;
use regex::bytes::Regex;

use super::{after_escape, ascii_regex};

pub const NAME: &str = "Private key";
pub const MARK: &str = "PRIVATE KEY";

const BEGIN: &[u8] = b"-----BEGIN ";
const END: &[u8] = b"-----END";
/// A shorter run of base64 counts only if the key's end follows.
const SURE_LINE_BYTES: usize = 24;
const MIN_KEY_BYTES: usize = 16;
const MAX_UNSURE_LINES: usize = 8;
/// More than a key that is written on one line takes.
const MAX_LINE_BYTES: usize = 8 * 1024;

static DASHES: LazyLock<Regex> = LazyLock::new(|| ascii_regex("^(?: BLOCK)?-----"));
static ONE_LINE: LazyLock<Regex> =
    LazyLock::new(|| ascii_regex(r"^ ?([A-Za-z0-9+/]{16}[A-Za-z0-9+/= ]*?) ?-----END"));
static LINE_END: LazyLock<Regex> = LazyLock::new(|| ascii_regex(r"\n|\\n|-----(?:BEGIN|END)"));
static HEADER: LazyLock<Regex> =
    LazyLock::new(|| ascii_regex("(?:Proc-Type|DEK-Info|Version|Comment): "));
/// A run of base64, and what may follow it on its line.
static LAST_RUN: LazyLock<Regex> =
    LazyLock::new(|| ascii_regex(r#"([A-Za-z0-9+/=]+)(?:["'`](?: ?[+.,;)\]}])*|\\+[r"]?|\s)*$"#));

/// `None` unless the [`MARK`] at `at` is part of a heading.
pub fn lines(text: &[u8], at: usize) -> Option<Vec<Range<usize>>> {
    let before = at.saturating_sub(32);
    let begin = before + memmem::rfind(&text[before..at], BEGIN)?;
    let mut start = at + MARK.len() + DASHES.find(&text[at + MARK.len()..])?.end();
    if let Some(key) = ONE_LINE.captures(&text[start..]).and_then(|found| found.get(1)) {
        let line = start + key.start()..start + key.end();
        return Some(vec![line]);
    }

    // A diff's plus sign is also a base64 digit.
    let is_added = text[..begin].ends_with(b"+");
    let (mut lines, mut unsure) = (Vec::new(), Vec::<Range<usize>>::new());
    loop {
        let rest = &text[start..text.len().min(start + MAX_LINE_BYTES)];
        let ending = LINE_END.find(rest);
        let line = &rest[..ending.map_or(rest.len(), |ending| ending.start())];
        let run = LAST_RUN.captures(line).and_then(|found| found.get(1)).map(|run| {
            let first = after_escape(text, start + run.start());
            first + usize::from(is_added && text[first..].starts_with(b"+"))..start + run.end()
        });
        match run.filter(|run| text[run.clone()].iter().any(u8::is_ascii_alphabetic)) {
            Some(run) if run.len() >= SURE_LINE_BYTES && unsure.is_empty() => lines.push(run),
            _ if ending.is_some_and(|ending| ending.as_bytes() == END) => {
                if !lines.is_empty() || unsure.iter().any(|run| run.len() >= MIN_KEY_BYTES) {
                    lines.append(&mut unsure);
                }
            }
            _ if lines.is_empty() && HEADER.is_match(line) => {}
            Some(run) if unsure.len() < MAX_UNSURE_LINES => unsure.push(run),
            // A blank line with its number, or the quotes between two string literals.
            None if !line.windows(2).any(|pair| pair.iter().all(u8::is_ascii_alphabetic)) => {}
            _ => return Some(lines),
        }
        match ending {
            Some(ending) if !ending.as_bytes().starts_with(b"-") => start += ending.end(),
            _ => return Some(lines),
        }
    }
}
