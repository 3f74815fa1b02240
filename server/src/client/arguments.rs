//! Turns what a person types into what the API takes.

use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use clap::builder::{PossibleValuesParser, TypedValueParser};

/// The parser of a flag whose value is one of an enum's words.
pub fn word<T>(all: &'static [T], as_str: fn(T) -> &'static str) -> impl TypedValueParser<Value = T>
where
    T: Copy + Send + Sync + 'static,
{
    let find = move |word: String| all.iter().copied().find(|it| as_str(*it) == word);
    PossibleValuesParser::new(all.iter().copied().map(as_str))
        .map(move |word| find(word).expect("a possible value"))
}

pub fn duration(text: &str) -> Result<Duration, &'static str> {
    let (number, unit) = [("s", 1), ("m", 60), ("h", 3_600)]
        .into_iter()
        .find_map(|(suffix, unit)| Some((text.strip_suffix(suffix)?, unit)))
        .unwrap_or((text, 1));
    let number = number.parse::<u32>().ok().filter(|&number| number > 0);
    number
        .map(|it| Duration::from_secs(u64::from(it) * unit))
        .ok_or("expected 90s, 10m, 2h or the like")
}

/// The one item that has this id, or else this name. `keys` gives both.
pub fn named<T>(
    what: &str,
    wanted: &str,
    items: Vec<T>,
    keys: impl Fn(&T) -> (&str, &str),
) -> Result<T> {
    let (mut found, others): (Vec<_>, _) = items.into_iter().partition(|item| {
        let (id, name) = keys(item);
        id == wanted || name.to_lowercase() == wanted.to_lowercase()
    });
    let listed = |items: &[T]| {
        let entries = items.iter().map(&keys).map(|(id, name)| format!("\n  {id}  {name}"));
        entries.collect::<String>()
    };
    if found.len() > 1 {
        bail!("more than one {what} is called “{wanted}”. Give its id:{}", listed(&found));
    }
    found.pop().ok_or_else(|| anyhow!("there is no {what} “{wanted}”.{}", listed(&others)))
}
