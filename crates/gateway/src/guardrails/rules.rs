//! An organization's rules, ready to run on text.

use std::ops::Range;

use aho_corasick::{AhoCorasick, MatchKind};
use memchr::memmem;
use ongoing_types::{ApiError, GuardrailAction, GuardrailRule, Guardrails};
use regex::{Regex, RegexBuilder};

use super::{credentials, document, personal};

/// What one pattern may take in memory, compiled and again while it runs.
const PATTERN_BYTES: usize = 1024 * 1024;
/// A secret in JSON that a tool printed, in a string of code, in a tool's arguments.
const ESCAPE_DEPTHS: usize = 4;

#[derive(Default)]
pub struct Rules {
    settings: Guardrails,
    /// One for each of the settings' patterns.
    regexes: Vec<Regex>,
}

#[derive(Default)]
pub struct StoredSecrets {
    finder: Option<AhoCorasick>,
    /// One for each of the finder's patterns.
    names: Vec<String>,
}

/// What a finding is, without where or which.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Kind<'a> {
    pub rule: GuardrailRule,
    pub name: &'a str,
    pub action: GuardrailAction,
}

pub(super) struct Found<'a> {
    pub kind: Kind<'a>,
    /// At least one.
    pub parts: Vec<Range<usize>>,
}

impl Rules {
    pub fn new(settings: Guardrails) -> Result<Self, ApiError> {
        let regexes = settings.patterns.iter().enumerate().map(|(index, own)| {
            compile(&own.pattern).map_err(|problem| {
                ApiError::invalid(&format!("patterns[{index}].pattern"), problem)
            })
        });
        Ok(Self { regexes: regexes.collect::<Result<_, _>>()?, settings })
    }

    pub fn settings(&self) -> &Guardrails {
        &self.settings
    }

    /// Whether a rule is on that has to read every string, since JSON's escapes would mislead it.
    pub fn reads_everything(&self) -> bool {
        let own = self.settings.patterns.iter().map(|own| own.action);
        own.chain([self.settings.personal_data]).any(is_on)
    }

    /// False only if there is nothing to find in the text that this piece of JSON holds.
    pub(super) fn may_find(&self, secrets: &StoredSecrets, json: &[u8]) -> bool {
        let Guardrails { secrets: for_secrets, credentials, .. } = self.settings;
        self.reads_everything()
            || (is_on(credentials) && credentials::find(json).next().is_some())
            || (is_on(for_secrets) && secrets.find(json).next().is_some())
            || has_optional_escape(json)
    }

    pub(super) fn find<'a>(
        &'a self,
        secrets: &'a StoredSecrets,
        text: &str,
    ) -> impl Iterator<Item = Found<'a>> {
        use GuardrailRule::*;
        let (settings, bytes) = (&self.settings, text.as_bytes());
        let found = |rule, action, name, parts| Found { kind: Kind { rule, name, action }, parts };
        let stored = is_on(settings.secrets).then(|| {
            (secrets.find(bytes))
                .map(move |(name, value)| found(Secrets, settings.secrets, name, vec![value]))
        });
        let shaped = is_on(settings.credentials).then(|| {
            (credentials::find(bytes).filter(|it| !it.parts.is_empty()))
                .map(move |it| found(Credentials, settings.credentials, it.name, it.parts))
        });
        let personal = is_on(settings.personal_data).then(|| {
            personal::find(bytes).map(move |(name, value)| {
                found(PersonalData, settings.personal_data, name, vec![value])
            })
        });
        let own = settings.patterns.iter().zip(&self.regexes).filter(|(own, _)| is_on(own.action));
        let own = own.flat_map(move |(own, regex)| {
            regex.captures_iter(text).map(move |groups| {
                let value = groups.name("value").unwrap_or(groups.get_match());
                found(Pattern, own.action, &own.name, vec![value.range()])
            })
        });
        (stored.into_iter().flatten())
            .chain(shaped.into_iter().flatten())
            .chain(personal.into_iter().flatten())
            .chain(own)
    }
}

impl StoredSecrets {
    /// Takes each secret's value and name.
    pub fn new<'a>(secrets: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let (mut spellings, mut names) = (Vec::new(), Vec::new());
        for (value, name) in secrets {
            let deeper = |it: &String| Some(document::escape(it)).filter(|deeper| deeper != it);
            let all = std::iter::successors(Some(value.to_owned()), deeper);
            spellings.extend(all.take(ESCAPE_DEPTHS));
            names.resize(spellings.len(), name.to_owned());
        }
        let finder = (!spellings.is_empty()).then(|| {
            let finder =
                AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(spellings);
            finder.expect("secrets are few and short")
        });
        Self { finder, names }
    }

    fn find<'a>(&'a self, text: &[u8]) -> impl Iterator<Item = (&'a str, Range<usize>)> {
        let found = self.finder.iter().flat_map(move |finder| finder.find_iter(text));
        found.map(|found| (self.names[found.pattern()].as_str(), found.range()))
    }
}

/// Some JSON writers spell `é` as `\u00e9` or `/` as `\/`, which hides a value from a search.
pub(super) fn has_optional_escape(json: &[u8]) -> bool {
    [br"\u", br"\/"].iter().any(|escape| memmem::find(json, *escape).is_some())
}

fn is_on(action: GuardrailAction) -> bool {
    action != GuardrailAction::Off
}

/// The error continues a sentence that starts with the field's name.
fn compile(pattern: &str) -> Result<Regex, String> {
    let mut builder = RegexBuilder::new(pattern);
    builder.multi_line(true).size_limit(PATTERN_BYTES).dfa_size_limit(PATTERN_BYTES);
    match builder.build() {
        Ok(regex) if regex.is_match("") => {
            Err("matches empty text. Make it require at least one character.".to_owned())
        }
        Ok(regex) => Ok(regex),
        Err(regex::Error::CompiledTooBig(_)) => {
            Err("is too complex. Lower its counts, or write [A-Za-z0-9_] for \\w.".to_owned())
        }
        Err(error) => {
            // The lines before the last draw the pattern.
            let error = error.to_string();
            let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
            Err(format!("is not a regular expression: {cause}."))
        }
    }
}
