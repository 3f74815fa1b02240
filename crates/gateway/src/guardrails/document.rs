//! Lists the strings of a request or a reply that are text, by where they lie in its bytes, so that
//! one can be replaced while every other byte stays. It leaves out the API's own words and ids, and
//! what a vendor has signed or encrypted. Broken JSON is the provider's to refuse.

use std::{borrow::Cow, cell::OnceCell, ops::Range};

use memchr::memchr_iter;
use serde::Deserialize;

const CONVERSATION: &[&str] = &["messages", "input"];
const ARGUMENTS: &[&str] = &["input", "arguments", "action", "operation"];
const THINKING: &[&str] =
    &["thinking", "summary", "reasoning", "reasoning_content", "reasoning_details"];
/// A pattern that matched one of these would break the request.
const STRUCTURE: &[&str] = &[
    "type",
    "role",
    "model",
    "name",
    "namespace",
    "id",
    "call_id",
    "item_id",
    "file_id",
    "tool_use_id",
    "tool_call_id",
    "tool_name",
    "previous_response_id",
    "prompt_cache_key",
    "media_type",
    "status",
    "phase",
    "detail",
    "effort",
    "reasoning_effort",
    "ttl",
    "tool_choice",
    "include",
    "required",
    "$schema",
    "$ref",
];
/// An object with one of these is checked by the vendor as a whole, if its type is among `SIGNED`.
const SEALS: &[&str] = &["signature", "thought_signature", "encrypted_content", "encrypted_index"];
const SIGNED: &[&str] = &["thinking", "reasoning", "reasoning.text"];
const OPAQUE: &[&str] =
    &["base64", "redacted_thinking", "reasoning.encrypted", "image_generation_call"];
const MAX_DEPTH: usize = 256;

pub struct Text<'a> {
    /// Without the quotes.
    pub span: Range<usize>,
    /// The bytes there.
    pub spelt: &'a [u8],
    pub place: Place,
    /// It is a string in JSON that is itself a string, as OpenAI's tool arguments are.
    nested: bool,
    read: OnceCell<Cow<'a, str>>,
}

#[derive(Clone, Copy, Default)]
pub struct Place {
    /// Rather than in the instructions or the tools' descriptions.
    pub conversation: bool,
    pub arguments: bool,
    pub thinking: bool,
}

/// In the document's order.
pub fn texts(json: &[u8]) -> Vec<Text<'_>> {
    let mut walk = Walk { json, texts: Vec::new(), open: vec![Container::default()], beyond: 0 };
    let mut at = 0;
    while let Some(&byte) = json.get(at) {
        match byte {
            b'"' => {
                let length = quotes(&json[at + 1..]).find(|(_, escapes)| escapes % 2 == 0);
                let end = length.map_or(json.len(), |(length, _)| at + 1 + length);
                walk.string(at + 1..end);
                at = end;
            }
            b'{' | b'[' => walk.enter(),
            b'}' | b']' => walk.leave(),
            _ => {}
        }
        at += 1;
    }
    walk.texts
}

/// The replacements are in the document's order.
pub fn splice(json: &[u8], replacements: Vec<(Range<usize>, String)>) -> Vec<u8> {
    let (mut spliced, mut done) = (Vec::with_capacity(json.len()), 0);
    for (span, replacement) in replacements {
        spliced.extend_from_slice(&json[done..span.start]);
        spliced.extend_from_slice(replacement.as_bytes());
        done = span.end;
    }
    spliced.extend_from_slice(&json[done..]);
    spliced
}

/// As it stands inside a JSON string.
pub fn escape(text: &str) -> String {
    let quoted = serde_json::to_string(text).expect("a string");
    quoted[1..quoted.len() - 1].to_owned()
}

impl Text<'_> {
    pub fn read(&self) -> &str {
        self.read.get_or_init(|| {
            let text = unescape(self.spelt);
            if self.nested { unescape(text.as_bytes()).into_owned().into() } else { text }
        })
    }

    pub fn spell(&self, text: &str) -> String {
        if self.nested { escape(&escape(text)) } else { escape(text) }
    }
}

struct Walk<'a> {
    json: &'a [u8],
    texts: Vec<Text<'a>>,
    /// The first stands for the document.
    open: Vec<Container<'a>>,
    /// How many are open deeper than `MAX_DEPTH`.
    beyond: usize,
}

#[derive(Default)]
struct Container<'a> {
    place: Place,
    /// The field that is being read. The items of an array such as `required` have the array's.
    key: &'a [u8],
    kind: &'a [u8],
    has_seal: bool,
    first_text: usize,
}

impl Walk<'_> {
    fn enter(&mut self) {
        if self.open.len() == MAX_DEPTH {
            self.beyond += 1;
            return;
        }
        let (place, key) = (self.place(), self.open[self.open.len() - 1].key);
        let key = if is_among(key, STRUCTURE) { key } else { &[] };
        let first_text = self.texts.len();
        self.open.push(Container { place, key, first_text, ..Container::default() });
    }

    fn leave(&mut self) {
        if self.beyond > 0 {
            self.beyond -= 1;
        } else if self.open.len() > 1
            && let Some(Container { kind, has_seal, first_text, .. }) = self.open.pop()
            && (is_among(kind, OPAQUE) || (has_seal && is_among(kind, SIGNED)))
        {
            self.texts.truncate(first_text);
        }
    }

    fn string(&mut self, span: Range<usize>) {
        let (json, place) = (self.json, self.place());
        let container = self.open.last_mut().expect("the document");
        let (string, rest) = (&json[span.clone()], json.get(span.end + 1..).unwrap_or_default());
        let mut push = |span: Range<usize>, nested| {
            let (spelt, read) = (&json[span.clone()], OnceCell::new());
            self.texts.push(Text { span, spelt, place, nested, read });
        };
        // In a tool's arguments, names and values alike are the model's to choose.
        if container.place.arguments {
            push(span, false);
        } else if rest.trim_ascii_start().starts_with(b":") {
            container.key = string;
        } else if container.key == b"type" {
            container.kind = string;
        } else if is_among(container.key, SEALS) {
            container.has_seal = !string.is_empty();
            if !is_base64(string) {
                push(span, false);
            }
        } else if let Some(inner) = inner_strings(container.key, string) {
            inner.into_iter().for_each(|it| push(span.start + it.start..span.start + it.end, true));
        } else if !is_among(container.key, STRUCTURE) && !is_file(container.key, string) {
            push(span, false);
        }
    }

    /// Of the value that comes next.
    fn place(&self) -> Place {
        let Container { place, key, .. } = self.open[self.open.len() - 1];
        // At the top, `input` is the conversation.
        let is_top = self.open.len() == 2;
        Place {
            conversation: place.conversation || (is_top && is_among(key, CONVERSATION)),
            arguments: place.arguments || (!is_top && is_among(key, ARGUMENTS)),
            thinking: place.thinking || is_among(key, THINKING),
        }
    }
}

/// The strings of a tool's arguments, if these are JSON. A quote that delimits one has an even
/// number of backslashes before it, each of them escaped, and then its own.
fn inner_strings(key: &[u8], string: &[u8]) -> Option<Vec<Range<usize>>> {
    if key != b"arguments" || !string.starts_with(b"{") {
        return None;
    }
    let delimiters = quotes(string).filter(|(_, escapes)| escapes % 4 == 1);
    let delimiters = Vec::from_iter(delimiters.map(|(at, _)| at));
    let (pairs, []) = delimiters.as_chunks() else { return None };
    (!pairs.is_empty()).then(|| pairs.iter().map(|[open, close]| open + 1..close - 1).collect())
}

/// Where each quote is, and how many backslashes come before it.
fn quotes(json: &[u8]) -> impl Iterator<Item = (usize, usize)> {
    let escapes = |at| json[..at].iter().rev().take_while(|&&byte| byte == b'\\').count();
    memchr_iter(b'"', json).map(move |at| (at, escapes(at)))
}

/// JavaScript may cut a character in two, which only bytes can hold. Other faults leave it as it is.
fn unescape(string: &[u8]) -> Cow<'_, str> {
    #[derive(Deserialize)]
    struct Unchecked<'a>(#[serde(borrow)] Cow<'a, [u8]>);

    if string.contains(&b'\\')
        && let Ok(Unchecked(text)) = serde_json::from_slice(&[b"\"", string, b"\""].concat())
    {
        return lossy(&text).into_owned().into();
    }
    lossy(string)
}

/// Checking first is several times as fast.
fn lossy(bytes: &[u8]) -> Cow<'_, str> {
    str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed)
}

fn is_among(word: &[u8], words: &[&str]) -> bool {
    words.iter().any(|it| it.as_bytes() == word)
}

/// In either alphabet, and with `/` escaped or not.
fn is_base64(string: &[u8]) -> bool {
    string.iter().all(|byte| byte.is_ascii_alphanumeric() || b"+/=-_\\".contains(byte))
}

/// An image, a sound or a document, bare or as a `data:` URL.
fn is_file(key: &[u8], string: &[u8]) -> bool {
    const MIN_BARE_BYTES: usize = 1024;
    if !is_among(key, &["url", "image_url", "file_data", "data"]) {
        return false;
    }
    match memchr::memmem::find(&string[..string.len().min(128)], b";base64,") {
        Some(at) => string.starts_with(b"data:") && is_base64(&string[at + ";base64,".len()..]),
        None => string.len() >= MIN_BARE_BYTES && is_base64(string),
    }
}
