//! Unified hunks as numbered, coloured lines.

use super::{push_span, reveal_hidden};

pub fn to_html(diff: &str) -> String {
    let mut html = String::with_capacity(diff.len() * 2);
    // The next line's number before and after the edit, if the hunk's header tells them.
    let (mut old, mut new) = (None, None);
    for line in diff.lines() {
        let (class, number) = match line.as_bytes().first() {
            Some(b'@') => {
                (old, new) = (first_line(line, '-'), first_line(line, '+'));
                if html.is_empty() {
                    continue;
                }
                ("gap", None)
            }
            Some(b'+') => ("added", advance(&mut new)),
            Some(b'-') => ("removed", advance(&mut old)),
            Some(b'\\') => ("gap", None),
            _ => {
                advance(&mut old);
                ("kept", advance(&mut new))
            }
        };
        let number = number.map(|number| number.to_string()).unwrap_or_default();
        html.extend(["<span class=\"line ", class, "\" data-number=\"", &number, "\">"]);
        push_span(&mut html, "", &reveal_hidden(line));
        html.push_str("\n</span>");
    }
    html
}

fn first_line(header: &str, sign: char) -> Option<u32> {
    header.split(' ').find_map(|word| word.strip_prefix(sign))?.split(',').next()?.parse().ok()
}

fn advance(counter: &mut Option<u32>) -> Option<u32> {
    std::mem::replace(counter, counter.and_then(|number| number.checked_add(1)))
}
