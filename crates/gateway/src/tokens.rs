//! The tokens of one request, read from a `usage` in any of the three formats.

use serde_json::Value;

pub(crate) const BYTES_PER_TOKEN: usize = 4;
/// More than any model takes, and little enough that no sum overflows.
const MAX_TOKENS: u64 = 20_000_000;

const CACHE_READS: &[&str] = &[
    "/cache_read_input_tokens",
    "/input_tokens_details/cached_tokens",
    "/prompt_tokens_details/cached_tokens",
    "/prompt_cache_hit_tokens",
    "/cached_tokens",
];
const CACHE_WRITES: &[&str] = &[
    "/cache_creation_input_tokens",
    "/input_tokens_details/cache_write_tokens",
    "/prompt_tokens_details/cache_write_tokens",
];

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Tokens {
    /// Neither read from the cache nor written to it.
    pub fresh_input: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    pub output: u64,
    /// A part of `output`.
    pub reasoning: u64,
    pub estimated: bool,
}

impl Tokens {
    pub fn input(&self) -> u64 {
        self.fresh_input + self.cache_read + self.cache_write
    }

    /// `None` if it counts nothing. Servers fill in the fields of other formats, often with zero.
    pub(crate) fn in_report(usage: &Value) -> Option<Self> {
        let count = |places: &[&str]| {
            let mut counts = places.iter().filter_map(|place| usage.pointer(place)?.as_u64());
            counts.find(|count| *count > 0).unwrap_or(0).min(MAX_TOKENS)
        };
        let mut tokens = Self {
            fresh_input: count(&["/prompt_tokens", "/input_tokens"]),
            cache_read: count(CACHE_READS),
            cache_write: count(CACHE_WRITES),
            output: count(&["/completion_tokens", "/output_tokens"]),
            reasoning: count(&["/completion_tokens_details/reasoning_tokens"]),
            estimated: usage["estimated"] == true,
        };
        // OpenAI counts cached tokens within the input, and Anthropic beside it.
        if count(&["/prompt_tokens"]) > 0 || usage["input_tokens_details"].is_object() {
            let input = tokens.fresh_input;
            tokens.cache_read = tokens.cache_read.min(input);
            tokens.cache_write = tokens.cache_write.min(input - tokens.cache_read);
            tokens.fresh_input -= tokens.cache_read + tokens.cache_write;
            // Gemini and xAI charge for reasoning, but count it only in the total.
            tokens.output = tokens.output.max(count(&["/total_tokens"]).saturating_sub(input));
        }
        (tokens.input() + tokens.output > 0).then_some(tokens)
    }

    /// A stream's later reports may leave out what has not changed.
    pub(crate) fn updated_by(self, later: Self) -> Self {
        let latest = |before, now| if now > 0 { now } else { before };
        Self {
            fresh_input: latest(self.fresh_input, later.fresh_input),
            cache_read: latest(self.cache_read, later.cache_read),
            cache_write: latest(self.cache_write, later.cache_write),
            output: latest(self.output, later.output),
            ..later
        }
    }

    /// Adds the mark by which the meter knows a translated answer's guess from a provider's count.
    pub(crate) fn marked(self, mut usage: Value) -> Value {
        if self.estimated {
            usage["estimated"] = true.into();
        }
        usage
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_way_of_counting_gives_the_same_tokens() {
        let cached = json!({ "cached_tokens": 30, "cache_write_tokens": 10 });
        let expected = Tokens {
            fresh_input: 60,
            cache_read: 30,
            cache_write: 10,
            output: 20,
            ..Tokens::default()
        };
        for usage in [
            json!({ "input_tokens": 60, "cache_read_input_tokens": 30, "cache_creation_input_tokens": 10, "output_tokens": 20 }),
            json!({ "input_tokens": 100, "input_tokens_details": cached, "output_tokens": 20, "total_tokens": 120 }),
            json!({ "prompt_tokens": 100, "prompt_tokens_details": cached, "completion_tokens": 20, "input_tokens": 0, "output_tokens": 0 }),
            json!({ "prompt_tokens": 100, "prompt_tokens_details": cached, "completion_tokens": 5, "total_tokens": 120 }),
            json!({ "prompt_tokens": 100, "prompt_cache_hit_tokens": 30, "cache_creation_input_tokens": 10, "completion_tokens": 20 }),
        ] {
            assert_eq!(Tokens::in_report(&usage), Some(expected), "{usage}");
        }
        for usage in [Value::Null, json!(7), json!({ "prompt_tokens": 0, "completion_tokens": 0 })]
        {
            assert_eq!(Tokens::in_report(&usage), None);
        }
    }
}
