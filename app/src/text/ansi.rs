//! Terminal output: the sixteen colours and simple styles are kept, other sequences are dropped.

use super::push_span;

pub fn to_html(output: &str) -> String {
    let mut html = String::with_capacity(output.len());
    let mut style = Style::default();
    for line in output.split_inclusive('\n') {
        let line_start = html.len();
        let mut overwritten = false;
        scan(line, &mut |piece| match piece {
            Piece::Style(codes) => style.apply(codes),
            Piece::Return => overwritten = true,
            Piece::Text(text) => {
                // A progress bar redraws its line, and only the last drawing matters.
                if std::mem::take(&mut overwritten) && text != "\n" {
                    html.truncate(line_start);
                }
                push_span(&mut html, &style.classes(), text);
            }
        });
    }
    html
}

pub fn strip(text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    scan(text, &mut |piece| {
        if let Piece::Text(text) = piece {
            plain.push_str(text);
        }
    });
    plain
}

enum Piece<'a> {
    Text(&'a str),
    Style(&'a str),
    Return,
}

fn scan<'a>(mut rest: &'a str, visit: &mut dyn FnMut(Piece<'a>)) {
    while !rest.is_empty() {
        let control = rest.find(|c: char| c.is_ascii_control() && c != '\n' && c != '\t');
        let length = match control.unwrap_or(rest.len()) {
            0 if rest.starts_with('\x1b') => sequence_length(rest),
            0 => 1,
            length => length,
        };
        let piece;
        (piece, rest) = rest.split_at(length);
        if control != Some(0) {
            visit(Piece::Text(piece));
        } else if piece == "\r" {
            visit(Piece::Return);
        } else if let Some(codes) = piece.strip_prefix("\x1b[").and_then(|s| s.strip_suffix('m')) {
            visit(Piece::Style(codes));
        }
    }
}

/// The length of the escape sequence that `text` starts with.
fn sequence_length(text: &str) -> usize {
    let bytes = text.as_bytes();
    let ended = |from: usize, inner: std::ops::Range<u8>| {
        let end = from + bytes[from..].iter().take_while(|byte| inner.contains(byte)).count();
        end + usize::from(bytes.get(end).is_some_and(u8::is_ascii_graphic))
    };
    match bytes.get(1) {
        Some(b'[') => ended(2, b' '..b'@'),
        // A title or a link. Its terminator is dropped as a control character of its own.
        Some(b']') => text[2..].find(['\x07', '\x1b', '\n']).map_or(text.len(), |end| end + 2),
        _ => ended(1, b' '..b'0'),
    }
}

#[derive(Default)]
struct Style {
    colour: Option<u8>,
    bold: bool,
    underline: bool,
}

impl Style {
    fn apply(&mut self, codes: &str) {
        let mut codes = codes.split(';').map(|code| code.parse::<u8>().unwrap_or(0));
        while let Some(code) = codes.next() {
            match code {
                0 => *self = Self::default(),
                1 | 22 => self.bold = code == 1,
                4 | 24 => self.underline = code == 4,
                30..=37 | 90..=97 => self.colour = Some(code % 10),
                39 => self.colour = None,
                38 | 48 => {
                    // Colours beyond the sixteen may not be readable in both themes.
                    let colour = match codes.next() {
                        Some(5) => codes.next().filter(|index| *index < 16).map(|index| index % 8),
                        _ => codes.nth(2).and(None),
                    };
                    if code == 38 {
                        self.colour = colour;
                    }
                }
                _ => {}
            }
        }
    }

    fn classes(&self) -> String {
        const COLOURS: [&str; 8] =
            ["grey", "red", "green", "yellow", "blue", "magenta", "cyan", "white"];
        let classes = [
            self.colour.map(|colour| COLOURS[usize::from(colour)]),
            self.bold.then_some("bold"),
            self.underline.then_some("underline"),
        ];
        classes.iter().flatten().map(|name| format!("ansi-{name}")).collect::<Vec<_>>().join(" ")
    }
}
