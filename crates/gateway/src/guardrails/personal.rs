//! Personal data: mail addresses, phone numbers, card numbers and IBANs.

use std::{ops::Range, sync::LazyLock};

use regex::bytes::Regex;

use super::{after_escape, ascii_regex, starts_word};

/// The name and the place of each.
pub fn find(text: &[u8]) -> impl Iterator<Item = (&'static str, Range<usize>)> {
    KINDS.iter().flat_map(move |Kind { name, shape, is_real }| {
        let mut from = 0;
        std::iter::from_fn(move || {
            loop {
                let found = shape.find_at(text, from)?;
                let start = after_escape(text, found.start());
                // A shape may take in a word or a number that follows the value.
                let mut ends = (start + 1..=found.end()).rev();
                let end = starts_value(text, start).then(|| {
                    ends.find(|&end| {
                        (end == found.end() || text[end] == b' ')
                            && ends_value(text, end)
                            && is_real(&text[start..end])
                    })
                });
                from = end.flatten().unwrap_or(found.start() + 1);
                if let Some(end) = end.flatten() {
                    return Some((*name, start..end));
                }
            }
        })
    })
}

struct Kind {
    name: &'static str,
    shape: Regex,
    is_real: fn(&[u8]) -> bool,
}

static KINDS: LazyLock<[Kind; 4]> = LazyLock::new(|| {
    let kind = |name, shape, is_real| Kind { name, shape: ascii_regex(shape), is_real };
    [
        kind(
            "Mail address",
            r"[A-Za-z0-9][\w.%+-]{0,63}@(?:[A-Za-z0-9-]{1,63}\.){1,6}[A-Za-z]{2,24}",
            is_a_persons as fn(&[u8]) -> bool,
        ),
        kind(
            "Phone number",
            r"\+[1-9](?:[ .-]?\(?\d\)?){7,14}|(?:\([2-9]\d\d\) ?|[2-9]\d\d[.-])\d{3}[.-]\d{4}",
            is_phone_number,
        ),
        kind(
            "Card number",
            r"[2-6]\d{3}(?:\d{9,15}|(?:[ -]\d{4}){3}(?:[ -]\d{3})?|[ -]\d{6}[ -]\d{4,5})",
            is_card_number,
        ),
        kind("IBAN", r"[A-Z]{2}\d{2}(?: ?[A-Z0-9]{4}){2,7}(?: ?[A-Z0-9]{1,3})?", is_iban),
    ]
});

/// Not inside a decimal fraction, a version or a UUID.
fn starts_value(text: &[u8], start: usize) -> bool {
    let continues = matches!(&text[..start], [.., b'0'..=b'9', b'.' | b'-']);
    starts_word(text, start) && !(continues && text[start].is_ascii_digit())
}

fn ends_value(text: &[u8], end: usize) -> bool {
    match &text[end..] {
        [b'.' | b'-', b'0'..=b'9', ..] => false,
        rest => !rest.first().is_some_and(u8::is_ascii_alphanumeric),
    }
}

/// Not a git remote, the CLIs' own sign-off or `logo@2x.png`.
fn is_a_persons(address: &[u8]) -> bool {
    let machines = ["git@", "noreply@", "no-reply@"];
    let files = [".png", ".jpg", ".jpeg", ".gif", ".svg", ".webp", ".js", ".css", ".service"];
    !machines.iter().any(|name| address.starts_with(name.as_bytes()))
        && !files.iter().any(|kind| address.ends_with(kind.as_bytes()))
}

/// Not a date or a decimal number on a diff's added line.
fn is_phone_number(number: &[u8]) -> bool {
    let is_date = matches!(number, [b'+', _, _, _, _, b'-', _, _, b'-', ..]);
    let is_decimal = number.iter().filter(|byte| !byte.is_ascii_digit()).eq(b"+.");
    digits(number).count() >= 9 && !is_date && !is_decimal
}

/// Luhn's checksum.
fn is_card_number(number: &[u8]) -> bool {
    let doubled = |(place, digit)| if place % 2 == 1 { digit * 2 % 10 + digit / 5 } else { digit };
    let sum: u32 = digits(number).rev().enumerate().map(doubled).sum();
    digits(number).count() >= 13 && sum.is_multiple_of(10)
}

/// ISO 7064's remainder, with the country and the check digits moved to the end.
fn is_iban(iban: &[u8]) -> bool {
    let values = Vec::from_iter(iban.iter().filter_map(|&byte| char::from(byte).to_digit(36)));
    let step = |rest: u32, &value: &u32| (rest * if value < 10 { 10 } else { 100 } + value) % 97;
    values.len() >= 15 && values[4..].iter().chain(&values[..4]).fold(0, step) == 1
}

fn digits(number: &[u8]) -> impl DoubleEndedIterator<Item = u32> {
    number.iter().filter_map(|&byte| char::from(byte).to_digit(10))
}
