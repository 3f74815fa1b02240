//! Adapts a request to a server that refuses something in it which is not essential. No server says
//! beforehand what it takes, and a CLI would send the same again in every turn.

use std::{
    collections::HashSet,
    hash::{BuildHasher, RandomState},
};

use parking_lot::Mutex;
use regex::Regex;

use super::{
    chat::{Part, Request},
    errors::is_too_long,
    reasoning::Reasoning,
};
use crate::Upstream;

const MAX_REMEMBERED: usize = 4_096;

#[derive(Clone, Copy, Debug, PartialEq, Hash)]
pub enum Quirk {
    WantsNewNameForLimit,
    /// It is more than the model can write, or than is left of its context.
    RefusesLimit(u64),
    RefusesEffort(&'static str),
    WantsReasoningBack,
    RefusesReasoningBack,
    RefusesStreamOptions,
    RefusesSerialCalls,
    RefusesSampling,
    RefusesImages,
    RefusesFiles,
}

/// What each provider's models have refused, as hashes, so that only the first request pays.
#[derive(Default)]
pub struct Quirks {
    known: Mutex<HashSet<u64>>,
    hasher: RandomState,
}

impl Quirks {
    pub fn adapt(&self, upstream: &Upstream, request: &mut Request) {
        for quirk in Quirk::possible_with(request) {
            if self.known.lock().contains(&self.key(upstream, request, quirk)) {
                quirk.adapt(request);
            }
        }
    }

    /// For the quirks of a request that then succeeded.
    pub fn remember(&self, upstream: &Upstream, request: &Request, quirks: &[Quirk]) {
        for &quirk in quirks {
            let mut known = self.known.lock();
            if known.len() >= MAX_REMEMBERED {
                known.clear();
            }
            known.insert(self.key(upstream, request, quirk));
        }
    }

    fn key(&self, upstream: &Upstream, request: &Request, quirk: Quirk) -> u64 {
        self.hasher.hash_one((&upstream.name, &upstream.base_url, request.model.escaped(), quirk))
    }
}

impl Quirk {
    /// The quirk that a server's complaint is about.
    pub fn behind(complaint: &str, request: &mut Request) -> Option<Self> {
        let fits = |quirk: &Self| {
            Regex::new(&format!("(?is){}", quirk.complaint()))
                .is_ok_and(|it| it.is_match(complaint))
        };
        Self::possible_with(request).into_iter().find(fits)
    }

    /// One bad image says nothing about the next, nor a full context about the next request's limit.
    pub fn is_lasting(self, complaint: &str) -> bool {
        !matches!(self, Self::RefusesImages | Self::RefusesFiles) && !is_too_long(complaint)
    }

    pub fn adapt(self, request: &mut Request) {
        match self {
            Self::WantsNewNameForLimit => request.max_completion_tokens = request.max_tokens.take(),
            Self::RefusesLimit(_) => {
                (request.max_tokens, request.max_completion_tokens) = (None, None)
            }
            Self::RefusesEffort(_) => request.reasoning_effort = None,
            Self::WantsReasoningBack => {
                request
                    .answers()
                    .for_each(|it| _ = it.reasoning.reasoning_content.get_or_insert_default());
            }
            Self::RefusesReasoningBack => {
                request.answers().for_each(|it| it.reasoning = Reasoning::default())
            }
            Self::RefusesStreamOptions => request.stream_options = None,
            Self::RefusesSerialCalls => request.tools.parallel_tool_calls = None,
            Self::RefusesSampling => (request.temperature, request.top_p) = (None, None),
            Self::RefusesImages => {
                request
                    .parts()
                    .filter(|it| is_image(it))
                    .for_each(|it| *it = Part::left_out("An image"));
            }
            Self::RefusesFiles => {
                request
                    .parts()
                    .filter(|it| is_file(it))
                    .for_each(|it| *it = Part::left_out("A file"));
            }
        }
    }

    fn possible_with(request: &mut Request) -> Vec<Self> {
        let lacks_reasoning = request.answers().any(|it| it.reasoning.reasoning_content.is_none());
        let has_reasoning = request.answers().any(|it| !it.reasoning.is_empty());
        let has_images = request.parts().any(|it| is_image(it));
        let has_files = request.parts().any(|it| is_file(it));
        let quirks = [
            request.max_tokens.map(|_| Self::WantsNewNameForLimit),
            request.max_tokens.or(request.max_completion_tokens).map(Self::RefusesLimit),
            request.reasoning_effort.map(Self::RefusesEffort),
            lacks_reasoning.then_some(Self::WantsReasoningBack),
            has_reasoning.then_some(Self::RefusesReasoningBack),
            request.stream_options.as_ref().map(|_| Self::RefusesStreamOptions),
            request.tools.parallel_tool_calls.map(|_| Self::RefusesSerialCalls),
            request.temperature.or(request.top_p).map(|_| Self::RefusesSampling),
            has_images.then_some(Self::RefusesImages),
            has_files.then_some(Self::RefusesFiles),
        ];
        quirks.into_iter().flatten().collect()
    }

    fn complaint(self) -> &'static str {
        match self {
            Self::WantsNewNameForLimit => "max_completion_tokens.{0,3}instead",
            Self::RefusesLimit(_) => {
                "max_(completion_|new_)?tokens|(in|for) the (completion|output)|output tokens"
            }
            Self::RefusesEffort(_) => "reasoning.?(effort|value)|think value|support thinking",
            Self::WantsReasoningBack => {
                "reasoning_content.*(passed back|missing)|missing.*reasoning_content"
            }
            Self::RefusesReasoningBack => {
                "reasoning(_content|_details)?(?-u:\\b).*(unsupported|not permitted)"
            }
            Self::RefusesStreamOptions => "stream_options|include_usage",
            Self::RefusesSerialCalls => "parallel_tool_calls",
            Self::RefusesSampling => "(unsupported|not support).*(temperature|top_p)",
            Self::RefusesImages => "image|multi.?modal",
            Self::RefusesFiles => "file|pdf|invalid message format|content.{0,3}type",
        }
    }
}

fn is_image(part: &Part) -> bool {
    matches!(part, Part::ImageUrl { .. })
}

fn is_file(part: &Part) -> bool {
    matches!(part, Part::File { .. })
}
