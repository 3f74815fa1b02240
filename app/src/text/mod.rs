//! Turns what an agent wrote into HTML. All of it is untrusted: the only markup in the result is
//! what these modules write themselves.

pub mod ansi;
pub mod diff;
pub mod highlight;
pub mod markdown;

/// Spells out the characters that could make a command look like another one.
pub fn reveal_hidden(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '\n' | '\t' => shown.push(character),
            '\0'..' '
            | '\u{7f}'..='\u{9f}'
            | '\u{200b}'..='\u{200f}'
            | '\u{2028}'..='\u{202e}'
            | '\u{2060}'..='\u{2069}' => shown.extend(character.escape_unicode()),
            _ => shown.push(character),
        }
    }
    shown
}

/// Safe between tags and inside a double-quoted attribute.
fn push_escaped(html: &mut String, text: &str) {
    for character in text.chars() {
        match character {
            '&' => html.push_str("&amp;"),
            '<' => html.push_str("&lt;"),
            '>' => html.push_str("&gt;"),
            '"' => html.push_str("&quot;"),
            _ => html.push(character),
        }
    }
}

fn push_span(html: &mut String, class: &str, text: &str) {
    if class.is_empty() || text.is_empty() {
        return push_escaped(html, text);
    }
    html.extend(["<span class=\"", class, "\">"]);
    push_escaped(html, text);
    html.push_str("</span>");
}

#[cfg(test)]
mod tests;
