//! Numbers and times as people read them.

use js_sys::{Date, JSON};
use ongoing_types::Timestamp;

/// `950`, `12.3k`, `4.0M`.
pub fn compact(number: u64) -> String {
    scaled(number, ["", "k", "M", "B"])
}

pub fn bytes(count: u64) -> String {
    scaled(count, [if count == 1 { " byte" } else { " bytes" }, " kB", " MB", " GB"])
}

/// A limit on size, in the unit that it was set in.
pub fn byte_limit(count: u64) -> String {
    match count.trailing_zeros() {
        20.. => format!("{} MiB", count >> 20),
        10.. => format!("{} KiB", count >> 10),
        _ => bytes(count),
    }
}

pub fn dollars(amount: f64) -> String {
    let cents = (amount * 100.0).round() as u64;
    format!("${}.{:02}", cents / 100, cents % 100)
}

/// `1 file`, `2 files`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// In the largest unit that is exact.
pub fn duration(seconds: u32) -> String {
    let units = [(86_400, "day"), (3_600, "hour"), (60, "minute")];
    let exact = units.into_iter().find(|(size, _)| seconds.is_multiple_of(*size));
    let (size, unit) = exact.unwrap_or((1, "second"));
    count((seconds / size) as usize, unit)
}

pub fn countdown(seconds: u64) -> String {
    match seconds {
        0..3_600 => format!("{}:{:02}", seconds / 60, seconds % 60),
        3_600..86_400 => format!("{} h {} min", seconds / 3_600, seconds % 3_600 / 60),
        _ => format!("{} d {} h", seconds / 86_400, seconds % 86_400 / 3_600),
    }
}

pub fn capitalized(word: &str) -> String {
    let mut word = word.to_owned();
    if let Some(first) = word.get_mut(..1) {
        first.make_ascii_uppercase();
    }
    word
}

/// With the date when that is not today. Only in the browser.
pub(super) fn local_time(time: Timestamp) -> String {
    let date = Date::new(&(time.0 as f64).into());
    let options = if date.to_date_string() == Date::new_0().to_date_string() {
        r#"{"timeStyle":"short"}"#
    } else {
        r#"{"dateStyle":"medium","timeStyle":"short"}"#
    };
    date.to_locale_string("default", &JSON::parse(options).unwrap_or_default()).into()
}

fn scaled(number: u64, units: [&str; 4]) -> String {
    let power = (number.max(1).ilog10() / 3).min(3);
    if power == 0 {
        return format!("{number}{}", units[0]);
    }
    let tenths = number / (1000_u64.pow(power) / 10);
    format!("{}.{}{}", tenths / 10, tenths % 10, units[power as usize])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_take_the_unit_that_fits() {
        assert_eq!([0, 999, 12_345, 4_000_000].map(compact), ["0", "999", "12.3k", "4.0M"]);
        assert_eq!([1, 20_500_000].map(bytes), ["1 byte", "20.5 MB"]);
        assert_eq!([5_000, 32 << 10, 50 << 20].map(byte_limit), ["5.0 kB", "32 KiB", "50 MiB"]);
        assert_eq!(dollars(1.049), "$1.05");
    }

    #[test]
    fn durations_are_exact() {
        assert_eq!(
            [1, 90, 900, 86_400].map(duration),
            ["1 second", "90 seconds", "15 minutes", "1 day"]
        );
        assert_eq!(
            [5, 299, 3_660, 90_000].map(countdown),
            ["0:05", "4:59", "1 h 1 min", "1 d 1 h"]
        );
    }
}
