//! Splits text into the terms that are indexed and sought. A term is a word without its case and
//! accents. In a script that has no spaces, it is each character together with the next, so that
//! any part of a sentence can be found.

use std::{collections::BTreeSet, iter, ops::Range};

use ongoing_types::OrgId;
use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};

const MAX_TERM_CHARS: usize = 64;
const MAX_QUERY_TERMS: usize = 32;
/// The longest message that a person can send fits, and PostgreSQL takes no more than 1 MiB.
const MAX_ENTRY_BYTES: usize = 768 * 1024;

pub struct Term {
    /// Where it stands in the text.
    pub place: Range<usize>,
    pub folded: String,
}

pub fn split(text: &str) -> impl Iterator<Item = Term> {
    let mut units = units(text).peekable();
    let terms = iter::from_fn(move || {
        let (mut place, script) = units.next()?;
        if let (Script::Unspaced, Some((next, Script::Unspaced))) = (script, units.peek())
            && next.start == place.end
        {
            place.end = next.end;
        }
        Some(Term { folded: fold(&text[place.clone()]), place })
    });
    terms.filter(|term| !term.folded.is_empty())
}

/// The prefixes that a match has to have.
pub fn of_query(text: &str) -> Vec<String> {
    let mut terms = Vec::from_iter(split(text).take(MAX_QUERY_TERMS));
    // The last character of a run is in the pair before it already.
    terms.dedup_by_key(|term| term.place.end);
    terms.into_iter().map(|term| term.folded).collect()
}

/// Each term once, with spaces between them.
pub fn of_entry(org: &OrgId, text: &str) -> String {
    let (mut entry, mut seen) = (scope(org), BTreeSet::new());
    for Term { folded, .. } in split(text) {
        if entry.len() >= MAX_ENTRY_BYTES {
            break;
        }
        if !seen.contains(&folded) {
            entry.extend([" ", &folded]);
            seen.insert(folded);
        }
    }
    entry
}

/// A term that all of an organization's entries have, and that no text yields. By it the index
/// itself passes over the matches of others.
pub fn scope(org: &OrgId) -> String {
    org.as_str().replace("org_", "§")
}

pub fn fold(word: &str) -> String {
    if word.is_ascii() {
        return word[..word.len().min(MAX_TERM_CHARS)].to_ascii_lowercase();
    }
    let mut plain = String::new();
    for letter in word.nfkd().flat_map(char::to_lowercase) {
        // These have no decomposition, though people type them as plain letters.
        match letter {
            'ß' => plain += "ss",
            'æ' => plain += "ae",
            'œ' => plain += "oe",
            'ø' => plain += "o",
            'ł' => plain += "l",
            'đ' => plain += "d",
            'ı' => plain += "i",
            'ς' => plain += "σ",
            _ if is_accent(letter) => {}
            _ if letter.is_alphanumeric() || is_mark(letter) => plain.push(letter),
            _ => {}
        }
    }
    plain.nfc().take(MAX_TERM_CHARS).collect()
}

/// Whether it belongs to the character before it.
pub fn is_mark(character: char) -> bool {
    !character.is_ascii() && (is_combining_mark(character) || matches!(character, 'ﾞ' | 'ﾟ'))
}

#[derive(Clone, Copy, PartialEq)]
enum Script {
    Spaced,
    Unspaced,
}

impl Script {
    fn of(character: char) -> Option<Self> {
        character.is_alphanumeric().then_some(match u32::from(character) {
            // Thai and Lao; Myanmar; Khmer.
            0x0E00..=0x0EFF | 0x1000..=0x109F | 0x1780..=0x17FF => Self::Unspaced,
            // Chinese and Japanese; Korean, which joins particles to its words.
            0x3005..=0x9FFF | 0xF900..=0xFAFF | 0xFF66..=0xFF9F | 0x20000..=0x3FFFF => {
                Self::Unspaced
            }
            0xAC00..=0xD7AF => Self::Unspaced,
            _ => Self::Spaced,
        })
    }
}

/// Whole words, and single characters of the scripts without spaces.
fn units(text: &str) -> impl Iterator<Item = (Range<usize>, Script)> {
    let mut characters = text.char_indices().peekable();
    iter::from_fn(move || {
        let (start, script) = characters.find_map(|(at, it)| Some((at, Script::of(it)?)))?;
        let goes_on = |(_, next): &(usize, char)| {
            is_mark(*next) || (script == Script::Spaced && Script::of(*next) == Some(script))
        };
        while characters.next_if(goes_on).is_some() {}
        Some((start..characters.peek().map_or(text.len(), |(at, _)| *at), script))
    })
}

/// The marks that are often left out: those on Latin, Greek and Cyrillic letters, the vowels of
/// Hebrew and Arabic, and variation selectors. Other scripts' marks make a different letter.
fn is_accent(character: char) -> bool {
    matches!(u32::from(character), 0x0300..=0x036F | 0x0591..=0x05C7 | 0x064B..=0x065F | 0xFE00..=0xFE0F)
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;
    use crate::search::snippet;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn no_term_holds_the_syntax_of_a_query(text in any::<String>()) {
            let is_plain = |it: char| it.is_ascii_alphanumeric() || !(it.is_ascii() || it == '§');
            prop_assert!(split(&text).all(|term| term.folded.chars().all(is_plain)));
        }

        #[test]
        fn any_word_of_a_text_is_marked_in_its_snippet(text in "\\PC{0,300}", pick: prop::sample::Index) {
            let terms = Vec::from_iter(split(&text).map(|term| term.folded));
            if !terms.is_empty() {
                let parts = snippet::of(&text, std::slice::from_ref(pick.get(&terms)));
                prop_assert!(parts.iter().any(|part| part.is_match));
            }
        }
    }
}
