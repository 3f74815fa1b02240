//! Colours code by its comments, strings, numbers and keywords. Real grammars would outweigh the
//! rest of the app.

use super::{push_escaped, push_span};

/// Longer code stays plain, because so many elements would stall a frame.
const MAX_BYTES: usize = 24 * 1024;

/// `language` is a name or a file extension. Code in an unknown one stays plain.
pub fn to_html(code: &str, language: &str) -> String {
    let mut html = String::with_capacity(code.len() * 2);
    let language = language.to_ascii_lowercase();
    let syntax = SYNTAXES.iter().find(|syntax| has_word(syntax.names, &language));
    match syntax {
        _ if code.len() > MAX_BYTES => push_escaped(&mut html, code),
        Some(syntax) => {
            let (mut rest, mut after_space) = (code, true);
            while !rest.is_empty() {
                let (class, length) = syntax.token(rest, after_space);
                push_span(&mut html, class, &rest[..length]);
                after_space = rest[..length].ends_with(char::is_whitespace);
                rest = &rest[length..];
            }
        }
        None if has_word("diff patch", &language) => {
            for line in code.split_inclusive('\n') {
                let class = match line.as_bytes()[0] {
                    b'+' => "ansi-green",
                    b'-' => "ansi-red",
                    b'@' => "comment",
                    _ => "",
                };
                push_span(&mut html, class, line);
            }
        }
        None => push_escaped(&mut html, code),
    }
    html
}

struct Syntax {
    names: &'static str,
    /// Each kind's opening and closing marks.
    comments: &'static [(&'static str, &'static str)],
    quotes: &'static [&'static str],
    keywords: &'static str,
}

impl Syntax {
    /// The class and the length of the token that `code` starts with.
    fn token(&self, code: &str, after_space: bool) -> (&'static str, usize) {
        for (open, close) in self.comments {
            // `$#` and `a#b` are not comments.
            if code.starts_with(open) && (after_space || *open != "#") {
                let end = code[open.len()..].find(close);
                return ("comment", end.map_or(code.len(), |end| open.len() + end + close.len()));
            }
        }
        let quote = self.quotes.iter().find(|quote| code.starts_with(**quote));
        if let Some(length) = quote.and_then(|quote| string_length(code, quote)) {
            return ("string", length);
        }
        let length =
            code.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(code.len());
        let (word, rest) = code.split_at(length);
        let class = match word.as_bytes() {
            [] => return ("", code.chars().next().map_or(0, char::len_utf8)),
            [b'0'..=b'9', ..] => "number",
            _ if has_word(self.keywords, word) => "keyword",
            _ if has_word("true false null nil None True False undefined NULL", word) => "number",
            _ if rest.starts_with('(') || rest.starts_with("!(") => "function",
            _ => "",
        };
        (class, length)
    }
}

/// None if it does not close, as with an apostrophe.
fn string_length(code: &str, quote: &str) -> Option<usize> {
    let spans_lines = quote.len() > 1 || quote == "`";
    let mut characters = code.char_indices().skip(quote.len());
    while let Some((index, character)) = characters.next() {
        match character {
            '\\' => _ = characters.next(),
            '\n' if !spans_lines => break,
            _ if code[index..].starts_with(quote) => return Some(index + quote.len()),
            _ => {}
        }
    }
    None
}

fn has_word(words: &str, word: &str) -> bool {
    words.split(' ').any(|known| known == word)
}

const SLASHES: &[(&str, &str)] = &[("//", "\n"), ("/*", "*/")];
const HASH: &[(&str, &str)] = &[("#", "\n")];
const QUOTES: &[&str] = &["\"", "'"];

const SYNTAXES: &[Syntax] = &[
    Syntax {
        names: "rust rs",
        comments: SLASHES,
        quotes: &["\""],
        keywords: "as async await break const continue crate dyn else enum fn for if impl in let \
            loop match mod move mut pub ref return self Self static struct super trait type unsafe \
            use where while",
    },
    Syntax {
        names: "javascript js jsx mjs typescript ts tsx",
        comments: SLASHES,
        quotes: &["\"", "'", "`"],
        keywords: "as async await break case catch class const continue default delete do else \
            enum export extends finally for from function if implements import in instanceof \
            interface let new of return static switch this throw try type typeof var while yield",
    },
    Syntax {
        names: "python py ruby rb",
        comments: HASH,
        quotes: &["\"\"\"", "'''", "\"", "'"],
        keywords: "and as assert async await begin break class continue def del do elif else elsif \
            end except finally for from if import in is lambda module not or pass raise require \
            rescue return self try unless while with yield",
    },
    Syntax {
        names: "c h cpp c++ cs csharp go java kotlin kt swift php scala dart zig",
        comments: SLASHES,
        quotes: &["\"", "'", "`"],
        keywords: "auto bool break case catch chan char class const continue default defer define \
            do double else enum extends final float for fun func function go if import include int \
            interface let long namespace new override package private protected public range \
            return static struct switch template this throw try type typedef using val var void while",
    },
    Syntax {
        names: "sh bash zsh shell console dockerfile makefile",
        comments: HASH,
        quotes: QUOTES,
        keywords: "case do done elif else esac export fi for function if in local return then \
            until while CMD COPY ENTRYPOINT ENV FROM RUN WORKDIR",
    },
    Syntax {
        names: "sql",
        comments: &[("--", "\n"), ("/*", "*/")],
        quotes: &["'"],
        keywords: "ALTER AND AS BY CREATE DELETE DROP FROM GROUP HAVING IN INDEX INSERT INTO JOIN \
            KEY LEFT LIMIT NOT ON OR ORDER PRIMARY SELECT SET TABLE UPDATE VALUES WHERE WITH and \
            as by create delete from group insert into join on or order select set table update \
            values where",
    },
    Syntax { names: "json jsonc", comments: SLASHES, quotes: &["\""], keywords: "" },
    Syntax { names: "css scss", comments: &[("/*", "*/")], quotes: QUOTES, keywords: "important" },
    Syntax { names: "toml yaml yml ini", comments: HASH, quotes: QUOTES, keywords: "" },
    Syntax { names: "html xml svg", comments: &[("<!--", "-->")], quotes: &["\""], keywords: "" },
];
