//! Runs the rules on a request. What happens to a string depends only on that string and on those
//! before it, so a conversation's earlier turns come out the same each time, and stay cached.

use std::{
    cmp::Reverse,
    collections::HashMap,
    ops::Range,
    time::{Duration, Instant},
};

use aho_corasick::{AhoCorasick, AhoCorasickKind, Input, MatchKind};
use axum::body::Bytes;
use ongoing_types::{ApiError, ErrorCode, GuardrailAction, GuardrailFinding, GuardrailRule};

use super::{
    Key, Restorer, Rules, StoredSecrets,
    document::{self, Text},
    placeholder::pieces,
    rules::{Found, Kind, has_optional_escape},
};

const MAX_MATCHES: usize = 100_000;
/// A pattern can take time that grows with the square of the text.
const MAX_TIME: Duration = Duration::from_secs(10);
const FINGERPRINTS_PER_SIGHTING: usize = 100;

#[derive(Clone, Copy)]
pub struct Guard<'a> {
    pub rules: &'a Rules,
    pub secrets: &'a StoredSecrets,
}

#[derive(Default)]
pub struct Screened {
    /// Without the values to mask, and without those to block, which are never restored.
    pub body: Bytes,
    pub sightings: Vec<Sighting>,
    pub restorer: Restorer,
}

pub struct Sighting {
    pub finding: GuardrailFinding,
    /// Keyed hashes, by which the latest values can be known when they are sent again. A value to
    /// block has one for each time that the request holds it.
    pub fingerprints: Vec<String>,
}

impl<'a> Guard<'a> {
    /// Most requests hold nothing, which one look at their bytes shows.
    pub fn screen(self, key: &Key, body: &Bytes) -> Result<Screened, ApiError> {
        if !self.rules.may_find(self.secrets, body) {
            return Ok(Screened { body: body.clone(), ..Screened::default() });
        }
        let mut texts = document::texts(body);
        texts.sort_by_key(|text| text.place.conversation);
        let mut search = Search::new();
        let mut hits = Vec::with_capacity(texts.len());
        for (rank, text) in texts.iter().enumerate() {
            hits.push(match self.rules.may_find(self.secrets, text.spelt) {
                true => search.apply(self, rank, text)?,
                false => Vec::new(),
            });
        }
        search.follow(&texts, &mut hits)?;

        let (mut restorer, mut replacements) = (Restorer::default(), Vec::new());
        for (text, hits) in texts.iter().zip(hits).filter(|(_, hits)| !hits.is_empty()) {
            let masked = mask(key, text.read(), hits, &mut restorer);
            replacements.push((text.span.clone(), text.spell(&masked)));
        }
        replacements.sort_by_key(|(span, _)| span.start);
        let sightings = search.values.into_iter().map(|(kind, it)| sighting(key, kind, &it));
        let mut sightings = Vec::from_iter(sightings);
        sightings.sort_by(|a, b| a.finding.name.cmp(&b.finding.name));
        let body = match replacements.is_empty() {
            true => body.clone(),
            false => document::splice(body, replacements).into(),
        };
        Ok(Screened { body, sightings, restorer })
    }
}

type Hit<'a> = (Range<usize>, Kind<'a>);

struct Search<'a> {
    /// In the order in which they were found.
    values: HashMap<Kind<'a>, Vec<String>>,
    /// Each masked piece, with the rank of the first text that held it.
    pieces: HashMap<String, (usize, Kind<'a>)>,
    matches: usize,
    started: Instant,
}

impl<'a> Search<'a> {
    fn new() -> Self {
        let (values, pieces) = Default::default();
        Self { values, pieces, matches: 0, started: Instant::now() }
    }

    fn apply(
        &mut self,
        guard: Guard<'a>,
        rank: usize,
        text: &Text,
    ) -> Result<Vec<Hit<'a>>, ApiError> {
        let (text, mut hits) = (text.read(), Vec::new());
        for Found { kind, parts } in guard.rules.find(guard.secrets, text) {
            self.count(kind, parts.len())?;
            if parts[0].is_empty() {
                continue;
            }
            // A secret is the same one, whichever of its lines or spellings shows.
            let value =
                if kind.rule == GuardrailRule::Secrets { "" } else { &text[parts[0].clone()] };
            self.values.entry(kind).or_default().push(value.to_owned());
            for part in parts.into_iter().filter(|_| kind.action != GuardrailAction::Log) {
                for piece in pieces(text, part.clone()).into_iter().map(|piece| &text[piece]) {
                    if kind.action == GuardrailAction::Mask && is_distinctive(piece) {
                        self.pieces.entry(piece.to_owned()).or_insert((rank, kind));
                    }
                }
                hits.push((part, kind));
            }
        }
        Ok(hits)
    }

    /// Finds masked values where they return without what gave them away, as when the model takes
    /// the password out of a URL, or edits one line of a key.
    fn follow(&mut self, texts: &[Text], hits: &mut [Vec<Hit<'a>>]) -> Result<(), ApiError> {
        let mut pieces = Vec::from_iter(self.pieces.drain());
        // The earliest wins, so that a later value changes nothing before it.
        pieces.sort_by_key(|(piece, (rank, _))| (*rank, Reverse(piece.len())));
        let Some(&(_, (first, _))) = pieces.first() else { return Ok(()) };
        let finder = (AhoCorasick::builder().match_kind(MatchKind::LeftmostFirst))
            .kind(Some(AhoCorasickKind::NoncontiguousNFA))
            .build(pieces.iter().map(|(piece, _)| piece))
            .expect("no larger than the request");
        for (rank, text) in texts.iter().enumerate().skip(first) {
            if !finder.is_match(text.spelt) && !has_optional_escape(text.spelt) {
                continue;
            }
            let mut from = 0;
            while let Some(found) = finder.find(Input::new(text.read()).range(from..)) {
                let (_, (since, kind)) = pieces[found.pattern()];
                self.count(kind, 1)?;
                hits[rank].extend((since <= rank).then_some((found.range(), kind)));
                from = if since <= rank { found.end() } else { found.start() + 1 };
            }
        }
        Ok(())
    }

    fn count(&mut self, kind: Kind, matches: usize) -> Result<(), ApiError> {
        self.matches += matches;
        if self.matches <= MAX_MATCHES && self.started.elapsed() < MAX_TIME {
            return Ok(());
        }
        Err(ErrorCode::TooLarge.because(format!(
            "The request was not sent, because the guardrail “{}” matches too much of it. Send \
             less, in a new thread, or ask an admin to narrow the rule in Settings → Guardrails.",
            kind.name
        )))
    }
}

/// Masking a short or plain word wherever it occurs would leave the model little to read.
fn is_distinctive(piece: &str) -> bool {
    piece.len() >= if piece.bytes().all(|byte| byte.is_ascii_alphabetic()) { 12 } else { 6 }
}

/// Hits that overlap become one, of the strictest kind.
fn mask(key: &Key, text: &str, mut hits: Vec<Hit>, restorer: &mut Restorer) -> String {
    let strictness =
        |kind: Kind| (kind.action == GuardrailAction::Block, kind.rule == GuardrailRule::Secrets);
    hits.sort_by_key(|(range, _)| range.start);
    hits.dedup_by(|(next, next_kind), (range, kind)| {
        let overlaps = next.start < range.end;
        if overlaps {
            range.end = range.end.max(next.end);
            *kind = std::cmp::max_by_key(*next_kind, *kind, |&kind| strictness(kind));
        }
        overlaps
    });
    let (mut masked, mut done) = (String::with_capacity(text.len()), 0);
    for (value, kind) in hits {
        for piece in pieces(text, value) {
            let placeholder = key.placeholder(kind, &text[piece.clone()]);
            masked.extend([&text[done..piece.start], &placeholder]);
            done = piece.end;
            if kind.action == GuardrailAction::Mask {
                restorer.add(placeholder, &text[piece], kind.rule == GuardrailRule::Secrets);
            }
        }
    }
    masked + &text[done..]
}

fn sighting(key: &Key, Kind { rule, name, action }: Kind, values: &[String]) -> Sighting {
    let mut times = HashMap::new();
    let numbered = values.iter().filter_map(|value| {
        let time = *times.entry(value).and_modify(|time| *time += 1).or_insert(1);
        (time == 1 || action == GuardrailAction::Block).then_some((value, time))
    });
    let latest = Vec::from_iter(numbered).into_iter().rev().take(FINGERPRINTS_PER_SIGHTING);
    let fingerprint = |(value, time): (&String, usize)| {
        key.hash(&[action.as_str(), name, value, &time.to_string()])
    };
    Sighting {
        finding: GuardrailFinding { rule, name: name.to_owned(), action },
        fingerprints: latest.map(fingerprint).collect(),
    }
}
