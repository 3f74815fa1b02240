//! Credentials that are known by their shape. One pass looks for how each of them starts, and only
//! there is the rest tried. It finds in JSON whatever it finds in the text that the JSON holds.

use std::{
    ops::Range,
    sync::{LazyLock, OnceLock},
};

use aho_corasick::{AhoCorasick, MatchKind};
use regex::bytes::Regex;

use super::{ascii_regex, placeholder, private_key, starts_word};

pub struct Credential {
    pub name: &'static str,
    /// A private key has one for each line, and none if only its heading is there.
    pub parts: Vec<Range<usize>>,
}

pub fn find(text: &[u8]) -> impl Iterator<Item = Credential> {
    let mut from = 0;
    std::iter::from_fn(move || {
        loop {
            let start = FINDER.starts.find(&text[from..])?;
            let (at, after) = (from + start.start(), from + start.end());
            let Some((shape, rest)) = FINDER.shapes.get(start.pattern().as_usize()) else {
                let lines = private_key::lines(text, at);
                from = lines.iter().flatten().last().map_or(after, |line| line.end);
                match lines {
                    Some(parts) => return Some(Credential { name: private_key::NAME, parts }),
                    None => continue,
                }
            };
            let value;
            (value, from) = shape.value(rest, text, at, after);
            if let Some(value) = value {
                return Some(Credential { name: shape.name, parts: vec![value] });
            }
        }
    })
}

struct Shape {
    name: &'static str,
    starts: &'static [&'static str],
    /// What follows the start. If it has a group, the value is that alone.
    rest: &'static str,
    /// Gets the start with the rest.
    is_real: fn(&[u8]) -> bool,
}

/// Between a setting's name and its value, in any configuration language, escaped or not.
macro_rules! assigned {
    ($value:literal) => {
        concat!(r#"(?:[ \t"'=:>\]\\]|\\t){1,40}"#, $value)
    };
}

const SHAPES: &[Shape] = &[
    shape("AWS access key", &["AKIA", "ASIA"], r"[A-Z0-9]{16}\b"),
    shape(
        "AWS secret key",
        &["secret_access_key", "SECRET_ACCESS_KEY", "SecretAccessKey", "secretAccessKey"],
        assigned!(r"([A-Za-z0-9/+]{40,})"),
    )
    .only_if(|found| looks_random(&found[found.len() - 40..])),
    shape(
        "AWS session token",
        &["session_token", "SESSION_TOKEN", "SessionToken"],
        assigned!(r"([A-Za-z0-9/+]{100,}=*)"),
    ),
    shape("Google API key", &["AIza"], r"[\w-]{35,}"),
    shape("Google OAuth token", &["ya29.", "GOCSPX-"], r"(?:c\.)?[\w-]{24,}"),
    shape("Azure key", &["AccountKey=", "SharedAccessKey="], r"([A-Za-z0-9/+]{40,}=*)"),
    shape("DigitalOcean token", &["dop_v1_", "doo_v1_"], r"[0-9a-f]{64,}"),
    shape(
        "GitHub token",
        &["ghp_", "gho_", "ghu_", "ghs_", "ghr_"],
        r"\d{1,12}_eyJ[\w.-]{30,}[\w-]|[A-Za-z0-9]{30,}",
    ),
    shape("GitHub token", &["github_pat_"], r"\w{36,}").only_if(looks_random),
    shape("GitLab token", &["glpat-", "gldt-", "glrt-"], r"[\w-]{20,}(?:\.\d\d\.\w{9})?"),
    shape("npm token", &["npm_"], r"[A-Za-z0-9]{36,}"),
    shape("PyPI token", &["pypi-Ag"], r"[\w-]{50,}"),
    shape(
        "Slack token",
        &["xoxb", "xoxp", "xoxa", "xoxe", "xoxr", "xoxs", "xapp"],
        r"-\d[\w-]{9,}",
    ),
    shape("Slack webhook", &["hooks.slack.com/"], r"[a-z]{1,12}/(T[A-Z0-9]{4,20}/[\w/]{20,})"),
    shape("Discord webhook", &["/api/webhooks/"], r"\d{17,20}/([\w-]{60,})"),
    shape("Telegram token", &[":AA"], r"[\w-]{33}\b").only_if(looks_random),
    shape("Anthropic key", &["sk-ant-"], r"[\w-]{20,}").only_if(looks_random),
    shape("OpenAI key", &["sk-"], r"[\w-]{20,}").only_if(looks_random),
    shape("Hugging Face token", &["hf_"], r"[A-Za-z0-9]{30,}"),
    shape("Groq key", &["gsk_"], r"[A-Za-z0-9]{40,}"),
    shape("xAI key", &["xai-"], r"[A-Za-z0-9]{40,}"),
    shape("Stripe key", &["sk_live_", "rk_live_", "sk_test_", "rk_test_"], r"[A-Za-z0-9]{20,}"),
    // Without `-` in the first part, so that no start lies inside another's and the search is linear.
    shape("JSON Web Token", &["eyJ"], r"[A-Za-z0-9]{10,}\.eyJ[\w-]+\.[\w-]{20,}"),
    shape("Ongoing API key", &["ogk_"], r"[a-z0-9]{40,}"),
    // A quote that ends a string is followed by punctuation, and `\n` ends a line.
    shape(
        "Password in a URL",
        &["://"],
        r#"[^\s/:"\\?#]{0,100}:((?:[^\s/"\\]|\\{0,7}"\w|\\{1,8}[^\s/"\\nrt]){1,200})@[\w\[${]"#,
    )
    .only_if(has_password),
];

const STAND_IN_PASSWORDS: [&str; 10] = [
    "pass",
    "passwd",
    "password",
    "pwd",
    "secret",
    "token",
    "changeme",
    "mypassword",
    "your_password",
    "x-oauth-basic",
];

struct Finder {
    /// A pattern for each of `shapes`, and then the private key's.
    starts: AhoCorasick,
    /// Each with its rest, which is compiled when its start is first seen.
    shapes: Vec<(&'static Shape, OnceLock<Regex>)>,
}

static FINDER: LazyLock<Finder> = LazyLock::new(|| {
    let starts = SHAPES.iter().flat_map(|shape| shape.starts).chain([&private_key::MARK]);
    let starts = AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(starts);
    let shapes =
        SHAPES.iter().flat_map(|shape| shape.starts.iter().map(move |_| (shape, OnceLock::new())));
    Finder { starts: starts.expect("few short patterns"), shapes: shapes.collect() }
});

const fn shape(name: &'static str, starts: &'static [&'static str], rest: &'static str) -> Shape {
    Shape { name, starts, rest, is_real: |_| true }
}

impl Shape {
    const fn only_if(self, is_real: fn(&[u8]) -> bool) -> Self {
        Self { is_real, ..self }
    }

    /// The value whose start lies between `at` and `after`, and where to go on searching.
    fn value(
        &self,
        rest: &OnceLock<Regex>,
        text: &[u8],
        at: usize,
        after: usize,
    ) -> (Option<Range<usize>>, usize) {
        let rest = || rest.get_or_init(|| ascii_regex(&format!("^(?:{})", self.rest)));
        let is_inside_word = text[at].is_ascii_alphanumeric() && !starts_word(text, at);
        if is_inside_word || !rest().is_match(&text[after..]) {
            return (None, after);
        }
        let found = rest().captures(&text[after..]).expect("it matches");
        let end = after + found.get_match().end();
        let value = found.get(1).map_or(at..end, |it| after + it.start()..after + it.end());
        // A URL's user may be a token, as in `https://ghp_…:x-oauth-basic@`.
        let next = if text[at] == b':' { after } else { end };
        ((self.is_real)(&text[at..end]).then_some(value), next)
    }
}

/// Tells a token from a name such as `sk-fading-circle-wrapper`.
fn looks_random(found: &[u8]) -> bool {
    let has = |class: fn(&u8) -> bool| found.iter().any(class);
    found.split(|byte| !byte.is_ascii_alphanumeric()).any(|run| run.len() >= 16)
        || (has(u8::is_ascii_digit) && has(u8::is_ascii_uppercase))
}

/// Tells a password from a port, a template and an example.
fn has_password(found: &[u8]) -> bool {
    let found = String::from_utf8_lossy(&found["://".len()..]);
    let login = found.rsplit_once('@').and_then(|(login, _)| login.split_once(':'));
    let Some((user, password)) = login else { return false };
    let after_digits = password.trim_start_matches(|c: char| c.is_ascii_digit());
    let is_port =
        after_digits.len() < password.len() && after_digits.starts_with(['?', ',', ';', ')', '\'']);
    let is_variable = password.strip_prefix('$').is_some_and(|name| {
        name.starts_with('(') || name.chars().all(|c| c.is_ascii_alphabetic() || c == '_')
    });
    let is_template = password.contains(['{', '<', '[']) && password.ends_with(['}', '>', ']'])
        || password.starts_with("%(")
        || password.starts_with(placeholder::MASKED);
    let is_example = password == user
        || password.len() < 3
        || password.chars().all(|c| "*xX.…".contains(c))
        || STAND_IN_PASSWORDS.iter().any(|word| word.eq_ignore_ascii_case(password));
    !(is_port || is_variable || is_template || is_example)
}
