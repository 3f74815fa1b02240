//! Replaces known secrets with their names: in text, in JSON, and in text that arrives in pieces.

use std::{
    collections::{BTreeMap, BTreeSet},
    iter,
    ops::{Bound, Range},
    sync::OnceLock,
};

use aho_corasick::{AhoCorasick, Input, MatchKind};
use ongoing_gateway::guardrails::{StoredSecrets, escape};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use super::shapes;

/// Tools number or indent what they print, so a long line of a secret counts by itself.
const MIN_LINE_BYTES: usize = 20;
/// Live text is held back only once this much of it could be the start of a secret. Otherwise
/// every word that ends in a key's first letter would stall.
const MIN_HELD_BYTES: usize = 4;

#[derive(Default)]
pub struct Scrubber {
    /// Each spelling of each secret, and its name.
    labels: BTreeMap<String, String>,
    longest: usize,
    in_text: OnceLock<Matcher>,
    in_json: OnceLock<Matcher>,
    for_guardrails: OnceLock<StoredSecrets>,
}

struct Matcher {
    /// A pattern for each placeholder, and then the prefixes of the tokens known by their form.
    finder: AhoCorasick,
    placeholders: Vec<String>,
}

impl Scrubber {
    pub fn with(&self, label: &str, value: &str) -> Self {
        let lines = value
            .lines()
            .map(str::trim)
            .filter(|line| line.len() >= MIN_LINE_BYTES && !line.starts_with("-----"));
        let mut labels = self.labels.clone();
        for secret in lines.chain([value.trim()]).filter(|secret| !secret.is_empty()) {
            // Tools print JSON, too.
            labels.extend([secret.to_owned(), escape(secret)].map(|it| (it, label.to_owned())));
        }
        Self::of(labels)
    }

    /// For a value of one line. It stays if it has another label by now.
    pub fn without(&self, label: &str, value: &str) -> Self {
        let (mut labels, spellings) = (self.labels.clone(), [value.to_owned(), escape(value)]);
        labels.retain(|secret, known_as| known_as != label || !spellings.contains(secret));
        Self::of(labels)
    }

    pub fn text(&self, text: &str) -> String {
        let scrubbed = self.in_text().replace(text.as_bytes());
        String::from_utf8(scrubbed).expect("whole characters are replaced")
    }

    /// The same secrets, to be masked in requests to a model.
    pub fn for_guardrails(&self) -> &StoredSecrets {
        let named = self.labels.iter().map(|(secret, label)| (secret.as_str(), label.as_str()));
        self.for_guardrails.get_or_init(|| StoredSecrets::new(named))
    }

    /// What would stand in for the first secret in these bytes.
    pub fn first_in(&self, bytes: &[u8]) -> Option<&str> {
        self.in_text().find(bytes).next().map(|(_, placeholder)| placeholder)
    }

    /// The names of the secrets in this text.
    pub fn names_in(&self, text: &str) -> BTreeSet<&str> {
        let placeholders = self.in_text().find(text.as_bytes()).map(|(_, placeholder)| placeholder);
        placeholders.filter_map(|it| it.strip_prefix("[hidden: ")?.strip_suffix(']')).collect()
    }

    /// Scrubs every string in a value.
    pub fn value<T: Serialize + DeserializeOwned>(&self, value: T) -> T {
        if !serde_json::to_vec(&value).is_ok_and(|json| self.in_json().is_match(&json)) {
            return value;
        }
        let mut tree = serde_json::to_value(&value).expect("plain data");
        self.strings_in(&mut tree);
        // It fails only if the secret is one of the API's own words or ids, and so is no secret.
        serde_json::from_value(tree).unwrap_or(value)
    }

    /// Where the end of `text` that may be the start of a secret begins.
    pub fn open_end(&self, text: &str) -> usize {
        let starts_secret = |&start: &usize| {
            let rest = &text[start..];
            let mut longer = self.labels.range::<str, _>((Bound::Excluded(rest), Bound::Unbounded));
            longer.next().is_some_and(|(secret, _)| secret.starts_with(rest))
        };
        let starts = text.len().saturating_sub(self.longest)..text.len();
        starts
            .filter(|&start| text.is_char_boundary(start))
            .find(starts_secret)
            .unwrap_or(text.len())
            .min(shapes::open_end(text))
    }

    fn of(labels: BTreeMap<String, String>) -> Self {
        Self {
            longest: labels.keys().map(String::len).max().unwrap_or(0),
            labels,
            ..Self::default()
        }
    }

    fn strings_in(&self, tree: &mut Value) {
        match tree {
            Value::String(text) => *text = self.text(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.strings_in(item)),
            Value::Object(fields) => {
                *fields = std::mem::take(fields)
                    .into_iter()
                    .map(|(name, it)| (self.text(&name), it))
                    .collect();
                fields.values_mut().for_each(|field| self.strings_in(field));
            }
            _ => {}
        }
    }

    fn in_text(&self) -> &Matcher {
        self.in_text.get_or_init(|| self.matcher(str::to_owned))
    }

    fn in_json(&self) -> &Matcher {
        self.in_json.get_or_init(|| self.matcher(escape))
    }

    fn matcher(&self, spell: fn(&str) -> String) -> Matcher {
        let secrets = self.labels.keys().map(|secret| spell(secret));
        let secrets = secrets.chain(shapes::PREFIXES.map(str::to_owned));
        let finder = AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(secrets);
        Matcher {
            finder: finder.expect("secrets are few and short"),
            placeholders: self.labels.values().map(|label| format!("[hidden: {label}]")).collect(),
        }
    }
}

impl Matcher {
    /// Where each secret is, and what stands in for it.
    fn find(&self, text: &[u8]) -> impl Iterator<Item = (Range<usize>, &str)> {
        let mut from = 0;
        iter::from_fn(move || {
            loop {
                let found = self.finder.find(Input::new(text).range(from..))?;
                let start = found.start();
                let secret = match self.placeholders.get(found.pattern().as_usize()) {
                    Some(placeholder) => Some((found.len(), placeholder.as_str())),
                    None => shapes::at_start(&text[start..]),
                };
                from = start + secret.map_or(1, |(length, _)| length);
                if let Some((_, placeholder)) = secret {
                    return Some((start..from, placeholder));
                }
            }
        })
    }

    fn is_match(&self, text: &[u8]) -> bool {
        self.find(text).next().is_some()
    }

    fn replace(&self, text: &[u8]) -> Vec<u8> {
        let (mut scrubbed, mut done) = (Vec::with_capacity(text.len()), 0);
        for (found, placeholder) in self.find(text) {
            scrubbed.extend_from_slice(&text[done..found.start]);
            scrubbed.extend_from_slice(placeholder.as_bytes());
            done = found.end;
        }
        scrubbed.extend_from_slice(&text[done..]);
        scrubbed
    }
}

/// Scrubs live text, in which a secret may be split between any two pieces.
#[derive(Default)]
pub struct Streaming {
    /// The end so far that may be the start of a secret.
    open: String,
    /// How much of that has been let through.
    shown: usize,
}

impl Streaming {
    /// Returns what may be shown next.
    pub fn feed(&mut self, scrubber: &Scrubber, piece: &str) -> String {
        let Self { open, shown } = self;
        open.push_str(piece);
        let mut visible = String::new();
        loop {
            let open_end = scrubber.open_end(open);
            let first = scrubber.in_text().find(open.as_bytes()).next();
            let Some((found, placeholder)) = first.filter(|(found, _)| found.start < open_end)
            else {
                let end = if open.len() - open_end < MIN_HELD_BYTES {
                    open.len()
                } else {
                    open_end.max(*shown)
                };
                visible.push_str(&open[*shown..end]);
                open.drain(..open_end);
                *shown = end - open_end;
                return visible;
            };
            visible.push_str(&open[found.start.min(*shown)..found.start]);
            visible.push_str(placeholder);
            open.drain(..found.end);
            *shown = shown.saturating_sub(found.end);
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*, test_runner::RngSeed};
    use serde_json::json;

    use super::*;

    const SECRETS: [&str; 3] = ["ab\"ab\\é-1", "ab\"ab\\é-12", "b-b-b-b-9"];

    fn scrubber() -> Scrubber {
        SECRETS.iter().fold(Scrubber::default(), |scrubber, secret| scrubber.with("KEY", secret))
    }

    fn text_with_secrets() -> impl Strategy<Value = String> {
        let secret = proptest::sample::select(&SECRETS[..]).prop_map(str::to_owned);
        vec(prop_oneof!["[ab\"é2 -]{0,6}", secret], 0..6).prop_map(|parts| parts.concat() + ".")
    }

    #[test]
    fn each_long_line_of_a_secret_is_hidden_by_itself() {
        let scrubber = Scrubber::default()
            .with("PEM", "-----BEGIN PRIVATE KEY-----\n0123456789abcdefghijklmn\n");
        assert_eq!(
            scrubber.text("1 -----BEGIN PRIVATE KEY-----\n2 0123456789abcdefghijklmn"),
            "1 -----BEGIN PRIVATE KEY-----\n2 [hidden: PEM]"
        );
    }

    #[test]
    fn a_github_token_is_hidden_though_it_was_never_learnt() {
        let (scrubber, run) = (Scrubber::default(), "0aZ".repeat(12));
        let hidden =
            "It is [hidden: GitHub token]. Not highs_and_lows_of_a_rather_long_name_in_code.";
        for token in [format!("ghs_{run}"), format!("ghs_12_eyJ{run}.e-{run}.{run}_")] {
            let text = hidden.replace(crate::secrets::github_token::PLACEHOLDER, &token);
            assert_eq!(scrubber.text(&text), hidden);
            assert_eq!(scrubber.value(text.clone()), hidden);
            let mut stream = Streaming::default();
            let live = text.split_inclusive(|_| true).map(|piece| stream.feed(&scrubber, piece));
            assert_eq!(String::from_iter(live), hidden.replace('[', "ghs["));
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn no_chunking_lets_a_secret_through(text in text_with_secrets(), cuts in vec(any::<bool>(), 80)) {
            let (scrubber, mut stream, mut cuts) = (scrubber(), Streaming::default(), cuts.into_iter());
            let shown: String = text.split_inclusive(|_| cuts.next().unwrap_or(true)).map(|piece| stream.feed(&scrubber, piece)).collect();

            // Each placeholder may follow the few bytes that were shown before it was suspected.
            let whole = scrubber.text(&text);
            let (shown, whole): (Vec<_>, Vec<_>) = (shown.split("[hidden: KEY]").collect(), whole.split("[hidden: KEY]").collect());
            prop_assert_eq!(shown.len(), whole.len());
            prop_assert_eq!(shown.last(), whole.last());
            for (shown, whole) in shown.iter().zip(whole) {
                prop_assert!(shown.strip_prefix(whole).is_some_and(|early| early.len() < MIN_HELD_BYTES));
            }
        }

        #[test]
        fn json_is_scrubbed_like_the_text_in_it(text in text_with_secrets()) {
            let (scrubber, document) = (scrubber(), |text: &str| json!({ "plain": text, "nested": json!([text]).to_string() }));
            let expected = document(&scrubber.text(&text));
            prop_assert_eq!(scrubber.value(document(&text)), expected);
        }
    }
}
