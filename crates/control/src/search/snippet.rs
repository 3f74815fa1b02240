//! The line that shows why a text was found.

use ongoing_types::SnippetPart;

use super::terms::{self, Term};

const CHARS_BEFORE: usize = 40;
const CHARS_FROM_MATCH: usize = 160;

/// The surroundings of the longest of the wanted prefixes, which is likely the most telling.
pub fn of(text: &str, wanted: &[String]) -> Vec<SnippetPart> {
    let longest = wanted.iter().rev().max_by_key(|prefix| prefix.len());
    let found = longest.and_then(|it| terms::split(text).find(|term| term.folded.starts_with(it)));
    let line = line_around(text, found.map_or(0, |term| term.place.start));

    let (mut parts, mut shown) = (Vec::new(), 0);
    for term in terms::split(&line) {
        let prefixes = wanted.iter().filter(|prefix| term.folded.starts_with(*prefix));
        if let Some(end) = prefixes.map(|prefix| end_of(prefix, &term, &line)).max() {
            let (start, end) = (term.place.start.max(shown), end.max(shown));
            add(&mut parts, &line[shown..start], false);
            add(&mut parts, &line[start..end], true);
            shown = end;
        }
    }
    add(&mut parts, &line[shown..], false);
    parts
}

fn line_around(text: &str, at: usize) -> String {
    let (before, rest) = text.split_at(at);
    let before = match before.char_indices().nth_back(CHARS_BEFORE) {
        Some((start, _)) => {
            let cut = &before[start..];
            format!("…{}", cut.split_once(char::is_whitespace).map_or(cut, |(_, words)| words))
        }
        None => before.to_owned(),
    };
    let line = before + &crate::fields::shorten(rest, CHARS_FROM_MATCH);
    let words = line.split(|it: char| it.is_whitespace() || it.is_control());
    Vec::from_iter(words.filter(|word| !word.is_empty())).join(" ")
}

/// Where the part of a term ends that folds to `prefix`.
fn end_of(prefix: &str, term: &Term, line: &str) -> usize {
    let word = &line[term.place.clone()];
    let mut ends = word.char_indices().filter(|(_, next)| !terms::is_mark(*next));
    let end = ends.find(|(end, _)| terms::fold(&word[..*end]).starts_with(prefix));
    end.map_or(term.place.end, |(end, _)| term.place.start + end)
}

fn add(parts: &mut Vec<SnippetPart>, text: &str, is_match: bool) {
    match parts.last_mut() {
        _ if text.is_empty() => {}
        Some(last) if last.is_match == is_match => last.text += text,
        _ => parts.push(SnippetPart { text: text.to_owned(), is_match }),
    }
}
